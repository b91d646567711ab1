package e2e

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// backendPolicy is a BackendTLSPolicy that the harness's TLS pods pass, unless told otherwise.
type backendPolicy struct{ name, target, trust, hostname, altNames string }

func (p backendPolicy) yaml() harness.YAML {
	return harness.YAML(fmt.Sprintf(`{kind: BackendTLSPolicy, metadata: {name: %s}, spec: {targetRefs: [{group: "", kind: Service, %s}],
		validation: {%s, hostname: %s, subjectAltNames: [%s]}}}`,
		cmp.Or(p.name, "app"), cmp.Or(p.target, "name: app"), cmp.Or(p.trust, `caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]`),
		cmp.Or(p.hostname, "backend.internal"), p.altNames))
}

func trusted(ca *harness.Identity) harness.ConfigMap {
	return harness.ConfigMap{Name: "ca", Data: harness.Map{"ca.crt": ca.CertPEM()}}
}

// ownTLSPort is one on which the harness's pods do not listen.
const ownTLSPort harness.Protocol = 9555

// serveTLSAs has a pod of the Service "app" show a certificate of the test's own.
func serveTLSAs(t *testing.T, n *harness.Tenant, pod string, config *tls.Config) (stop func()) {
	listener, err := net.Listen("tcp", netip.AddrPortFrom(n.PodIP("app", pod), uint16(ownTLSPort)).String())
	harness.Check(t, err)
	server := &http.Server{
		TLSConfig: config, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "served by", pod) }),
	}
	go server.ServeTLS(listener, "", "") //nolint:errcheck // it ends only by Close
	stop = func() { _ = server.Close() }
	t.Cleanup(stop)
	return stop
}

func showing(id *harness.Identity) *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{id.Pair()}}
}

func TestBackendTLSPolicy(t *testing.T) {
	t.Parallel()
	g, system := harness.New(t), harness.NewCA("system CA")
	bundle := filepath.Join(harness.TempDir(t), "bundle.pem")
	harness.Check(t, os.WriteFile(bundle, []byte(system.CertPEM()), 0o644))
	g.Env = append(g.Env, "SSL_CERT_FILE="+bundle)
	g.Start()
	for name, test := range map[string]func(*testing.T, *harness.Tenant){
		"verifies, and logs the pod":        testBackendIsVerified,
		"subjectAltNames":                   testBackendAltNames,
		"the system's CAs":                  func(t *testing.T, n *harness.Tenant) { testSystemCAs(t, n, system) },
		"an invalid policy closes":          testInvalidBackendPolicy,
		"the oldest and the most specific":  testBackendPolicyPrecedence,
		"each Gateway's client certificate": testBackendClientCertificates,
		"a refused client certificate":      testRefusedBackendClientCertificate,
		"gRPC":                              testSecuredGRPC,
		"a failing pod":                     testFailingSecuredPod,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, g.NewTenant(t))
		})
	}
	t.Run("a new CA applies at once, with no reload", func(t *testing.T) {
		g.NoReload(func() { testBackendCAChanges(t, g.NewTenant(t)) })
	})
	// The profiles of these may cost a reload, which would end the others' connections.
	t.Run("WebSockets and large bodies", func(t *testing.T) { testSecuredWebSocketsAndBodies(t, g.NewTenant(t)) })
	t.Run("retries, timeouts and sessions", func(t *testing.T) { testSecuredAttempts(g.NewTenant(t)) })
	t.Run("an error page comes from elsewhere", func(t *testing.T) { testSecuredErrorPage(g.NewTenant(t)) })
}

var securedApp = harness.Service{Speaks: harness.TLS}

func testBackendIsVerified(t *testing.T, n *harness.Tenant) {
	n.Apply(securedApp, trusted(harness.CA), backendPolicy{}.yaml(), harness.Route{})
	first := n.Get("/a%2Fb").Want(200).Hit("app")
	if first.TLS == nil || first.TLS.ServerName != "backend.internal" || first.Host != n.Host || first.RequestURI != "/a%2Fb" {
		t.Errorf("the backend saw %s%s over %+v", first.Host, first.RequestURI, first.TLS)
	}
	uses := map[string]int{}
	n.AwaitThat(harness.Request{}, func(r *harness.Response) bool { // each worker keeps connections of its own
		from := r.Want(200).Hit("app").RemoteAddr
		uses[from]++
		return uses[from] > 1
	})
	n.AwaitStdout("/a%2Fb", "{ns}-app-80", fmt.Sprintf(" %s:%d ", n.PodIP("app", "app-1"), harness.TLS))

	n.Apply(backendPolicy{hostname: "other.internal"}.yaml())
	wantNoHit(t, n.Get("/").Want(502))
	n.AwaitStderr("TLS to a backend failed", "{ns}/app", n.PodIP("app", "app-1").String(), "not other.internal")
}

