package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// unlikeNGINX returns the flag for an NGINX whose insides are not what Genkan takes them for. It is the usual
// one, but these sed commands first spoil Genkan's description of it, in the ffi/ of the runtime folder.
func unlikeNGINX(t *testing.T, g *harness.Genkan, edits ...string) string {
	t.Helper()
	script := fmt.Sprintf("#!/bin/sh\nulimit -c 0\n[ \"$1\" = -V ] || sed -i '%s' %s/genkan-scripts/lua/genkan/ffi/*.lua\n"+
		"PATH=$PATH:/usr/sbin exec \"${GENKAN_NGINX:-nginx}\" \"$@\"\n", strings.Join(edits, "\n"), g.RuntimeDir)
	path := filepath.Join(harness.TempDir(t), "nginx")
	syscall.ForkLock.RLock() // a child that inherited the open file would make it "busy"
	err := os.WriteFile(path, []byte(script), 0o755)
	syscall.ForkLock.RUnlock()
	harness.Check(t, err)
	return "--nginx=" + path
}

func TestNGINXThatFailsANeededProbeIsRefused(t *testing.T) {
	t.Parallel()
	for probe, c := range map[string]struct{ edit, cause string }{
		"ctx":      {`s/\.ngx_lua_ctx_tables$/.moved or { [0] = 0 }/`, "a nil value"},
		"override": {`s/  by_name(name)\[0\] = .*/  by_name(name).escape = 1/`, "$remote_addr"},
		"crypt":    {`s/char \*\*hashed);/char **hashed) asm("renamed");/`, "undefined symbol"},
		// OpenSSL takes this command too, and a revoked certificate would then pass.
		"openssl": {`s/VERIFY_CERT_STORE = 106/VERIFY_CERT_STORE = 107/`, `$ssl_client_verify is "SUCCESS"`},
	} {
		t.Run(probe, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t)
			g.Launch(unlikeNGINX(t, g, c.edit))
			if code := g.Wait(); code <= 0 {
				t.Errorf("Genkan has exited with %d", code)
			}
			said := strings.ReplaceAll(g.Stderr(), `\"`, `"`)
			for _, want := range []string{fmt.Sprintf("fails the probe %q", probe), c.cause, "Debian 12", "Debian 13"} {
				if !strings.Contains(said, want) {
					t.Errorf("Genkan does not say %q, but:\n%s", want, said)
				}
			}
		})
	}
}

func TestFallbacksServeTheSameTraffic(t *testing.T) {
	t.Parallel()
	t.Run("this NGINX needs none", func(t *testing.T) {
		t.Parallel()
		g := harness.New(t)
		serveProbedTraffic(t, g)
		if strings.Contains(g.Stderr(), "fails a probe") {
			t.Errorf("Genkan has fallen back:\n%s", g.Stderr())
		}
	})
	t.Run("all at once", func(t *testing.T) {
		t.Parallel()
		g := harness.New(t)
		serveProbedTraffic(t, g, unlikeNGINX(t, g,
			`s/unsigned valid:1; unsigned no_cacheable:1;/unsigned no_cacheable:1; unsigned valid:1;/`,
			`s/"regex_match_cache"/"renamed"/`,
			`s/^local WORDS = 140/local WORDS = 4/`,
			`s/{ void \*data, \*read, \*write;/{ void *far[50000000];/`, // reading this far out ends the probes' NGINX
		))
		for _, probe := range strings.Fields("variables body_length regex_cache client_socket request_times backend_socket request_target error_line") {
			g.AwaitStderr("fails a probe", fmt.Sprintf("probe=%q", probe), "Debian 13")
		}
	})
}

// serveProbedTraffic sends the requests that depend on each probe that has a fallback.
func serveProbedTraffic(t *testing.T, g *harness.Genkan, flags ...string) {
	t.Helper()
	g.Put(authService, clientCASecret,
		harness.Ingress{TLS: "site", Annotations: harness.Map{"ssl-redirect": "false", "proxy-body-size": "1k"}},
		variantIngress("vhost", harness.Map{"upstream-vhost": "inner.test", "use-regex": "true", "rewrite-target": "/moved"}),
		variantIngress("auth", withAuthURL(harness.Map{})),
		harness.Ingress{Name: "mutual", Hosts: []string{"mutual.{host}"}, TLS: "mutual", Annotations: clientCertIngress.Annotations})
	g.Start(append(flags, "--enable-metrics")...)

	ids := map[string]bool{}
	for _, r := range []harness.Request{{}, secureRoot, {URL: secureRoot.URL, H2: true}} {
		scheme := g.Target(r).Scheme
		hit := g.Do(r).Want(200).WantHeader("Server", "").WantSeen("app", "X-Forwarded-Proto", scheme).
			WantSeen("app", "X-Forwarded-Host", g.Host).WantSeen("app", "X-Forwarded-For", harness.ClientIP).Hit("app")
		id := hit.Header.Get("X-Request-ID")
		if len(id) != 32 || ids[id] || hit.Host != g.Host {
			t.Errorf("the backend got the Host %q and the ID %q", hit.Host, id)
		}
		ids[id] = true
		g.AwaitStdout(id, "["+g.Namespace+"-app-80]")

		r.Method = http.MethodPost
		for size, status := range map[int]int{1024: 200, 1025: 413} {
			sized, unsized := r, r
			sized.Body, unsized.Stream = make([]byte, size), struct{ io.Reader }{bytes.NewReader(make([]byte, size))}
			g.Do(sized).Want(status)
			g.Do(unsized).Want(status)
		}
	}
	if hit := g.Get("http://vhost.{host}/").Want(200).Hit("app"); hit.Host != "inner.test" || hit.URL.Path != "/moved" {
		t.Errorf("the backend got %s%s", hit.Host, hit.URL.Path)
	}
	g.Do(presenting("mutual.{host}", harness.CA.Issue("ann"))).Want(200)
	g.Do(presenting("mutual.{host}", harness.NewCA("other CA").Issue("ann"))).Want(400)

	g.Handle("auth", harness.Reply{Status: 403, Delay: slowerThanAuthCheck}.ServeHTTP)
	g.Get("http://auth.{host}/").Want(403)
	awaitMetrics(t, g, g.Tenant, totals{"requests ingress=vhost": 1, "header_duration_seconds ingress=vhost": 1, "response_size ingress=vhost": 1})
}

// slowerThanAuthCheck has the call to an auth service ask, once, whether its client has left.
const slowerThanAuthCheck = 300 * time.Millisecond
