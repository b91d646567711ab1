package e2e

import (
	"bytes"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var bufferingEffects = []annotationEffect{
	{
		covers:      "proxy-buffer-size",
		annotations: harness.Map{"proxy-buffer-size": "16k"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("app", harness.Reply{Headers: []string{"X-Big: " + strings.Repeat("x", 15000)}}.ServeHTTP)
			n.Get("/").Want(200)
			n.Handle("app", harness.Reply{Headers: []string{"X-Big: " + strings.Repeat("x", 30000)}}.ServeHTTP)
			n.Get("/").Want(502)
			n.Get(plainURL).Want(200)
		},
	},
	{
		covers:      "proxy-buffering",
		annotations: harness.Map{"proxy-buffering": "on"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			wantAbsorbed(t, n, "/", true)
			wantAbsorbed(t, n, plainURL, false)
		},
	},
	{
		covers:      "proxy-max-temp-file-size proxy-buffers-number",
		annotations: harness.Map{"proxy-buffering": "on", "proxy-max-temp-file-size": "0", "proxy-buffer-size": "64k"},
		also: []harness.Resource{variantIngress("many", harness.Map{
			"proxy-buffering": "on", "proxy-max-temp-file-size": "0", "proxy-buffer-size": "64k", "proxy-buffers-number": "64",
		})},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			wantAbsorbed(t, n, "/", false)
			wantAbsorbed(t, n, "http://many.{host}/", true)
		},
	},
	{
		covers:      "proxy-busy-buffers-size",
		annotations: harness.Map{"proxy-buffering": "on", "proxy-buffer-size": "16k", "proxy-busy-buffers-size": "48k"},
		also: []harness.Resource{
			variantIngress("tiny", harness.Map{"proxy-buffering": "on", "proxy-busy-buffers-size": "1k"}),
			variantIngress("huge", harness.Map{"proxy-buffering": "on", "proxy-busy-buffers-size": "64m"}),
		},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			// Traffic shows only that sizes which NGINX would refuse do no harm; the rest is tuning.
			n.Handle("app", harness.Reply{Padding: 1 << 20}.ServeHTTP)
			for _, url := range []string{"/", "http://tiny.{host}/", "http://huge.{host}/"} {
				if size := len(n.Get(url).WantPod("app-1").Text); size < 1<<20 {
					t.Errorf("%s: only %d bytes came", url, size)
				}
			}
			if !regexp.MustCompile(`proxy_busy_buffers_size +(48k|49152);`).MatchString(g.Conf()) {
				t.Error("NGINX was not given the size")
			}
		},
	},
	{
		covers:      "proxy-request-buffering",
		annotations: harness.Map{"proxy-request-buffering": "off"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			// Only a proxy that has waited for the whole body can tell the backend its length.
			const size = 100_000
			for url, want := range map[string]int64{"/": -1, plainURL: size} {
				hit := n.Do(harness.Request{URL: url, Method: "POST", Stream: bytes.NewReader(make([]byte, size))}).Hit("app")
				if hit.ContentLength != want || len(hit.Content) != size {
					t.Errorf("%s: the backend got %d bytes announced as %d, want %d", url, len(hit.Content), hit.ContentLength, want)
				}
			}
		},
	},
	{
		covers:      "client-body-buffer-size",
		annotations: harness.Map{"client-body-buffer-size": "256k"},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			n.Do(harness.Request{URL: "/in-memory-{ns}", Method: "POST", Body: make([]byte, 100_000)}).Want(200)
			n.Do(harness.Request{URL: plainURL + "on-disk-{ns}", Method: "POST", Body: make([]byte, 100_000)}).Want(200)
			n.AwaitStderr("buffered to a temporary file", "/on-disk-{ns}")
			if strings.Contains(g.Stderr(), n.Expand("/in-memory-{ns}")) {
				t.Error("a body that fits the buffer went to a file")
			}
		},
	},
}

// wantAbsorbed checks whether a backend can finish a large answer while the client reads none of it.
func wantAbsorbed(t *testing.T, n *harness.Tenant, url string, want bool) {
	t.Helper()
	limit := time.Second
	if want {
		limit = harness.Patience / 2
	}
	finished := make(chan bool, 1)
	n.Handle("app", func(w http.ResponseWriter, _ *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(limit))
		_, err := w.Write(make([]byte, 3<<20))
		finished <- err == nil
	})
	request := harness.Request{URL: url}
	answer, err := n.Connect(request).Open(t.Context(), request)
	harness.Check(t, err)
	defer answer.Body.Close()
	if got := awaitValue(t, "the backend to stop writing", finished); got != want {
		t.Errorf("%s: the proxy took the whole answer: %t, want %t", url, got, want)
	}
}
