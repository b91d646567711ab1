package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// stream is the backends of a TLSRoute, a TCPRoute or a UDPRoute.
type stream struct {
	backends []model.WeightedBackend
	keys     []store.Key
	// secured holds, by backend, what its BackendTLSPolicy asks for, or nil if that is invalid.
	secured map[string]*model.BackendTLS
}

func (v *view) readStream(r *route) []diagnostic.Diagnostic {
	r.stream = &stream{secured: map[string]*model.BackendTLS{}}
	in := v.ignoreAnnotations(&r.Annotated)
	r.closed = unreadRule(r.Route, " The route is closed.")
	found := append(aboutAll(&r.Metadata, r.closed), in.Diagnostics...)
	for _, d := range annotation.All() {
		if d.IsGuard() && r.closed == nil && in.Written(d.Name) != "" {
			r.closed = newProblem(gatewayv1.RouteReasonUnsupportedValue, d.Name, "cannot guard a %s; remove it. The route is closed.", r.Kind)
			found = slices.DeleteFunc(found, func(other diagnostic.Diagnostic) bool { return other.Field == d.Name })
			found = append(found, *in.Close(d.Name, diagnostic.Unsupported, "cannot guard a %s; remove it.", r.Kind))
		}
	}
	for i, rule := range r.Streams {
		if i > 0 { // older CRDs allow several, but they have no match to differ in
			r.dropped = newProblem(gatewayv1.RouteReasonUnsupportedValue, "spec.rules[1]", "only the first rule is served; put all backends into it.")
			return append(found, r.dropped.about(&r.Metadata))
		}
		for j, ref := range rule {
			failure := v.addStreamBackend(r, fmt.Sprintf("spec.rules[0].backendRefs[%d]", j), ref)
			r.unresolved, found = cmp.Or(r.unresolved, failure), append(found, aboutAll(&r.Metadata, failure)...)
		}
	}
	return found
}

func (v *view) addStreamBackend(r *route, field string, ref gatewayv1.BackendRef) *problem {
	backend, port, failure := v.resolveBackend(r.Key, field, ref.BackendObjectReference)
	weighted := model.WeightedBackend{Weight: int(ptr.Deref(ref.Weight, 1))}
	if weighted.Weight == 0 {
		return failure
	}
	if failure == nil {
		weighted.Name, weighted.Service, weighted.Port = backend.Key().Name, backend.Service, backend.Port
		r.stream.keys = append(r.stream.keys, backend.Key())
	}
	if failure == nil && r.terminated {
		var tls *model.BackendTLS
		if tls, failure = v.backendTLS(field, backend.ServiceKey(), port); tls != nil || failure != nil {
			r.stream.secured[weighted.Name] = tls
		}
		r.services = append(r.services, backend.ServiceKey())
	}
	r.stream.backends = append(r.stream.backends, weighted)
	return failure
}

// addStream gives the host's connections to the route with the most specific hostname, and among those to the oldest.
func (b *hostBuilder) addStream(l *listener, members []member) {
	b.host.Stream = &model.StreamRoute{Terminate: l.terminate && !l.closed}
	if len(members) == 0 {
		return
	}
	first := slices.MaxFunc(members, func(x, y member) int { return cmp.Compare(x.rank, y.rank) })
	for _, other := range members {
		if other.route != first.route {
			b.report(other.route, "spec.rules", diagnostic.Warning, diagnostic.Shadowed,
				"%s comes first on port %d and gets every connection; delete one of the two, or use another listener.", first.Key, l.port).Other = first.Key
		}
	}
	b.host.Stream.Source = first.Source()
	if l.closed || first.closed != nil {
		return
	}
	b.host.Stream.Backends, b.record.Backends = first.stream.backends, first.stream.keys
	if l.terminate {
		first.backendCertificate.secureStream(b.host.Stream, first.stream.secured)
	}
}

// secureStream has the connections that NGINX has decrypted encrypted again, or closed where that cannot be done.
func (c backendCertificate) secureStream(route *model.StreamRoute, secured map[string]*model.BackendTLS) {
	if len(secured) == 0 {
		return
	}
	route.Backends, route.TLS = slices.Clone(route.Backends), map[string]*model.StreamTLS{}
	for i, backend := range route.Backends {
		switch tls, has := secured[backend.Name]; {
		case !has:
		case tls == nil || c.broken:
			route.Backends[i].Name = ""
		case c.keyPair == nil:
			route.TLS[backend.Name] = &model.StreamTLS{ID: tls.ID, Verify: tls.Verify.Content}
		default:
			route.TLS[backend.Name] = &model.StreamTLS{ID: c.addTo(*tls).ID, Verify: tls.Verify.Content, KeyPair: c.keyPair.Content}
		}
	}
}
