package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestRoutesAttachToGateways(t *testing.T) {
	t.Parallel()
	g := harness.New(t).WithGateways().Start()
	for name, test := range map[string]func(*testing.T, *harness.Tenant, *harness.Tenant){
		"a revoked grant withdraws a backend":           revokedBackendGrant,
		"a revoked grant withdraws a certificate":       revokedCertificateGrant,
		"an older route keeps its host from an Ingress": olderRouteKeepsItsHost,
		"a Gateway with no route takes nothing":         idleGatewayTakesNothing,
		"a ListenerSet brings its own certificate":      listenerSetBringsCertificate,
		"no other Gateway gets around client checks":    noWayAroundClientChecks,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g.NoReload(func() { test(t, g.NewTenant(t), g.NewTenant(t)) })
		})
	}
}

func grantOf(kind, from, to string) harness.YAML {
	return harness.YAML(fmt.Sprintf(`{kind: ReferenceGrant, metadata: {name: open}, spec: {
		from: [{group: gateway.networking.k8s.io, kind: %s, namespace: %s}], to: [{group: "", kind: %s}]}}`, kind, from, to))
}

func revokedBackendGrant(_ *testing.T, n, other *harness.Tenant) {
	grant := grantOf("HTTPRoute", n.Namespace, "Service")
	other.Apply(harness.Service{Name: "far"})
	n.Apply(harness.Route{Rules: "[{backendRefs: [{name: far, namespace: " + other.Namespace + ", port: 80}]}]"})
	open := n.Connect(harness.Request{})
	n.Get("/").Want(http.StatusInternalServerError)
	other.Apply(grant)
	open.Get("/").WantPod("far-1")
	other.Delete(grant)
	open.Get("/").Want(http.StatusInternalServerError)
}

func revokedCertificateGrant(t *testing.T, n, other *harness.Tenant) {
	grant := grantOf("Gateway", n.Namespace, "Secret")
	other.Apply(grant, harness.Secret{Name: "lent", Cert: harness.CA.Issue("lent", n.Host)})
	n.Apply(
		harness.Gateway{Listeners: `[{name: https, port: 443, protocol: HTTPS, hostname: "{host}", tls: {certificateRefs: [{name: lent, namespace: ` + other.Namespace + `}]}}]`},
		harness.Route{})
	if got := n.Get("https://{host}/").WantPod("app-1").Certificate(); got != "lent" {
		t.Errorf("the certificate is %q", got)
	}
	other.Delete(grant)
	if got := n.Get("https://{host}/").Want(http.StatusServiceUnavailable).Certificate(); got == "lent" {
		t.Error("the certificate is still served")
	}
}

func olderRouteKeepsItsHost(_ *testing.T, n, _ *harness.Tenant) {
	n.Apply(harness.Route{Rules: "[{matches: [{path: {value: /route}}], backendRefs: [{name: app, port: 80}]}]"})
	n.Apply(harness.Ingress{Paths: []string{"Prefix / late"}})
	n.AwaitStderr("Ingress "+n.Namespace+"/web", "served by the older HTTPRoute "+n.Namespace+"/web")
	n.Get("/route").WantPod("app-1")
	n.Get("/other").Want(http.StatusNotFound)
	n.Delete(harness.Route{})
	n.Get("/route").WantPod("late-1")
}

func idleGatewayTakesNothing(t *testing.T, n, _ *harness.Tenant) {
	n.Apply(harness.Ingress{Hosts: []string{"{host}", "*.{host}"}, TLS: "of-ingress"})
	n.Apply(harness.Gateway{Listeners: `
- {name: exact, port: 443, protocol: HTTPS, hostname: "{host}", tls: {certificateRefs: [{name: gateway-tls}]}}
- {name: below, port: 443, protocol: HTTPS, hostname: "www.{host}", tls: {certificateRefs: [{name: absent}]}}`})
	for _, url := range []string{"https://{host}/", "https://www.{host}/"} {
		if got := n.Get(url).WantPod("app-1").Certificate(); got != "of-ingress" {
			t.Errorf("%s has the certificate %q", url, got)
		}
	}
}

func listenerSetBringsCertificate(t *testing.T, n, team *harness.Tenant) {
	team.Apply(
		harness.Secret{Name: "own", Cert: harness.CA.Issue("own", team.Host)},
		harness.YAML(`{kind: ListenerSet, metadata: {name: team}, spec: {parentRef: {name: gateway, namespace: `+n.Namespace+`},
			listeners: [{name: https, port: 443, protocol: HTTPS, hostname: "{host}", tls: {certificateRefs: [{name: own}]}}]}}`),
		harness.Route{Parents: "[{kind: ListenerSet, name: team}]"})
	n.Apply(harness.Gateway{})
	team.Get("https://{host}/").Want(http.StatusNotFound)
	n.Apply(harness.Gateway{Spec: "allowedListeners: {namespaces: {from: Selector, selector: {matchLabels: {kubernetes.io/metadata.name: " + team.Namespace + "}}}}"})
	if got := team.Get("https://{host}/").WantPod("app-1").Certificate(); got != "own" {
		t.Errorf("the certificate is %q", got)
	}
}

// Shared Gateways have one address, where an open one must lead no request to the routes of one that checks clients.
func noWayAroundClientChecks(t *testing.T, n, other *harness.Tenant) {
	listeners := `[{name: https, port: 443, protocol: HTTPS, hostname: "*.` + n.Host + `", tls: {certificateRefs: [{name: gateway-tls}]}}]`
	n.Apply(
		harness.ConfigMap{Name: "ca", Data: harness.Map{"ca.crt": harness.CA.CertPEM()}},
		harness.Gateway{Listeners: listeners, Spec: `tls: {frontend: {default: {validation: {caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}}}}`},
		harness.Route{Hostnames: []string{"*.{host}"}})
	other.Apply(harness.Gateway{Listeners: listeners}, harness.Route{
		Hostnames: []string{"open." + n.Host, "*." + n.Host}, Rules: "[{matches: [{path: {value: /open}}], backendRefs: [{name: app, port: 80}]}]",
	})
	other.Get("https://open." + n.Host + "/open").WantPod("app-1")
	other.Get("https://open." + n.Host + "/").Want(http.StatusNotFound)
	byOpenName := func(config *tls.Config) { config.ServerName = "open." + n.Host }
	n.Do(harness.Request{URL: "https://guarded.{host}/", TLS: byOpenName}).Want(http.StatusMisdirectedRequest)
	if response, err := n.Send(harness.Request{URL: "https://guarded.{host}/open"}); err == nil {
		t.Errorf("a client with no certificate got %s", response)
	}
}
