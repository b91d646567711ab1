package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

// maxShadows is how many of the routes that lose to a match it names.
const maxShadows = 10

// matchID is equal among matches that take the same requests.
type matchID struct{ exact, prefix, pattern, conditions string }

func (e *entry) id() matchID {
	switch {
	case e.Regex != nil:
		return matchID{pattern: e.Regex.Literal + " " + e.Regex.Pattern, conditions: e.conditions}
	case e.Prefix != "":
		return matchID{prefix: e.Prefix, conditions: e.conditions}
	}
	return matchID{exact: e.Exact, conditions: e.conditions}
}

// dropShadowed leaves out the matches that can get no request, and tells the rules that have no other. The entries are in order.
func (b *hostBuilder) dropShadowed(entries []*entry) []*entry {
	taken, lost := make(map[matchID]*entry, len(entries)), map[*rule]int{}
	return slices.DeleteFunc(entries, func(e *entry) bool {
		winner := cmp.Or(taken[e.id()], e.coveredFromAbove(taken))
		if winner == nil {
			taken[e.id()] = e
			return false
		}
		if loser := e.member.Source(); winner.member != e.member && len(winner.shadows) < maxShadows && !slices.Contains(winner.shadows, loser) {
			winner.shadows = append(winner.shadows, loser)
		}
		if lost[e.rule]++; lost[e.rule] == len(e.rule.matches) {
			b.reportShadowed(e, winner)
		}
		return true
	})
}

// coveredFromAbove returns a match of an earlier tier that takes all of the entry's requests. Within
// a tier only an equal match can, as the more specific one always comes first.
func (e *entry) coveredFromAbove(taken map[matchID]*entry) *entry {
	if e.tier == 0 {
		return nil
	}
	above := func(id matchID) *entry {
		for _, id.conditions = range []string{"", e.conditions} {
			if other := taken[id]; other != nil && other.tier < e.tier {
				return other
			}
		}
		return nil
	}
	winner, path := above(e.id()), cmp.Or(e.Prefix, e.Exact+"/")
	for ; winner == nil && path != ""; path = path[:strings.LastIndex(path[:len(path)-1], "/")+1] {
		winner = above(matchID{prefix: path})
	}
	return winner
}

func (b *hostBuilder) reportShadowed(loser, winner *entry) {
	other := winner.rule.field()
	switch {
	case winner.tier < loser.tier:
		other += " of " + winner.member.String() + ", whose hostname is more specific,"
	case winner.member != loser.member:
		other += " of the older " + winner.member.String()
	}
	b.report(loser.member.route, loser.rule.field(), diagnostic.Warning, diagnostic.Shadowed,
		"can never match on %s, as %s takes all of its requests; change or remove one of the two.", b.label(), other).Other = winner.member.Key
}
