package ingress

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// entry is a path that won its place on a host.
type entry struct {
	*path
	ingress *ingress
	// implied marks the root that no rule names; unmatched, one that has no default backend of the Ingress either.
	implied, unmatched bool
	// excess marks a path past its host's limit.
	excess   bool
	canaries []model.Canary
	shadows  []model.Source
}

// maxShadows is how many of the Ingresses that lost a path its route names.
const maxShadows = 10

type pathID struct {
	text  string
	exact bool
}

func (e *entry) rewrites() bool {
	// A catch-all Ingress has no path to rewrite.
	return e.ingress.rewrite != nil && e.ingress.rewrite.Target != e.text && (!e.implied || !e.ingress.isCatchAll())
}

func (e *entry) isRegex() bool { return e.rewrites() || e.ingress.useRegex && !e.ingress.isCatchAll() }

// mergePaths gives each path to the oldest Ingress that names it, in the order in
// which ingress-nginx tries regexes: the longest first.
func (b *hostBuilder) mergePaths() (entries []*entry) {
	if b.closeCostlyAlias() {
		return nil
	}
	taken := map[pathID]*entry{}
	for _, ing := range b.members {
		for _, e := range ing.pathsOn(b.ruleHost) {
			if winner := taken[pathID{e.text, e.exact}]; winner != nil {
				b.reportConflict(ing, e.path, winner)
				continue
			}
			entries, taken[pathID{e.text, e.exact}] = append(entries, e), e
		}
	}
	entries = b.limitPaths(entries)
	entries = append(entries, b.impliedRoot(taken[pathID{text: "/"}])...)
	sortLongestFirst(entries)
	return entries
}

// pathsOn lists an Ingress's paths on a host.
func (ing *ingress) pathsOn(host string) (entries []*entry) {
	for _, r := range ing.rules {
		for i := 0; r.host == host && i < len(r.paths); i++ {
			entries = append(entries, &entry{path: &r.paths[i], ingress: ing})
		}
	}
	return entries
}

func longestFirst(x, y string) int {
	if len(x) != len(y) {
		return len(y) - len(x)
	}
	return strings.Compare(y, x)
}

func sortLongestFirst(entries []*entry) {
	slices.SortStableFunc(entries, func(x, y *entry) int { return longestFirst(x.text, y.text) })
}

func (b *hostBuilder) reportConflict(loser *ingress, p *path, winner *entry) {
	if winner.ingress == loser {
		if p.backend != winner.backend {
			b.report(loser, p.field(), diagnostic.Warning, diagnostic.NoEffect, "repeats the path %s; the first one serves.", value.Quote(p.text))
		}
		return
	}
	if len(winner.shadows) < maxShadows && !slices.Contains(winner.shadows, loser.Source()) {
		winner.shadows = append(winner.shadows, loser.Source())
	}
	b.report(loser, p.field(), diagnostic.Warning, diagnostic.Conflict, "the path %s on %s is served by the older Ingress %s; change or remove one of the two.",
		value.Quote(p.text), b.label(), winner.ingress.Path()).Other = winner.ingress.Key
}

// impliedRoot serves what matches no path, unless a rule does. It has the
// annotations of the host's oldest Ingress, or on the default host those of the oldest catch-all.
func (b *hostBuilder) impliedRoot(named *entry) []*entry {
	owner := b.all.nobody
	if b.ruleHost != model.DefaultHost {
		owner = b.members[0]
	}
	for _, ing := range b.members {
		switch {
		case !ing.isCatchAll():
		case named != nil:
			b.reportConflict(ing, ing.defaultBackend, named)
		default:
			owner, named = ing, &entry{path: ing.defaultBackend, ingress: ing, implied: true}
		}
	}
	if named != nil && !named.implied {
		return nil
	} else if named != nil {
		return []*entry{named}
	}
	if owner.defaultBackend != nil {
		return []*entry{{path: owner.defaultBackend, ingress: owner, implied: true}}
	}
	root := &entry{path: &path{text: "/", rule: -1}, ingress: owner, implied: true, unmatched: true}
	root.backend, _ = b.Options().DefaultBackend()
	return []*entry{root}
}

func (b *hostBuilder) routeFor(e *entry) model.Route {
	want := b.variantOf(e)
	if e.excess {
		want.closed = 503
	}
	route := model.Route{Path: e.text, Policy: b.policyFor(want), Shadows: e.shadows}
	if e.implied && !e.unmatched {
		route.Origin = model.ByDefaultBackend
	}
	backend := model.WeightedBackend{Service: e.service, Port: e.port}
	if want.closed == 0 {
		if !b.apart {
			b.warnOfOtherCookie(e)
		}
		backend.Name, route.Canaries = b.use(e.backend), e.canaries
		route.Nested = b.nestedRoutes(e.ingress, route.Policy)
	}
	if backend != (model.WeightedBackend{}) {
		route.Backends = []model.WeightedBackend{backend}
	}
	return route
}

