package policy

import (
	"cmp"

	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/model"
)

// inheritInto gives a policy the response headers of the level above it.
func inheritInto(p *model.Policy, outer *model.Response) {
	p.Response = snippet.Inherit(outer, p.Response)
	p.Script = snippet.Within(p.Response, p.Script)
}

// LocationRoutes makes routes of a compiled snippet's location blocks. They inherit their level's checks and
// headers, but neither its script nor its backend. add puts a policy into the host, and returns its number.
func LocationRoutes(locations []snippet.LocationBlock, outer *model.Policy, action model.Action, add func(*model.Policy) int) (routes []model.Route) {
	for _, location := range locations {
		access := *cmp.Or(outer.Access, &model.Access{})
		if location.Rules != nil {
			access.Rules = location.Rules
		}
		if location.Satisfy != "" {
			access.Any = location.Satisfy == "any"
		}
		p := &model.Policy{
			Source: outer.Source, Limits: outer.Limits, CustomHeaders: outer.CustomHeaders,
			Access: AccessOrNil(access), Script: location.Script, Response: &location.Response, Quiet: outer.Quiet || location.Quiet,
		}
		inheritInto(p, outer.Response)
		route := location.Match
		route.Policy, route.Action = add(p), action
		route.Nested = LocationRoutes(location.Locations, p, action, add)
		routes = append(routes, route)
	}
	return routes
}
