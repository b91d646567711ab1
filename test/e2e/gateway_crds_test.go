package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// otherRelease returns a CRD that serves one version, and allows any spec.
func otherRelease(t *testing.T, resource, version string) harness.Resource {
	t.Helper()
	text, err := os.ReadFile(harness.Standard.Files(resource)[0])
	harness.Check(t, err)
	crd := &unstructured.Unstructured{}
	harness.Check(t, yaml.Unmarshal(text, crd))
	crd.SetAnnotations(harness.Map{"api-approved.kubernetes.io": crd.GetAnnotations()["api-approved.kubernetes.io"]})
	harness.Check(t, unstructured.SetNestedSlice(crd.Object, []any{map[string]any{
		"name": version, "served": true, "storage": true, "subresources": map[string]any{"status": map[string]any{}},
		"schema": map[string]any{"openAPIV3Schema": map[string]any{"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
	}}, "spec", "versions"))
	return harness.Object{Object: crd}
}

func TestGatewayCRDsComeAndGo(t *testing.T) {
	t.Parallel()
	server := harness.OwnCluster(t)
	g := harness.NewInGivenCluster(t, server)
	g.NameGateways()
	g.Put(harness.Ingress{Hosts: []string{"ingress.test"}})
	g.Start("--publish-status-address=192.0.2.1")
	ingress := g.Load(harness.Request{URL: "http://ingress.test/"})
	g.AwaitStderr("have no CRD", "HTTPRoute")

	// No route may be served while its BackendTLSPolicy could be hidden.
	const group, resources = "gateway.networking.k8s.io", "gatewayclasses gateways httproutes referencegrants"
	harness.Check(t, server.Grant("genkan", "", harness.Allow(group, "list watch", resources), harness.Allow(group, "patch", "*/status")))
	g.Put(otherRelease(t, "httproutes", "v1"), otherRelease(t, "referencegrants", "v1beta1"), otherRelease(t, "udproutes", "v1alpha2"))
	harness.Check(t, server.InstallCRDs(harness.Standard, "backendtlspolicies"))
	harness.Check(t, server.InstallCRDs(harness.Standard, "gatewayclasses", "gateways"))
	other := g.NewTenant(t)
	other.Put(harness.Service{}, harness.YAML(`{apiVersion: `+group+`/v1beta1, kind: ReferenceGrant, metadata: {name: all}, spec: {
		from: [{group: `+group+`, kind: HTTPRoute, namespace: `+g.Namespace+`}], to: [{group: "", kind: Service}]}}`))
	g.Put(harness.YAML("{kind: GatewayClass, metadata: {name: {class}}, spec: {controllerName: {controller}}}"),
		harness.Route{Rules: "[{backendRefs: [{name: app, port: 80, namespace: " + other.Namespace + "}]}]"})
	g.AwaitStderr("BackendTLSPolicy, so no Gateway is served")
	g.AwaitStderr("UDPRoute, so Genkan goes on without them")
	g.Get("/").Want(404)
	harness.Check(t, server.Grant("genkan", "", harness.Allow(group, "list watch", "backendtlspolicies")))
	g.Await(harness.Request{}, 200)
	g.AwaitStatus(harness.Route{}, "gateway/Accepted=True", "gateway/ResolvedRefs=True")

	for name, c := range map[string]struct {
		rule   string
		status int
	}{
		"harmless": {"colour: blue", 200}, "guard": {"matches: [{cookies: [{name: admin}]}]", 500}, "garbled": {"timeouts: 5", 500},
	} {
		g.Put(harness.Route{Name: name, Hostnames: []string{name + ".{host}"}, Rules: "[{backendRefs: [{name: app, port: 80}], " + c.rule + "}]"})
		g.Await(harness.Request{URL: "http://" + name + ".{host}/"}, c.status)
	}
	g.AwaitStderr("HTTPRoute {ns}/harmless", "spec.rules[0].colour", "has no effect")
	g.AwaitStderr("HTTPRoute {ns}/guard", "spec.rules[0].matches[0].cookies", "may restrict")

	g.Remove(otherRelease(t, "httproutes", "v1"))
	g.Await(harness.Request{}, 404)
	ingress.StopClean()
	if times := strings.Count(g.Stderr(), "kind UDPRoute"); times != 1 {
		t.Errorf("the forbidden kind is in the log %d times", times)
	}
}

// behind returns the flag for a way to the API server on which each request passes through before.
func behind(t *testing.T, before func(*http.Request)) string {
	t.Helper()
	config := harness.Cluster(t).Environment.Config
	target, err := url.Parse(config.Host)
	harness.Check(t, err)
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { before(r.In); r.SetURL(target) }, FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	proxy.Transport, err = rest.TransportFor(config)
	harness.Check(t, err)
	server := httptest.NewServer(proxy)
	t.Cleanup(func() {
		server.Listener.Close()
		server.CloseClientConnections()
	})
	return "--apiserver-host=" + server.URL
}

func TestAHangingDiscoveryHoldsNoIngressBack(t *testing.T) {
	t.Parallel()
	g, answer := harness.NewInCluster(t).WithGateways(), make(chan struct{})
	g.Put(harness.Ingress{Hosts: []string{"ingress.test"}}, harness.Route{})
	g.Start(behind(t, func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/gateway.networking.k8s.io") {
			select {
			case <-answer:
			case <-r.Context().Done():
			}
		}
	}))
	g.Get("http://ingress.test/").Want(200)
	g.AwaitStderr("slow to answer about Gateway API")
	close(answer)
	g.Await(harness.Request{}, 200)
}

func TestNothingAsksForGatewayAPIUnlessItIsOn(t *testing.T) {
	t.Parallel()
	var all, aboutGateways atomic.Int64
	g := harness.NewInCluster(t)
	g.Start(behind(t, func(r *http.Request) {
		if all.Add(1); strings.Contains(r.URL.String(), "gateway") || r.URL.Path == "/api/v1/namespaces" {
			aboutGateways.Add(1)
		}
	}))
	g.Apply(harness.Ingress{})
	awaitAddresses(t, g.Tenant, "web", g.NodeExternalIP)
	if all.Load() == 0 || aboutGateways.Load() > 0 {
		t.Errorf("%d of %d requests were about Gateway API", aboutGateways.Load(), all.Load())
	}
}
