package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

// The text of a Summary shows this many, however large the input is.
const (
	mostCauses     = 25
	mostFields     = 10
	mostExamples   = 3
	mostNamespaces = 20
)

// Lines is the summary for people.
func (s *Summary) Lines() []string {
	if len(s.Causes) == 0 {
		return []string{s.cleanLine()}
	}
	lines := s.causeLines()
	if len(s.Namespaces) > 0 {
		lines = slices.Concat(lines, []string{""}, s.namespaceLines())
	}
	lines = append(lines, "")
	if s.judgedAny() {
		lines = append(lines, s.assumptionLines()...)
	}
	return append(lines, "To see every finding, add -o json for these groups in full, or drop --summary.", s.totals)
}

func (s *Summary) judgedAny() bool { return len(s.Ingresses)+len(s.GatewayAPI) > 0 }

func (s *Summary) cleanLine() string {
	switch {
	case !s.judgedAny():
		return s.totals
	case len(s.Assumptions) == 0:
		return "No problems. " + s.totals
	}
	return fmt.Sprintf("No problems. %s Drop --summary to see the %s that this rests on.", s.totals, count(len(s.Assumptions), "assumption", "assumptions"))
}

// causeLines goes past the limit for the first cause of each effect, so that a flood of one hides no other.
func (s *Summary) causeLines() []string {
	lines, hidden := []string{"By cause, worst first:"}, map[Effect]int{}
	for i, c := range s.Causes {
		if i < mostCauses || c.Effect != s.Causes[i-1].Effect {
			lines = append(lines, c.lines()...)
		} else {
			hidden[c.Effect]++
		}
	}
	if len(hidden) > 0 {
		lines = append(lines, "Causes not shown: "+countEffects(hidden)+".")
	}
	return lines
}

func (c *Cause) lines() []string {
	heading, fields := fmt.Sprintf("%d. %s: ", c.Number, c.Effect), mostFirst(c.Fields)
	if len(fields) == 1 {
		heading += fields[0] + ": "
	}
	heading += countKind(c.Objects, cmp.Or(c.Kind, "file"))
	if len(c.Namespaces) == 1 {
		heading += " in " + mostFirst(c.Namespaces)[0]
	} else if len(c.Namespaces) > 1 {
		heading += fmt.Sprintf(" in %d namespaces: %s", len(c.Namespaces), some(withCounts(c.Namespaces)))
	}
	lines := []string{heading}
	if len(fields) > 1 {
		lines = append(lines, "  fields: "+atMost(mostFields, withCounts(c.Fields)))
	}
	return append(lines, c.exampleLines()...)
}

func mostFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
}

func withCounts(counts map[string]int) []string {
	names := mostFirst(counts)
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, counts[name])
	}
	return names
}

// examples prefers findings of further fields, the commonest first, then those with further messages, then those of further objects.
func (c *Cause) examples() (chosen []diagnostic.Diagnostic) {
	all := slices.Clone(c.Findings)
	slices.SortStableFunc(all, func(a, b diagnostic.Diagnostic) int { return c.Fields[fieldOf(b)] - c.Fields[fieldOf(a)] })
	for _, alike := range []func(a, b diagnostic.Diagnostic) bool{
		func(a, b diagnostic.Diagnostic) bool { return fieldOf(a) == fieldOf(b) },
		func(a, b diagnostic.Diagnostic) bool { return a.Message == b.Message },
		func(a, b diagnostic.Diagnostic) bool { return ownerOf(a) == ownerOf(b) },
	} {
		for _, d := range all {
			if len(chosen) < mostExamples && !slices.ContainsFunc(chosen, func(other diagnostic.Diagnostic) bool { return alike(d, other) }) {
				chosen = append(chosen, d)
			}
		}
	}
	return chosen
}

// exampleLines puts the examples that repeat a message on one line, without it.
func (c *Cause) exampleLines() (lines []string) {
	var repeats []string
	told := map[string]bool{}
	for _, d := range c.examples() {
		if len(c.Fields) == 1 {
			d.Field = "" // the heading has it
		}
		if told[d.Message] {
			d.Message = ""
			repeats = append(repeats, strings.TrimSuffix(d.String(), ": "))
			continue
		}
		told[d.Message] = true
		lines = append(lines, "  "+d.String())
	}
	if len(repeats) > 0 {
		lines = append(lines, "  also "+strings.Join(repeats, "; "))
	}
	return lines
}

func (s *Summary) namespaceLines() []string {
	lines := []string{"By namespace, with each object counted under its worst problem:"}
	shown := s.Namespaces[:min(len(s.Namespaces), mostNamespaces)]
	for _, n := range shown {
		var numbers []string
		for _, number := range n.Causes {
			numbers = append(numbers, strconv.Itoa(number))
		}
		label := "causes"
		if len(numbers) == 1 {
			label = "cause"
		}
		lines = append(lines, fmt.Sprintf("  %s: %s; %s %s", n.Name, countEffects(n.Objects), label, some(numbers)))
	}
	if rest := s.Namespaces[len(shown):]; len(rest) > 0 {
		byEffect := map[Effect]int{}
		for _, n := range rest {
			for effect, objects := range n.Objects {
				byEffect[effect] += objects
			}
		}
		lines = append(lines, fmt.Sprintf("  %s: %s", count(len(rest), "more namespace", "more namespaces"), countEffects(byEffect)))
	}
	return lines
}

func countEffects(counts map[Effect]int) string {
	var parts []string
	for _, effect := range effects {
		if counts[effect] > 0 {
			parts = append(parts, fmt.Sprint(effect, " ", counts[effect]))
		}
	}
	return strings.Join(parts, ", ")
}

// assumptionLines shows a few of each wording, as there is one for each class that is guessed.
func (s *Summary) assumptionLines() (lines []string) {
	seen := map[string]int{}
	for _, assumption := range s.Assumptions {
		wording := diagnostic.Wording(assumption)
		seen[wording]++
		if seen[wording] <= mostExamples {
			lines = append(lines, assumption)
		}
	}
	if rest := len(s.Assumptions) - len(lines); rest > 0 {
		lines = append(lines, fmt.Sprintf("Not shown: %s like these.", count(rest, "more assumption", "more assumptions")))
	}
	return lines
}
