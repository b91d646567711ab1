package inspect

import (
	"regexp"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// maxNear bounds the near misses of an explanation.
const maxNear = 10

// rankedMatch is a route as explain.lua writes it.
type rankedMatch struct {
	Source                       model.Source
	Path, Match, Backend, Origin string
	Action                       model.Action
	Rule, Tier                   int
	When                         *model.Conditions
	// Misses says that its path does not match. If it does, Unmet holds the conditions that fail.
	Misses bool
	Unmet  *model.Conditions
	// Implied marks the root that nobody wrote.
	Implied bool
	Shadows []model.Source
}

func (r rankedMatch) match() Match {
	m := Match{Path: r.Path, Match: r.Match, Backend: r.Backend, Action: actionOf(r.Action), Origin: r.Origin}
	m.Ingress, m.Rule = ruleOf(r.Source, r.Rule, r.When)
	return m
}

// losers takes a nil winner if no route matches.
func losers(winner *rankedMatch, others []rankedMatch) (lost []Match) {
	if winner != nil {
		lost = winner.shadowed()
	}
	for _, other := range others {
		m := other.match()
		switch {
		case other.Misses:
		case other.Unmet != nil:
			m.Why = "the request does not meet its conditions"
			if unmet := describeConditions(other.Unmet); len(unmet) < len(m.Conditions) {
				m.Why += "; unmet: " + strings.Join(unmet, ", ")
			}
			lost = append(lost, m)
		case winner != nil:
			m.Why = whyLost(*winner, other)
			lost = append(append(lost, m), other.shadowed()...)
		}
	}
	return lost
}

func (r rankedMatch) shadowed() (lost []Match) {
	for _, source := range r.Shadows {
		m := Match{Path: r.Path, Match: r.Match, Origin: r.Origin, Why: "the older " + r.Source.String() + " has the same path"}
		if m.Ingress, m.Rule = ruleOf(source, 0, r.When); m.Ingress == "" {
			m.Field, m.Why = "", r.Source.String()+" has the same match, and comes first"
		}
		lost = append(lost, m)
	}
	return lost
}

func whyLost(winner, loser rankedMatch) string {
	switch samePath := winner.Match == loser.Match && winner.Path == loser.Path; {
	case winner.Tier != loser.Tier:
		return "a route with a more specific hostname comes first"
	case samePath && winner.When != nil:
		return "of one path, a method comes first, then more headers, then more query parameters, then the older route and its first rule"
	case winner.Match == "exact":
		return "an exact path comes first"
	case winner.Match == "regex" && loser.Match == "regex":
		return "longer paths are tried first"
	case winner.Match == "regex":
		return "a regex comes before a prefix"
	}
	return "the longest prefix wins"
}

// nearMisses lists the paths that their authors may have meant for the request. Beside a winner, only longer ones count.
func nearMisses(winner *rankedMatch, others []rankedMatch, path string) (near []Match) {
	for _, other := range others {
		if !other.Misses || other.Action != "" || len(near) == maxNear || winner != nil && len(other.Path) <= len(winner.Path) {
			continue
		}
		m := other.match()
		if m.Why = howMissed(m, path); m.Why != "" {
			near = append(near, m)
		}
	}
	return near
}

// howMissed is empty for a path that is nothing like the request's.
func howMissed(m Match, path string) string {
	if value.LooksLikeRegex(m.Path) {
		return howRegexMissed(m, path)
	}
	prefixType := "pathType: Prefix"
	if m.Kind != "" {
		prefixType = "type: PathPrefix"
	}
	exact, stem := m.Match == "exact", strings.TrimSuffix(m.Path, "/")
	switch {
	case m.Match == "regex" && m.Kind != "":
		return howRegexMissed(m, path)
	case exact && stem == strings.TrimSuffix(path, "/"):
		return "an exact path must equal the request's, and they differ in the slash at the end; add the path " + value.Quote(path) + ", or use " + prefixType
	case exact && stem != "" && strings.HasPrefix(path, stem+"/"):
		return "an exact path matches nothing below it; use " + prefixType
	case (!exact || stem != "") && value.PathMayMatch(strings.ToLower(stem), false, strings.ToLower(path)):
		return "it differs from the request's in letter case, and paths are case-sensitive"
	case !exact && strings.HasPrefix(path, stem):
		segment, _, _ := strings.Cut(path[len(stem):], "/")
		return "a prefix matches whole segments only; add the path " + value.Quote(stem+segment)
	}
	return ""
}

// howRegexMissed reads the path with Go's regexes, and says nothing of one that only PCRE can read.
func howRegexMissed(m Match, path string) string {
	matches := func(flags, end, text string) bool {
		found, _ := regexp.MatchString(flags+"^(?:"+m.Path+")"+end, text)
		return found
	}
	isRoute := m.Kind != ""
	switch {
	case !isRoute && matches("(?i)", "", path):
		return `it looks like a regex, but is matched as plain text; set the annotation use-regex: "true" and pathType: ImplementationSpecific, or write a plain prefix`
	case m.Match != "regex" && matches("", "", path):
		return "it looks like a regex, but is matched as plain text; use type: RegularExpression, or write a plain prefix"
	case m.Match != "regex":
	case isRoute && matches("(?i)", "$", path):
		return "it differs from the request's in letter case, and a route's regex is case-sensitive"
	case isRoute && matches("", "", path):
		return "a route's regex must match the whole path; end it with .*"
	case matches("(?i)", "", path+"/"):
		return "it needs a slash at the end of the request's path; write (/|$) for that slash"
	}
	return ""
}
