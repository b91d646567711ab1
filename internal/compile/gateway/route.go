package gateway

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// route is a route of any kind, with the listeners that it is attached to.
type route struct {
	*store.Route
	// rules holds only problems and Services if the route is a stream.
	rules
	stream *stream
	// parents has an entry for each parentRef that names a parent of ours.
	parents []routeParent
	// attachments is in the order of hosts, which holds the stored names of the hosts that the route is on.
	attachments []attachment
	hosts       []string
	// counted holds the listeners in whose attachedRoutes it is.
	counted []listenerID
	waiting bool
	// terminated says that one of its listeners ends TLS.
	terminated bool
}

func routesByAge(a, b *route) int { return byAge(&a.Annotated, &b.Annotated) }

// parseRoute returns nil for a route that names no parent of ours.
func parseRoute(v *view, object *store.Route) (*route, *compile.Result) {
	r := &route{Route: object}
	if !v.Watches(object.Namespace) {
		return nil, nil
	}
	found := v.attach(r)
	if len(r.parents) == 0 {
		return nil, nil
	}
	var own []diagnostic.Diagnostic
	if object.Kind == store.KindHTTPRoute || object.Kind == store.KindGRPCRoute {
		r.rules, own = readRules(v, object)
	} else {
		own = v.readStream(r)
	}
	r.waiting = v.Waiting()
	return r, &compile.Result{Hosts: r.hosts, Loading: r.waiting, Diagnostics: slices.Concat(found, own, aboutUnread(&object.Versioned))}
}

func (f *FrontEnd) updateRoute(pass *compile.Pass, key store.Key) {
	v := f.view(pass, key)
	var current *route
	var result *compile.Result
	if object := compile.Own[*store.Route](v.View); object != nil {
		current, result = parseRoute(v, object)
	}
	pass.Finish(v.View)
	pass.SetResult(key, result)
	old := compile.Replace(f.routes, key, current)
	if current != nil {
		f.changeClaims(pass, current, compile.Adding(current, routesByAge))
		f.changeAffinity(pass, current, compile.Adding(current, routesByAge))
		f.countUses(current, 1)
		f.uncounted[key] = struct{}{}
	}
	if old == nil {
		return
	}
	f.changeClaims(pass, old, compile.Removing(old))
	f.changeAffinity(pass, old, compile.Removing(old))
	f.countUses(old, -1)
	if current != nil {
		current.counted = old.counted
	} else {
		f.countOn(pass, old, nil)
	}
}

// claimed lists each hostname that the route has at each address.
func (r *route) claimed() map[claim]struct{} {
	claims := map[claim]struct{}{}
	for _, a := range r.attachments {
		claims[a.place.claim()] = struct{}{}
	}
	return claims
}

// changeClaims applies a change to each list that the route belongs in, and marks the units that read them.
func (f *FrontEnd) changeClaims(pass *compile.Pass, r *route, change compile.ListChange[*route]) {
	for c := range r.claimed() {
		compile.ChangeList(f.claims, c, change)
		pass.MarkReaders(c.key())
		if c.address == "" {
			pass.ClaimsChanged(c.hostname)
		}
	}
	for _, name := range r.hosts {
		pass.Mark(compile.HostUnit(name))
	}
}

func (f *FrontEnd) countUses(r *route, change int) {
	for _, p := range r.parents {
		if len(p.listeners) == 0 {
			continue
		}
		for _, service := range r.services {
			if f.users[service] == nil {
				f.users[service] = map[store.Key]int{}
			}
			sum := count(f.users[service], p.gateway, change)
			if len(f.users[service]) == 0 {
				delete(f.users, service)
			}
			if sum == max(change, 0) { // the first has come, or the last has gone
				f.ancestorsChanged(service)
			}
		}
	}
}

// countRoutes brings attachedRoutes up to date, once the hosts have decided which routes are accepted.
func (f *FrontEnd) countRoutes(pass *compile.Pass) {
	for key := range f.uncounted {
		r := f.routes[key]
		if r == nil {
			continue
		}
		var listeners []listenerID
		for i, p := range r.parents {
			if f.whyRefused(r, i) != nil {
				continue
			}
			for _, id := range p.listeners {
				if !slices.Contains(listeners, id) {
					listeners = append(listeners, id)
				}
			}
		}
		f.countOn(pass, r, listeners)
	}
	if len(f.uncounted) > 0 {
		f.uncounted = map[store.Key]struct{}{} // a cleared map would keep the size of the first pass
	}
}

func (f *FrontEnd) countOn(pass *compile.Pass, r *route, listeners []listenerID) {
	if slices.Equal(r.counted, listeners) {
		return
	}
	for change, ids := range map[int][]listenerID{-1: r.counted, 1: listeners} {
		for _, id := range ids {
			count(f.attached, id, change)
			pass.Touch(id.parent)
		}
	}
	r.counted = listeners
}
