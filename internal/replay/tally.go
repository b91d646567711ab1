package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// maxGroups is how many causes of change are kept apart, and how many cases that were not judged. The rest are counted together.
	maxGroups = 1000
	// maxExamples is for each group, and for bad lines.
	maxExamples = 3
	// maxDecisions is how many outcomes tell one group from another.
	maxDecisions = 8
)

// tally builds the report.
type tally struct {
	Report
	judge *judge
	// rulings remembers the verdicts, so that nearly every request costs one lookup.
	rulings map[situation]ruling
	groups  map[finding]map[string]*Group
	// reached holds the backends that the log names, and asked the hosts.
	reached, asked map[string]bool
}

type situation struct {
	past
	origin
	answer string
}

type ruling struct {
	// group is nil for a request that ends as it did.
	group         *Group
	assumesScheme bool
}

func newTally(j *judge) *tally {
	return &tally{
		judge: j, rulings: map[situation]ruling{}, reached: map[string]bool{}, asked: map[string]bool{},
		groups: map[finding]map[string]*Group{changed: {}, unjudged: {}},
		Report: Report{Changes: []*Group{}, NotJudged: []*Doubt{}, BadExamples: []Example{}, Faults: []string{}, Assumptions: j.Assumptions},
	}
}

func (t *tally) add(b *batch) {
	t.judge.outcomes = append(t.judge.outcomes, b.outcomes...)
	t.Requests, t.OtherLines, t.BadLines = t.Requests+len(b.requests), t.OtherLines+b.other, t.BadLines+b.bad
	t.BadExamples = append(t.BadExamples, b.examples[:min(len(b.examples), maxExamples-len(t.BadExamples))]...)
	if b.fault != nil {
		t.Faults = append(t.Faults, fmt.Sprintf("%s cannot be read to its end: %v.", b.log, b.fault))
	}
	for i := range b.requests {
		q := &b.requests[i]
		r := t.rule(q, b)
		if g := r.group; g == nil {
			t.Alike++
			if r.assumesScheme {
				t.AssumedScheme++
			}
		} else {
			if g.Requests++; g.Requests <= maxExamples {
				g.Examples = append(g.Examples, q.example(b.log))
			}
			if g.doubt.reason == "" {
				t.Changed++
			}
		}
	}
}

func (t *tally) rule(q *request, b *batch) ruling {
	s := situation{past: q.past}
	if q.places == nil {
		s.past, s.gap = past{}, Unrouted
	} else if s.origin = q.places.origin; q.isAsked() {
		s.answer = b.nextAnswer()
	}
	r, found := t.rulings[s]
	if found {
		return r
	} else if len(t.rulings) >= maxRemembered {
		clear(t.rulings)
	}
	s.upstream, s.canary, s.answer = clip(s.upstream), clip(s.canary), strings.Clone(s.answer)
	v := t.judge.decide(&s.past, &s.origin, s.answer)
	if r.assumesScheme = v.assumesScheme; v.finding != alike {
		r.group = t.groupOf(&s, v)
	}
	t.noteUse(&s, v)
	t.rulings[s] = r
	return r
}

func (t *tally) groupOf(s *situation, v verdict) *Group {
	g := &Group{doubt: v.doubt, Variable: v.variable, Now: []Decision{}, Hosts: s.hosts, Host: s.unknownHost, Orphan: s.orphan}
	if s.gap != Unrouted {
		g.Was = t.judge.describePast(&s.past)
	}
	for _, o := range v.outcomes {
		if d := t.judge.describe(o); len(g.Now) < maxDecisions && !slices.Contains(g.Now, d) {
			g.Now = append(g.Now, d)
		}
	}
	groups, key := t.groups[v.finding], fmt.Sprint(g.doubt, g.Was, g.Now, g.Host, g.Orphan)
	if groups[key] == nil && len(groups) >= maxGroups {
		g, key = &Group{doubt: doubt{reason: v.reason}, Rest: true, Now: []Decision{}}, string(v.reason)
	}
	if groups[key] == nil {
		groups[key] = g
	}
	return groups[key]
}

