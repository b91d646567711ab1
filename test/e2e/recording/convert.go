package recording

import (
	"bytes"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// Outcome is how a case has answered once its Ingresses were converted.
type Outcome struct {
	Case     string
	Requests int
	// Differences has one entry for each request that was not answered as recorded.
	Differences []Difference
	// Findings are the lines on the standard error of `genkan convert` that name one of the case's
	// Ingresses. What `genkan check` says of those too is no news of the conversion, and does not count.
	Findings []string
}

// Difference is a request that got another answer.
type Difference struct {
	Diff string
	// Looser says that the recording has a refusal, and that the request has now reached a backend that it did not then.
	Looser bool
}

// PlayConverted is Play with each Ingress replaced by what `genkan convert` makes of it. It leaves out the cases
// with a raw snippet, and fails for no difference: once t's subtests have ended, it has reported each case.
func PlayConverted(t *testing.T, g *harness.Genkan, dir, file string, report func(Outcome)) {
	t.Helper()
	s, st := newStage(t, g.WithGateways(), dir, file)
	c := &converter{source: harness.New(t), target: g, report: report}
	class := &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: g.Class}, Spec: networkingv1.IngressClassSpec{Controller: g.Controller}}
	flags := slices.Concat(c.source.Flags(), []string{"--ingress-class=nginx", "--controller-class=" + g.Controller}, s.Flags)
	c.source.Configure(s.Config).Put(harness.Object{Object: class}, controller(flags))
	st.converter = c
	if s.dropRaw(t); len(s.Cases) > 0 {
		st.play(t, s)
	}
}

// dropRaw takes out the cases of which the compiler says that a snippet runs raw, and those with a stream-snippet, which always does.
func (s *suite) dropRaw(t *testing.T) {
	t.Helper()
	if s.Config["allow-snippet-annotations"] != "true" {
		return
	}
	s.Cases = slices.DeleteFunc(s.Cases, func(c testCase) bool {
		return slices.ContainsFunc(c.Ingresses, func(in ingress) bool { return in.Annotations["stream-snippet"] != "" })
	})
	g := harness.New(t)
	s.store(t, g)
	for _, judged := range verdicts(t, g) {
		if slices.ContainsFunc(judged.Findings, func(d diagnostic.Diagnostic) bool { return d.Reason == diagnostic.Raw }) {
			s.Cases = slices.DeleteFunc(s.Cases, func(c testCase) bool { return c.Name == judged.Namespace })
		}
	}
}

// verdicts is `genkan check` without NGINX, which is much quicker.
func verdicts(t *testing.T, g *harness.Genkan) []check.Object {
	t.Helper()
	input, err := check.ReadFiles([]string{g.Manifests}, nil, "")
	harness.Check(t, err)
	result, err := input.Compile(t.Context(), check.Options{})
	harness.Check(t, err)
	harness.Check(t, result.Verify(t.Context(), check.NoNGINX))
	return result.Report(time.Now()).Ingresses
}

// converter keeps the Ingresses from the Genkan under test, which gets their conversion.
type converter struct {
	// source never starts. Its folder has all objects as the cases declare them.
	source, target *harness.Genkan
	report         func(Outcome)

	mu sync.Mutex
	// applied is the last output, by kind, namespace and name.
	applied  map[string]*unstructured.Unstructured
	findings []string
}

func isIngress(object client.Object) bool {
	_, is := object.(*networkingv1.Ingress)
	return is
}

// divert applies a change to the source, and returns the objects that the target must have too.
func (c *converter) divert(change func(*harness.Tenant, ...harness.Resource), objects []client.Object) []client.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(c.source.Tenant, asResources(objects)...)
	return slices.DeleteFunc(objects, isIngress)
}

func asResources[T client.Object](objects []T) (resources []harness.Resource) {
	for _, object := range objects {
		resources = append(resources, harness.Object{Object: object})
	}
	return resources
}

// convert gives the target what the source now comes to, in place of what it came to before.
func (c *converter) convert(t *testing.T) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	current := map[string]*unstructured.Unstructured{}
	for _, object := range c.run(t) {
		key := object.GetKind() + " " + client.ObjectKeyFromObject(object).String()
		if current[key] = object; !equality.Semantic.DeepEqual(object, c.applied[key]) {
			c.target.Put(harness.Object{Object: c.forTarget(object)})
		}
	}
	for key, object := range c.applied {
		if current[key] == nil {
			c.target.Remove(harness.Object{Object: object})
		}
	}
	c.applied = current
}

func (c *converter) run(t *testing.T) (objects []*unstructured.Unstructured) {
	t.Helper()
	command := exec.CommandContext(t.Context(), harness.Binary(), "convert", c.source.Manifests)
	var stderr strings.Builder
	command.Stderr = &stderr
	output, err := command.Output()
	if command.ProcessState.ExitCode() > 1 || command.ProcessState.ExitCode() < 0 { // 1 says that something was left out
		t.Fatalf("genkan convert: %v\n%s", err, &stderr)
	}
	c.noteFindings(t, stderr.String())
	for document := range bytes.SplitSeq(output, []byte("\n---\n")) {
		object := &unstructured.Unstructured{}
		if harness.Check(t, yaml.Unmarshal(document, &object.Object)); object.Object != nil {
			objects = append(objects, object)
		}
	}
	return objects
}

func (c *converter) noteFindings(t *testing.T, stderr string) {
	t.Helper()
	lines := slices.DeleteFunc(strings.Split(stderr, "\n"), func(line string) bool { return slices.Contains(c.findings, line) })
	for _, judged := range verdicts(t, c.source) {
		for _, d := range judged.Findings {
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasSuffix(line, d.Object.String()+": "+d.Detail()) })
		}
	}
	c.findings = append(c.findings, lines...)
}

// forTarget changes the class of a Gateway, since each Genkan in a cluster has its own.
func (c *converter) forTarget(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	if spec, _ := object.Object["spec"].(map[string]any); spec["gatewayClassName"] == c.source.SharedClass {
		spec["gatewayClassName"] = c.target.SharedClass
	}
	return object
}

func (c *converter) finish(outcome Outcome) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, line := range c.findings {
		if strings.Contains(line, ": Ingress "+outcome.Case+"/") {
			outcome.Findings = append(outcome.Findings, line)
		}
	}
	c.report(outcome)
}

// reachedLine is a line of a transcript that only a request to a Service leaves.
var reachedLine = regexp.MustCompile(`^(?:< body served by )?([a-z0-9-]+)(?:: |$)`)

func isLooser(recorded, got []string) bool {
	reached := func(lines []string) (services []string) {
		for _, line := range lines {
			if parts := reachedLine.FindStringSubmatch(line); parts != nil {
				services = append(services, parts[1])
			}
		}
		return services
	}
	before := reached(recorded)
	served := strings.HasPrefix(recorded[0], "< 2") && before != nil
	return !served && slices.ContainsFunc(reached(got), func(service string) bool { return !slices.Contains(before, service) })
}