func (b *hostBuilder) addRoutes(entries []*entry) {
	b.pathsFrom, b.host.Routes = len(b.host.Routes), slices.Grow(b.host.Routes, len(entries))
	switch {
	case b.cause == nil:
		b.addPlainRoutes(entries)
	case b.Config().StrictPaths:
		b.note("under strict-paths, plain paths keep their meaning beside the regexes, and the longest literal start is tried first")
		b.addStrictRoutes(entries)
	default:
		b.addRegexRoutes(entries, b.cause)
	}
	b.pathsTo = len(b.host.Routes)
}

// addPlainRoutes matches whole segments. The router takes the first route for each
// exact path and prefix, so what is written comes before what is derived.
func (b *hostBuilder) addPlainRoutes(entries []*entry) {
	var exact, slashes []model.Route
	for _, e := range entries {
		route := b.routeFor(e)
		if e.exact {
			route.Exact = e.text
			exact = append(exact, route)
		} else {
			if route.Prefix = strings.TrimSuffix(e.text, "/") + "/"; e.text != "/" {
				route.Exact = e.text
			}
			b.host.Routes = append(b.host.Routes, route)
		}
		// NGINX redirects /docs to a proxied location /docs/.
		if bare, found := strings.CutSuffix(e.text, "/"); found && bare != "" {
			slashes = append(slashes, model.Route{Exact: bare, Path: e.text, Policy: route.Policy, Action: model.AddSlash})
		}
	}
	b.host.Routes = append(slices.Insert(b.host.Routes, b.pathsFrom, exact...), slashes...)
}

// addRegexRoutes keeps ingress-nginx's best-known quirk: one regex makes every path
// of its host a regex, in any case and with no end.
func (b *hostBuilder) addRegexRoutes(entries []*entry, cause *ingress) {
	exact, warned := map[string]bool{}, map[*ingress]bool{}
	for _, e := range entries {
		exact[e.text] = exact[e.text] || e.exact
	}
	for _, e := range entries {
		pattern := e.text
		if !e.isRegex() && !e.exact && exact[e.text] && e.text != "/" {
			pattern = strings.TrimSuffix(pattern, "/") + "/"
		}
		b.addRegexRoute(e, pattern)
		if !e.isRegex() && e.ingress != cause && (e.text != "/" || e.exact) && !warned[e.ingress] {
			warned[e.ingress] = true
			b.report(e.ingress, e.field(), diagnostic.Warning, diagnostic.RegexSpread,
				"%s also matches longer paths and in any case, because Ingress %s uses regex paths on %s. The ConfigMap's strict-paths prevents that.",
				value.Quote(e.text), cause.Path(), b.label())
			if len(warned) == 1 && !b.apart {
				b.report(cause, "spec.rules", diagnostic.Warning, diagnostic.RegexSpread,
					"its regex paths turn the other Ingresses' paths on %s into regexes too. The ConfigMap's strict-paths prevents that.", b.label())
			}
		}
	}
}

// addStrictRoutes keeps plain paths plain beside regexes. The path with the longest
// literal start is tried first, so that /(.*) does not take /api.
func (b *hostBuilder) addStrictRoutes(entries []*entry) {
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(x, y *entry) int {
		return cmp.Compare(literalLength(y.text, y.isRegex()), literalLength(x.text, x.isRegex()))
	})
	written := map[string]bool{}
	for _, e := range entries {
		written[e.text] = true
	}
	for _, e := range entries {
		if e.isRegex() {
			b.addRegexRoute(e, e.text)
			continue
		}
		route := b.routeFor(e)
		stem, endsInSlash := strings.CutSuffix(e.text, "/")
		if e.exact {
			route.Exact = e.text
		} else {
			end := `(?:/|\z)`
			if endsInSlash {
				end = "/"
			}
			route.Regex = &model.Regex{Pattern: "^" + regexp.QuoteMeta(stem) + end, Literal: lowerASCII(stem), CaseSensitive: true}
		}
		b.host.Routes = append(b.host.Routes, route)
		if endsInSlash && stem != "" && !written[stem] { // as among plain routes
			b.host.Routes = append(b.host.Routes, model.Route{Exact: stem, Path: e.text, Policy: route.Policy, Action: model.AddSlash})
		}
	}
}

func (b *hostBuilder) addRegexRoute(e *entry, pattern string) {
	regex := e.regex
	if regex == nil || pattern != e.text {
		regex = b.readRegex(pattern)
	}
	if regex.err != nil {
		literal, _ := value.LiteralPrefix(pattern)
		b.report(e.ingress, e.field(), diagnostic.Error, diagnostic.BadValue,
			"%s is not a regex: %v. Paths that start with %s answer 503.", value.Quote(e.text), regex.err, value.Quote(literal)).Closes = true
		b.host.Routes = append(b.host.Routes, model.Route{Regex: &regex.Regex, Path: e.text, Policy: b.policyFor(variant{ingress: e.ingress, closed: 503})})
		return
	}
	route := b.routeFor(e)
	route.Regex = &regex.Regex
	b.host.Routes = append(b.host.Routes, route)
}
