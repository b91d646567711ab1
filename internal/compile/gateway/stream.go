package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// stream is the backends of a TLSRoute, a TCPRoute or a UDPRoute.
type stream struct {
	backends []model.WeightedBackend
	keys     []store.Key
	// secured is a Service that a BackendTLSPolicy keeps from getting plain text.
	secured store.Key
}

func (v *view) readStream(r *route) []diagnostic.Diagnostic {
	r.stream = &stream{}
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
		if r.Kind == store.KindTLSRoute {
			v.noteSecured(r.stream, field, backend, port)
		}
	}
	r.stream.backends = append(r.stream.backends, weighted)
	return failure
}

func (v *view) noteSecured(s *stream, field string, backend compile.BackendRef, port store.ServicePort) {
	if applies, failure := v.secureBackend(field, backend.ServiceKey(), port, &model.Policy{}, &model.Profile{Protocol: model.HTTP}); applies || failure != nil {
		s.secured = backend.ServiceKey()
	}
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
	switch secured := first.stream.secured; {
	case l.closed || first.closed != nil:
	case l.terminate && secured.Name != "":
		b.report(first.route, "spec.rules", diagnostic.Warning, diagnostic.Unsupported,
			"%s has a BackendTLSPolicy, which Genkan applies to HTTP only; use a listener with the mode Passthrough. The route is closed here.", secured).Closes = true
	default:
		b.host.Stream.Backends, b.record.Backends = first.stream.backends, first.stream.keys
	}
}
