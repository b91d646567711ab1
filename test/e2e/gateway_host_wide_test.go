package e2e

import (
	"crypto/tls"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversAnnotations(TestIngressAnnotationsOnRoutes,
	"genkan.io/ingress-backends", "genkan.io/port-names", "genkan.io/wildcard-labels", "genkan.io/from-ingress", "genkan.io/closed")

// The recorded cases show, once they are converted, that a route answers as its Ingress did. These
// cases are for routes that no conversion writes, and that meet other routes and Gateways.
func TestIngressAnnotationsOnRoutes(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-safe-snippets": "true"})
	g.Start()
	routeCases{
		"rewrite-target": routeRewrites, "redirects to HTTPS": routeHTTPSRedirects, "client certificates": routeClientCertificates,
		"beside the Gateway's check": routeBesideGatewayCheck, "the oldest wins": oldestRouteSetsTheHost,
		"a broken guard closes the host": brokenHostWideGuards, "no falling into a guarded wildcard": guardedWildcardRoute,
		"one label": oneLabelWildcardRoute, "the default certificate": listenerWithDefaultCertificate, "one budget": routesOfOneIngress,
		"backends as on an Ingress": routeWithIngressBackends, "closed on purpose": routeClosedOnPurpose,
	}.runWithoutReload(t, g)
}

func routeRewrites(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Annotations: harness.Map{"rewrite-target": "/new/$1", "x-forwarded-prefix": "/old"}, Rules: rulesOf(
		`matches: [{path: {type: RegularExpression, value: "/old/(.*)"}}, {path: {value: /plain}}], `+toApp,
		filtered("/own", "{type: URLRewrite, urlRewrite: {"+replacingPrefix("/filter")+"}}"))})
	for path, want := range map[string]string{"/old/a?b": "/new/a?b", "/plain/a": "/new/", "/own/a": "/filter/a"} {
		if got := n.Get(path).Hit("app").RequestURI; got != want {
			t.Errorf("for %s the backend got %s, not %s", path, got, want)
		}
	}
	n.Get("/old/a").WantSeen("app", "X-Forwarded-Prefix", "/old")
}

func routeHTTPSRedirects(_ *testing.T, n *harness.Tenant) {
	const plainOnly = "[{name: gateway, sectionName: http-sub}]"
	n.Apply(harness.Route{Annotations: harness.Map{"ssl-redirect": "true"}},
		harness.Route{Name: "silent", Rules: rulesOf(filtered("/silent"))},
		harness.Route{Name: "idle", Hostnames: []string{"idle.{host}"}, Parents: plainOnly, Annotations: harness.Map{"ssl-redirect": "true"}},
		harness.Route{Name: "forced", Hostnames: []string{"forced.{host}"}, Parents: plainOnly, Annotations: harness.Map{"force-ssl-redirect": "true"}})
	n.Get("/a/").Want(308).WantHeader("Location", n.Expand("https://{host}/a"))
	n.Get("https://{host}/").Want(200)
	n.Get("/silent").Want(200)
	n.Get("http://forced.{host}/").Want(308)
	n.Get("http://idle.{host}/").Want(200)
	n.AwaitStderr("HTTPRoute {ns}/idle", "ssl-redirect: has no effect")
}

func routeClientCertificates(_ *testing.T, n *harness.Tenant) {
	n.Apply(clientCASecret, harness.Route{Annotations: harness.Map{"auth-tls-secret": "{ns}/ca"}},
		harness.Route{Name: "neighbour", Rules: rulesOf(filtered("/neighbour"))},
		harness.Route{Name: "open", Hostnames: []string{"open.{host}"}})
	ann := harness.CA.Issue("ann")
	n.Do(presenting(n.Host, ann)).WantSeen("app", "ssl-client-verify", "SUCCESS")
	n.Do(presenting(n.Host, harness.NewCA("stranger").Issue("ann"))).Want(400)
	n.Get("https://open.{host}/").Want(200)
	for _, path := range []string{"/", "/neighbour"} {
		n.Get("https://{host}" + path).Want(400)
		n.Get(path).Want(308) // plain HTTP carries no certificate
	}
	n.Do(harness.Request{URL: "https://{host}/", SNI: "open.{host}", Cert: ann}).Want(421)
}

func routeBesideGatewayCheck(_ *testing.T, n *harness.Tenant) {
	n.Apply(clientCASecret, harness.Gateway{Spec: `tls: {frontend: {default: {validation: {caCertificateRefs: [{group: "", kind: Secret, name: ca}]}}}}`},
		harness.Route{}, harness.Route{Name: "strict", Rules: rulesOf(filtered("/strict")), Annotations: harness.Map{"auth-tls-secret": "{ns}/ca", "auth-tls-match-cn": "CN=bob"}})
	ann := harness.CA.Issue("ann")
	n.Do(presenting(n.Host, ann)).Want(200)
	n.Do(harness.Request{URL: "https://{host}/strict", Cert: ann}).Want(403)
	n.AwaitStderr("HTTPRoute {ns}/strict", "spec.tls.frontend already asks")
}

func oldestRouteSetsTheHost(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Annotations: harness.Map{
		"server-snippet": "add_header X-From old; location /hidden { return 410; }", "ssl-ciphers": "ECDHE-ECDSA-AES256-GCM-SHA384", "app-root": "/start",
	}}, harness.Route{Name: "young", Rules: rulesOf(filtered("/young")), Annotations: harness.Map{"server-snippet": "add_header X-From young;"}})
	n.Get("/young").Want(200).WantHeader("X-From", "old")
	n.Get("/hidden").Want(410)
	n.Do(offering(n.Host, tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384)).Want(302).WantHeader("Location", n.Expand("https://{host}/start"))
	if _, err := n.Send(offering(n.Host, tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256)); err == nil {
		t.Error("a cipher that the route does not list is accepted")
	}
	n.AwaitStderr("HTTPRoute {ns}/young", "server-snippet: has no effect", "the older HTTPRoute {ns}/web")
}

