//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"testing"
)

// gatewayCRDs is where `make test-cluster` puts the standard channel.
const gatewayCRDs = ".tools/cluster/gateway-crds"

// gatewayWithRoute leads the host APP.test to that app, through a Gateway of the same name.
func gatewayWithRoute(app, class, annotations string) string {
	return fmt.Sprintf(`
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: %[1]s}
spec:
  gatewayClassName: %[2]s
  listeners: [{name: http, port: 80, protocol: HTTP}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: %[1]s, annotations: {%[3]s}}
spec:
  parentRefs: [{name: %[1]s}]
  hostnames: [%[1]s.test]
  rules: [{backendRefs: [{name: %[1]s, port: 80}]}]
`, app, class, annotations)
}

func wantOutput(t *testing.T, want string, command ...string) {
	t.Helper()
	eventually(t, func() error {
		got, err := try("", command...)
		if err == nil && got != want {
			err = fmt.Errorf("%s printed %q, want %q", strings.Join(command, " "), got, want)
		}
		return err
	})
}

// moveToRoute replaces an app's Ingress by a route, and waits until that is served at an address.
func moveToRoute(t *testing.T, app, class, address string) {
	t.Helper()
	must(t, apply("default", gatewayWithRoute(app, class, "")))
	run(t, "kubectl", "delete", "ingress", app)
	wantOutput(t, address+" True", "kubectl", "get", "gateway", app, "-o", `jsonpath={.status.addresses[*].value} {.status.conditions[?(@.type=="Programmed")].status}`)
	wantOutput(t, "True", "kubectl", "get", "httproute", app, "-o", `jsonpath={.status.parents[0].conditions[?(@.type=="Accepted")].status}`)
	eventually(t, func() error { return get(newClient(false), "http://"+address, app) })
}

func TestGatewayAPI(t *testing.T) {
	r := newRelease(t, "edge", "restricted")
	run(t, r.helm("install", chart, genkanImage(), "--set=gateway.enabled=true,controller.replicaCount=2,rbac.minimal=true")...)
	if notes := run(t, "helm", "get", "notes", "edge", "--namespace=edge"); !strings.Contains(notes, "lacks Gateway API's CRDs") {
		t.Errorf("the notes do not ask for the CRDs:\n%s", notes)
	}
	deployApp(t, "default", "shop", balancerIP)
	deployApp(t, "default", "blog", balancerIP)

	run(t, "kubectl", "apply", "--server-side", "-f", gatewayCRDs)
	t.Cleanup(func() { run(t, "kubectl", "delete", "-f", gatewayCRDs) })
	run(t, "kubectl", "wait", "--for=condition=Established", "customresourcedefinitions", "--all")
	run(t, r.helm("upgrade", chart, "--reuse-values")...)

	t.Run("moves a host to a route at the shared address", func(t *testing.T) {
		defer sendRequests(t, "shop", balancerIP)()
		must(t, apply("default", gatewayWithRoute("shop", "genkan", "")))
		wantOutput(t, "HostnameConflict", "kubectl", "get", "httproute", "shop", "-o", `jsonpath={.status.parents[0].conditions[?(@.type=="Accepted")].reason}`)
		moveToRoute(t, "shop", "genkan", balancerIP)
	})

	t.Run("serves a route at an address of its own", func(t *testing.T) {
		moveToRoute(t, "blog", "genkan-dedicated", gatewayIP)
		if get(newClient(false), "http://"+balancerIP, "blog") == nil || get(newClient(false), "http://"+gatewayIP, "shop") == nil {
			t.Error("a route is served at the other Gateway's address too")
		}
	})

	t.Run("refuses a bad route", func(t *testing.T) {
		err := apply("default", gatewayWithRoute("shop", "genkan", "nginx.ingress.kubernetes.io/whitelist-source-range: everyone"))
		if err == nil || !strings.Contains(err.Error(), "denied the request") {
			t.Errorf("got %v, want the webhook's refusal", err)
		}
	})

	t.Run("loses nothing while Genkan rolls into two containers", func(t *testing.T) {
		r.wantHealthyPods(t, r.settled(t))
		defer sendRequests(t, "shop", balancerIP)()
		defer sendRequests(t, "blog", gatewayIP)()
		run(t, r.helm("upgrade", chart, "--reuse-values", "--set=controller.watcher.enabled=true")...)
		r.wantHealthyPods(t, r.settled(t))
	})

	t.Run("removes the Service with its Gateway", func(t *testing.T) {
		run(t, "kubectl", "delete", "gateway", "blog")
		wantOutput(t, "", "kubectl", "get", "services,endpointslices", "--selector=gateway.networking.k8s.io/gateway-name", "--output=name")
	})
}
