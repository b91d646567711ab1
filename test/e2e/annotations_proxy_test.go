package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var proxyEffects = []annotationEffect{
	{
		covers:      "upstream-vhost connection-proxy-header",
		annotations: harness.Map{"upstream-vhost": "$service_name.internal", "connection-proxy-header": "keep-alive"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").WantSeen("app", "Host", "app.internal").WantSeen("app", "Connection", "keep-alive")
			n.Get(plainURL).WantSeen("app", "Host", "plain."+n.Host).WantSeen("app", "Connection", "")
		},
	},
	{
		covers:      "proxy-http-version",
		annotations: harness.Map{"proxy-http-version": "1.0"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			if got := n.Get("/").Hit("app").Proto; got != "HTTP/1.0" {
				t.Errorf("the backend was asked in %s", got)
			}
		},
	},
	{
		covers:      "service-upstream",
		annotations: harness.Map{"service-upstream": "true"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").WantPod("app-cluster-ip")
			n.Get(plainURL).WantPod("app-1")
		},
	},
	{
		covers:      "proxy-body-size",
		annotations: harness.Map{"proxy-body-size": "1500"},
		also:        []harness.Resource{variantIngress("spelt", harness.Map{"proxy-body-size": " 2Mi "})},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for size, status := range map[int]int{1500: 200, 1501: 413} {
				n.Do(harness.Request{Method: "POST", Body: make([]byte, size)}).Want(status)
				n.Do(harness.Request{Method: "POST", Stream: bytes.NewReader(make([]byte, size))}).Want(status)
			}
			n.Do(harness.Request{URL: "http://spelt.{host}/", Method: "POST", Body: make([]byte, 2<<20)}).Want(200)
		},
	},
	// In the three timeout tests the default is longer than the client's patience.
	{
		covers:      "proxy-read-timeout",
		annotations: harness.Map{"proxy-read-timeout": "1", "proxy-next-upstream-tries": "1"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Delay: time.Hour}.ServeHTTP)
			n.Get("/").Want(504)
		},
	},
	{
		covers:      "proxy-send-timeout",
		annotations: harness.Map{"proxy-send-timeout": "1s", "proxy-body-size": "8m"},
		prepare:     func(t *testing.T, n *harness.Tenant) { listenAsService(t, n, "app") },
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Do(harness.Request{Method: "POST", Body: make([]byte, 4<<20)}).Want(504)
		},
	},
	{
		covers:      "proxy-connect-timeout",
		annotations: harness.Map{"proxy-connect-timeout": "1", "proxy-next-upstream-tries": "1"},
		settings:    harness.Map{"proxy-connect-timeout": "60"},
		prepare:     func(t *testing.T, n *harness.Tenant) { blackHoleAsService(t, n, "app") },
		check:       func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) { n.Get("/").Want(504) },
	},
	{
		covers:      "proxy-next-upstream proxy-next-upstream-tries",
		annotations: harness.Map{"proxy-next-upstream": "error http_502"},
		also: []harness.Resource{
			harness.Service{Pods: harness.Pods("app", 6)},
			variantIngress("five", harness.Map{"proxy-next-upstream": "error http_502", "proxy-next-upstream-tries": "5"}),
		},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Status: 502}.ServeHTTP)
			for url, want := range map[string]int{plainURL: 1, "/": 3, "http://five.{host}/": 5} {
				if got := len(n.Get(url).Want(502).Hits); got != want {
					t.Errorf("%s was tried %d times, want %d", url, got, want)
				}
			}
		},
	},
	{
		covers:      "proxy-next-upstream-timeout",
		annotations: harness.Map{"proxy-next-upstream": "http_502", "proxy-next-upstream-tries": "6", "proxy-next-upstream-timeout": "1"},
		also:        []harness.Resource{harness.Service{Pods: harness.Pods("app", 6)}},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Status: 502, Delay: 400 * time.Millisecond}.ServeHTTP)
			if tries := len(n.Get("/").Want(502).Hits); tries > 3 {
				t.Errorf("%d tries of 0.4 s each began within 1 s", tries)
			}
		},
	},
	{
		covers:      "proxy-cookie-domain proxy-cookie-path",
		annotations: harness.Map{"proxy-cookie-domain": "app.internal public.test", "proxy-cookie-path": "/inner /outer"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Headers: []string{
				"Set-Cookie: a=/inner; Domain=app.internal; Path=/inner/x", "Set-Cookie: b=2; Domain=else.test; Path=/else",
			}}.ServeHTTP)
			n.Get("/").WantHeader("Set-Cookie", "a=/inner; Domain=public.test; Path=/outer/x, b=2; Domain=else.test; Path=/else")
		},
	},
	{
		covers:      "proxy-redirect-from proxy-redirect-to",
		annotations: harness.Map{"proxy-redirect-from": "http://app.internal/", "proxy-redirect-to": "https://public.test/base/"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Status: 302, Headers: []string{"Location: http://app.internal/login"}}.ServeHTTP)
			n.Get("/").WantHeader("Location", "https://public.test/base/login")
			n.Get(plainURL).WantHeader("Location", "http://app.internal/login")
		},
	},
	{
		covers:      "custom-headers",
		annotations: harness.Map{"custom-headers": "{ns}/headers"},
		settings:    harness.Map{"global-allowed-response-headers": "X-Team"},
		also: []harness.Resource{
			harness.ConfigMap{Name: "headers", Data: harness.Map{"X-Team": "red"}},
			harness.ConfigMap{Name: "unlisted", Data: harness.Map{"X-Other": "1"}},
			variantIngress("unlisted", harness.Map{"custom-headers": "{ns}/unlisted"}),
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Headers: []string{"X-Team: from-the-backend"}}.ServeHTTP)
			n.Get("/").WantHeader("X-Team", "red")
			n.Get("http://unlisted.{host}/").WantHeader("X-Other", "")
		},
	},
	{
		covers:      "custom-http-errors disable-proxy-intercept-errors",
		annotations: harness.Map{"custom-http-errors": "404,418", "default-backend": "errors"},
		also: []harness.Resource{
			harness.Service{Name: "errors"},
			variantIngress("off", harness.Map{"custom-http-errors": "404", "default-backend": "errors", "disable-proxy-intercept-errors": "true"}),
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for _, status := range []int{418, 404} {
				n.Handle("app", harness.Reply{Status: status}.ServeHTTP)
				n.Get("/").WantPod("errors-1").WantSeen("errors", "X-Code", fmt.Sprint(status))
			}
			n.Get("http://off.{host}/").Want(404).WantPod("app-1")
			n.Handle("app", harness.Reply{Status: 500}.ServeHTTP)
			n.Get("/").Want(500).WantPod("app-1")
		},
	},
	{
		covers:      "default-backend",
		annotations: harness.Map{"default-backend": "spare"},
		also:        []harness.Resource{harness.Service{Pods: []string{}}, harness.Service{Name: "spare"}},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").WantPod("spare-1")
			n.Get(plainURL).Want(503)
			n.Apply(harness.Service{})
			n.Get("/").WantPod("app-1")
		},
	},
	{
		covers:      "mirror-target mirror-host mirror-request-body",
		annotations: harness.Map{"mirror-target": "http://shadow.{ns}.svc.cluster.local$request_uri", "mirror-host": "shadow.test"},
		also: []harness.Resource{
			harness.Service{Name: "shadow"},
			variantIngress("bodiless", harness.Map{
				"mirror-target": "http://shadow.{ns}.svc.cluster.local$request_uri", "mirror-request-body": "off",
			}),
		},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Do(harness.Request{URL: "/whole?a=1", Method: "POST", Body: []byte("order")}).WantPod("app-1")
			if copied := awaitHit(t, n, "shadow", "/whole?a=1"); string(copied.Content) != "order" || copied.Host != "shadow.test" {
				t.Errorf("the mirror got %q for host %s", copied.Content, copied.Host)
			}
			n.Do(harness.Request{URL: "http://bodiless.{host}/bare", Method: "POST", Body: []byte("order")}).WantPod("app-1")
			if copied := awaitHit(t, n, "shadow", "/bare"); len(copied.Content) > 0 {
				t.Errorf("the mirror got the body %q", copied.Content)
			}
			if original := awaitHit(t, n, "app", "/bare"); string(original.Content) != "order" {
				t.Errorf("the backend got the body %q", original.Content)
			}
		},
	},
}

func awaitHit(t *testing.T, n *harness.Tenant, service, uri string) (found harness.Hit) {
	t.Helper()
	harness.Eventually(t, func() error {
		hits := n.Hits()
		i := slices.IndexFunc(hits, func(hit harness.Hit) bool { return hit.Service == service && hit.RequestURI == uri })
		if i < 0 {
			return fmt.Errorf("%s has had no request for %s", service, uri)
		}
		found = hits[i]
		return nil
	})
	return found
}
