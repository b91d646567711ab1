package ingress

import (
	"cmp"
	"math"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// MaxAliasedPaths bounds an Ingress's aliases times its host's paths, as each alias is a copy.
const MaxAliasedPaths = 100000

func (e *entry) weight() (namespace string, paths int) {
	return e.ingress.Namespace, 1 + len(e.text)/compile.PathUnit
}

// limitPaths closes, and then drops, the newest paths of the namespaces that have most.
func (b *hostBuilder) limitPaths(entries []*entry) []*entry {
	total := 0
	for _, e := range entries {
		_, paths := e.weight()
		total += paths
	}
	if total <= compile.MaxPathsPerHost {
		return entries
	}
	total = 0
	told, dropped := map[*ingress]bool{}, map[*entry]bool{}
	for _, e := range compile.InFairOrder(entries, (*entry).weight) {
		_, paths := e.weight()
		total += paths
		e.excess, dropped[e] = total > compile.MaxPathsPerHost, total > 2*compile.MaxPathsPerHost && e.text != "/"
		if e.excess && !told[e.ingress] {
			told[e.ingress] = true
			b.report(e.ingress, e.field(), diagnostic.Error, diagnostic.Forbidden,
				"%s has more than %d paths; spread them over more hosts. This path and those after it are not served.", b.label(), compile.MaxPathsPerHost).Closes = true
		}
	}
	return slices.DeleteFunc(entries, func(e *entry) bool { return dropped[e] })
}

// closeCostlyAlias reports whether the host is an alias that is over a limit.
func (b *hostBuilder) closeCostlyAlias() bool {
	owner := b.aliasOwner
	if owner == nil {
		return false
	}
	aliases, paths := len(owner.hostWide.aliases), 0
	for _, ing := range b.members {
		for _, r := range ing.rules {
			if r.host == b.ruleHost {
				paths += len(r.paths)
			}
		}
	}
	const advice = "use a wildcard or a ~regex in place of several. The aliases answer 503."
	switch {
	case aliases*paths > MaxAliasedPaths:
		b.report(owner, serverAlias.Name, diagnostic.Error, diagnostic.Forbidden,
			"%d aliases of the %d paths on %s make more than %d routes; "+advice, aliases, paths, b.label(), MaxAliasedPaths).Closes = true
	case b.over != nil && b.over.alias:
		b.report(owner, serverAlias.Name, diagnostic.Error, diagnostic.Forbidden,
			"%d aliases, each a copy of the routes on %s, take more than %s; "+advice, aliases, b.label(), compile.MaxObjectSize).Closes = true
	default:
		return false
	}
	b.host.Policy, b.server, b.rawServer = &model.Policy{Closed: 503}, nil, nil
	return true
}

// oversize is what must give way for a host to fit.
type oversize struct {
	// alone holds the Ingresses that are too large by themselves, and together those that are beside the rest.
	alone, together []*ingress
	alias           bool
}

func (o *oversize) holds(ing *ingress) bool {
	return o != nil && (slices.Contains(o.alone, ing) || slices.Contains(o.together, ing))
}

func (ing *ingress) partPerHost() int { return int(compile.MaxObjectSize) / max(1, len(ing.claimed)) }

// measure notes the values that the host names, and returns nil if it fits.
func (b *hostBuilder) measure() *oversize {
	all := slices.Concat(b.members, b.canaries)
	meter := model.Meter{Limit: int(compile.MaxHostSize)}
	for _, ing := range all {
		meter.Limit = min(meter.Limit, ing.partPerHost())
	}
	// The second draft must be walked to its end, or it would lack values.
	if b.over != nil || b.host.Name == model.PatternHost {
		meter.Limit = math.MaxInt
	}
	fits := model.Measure(&meter, &model.Host{Routes: b.host.Routes, Policies: b.host.Policies, Policy: b.host.Policy})
	if fits {
		b.host.Values = compile.SortedValues(meter.Values)
		return nil
	}

	sizes, over := b.sizes(all), &oversize{}
	slices.SortStableFunc(all, byAge)
	total := 0
	for _, ing := range compile.InFairOrder(all, func(ing *ingress) (string, int) { return ing.Namespace, sizes[ing] }) {
		switch {
		case sizes[ing] > ing.partPerHost():
			over.alone = append(over.alone, ing)
		case total+sizes[ing] > int(compile.MaxHostSize):
			over.together = append(over.together, ing)
		default:
			total += sizes[ing]
		}
	}
	over.alias = b.aliasOwner != nil && (total > b.aliasOwner.partPerHost() || slices.Contains(over.alone, b.aliasOwner))
	return over
}

// sizes measures what each Ingress adds to the host.
func (b *hostBuilder) sizes(all []*ingress) map[*ingress]int {
	meters := map[model.Source]*model.Meter{}
	for _, ing := range all {
		meters[ing.Source()] = &model.Meter{Limit: min(ing.partPerHost(), int(compile.MaxHostSize))}
	}
	meterOf := func(p *model.Policy) *model.Meter {
		return cmp.Or(meters[p.Source], &model.Meter{})
	}
	if b.host.Policy != nil {
		model.Measure(meterOf(b.host.Policy), b.host.Policy)
	}
	for _, p := range b.host.Policies {
		model.Measure(meterOf(p), p)
	}
	for _, route := range b.host.Routes {
		for _, canary := range route.Canaries {
			model.Measure(meters[canary.Source], &canary)
		}
		route.Canaries = nil
		model.Measure(meterOf(b.host.Policies[route.Policy-1]), &route)
	}
	sizes := map[*ingress]int{}
	for _, ing := range all {
		sizes[ing] = meters[ing.Source()].Bytes
	}
	return sizes
}

// closeOversize closes the Ingresses that made the first draft too large.
func (b *hostBuilder) closeOversize() {
	if b.over == nil || b.over.alias {
		return
	}
	for _, ing := range b.over.alone {
		b.closeHere(ing, 503)
		b.report(ing, "spec.rules", diagnostic.Error, diagnostic.Forbidden,
			"its paths and annotations, repeated for its %d host names, take more than %s; shorten them, or name fewer hosts. The Ingress is closed.", len(ing.claimed), compile.MaxObjectSize).Closes = true
	}
	for _, ing := range b.over.together {
		b.closeHere(ing, 503)
		b.report(ing, "spec.rules", diagnostic.Error, diagnostic.Forbidden,
			"the paths and annotations on %s take more than %s; shorten them, or spread them over more hosts. The Ingress is closed there.", b.label(), compile.MaxHostSize).Closes = true
	}
}