func wantNoHit(t *testing.T, response *harness.Response) {
	t.Helper()
	if len(response.Hits) > 0 {
		t.Errorf("%s reached the pod %s", response, response.Hits[0].Pod)
	}
}

func testBackendCAChanges(t *testing.T, n *harness.Tenant) {
	n.Apply(securedApp, trusted(harness.CA), backendPolicy{}.yaml(), harness.Route{})
	for range 4 { // these leave connections in the pools
		n.Get("/").Want(200)
	}
	n.Apply(trusted(harness.NewCA("another CA")))
	for range 4 {
		wantNoHit(t, n.Get("/").Want(502))
	}
	n.AwaitStderr("TLS to a backend failed", "{ns}/app", "unknown authority")
	n.Apply(trusted(harness.CA))
	n.Get("/").Want(200)
}

func testBackendAltNames(t *testing.T, n *harness.Tenant) {
	const spiffe = "spiffe://cluster.test/ns/shop/sa/app"
	uri, err := url.Parse(spiffe)
	harness.Check(t, err)
	serveTLSAs(t, n, "app-1", showing(harness.CA.Intermediate("middle").Sign("app", func(c *x509.Certificate) {
		c.DNSNames, c.URIs = []string{"backend.internal", "*.pods.internal"}, []*url.URL{uri}
	})))
	n.Put(harness.Service{Speaks: ownTLSPort}, trusted(harness.CA), harness.Route{})
	for _, c := range []struct {
		hostname, altNames string
		status             int
	}{
		{"sni.internal", "{type: URI, uri: '" + spiffe + "'}", 200},
		{"sni.internal", "{type: URI, uri: 'spiffe://other'}, {type: Hostname, hostname: a.pods.internal}", 200},
		{"backend.internal", "{type: URI, uri: '" + spiffe + "/more'}, {type: Hostname, hostname: a.b.pods.internal}", 502},
	} {
		n.Apply(backendPolicy{hostname: c.hostname, altNames: c.altNames}.yaml())
		n.Get("/").Want(c.status)
	}
	n.AwaitStderr("TLS to a backend failed", "{ns}/app", "none of the subjectAltNames", spiffe)

	n.Apply(trusted(harness.NewCA("another CA")), backendPolicy{altNames: "{type: URI, uri: '" + spiffe + "'}"}.yaml())
	n.Get("/").Want(502)
}

func testSystemCAs(t *testing.T, n *harness.Tenant, system *harness.Identity) {
	serveTLSAs(t, n, "app-1", showing(system.Issue("app", "backend.internal")))
	n.Apply(harness.Service{Speaks: ownTLSPort}, backendPolicy{trust: "wellKnownCACertificates: System"}.yaml(), harness.Route{})
	n.Get("/").Want(200)
	n.Apply(trusted(harness.CA), backendPolicy{}.yaml())
	n.Get("/").Want(502)
	n.Apply(securedApp, backendPolicy{trust: "wellKnownCACertificates: System"}.yaml())
	wantNoHit(t, n.Get("/").Want(502))
}

func testInvalidBackendPolicy(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{}, harness.ConfigMap{Name: "junk", Data: harness.Map{"ca.crt": "no certificate"}})
	n.Get("/").Want(200)
	for _, trust := range []string{
		`caCertificateRefs: [{group: "", kind: ConfigMap, name: absent}]`, `caCertificateRefs: [{group: "", kind: ConfigMap, name: junk}]`,
		`caCertificateRefs: [{group: example.com, kind: Bundle, name: ca}]`, `wellKnownCACertificates: example.com/ours`,
	} {
		n.Apply(backendPolicy{trust: trust}.yaml())
		wantNoHit(t, n.Get("/").Want(500))
	}
	n.Apply(trusted(harness.CA), backendPolicy{}.yaml())
	wantNoHit(t, n.Get("/").Want(502)) // the pod speaks plain text
	n.Delete(backendPolicy{}.yaml())
	n.Get("/").Want(200)
}

