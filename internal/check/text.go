package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

var verdictWords = map[Verdict]string{
	Works: "works as is", Differs: "differs from ingress-nginx", Closed: "closed until what it needs is there",
	Incomplete: "not served as it is written", Unverified: "unverified", Refused: "refused", Skipped: "skipped",
}

// Lines is the report for people. A line that is about a file starts with its name and line, as editors expect.
func (r *Report) Lines() (lines []string) {
	for _, d := range r.Findings {
		place := diagnostic.Place(d.File, d.Line)
		d.File, d.Line = "", 0
		lines = append(lines, fmt.Sprintf("%s%s: %s", place, label(d), d))
	}
	judged := slices.Concat(r.Ingresses, r.GatewayAPI)
	for _, object := range judged {
		lines = append(lines, object.lines()...)
	}
	if len(lines) > 0 {
		lines = append(lines, "")
	}
	if len(judged) > 0 {
		lines = append(lines, r.Assumptions...)
	}
	return append(lines, r.totals())
}

func (r *Report) totals() string {
	return fmt.Sprintf("%s. %s, %s.", r.verdicts(), count(r.Errors, "error", "errors"), count(r.Warnings, "warning", "warnings"))
}

func (o Object) lines() []string {
	key := store.Key{Kind: cmp.Or(o.Kind, store.KindIngress), Namespace: o.Namespace, Name: o.Name}
	head := fmt.Sprintf("%s%s: %s", diagnostic.Place(o.File, o.Line), key, verdictWords[o.Verdict])
	if o.Verdict == Skipped {
		return []string{head + ", as it " + o.Findings[0].Message}
	}
	lines := []string{head}
	for _, d := range o.Findings {
		lines = append(lines, fmt.Sprintf("  %s%s: %s", diagnostic.Place(d.File, d.Line), label(d), d.Detail()))
	}
	return lines
}

func label(d diagnostic.Diagnostic) string {
	switch d.Reason {
	case diagnostic.Differs:
		return string(Differs)
	case diagnostic.Unverified:
		return string(Unverified)
	}
	return string(d.Severity)
}

func (r *Report) verdicts() string {
	var sentences []string
	if len(r.Ingresses) > 0 {
		sentences = append(sentences, count(len(r.Ingresses), "Ingress", "Ingresses")+": "+countVerdicts(r.Ingresses))
	}
	if len(r.GatewayAPI) > 0 {
		sentences = append(sentences, countKinds(r.GatewayAPI)+": "+countVerdicts(r.GatewayAPI))
	}
	return cmp.Or(strings.Join(sentences, ". "), "No Ingress was read")
}

func countKinds(objects []Object) string {
	counts := map[store.Kind]int{}
	for _, object := range objects {
		counts[object.Kind]++
	}
	var parts []string
	for _, kind := range store.GatewayKinds {
		if counts[kind] > 0 {
			parts = append(parts, countKind(counts[kind], kind))
		}
	}
	return strings.Join(parts, ", ")
}

func countKind(n int, kind store.Kind) string {
	return count(n, string(kind), strings.NewReplacer("sss", "sses", "Policys", "Policies").Replace(string(kind)+"s"))
}

func byVerdict(objects []Object) map[Verdict]int {
	counts := map[Verdict]int{}
	for _, object := range objects {
		counts[object.Verdict]++
	}
	return counts
}

func countVerdicts(objects []Object) string {
	counts := byVerdict(objects)
	var parts []string
	for _, kind := range []struct {
		verdict   Verdict
		one, many string
	}{
		{Works, "works as is", "work as they are"}, {Differs, "differs", "differ"}, {Incomplete, "incomplete", "incomplete"},
		{Unverified, "unverified", "unverified"}, {Closed, "closed", "closed"}, {Refused, "refused", "refused"}, {Skipped, "skipped", "skipped"},
	} {
		if n := counts[kind.verdict]; n > 0 {
			parts = append(parts, count(n, kind.one, kind.many))
		}
	}
	return strings.Join(parts, ", ")
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
