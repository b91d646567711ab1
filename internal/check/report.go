package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/admission"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Verdict sums an object up.
type Verdict string

// The verdicts.
const (
	Works   Verdict = "works"
	Differs Verdict = "differs"
	// Incomplete is an object of Gateway API of which some part, or all, is not served as it is written.
	Incomplete Verdict = "incomplete"
	// Unverified has no fault that could be found, but holds something that could not be tried.
	Unverified Verdict = "unverified"
	// Closed is sound in itself, but answers 503 until something that it needs is there.
	Closed  Verdict = "closed"
	Refused Verdict = "refused"
	// Skipped is for another controller.
	Skipped Verdict = "skipped"
)

// Report is what there is to say about the input.
type Report struct {
	// Assumptions says what the verdicts rest on, and what could not be looked at.
	Assumptions []string `json:"assumptions"`
	Ingresses   []Object `json:"ingresses"`
	GatewayAPI  []Object `json:"gatewayAPI,omitempty"`
	// Findings holds those about files, and about the objects that get no verdict.
	Findings []diagnostic.Diagnostic `json:"findings"`
	Errors   int                     `json:"errors"`
	Warnings int                     `json:"warnings"`
}

// Object is the verdict on one object, with its grounds.
type Object struct {
	// Kind is empty for an Ingress.
	Kind      store.Kind              `json:"kind,omitempty"`
	Namespace string                  `json:"namespace"`
	Name      string                  `json:"name"`
	File      string                  `json:"file,omitempty"`
	Line      int                     `json:"line,omitempty"`
	Verdict   Verdict                 `json:"verdict"`
	Findings  []diagnostic.Diagnostic `json:"findings"`
}

// reporter writes one Report.
type reporter struct {
	*Result
	*Report
	now time.Time
	// taken holds the names of the objects that are taken to exist, by kind.
	taken map[store.Kind][]string
	// surroundings holds, for each controller, what affects its Ingresses from outside them.
	surroundings map[*run]*surroundings
}

// Report gives the verdicts. now is for the certificates.
func (r *Result) Report(now time.Time) *Report {
	w := &reporter{r, &Report{Assumptions: []string{}, Ingresses: []Object{}, Findings: []diagnostic.Diagnostic{}}, now, map[store.Kind][]string{}, map[*run]*surroundings{}}
	for _, run := range r.runs {
		for _, key := range run.compiler.SetTime(now) {
			run.model.Diagnosed[key] = struct{}{}
		}
		w.surroundings[run] = w.survey(run)
		w.surroundings[run].hosts = w.surveyHosts(run)
		for _, key := range run.standIns {
			w.taken[key.Kind] = append(w.taken[key.Kind], key.Path())
		}
	}
	for key, object := range r.objects {
		if cmp.Or(r.namespace, key.Namespace) != key.Namespace {
			continue
		}
		if ingress, is := object.(*store.Ingress); is {
			w.addIngress(ingress)
		} else if key.Kind.IsGatewayAPI() {
			w.addGatewayAPI(object)
		}
	}
	w.addRepeats()
	w.addFaults()
	for _, run := range r.runs {
		w.addController(run)
	}
	w.Findings = w.tally(w.Findings)
	for _, kind := range slices.Sorted(maps.Keys(w.taken)) {
		w.assume("%s, so these are taken to exist: %s.", r.unseen[kind], some(slices.Compact(slices.Sorted(slices.Values(w.taken[kind])))))
	}
	if why := r.unseen[kindEvent]; why != "" {
		w.assume("%s, so what a running Genkan has closed is not known.", why)
	}
	w.assumeForGatewayAPI()
	for _, objects := range [][]Object{w.Ingresses, w.GatewayAPI} {
		slices.SortFunc(objects, func(a, b Object) int {
			return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
		})
	}
	return w.Report
}

func some(names []string) string { return atMost(5, names) }

func atMost(most int, names []string) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func (r *Report) assume(format string, args ...any) {
	r.Assumptions = append(r.Assumptions, fmt.Sprintf(format, args...))
}

// tally counts findings and puts them in order. It leaves out the lack of what the input could not have shown.
func (w *reporter) tally(all []diagnostic.Diagnostic) []diagnostic.Diagnostic {
	kept := []diagnostic.Diagnostic{}
	for _, d := range all {
		if kind := d.Absent.Kind; w.unseen[kind] != "" {
			w.taken[kind] = append(w.taken[kind], d.Absent.Path())
			continue
		} else if kind != "" && w.fromFiles() {
			d.Message = strings.Replace(d.Message, diagnostic.DoesNotExist, "is not in the input; unless the cluster has it, create it", 1)
		}
		if admission.Refuses(d) {
			d.Severity = diagnostic.Error
			w.Errors++
		} else if d.Severity == diagnostic.Warning {
			w.Warnings++
		}
		kept = append(kept, d)
	}
	slices.SortStableFunc(kept, byPlace)
	return kept
}