func testBackendPolicyPrecedence(t *testing.T, n *harness.Tenant) {
	wantSNI := func(want string) {
		t.Helper()
		if got := n.Get("/").Want(200).Hit("app").TLS.ServerName; got != want {
			t.Errorf("the SNI is %s, want %s", got, want)
		}
	}
	named := func(name, target string) harness.YAML {
		return backendPolicy{name: name, target: target, hostname: name + ".test", altNames: "{type: Hostname, hostname: backend.internal}"}.yaml()
	}
	n.Apply(securedApp, trusted(harness.CA), named("older", ""), harness.Route{})
	n.Apply(named("newer", ""), named("elsewhere", "name: app, sectionName: admin"))
	wantSNI("older.test")
	n.Apply(named("port", "name: app, sectionName: web"))
	wantSNI("port.test")
	n.Delete(named("port", ""), named("older", ""))
	wantSNI("newer.test")
}

func gatewayShowing(name, ref string) harness.Gateway {
	g := harness.Gateway{Name: name, Listeners: "[{name: http, port: 80, protocol: HTTP, hostname: " + name + ".{host}}]"}
	if ref != "" {
		g.Spec = "{tls: {backend: {clientCertificateRef: {" + ref + "}}}}"
	}
	return g
}

func testBackendClientCertificates(t *testing.T, n *harness.Tenant) {
	vault := n.Namespace + "-vault"
	borrowed := n.Build(harness.Secret{Name: "borrowed", Cert: harness.CA.Issue("two")})[0]
	borrowed.SetNamespace(vault)
	grant := harness.YAML(`{kind: ReferenceGrant, metadata: {name: gateways, namespace: ` + vault + `},
		spec: {from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: {ns}}], to: [{group: "", kind: Secret}]}}`)
	n.Apply(securedApp, trusted(harness.CA), backendPolicy{}.yaml(), harness.Secret{Name: "own", Cert: harness.CA.Issue("one")}, harness.Object{Object: borrowed}, grant,
		gatewayShowing("one", "name: own"), gatewayShowing("two", "name: borrowed, namespace: "+vault), gatewayShowing("none", ""),
		harness.Route{Parents: "[{name: one}, {name: two}, {name: none}]", Hostnames: []string{"*.{host}"}})
	shown := func(gateway string) string {
		if certificates := n.Get("http://" + gateway + ".{host}/").Want(200).Hit("app").TLS.PeerCertificates; len(certificates) > 0 {
			return certificates[0].Subject.CommonName
		}
		return "none"
	}
	for range 4 {
		for _, gateway := range []string{"one", "two", "none"} {
			if got := shown(gateway); got != gateway {
				t.Fatalf("the Gateway %s showed the certificate %s", gateway, got)
			}
		}
	}
	n.Apply(harness.Secret{Name: "own", Cert: harness.CA.Issue("renewed")})
	n.Delete(grant)
	wantNoHit(t, n.Get("http://two.{host}/").Want(500))
	if got := shown("one"); got != "renewed" {
		t.Errorf("after its Secret changed, the Gateway showed the certificate %s", got)
	}
}

func testRefusedBackendClientCertificate(t *testing.T, n *harness.Tenant) {
	config := showing(harness.CA.Issue("app", "backend.internal"))
	config.ClientAuth = tls.RequireAnyClientCert
	serveTLSAs(t, n, "app-1", config)
	n.Apply(harness.Service{Speaks: ownTLSPort}, trusted(harness.CA), backendPolicy{}.yaml(), harness.Route{})
	n.Get("/").Want(502)
	n.AwaitStderr("TLS to a backend failed", "{ns}/app", "certificate required")
}

func TestBackendTLSPolicyStatus(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithGateways().Start()
	older, younger := backendPolicy{name: "a"}.yaml(), backendPolicy{name: "b"}.yaml()
	g.Apply(securedApp, older, harness.Route{})
	g.Apply(younger)
	g.AwaitStatus(older, "gateway/Accepted=False NoValidCACertificate", "gateway/ResolvedRefs=False InvalidCACertificateRef")
	g.AwaitStatus(harness.Route{}, "gateway/ResolvedRefs=False InvalidBackendTLSPolicy")

	g.Apply(trusted(harness.CA))
	g.AwaitStatus(older, "gateway/Accepted=True", "gateway/ResolvedRefs=True")
	g.AwaitStatus(younger, "gateway/Accepted=False Conflicted")
	g.Get("/").Want(200)

	g.Delete(older)
	g.AwaitStatus(younger, "gateway/Accepted=True")
	g.Delete(harness.Route{})
	harness.Eventually(t, func() error {
		if left := g.Conditions(younger); len(left) > 0 {
			return fmt.Errorf("no Gateway uses the policy, but it says %q", left)
		}
		return nil
	})
}
