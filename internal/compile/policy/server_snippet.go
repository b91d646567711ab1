package policy

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// HasServerSnippet reports whether the object has one, compiled or raw.
func (r *Result) HasServerSnippet() bool {
	return r.Snippets != nil && (r.Snippets.Server != nil || r.Snippets.RawServer != nil)
}

// ChooseServerSnippet returns the oldest member that has one which can run here. If an
// older one was to guard the host and cannot run, the host is closed.
func (h Host[M]) ChooseServerSnippet(canRun func(M) bool) (owner M, found bool) {
	chosen := false
	usable := func(m M) bool {
		has := m.Compiled().HasServerSnippet()
		if chosen = chosen || has && canRun(m); chosen {
			return has
		}
		if (m.Compiled().Closed() || has) && nginxconf.MayRefuse(wideOf(m).serverSnippet) {
			h.close(503, m, ServerSnippet.Name)
		}
		return false
	}
	return h.First(ServerSnippet.Name, usable, func(x, y M) bool { return wideOf(x).serverSnippet == wideOf(y).serverSnippet })
}

// AddServerSnippet has a member's compiled server-snippet run before a route is chosen.
func (h Host[M]) AddServerSnippet(owner M) {
	block, p := owner.Compiled().Snippets.Server, h.OwnPolicy()
	p.Source = sourceOf(owner)
	p.Script, p.Response, p.Quiet = block.Script, snippet.Inherit(nil, &block.Response), block.Quiet
}

// InheritServer gives a policy what a location inherits from its server. satisfy is the location's own.
func InheritServer(p *model.Policy, server *snippet.Block, satisfy string) {
	outer := server.Response
	access := *cmp.Or(p.Access, &model.Access{})
	if access.External != nil { // in ingress-nginx the location then has an add_header of its own, for cookies
		outer.Add = nil
	}
	inheritInto(p, &outer)
	if access.Rules == nil {
		access.Rules = server.Rules
	}
	access.Any = cmp.Or(satisfy, server.Satisfy) == "any"
	p.Access, p.Quiet = AccessOrNil(access), p.Quiet || server.Quiet
	p.InputHeaders = slices.Concat(server.InputHeaders, p.InputHeaders)
}

// ServerRoutes makes routes of a server-snippet's location blocks. add is as for LocationRoutes.
func ServerRoutes(server *snippet.Block, source model.Source, add func(*model.Policy) int) []model.Route {
	outer := &model.Policy{Source: source}
	InheritServer(outer, server, "")
	return LocationRoutes(server.Locations, outer, "", add)
}
