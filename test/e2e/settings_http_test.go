package e2e

import (
	"compress/gzip"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversKeyEffects(TestHTTPKeys, httpKeyEffects)

func TestHTTPKeys(t *testing.T) {
	t.Parallel()
	runKeyEffects(t, httpKeyEffects)
}

// dialPort opens a connection that closes with the test.
func dialPort(t *testing.T, n *harness.Tenant, r harness.Request, port int) harness.PatientConn {
	t.Helper()
	conn, err := n.Dial(r, port)
	harness.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// awaitClose sends text, and returns all that comes until Genkan closes the connection.
func awaitClose(t *testing.T, conn net.Conn, text string) string {
	t.Helper()
	_, err := io.WriteString(conn, text)
	harness.Check(t, err)
	answer, err := io.ReadAll(conn)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the connection is still open after %q", text)
	}
	return string(answer)
}

// backendConnections counts the connections that some requests take to the Service "app".
func backendConnections(n *harness.Tenant, requests int) int {
	sources := map[string]bool{}
	for range requests {
		sources[n.Get("/").Hit("app").RemoteAddr] = true
	}
	return len(sources)
}

// wantEncoding has the backend answer with a type and a size, and checks how that reaches a client that takes any encoding.
func wantEncoding(n *harness.Tenant, contentType string, size int, want string, headers ...string) *harness.Response {
	n.Handle("app", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Content-Length", fmt.Sprint(size))
		_, _ = io.WriteString(w, strings.Repeat("x", size))
	})
	return n.Get("/", append(headers, "Accept-Encoding: gzip, br")...).WantHeader("Content-Encoding", want)
}

