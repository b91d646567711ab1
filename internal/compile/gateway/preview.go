package gateway

import (
	"cmp"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Preview implements compile.FrontEnd. Of a Gateway or a ListenerSet it does not tell conflicts between listeners.
func (f *FrontEnd) Preview(object store.Object, viewOf func(unit store.Key) *compile.View) *compile.Result {
	v := &view{View: viewOf(object.Meta().Key), all: f}
	var p *parent
	switch object := object.(type) {
	case *store.Route:
		return v.previewRoute(object, viewOf)
	case *store.Gateway:
		p = v.parseGateway(object)
	case *store.ListenerSet:
		p = v.parseListenerSet(object)
	}
	switch {
	case p == nil:
		return nil
	case v.Waiting(): // its Secrets would be reported as missing
		p.diagnostics = nil
	}
	return &compile.Result{Diagnostics: append(p.diagnostics, v.takeovers(p)...), CertificateUses: p.certificateUses}
}

func (v *view) previewRoute(object *store.Route, viewOf func(unit store.Key) *compile.View) *compile.Result {
	candidate, result := parseRoute(v, object)
	if candidate == nil {
		return nil
	}
	result.Drafts = map[string]*model.Host{}
	for _, name := range candidate.hosts {
		port, hostname := model.SplitHostName(name)
		b := buildHost(&view{viewOf(compile.HostUnit(name)), v.all, candidate}, place{port, hostname})
		result.Diagnostics = append(result.Diagnostics, b.record.Diagnostics[object.Key]...)
		result.Drafts[name] = b.host
	}
	return result
}

// takeovers finds the hosts that new listeners would take from other namespaces, by giving their names to routes that are older.
func (v *view) takeovers(p *parent) (found []diagnostic.Diagnostic) {
	for _, object := range v.routesNaming(p.Key) {
		r := &route{Route: object}
		for i := range r.Parents {
			if key, _ := parentKey(r.Namespace, r.Parents[i]); key == p.Key {
				v.attachTo(r, "", p, &r.Parents[i])
			}
		}
		for _, a := range r.attachments {
			if owner := v.currentOwner(a.place); owner != nil && owner.Namespace != r.Namespace && wins(r, owner) {
				found = append(found, diagnostic.New(&p.Metadata, "spec.listeners", diagnostic.Error, diagnostic.Conflict,
					"the listener %s would take %s from %s, for the older %s; use another hostname.", a.listener.name, compile.HostLabel(a.place.hostname), owner.Key, r.Key))
			}
		}
	}
	return found
}

func wins(r *route, other *store.Annotated) bool {
	if other.Kind == store.KindIngress {
		return compile.HasOlderClaim(&r.Annotated, other)
	}
	return byAge(&r.Annotated, other) < 0
}

// currentOwner returns the object whose namespace would lose a host to an older route, or nil.
func (v *view) currentOwner(at place) *store.Annotated {
	routes := oldest(v.claimants(at.claim()))
	if at.isShared() {
		if ingress := v.Rival(v.all, at.hostname, cmp.Or(routes, &store.Annotated{})); ingress != nil {
			return ingress
		}
	}
	if v.Config().HostOwnership {
		return routes
	}
	return nil
}

// routesNaming looks through all routes, as those of a parent that is new have not been compiled. It returns them oldest first.
func (v *view) routesNaming(parent store.Key) (routes []*store.Route) {
	for _, kind := range []store.Kind{store.KindHTTPRoute, store.KindGRPCRoute, store.KindTLSRoute} {
		for _, key := range v.Keys(kind) {
			r := compile.Read[*store.Route](v.View, key)
			if r != nil && v.Watches(r.Namespace) && slices.ContainsFunc(r.Parents, func(ref gatewayv1.ParentReference) bool {
				named, _ := parentKey(r.Namespace, ref)
				return named == parent
			}) {
				routes = append(routes, r)
			}
		}
	}
	slices.SortFunc(routes, func(a, b *store.Route) int { return byAge(&a.Annotated, &b.Annotated) })
	return routes
}
