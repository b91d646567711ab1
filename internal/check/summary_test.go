package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

func TestSummaryStaysShortAndCountsWhatItLeavesOut(t *testing.T) {
	report := &Report{}
	add := func(namespace string, verdict Verdict, severity diagnostic.Severity, format string) {
		meta := &store.Metadata{Key: store.Key{Kind: store.KindIngress, Namespace: namespace, Name: "web"}}
		finding := diagnostic.New(meta, "field-of-"+namespace, severity, diagnostic.BadValue, format, namespace)
		report.Ingresses = append(report.Ingresses, Object{Namespace: namespace, Name: "web", Verdict: verdict, Findings: []diagnostic.Diagnostic{finding}})
	}
	for i := range 500 {
		add(fmt.Sprint("team-", i), Works, diagnostic.Warning, "%s has fault "+strconv.Itoa(i%40))
		report.assume("The class %q is guessed.", fmt.Sprint("class-", i))
	}
	add("other", Skipped, diagnostic.Note, "%s has another class.")
	add("worst", Refused, diagnostic.Error, "%s is broken.")

	summary := report.Summary()
	if len(summary.Causes) != 42 || len(summary.Namespaces) != 502 {
		t.Errorf("the summary holds %d causes and %d namespaces, want 42 and 502", len(summary.Causes), len(summary.Namespaces))
	}
	lines := summary.Lines()
	if len(lines) > 160 || slices.ContainsFunc(lines, func(line string) bool { return len(line) > 300 }) {
		t.Errorf("the text is too long:\n%s", strings.Join(lines, "\n"))
	}
	for _, want := range []string{
		"1. refused: field-of-worst: 1 Ingress in worst", "42. skipped: field-of-other: 1 Ingress in other", "Causes not shown: warning 16.",
		"  worst: refused 1; cause 1", "  482 more namespaces: warning 481, skipped 1", "Not shown: 497 more assumptions like these.",
	} {
		if !slices.Contains(lines, want) {
			t.Errorf("the text lacks the line %q", want)
		}
	}
}
