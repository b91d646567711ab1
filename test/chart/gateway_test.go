package chart

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const withGateways = "--set=gateway.enabled=true"

func classNames(t *testing.T, args ...string) (names []string) {
	t.Helper()
	for _, class := range all[gatewayv1.GatewayClass](t, render(t, args...), "GatewayClass") {
		names = append(names, class.Name)
	}
	return names
}

// grants lists the permissions of the roles of one kind, as "VERB RESOURCE".
func grants(t *testing.T, kind string, args ...string) (list []string) {
	t.Helper()
	for _, role := range all[rbacv1.Role](t, render(t, append(args, "--show-only=templates/rbac.yaml")...), kind) {
		for _, rule := range role.Rules {
			for _, verb := range rule.Verbs {
				for _, resource := range rule.Resources {
					list = append(list, verb+" "+resource)
				}
			}
		}
	}
	return list
}

func TestGatewayAPIIsOffByDefault(t *testing.T) {
	if text := render(t, "--set=controller.networkPolicy.enabled=true").text(t); strings.Contains(strings.ToLower(text), "gateway") || strings.Contains(text, "endPort") {
		t.Errorf("without gateway.enabled, the chart has:\n%s", text)
	}
}

func TestGatewayClassesFollowTheClustersCRDs(t *testing.T) {
	const cluster, crd = "--api-versions=apps/v1/Deployment", "--api-versions=gateway.networking.k8s.io/v1/GatewayClass"
	both := []string{"genkan", "genkan-dedicated"}
	for name, c := range map[string]struct{ args, want []string }{
		"no cluster":          {nil, both},
		"a cluster with CRDs": {[]string{cluster, crd}, both},
		"one without":         {[]string{cluster}, nil},
		"no dedicated class":  {[]string{"--set=gateway.dedicatedClassName="}, both[:1]},
		"reused values":       {[]string{"--set=gateway.className=null,gateway.dedicatedClassName=null,gateway.controllerName=null,gateway.ports=null"}, both},
	} {
		args := append([]string{withGateways}, c.args...)
		if got := classNames(t, args...); !slices.Equal(got, c.want) {
			t.Errorf("%s: the classes are %v, want %v", name, got, c.want)
		}
		if told := strings.Contains(notes(t, args...), "lacks Gateway API's CRDs"); told != (c.want == nil) {
			t.Errorf("%s: the notes ask for the CRDs: %t", name, told)
		}
	}
}

func TestGatewayParametersBecomeText(t *testing.T) {
	objects := render(t, "--show-only=templates/gatewayclasses.yaml", valuesFlag(t, `gateway:
  enabled: true
  parameters: {allocateLoadBalancerNodePorts: false, allowedAddresses: [192.0.2.0/24, 198.51.100.0/24], labels: {public: true}}`))
	want := map[string]string{"allocateLoadBalancerNodePorts": "false", "allowedAddresses": "192.0.2.0/24, 198.51.100.0/24", "labels": `public: "true"`}
	if diff := cmp.Diff(want, all[corev1.ConfigMap](t, objects, "ConfigMap")[0].Data); diff != "" {
		t.Error(diff)
	}
}

func TestGatewayPermissionsAreOnlyThoseInUse(t *testing.T) {
	writes := func(list []string) []string {
		return slices.DeleteFunc(list, func(grant string) bool {
			verb, resource, _ := strings.Cut(grant, " ")
			return verb == "get" || verb == "list" || verb == "watch" || resource == "events" || resource == "leases"
		})
	}
	for _, kind := range []string{"Role", "ClusterRole"} {
		if got := writes(grants(t, kind, withGateways, "--set=gateway.dedicatedClassName=,controller.extraArgs.update-status=false")); len(got) > 0 {
			t.Errorf("with no status and no dedicated class, the %s may %v", kind, got)
		}
	}
	want := []string{"list gatewayclasses", "watch gatewayclasses", "patch gatewayclasses/status", "get customresourcedefinitions", "list namespaces", "watch namespaces"}
	if diff := cmp.Diff(want, grants(t, "ClusterRole", withGateways, "--set=rbac.scope=true,controller.scope.enabled=true")); diff != "" {
		t.Errorf("under rbac.scope:\n%s", diff)
	}
}
