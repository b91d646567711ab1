package e2e

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// dialTLS returns a connection with the common name of the server's certificate, or "" if the handshake fails.
func dialTLS(t *testing.T, n *harness.Tenant, r harness.Request, port int) (lineConn, string) {
	t.Helper()
	conn := tls.Client(dialPort(t, n, r, port), &tls.Config{InsecureSkipVerify: true, ServerName: n.Expand(r.SNI)})
	if conn.Handshake() != nil {
		return lineConn{}, ""
	}
	return lineConn{conn, bufio.NewReader(conn)}, conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

// awaitCertificate waits until a name is shown a certificate, or with "" until its connections are closed.
func awaitCertificate(t *testing.T, n *harness.Tenant, port int, sni, want string) (conn lineConn) {
	t.Helper()
	harness.Eventually(t, func() error {
		var got string
		if conn, got = dialTLS(t, n, harness.Request{SNI: sni}, port); got != want {
			return fmt.Errorf("%s is shown the certificate %q, want %q", sni, got, want)
		}
		return nil
	})
	return conn
}

func tlsRoute(name, hostname, service string) harness.Route {
	return harness.Route{Kind: "TLSRoute", Name: name, Hostnames: []string{hostname}, Rules: rulesTo(service)}
}

func TestTLSRoutesOnTheHTTPSPort(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"log-format-stream": "stream $remote_addr $proxy_upstream_name"}).Start("--enable-ssl-passthrough")
	g.NoReload(func() {
		g.Apply(harness.Gateway{Listeners: `
- {name: passed, port: 443, protocol: TLS, hostname: "passed.{host}", tls: {mode: Passthrough}}
- {name: ended, port: 443, protocol: TLS, hostname: "ended.{host}", tls: {mode: Terminate, certificateRefs: [{name: gateway-tls}]}}`},
			tlsRoute("passed", "passed.{host}", "secure"), tlsRoute("ended", "ended.{host}", "db"),
			harness.Service{Name: "secure", Speaks: harness.TLS}, tcpPods("db-1"), harness.Ingress{TLS: "site"})

		g.Get("https://passed.{host}/").WantPod("secure-1")
		g.Get("https://{host}/").WantPod("app-1")
		g.Get("http://passed.{host}/").Want(http.StatusNotFound)
		g.Do(harness.Request{URL: "https://ended.{host}/", SNI: "{host}"}).Want(http.StatusMisdirectedRequest)

		held := awaitCertificate(t, g.Tenant, g.HTTPSPort, "ended.{host}", "gateway-tls")
		g.Apply(harness.Secret{Name: "gateway-tls", Cert: harness.CA.Issue("renewed", "*."+g.Host)})
		awaitCertificate(t, g.Tenant, g.HTTPSPort, "ended.{host}", "renewed")
		if got := held.say("hello"); got != "db-1 read hello" {
			t.Errorf("the terminated connection got %q", got)
		}
		harness.Check(t, held.Close())
		g.AwaitStdout("stream " + harness.ClientIP + " {ns}-db-80")

		keys := keyFiles(t, g)
		if len(keys) != 1 || keys[0].Mode().Perm()&0o007 != 0 {
			t.Errorf("want one key that others cannot read, got %v", keys)
		}
		g.Delete(tlsRoute("ended", "ended.{host}", "db"))
		harness.Eventually(t, func() error {
			if keys := keyFiles(t, g); len(keys) > 0 {
				return fmt.Errorf("%s is left behind", keys[0].Name())
			}
			return nil
		})
	})
}

// keyFiles lists the keys that are written for streams.
func keyFiles(t *testing.T, g *harness.Genkan) (files []fs.FileInfo) {
	t.Helper()
	_, dir, _ := strings.Cut(g.Conf(), "js_var $genkan_targets ")
	dir, _, _ = strings.Cut(dir, ";")
	harness.Check(t, filepath.Walk(strings.Trim(dir, `"`), func(path string, info fs.FileInfo, err error) error {
		if err == nil && strings.HasSuffix(path, ".pem") {
			files = append(files, info)
		}
		return nil // a file may go meanwhile
	}))
	return files
}

func TestListenersVerifyClientCertificates(t *testing.T) {
	t.Parallel()
	g, ca := harness.New(t).Start(), harness.NewCA("clients")
	good, foreign := ca.Issue("good"), harness.NewCA("other").Issue("foreign")
	expired := ca.Sign("expired", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	gateway := func(name, mode string) harness.Gateway {
		return harness.Gateway{
			Name:      name,
			Listeners: `[{name: https, port: 443, protocol: HTTPS, hostname: "` + name + `.{host}", tls: {certificateRefs: [{name: gateway-tls}]}}]`,
			Spec:      `tls: {frontend: {default: {validation: {mode: ` + mode + `, caCertificateRefs: [{group: "", kind: ConfigMap, name: ca}]}}}}`,
		}
	}
	trust := func(ca string) harness.ConfigMap {
		return harness.ConfigMap{Name: "ca", Data: harness.Map{"ca.crt": ca}}
	}
	const strict, lax = "https://strict.{host}/", "https://lax.{host}/"

	g.NoReload(func() {
		g.Apply(gateway("strict", "AllowValidOnly"), gateway("lax", "AllowInsecureFallback"), trust(ca.CertPEM()), harness.Ingress{TLS: "site"},
			harness.Route{Parents: "[{name: strict}, {name: lax}]", Hostnames: []string{"strict.{host}", "lax.{host}"}})
		for _, h2 := range []bool{false, true} {
			g.Do(harness.Request{URL: strict, Cert: good, H2: h2}).WantSeen("app", "Ssl-Client-Verify", "SUCCESS")
			for _, bad := range []*harness.Identity{nil, foreign, expired} {
				wantNoAnswer(t, g.Tenant, harness.Request{URL: strict, Cert: bad, H2: h2}, "the client has no valid certificate")
				seen := g.Do(harness.Request{URL: lax, Cert: bad, H2: h2, Headers: []string{"Ssl-Client-Verify: SUCCESS"}}).Hit("app")
				if seen.Header.Get("Ssl-Client-Verify") == "SUCCESS" {
					t.Error("the backend is told that a bad certificate was verified")
				}
			}
		}
		wantNoAnswer(t, g.Tenant, harness.Request{URL: strict, SNI: harness.None}, "no certificate was asked for")
		for _, sni := range []string{"{host}", "lax.{host}"} {
			g.Do(harness.Request{URL: strict, SNI: sni, Cert: foreign}).Want(http.StatusMisdirectedRequest)
		}

		held := g.Connect(harness.Request{URL: strict, Cert: good})
		held.Get(strict).WantPod("app-1")
		g.Apply(trust(harness.NewCA("next").CertPEM()))
		held.Get(strict).Want(http.StatusMisdirectedRequest)
		wantNoAnswer(t, g.Tenant, harness.Request{URL: strict, Cert: good}, "its CA is no longer trusted")

		g.Apply(trust("no certificate"))
		if answer, err := g.Send(harness.Request{URL: strict, Cert: good}); err == nil && answer.Pod() != "" {
			t.Error("a listener whose CA is broken has let a client through")
		}
	})
}
