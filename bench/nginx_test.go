//go:build bench

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	backendIP, otherBackendIP = "10.99.0.10", "10.99.0.11"
	backendPort, authPort     = 9100, 9101
	answerSize                = 1024
	usualPath                 = "/api/items?page=2"
	// A pod answers largePath with a download of 1 MiB.
	largePath = "/large"
)

func nginxBinary() string { return cmp.Or(os.Getenv("GENKAN_NGINX"), "nginx") }

func launchNGINX(t *testing.T, name string, port int, http string) *proxy {
	dir := harness.TempDir(t)
	conf := "daemon off; pid nginx.pid; pcre_jit on; events { worker_connections 4096; multi_accept on; }\nhttp {\n"
	for _, module := range []string{"client_body", "proxy", "fastcgi", "scgi", "uwsgi"} {
		conf += fmt.Sprintf("%[1]s_temp_path %[1]s;\n", module)
	}
	harness.Check(t, os.WriteFile(filepath.Join(dir, "nginx.conf"), []byte(conf+http+"}\n"), 0o644))
	return launch(t, name, port, dir, exec.Command(nginxBinary(), "-p", dir, "-e", "stderr", "-c", "nginx.conf"))
}

// startBackend starts one NGINX that is every pod, and the auth service. That admits any request
// with credentials, and names a new user each time, so that an answer from a cache can be told.
func startBackend(t *testing.T) {
	large := filepath.Join(harness.TempDir(t), "large")
	harness.Check(t, os.WriteFile(large, make([]byte, mib), 0o644))
	backend := launchNGINX(t, "the backend", backendPort, fmt.Sprintf(`
access_log off;
keepalive_requests 1000000;
server {
    listen %d;
    add_header %s $server_addr;
    add_header %s $http_x_user;
    location / { return 200 %s; }
    location = %s { sendfile on; alias %s; }
    location /seen { add_header %s $request_uri; return 200; }
}
server {
    listen %d;
    if ($http_authorization = "") { return 401; }
    add_header X-User $connection-$connection_requests;
    return 200;
}
`, backendPort, podHeader, userHeader, strings.Repeat("x", answerSize), largePath, large, pathHeader, authPort))
	t.Cleanup(backend.stop)
	backend.await(t, newRequest("any", "/"), harness.ProxyIP)
}

// directives are what plain NGINX needs for some work, by the block that they go into.
type directives struct {
	http, server, location string
	// match is the location's, if not /.
	match string
	// keyPair is the path of a certificate with its key, which switches TLS on.
	keyPair string
}

const toApp = "proxy_pass http://app;"

var bareRoute = directives{location: toApp}

// upstream keeps connections alive as Genkan does by default.
func upstream(name, balancing string, addresses ...string) string {
	for _, address := range addresses {
		balancing += fmt.Sprintf(" server %s:%d;", address, backendPort)
	}
	return fmt.Sprintf("upstream %s { %s keepalive 320; keepalive_requests 10000; }\n", name, balancing)
}

// launchPlain starts an NGINX with fixed routes and no Lua, which sends the headers and writes the log that Genkan does.
// Its buffers are those of ingress-nginx.
func launchPlain(t *testing.T, work directives) *proxy {
	port, tlsPort := harness.FreePort(), harness.FreePort()
	if work.keyPair != "" {
		work.server += fmt.Sprintf(`
listen %d ssl http2;
ssl_certificate %[2]s;
ssl_certificate_key %[2]s;
ssl_protocols TLSv1.2 TLSv1.3;
ssl_buffer_size 4k;
ssl_session_cache shared:sessions:10m;
ssl_session_tickets off;
`, tlsPort, work.keyPair)
	}
	p := launchNGINX(t, "Plain NGINX", port, fmt.Sprintf(`
log_format usual '$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" '
    '$request_length $request_time [app] [] $upstream_addr $upstream_response_length $upstream_response_time $upstream_status $request_id';
access_log /dev/stdout usual buffer=64k flush=1s;
proxy_http_version 1.1;
proxy_buffering off;
proxy_buffer_size 4k;
proxy_buffers 4 4k;
%s
server {
    listen %d;
    %s
    location %s { %s %s }
}
`, upstream("app", "", backendIP)+work.http, port, work.server, cmp.Or(work.match, "/"), usualHeaders, work.location))
	p.tlsPort = tlsPort
	return p
}

const usualHeaders = `
proxy_set_header Connection "";
proxy_set_header Host $http_host;
proxy_set_header X-Request-ID $request_id;
proxy_set_header X-Real-IP $remote_addr;
proxy_set_header X-Forwarded-For $remote_addr;
proxy_set_header X-Forwarded-Host $http_host;
proxy_set_header X-Forwarded-Port $server_port;
proxy_set_header X-Forwarded-Proto $scheme;
proxy_set_header X-Forwarded-Scheme $scheme;
proxy_set_header X-Scheme $scheme;
`
