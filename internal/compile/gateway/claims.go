package gateway

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/store"
)

// claimant is a route that asks for a hostname on one port.
type claimant struct {
	*route
	attachment
	through *listener
	// isolated says that the Gateway has a more specific listener for the hostname, and so this one gets none of its traffic.
	isolated bool
}

// claimants lists the routes that ask for a hostname at an address, oldest first, each once for every listener.
func (v *view) claimants(c claim) (all []claimant) {
	routes := v.all.claims[c]
	if v.candidate != nil {
		routes = slices.DeleteFunc(slices.Clone(routes), func(r *route) bool { return r.Key == v.candidate.Key })
		routes = compile.Adding(v.candidate, routesByAge)(routes)
	}
	type entry struct {
		port    string
		gateway store.Key
	}
	listeners := map[entry]*listener{}
	for _, r := range routes {
		for _, a := range r.on(c.hostname) {
			if a.place.claim() != c {
				continue
			}
			at := entry{a.place.port, r.parents[a.parent].gateway}
			if listeners[at] == nil {
				listeners[at] = v.listenerFor(a.place, at.gateway)
			}
			all = append(all, claimant{r, a, listeners[at], listeners[at].id != a.listener})
		}
	}
	return all
}

// listenerFor returns the most specific listener that a Gateway has for a place. It has one for each of its routes' places.
func (v *view) listenerFor(at place, gateway store.Key) *listener {
	for hostname := range covering(at.hostname) {
		wider := place{at.port, hostname}
		v.Depend(wider.key())
		for _, l := range v.all.placed[wider] {
			if l.gateway == gateway {
				return l
			}
		}
	}
	return &listener{}
}

// oldest returns the first claimant that is not isolated, or nil.
func oldest(claimants []claimant) *store.Annotated {
	for _, c := range claimants {
		if !c.isolated {
			return &c.Annotated
		}
	}
	return nil
}

// Oldest implements compile.FrontEnd.
func (f *FrontEnd) Oldest(v *compile.View, hostname string) *store.Annotated {
	return oldest((&view{View: v, all: f}).claimants(claim{"", hostname}))
}
