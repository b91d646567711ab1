package e2e

import (
	"bufio"
	"crypto/tls"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// headerOf answers with a header of this many bytes, by which a test can tell the size of the buffer.
func headerOf(size int) http.HandlerFunc {
	return harness.Reply{Headers: []string{"X-Big: " + strings.Repeat("x", size)}}.ServeHTTP
}

func TestResponseBufferIsLargeUnlessChosen(t *testing.T) {
	t.Parallel()
	released := "--template=" + filepath.Join(harness.Root(), "test/e2e/testdata/format-1/nginx.tmpl")
	for name, flags := range map[string][]string{"built-in template": nil, "released template": {released}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
			routes := []struct {
				name              string
				annotations       harness.Map
				request, upgraded int
			}{
				{"plain", nil, 200, 502},
				{"cors", harness.Map{"enable-cors": "true"}, 200, 502},
				{"rare", harness.Map{"proxy-next-upstream": "error http_429"}, 200, 502},
				{"small", harness.Map{"proxy-buffer-size": "4k"}, 502, 502},
				{"large", harness.Map{"proxy-buffer-size": "64k"}, 200, 200},
				{"buffered", harness.Map{"proxy-buffering": "on"}, 502, 502},
				{"raw", harness.Map{"configuration-snippet": "proxy_busy_buffers_size 8k;"}, 502, 502},
				{"raw-server", harness.Map{"server-snippet": "proxy_temp_file_write_size 8k;"}, 502, 502},
			}
			for _, route := range routes {
				g.Put(variantIngress(route.name, route.annotations))
			}
			g.Start(flags...)
			for _, route := range routes {
				url := "http://" + route.name + ".{host}/"
				g.Handle("app", headerOf(3000))
				g.Get(url).Want(200)
				g.Get(url, "Upgrade: example").Want(200)
				g.Handle("app", headerOf(40_000))
				g.Get(url).Want(route.request)
				g.Get(url, "Upgrade: example").Want(route.upgraded)
			}
		})
	}
}

func TestDefaultBuffersHoldNothingBack(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{TLS: "site"})
	g.Start()

	read := make(chan struct{})
	g.Handle("app", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte("data: first\n"))
		_ = http.NewResponseController(w).Flush()
		select {
		case <-read:
		case <-r.Context().Done():
		}
	})
	for _, h2 := range []bool{false, true} {
		request := harness.Request{URL: "https://{host}/", H2: h2}
		answer, err := g.Connect(request).Open(t.Context(), request)
		harness.Check(t, err)
		if line, err := bufio.NewReader(answer.Body).ReadString('\n'); line != "data: first\n" {
			t.Errorf("the first event is %q: %v", line, err)
		}
		read <- struct{}{}
		harness.Check(t, answer.Body.Close())
	}

	largestRecord := func() int {
		g.Handle("app", harness.Reply{Padding: 500_000}.ServeHTTP)
		raw := &recordSizes{Conn: dialPort(t, g.Tenant, harness.Request{}, g.HTTPSPort)}
		awaitClose(t, tls.Client(raw, &tls.Config{InsecureSkipVerify: true, ServerName: g.Host}), g.Expand("GET / HTTP/1.0\r\nHost: {host}\r\n\r\n"))
		return raw.largest()
	}
	const firstWindow = 10 * 1340
	if size := largestRecord(); size < 8<<10 || size > firstWindow {
		t.Errorf("the largest record has %d bytes", size)
	}

	workers := g.Workers()
	g.Configure(harness.Map{"proxy-buffer-size": "4k", "ssl-buffer-size": "4k"}).AwaitReload(workers)
	g.Sync()
	if size := largestRecord(); size > 4<<10+100 {
		t.Errorf("under the ConfigMap's own size, the largest record has %d bytes", size)
	}
	g.Handle("app", headerOf(5000))
	g.Get("https://{host}/").Want(502)
}
