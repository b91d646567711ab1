//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// launchTraefik runs its provider for ingress-nginx's annotations. It switches off the two seconds that Traefik
// waits between changes, so that only its work is timed.
func (r *run) launchTraefik() *proxy {
	const provider = "--providers.kubernetesingressnginx."
	dir, port, tlsPort := harness.TempDir(r), harness.FreePort(), harness.FreePort()
	kubeconfig := filepath.Join(dir, "kubeconfig")
	harness.Check(r, os.WriteFile(kubeconfig, r.fleet.server.Environment.KubeConfig, 0o600))
	cmd := exec.Command("traefik", fmt.Sprint("--entrypoints.web.address=:", port), fmt.Sprint("--entrypoints.websecure.address=:", tlsPort),
		provider+"ingressclass="+r.fleet.Class, provider+"httpentrypoint=web", provider+"httpsentrypoint=websecure",
		"--providers.providersthrottleduration=0", "--accesslog.bufferingsize=100", "--global.checknewversion=false", "--global.sendanonymoususage=false")
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig)
	p := launch(r.T, "Traefik", port, dir, cmd)
	p.tlsPort = tlsPort
	return p
}

// launchHAProxy starts an HAProxy with one thread, one fixed route and no controller, which sends the headers that
// Genkan does and logs each request. keyPair is as in directives, and rules are further lines for the route.
func launchHAProxy(t *testing.T, keyPair, rules string) *proxy {
	dir, port, tlsPort := harness.TempDir(t), harness.FreePort(), harness.FreePort()
	if keyPair != "" {
		rules += fmt.Sprintf("\nbind :%d ssl crt %s alpn h2,http/1.1 no-tls-tickets", tlsPort, keyPair)
	}
	conf := filepath.Join(dir, "haproxy.cfg")
	harness.Check(t, os.WriteFile(conf, fmt.Appendf(nil, "%s\nbind :%d\nserver pod %s:%d\n%s\n", haproxyStart, port, backendIP, backendPort, rules), 0o644))
	p := launch(t, "HAProxy", port, dir, exec.Command("haproxy", "-db", "-f", conf))
	p.tlsPort = tlsPort
	return p
}

const haproxyStart = `global
nbthread 1
maxconn 1000

listen app
mode http
log stdout format raw daemon
option httplog
timeout connect 5s
timeout client 75s
timeout server 60s
http-reuse always
http-request set-header X-Request-ID %[uuid]
http-request set-header X-Real-IP %[src]
http-request set-header X-Forwarded-For %[src]
http-request set-header X-Forwarded-Host %[req.hdr(host)]
http-request set-header X-Forwarded-Port %[dst_port]
http-request set-header X-Forwarded-Proto %[ssl_fc,iif(https,http)]
http-request set-header X-Forwarded-Scheme %[ssl_fc,iif(https,http)]
http-request set-header X-Scheme %[ssl_fc,iif(https,http)]`
