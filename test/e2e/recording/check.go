package recording

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// Departure is a request to which Genkan does not give the recorded answer.
type Departure struct {
	Title, Why string
	// Everywhere is that of a kept answer.
	Everywhere bool
	// Ingresses holds the verdicts on those that have the request's host and path, or on all of the case's if none has the host.
	Ingresses []check.Object
}

// Check runs `genkan check` on the objects of a file, beside a controller with the file's flags. It sends no
// traffic. It returns the report on the cases as they start, and each departure as things stand when it is sent.
func Check(t *testing.T, g *harness.Genkan, dir, file string) (first *check.Report, departures []Departure) {
	t.Helper()
	s, _, err := load(filepath.Join(dir, file+".yaml"))
	harness.Check(t, err)
	tenants := s.store(t, g)
	first = runCheck(t, g)
	for i, c := range s.Cases {
		n, report, ingresses := tenants[i], first, c.Ingresses
		var changes []*change
		for number, r := range c.Requests {
			if r.After != nil {
				changes = append(changes, r.After)
			}
			kept := keptAnswer(file, c.Name, number+1)
			if kept.Want == "" && r.Want == "" {
				continue
			}
			d := Departure{Title: fmt.Sprintf("%s #%d", c.Name, number+1), Why: r.Why, Everywhere: kept.Everywhere}
			for _, made := range changes {
				now, _ := made.translate(n)
				n.Put(now...)
				n.Delete(made.deletions(n)...)
				ingresses = slices.Concat(made.Ingresses, ingresses[min(len(made.Ingresses), len(ingresses)):])
			}
			if changes != nil {
				report, changes = runCheck(t, g), nil
			}
			names := reachedBy(n, r, ingresses)
			for _, judged := range report.Ingresses {
				if judged.Namespace == n.Namespace && (names == nil || slices.Contains(names, judged.Name)) {
					d.Ingresses = append(d.Ingresses, judged)
				}
			}
			departures = append(departures, d)
		}
	}
	return first, departures
}

// store gives a Genkan that does not run the cases as they start, and returns their tenants.
func (s *suite) store(t *testing.T, g *harness.Genkan) (tenants []*harness.Tenant) {
	t.Helper()
	home := g.NamedTenant(t, harness.Home)
	own, _ := s.Home.translate(home)
	home.Put(append(own, controller(append(g.Flags(), s.Flags...)))...)
	g.Configure(s.Config)
	for _, c := range s.Cases {
		n := g.NamedTenant(t, c.Name)
		now, later := c.translate(n)
		n.Put(now...)
		n.Put(later...)
		tenants = append(tenants, n)
	}
	return tenants
}

// controller is the Deployment from which `genkan check` takes the flags.
func controller(flags []string) harness.Resource {
	workload := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.Home, Name: "controller"}}
	workload.Spec.Template.Spec.Containers = []corev1.Container{{Name: "controller", Args: append([]string{"/nginx-ingress-controller"}, flags...)}}
	return harness.Object{Object: workload}
}

func runCheck(t *testing.T, g *harness.Genkan) *check.Report {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), harness.Binary(), "check", "-o", "json", g.Manifests).Output()
	report := &check.Report{}
	if json.Unmarshal(output, report) != nil { // the exit status is 1 for a report with errors too
		t.Fatalf("genkan check gave no report: %v\n%s", err, output)
	}
	return report
}

// reachedBy names the Ingresses of the request's host that have the longest path that matches, or all of the host's if none does.
func reachedBy(n *harness.Tenant, r request, ingresses []ingress) (names []string) {
	target, longest := n.Target(harness.Request{URL: r.URL}), -1
	bare := func(host string) string { return strings.TrimPrefix(n.Expand(host), "www.") }
	for i, in := range ingresses {
		if in.Hosts == nil {
			in.Hosts = []string{"{host}"}
		}
		if !slices.ContainsFunc(in.Hosts, func(host string) bool { return bare(host) == bare(target.Hostname()) }) {
			continue
		}
		length := -1
		for _, path := range in.Paths {
			pattern := path[strings.Index(path, " ")+1 : strings.LastIndex(path, " ")]
			if matches, _ := regexp.MatchString("^"+pattern, cmp.Or(target.Opaque, target.Path)); matches {
				length = max(length, len(pattern))
			}
		}
		if in.Paths == nil {
			length = len("/")
		}
		if length > longest {
			names, longest = nil, length
		}
		if length == longest {
			names = append(names, fmt.Sprint("ingress-", i+1))
		}
	}
	return names
}
