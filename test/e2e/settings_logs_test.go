package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversKeys(TestLogKeys,
	"log-format-upstream", "log-format-stream", "log-format-escape-json", "log-format-escape-none", "skip-access-log-urls",
	"access-log-path", "http-access-log-path", "stream-access-log-path", "access-log-params",
	"disable-access-log", "disable-http-access-log", "disable-stream-access-log",
	"error-log-path", "error-log-level", "debug-connections", "enable-syslog", "syslog-host", "syslog-port")

// awaitInFile waits until a file holds the text, and returns all that it holds.
func awaitInFile(t *testing.T, path, text string) string {
	t.Helper()
	var content []byte
	harness.Eventually(t, func() (err error) {
		if content, err = os.ReadFile(path); err == nil && !strings.Contains(string(content), text) {
			return fmt.Errorf("%s lacks %q: %.300q", path, text, content)
		}
		return err
	})
	return string(content)
}

func TestLogKeys(t *testing.T) {
	t.Parallel()
	g, tcpPort, dir := harness.New(t), harness.FreePort(), harness.TempDir(t)
	g.Put(harness.Ingress{Paths: []string{"Prefix / app", "Prefix /shop app"}}, harness.Service{Name: "db", Speaks: harness.TCP},
		harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(tcpPort): "{ns}/db:80"}})
	g.Start("--tcp-services-configmap={ns}/tcp")
	configure := func(settings harness.Map) {
		settings["worker-processes"] = "1" // whose lines come in order
		g.Configure(settings).Sync()
	}
	visitBoth := func(t *testing.T) {
		t.Helper()
		g.Get("/").Want(200)
		conn := dialLines(t, g.Tenant, harness.Request{}, tcpPort)
		conn.say("hello")
		conn.Close()
	}

	t.Run("JSON with the variables of ingress-nginx", func(t *testing.T) {
		configure(harness.Map{
			"log-format-escape-json": "true", "skip-access-log-urls": "/ping,~^/quiet",
			"log-format-upstream": `{"uri": "$request_uri", "agent": "$http_user_agent", "id": "$req_id", "upstream": "$proxy_upstream_name", ` +
				`"route": "$namespace $ingress_name $service_name $service_port $location_path", "vhost": "$server_name $best_http_host", ` +
				`"front": "$pass_access_scheme $pass_port $proxy_protocol_addr$proxy_alternative_upstream_name"}`,
		})
		g.Get("/ping")
		g.Get("/quiet/a")
		g.Get("/shop/a", `User-Agent: a "b"`, "X-Request-ID: mine")
		var got harness.Map
		harness.Check(t, json.Unmarshal([]byte(g.AwaitStdout("/shop/a")), &got))
		want := harness.Map{
			"uri": "/shop/a", "agent": `a "b"`, "id": "mine", "upstream": g.Expand("{ns}-app-80"),
			"route": g.Expand("{ns} web app 80 /shop"), "vhost": g.Expand("{host} {host}"), "front": fmt.Sprintf("http %d ", g.HTTPPort),
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if log := g.Stdout(); strings.Contains(log, "/ping") || strings.Contains(log, "/quiet") {
			t.Errorf("skipped URLs are in the log:\n%s", log)
		}
	})

	t.Run("files", func(t *testing.T) {
		both, errors := filepath.Join(dir, "both.log"), filepath.Join(dir, "error.log")
		configure(harness.Map{
			"access-log-path": both, "log-format-escape-none": "true", "log-format-upstream": "web $http_user_agent",
			"log-format-stream": "stream $protocol $remote_addr $proxy_upstream_name",
			"error-log-path":    errors, "error-log-level": "info", "debug-connections": "198.51.100.7",
		})
		g.Get("/undebugged", `User-Agent: a "b"`)
		g.Do(harness.Request{URL: "/debugged", From: "198.51.100.7"})
		visitBoth(t)
		awaitInFile(t, both, `web a "b"`)
		awaitInFile(t, both, g.Expand("stream TCP "+harness.ClientIP+" {ns}-db-80"))
		if log := awaitInFile(t, errors, `http uri: "/debugged"`); strings.Contains(log, "/undebugged") {
			t.Error("another client's request is in the debug log")
		}
		awaitInFile(t, errors, "[info]")
	})

	t.Run("a file for each", func(t *testing.T) {
		web, stream := filepath.Join(dir, "web.log"), filepath.Join(dir, "stream.log")
		configure(harness.Map{"http-access-log-path": web, "stream-access-log-path": stream, "access-log-params": "gzip flush=10ms"})
		visitBoth(t)
		const gzipMagic = "\x1f\x8b"
		awaitInFile(t, web, gzipMagic)
		awaitInFile(t, stream, gzipMagic)
	})

	for key, want := range (harness.Map{"disable-access-log": "", "disable-http-access-log": "stream\n", "disable-stream-access-log": "web\n"}) {
		t.Run(key, func(t *testing.T) {
			file := filepath.Join(dir, key)
			configure(harness.Map{key: "true", "access-log-path": file, "log-format-upstream": "web", "log-format-stream": "stream"})
			visitBoth(t)
			workers := g.Workers()
			configure(harness.Map{})
			awaitEnded(t, g, workers)
			if got, _ := os.ReadFile(file); string(got) != want { // with no log there is no file
				t.Errorf("the log holds %q, want %q", got, want)
			}
		})
	}

	t.Run("syslog", func(t *testing.T) {
		port := harness.FreePort()
		server, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		harness.Check(t, err)
		defer server.Close()
		configure(harness.Map{"enable-syslog": "true", "syslog-host": "127.0.0.1", "syslog-port": fmt.Sprint(port)})
		g.Do(harness.Request{URL: "/to-syslog", Method: "POST", Body: make([]byte, 100_000)})
		harness.Check(t, server.SetDeadline(time.Now().Add(harness.Patience)))
		var received string
		for packet := make([]byte, 4096); !strings.Contains(received, `"POST /to-syslog HTTP/1.1" 200`); {
			size, err := server.Read(packet)
			harness.Check(t, err)
			received += string(packet[:size])
		}
		if !strings.Contains(received, "buffered to a temporary file") {
			t.Errorf("the error log did not go to syslog: %s", received)
		}
	})
}

func TestStandardOutputThatNobodyReadsStopsNoTraffic(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Shell = `mkfifo -m 666 unread; exec "$@" 1<>unread`
	g.Put(harness.Ingress{})
	g.Start("--enable-metrics")
	for range 200 { // several times what a pipe holds
		g.Get("/" + strings.Repeat("x", 2000)).Want(200)
	}
	g.AwaitStderr("Nothing reads standard output")
	if dropped := scrape(t, g).total("genkan_log_dropped_bytes_total"); dropped < 200_000 {
		t.Errorf("%v bytes are counted as dropped", dropped)
	}
}
