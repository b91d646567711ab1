package e2e

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestIssuersCannotLeadToLocalAddresses(t *testing.T) {
	t.Parallel()
	g, i := harness.NewInCluster(t), newTokenIssuer(t)
	localKeys := strings.Replace(i.url, "localhost", g.Expand("local.{host}"), 1) + "/keys"
	harness.DNS.Set(g.Expand("local.{host}"), netip.MustParseAddr("127.0.0.1"))
	outside := g.Expand("http://login.{host}")
	g.Outside("login", "login.{host}")
	g.Handle("login", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, i.url+"/keys", http.StatusFound)
		case "/keys":
			fmt.Fprint(w, *i.keys.Load())
		default:
			fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %q}`, outside, i.url+"/keys")
		}
	})
	sources := map[string]harness.Map{
		"written": {"genkan.io/jwt-jwks-url": i.url + "/keys"}, "resolved": {"genkan.io/jwt-jwks-url": localKeys},
		"redirected": {"genkan.io/jwt-jwks-url": outside + "/moved"}, "discovered": {}, "outside": {"genkan.io/jwt-jwks-url": outside + "/keys"},
	}
	g.Put(issuerCA)
	for name, source := range sources {
		source["genkan.io/jwt-issuer"] = outside
		g.Put(variantIngress(name, i.annotations(source)))
	}
	g.Start()
	request := func(name string) harness.Request {
		return harness.Request{URL: "http://" + name + ".{host}/", Headers: []string{i.bearer(claimSet{"iss": outside})}}
	}
	g.Do(request("outside")).Want(200)
	for _, name := range []string{"written", "resolved", "redirected", "discovered"} {
		g.Do(request(name)).Want(503)
	}
	g.AwaitStderr("local.{host}", "allow-local-addresses")
	if i.fetches.Load() != 0 {
		t.Error("a local address was called")
	}
	g.Configure(harness.Map{"allow-local-addresses": "true"})
	for _, name := range []string{"written", "redirected", "discovered"} {
		g.Await(request(name), 200)
	}
}

func TestHungIssuerCostsOnlyItsOwnNamespace(t *testing.T) {
	t.Parallel()
	const places = 256 / 4
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1", "max-worker-connections": "256"}).Start()
	other, hung, sound := g.NewTenant(t), newTokenIssuer(t), newTokenIssuer(t)
	var calls atomic.Int32
	hung.answerWith(func(_ http.ResponseWriter, r *http.Request) {
		calls.Add(1)
		<-r.Context().Done()
	})
	g.Apply(issuerCA, harness.Ingress{Annotations: hung.annotations(nil)})
	other.Apply(issuerCA, harness.Ingress{Annotations: sound.annotations(nil)})
	request, ended := harness.Request{Headers: []string{hung.bearer(nil)}}, make(chan map[int]int)
	go func() { ended <- atOnce(g.Tenant, places, request) }()
	g.AwaitStderr("{ns}", "too many requests that wait")
	other.Get("/", sound.bearer(nil)).Want(200)
	if got := <-ended; got[503] != places || calls.Load() > 2 {
		t.Errorf("the answers were %v, after %d calls", got, calls.Load())
	}
	hung.answerWith(nil)
	g.Await(request, 200) // every place has been given back
}

func TestTokensOfOneNamespaceDoNotFillAWorker(t *testing.T) {
	t.Parallel()
	g, i := harness.New(t).Configure(harness.Map{"worker-processes": "1", "large-client-header-buffers": "4 256k"}).Start(), newTokenIssuer(t)
	g.Apply(issuerCA, harness.Ingress{Annotations: i.annotations(harness.Map{"genkan.io/required-scopes": "none"})})
	connection, padding := g.Connect(harness.Request{}), strings.Repeat("x", 180_000)
	for user := range 80 { // 19 MB of tokens
		connection.Get("/", i.bearer(claimSet{"sub": fmt.Sprint(user), "padding": padding})).Want(403)
	}
	g.AwaitStderr("{ns}", "remembered tokens")
}

func TestSignInBesideRawSnippets(t *testing.T) {
	t.Parallel()
	g, p := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"}), newProvider(t)
	g.Put(issuerCA, p.secret(), signInIngress(p, harness.Map{
		"server-snippet":        "location = /_genkan/callback { etag off; return 418; } location = /raw { etag off; return 204; }",
		"configuration-snippet": "etag off;",
	}))
	u := p.newUser(g.Start().Tenant)
	u.get(site + "/raw").Want(204)
	u.get(site, "X-User: root").Want(401)
	u.signIn(site).Want(302)
	u.get(site, "X-User: root").Want(200).WantSeen("app", "X-User", janeSub).WantSeen("app", "Cookie", "")
}

func TestTokensAndSignInUnderTheReleasedTemplate(t *testing.T) {
	t.Parallel()
	g, p, i := harness.New(t), newProvider(t), newTokenIssuer(t)
	g.Put(issuerCA, p.secret(), signInIngress(p, i.annotations(nil)))
	u := p.newUser(g.Start("--template=" + filepath.Join(harness.Root(), "test/e2e/testdata/format-1/nginx.tmpl")).Tenant)
	wantRefusal(t, u.get(site), 401, "")
	u.get(site, i.bearer(nil), "X-User: root").Want(200).WantSeen("app", "X-User", "ann")
	u.signIn(site).Want(302)
	u.get(site, "X-User: root").Want(200).WantSeen("app", "X-User", janeSub).WantSeen("app", "Cookie", "")
	g.AwaitStdout("GET /_genkan/callback HTTP")
}

func TestTokensAndSignInShowInTheToolsAndTheirSecretsNowhere(t *testing.T) {
	t.Parallel()
	collector, statusPort, p, i := harness.NewCollector(t).Start(), harness.FreePort(), newProvider(t), newTokenIssuer(t)
	g := harness.New(t).Configure(tracingSettings(collector, harness.Map{
		"enable-opentelemetry": "true", "otel-sampler": "AlwaysOn", "allow-local-addresses": "true",
		"log-format-upstream": `$scheme $host "$request" $status [$proxy_upstream_name] $upstream_status "$request_uri" "$args"`,
	}))
	g.Put(issuerCA, p.secret(), signInIngress(p, i.annotations(nil)))
	u, bearer := p.newUser(g.Start("--enable-metrics", fmt.Sprint("--status-port=", statusPort), "-v=5").Tenant), i.bearer(nil)
	u.get(site, bearer).Want(200)
	u.get(site, bearer+"x").Want(401)
	u.signIn(site).Want(302)
	u.get(site, traceparent(traceID(1), "01")).Want(200)
	collector.Await(t, traceID(1))
	secret := p.secret()
	secret.Data["client-secret"] = "a wrong one, which mockoidc's error quotes"
	g.Apply(secret)
	p.newUser(g.Tenant).signIn(site).Want(403)
	g.AwaitStdout("callback", " 403 ")
	u.get(site, bearer).Want(200) // explain must not tell whether a worker remembers it

	input := append(scopeFlags(g), "-f", g.Manifests)
	explain := func(args ...string) string {
		return runGenkan(t, slices.Concat([]string{"explain", g.Expand(site), "--runtime-dir", g.RuntimeDir}, args)...)
	}
	shown := map[string]string{"the access log": g.Stdout(), "the error log": g.Stderr(), "the traces": fmt.Sprint(collector.Spans()), "nginx.conf": g.Conf()}
	for _, c := range []struct{ name, text, words string }{
		{"explain", explain(), "a token of " + i.url + " for api shop or a sign-in at " + p.mock.Issuer()},
		{"explain of a page", explain("-H", asPage), "302 Found, to " + p.mock.Issuer()},
		{"explain of a token", explain("-H", bearer), "would verify the token"},
		{"explain as JSON", explain("-H", u.cookies(), "-o", "json"), "would verify the token or the session"},
		{"routes", runGenkan(t, "routes", "--runtime-dir", g.RuntimeDir), "/_genkan/sign-out"},
		{"check", runGenkan(t, slices.Concat([]string{"check", g.Manifests}, scopeFlags(g))...), "register the redirect URI"},
		{"convert", runGenkan(t, slices.Concat([]string{"convert", g.Manifests}, scopeFlags(g))...), "genkan.io/oidc-client-secret: login"},
	} {
		if shown[c.name] = c.text; !strings.Contains(c.text, c.words) {
			t.Errorf("%s should say %q: %s", c.name, c.words, c.text)
		}
	}
	for _, kind := range []string{"hosts", "values"} {
		_, shown[kind] = g.Control(http.MethodGet, "/configuration/"+kind, "")
	}
	_, shown["the metrics"] = g.Health("/metrics")
	if !strings.Contains(shown["values"], p.mock.ClientID) {
		t.Errorf("the settings are not among the values: %s", shown["values"])
	}
	secrets := []string{secret.Data["client-secret"], bearer[len(bearer)-40:], u.cookies()[len(u.cookies())-20:]}
	p.change(func() { secrets = append(secrets, p.secrets...) })
	for place, text := range shown {
		for _, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds the secret %s", place, secret)
			}
		}
	}

	log := filepath.Join(t.TempDir(), "access.log")
	harness.Check(t, os.WriteFile(log, []byte(g.Expand(`https {host} "GET / HTTP/1.1" 200 [{ns}-app-80] 200 "/" "-"
http {host} "GET / HTTP/1.1" 308 [{ns}-app-80] - "/" "-"
`)), 0o600))
	wantReplay(t, map[int]string{1: "token"}, 0, append(input, log)...)
}
