package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	_ = coversKeyEffects(TestRouteDefaultsApplyWithoutAReload, routeDefaultEffects)
	_ = coversKeys(TestServiceUpstreamKey, "service-upstream")
	_ = coversKeyEffects(TestRouteDefaultsThatNeedAProfile, profileDefaultEffects)
)

func TestRouteDefaultsApplyWithoutAReload(t *testing.T) {
	t.Parallel()
	runKeyEffectsWithoutReload(t, routeDefaultEffects)
}

func runKeyEffectsWithoutReload(t *testing.T, effects []keyEffect) {
	t.Helper()
	g := startForKeys(t)
	for _, effect := range effects {
		workers := g.Workers()
		if effect.run(t, g); !slices.Equal(g.Workers(), workers) {
			t.Errorf("NGINX reloaded for %v", effect.settings)
		}
	}
}

// The harness's Sync waits for a pod's address, which this key keeps from NGINX.
func TestServiceUpstreamKey(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{})
	g.Start().NoReload(func() {
		g.Configure(harness.Map{"service-upstream": "true"})
		g.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Pod() == "app-cluster-ip" })
	})
}

func TestRouteDefaultsThatNeedAProfile(t *testing.T) {
	t.Parallel()
	runKeyEffects(t, profileDefaultEffects, "--default-backend-service={ns}/errors")
}

