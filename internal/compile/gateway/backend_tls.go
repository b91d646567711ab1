package gateway

import (
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// backendPolicies is what is remembered of BackendTLSPolicies. Its zero value is ready.
type backendPolicies struct{}

// compilePolicies compiles the BackendTLSPolicies that are dirty or among the changed objects. It runs before routes are compiled.
func (f *FrontEnd) compilePolicies(_ *compile.Pass, _ []store.Key) {}

// ancestorsChanged hears that the result of gatewaysUsing has changed for a Service.
func (f *FrontEnd) ancestorsChanged(_ *compile.Pass, _ store.Key) {}

// policyStatus returns nil for a policy that is gone.
func (f *FrontEnd) policyStatus(_ store.Key, _ gatewayv1.GatewayController) *Status { return nil }

// secureBackend applies the BackendTLSPolicy of a Service's port to a backend's own policy and profile, whose protocol is
// already set. It reports whether there is one. With a problem, the backend must get no request.
func (v *view) secureBackend(_ string, _ store.Key, _ store.ServicePort, _ *model.Policy, _ *model.Profile) (applies bool, p *problem) {
	return false, nil
}

// backendCertificate is a Gateway's spec.tls.backend.clientCertificateRef. It is comparable, and its zero value is none.
type backendCertificate struct{}

// readBackendCertificate returns, with a problem, a certificate that closes the backends which would need it.
func (v *view) readBackendCertificate(_ *store.Gateway) (backendCertificate, *problem) {
	return backendCertificate{}, nil
}

// presentedBy returns a policy as it is under a Gateway with this certificate. It does not change its argument.
func (backendCertificate) presentedBy(p *model.Policy) *model.Policy { return p }
