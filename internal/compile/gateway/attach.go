package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// MaxHostsPerRoute bounds a route's hostnames times its ports, as each host has a copy of the rules.
const MaxHostsPerRoute = 256

// routeParent is what has come of one of a route's parentRefs.
type routeParent struct {
	ref     *gatewayv1.ParentReference
	gateway store.Key
	// listeners holds those that the route is attached to. If there are none, refused says why.
	listeners []listenerID
	refused   *problem
	// idle says that one of them serves nothing.
	idle *problem
}

// attachment puts a route on a host, through one listener.
type attachment struct {
	place place
	// parent counts into the route's parents.
	parent   int
	listener listenerID
	// rank is that of the route's own hostname.
	rank int
}

// parentKey returns the Gateway or ListenerSet that a reference names.
func parentKey(namespace string, ref gatewayv1.ParentReference) (key store.Key, isParent bool) {
	kind := store.Kind(ptr.Deref(ref.Kind, gatewayv1.Kind(store.KindGateway)))
	if ptr.Deref(ref.Group, gatewayv1.GroupName) != gatewayv1.GroupName || kind != store.KindGateway && kind != store.KindListenerSet {
		return key, false
	}
	return store.Key{Kind: kind, Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(namespace))), Name: string(ref.Name)}, true
}

// attach finds the route's listeners and hosts.
func (v *view) attach(r *route) (found []diagnostic.Diagnostic) {
	places := map[place]bool{}
	for i := range r.Parents {
		key, isParent := parentKey(r.Namespace, r.Parents[i])
		if !isParent {
			continue
		}
		v.Depend(attachKey(key))
		p := v.all.parents[key]
		if p == nil {
			continue
		}
		field, before := fmt.Sprintf("spec.parentRefs[%d]", i), len(r.attachments)
		result := v.attachTo(r, field, p, &r.Parents[i])
		var added []place
		for _, a := range r.attachments[before:] {
			if !places[a.place] {
				places[a.place], added = true, append(added, a.place)
			}
		}
		if len(places) > MaxHostsPerRoute {
			for _, at := range added {
				delete(places, at)
			}
			r.attachments, result.listeners, result.idle = r.attachments[:before], nil, nil
			result.refused = newProblem(gatewayv1.RouteReasonUnsupportedValue, field,
				"the route's hostnames on all of its ports make more than %d hosts; name a listener with sectionName, or split the route.", MaxHostsPerRoute)
		}
		r.parents = append(r.parents, result)
		found = append(found, aboutAll(&r.Metadata, result.refused, result.idle)...)
	}
	slices.SortStableFunc(r.attachments, func(a, b attachment) int {
		return cmp.Or(comparePlaces(a.place, b.place), cmp.Compare(b.rank, a.rank))
	})
	for _, a := range r.attachments {
		r.hosts = append(r.hosts, a.place.hostName())
	}
	r.hosts = slices.Compact(r.hosts)
	return found
}

func comparePlaces(a, b place) int {
	return cmp.Or(cmp.Compare(a.hostname, b.hostname), cmp.Compare(a.port, b.port))
}

// attachTo adds the attachments of one parentRef.
func (v *view) attachTo(r *route, field string, p *parent, ref *gatewayv1.ParentReference) routeParent {
	result := routeParent{ref: ref, gateway: p.gateway.Key}
	named, allowed := false, false
	for _, l := range p.listeners {
		if ptr.Deref(ref.SectionName, l.id.name) != l.id.name || ref.Port != nil && int(*ref.Port) != l.port {
			continue
		}
		named = true
		if !slices.Contains(l.kinds, r.Kind) || !v.admits(l.namespaces, r.Namespace) {
			continue
		}
		allowed = true
		if attached, idle := r.attachThrough(field, l); attached {
			result.listeners, result.idle = append(result.listeners, l.id), cmp.Or(result.idle, idle)
		}
	}
	switch {
	case len(result.listeners) > 0:
	case p.refused != nil:
		result.refused = newProblem(gatewayv1.RouteReasonNoMatchingParent, field, "%s is no part of its Gateway; its status says why.", p.Key)
	case !named:
		result.refused = newProblem(gatewayv1.RouteReasonNoMatchingParent, field, "%s has no listener with this sectionName and port; name one of its listeners.", p.Key)
	case !allowed:
		result.refused = newProblem(gatewayv1.RouteReasonNotAllowedByListeners, field,
			"no listener of %s takes the kind %s from the namespace %s; check its protocol and its allowedRoutes.", p.Key, r.Kind, r.Namespace)
	default:
		result.refused = newProblem(gatewayv1.RouteReasonNoMatchingListenerHostname, field,
			"no listener of %s has a hostname that matches one of the route's; change spec.hostnames.", p.Key)
	}
	return result
}

// attachThrough adds an attachment for each hostname that the route and a listener have in common.
func (r *route) attachThrough(field string, l *listener) (attached bool, idle *problem) {
	hostnames := r.Hostnames
	if len(hostnames) == 0 {
		hostnames = []gatewayv1.Hostname{model.DefaultHost}
	}
	for _, own := range hostnames {
		hostname, overlap := intersect(l.place.hostname, string(own))
		attached = attached || overlap
		switch {
		case !overlap || l.place.port == "":
		case l.place.isShared() && !l.isHTTP() && isWildcard(hostname): // it would take the connections of Ingresses unread
			idle = newProblem(gatewayv1.RouteReasonUnsupportedValue, "spec.hostnames",
				"on the shared address a TLSRoute serves only whole names; list them, or use a class such as %s. Wildcards are not served.", dedicatedClass)
		default:
			r.attachments = append(r.attachments, attachment{place{l.place.port, hostname}, len(r.parents), l.id, rank(string(own))})
			r.terminated = r.terminated || l.terminate
		}
	}
	if !l.isValid() {
		idle = newProblem("ListenerNotProgrammed", field, "the listener %s of %s serves nothing; its status says why.", l.id.name, l.id.parent)
		idle.kind = diagnostic.NoEffect
	}
	return attached, idle
}

// on returns the route's attachments to a hostname, on all ports.
func (r *route) on(hostname string) []attachment {
	first, _ := slices.BinarySearchFunc(r.attachments, hostname, func(a attachment, name string) int { return cmp.Compare(a.place.hostname, name) })
	end := first
	for end < len(r.attachments) && r.attachments[end].place.hostname == hostname {
		end++
	}
	return r.attachments[first:end]
}