var httpKeyEffects = []keyEffect{
	{
		// Each default is longer than the client's patience.
		settings: harness.Map{"keep-alive": "300ms", "client-header-timeout": "1", "client-body-timeout": "300ms"},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			for _, text := range []string{"GET / HTTP/1.1\r\nHost: {host}\r\n\r\n", "GET / HTTP/1.1\r\nHo", "POST / HTTP/1.1\r\nHost: {host}\r\nContent-Length: 9\r\n\r\nhalf"} {
				awaitClose(t, dialPort(t, n, harness.Request{}, g.HTTPPort), n.Expand(text))
			}
		},
	},
	{
		settings: harness.Map{
			"keep-alive-requests": "2", "client-header-buffer-size": "20k", "large-client-header-buffers": "1 1k",
			"enable-underscores-in-headers": "true", "generate-request-id": "false", "proxy-add-original-uri-header": "true",
			"hide-headers": "X-Powered-By, X-Runtime", "server-tokens": "true", "upstream-keepalive-requests": "2", "use-http2": "false",
		},
		tls: true,
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			if got := backendConnections(n, 6); got != 3 {
				t.Errorf("6 requests took %d connections to the backend", got)
			}
			if conn := n.Connect(harness.Request{}); conn.Get("/").Close || !conn.Get("/").Close {
				t.Error("the client's connection did not end with its second request")
			}
			n.Get("/", "X-Big: "+strings.Repeat("x", 15000)).Want(200)
			n.Get("/", "X-Big: "+strings.Repeat("x", 15000), "X-More: "+strings.Repeat("x", 7000)).Want(400)

			n.Handle("app", harness.Reply{Headers: []string{"X-Powered-By: PHP", "X-Runtime: 1", "X-Kept: 1", "Server: inner"}}.ServeHTTP)
			answer := n.Get("/a?b", "With_Underscore: 1").WantHeader("X-Powered-By", "").WantHeader("X-Runtime", "").WantHeader("X-Kept", "1").
				WantSeen("app", "With_Underscore", "1").WantSeen("app", "X-Request-ID", "").WantSeen("app", "X-Original-URI", "/a?b")
			if server := answer.Header.Get("Server"); !strings.HasPrefix(server, "nginx/1.") {
				t.Errorf("the Server header is %q", server)
			}
			n.Get("/", "X-Request-ID: mine").WantSeen("app", "X-Request-ID", "mine")
			if proto := n.Do(harness.Request{URL: "https://{host}/", H2: true}).Proto; proto != "HTTP/1.1" {
				t.Errorf("the answer came in %s", proto)
			}
		},
	},
	{
		settings: harness.Map{
			"ignore-invalid-headers": "false", "allow-backend-server-header": "true", "upstream-keepalive-connections": "0",
			"http2-max-concurrent-streams": "7", "default-type": "application/x-mine", "disable-ipv6": "true",
		},
		with: harness.Map{"allow-safe-snippets": "true"},
		also: []harness.Resource{variantIngress("fixed", harness.Map{"configuration-snippet": "return 200 fixed;"})},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			n.Handle("app", harness.Reply{Headers: []string{"Server: inner"}}.ServeHTTP)
			n.Get("/", "With.Dot: 1").WantSeen("app", "With.Dot", "1").WantHeader("Server", "inner")
			n.Get("http://fixed.{host}/").WantHeader("Content-Type", "application/x-mine")
			wantNoAnswer(t, n, harness.Request{From: "2001:db8::7"}, "IPv6 is off")
			if got := backendConnections(n, 3); got != 3 {
				t.Errorf("3 requests took %d connections to the backend", got)
			}

			conn := tls.Client(dialPort(t, n, harness.Request{}, g.HTTPSPort), &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}})
			_, err := io.WriteString(conn, http2.ClientPreface)
			harness.Check(t, err)
			frame, err := http2.NewFramer(conn, conn).ReadFrame()
			harness.Check(t, err)
			if streams, _ := frame.(*http2.SettingsFrame).Value(http2.SettingMaxConcurrentStreams); streams != 7 {
				t.Errorf("HTTP/2 allows %d streams", streams)
			}
		},
	},
	{
		settings: harness.Map{"upstream-keepalive-timeout": "300ms", "grpc-buffer-size-kb": "32", "bind-address": harness.ProxyIP},
		also:     []harness.Resource{variantIngress("grpc", harness.Map{"backend-protocol": "GRPC"})},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			source := netip.MustParseAddrPort(n.Get("/").Hit("app").RemoteAddr)
			harness.Eventually(t, func() error { return noConnectionFrom(source) })

			n.Handle("app", harness.Reply{Headers: []string{"X-Big: " + strings.Repeat("x", 15000)}}.ServeHTTP)
			n.Get("http://grpc.{host}/").Want(200)

			if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", g.HTTPPort)); err == nil {
				conn.Close()
				t.Error("NGINX still listens on loopback")
			}
		},
	},
	{
		settings: harness.Map{"upstream-keepalive-time": "100ms"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			first := n.Get("/").Hit("app").RemoteAddr
			n.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Hit("app").RemoteAddr != first })
		},
	},
	{
		settings: harness.Map{"use-gzip": "true", "gzip-min-length": "1k", "gzip-types": "text/csv", "gzip-disable": "^Antique"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			wantEncoding(n, "text/csv", 1000, "")
			wantEncoding(n, "text/plain", 2000, "")
			wantEncoding(n, "text/csv", 2000, "", "User-Agent: Antique 1.0")
			answer := wantEncoding(n, "text/csv", 2000, "gzip").WantHeader("Vary", "Accept-Encoding")
			unzipped, err := gzip.NewReader(strings.NewReader(answer.Text))
			harness.Check(t, err)
			if size, err := io.Copy(io.Discard, unzipped); size != 2000 || err != nil {
				t.Errorf("the body unpacks to %d bytes: %v", size, err)
			}
		},
	},
	{
		settings: harness.Map{"enable-brotli": "true", "brotli-min-length": "1k", "brotli-types": "text/csv"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			wantEncoding(n, "text/csv", 1000, "")
			wantEncoding(n, "text/plain", 2000, "")
			wantEncoding(n, "text/csv", 2000, "br")
		},
	},
	{
		settings: harness.Map{
			"main-snippet":     "env GREETING=hello;",
			"http-snippet":     "map $http_x_team $team { default none; ~. $http_x_team; }",
			"server-snippet":   `location = /greeting { content_by_lua_block { ngx.shared.mine:set("a", os.getenv("GREETING")); ngx.print((ngx.shared.mine:get("a"))) } }`,
			"location-snippet": `more_set_headers "X-Team: $team";`,
			"lua-shared-dicts": "mine: 1, certificate_data: 100",
		},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/", "X-Team: red").WantPod("app-1").WantHeader("X-Team", "red").WantSeen("app", "X-Real-IP", harness.ClientIP)
			if answer := n.Get("/greeting"); answer.Text != "hello" {
				t.Errorf("got %s", answer)
			}
		},
	},
}