var routeDefaultEffects = []keyEffect{
	{
		settings: harness.Map{"proxy-body-size": "200k", "client-body-buffer-size": "128k", "proxy-buffer-size": "16k"},
		also:     []harness.Resource{variantIngress("own", harness.Map{"proxy-body-size": "4m"})},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			n.Handle("app", harness.Reply{Headers: []string{"X-Big: " + strings.Repeat("x", 15000)}}.ServeHTTP)
			n.Do(harness.Request{URL: "/in-memory", Method: "POST", Body: make([]byte, 100<<10)}).Want(200)
			n.Do(harness.Request{URL: "/on-disk", Method: "POST", Body: make([]byte, 200<<10)}).Want(200)
			n.Do(harness.Request{Method: "POST", Body: make([]byte, 200<<10+1)}).Want(413)
			n.Do(harness.Request{URL: "http://own.{host}/", Method: "POST", Body: make([]byte, 300<<10)}).Want(200)
			n.AwaitStderr("buffered to a temporary file", "/on-disk")
			if strings.Contains(g.Stderr(), "/in-memory") {
				t.Error("a body that fits the buffer went to a file")
			}
		},
	},
	{
		settings: harness.Map{"proxy-http-version": "1.0"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			if got := n.Get("/").Hit("app").Proto; got != "HTTP/1.0" {
				t.Errorf("the backend was asked in %s", got)
			}
		},
	},
	{
		// The defaults of the last two are longer than the client's patience.
		settings: harness.Map{"proxy-connect-timeout": "200ms", "proxy-read-timeout": "200ms", "proxy-send-timeout": "200ms"},
		with:     harness.Map{"proxy-body-size": "8m", "proxy-next-upstream-tries": "1"},
		paths:    []string{"Prefix /connect full", "Prefix /send deaf", "Prefix /read app"},
		prepare: func(t *testing.T, n *harness.Tenant) {
			blackHoleAsService(t, n, "full")
			listenAsService(t, n, "deaf")
		},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Delay: time.Hour}.ServeHTTP)
			n.Get("/read").Want(504)
			n.Do(harness.Request{URL: "/send", Method: "POST", Body: make([]byte, 4<<20)}).Want(504)
			n.Get("/connect").Want(504)
			if line := n.AwaitStdout("GET /connect"); strings.Contains(line, " 5.00") {
				t.Errorf("connecting took the default 5 s: %s", line)
			}
		},
	},
	{
		settings: harness.Map{"proxy-request-buffering": "off"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			if hit := n.Do(harness.Request{Method: "POST", Stream: bytes.NewReader(make([]byte, 100_000))}).Hit("app"); hit.ContentLength != -1 {
				t.Error("the proxy waited for the whole body")
			}
		},
	},
	{
		settings: harness.Map{"proxy-buffering": "on"},
		check:    func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) { wantAbsorbed(t, n, "/", true) },
	},
	{
		settings: harness.Map{"limit-rate": "1", "limit-rate-after": "100"},
		with:     harness.Map{"proxy-buffering": "on"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Padding: 400_000}.ServeHTTP)
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			defer cancel()
			answer, err := n.Connect(harness.Request{}).Open(ctx, harness.Request{})
			harness.Check(t, err)
			defer answer.Body.Close()
			_, err = io.CopyN(io.Discard, answer.Body, 95<<10) // at 1 KiB a second this would outlast the client's patience
			harness.Check(t, err)
			time.AfterFunc(500*time.Millisecond, cancel)
			if size, _ := io.Copy(io.Discard, answer.Body); size > 100_000 {
				t.Errorf("%d more bytes came at once", size)
			}
		},
	},
	{
		settings: harness.Map{"proxy-next-upstream": "error timeout http_502", "proxy-next-upstream-tries": "5"},
		also:     []harness.Resource{harness.Service{Pods: harness.Pods("app", 6)}},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Status: 502}.ServeHTTP)
			if got := len(n.Get("/").Want(502).Hits); got != 5 {
				t.Errorf("the request was tried %d times", got)
			}
		},
	},
	{
		settings: harness.Map{
			"proxy-cookie-domain": "app.internal public.test", "proxy-cookie-path": "/inner /outer",
			"proxy-redirect-from": "http://app.internal/", "proxy-redirect-to": "https://public.test/",
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Status: 302, Headers: []string{
				"Location: http://app.internal/login", "Set-Cookie: a=1; Domain=app.internal; Path=/inner/x",
			}}.ServeHTTP)
			n.Get("/").WantHeader("Location", "https://public.test/login").WantHeader("Set-Cookie", "a=1; Domain=public.test; Path=/outer/x")
		},
	},
	{
		settings: harness.Map{"ssl-redirect": "false", "relative-redirects": "true"},
		paths:    []string{"ImplementationSpecific /docs/ app"},
		also:     []harness.Resource{harness.Ingress{Name: "secure", Hosts: []string{"secure.{host}"}, TLS: "secure"}},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("http://secure.{host}/").Want(200)
			n.Get("/docs").Want(301).WantHeader("Location", "/docs/")
		},
	},
	{
		settings: harness.Map{
			"force-ssl-redirect": "true", "preserve-trailing-slash": "true", "use-port-in-redirects": "true",
			"http-redirect-code": "301", "no-tls-redirect-locations": "/plain,/clear",
		},
		paths: []string{"Prefix / app", "Prefix /clear app"},
		check: func(_ *testing.T, n *harness.Tenant, g *harness.Genkan) {
			n.Get("/a/").Want(301).WantHeader("Location", n.Expand(fmt.Sprintf("https://{host}:%d/a/", g.HTTPSPort)))
			n.Get("/clear/a").Want(200)
		},
	},
	{
		settings: harness.Map{"whitelist-source-range": "192.0.2.0/24", "denylist-source-range": "192.0.2.66"},
		also:     []harness.Resource{variantIngress("own", harness.Map{"whitelist-source-range": "198.51.100.0/24"})},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for from, status := range map[string]int{"192.0.2.10": 200, "192.0.2.66": 403, "198.51.100.7": 403} {
				n.Do(harness.Request{From: from}).Want(status)
			}
			n.Do(harness.Request{URL: "http://own.{host}/", From: "198.51.100.7"}).Want(200)
		},
	},
	{
		settings: harness.Map{"load-balance": "ewma"},
		also:     []harness.Resource{harness.Service{Pods: []string{"slow", "quick"}}},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("slow", harness.Reply{Delay: 500 * time.Millisecond}.ServeHTTP)
			if pods := podsAnswering(n, 20, harness.Request{}); pods["slow"] > 6 {
				t.Errorf("the slow pod was not spared: %v", pods)
			}
		},
	},
	{
		settings: harness.Map{"enable-access-log-for-default-backend": "true"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("http://unknown.{host}/lost-{ns}").Want(404)
			n.AwaitStdout("/lost-{ns}", " 404 ")
		},
	},
	{
		settings:    harness.Map{"max-buffer-size": "16k"},
		annotations: harness.Map{"proxy-buffer-size": "128k"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for size, status := range map[int]int{15000: 200, 30000: 502} {
				n.Handle("app", harness.Reply{Headers: []string{"X-Big: " + strings.Repeat("x", size)}}.ServeHTTP)
				n.Get("/").Want(status)
			}
			n.AwaitStderr("{ns}/web", "max-buffer-size")
		},
	},
}