func (t *tally) noteUse(s *situation, v verdict) {
	for _, label := range []string{s.upstream, s.canary} {
		for stem := range splits(label) {
			for _, one := range t.judge.uses[stem] {
				if t.judge.names(label, one.ref) != no {
					t.reached[one.ref.Key().Name] = true
				}
			}
		}
	}
	for _, o := range v.outcomes {
		if s.hosts == 0 && s.unknownHost == "" {
			t.asked[hostnameOf(o)] = true
		}
	}
}

// findReplacements tells an edit from files that are only a part of the objects. An upstream or a host that the files lack has
// been replaced if they have another in its place, which the whole log never names.
func (t *tally) findReplacements() (replaced []*Group) {
	lacking, spare := map[string]map[string]bool{}, map[string]map[string]bool{}
	note := func(in map[string]map[string]bool, scope, name string) {
		if in[scope] == nil {
			in[scope] = map[string]bool{}
		}
		in[scope][name] = true
	}
	scopes := map[*Group]string{}
	for _, g := range t.groups[unjudged] {
		switch {
		case g.Rest: // not all that the files lack is known
			return nil
		case g.Was.Status != 0:
		case g.doubt.reason == HostAbsent:
			scopes[g] = "hosts of " + g.Was.Upstream
			note(lacking, scopes[g], g.Host)
			for _, hostname := range t.judge.hostsOf(g.Was.Upstream, t.judge.uses) {
				if !t.asked[hostname] {
					note(spare, scopes[g], hostname)
				}
			}
		case g.doubt.reason == UpstreamAbsent:
			for _, d := range g.Now {
				if namespace := refOf(d.Backend).Namespace; t.isSpare(d) && strings.HasPrefix(g.Was.Upstream, namespace+"-") {
					scopes[g] = namespace
					note(lacking, namespace, g.Was.Upstream)
					note(spare, namespace, d.Backend)
				}
			}
		}
	}
	for g, scope := range scopes {
		if len(lacking[scope]) <= len(spare[scope]) {
			replaced = append(replaced, g)
		}
	}
	return replaced
}

func (t *tally) isSpare(d Decision) bool {
	return d.Backend != "" && !t.reached[refOf(d.Backend).Key().Name]
}

func (t *tally) finish() *Report {
	changes := slices.Collect(maps.Values(t.groups[changed]))
	for _, g := range t.findReplacements() {
		g.doubt, g.Inferred, changes = doubt{}, true, append(changes, g)
	}
	t.Changed = 0 // until now it was for the progress
	for _, g := range changes {
		if t.Changed += g.Requests; g.Orphan && g.Hosts > 1 && slices.ContainsFunc(g.Now, t.isSpare) {
			g.Now = slices.DeleteFunc(g.Now, func(d Decision) bool { return !t.isSpare(d) })
		}
	}
	t.Changes = append(t.Changes, largestFirst(changes)...)
	doubts := map[Reason]*Doubt{}
	for _, g := range largestFirst(slices.Collect(maps.Values(t.groups[unjudged]))) {
		reason := g.doubt.reason
		if reason == "" {
			continue
		} else if doubts[reason] == nil {
			doubts[reason] = &Doubt{Reason: reason, Why: explanations[reason].what, Fix: explanations[reason].fix}
			t.NotJudged = append(t.NotJudged, doubts[reason])
		}
		d := doubts[reason]
		d.Requests, d.Groups, t.Unjudged = d.Requests+g.Requests, append(d.Groups, g), t.Unjudged+g.Requests
	}
	slices.SortStableFunc(t.NotJudged, func(a, b *Doubt) int { return b.Requests - a.Requests })
	return &t.Report
}

func largestFirst(groups []*Group) []*Group {
	slices.SortFunc(groups, func(a, b *Group) int {
		x, y := a.Examples[0], b.Examples[0]
		return cmp.Or(b.Requests-a.Requests, cmp.Compare(x.Log, y.Log), x.Line-y.Line)
	})
	return groups
}
