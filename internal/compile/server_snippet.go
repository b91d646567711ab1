package compile

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

func (ing *ingress) hasServerSnippet() bool {
	return ing.snippets != nil && (ing.snippets.server != nil || ing.snippets.rawServer != nil)
}

// isRaw reports whether the Ingress has a configuration-snippet or a server-snippet that does not compile.
func (ing *ingress) isRaw() bool {
	return ing.profile != nil && ing.profile.Snippet != "" || ing.hasServerSnippet() && ing.snippets.server == nil
}

// addServerSnippet applies that of the oldest Ingress that has one NGINX accepts. If an
// older one was to guard the host and cannot run, the host is closed.
func (b *hostBuilder) addServerSnippet() {
	text := func(ing *ingress) string { return ing.Annotations[b.options.AnnotationsPrefix+"/"+serverSnippet.Name] }
	usable := func(ing *ingress) bool {
		if b.server != nil || ing.hasServerSnippet() && !b.over.holds(ing) && b.tryServerSnippet(ing) {
			return ing.hasServerSnippet()
		}
		if (ing.closed() || ing.hasServerSnippet()) && nginxconf.MayRefuse(text(ing)) {
			b.closeHost(503, ing, serverSnippet.Name)
		}
		return false
	}
	b.first(serverSnippet.Name, usable, func(x, y *ingress) bool { return text(x) == text(y) })
	b.shieldFromWildcard()
	if b.server == nil || b.rawServer != nil {
		return
	}
	block, screen := b.server.snippets.server, b.screen()
	screen.Namespace, screen.Ingress = b.server.Namespace, b.server.Name
	screen.Script, screen.Response, screen.Quiet = block.Script, snippet.Inherit(nil, &block.Response), block.Quiet
}

func (b *hostBuilder) tryServerSnippet(ing *ingress) bool {
	// One that compiles runs raw beside a raw snippet all the same, which reads its variables and inherits from it.
	raw := ing.snippets.rawServer
	if ing.snippets.server != nil && (raw == nil || !isHostName(b.host.Name) || !slices.ContainsFunc(b.members, (*ingress).isRaw)) {
		b.server = ing
		return true
	}
	server := newServer(b.host.Name, raw.text, ing.Path())
	server.RulesInLua = raw.access.Rules != nil
	refuse := func(format string, args ...any) bool {
		b.report(ing, serverSnippet.Name, diagnostic.Error, diagnostic.BadValue, format+" The Ingress is closed on %s.", append(args, b.host.Name)...).Closes = true
		b.closeHere(ing, 503)
		return false
	}
	if !isHostName(b.host.Name) {
		return refuse("cannot run raw on a rule with no host, or on an alias that is a pattern; name the host, or use the ConfigMap's server-snippet.")
	}
	if err := b.verdict(model.BlockSubject, server.ID); err != nil {
		return refuse("NGINX refuses it: %v.", err)
	}
	b.server, b.rawServer = ing, raw
	b.setServer(server)
	return true
}

func newServer(host, raw, ingress string) *model.Server {
	return &model.Server{ID: model.Digest("server", host, raw), Host: host, Snippet: raw, Ingress: ingress}
}

func (b *hostBuilder) setServer(server *model.Server) {
	b.host.Server, b.host.ServerID = server, server.ID
}

// shieldFromWildcard gives the host an empty server block if that of a wildcard would take its requests.
func (b *hostBuilder) shieldFromWildcard() {
	if b.host.Server != nil || !b.allowsRaw() || !isHostName(b.host.Name) {
		return
	}
	if owner := b.fromWildcard().rawServer; owner != "" {
		b.setServer(newServer(b.host.Name, "", owner))
	}
}

func (b *hostBuilder) serverBlock() *snippet.Block {
	switch {
	case b.server == nil:
		return &snippet.Block{}
	case b.rawServer != nil:
		return b.rawServer.access
	}
	return b.server.snippets.server
}

// inheritServerSnippet gives a policy what a location inherits from its server.
func (b *hostBuilder) inheritServerSnippet(policy *model.Policy, satisfy string) {
	server := b.serverBlock()
	outer := server.Response
	access := *cmp.Or(policy.Access, &model.Access{})
	if access.External != nil { // in ingress-nginx the location then has an add_header of its own, for cookies
		outer.Add = nil
	}
	inheritInto(policy, &outer)
	if access.Rules == nil {
		access.Rules = server.Rules
	}
	access.Any = cmp.Or(satisfy, server.Satisfy) == "any"
	policy.Access, policy.Quiet = accessOrNil(access), policy.Quiet || server.Quiet
	policy.InputHeaders = slices.Concat(server.InputHeaders, policy.InputHeaders)
}

func inheritInto(policy *model.Policy, outer *model.Response) {
	policy.Response = snippet.Inherit(outer, policy.Response)
	policy.Script = snippet.Within(policy.Response, policy.Script)
}

// addSnippetLocations comes before the paths, as NGINX reads a server-snippet first.
func (b *hostBuilder) addSnippetLocations() {
	var native []model.Route
	if b.server != nil {
		if b.rawServer != nil {
			native = b.rawServer.locations
		}
		server := &model.Policy{Namespace: b.server.Namespace, Ingress: b.server.Name}
		b.inheritServerSnippet(server, "")
		b.host.Routes = b.locationRoutes(b.serverBlock().Locations, server, "")
	}
	if native = slices.Concat(native, b.shared.locations); native != nil {
		policy := b.ownPolicy(&model.Policy{})
		for _, route := range native {
			route.Policy = policy
			b.host.Routes = append(b.host.Routes, route)
		}
	}
}

// nestedRoutes returns the locations of a configuration-snippet.
func (b *hostBuilder) nestedRoutes(ing *ingress, policy int) []model.Route {
	if b.nested[policy] == nil && ing.snippets.locationBlock().Locations != nil {
		if b.nested == nil {
			b.nested = map[int][]model.Route{}
		}
		b.nested[policy] = b.locationRoutes(ing.snippets.location.Locations, b.host.Policies[policy-1], model.Nested)
	}
	return b.nested[policy]
}

// locationRoutes makes routes of location blocks. They inherit their level's checks
// and headers, but neither its script nor its backend.
func (b *hostBuilder) locationRoutes(locations []snippet.LocationBlock, outer *model.Policy, action model.Action) (routes []model.Route) {
	for _, location := range locations {
		access := *cmp.Or(outer.Access, &model.Access{})
		if location.Rules != nil {
			access.Rules = location.Rules
		}
		if location.Satisfy != "" {
			access.Any = location.Satisfy == "any"
		}
		policy := &model.Policy{
			Namespace: outer.Namespace, Ingress: outer.Ingress, Limits: outer.Limits, CustomHeaders: outer.CustomHeaders,
			Access: accessOrNil(access), Script: location.Script, Response: &location.Response, Quiet: outer.Quiet || location.Quiet,
		}
		inheritInto(policy, outer.Response)
		route := location.Match
		route.Policy, route.Action = b.ownPolicy(policy), action
		route.Nested = b.locationRoutes(location.Locations, policy, action)
		routes = append(routes, route)
	}
	return routes
}