func brokenHostWideGuards(_ *testing.T, n *harness.Tenant) {
	n.Put(harness.Route{Name: "neighbour", Rules: rulesOf(filtered("/neighbour"))})
	for _, c := range []struct {
		name, text string
		status     int
	}{{"auth-tls-secret", "{ns}/absent", 403}, {"server-snippet", "location /a { limit_except GET { deny all; } }", 503}} {
		n.Apply(harness.Route{Annotations: harness.Map{c.name: c.text}})
		for _, url := range []string{"/", "/neighbour", "https://{host}/neighbour"} {
			n.Get(url).Want(c.status)
		}
		n.AwaitStderr("HTTPRoute {ns}/neighbour", c.name+" of HTTPRoute {ns}/web guards all of")
	}
}

func guardedWildcardRoute(_ *testing.T, n *harness.Tenant) {
	wildcard := harness.Route{Name: "wildcard", Hostnames: []string{"*.{host}"}}
	n.Apply(clientCASecret, wildcard, harness.Route{Hostnames: []string{"a.{host}"}, Rules: rulesOf(filtered("/own"))})
	n.Get("https://a.{host}/else").Want(200)
	for _, wildcard.Annotations = range []harness.Map{{"auth-tls-secret": "{ns}/ca"}, {"server-snippet": "if ($arg_key != open) { return 403; }"}} {
		n.Apply(wildcard)
		n.Get("https://a.{host}/own").Want(200)
		n.Get("https://a.{host}/else").Want(404)
	}
	n.Get("https://b.{host}/").Want(403)
}

func oneLabelWildcardRoute(_ *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Hostnames: []string{"*.{host}"}, Annotations: harness.Map{"genkan.io/wildcard-labels": "one"}})
	n.Get("http://a.{host}/").Want(200)
	n.Get("http://a.b.{host}/").Want(404)
	n.Apply(harness.Route{Name: "deep", Hostnames: []string{"*.{host}"}, Rules: rulesOf(filtered("/deep"))})
	n.Get("http://a.b.{host}/deep").Want(200)
	n.AwaitStderr("HTTPRoute {ns}/web", "genkan.io/wildcard-labels: has no effect")
}

func listenerWithDefaultCertificate(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Secret{Name: "site", Cert: harness.CA.Issue("site", "a."+n.Host)}, harness.Route{Hostnames: []string{"a.{host}", "b.{host}", "{host}"}}, harness.Gateway{Listeners: `
- {name: sub, port: 443, protocol: HTTPS, hostname: "*.{host}", tls: {certificateRefs: [{name: site}], options: {genkan.io/default-certificate: "true"}}}
- {name: own, port: 443, protocol: HTTPS, hostname: "{host}", tls: {certificateRefs: [{name: absent}], options: {genkan.io/default-certificate: "true", genkan.io/any-sni: "true"}}}`})
	for host, own := range map[string]bool{"a.{host}": true, "b.{host}": false, "{host}": false} {
		if got := n.Get("https://" + host + "/").Want(200).Certificate(); (got == "site") != own {
			t.Errorf("%s has the certificate %q", host, got)
		}
	}
	n.Do(harness.Request{URL: "https://{host}/", SNI: "a.{host}"}).Want(200)
	n.Do(harness.Request{URL: "https://a.{host}/", SNI: "{host}"}).Want(421)
}

func routesOfOneIngress(_ *testing.T, n *harness.Tenant) {
	limited := func(name, ingress string) harness.Route {
		return harness.Route{Name: name, Rules: rulesOf(filtered("/" + name)), Annotations: harness.Map{
			"limit-rpm": "1", "limit-burst-multiplier": "0", "genkan.io/from-ingress": ingress,
		}}
	}
	n.Apply(limited("a", "shop"), limited("b", "shop"), limited("c", "blog"))
	n.Get("/a").Want(200)
	n.Get("/b").Want(503)
	n.Get("/c").Want(200)
}

func routeWithIngressBackends(_ *testing.T, n *harness.Tenant) {
	route := harness.Route{Rules: rulesOf(
		"matches: [{path: {value: /canary}}], backendRefs: [{name: app, port: 80, weight: 0}, {name: absent, port: 80}]",
		"matches: [{path: {value: /absent}}], backendRefs: [{name: absent, port: 80}]", "matches: [{path: {value: /none}}]")}
	n.Apply(route)
	for _, path := range []string{"/canary", "/absent", "/none"} {
		n.Get(path).Want(500)
	}
	route.Annotations = harness.Map{"genkan.io/ingress-backends": "true", "genkan.io/port-names": "web", "configuration-snippet": "add_header X-Port $service_port;"}
	n.Apply(route)
	n.Get("/canary").WantPod("app-1").WantHeader("X-Port", "web")
	n.Get("/absent").Want(503)
	n.Get("/none").Want(404)
}

func routeClosedOnPurpose(_ *testing.T, n *harness.Tenant) {
	n.Put(harness.Route{Name: "open"})
	for text, status := range map[string]int{"403": 403, "503": 503, "true": 503} {
		n.Apply(harness.Route{Annotations: harness.Map{"genkan.io/closed": text}, Rules: rulesOf(filtered("/closed"))})
		n.Get("/closed").Want(status)
		n.Get("/").Want(200)
	}
}
