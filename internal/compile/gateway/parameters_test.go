package gateway

import (
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/store"
)

func TestBadParametersAreRefusedByKey(t *testing.T) {
	for key, text := range map[string]string{
		"tpye": "NodePort", "type": "ExternalName", "namespace": "shop", "externalTrafficPolicy": "local", "ipFamilyPolicy": "Dual",
		"allocateLoadBalancerNodePorts": "no", "loadBalancerClass": "a b", "loadBalancerSourceRanges": "10.0.0.0/8, everyone",
		"allowedAddresses": "10.0.0.1", "allowedAnnotations": "*.example.com/x", "labels": "team: a b", "annotations": "- list",
	} {
		if _, err := parseParameters(&store.Data{Values: map[string]string{key: text}}); err == nil || !strings.Contains(err.Error(), "the key "+key) {
			t.Errorf("%s: %s: got %v", key, text, err)
		}
	}
	if _, err := parseParameters(&store.Data{Values: map[string]string{"type": "NodePort", "loadBalancerSourceRanges": "10.0.0.0/8"}}); err == nil {
		t.Error("source ranges pass on a Service that would ignore them")
	}
}

func TestAnEmptyListAllowsNothing(t *testing.T) {
	p, err := parseParameters(&store.Data{Values: map[string]string{"allowedAnnotations": "", "allowedAddresses": ""}})
	if err != nil || p.AllowedAnnotations == nil || p.AllowedAddresses == nil {
		t.Errorf("got %+v, %v", p, err)
	}
}
