package source

import (
	"testing"

	"github.com/genkan-ingress/genkan/internal/store"
)

func TestGuardsOfOtherReleasesAreNotLost(t *testing.T) {
	convert := func(kind store.Kind, spec string) store.Object {
		return (&gatewayItem{Spec: []byte(spec)}).convert(kind)
	}

	gateway := convert(store.KindGateway, `{"colour": "blue", "listeners": [{"name": "https", "tls": {"frontendValidation": {}}}]}`).(*store.Gateway)
	if want := (store.Unread{Field: "spec.listeners[0].tls.frontendValidation", Guards: true}); *gateway.Unread != want || gateway.Spec.Listeners[0].Name != "https" {
		t.Errorf("the Gateway is %+v, with %+v", gateway, gateway.Unread)
	}
	policy := convert(store.KindBackendTLSPolicy, `{"targetRef": {"kind": "Service", "name": "app"}, "tls": {"hostname": "app"}}`).(*store.BackendTLSPolicy)
	if !policy.Unread.Guards || len(policy.Spec.TargetRefs) != 1 {
		t.Errorf("the policy is %+v, with %+v", policy, policy.Unread)
	}
	if grant := convert(store.KindReferenceGrant, `{"from": [{"kind": "HTTPRoute", "name": "only"}], "to": [{"kind": "Service"}]}`).(*store.ReferenceGrant); grant.Spec.From != nil {
		t.Errorf("the grant is %+v", grant)
	}
}
