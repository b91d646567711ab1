package e2e

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// newBalancer sends the callback to the second replica and other paths to the first, or the other way round once swapped.
func newBalancer(t *testing.T, swapped *atomic.Bool, first, second *harness.Genkan) *httptest.Server {
	t.Helper()
	to := func(g *harness.Genkan) http.Handler {
		return &httputil.ReverseProxy{
			Director: func(r *http.Request) { r.URL.Scheme, r.URL.Host = "https", r.Host },
			Transport: &http.Transport{
				TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true,
				DialContext: func(context.Context, string, string) (net.Conn, error) { return g.Dial(harness.Request{}, g.HTTPSPort) },
			},
		}
	}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		replica := first
		if (r.URL.Path == "/_genkan/callback") != swapped.Load() {
			replica = second
		}
		to(replica).ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

// This serves the example of docs/sign-in.md.
func TestBrowserSignsInAcrossReplicasRefreshesAndSignsOut(t *testing.T) {
	t.Parallel()
	p, first := newProvider(t), harness.NewInCluster(t).Configure(harness.Map{"allow-local-addresses": "true"})
	example := readExample(t, "sign-in.md", "Example").withIssuer(p.mock.Issuer()).edited("ingressClassName: nginx", "ingressClassName: "+first.Class).
		edited("client-id: shop", "client-id: "+p.mock.ClientID).edited("what-the-provider-gave-you", p.mock.ClientSecret)
	first.Put(issuerCA, harness.Secret{Name: "shop-tls", Cert: harness.CA.Issue("shop", first.Host)}, harness.Service{Name: "web"})
	first.Put(append(example.objects("Secret"), example.objects("Ingress")...)...)
	first.Handle("web", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<!doctype html><link rel=icon href="data:,"><h1>%s</h1><a href="/_genkan/sign-out">Sign out</a>`, r.Header.Get("X-Email"))
	})
	second := first.Start().Replica().Start()
	var swapped atomic.Bool
	balancer := newBalancer(t, &swapped, first, second)
	browser := harness.NewBrowser(t, chromedp.IgnoreCertErrors, chromedp.Flag("host-resolver-rules", "MAP "+first.Host+" "+balancer.Listener.Addr().String()))
	page := first.Expand(site + "/orders?id=7")
	open := func() {
		t.Helper()
		status := browser.Load(chromedp.Navigate(page))
		if at, shown := harness.Evaluate[string](browser, "location.href + document.cookie"), browser.Texts("body"); status != 200 || at != page || !strings.Contains(shown[0], "jane.doe@example.com") {
			t.Fatalf("the browser got %d at %s: %s", status, at, shown)
		}
	}
	signIns := func() (count int) {
		p.change(func() { count = len(p.mock.SessionStore.Store) })
		return count
	}

	p.expireSoon()
	open()
	first.AwaitStdout("GET /orders?id=7", " 302 ")
	second.AwaitStdout("GET /_genkan/callback HTTP")

	swapped.Store(true)
	awaitExpiry(t)
	open()
	second.AwaitStdout("GET /orders?id=7", " 200 ")

	swapped.Store(false)
	first.Stop()
	first.Start()
	open()
	if signIns() != 1 || p.refreshes.Load() != 1 {
		t.Errorf("the provider has seen %d sign-ins and %d refreshes", signIns(), p.refreshes.Load())
	}

	browser.Load(chromedp.Click(chromedp.CSS("a")))
	if shown := browser.Texts("body"); shown[0] != "signed out of "+p.mock.ClientID {
		t.Errorf("the browser shows %q", shown)
	}
	if open(); signIns() != 2 {
		t.Error("the session has outlived the sign-out")
	}
}
