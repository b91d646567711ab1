package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// service is a port of a Service that a route may use.
type service struct {
	compile.BackendRef
	port       store.ServicePort
	http2, tls bool
}

// resolveService is resolveBackend with the protocol that the port's appProtocol names.
func (in *routeReader) resolveService(field string, ref gatewayv1.BackendObjectReference) (service, *problem) {
	backend, port, p := in.view.resolveBackend(in.route.Key, field, ref)
	found := service{BackendRef: backend, port: port}
	if p != nil {
		return found, p
	}
	in.out.services = append(in.out.services, backend.ServiceKey())
	name := strings.ToLower(port.AppProtocol)
	if in.out.ingressBackends {
		name = ""
	}
	found.http2 = in.isGRPC() || slices.Contains([]string{"kubernetes.io/h2c", "h2c", "http2", "grpc", "grpcs"}, name)
	found.tls = slices.Contains([]string{"kubernetes.io/wss", "https", "grpcs"}, name)
	// Other names are anyone's, and say nothing that is certain.
	isWebSocket := name == "kubernetes.io/ws" || name == "kubernetes.io/wss"
	if strings.HasPrefix(name, "kubernetes.io/") && name != "kubernetes.io/h2c" && (!isWebSocket || in.isGRPC()) {
		return found, newProblem(gatewayv1.RouteReasonUnsupportedProtocol, field, "the port %d of %s has the appProtocol %s, which this %s cannot speak; name another port.",
			port.Port, backend.ServiceKey(), value.Quote(port.AppProtocol), in.route.Kind)
	}
	return found, nil
}

// draft is a target's policy and profile in the making.
type draft struct {
	model.Policy
	profile model.Profile
}

func (in *ruleReader) newDraft(http2 bool, shared *filters) *draft {
	base := in.annotations(http2)
	d := &draft{base.Policy, *base.Profile}
	shared.applyTo(d)
	if in.rewrites && d.PathChange == nil && d.Redirect == nil {
		in.rewrite.ApplyTo(&d.Policy)
	}
	return d
}

func (in *ruleReader) readTargets() {
	shared := in.readFilters(in.field(), in.spec.Filters, nil)
	if in.out.ingressBackends && len(in.spec.BackendRefs) == 0 && (shared.redirect == nil || in.addsSlash(shared)) {
		in.targets = []target{in.targetWithoutBackend(shared)}
		return
	}
	for i, ref := range in.spec.BackendRefs {
		field := fmt.Sprintf("%s.backendRefs[%d]", in.field(), i)
		t := in.readTarget(field, ref.BackendObjectReference, in.readFilters(field, ref.Filters, shared))
		t.backend.Weight = int(ptr.Deref(ref.Weight, 1))
		in.targets = append(in.targets, t)
	}
	if in.out.ingressBackends {
		in.makeCanaries()
	}
	in.targets = slices.DeleteFunc(in.targets, func(t target) bool { return t.backend.Weight <= 0 })
	if len(in.targets) == 1 {
		in.targets[0].backend.Weight = 0
	}
	if len(in.targets) > 0 {
		return
	}
	in.targets = []target{{handling: in.answerOnly(shared)}}
	if shared.redirect == nil && in.broken == nil {
		in.Warn(in.field(), diagnostic.NoEffect, "has no backend with a weight above 0, so its requests answer %d and are not mirrored; add one to backendRefs.", in.errorStatus())
	}
}

// answerOnly handles the requests that reach no backend. They pass the route's guards all the same.
func (in *ruleReader) answerOnly(f *filters) *handling {
	d := in.newDraft(false, f)
	d.Copies, d.PathChange, d.RequestChanges = nil, nil, nil
	if d.Redirect == nil {
		d.NoBackend = in.errorStatus()
	}
	return in.finishDraft(d)
}

func (in *ruleReader) readTarget(field string, ref gatewayv1.BackendObjectReference, f *filters) target {
	found, p := in.resolveService(field, ref)
	found.ViaClusterIP = in.out.viaClusterIP
	if slices.Contains(in.out.portNames, found.port.Name) {
		found.Port = found.port.Name
	}
	backend := model.WeightedBackend{Service: found.Service, Port: found.Port}
	d := in.newDraft(found.http2, f)
	if p == nil {
		p = in.secure(field, found, d)
	} else if in.countsAsEmpty(found, p) {
		in.noteUnresolved(p, "It counts as a backend with no ready pod.")
		p = nil
	}
	if p != nil {
		in.noteUnresolved(p, fmt.Sprintf("Its share of the rule's requests answers %d.", in.errorStatus()))
	}
	if p != nil || f.redirect != nil {
		return target{backend, in.answerOnly(f)}
	}
	in.applyTimeouts(d)
	in.applyRetry(d)
	in.applySessions(d)
	backend.Name = in.use(found.BackendRef)
	if len(in.targets) == 0 { // the rule's first backend
		in.noteAffinity(found.BackendRef)
	}
	return target{backend, in.finishDraft(d)}
}

// secure applies the Service's BackendTLSPolicy. Without one, a port that is known to speak TLS gets it as the proxy-ssl annotations say.
func (in *ruleReader) secure(field string, found service, d *draft) *problem {
	tls, p := in.view.backendTLS(field, found.ServiceKey(), found.port)
	annotated := in.annotations(found.http2).BackendTLS
	switch plain := map[model.Protocol]string{model.HTTP: "http", model.GRPC: "grpc"}[d.profile.Protocol]; {
	case tls != nil: // NGINX itself speaks plain text, to the tunnel
		d.BackendTLS, d.Upstream.Scheme, d.profile.TLS = tls, cmp.Or(plain, "http"), nil
		if annotated != nil {
			in.Warn(field, diagnostic.NoEffect, "%s has a BackendTLSPolicy, so the proxy-ssl annotations have no effect on it.", found.ServiceKey())
		}
	case p == nil && found.tls && plain != "":
		d.Upstream.Scheme = plain + "s"
		if annotated != nil {
			d.BackendTLS, d.profile.TLS = annotated.Identity, annotated.Profile
		}
	}
	return p
}

func (in *ruleReader) finishDraft(d *draft) *handling {
	profile, err := in.view.Profile(d.profile, &in.route.Annotated)
	if err != nil {
		in.refuse(in.field(), "%v.", err)
	}
	return in.share(&d.Policy, profile)
}