func byPlace(a, b diagnostic.Diagnostic) int {
	return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Object.String(), b.Object.String()))
}

func verdictOf(findings []diagnostic.Diagnostic) Verdict {
	has := func(match func(diagnostic.Diagnostic) bool) bool { return slices.ContainsFunc(findings, match) }
	switch {
	case has(func(d diagnostic.Diagnostic) bool { return d.Severity == diagnostic.Error }):
		return Refused
	case has(func(d diagnostic.Diagnostic) bool { return d.Closes }):
		return Closed
	case has(func(d diagnostic.Diagnostic) bool {
		return d.Reason == diagnostic.Differs || d.Reason == diagnostic.Unsupported
	}):
		return Differs
	case has(func(d diagnostic.Diagnostic) bool { return d.Reason == diagnostic.Unverified }):
		return Unverified
	}
	return Works
}

func (w *reporter) judge(object *store.Metadata, findings []diagnostic.Diagnostic) *Object {
	judged, list := Object{Namespace: object.Namespace, Name: object.Name, Findings: w.tally(findings)}, &w.Ingresses
	if object.Origin != nil {
		judged.File, judged.Line = object.Origin.File, object.Origin.Line
	}
	if object.Kind == store.KindIngress {
		judged.Verdict = verdictOf(judged.Findings)
	} else {
		judged.Kind, judged.Verdict, list = object.Kind, gatewayVerdictOf(judged.Findings), &w.GatewayAPI
	}
	*list = append(*list, judged)
	return &(*list)[len(*list)-1]
}

func (w *reporter) addIngress(ingress *store.Ingress) {
	run := w.runOf(ingress.Key)
	if run == nil {
		w.skip(ingress)
		return
	}
	findings := w.complete(run, ingress, w.compiled(run, ingress.Key), run.trial)
	findings = append(findings, w.surroundings[run].hosts.bearOn(ingress)...)
	w.judge(&ingress.Metadata, append(findings, w.closedByController(run, &ingress.Metadata, findings)...))
}

// complete adds to the compiler's findings about an Ingress those that only a check looks for.
func (w *reporter) complete(run *run, ingress *store.Ingress, findings []diagnostic.Diagnostic, trial trial) []diagnostic.Diagnostic {
	findings = slices.DeleteFunc(findings, func(d diagnostic.Diagnostic) bool { return d.ByValidator && run.unvalidated })
	s := &subject{Ingress: ingress, prefix: run.AnnotationsPrefix + "/", config: run.trial.config, findings: findings}
	s.inspectSnippets(trial)
	s.compareSnippets()
	s.compareFeatures()
	s.findForeignGuards()
	s.noteIssuers()
	w.surroundings[run].bearOn(s)
	return s.findings
}

// closedByController lets no object pass that the running controller has closed, for a reason that cannot be seen from here.
func (w *reporter) closedByController(run *run, judged *store.Metadata, findings []diagnostic.Diagnostic) []diagnostic.Diagnostic {
	if slices.ContainsFunc(findings, func(d diagnostic.Diagnostic) bool { return d.Closes && w.unseen[d.Absent.Kind] == "" }) {
		return nil
	}
	for _, key := range []store.Key{judged.Key, run.configMap} {
		closing, object := w.closings[key], w.objects[key]
		if object == nil || !closing.Holds(object.Meta().UID, w.now) {
			continue
		}
		d := diagnostic.New(judged, "", closing.Severity, closing.Reason, "the running controller has closed it, and says of %s: %s", key, closing.Message)
		if d.Closes = len(w.options.Keys) == 0; !d.Closes { // the question is what other settings would do
			d.Severity, d.Reason, d.Message = diagnostic.Note, diagnostic.Unverified, d.Message+" That is without the keys of --set."
		}
		return []diagnostic.Diagnostic{d}
	}
	return nil
}

func (w *reporter) skip(ingress *store.Ingress) {
	w.judge(&ingress.Metadata, []diagnostic.Diagnostic{w.whySkipped(ingress)}).Verdict = Skipped
}

