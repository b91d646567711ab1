package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestBrokenIngressHarmsNoOtherEvenAfterARestart(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(
		harness.Ingress{Name: "regex", Annotations: harness.Map{"use-regex": "true"}, Paths: []string{"ImplementationSpecific /admin/(unclosed secret"}},
		variantIngress("variable", harness.Map{"upstream-vhost": "$no_such_variable", "auth-url": "http://auth.test/$nor_this"}),
	)
	g.Apply(harness.Ingress{}, variantIngress("good", nil))
	g.AwaitStderr("{ns}/regex", "/admin/(unclosed")
	g.AwaitStderr("{ns}/variable", "nor_this")

	check := func() {
		t.Helper()
		g.Get("http://good.{host}/").WantPod("app-1")
		g.Get("/").WantPod("app-1")
		g.Get("/admin/users").Want(503) // not the neighbour's "/"
		g.Get("http://variable.{host}/").Want(503)
	}
	check()
	g.Stop()
	g.Start()
	check()
}

func TestProtectionThatCannotBeAppliedClosesItsRoute(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	for name, annotations := range map[string]harness.Map{
		"unreadable allowlist":      {"allowlist-source-range": "192.0.2.0/24, the-office"},
		"unreadable denylist":       {"denylist-source-range": "192.0.2.0/99"},
		"missing password Secret":   {"auth-type": "basic", "auth-secret": "absent"},
		"no password Secret named":  {"auth-type": "basic"},
		"unknown kind of auth":      {"auth-type": "bearer", "auth-secret": "users"},
		"unreadable auth URL":       {"auth-url": "auth.test/check"},
		"auth URL on a Unix socket": {"auth-url": "http://unix:" + harness.TempDir(t) + "/auth.sock:/check"},
		"internal variable":         {"auth-url": "http://auth.test/$document_root"},
		"snippets are not allowed":  {"configuration-snippet": "deny all;"},
	} {
		t.Run(name, func(t *testing.T) {
			n := g.NewTenant(t)
			n.Apply(harness.Ingress{}, htpasswdSecret, harness.Ingress{Name: "guarded", Paths: []string{"Prefix /admin app"}, Annotations: annotations})
			n.Get("/admin/users", basicAuthHeader("ann:open-sesame")).Want(503)
			n.Get("/").WantPod("app-1")
			n.AwaitStderr("{ns}/guarded")
		})
	}
}

func TestReferencesStayInTheirNamespaceUnlessAllowed(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	owner := g.NewTenant(t)
	owner.Put(htpasswdSecret, clientCASecret, proxySSLSecret,
		harness.ConfigMap{Name: "extra", Data: harness.Map{"X-Owner": "private"}})
	there := owner.Namespace + "/"
	g.Apply(authService, harness.Service{Name: "secure", Speaks: harness.TLS},
		variantIngress("basic", harness.Map{"auth-type": "basic", "auth-secret": there + "users"}),
		variantIngress("client", harness.Map{"auth-tls-secret": there + "ca"}),
		variantIngress("headers", withAuthURL(harness.Map{"auth-proxy-set-headers": there + "extra"})),
		harness.Ingress{
			Name: "backend", Hosts: []string{"backend.{host}"}, Paths: []string{"Prefix / secure"},
			Annotations: withProxySSL(harness.Map{"proxy-ssl-secret": there + "identity"}),
		},
	)
	request := func(name string) harness.Request {
		return harness.Request{URL: "https://" + name + ".{host}/", Cert: harness.CA.Issue("ann"), Headers: []string{basicAuthHeader("ann:open-sesame")}}
	}
	names := []string{"basic", "client", "headers", "backend"}
	for _, name := range names {
		if answer := g.Do(request(name)); len(answer.Hits) > 0 || answer.StatusCode < 400 {
			t.Errorf("got %s, want the route closed", answer)
		}
	}

	g.Configure(harness.Map{"allow-cross-namespace-resources": "true"})
	for _, name := range names {
		g.Await(request(name), 200)
	}
}

func TestEditsToReferencedConfigMapsApplyAtOnce(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Configure(harness.Map{
		"add-headers": "{ns}/to-clients", "proxy-set-headers": "{ns}/to-backends", "global-allowed-response-headers": "X-Own",
	})
	g.Put(authService, harness.Ingress{Annotations: withAuthURL(harness.Map{"custom-headers": "{ns}/own", "auth-proxy-set-headers": "{ns}/to-auth"})})
	headers := harness.Map{"to-clients": "X-Everyone", "to-backends": "X-Backend", "own": "X-Own", "to-auth": "X-Auth"}
	for configMap, header := range headers {
		g.Put(harness.ConfigMap{Name: configMap, Data: harness.Map{header: "old"}})
	}
	g.Start()
	g.Get("/").WantHeader("X-Everyone", "old").WantHeader("X-Own", "old").WantSeen("app", "X-Backend", "old").WantSeen("auth", "X-Auth", "old")

	// One at a time, so that no edit rides on another's.
	for configMap, header := range headers {
		g.Put(harness.ConfigMap{Name: configMap, Data: harness.Map{header: "new"}})
		g.AwaitThat(harness.Request{}, func(r *harness.Response) bool {
			return r.Header.Get(header) == "new" || r.Hit("app").Header.Get(header) == "new" || r.Hit("auth").Header.Get(header) == "new"
		})
	}
}

// The target is a server of the test, on the loopback of its private network.
func TestTenantURLsMayNotLeadToLoopback(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Start()
	listener, port := listenAsService(t, g.Tenant, "unused")
	var reached atomic.Int32
	count := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Add(1) })
	go func() { _ = http.Serve(listener, count) }()
	harness.DNS.Set("inside."+g.Host, netip.MustParseAddr("127.0.0.1"))

	for _, host := range []string{"127.0.0.1", "inside.{host}"} {
		url := "http://" + net.JoinHostPort(host, fmt.Sprint(port)) + "/"
		g.Apply(
			variantIngress("auth", harness.Map{"auth-url": url}),
			variantIngress("mirror", harness.Map{"mirror-target": url}),
			harness.Ingress{Paths: []string{fmt.Sprint("Prefix / external:", port)}},
			harness.Service{Name: "external", ExternalName: host, Port: int32(port), Speaks: harness.Protocol(port)},
		)
		g.Await(harness.Request{URL: "http://mirror.{host}/"}, 200)
		for _, guarded := range []string{"/", "http://auth.{host}/"} {
			if answer := g.Get(guarded); answer.StatusCode < 500 {
				t.Errorf("with %s, got %s", host, answer)
			}
		}
	}
	g.Stop() // which waits for the mirror
	if reached.Load() > 0 {
		t.Errorf("%d requests reached loopback", reached.Load())
	}
}
