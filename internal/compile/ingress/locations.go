package ingress

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

// A raw configuration-snippet runs in the named location of its profile, which all of its routes
// share. Where that cannot do what the snippet was written for, the route gets a location of its own.

var (
	readsCapture = regexp.MustCompile(`\$\{?[1-9]|\bvar\[[1-9]`)
	namesCapture = regexp.MustCompile(`\(\?(?:P?<|')[A-Za-z_]`)
)

func needsOwnLocation(route model.Route, raw []nginxconf.Directive) bool {
	if nginxconf.NeedsPath(raw) {
		return true
	}
	return route.Regex != nil && strings.Contains(route.Regex.Pattern, "(") &&
		(namesCapture.MatchString(route.Regex.Pattern) || nginxconf.Mentions(raw, readsCapture))
}

// matchesOf returns the arguments of the `location` directives that match as the route does.
func matchesOf(route model.Route) (matches [][]string) {
	if route.Exact != "" {
		matches = append(matches, []string{"=", route.Exact})
	}
	if route.Prefix != "" {
		matches = append(matches, []string{route.Prefix})
	}
	if regex := route.Regex; regex != nil {
		operator := "~*"
		if regex.CaseSensitive {
			operator = "~"
		}
		matches = append(matches, []string{operator, cmp.Or(regex.Pattern, "^"+regexp.QuoteMeta(regex.Literal))})
	}
	return matches
}

// addLocations runs once the routes are in their order, in which the first of two equal matches wins.
func (b *hostBuilder) addLocations() {
	profiles := map[string]*model.Profile{}
	for _, profile := range b.host.Profiles {
		if profile.Snippet != "" {
			profiles[profile.ID] = profile
		}
	}
	if len(profiles) == 0 {
		return
	}
	taken, parsed := map[string]bool{}, map[string][]nginxconf.Directive{}
	for i := range b.host.Routes {
		route := &b.host.Routes[i]
		matches := slices.DeleteFunc(matchesOf(*route), func(match []string) bool {
			key := strings.Join(match, " ")
			was := taken[key]
			taken[key] = true
			return was
		})
		profile := profiles[b.host.Policies[route.Policy-1].Profile]
		if profile == nil {
			continue
		}
		if parsed[profile.ID] == nil {
			parsed[profile.ID], _ = nginxconf.Parse(profile.Snippet)
		}
		if skipsChecks(b.host.Policies[route.Policy-1], parsed[profile.ID]) {
			b.refuseRoute(route, "has rewrite_by_lua inside an if or a location, where it would replace Genkan's address lists, authentication and limits; use access_by_lua_block.")
		} else if len(matches) > 0 && needsOwnLocation(*route, parsed[profile.ID]) {
			b.addLocation(route, matches, profile, parsed[profile.ID])
		}
	}
}

// skipsChecks reports whether raw directives would take the place of the Lua that applies a policy's checks.
func skipsChecks(p *model.Policy, raw []nginxconf.Directive) bool {
	if p.Access == nil && p.Limits == nil && p.SharedLimit == nil {
		return false
	}
	for d := range nginxconf.All(raw) {
		if strings.HasPrefix(d.Name, "rewrite_by_lua") {
			return true
		}
	}
	return false
}

func (b *hostBuilder) ownerOf(route *model.Route) *ingress {
	p := b.host.Policies[route.Policy-1]
	for _, ing := range b.members {
		if ing.Source() == p.Source {
			return ing
		}
	}
	return b.all.nobody
}

func (b *hostBuilder) refuseRoute(route *model.Route, format string, args ...any) {
	owner := b.ownerOf(route)
	b.report(owner, policy.ConfigurationSnippet.Name, diagnostic.Error, diagnostic.BadValue, format+" The path %s answers 503.", append(args, value.Quote(route.Path))...).Closes = true
	route.Policy, route.Canaries, route.Action = b.policyFor(variant{ingress: owner, closed: 503}), nil, ""
	for i := range route.Backends {
		route.Backends[i].Name = ""
	}
}

func (b *hostBuilder) addLocation(route *model.Route, matches [][]string, profile *model.Profile, raw []nginxconf.Directive) {
	p, owner := b.host.Policies[route.Policy-1], b.ownerOf(route)
	location := &model.Location{Host: b.host.Name, Matches: matches, Profile: profile, Source: owner.Source()}
	location.ID = model.Digest(append([]string{"location", b.host.Name, profile.ID}, slices.Concat(matches...)...)...)
	if !isHostName(b.host.Name) {
		if nginxconf.NeedsPath(raw) {
			b.refuseRoute(route, "has location, alias or internal, which cannot run raw on a rule with no host, or on an alias that is a pattern; name the host.")
		} else {
			b.report(owner, policy.ConfigurationSnippet.Name, diagnostic.Warning, diagnostic.Unsupported,
				"runs raw on a rule with no host, or on an alias that is a pattern, where the captures of the path %s are empty; name the host.", value.Quote(route.Path))
		}
		return
	}
	if err := b.Refusal(model.BlockSubject, location.ID); err != nil {
		b.refuseRoute(route, "%s", policy.Refused(err, b.written(owner, policy.ConfigurationSnippet.Name), "location-snippet", b.Config().LocationSnippet))
		return
	}
	if b.host.Server == nil {
		b.setServer(newServer(b.host.Name, "", owner.Source()))
	}
	b.host.Locations = append(b.host.Locations, location)
	route.Location, route.Nested = location.ID, b.rawNestedRoutes(raw, location.ID, p, profile)
}

// rawNestedRoutes makes routes of the locations within a raw snippet. As in NGINX, each inherits
// the checks that it does not set itself, and nothing of the rewrite phase.
func (b *hostBuilder) rawNestedRoutes(raw []nginxconf.Directive, outerID string, outer *model.Policy, profile *model.Profile) (routes []model.Route) {
	index := -1
	for _, d := range raw {
		if d.Name != "location" {
			continue
		}
		index++
		route, err := snippet.Match(d)
		if err != nil { // which NGINX refuses too
			continue
		}
		p, access := *outer, *cmp.Or(outer.Access, &model.Access{})
		if nginxconf.Has(d.Block, "allow", "deny") {
			access.Rules = nil
		}
		if nginxconf.Has(d.Block, "auth_basic") {
			access.Basic = nil
		}
		if nginxconf.Has(d.Block, "auth_request") {
			access.External = nil
		}
		p.Access, p.Script, p.CORS, p.HTTPSRedirect, p.MaxBody = policy.AccessOrNil(access), nil, nil, nil, 0
		route.Action, route.Location, route.Policy = model.Nested, model.NestedID(outerID, index), b.addPolicy(&p, profile)
		route.Nested = b.rawNestedRoutes(d.Block, route.Location, &p, profile)
		routes = append(routes, route)
	}
	return routes
}

// warnOfDeepAlias is for a wildcard alias, which stands for any number of labels unless it has a server block.
func (b *hostBuilder) warnOfDeepAlias() {
	if b.aliasOwner != nil && b.host.Server != nil && strings.HasPrefix(b.host.Name, "*.") {
		b.report(b.aliasOwner, serverAlias.Name, diagnostic.Warning, diagnostic.Differs,
			"%s stands for one label only, because of the host's raw snippets; names with more labels answer 503. Add an alias for each further level.", b.host.Name)
	}
}