func (r *Result) whySkipped(ingress *store.Ingress) diagnostic.Diagnostic {
	name := classOf(ingress)
	why := fmt.Sprintf("has the class %q; check it with --ingress-class=%s.", name, name)
	switch class, _ := r.objects[store.Key{Kind: store.KindClass, Name: name}].(*store.Class); {
	case name == "":
		why = "has no class; set spec.ingressClassName, or check it with --watch-ingress-without-class."
	case class != nil && slices.ContainsFunc(r.runs, func(run *run) bool { return run.ControllerClass == class.Controller }),
		class == nil && name == r.runs[0].IngressClass && r.guessesClasses():
		why = unwatched
	case class != nil:
		why = fmt.Sprintf("has the class %q of another controller; check it with --controller-class=%s.", name, class.Controller)
	case ingress.Spec.IngressClassName != nil && !r.guessesClasses():
		why = fmt.Sprintf("has the class %q, and there is no such IngressClass.", name)
	}
	return diagnostic.New(&ingress.Metadata, "", diagnostic.Note, diagnostic.NoEffect, "%s", why)
}

// addRepeats judges each later definition of an Ingress as if it had replaced the first.
func (w *reporter) addRepeats() {
	for _, object := range w.repeats {
		meta := object.Meta()
		first := w.objects[meta.Key].Meta().Origin
		twice := diagnostic.New(meta, "", diagnostic.Warning, diagnostic.Conflict, "is also defined at %s:%d; a cluster holds only one of the two.", first.File, first.Line)
		ingress, is := object.(*store.Ingress)
		if !is {
			w.Findings = append(w.Findings, twice)
		} else if run, findings := w.preview(ingress); run != nil {
			untried := run.trial
			untried.whyNot = "a second definition is not tried in NGINX"
			w.judge(meta, w.complete(run, ingress, append(findings, twice), untried))
		} else {
			w.skip(ingress)
		}
	}
}

func (r *Result) preview(ingress *store.Ingress) (*run, []diagnostic.Diagnostic) {
	for _, run := range r.runs {
		if result := run.compiler.Preview(ingress); result != nil {
			return run, result.Diagnostics
		}
	}
	return nil, nil
}

// addFaults refuses the objects that could not be read. An object's faults come one after another.
func (w *reporter) addFaults() {
	for rest := w.faults; len(rest) > 0; {
		first, count := rest[0], 1
		for count < len(rest) && rest[count].Object == first.Object && rest[count].File == first.File {
			count++
		}
		if (first.Object.Kind == store.KindIngress || first.Object.Kind.IsGatewayAPI()) && first.Object.Name != "" {
			w.judge(&store.Metadata{Key: first.Object, Origin: &store.Origin{File: first.File, Line: first.Line}}, rest[:count])
		} else {
			w.Findings = append(w.Findings, rest[:count]...)
		}
		rest = rest[count:]
	}
}

func (w *reporter) addController(run *run) {
	if run.guessed != "" {
		w.assume("The class %q is taken to be that of another ingress-nginx with the same settings.", run.guessed)
		return
	}
	hasConfigMap := w.objects[configMapKey(run.ConfigMap)] != nil
	switch flags := "The flags are those of " + run.workload.String(); {
	case run.workload.Name != "" && hasConfigMap:
		w.assume("%s, and the settings those of ConfigMap %s.", flags, run.ConfigMap)
	case run.workload.Name != "":
		w.assume("%s. Its ConfigMap was not found, so the settings are the defaults.", flags)
	case hasConfigMap:
		w.assume("The settings are those of ConfigMap %s.", run.ConfigMap)
	case len(w.options.Keys) == 0:
		w.assume("The settings are the defaults; give yours with --configmap or --set.")
	}
	if http3 := run.model.Global.Settings.HTTP3; http3 != nil && http3.Obstacle == "" {
		w.assume("HTTP/3 is on. NGINX is taken to be the image's, and clients to reach UDP port %d wherever they reach TCP port %[1]d.", run.HTTPSPort)
	}
	for _, idle := range run.idle {
		w.Findings = append(w.Findings, diagnostic.New(&run.workload.Metadata, "--"+idle.Name, diagnostic.Note, diagnostic.NoEffect, "has no effect. %s", idle.Help))
	}
	w.Findings = slices.Concat(w.Findings, run.faults, w.surroundings[run].configMap, w.surroundings[run].remarks)
	for key := range run.model.Diagnosed {
		if key.Kind != store.KindIngress && !key.Kind.IsGatewayAPI() && key != run.configMap {
			w.Findings = append(w.Findings, w.compiled(run, key)...)
		}
	}
}
