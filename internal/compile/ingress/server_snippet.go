package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// isRaw reports whether the Ingress has a configuration-snippet or a server-snippet that does not compile.
func (ing *ingress) isRaw() bool {
	return ing.Profile != nil && ing.Profile.Snippet != "" || ing.HasServerSnippet() && ing.Snippets.Server == nil
}

func (b *hostBuilder) addServerSnippet() {
	b.wide().ChooseServerSnippet(func(ing *ingress) bool { return !b.over.holds(ing) && b.tryServerSnippet(ing) })
	b.shieldFromWildcard()
	if b.server != nil && b.rawServer == nil {
		b.wide().AddServerSnippet(b.server)
	}
}

func (b *hostBuilder) tryServerSnippet(ing *ingress) bool {
	// One that compiles runs raw beside a raw snippet all the same, which reads its variables and inherits from it.
	raw := ing.Snippets.RawServer
	if ing.Snippets.Server != nil && (raw == nil || !isHostName(b.host.Name) || !slices.ContainsFunc(b.members, (*ingress).isRaw)) {
		b.server = ing
		return true
	}
	server := newServer(b.host.Name, raw.Text, ing.Source())
	server.RulesInLua = raw.Access.Rules != nil
	refuse := func(format string, args ...any) bool {
		b.report(ing, policy.ServerSnippet.Name, diagnostic.Error, diagnostic.BadValue, format+" The Ingress is closed on %s.", append(args, b.host.Name)...).Closes = true
		b.closeHere(ing, 503)
		return false
	}
	if !isHostName(b.host.Name) {
		return refuse("cannot run raw on a rule with no host, or on an alias that is a pattern; name the host, or use the ConfigMap's server-snippet.")
	}
	if err := b.Refusal(model.BlockSubject, server.ID); err != nil {
		return refuse("%s", policy.Refused(err, b.written(ing, policy.ServerSnippet.Name), policy.ServerSnippet.Name, b.Config().ServerSnippet))
	}
	b.server, b.rawServer = ing, raw
	b.setServer(server)
	return true
}

// catchUnderRawServer leaves a route's error pages to NGINX, as the raw directives that its location inherits may make errors too.
func (b *hostBuilder) catchUnderRawServer(ing *ingress, p *model.Policy, profile *model.Profile) *model.Profile {
	if b.rawServer == nil {
		return profile
	}
	catching := *profile
	if !policy.CatchInProfile(p, &catching) {
		return profile
	}
	named, err := b.Profile(catching, &ing.Annotated)
	if err != nil {
		b.report(ing, "custom-http-errors", diagnostic.Error, diagnostic.BadValue, "%v. The Ingress is closed on %s.", err, b.label()).Closes = true
		p.Closed = 503
		return policy.BareProfile
	}
	return named
}

// written returns the text of an annotation.
func (b *hostBuilder) written(ing *ingress, name string) string {
	return ing.Annotations[b.Options().AnnotationsPrefix+"/"+name]
}

func newServer(host, raw string, source model.Source) *model.Server {
	return &model.Server{ID: model.Digest("server", host, raw), Host: host, Snippet: raw, Source: source}
}

func (b *hostBuilder) setServer(server *model.Server) {
	b.host.Server, b.host.ServerID = server, server.ID
}

// shieldFromWildcard gives the host an empty server block if that of a wildcard would take its requests.
func (b *hostBuilder) shieldFromWildcard() {
	if b.host.Server != nil || !policy.AllowsRaw(b.Config()) || !isHostName(b.host.Name) {
		return
	}
	if owner := b.fromWildcard().rawServer; owner.Name != "" {
		b.setServer(newServer(b.host.Name, "", owner))
	}
}

func (b *hostBuilder) serverBlock() *snippet.Block {
	switch {
	case b.server == nil:
		return &snippet.Block{}
	case b.rawServer != nil:
		return b.rawServer.Access
	}
	return b.server.Snippets.Server
}

// addSnippetLocations comes before the paths, as NGINX reads a server-snippet first.
func (b *hostBuilder) addSnippetLocations() {
	var native []model.Route
	if b.server != nil {
		if b.rawServer != nil {
			native = b.rawServer.Locations
		}
		b.host.Routes = policy.ServerRoutes(b.serverBlock(), b.server.Source(), b.ownPolicy)
	}
	if native = slices.Concat(native, b.all.defaults.Locations); native != nil {
		number := b.ownPolicy(&model.Policy{})
		for _, route := range native {
			route.Policy = number
			b.host.Routes = append(b.host.Routes, route)
		}
	}
}

// nestedRoutes returns the locations of a configuration-snippet.
func (b *hostBuilder) nestedRoutes(ing *ingress, number int) []model.Route {
	if b.nested[number] == nil && ing.Snippets.Location().Locations != nil {
		if b.nested == nil {
			b.nested = map[int][]model.Route{}
		}
		b.nested[number] = policy.LocationRoutes(ing.Snippets.Location().Locations, b.host.Policies[number-1], model.Nested, b.ownPolicy)
	}
	return b.nested[number]
}
