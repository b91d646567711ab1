package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// NGINX's own proxy_cache, in front of the same service, says what is right.
func TestAuthCacheKeepsWhatNGINXsWould(t *testing.T) {
	t.Parallel()
	const past, future = "Expires: Thu, 01 Jan 2015 00:00:00 GMT", "Expires: Fri, 01 Jan 2100 00:00:00 GMT"
	answers := [][]string{
		{}, {"Vary: Authorization"}, {"Vary: Accept, authorization"}, {"Vary: Accept"}, {"Vary: *"}, {"Vary: Accept", "Vary: Authorization"},
		{past}, {future}, {"Expires: 0"}, {"X-Accel-Expires: 0"}, {"X-Accel-Expires: @1"}, {"X-Accel-Expires: 60"},
		{"Cache-Control: private"}, {"Cache-Control: no-cache"}, {"Cache-Control: max-age=0"}, {"Cache-Control: max-age=60", past},
		{"Cache-Control: s-maxage=0, max-age=60"}, {"Set-Cookie: a=b"},
	}
	g, port := harness.New(t), harness.FreePort()
	// NGINX stores an answer after it has sent it. The lock keeps another worker from missing it meanwhile.
	g.Configure(harness.Map{"http-snippet": fmt.Sprintf(`proxy_cache_path %s/cache keys_zone=reference:1m;
		server { listen %d; access_log off; location / { proxy_cache reference; proxy_cache_lock on; proxy_cache_valid 200 1h; proxy_pass http://%s:%d; } }`,
		harness.TempDir(t), port, g.PodIP("auth", "auth-1"), harness.HTTP)})
	g.Put(authService,
		harness.Ingress{Annotations: harness.Map{"auth-url": "http://auth.{ns}.svc.cluster.local$request_uri", "auth-cache-key": "$request_uri", "auth-cache-duration": "200 1h"}},
		variantIngress("reference", harness.Map{"auth-url": fmt.Sprint("http://", harness.ProxyIP, ":", port, "$request_uri")}))
	g.Start()
	outcomes := map[int]int{}
	for i, headers := range answers {
		g.Handle("auth", func(w http.ResponseWriter, r *http.Request) {
			harness.Reply{Status: map[bool]int{true: 401}[r.Header.Get("Authorization") == ""], Headers: headers}.ServeHTTP(w, r)
		})
		afterALogin := func(host string) (asked, status int) {
			url := fmt.Sprint("http://", host, "/", i)
			g.Get(url, "Authorization: right").Want(200)
			return len(g.Get(url, "Authorization: right").Want(200).Hits) - 1, g.Get(url).StatusCode
		}
		asked, status := afterALogin("{host}")
		if wantAsked, want := afterALogin("reference.{host}"); asked != wantAsked || status != want {
			t.Errorf("%q: the service was asked %d more times, and a stranger got %d; with NGINX's cache, %d and %d", headers, asked, status, wantAsked, want)
		}
		outcomes[status]++
	}
	if outcomes[200] == 0 || outcomes[401] == 0 {
		t.Errorf("the cases tell nothing apart: %v", outcomes)
	}
}

func TestAuthCallGoesByTheHostsProxySSL(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	verifying := func(secret string) harness.Map {
		return withProxySSL(harness.Map{
			"backend-protocol": "HTTP", "proxy-ssl-verify": "on", "proxy-ssl-secret": "{ns}/" + secret, "auth-url": "https://auth.{ns}.svc.cluster.local/",
		})
	}
	g.Apply(authService, proxySSLSecret, harness.Secret{Name: "other", Cert: proxySSLSecret.Cert, CA: harness.NewCA("other")},
		harness.Ingress{Annotations: verifying("identity")}, variantIngress("doubting", verifying("other")))
	if shown := g.Await(harness.Request{}, 200).Hit("auth").TLS.PeerCertificates; len(shown) == 0 || shown[0].Subject.CommonName != "proxy" {
		t.Errorf("the auth service was shown %d certificates", len(shown))
	}
	if answer := g.Get("http://doubting.{host}/").Want(500); len(answer.Hits) > 0 {
		t.Errorf("a service with a stranger's certificate was asked")
	}
}

func TestAuthURLNamesOnlyItsLiteralHost(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Outside("impostor", "login.{host}.svc.cluster.local", "absent.{host}.cluster.local")
	g.Outside("login", "login.{host}")
	g.Handle("login", harness.Reply{Status: 401}.ServeHTTP)
	g.Apply(authService, harness.Ingress{Annotations: harness.Map{"auth-url": "http://login.{host}/"}},
		variantIngress("absent", harness.Map{"auth-url": "http://absent.{host}/"}), variantIngress("short", harness.Map{"auth-url": "http://auth.{ns}.svc/"}))
	g.Get("/").Want(401)
	g.Get("http://absent.{host}/").Want(500)
	g.AwaitStderr("{ns}/short", "no search domain")
}

func TestClientCannotForgeAnAuthHeaderUnderAnotherSpelling(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"enable-underscores-in-headers": "true"})
	g.Put(authService, harness.Ingress{Annotations: withAuthURL(harness.Map{"auth-response-headers": "X-User, X-Role"})})
	g.Handle("auth", harness.Reply{Headers: []string{"X-User: ann"}}.ServeHTTP)
	g.Start().Get("/", "X_User: root", "x_role: admin", "X_Other: stays").
		WantSeen("app", "X-User", "ann").WantSeen("app", "X_User", "").WantSeen("app", "X_Role", "").WantSeen("app", "X_Other", "stays")
}
