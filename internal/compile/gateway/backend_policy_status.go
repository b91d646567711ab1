package gateway

import (
	"cmp"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// maxAncestors is what a policy's status has room for.
const maxAncestors = 16

// ancestorsChanged hears that a Gateway has begun or ceased to use a Service.
func (f *FrontEnd) ancestorsChanged(service store.Key) {
	for _, p := range f.tls.byService[service] {
		f.tls.stale[p.Key] = struct{}{}
	}
}

// reportBackendPolicies runs once the routes are compiled, as they decide which Gateways a policy has.
func (f *FrontEnd) reportBackendPolicies(pass *compile.Pass) {
	for key := range f.tls.stale {
		pass.SetResult(key, f.policyResult(f.tls.byKey[key]))
	}
	if len(f.tls.stale) > 0 {
		f.tls.stale = map[store.Key]struct{}{}
	}
}

func (f *FrontEnd) policyResult(p *backendPolicy) *compile.Result {
	if p == nil {
		return nil
	}
	result, ancestors := &compile.Result{Loading: p.loading, Diagnostics: slices.Clone(p.unattached)}, f.ancestors(p)
	if len(ancestors) == 0 { // it may be for another controller, which knows other kinds and options
		return result
	}
	result.Diagnostics = append(result.Diagnostics, p.diagnostics...)
	for _, target := range p.targets {
		result.Diagnostics = append(result.Diagnostics, aboutAll(&p.Metadata, f.conflict(p, target))...)
	}
	if len(ancestors) > maxAncestors {
		result.Diagnostics = append(result.Diagnostics, diagnostic.New(&p.Metadata, "status.ancestors", diagnostic.Note, diagnostic.Unsupported,
			"has room for %d of the %d Gateways that use the policy's Services. The policy applies to all of them.", maxAncestors, len(ancestors)))
	}
	return result
}

// ancestors returns the Gateways that use a policy's Services, each with why the policy does not attach to one of those, or nil.
func (f *FrontEnd) ancestors(p *backendPolicy) map[store.Key]*problem {
	found := map[store.Key]*problem{}
	for _, target := range p.targets {
		refused := cmp.Or(target.notFound, f.conflict(p, target))
		for gateway := range f.users[target.service] {
			found[gateway] = cmp.Or(found[gateway], refused)
		}
	}
	return found
}

func (f *FrontEnd) conflict(p *backendPolicy, target policyTarget) *problem {
	if oldest := f.tls.byPort[target.servicePort][0]; oldest != p {
		return newProblem(gatewayv1.PolicyReasonConflicted, target.field, "%s has the same target and is older, so that one applies; delete one of them.", oldest.Key)
	}
	return nil
}

// policyStatus returns nil for a policy that is gone.
func (f *FrontEnd) policyStatus(key store.Key, controller gatewayv1.GatewayController) *Status {
	p := f.tls.byKey[key]
	if p == nil {
		return nil
	}
	s, ancestors := statusOf(&p.Versioned), f.ancestors(p)
	s.Policy = &gatewayv1.PolicyStatus{}
	gateways := slices.SortedFunc(maps.Keys(ancestors), func(a, b store.Key) int { return cmp.Compare(a.Path(), b.Path()) })
	for _, gateway := range gateways[:min(len(gateways), maxAncestors)] {
		s.Policy.Ancestors = append(s.Policy.Ancestors, gatewayv1.PolicyAncestorStatus{
			AncestorRef: gatewayv1.ParentReference{
				Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: new(gatewayv1.Kind(store.KindGateway)),
				Namespace: new(gatewayv1.Namespace(gateway.Namespace)), Name: gatewayv1.ObjectName(gateway.Name),
			},
			ControllerName: controller,
			Conditions: []metav1.Condition{
				condition(s, gatewayv1.PolicyConditionAccepted, cmp.Or(ancestors[gateway], p.invalid), "Connections to its Services use TLS, and are verified."),
				condition(s, gatewayv1.BackendTLSPolicyConditionResolvedRefs, p.unresolved, "Every CA that it names can be read."),
			},
		})
	}
	return s
}