var profileDefaultEffects = []keyEffect{
	{
		settings: harness.Map{"retry-non-idempotent": "true", "proxy-next-upstream-timeout": "1"},
		with:     harness.Map{"proxy-next-upstream": "http_502", "proxy-next-upstream-tries": "6"},
		also:     []harness.Resource{harness.Service{Pods: harness.Pods("app", 6)}},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Status: 502}.ServeHTTP)
			if tries := len(n.Do(harness.Request{Method: "POST", Body: []byte("order")}).Hits); tries < 2 {
				t.Error("the POST was not retried")
			}
			n.Handle("app", harness.Reply{Status: 502, Delay: 400 * time.Millisecond}.ServeHTTP)
			if tries := len(n.Get("/").Hits); tries > 3 {
				t.Errorf("%d tries of 0.4 s each began within 1 s", tries)
			}
		},
	},
	{
		settings: harness.Map{"proxy-max-temp-file-size": "0", "proxy-buffers-number": "64"},
		with:     harness.Map{"proxy-buffering": "on", "proxy-buffer-size": "64k"},
		also:     []harness.Resource{variantIngress("few", harness.Map{"proxy-buffers-number": "4"})},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			wantAbsorbed(t, n, "/", true)
			wantAbsorbed(t, n, "http://few.{host}/", false)
		},
	},
	{
		settings: harness.Map{"custom-http-errors": "404,418"},
		check: func(_ *testing.T, n *harness.Tenant, g *harness.Genkan) {
			g.Apply(harness.Service{Name: "errors"})
			n.Handle("app", harness.Reply{Status: 418}.ServeHTTP)
			g.Get("http://"+n.Host+"/").WantPod("errors-1").WantSeen("errors", "X-Code", "418")
		},
	},
	{
		settings: harness.Map{"disable-proxy-intercept-errors": "true"},
		with:     harness.Map{"custom-http-errors": "404,418"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Status: http.StatusTeapot}.ServeHTTP)
			n.Get("/").Want(418).WantPod("app-1")
		},
	},
	{
		settings:    harness.Map{"proxy-ssl-location-only": "true"},
		annotations: withProxySSL(harness.Map{"proxy-ssl-secret": "{ns}/identity"}),
		also: []harness.Resource{
			proxySSLSecret, harness.Service{Speaks: harness.TLS},
			harness.Ingress{Name: "neighbour", Paths: []string{"Prefix /next app"}, Annotations: harness.Map{"backend-protocol": "HTTPS"}},
		},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			presents := func(url string) bool { return len(n.Get(url).Hit("app").TLS.PeerCertificates) > 0 }
			if !presents("/") || presents("/next") {
				t.Error("the client certificate is not that of its own Ingress alone")
			}
			g.Configure(nil).Sync()
			if !presents("/next") {
				t.Error("by default the client certificate does not spread to the host")
			}
		},
	},
}
