package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversFlags(TestHTTP3ServesAndAdvertises, "enable-http3")

const altSvc = `h3=":443"; ma=86400`

// overHTTP3 is a request to a host, or to a host and a path.
func overHTTP3(target string, headers ...string) harness.Request {
	return harness.Request{URL: "https://" + target, Headers: headers, H3: true}
}

// newWithHTTP3 prepares a Genkan for a parallel test, which it skips on an NGINX without HTTP/3.
func newWithHTTP3(t *testing.T) *harness.Genkan {
	t.Helper()
	harness.NeedHTTP3(t)
	t.Parallel()
	return harness.New(t)
}

func TestHTTP3ServesAndAdvertises(t *testing.T) {
	g := newWithHTTP3(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
	g.Put(harness.Ingress{TLS: "site"}, harness.Route{Hostnames: []string{"route.{host}"}},
		variantIngress("lean", harness.Map{"proxy-buffer-size": "16k"}), variantIngress("named", harness.Map{"proxy-buffering": "on"}),
		variantIngress("moved", harness.Map{"permanent-redirect": "https://else.test/"}), variantIngress("denied", harness.Map{"denylist-source-range": "0.0.0.0/0"}),
		variantIngress("compiled", harness.Map{"configuration-snippet": `more_set_headers "Alt-Svc: clear";`}),
		harness.Ingress{Name: "own", Hosts: []string{"own.{host}"}, Paths: []string{"Prefix /own own"}})
	g.Handle("own", harness.Reply{Headers: []string{`Alt-Svc: h2="else.test:443"`}}.ServeHTTP)
	g.Start("--enable-http3", "--enable-metrics")

	wantAdvertised := func() {
		t.Helper()
		for _, r := range []harness.Request{{}, {H2: true}, {H3: true}} {
			send := func(target string) *harness.Response {
				r.URL = "https://" + target
				return g.Do(r)
			}
			for target, status := range map[string]int{
				"{host}": 200, "route.{host}": 200, "lean.{host}": 200, "named.{host}": 200, "moved.{host}": 301, "denied.{host}": 403, "own.{host}/other": 404,
			} {
				send(target).Want(status).WantHeader("Alt-Svc", altSvc)
			}
			send("{host}:8443").WantHeader("Alt-Svc", `h3=":8443"; ma=86400`).WantHeader("Strict-Transport-Security", "max-age=31536000; includeSubDomains")
			send("own.{host}/own").WantHeader("Alt-Svc", `h2="else.test:443"`)
			send("compiled.{host}").WantHeader("Alt-Svc", "clear")
		}
		g.Get("http://lean.{host}/").Want(200).WantHeader("Alt-Svc", "")
	}
	wantAdvertised()
	for host, certificate := range map[string]string{"{host}": "site", "route.{host}": "gateway-tls"} {
		if answer := g.Do(overHTTP3(host + "/logged")); answer.ProtoMajor != 3 || answer.Certificate() != certificate {
			t.Errorf("%s came over %s with the certificate %q", answer, answer.Proto, answer.Certificate())
		}
	}
	g.AwaitStdout(harness.ClientIP, `"GET /logged HTTP/3.0" 200`, "{ns}-app-80")
	g.Do(harness.Request{URL: "https://lean.{host}/", H3: true, From: "2001:db8::7", Method: http.MethodPut}).WantSeen("app", "X-Real-IP", "2001:db8::7")
	counted := awaitMetrics(t, g, g.Tenant, totals{"requests namespace={ns} method=PUT status=200": 1})
	if sent := counted.histogram(t, g.Expand("bytes_sent namespace={ns} method=PUT")).GetSampleSum(); sent < 50 || sent > 500 {
		t.Errorf("a short answer counts as %v bytes", sent)
	}
	wantLines(t, g.Tenant, runGenkan(t, "explain", "--runtime-dir="+g.RuntimeDir, g.Expand("https://route.{host}/")), `HTTP/3 on, .*h3=":443"`)

	// With raw snippets, requests take other ways through NGINX.
	g.Apply(variantIngress("raw", harness.Map{"configuration-snippet": "add_header Alt-Svc clear;" + forceRaw}),
		variantIngress("server", harness.Map{"server-snippet": `location = /host { return 200 $http_host; }` + forceRaw}))
	g.Await(harness.Request{URL: "https://server.{host}/host"}, 200)
	wantAdvertised()
	g.Do(overHTTP3("raw.{host}")).Want(200).WantHeader("Alt-Svc", "clear")
	if got := g.Do(overHTTP3("server.{host}:8443/host")).WantHeader("Alt-Svc", `h3=":8443"; ma=86400`); got.Text != g.Expand("server.{host}:8443") {
		t.Errorf("a snippet's $http_host is %q", got.Text)
	}
}

func TestHTTP3RequestsLookLikeThoseOfHTTP2(t *testing.T) {
	g := newWithHTTP3(t).Start("--enable-http3")
	subtest := func(name string, test func(t *testing.T, n *harness.Tenant)) {
		t.Run(name, func(t *testing.T) { test(t, g.NewTenant(t)) })
	}

	subtest("host and port", func(_ *testing.T, n *harness.Tenant) {
		n.Apply(authService, harness.Ingress{Annotations: withAuthURL(harness.Map{"auth-signin": "https://login.test/start"})})
		host := "W" + strings.ToUpper(n.Host) + ":8443"
		n.Apply(harness.Ingress{Name: "upper", Hosts: []string{"w{host}"}})
		n.Do(overHTTP3(host)).WantSeen("app", "Host", host).WantSeen("app", "X-Forwarded-Host", host).
			WantSeen("app", "X-Forwarded-Port", "443").WantSeen("app", "X-Forwarded-Proto", "https")
		n.Do(overHTTP3("{host}:8443/a")).WantSeen("auth", "X-Original-URL", n.Expand("https://{host}:8443/a"))
		n.Handle("auth", harness.Reply{Status: 401}.ServeHTTP)
		n.Do(overHTTP3("{host}:8443/a")).WantHeader("Location", n.Expand("https://login.test/start?rd=https://{host}:8443%2Fa")).
			WantHeader("Alt-Svc", `h3=":8443"; ma=86400`)
	})

	subtest("cookies in several fields", func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{}, harness.Ingress{Name: "canary", Paths: []string{"Prefix / beta"}, Annotations: harness.Map{"canary": "true", "canary-by-cookie": "beta"}})
		n.Do(overHTTP3("{host}", "Cookie: a=1", "Cookie: beta=always")).WantSeen("beta", "Cookie", "a=1; beta=always")
	})

	subtest("bodies without a length", func(t *testing.T, n *harness.Tenant) {
		n.Apply(authService, harness.Service{Name: "shadow"}, harness.Ingress{Annotations: withAuthURL(harness.Map{"proxy-body-size": "300k"})},
			variantIngress("streamed", harness.Map{"proxy-body-size": "1m", "proxy-request-buffering": "off"}),
			harness.Route{Hostnames: []string{"mirrored.{host}"}, Rules: `[{backendRefs: [{name: app, port: 80}],
				filters: [{type: RequestMirror, requestMirror: {backendRef: {name: shadow, port: 80}}}]}]`})
		post := func(host string, size int) *harness.Response {
			r := overHTTP3(host)
			r.Method, r.Stream = http.MethodPost, bytes.NewReader(make([]byte, size))
			return n.Do(r)
		}
		for host, limit := range map[string]int{"{host}": 300 << 10, "streamed.{host}": 1 << 20} {
			if got := len(post(host, limit).Want(200).Hit("app").Content); got != limit {
				t.Errorf("the backend of %s got %d bytes of %d", host, got, limit)
			}
		}
		post("{host}", 300<<10+1).Want(413)
		post("streamed.{host}", 1<<20+1).Want(413)
		post("mirrored.{host}", 100<<10).Want(200)
		harness.Eventually(t, func() error {
			for _, hit := range n.Hits() {
				if hit.Service == "shadow" && len(hit.Content) == 100<<10 {
					return nil
				}
			}
			return errors.New("the mirror lacks the body")
		})
	})

	subtest("a large page for any error", func(t *testing.T, n *harness.Tenant) {
		n.Apply(harness.Service{Name: "errors"}, harness.Ingress{Annotations: harness.Map{"custom-http-errors": "418", "default-backend": "errors"}})
		n.Handle("app", harness.Reply{Status: 418}.ServeHTTP)
		n.Handle("errors", harness.Reply{Padding: 1 << 20}.ServeHTTP)
		if page := n.Do(overHTTP3("{host}")).WantPod("errors-1").Text; strings.Count(page, "x") != 1<<20 {
			t.Errorf("the page has %d bytes", len(page))
		}
	})

	subtest("an error page does not wait for a refused body", func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Service{Name: "errors"},
			harness.Ingress{Annotations: harness.Map{"custom-http-errors": "403", "default-backend": "errors", "denylist-source-range": "0.0.0.0/0"}})
		endless, writer := io.Pipe()
		defer writer.Close()
		r := overHTTP3("{host}")
		r.Method, r.Stream = http.MethodPost, io.MultiReader(strings.NewReader("the start"), endless)
		n.Do(r).WantPod("errors-1")
	})

	subtest("a response that breaks off", func(t *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Annotations: harness.Map{"proxy-buffering": "on"}})
		n.Handle("app", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "the first half")
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		})
		wantNoAnswer(t, n, overHTTP3("{host}"), "the backend has not finished it")
	})

	subtest("a client that leaves during external auth", func(t *testing.T, n *harness.Tenant) {
		n.Apply(authService, harness.Ingress{Annotations: withAuthURL(nil)})
		ctx, leave := context.WithCancel(t.Context())
		ended := make(chan struct{})
		n.Handle("auth", func(_ http.ResponseWriter, r *http.Request) {
			leave()
			<-r.Context().Done()
			close(ended)
		})
		r := overHTTP3("{host}")
		if answer, err := n.Connect(r).Open(ctx, r); err == nil {
			_, _ = io.Copy(io.Discard, answer.Body)
			answer.Body.Close()
		}
		awaitClosed(t, ended, "the call to the auth service goes on")
	})
}

func awaitClosed(t *testing.T, done <-chan struct{}, complaint string) {
	t.Helper()
	harness.Eventually(t, func() error {
		select {
		case <-done:
			return nil
		default:
			return errors.New(complaint)
		}
	})
}
