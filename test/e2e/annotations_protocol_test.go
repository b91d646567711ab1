package e2e

import (
	"crypto/tls"
	"log/slog"
	"maps"
	"net/http"
	"net/http/fcgi"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	tlsService     = harness.Service{Speaks: harness.TLS}
	proxySSLSecret = harness.Secret{Name: "identity", Cert: harness.CA.Issue("proxy"), CA: harness.CA}
)

// withProxySSL is the annotations of a route that presents proxySSLSecret to a TLS backend, and more.
func withProxySSL(more harness.Map) harness.Map {
	all := harness.Map{"backend-protocol": "HTTPS", "proxy-ssl-secret": "{ns}/identity", "proxy-ssl-name": "backend.internal"}
	maps.Copy(all, more)
	return all
}

var protocolEffects = []annotationEffect{
	{
		covers:      "backend-protocol",
		annotations: harness.Map{"backend-protocol": "HTTPS"},
		also:        []harness.Resource{tlsService, variantIngress("auto", harness.Map{"backend-protocol": "AUTO_HTTP"})},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").WantPod("app-1")
			n.Get(plainURL).WantPod("")
			n.Get("https://auto.{host}/").WantPod("app-1")
			n.Get("http://auto.{host}/").WantPod("")
		},
	},
	{
		covers:      "fastcgi-index fastcgi-params-configmap",
		annotations: harness.Map{"backend-protocol": "FCGI", "fastcgi-index": "start.php", "fastcgi-params-configmap": "params"},
		also: []harness.Resource{
			harness.Service{Speaks: harness.FastCGI},
			harness.ConfigMap{Name: "params", Data: harness.Map{"SCRIPT_FILENAME": "/srv$fastcgi_script_name", "STAGE": "live"}},
		},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for url, want := range (harness.Map{"/blog/": "/srv/blog/start.php", "/page.php?a=1": "/srv/page.php"}) {
				params := fcgi.ProcessEnv(n.Get(url).Want(200).Hit("app").Request)
				if params["SCRIPT_FILENAME"] != want || params["STAGE"] != "live" {
					t.Errorf("%s: want the script %s and STAGE=live in %v", url, want, params)
				}
			}
		},
	},
	{
		covers:      "proxy-ssl-secret proxy-ssl-server-name",
		annotations: withProxySSL(harness.Map{"proxy-ssl-server-name": "on"}),
		also:        []harness.Resource{tlsService, proxySSLSecret, variantIngress("silent", withProxySSL(nil))},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for url, sni := range (harness.Map{"/": "backend.internal", "http://silent.{host}/": ""}) {
				state := n.Get(url).Hit("app").TLS
				if state.ServerName != sni || len(state.PeerCertificates) == 0 || state.PeerCertificates[0].Subject.CommonName != "proxy" {
					t.Errorf("%s: the backend saw SNI %q, want %q, and %d client certificates", url, state.ServerName, sni, len(state.PeerCertificates))
				}
			}
		},
	},
	{
		covers:      "proxy-ssl-verify proxy-ssl-name",
		annotations: withProxySSL(harness.Map{"proxy-ssl-verify": "on"}),
		also: []harness.Resource{
			tlsService, proxySSLSecret,
			variantIngress("lax", withProxySSL(harness.Map{"proxy-ssl-name": "wrong.internal"})),
			variantIngress("strict", withProxySSL(harness.Map{"proxy-ssl-name": "wrong.internal", "proxy-ssl-verify": "on"})),
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			// On one worker, so that a pooled connection of the other routes is there to be misused.
			conn := n.Connect(harness.Request{})
			conn.Get("/").Want(200)
			conn.Get("/", "Host: lax.{host}").Want(200)
			conn.Get("/", "Host: strict.{host}").Want(502)
		},
	},
	{
		covers:      "proxy-ssl-verify-depth",
		annotations: withProxySSL(harness.Map{"proxy-ssl-verify": "on", "proxy-ssl-verify-depth": "2"}),
		also:        []harness.Resource{proxySSLSecret, variantIngress("shallow", withProxySSL(harness.Map{"proxy-ssl-verify": "on"}))},
		prepare: func(t *testing.T, n *harness.Tenant) {
			identity := harness.CA.Intermediate("upper").Intermediate("lower").Issue("backend", "backend.internal")
			listener, _ := listenAsService(t, n, "app")
			server := &http.Server{Handler: harness.Reply{}, TLSConfig: &tls.Config{Certificates: []tls.Certificate{identity.Pair()}}}
			server.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
			go func() { _ = server.ServeTLS(listener, "", "") }()
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").Want(200)
			n.Get("http://shallow.{host}/").Want(502)
		},
	},
	{
		covers:      "proxy-ssl-protocols proxy-ssl-ciphers",
		annotations: withProxySSL(harness.Map{"proxy-ssl-protocols": "TLSv1.2", "proxy-ssl-ciphers": "ECDHE-ECDSA-CHACHA20-POLY1305"}),
		also: []harness.Resource{
			tlsService, proxySSLSecret, variantIngress("new", withProxySSL(harness.Map{"proxy-ssl-protocols": "TLSv1.3"})),
		},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			if suite := n.Get("/").Hit("app").TLS.CipherSuite; suite != tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256 {
				t.Errorf("the backend got %s", tls.CipherSuiteName(suite))
			}
			if version := n.Get("http://new.{host}/").Hit("app").TLS.Version; version != tls.VersionTLS13 {
				t.Errorf("the backend got %s", tls.VersionName(version))
			}
		},
	},
	{
		covers:      "ssl-passthrough",
		annotations: harness.Map{"ssl-passthrough": "true"},
		paths:       []string{"Prefix / app:443"},
		flags:       []string{"--enable-ssl-passthrough"},
		also:        []harness.Resource{harness.Service{Speaks: harness.TLS, Port: 443}},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for url, passed := range map[string]bool{"https://{host}/": true, "https://plain.{host}/": false} {
				if name := n.Get(url).Certificate(); (name == "backend") != passed {
					t.Errorf("%s presents the certificate %q", url, name)
				}
			}
		},
	},
}
