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
	mostCauses     = 30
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

func (s *Summary) causeLines() []string {
	lines := []string{"By cause, worst first:"}
	shown, rest := cut(s.Causes, mostCauses)
	for _, c := range shown {
		lines = append(lines, c.heading())
		lines = append(lines, c.exampleLines()...)
	}
	if len(rest) > 0 {
		byEffect := map[Effect]int{}
		for _, c := range rest {
			byEffect[c.Effect]++
		}
		lines = append(lines, fmt.Sprintf("Not shown: %s (%s).", count(len(rest), "more cause", "more causes"), countEffects(byEffect)))
	}
	return lines
}

func cut[T any](all []T, most int) (shown, rest []T) {
	most = min(most, len(all))
	return all[:most], all[most:]
}

func (c *Cause) heading() string {
	heading := fmt.Sprintf("%d. %s: ", c.Number, c.Effect)
	if c.Field != "" {
		heading += c.Field + ": "
	}
	heading += countKind(c.Objects, cmp.Or(c.Kind, "file"))
	names := slices.SortedFunc(maps.Keys(c.Namespaces), func(a, b string) int { return cmp.Or(c.Namespaces[b]-c.Namespaces[a], strings.Compare(a, b)) })
	switch len(names) {
	case 0:
		return heading
	case 1:
		return heading + " in " + names[0]
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, c.Namespaces[name])
	}
	return fmt.Sprintf("%s in %d namespaces: %s", heading, len(names), some(names))
}

// exampleLines prefers examples whose messages differ. Those that repeat a message share one line.
func (c *Cause) exampleLines() (lines []string) {
	var repeats []string
	told := map[string]bool{}
	for _, d := range c.oneForEachOwner() {
		d.Field = "" // the heading has it
		if !told[d.Message] && len(lines) < mostExamples {
			lines = append(lines, "  "+d.String())
		} else if len(repeats) < mostExamples {
			d.Message = ""
			repeats = append(repeats, strings.TrimSuffix(d.String(), ": "))
		}
		told[d.Message] = true
	}
	repeats, _ = cut(repeats, mostExamples-len(lines))
	if len(repeats) > 0 {
		lines = append(lines, "  also "+strings.Join(repeats, "; "))
	}
	return lines
}

func (s *Summary) namespaceLines() []string {
	lines := []string{"By namespace, with each object counted under its worst problem:"}
	shown, rest := cut(s.Namespaces, mostNamespaces)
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
	if len(rest) > 0 {
		byEffect := map[Effect]int{}
		for _, n := range rest {
			for effect, objects := range n.Objects {
				byEffect[effect] += objects
			}
		}
		lines = append(lines, fmt.Sprintf("Not shown: %s (%s).", count(len(rest), "more namespace", "more namespaces"), countEffects(byEffect)))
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
