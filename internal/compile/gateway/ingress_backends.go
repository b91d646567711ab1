package gateway

import (
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/model"
)

// What Gateway API prescribes for backends differs from what an Ingress does, so a converted route must ask for the latter.
var ingressBackends = annotation.Bool(annotation.OwnPrefix+"ingress-backends", annotation.Low,
	"On a route, treat backends as an Ingress does: a rule with none goes to the default backend, a missing Service answers 503, appProtocol is ignored, and those after a rule's first are canaries.")

// backendOptions is what a route's annotations say of its backends.
type backendOptions struct {
	asIngress, viaClusterIP bool
	// sessionlessCanaries says that only the first backend of a rule has the route's affinity.
	sessionlessCanaries bool
}

func readBackendOptions(in *annotation.Reader) backendOptions {
	options := backendOptions{asIngress: ingressBackends.Get(in)}
	// The ConfigMap's service-upstream would undo the sessions and the retries that a route's own fields ask for.
	options.viaClusterIP = (options.asIngress || policy.ServiceUpstream.Has(in)) && policy.ServiceUpstream.Get(in)
	options.sessionlessCanaries = options.asIngress && !policy.CanaryKeepsSessions(in)
	return options
}

// countsAsEmpty reports whether a backend that cannot be resolved is served as one with no ready pod.
func (in *ruleReader) countsAsEmpty(found service, p *problem) bool {
	return in.asIngress && p.reason == string(gatewayv1.RouteReasonBackendNotFound) && in.view.CheckBackend(found.BackendRef) != nil
}

// defaultTarget leads to the controller's default backend, which is a 404 page unless --default-backend-service names another.
func (in *ruleReader) defaultTarget(f *filters) target {
	d := in.newDraft(false, f)
	d.profile = *policy.ForDefaultBackend(in.view.View, &in.route.Annotated, &d.Policy, &d.profile)
	key, exists := in.view.Options().DefaultBackend()
	if exists {
		in.out.backends = append(in.out.backends, key)
	}
	return target{model.WeightedBackend{Name: key.Name}, in.finishDraft(d)}
}
