package check

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Effect is the verdict that one finding leads to, or else its severity.
type Effect string

// effects lists the effects, worst first. An error in a file or in the ConfigMap leads, as it may cause or hide others.
var effects = []Effect{
	Effect(diagnostic.Error), Effect(Refused), Effect(Closed), Effect(Incomplete), Effect(Differs), Effect(diagnostic.Warning), Effect(Unverified), Effect(Skipped),
}

func (e Effect) rank() int { return slices.Index(effects, e) }

// Summary is a Report's problems, by cause and by namespace. Both lists have the worst first.
type Summary struct {
	Causes      []*Cause     `json:"causes"`
	Namespaces  []*Namespace `json:"namespaces"`
	Assumptions []string     `json:"assumptions"`
	// Ingresses and GatewayAPI count the verdicts.
	Ingresses  map[Verdict]int `json:"ingresses"`
	GatewayAPI map[Verdict]int `json:"gatewayAPI,omitempty"`
	Errors     int             `json:"errors"`
	Warnings   int             `json:"warnings"`

	totals string
}

// Cause is the findings that differ only in names and values.
type Cause struct {
	// Number is its place in the list, from 1.
	Number int    `json:"number"`
	Effect Effect `json:"effect"`
	// Kind is empty for the faults of whole files.
	Kind   store.Kind        `json:"kind,omitempty"`
	Reason diagnostic.Reason `json:"reason"`
	// Objects counts the objects or files that have it, Namespaces those in each namespace, and Fields those
	// that have it in each annotation, key or field.
	Objects    int                     `json:"objects"`
	Namespaces map[string]int          `json:"namespaces"`
	Fields     map[string]int          `json:"fields"`
	Findings   []diagnostic.Diagnostic `json:"findings"`
}

// Namespace is one that has problems.
type Namespace struct {
	Name string `json:"name"`
	// Objects counts each object under its worst effect.
	Objects map[Effect]int `json:"objects"`
	// Causes holds their numbers.
	Causes []int `json:"causes"`
}

// causeKey is what the findings of one Cause have in common.
type causeKey struct {
	effect       Effect
	kind, absent store.Kind
	reason       diagnostic.Reason
	cause        string
}

// owner is what a finding is about: an object, or a file.
type owner struct {
	store.Key
	file string
}

func ownerOf(d diagnostic.Diagnostic) owner { return owner{d.Object, d.File} }

// Summary groups the problems. It leaves out the notes that change no verdict.
func (r *Report) Summary() *Summary {
	s := &Summary{
		Causes: []*Cause{}, Namespaces: []*Namespace{}, Assumptions: r.Assumptions, Errors: r.Errors, Warnings: r.Warnings,
		Ingresses: byVerdict(r.Ingresses), GatewayAPI: byVerdict(r.GatewayAPI), totals: r.totals(),
	}
	known := map[causeKey]*Cause{}
	add := func(d diagnostic.Diagnostic, effect Effect) {
		if effect.rank() < 0 {
			return
		}
		key := causeKey{effect, d.Object.Kind, d.Absent.Kind, d.Reason, cmp.Or(d.Cause, diagnostic.Wording(d.Message))}
		if known[key] == nil {
			known[key] = &Cause{Effect: effect, Kind: key.kind, Reason: d.Reason, Namespaces: map[string]int{}, Fields: map[string]int{}}
			s.Causes = append(s.Causes, known[key])
		}
		known[key].Findings = append(known[key].Findings, d)
	}
	for _, d := range r.Findings {
		add(d, effectOf(d, nil))
	}
	for _, object := range slices.Concat(r.Ingresses, r.GatewayAPI) {
		for _, d := range object.Findings {
			add(d, effectOf(d, &object))
		}
	}
	s.rankCauses()
	s.rankNamespaces()
	return s
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

func fieldOf(d diagnostic.Diagnostic) string { return listIndex.ReplaceAllString(d.Field, "") }

// effectOf judges a finding as if it were the only one. judged is nil for what gets no verdict.
func effectOf(d diagnostic.Diagnostic, judged *Object) Effect {
	alone := []diagnostic.Diagnostic{d}
	verdict := verdictOf(alone)
	switch {
	case judged == nil && verdict == Refused:
		return Effect(d.Severity)
	case judged == nil:
	case judged.Verdict == Skipped:
		verdict = Skipped
	case judged.Kind != "":
		verdict = gatewayVerdictOf(alone)
	}
	if verdict == Works {
		return Effect(d.Severity)
	}
	return Effect(verdict)
}

func (s *Summary) rankCauses() {
	for _, c := range s.Causes {
		c.count()
	}
	slices.SortStableFunc(s.Causes, func(a, b *Cause) int {
		return cmp.Or(a.Effect.rank()-b.Effect.rank(), b.Objects-a.Objects)
	})
	for i, c := range s.Causes {
		c.Number = i + 1
	}
}

func (c *Cause) count() {
	fields := map[owner][]string{}
	for _, d := range c.Findings {
		earlier, field := fields[ownerOf(d)], fieldOf(d)
		if earlier == nil && d.Object.Namespace != "" {
			c.Namespaces[d.Object.Namespace]++
		}
		if slices.Contains(earlier, field) {
			continue
		}
		fields[ownerOf(d)] = append(earlier, field)
		if field != "" {
			c.Fields[field]++
		}
	}
	c.Objects = len(fields)
}

// rankNamespaces needs the causes in order, so that it meets each object first under its worst effect.
func (s *Summary) rankNamespaces() {
	known, counted := map[string]*Namespace{}, map[owner]bool{}
	for _, c := range s.Causes {
		for name := range c.Namespaces {
			if known[name] == nil {
				known[name] = &Namespace{Name: name, Objects: map[Effect]int{}}
			}
			known[name].Causes = append(known[name].Causes, c.Number)
		}
		for _, d := range c.Findings {
			if n := known[d.Object.Namespace]; n != nil && !counted[ownerOf(d)] {
				counted[ownerOf(d)] = true
				n.Objects[c.Effect]++
			}
		}
	}
	s.Namespaces = slices.AppendSeq(s.Namespaces, maps.Values(known))
	slices.SortFunc(s.Namespaces, func(a, b *Namespace) int {
		for _, effect := range effects {
			if more := b.Objects[effect] - a.Objects[effect]; more != 0 {
				return more
			}
		}
		return strings.Compare(a.Name, b.Name)
	})
}
