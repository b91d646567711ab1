package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// The filters that call a backend of their own: RequestMirror and ExternalAuth.

func (in *ruleReader) resolveCallee(field string, ref gatewayv1.BackendObjectReference) (model.Callee, *problem) {
	found, p := in.resolveService(field, ref)
	if p != nil {
		return model.Callee{}, p
	}
	tls, p := in.view.backendTLS(field, found.ServiceKey(), found.port)
	if p == nil && tls == nil && found.tls {
		p = newProblem(gatewayv1.RouteReasonUnsupportedProtocol, field,
			"the port %d of %s speaks TLS, and a filter calls no backend that it cannot verify; give the Service a BackendTLSPolicy.", found.port.Port, found.ServiceKey())
	}
	if p != nil {
		return model.Callee{}, p
	}
	return model.Callee{Backend: in.use(found.BackendRef), HTTP2: found.http2, TLS: tls}, nil
}

// presentedToCallees is presentedBy for the backends of a policy's filters.
func (c backendCertificate) presentedToCallees(p *model.Policy) *model.Policy {
	auth := p.ForwardAuth
	if c == (backendCertificate{}) || p.Copies == nil && auth == nil {
		return p
	}
	presented := *p
	presented.Copies = nil
	for _, mirror := range p.Copies {
		if c.presentTo(&mirror.Callee) {
			presented.Copies = append(presented.Copies, mirror)
		}
	}
	if auth != nil {
		if presented.ForwardAuth = new(*auth); !c.presentTo(&presented.ForwardAuth.Callee) {
			presented.Closed = 500
		}
	}
	return &presented
}

// presentTo reports whether the callee may be called.
func (c backendCertificate) presentTo(callee *model.Callee) bool {
	if callee.TLS != nil && !c.broken {
		callee.TLS = c.addTo(*callee.TLS)
	}
	return callee.TLS == nil || !c.broken
}

func (in *ruleReader) readMirror(field string, spec *gatewayv1.HTTPRequestMirrorFilter) model.Copies {
	callee, p := in.resolveCallee(field+".requestMirror.backendRef", spec.BackendRef)
	if p != nil {
		in.noteUnresolved(p, "Nothing is mirrored to it.")
		return nil
	}
	share := float64(ptr.Deref(spec.Percent, 100)) / 100
	if f := spec.Fraction; f != nil {
		share = float64(f.Numerator) / float64(max(1, ptr.Deref(f.Denominator, 100)))
	}
	if share <= 0 {
		return nil
	}
	if in.isGRPC() {
		in.Report(field, diagnostic.Note, diagnostic.Unsupported,
			"a mirrored call is passed on only once the client has sent all of it; match calls that stream both ways in a rule with no mirror.")
	}
	return model.Copies{{Callee: callee, Share: min(share, 1)}}
}

func (in *ruleReader) readExternalAuth(field string, spec *gatewayv1.HTTPExternalAuthFilter) *model.ForwardAuth {
	callee, p := in.resolveCallee(field+".externalAuth.backendRef", spec.BackendRef)
	switch {
	case spec.ExternalAuthProtocol != gatewayv1.HTTPRouteExternalAuthHTTPProtocol || callee.HTTP2:
		in.refuse(field, "Genkan asks an auth service only over HTTP/1.1; use the protocol HTTP, and a port that speaks it.")
	case spec.ForwardBody != nil && spec.ForwardBody.MaxSize > 0:
		in.refuse(field, "Genkan sends no body to an auth service; remove forwardBody.")
	case p != nil:
		in.noteUnresolved(p, fmt.Sprintf("The rule answers %d.", in.errorStatus()))
		in.Diagnostics[len(in.Diagnostics)-1].Closes, in.broken = true, cmp.Or(in.broken, p)
	default:
		config := ptr.Deref(spec.HTTPAuthConfig, gatewayv1.HTTPAuthConfig{})
		return &model.ForwardAuth{
			Callee: callee, Prefix: strings.TrimRight(escapePath(config.Path), "/"),
			Send: in.lowerNames(field, append([]string{"authorization"}, config.AllowedRequestHeaders...)), Pass: in.lowerNames(field, config.AllowedResponseHeaders),
		}
	}
	return nil
}

func (in *ruleReader) lowerNames(field string, names []string) (lower []string) {
	for _, name := range names {
		if _, err := value.ParseToken(name); err != nil {
			in.refuse(field, "%s is not a header's name; correct it.", value.Quote(name))
		}
		lower = append(lower, strings.ToLower(name))
	}
	slices.Sort(lower)
	return slices.Compact(lower)
}
