package e2e

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestRouteAnnotations(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
	g.Start()
	routeCases{
		"guards come first": routeGuardsComeFirst, "limits": routeLimits, "snippets and affinity": routeSnippets,
		"no meaning": annotationsWithNoMeaning, "a broken guard closes": brokenRouteGuards, "on a GRPCRoute": grpcRouteGuards,
	}.runWithoutReload(t, g)
}

func routeGuardsComeFirst(t *testing.T, n *harness.Tenant) {
	rules := rulesOf(
		filtered("/", mirrorTo("copy", ""), `{type: CORS, cors: {allowOrigins: ["*"]}}`), filtered("/.well-known/acme-challenge"),
		"matches: [{path: {value: /moved}}], filters: [{type: RequestRedirect, requestRedirect: {hostname: secret.test}}]",
		"matches: [{path: {value: /h2c}}], backendRefs: [{name: h2c, port: 80}]")
	n.Put(authService, htpasswdSecret, harness.Service{Name: "copy"}, withAppProtocol(harness.Service{Name: "h2c"}, "kubernetes.io/h2c"))
	n.Handle("auth", harness.Reply{Status: 403}.ServeHTTP)
	for _, c := range []struct {
		annotations       harness.Map
		status, challenge int
	}{
		{harness.Map{"allowlist-source-range": "203.0.113.0/24"}, 403, 403},
		{withAuthURL(nil), 403, 200},
		{harness.Map{"auth-type": "basic", "auth-secret": "users"}, 401, 200},
	} {
		n.Apply(harness.Route{Annotations: c.annotations, Rules: rules})
		for _, path := range []string{"/", "/moved", "/h2c"} {
			n.Get(path).Want(c.status).WantHeader("Location", "")
		}
		n.Get("/.well-known/acme-challenge/token").Want(c.challenge)
		n.Do(harness.Request{Method: http.MethodOptions, Headers: []string{"Origin: https://a.test", "Access-Control-Request-Method: GET"}}).Want(204)
	}
	n.Get("/allowed", basicAuthHeader("ann:open-sesame")).WantPod("app-1")
	if copies := awaitHits(t, n, "copy", 1); len(copies) != 1 || copies[0].URL.Path != "/allowed" {
		t.Errorf("the mirror has had %d requests, the first for %s", len(copies), copies[0].URL)
	}
}

func grpcRouteGuards(t *testing.T, n *harness.Tenant) {
	n.Apply(htpasswdSecret, harness.Service{Speaks: harness.GRPC}, harness.Route{Kind: "GRPCRoute", Annotations: harness.Map{"auth-type": "basic", "auth-secret": "users"}})
	channel, ctx := n.GRPC(), patientContext(t)
	if _, err := channel.UnaryCall(ctx, &testpb.SimpleRequest{}); status.Code(err) != codes.Unauthenticated {
		t.Errorf("a call with no password ends in %v", err)
	}
	name, password, _ := strings.Cut(basicAuthHeader("ann:open-sesame"), ": ")
	stream, err := channel.FullDuplexCall(metadata.AppendToOutgoingContext(ctx, name, password))
	harness.Check(t, err)
	converse(t, stream, "app-1", "hello")
	converse(t, stream, "app-1", "again")
}

func routeLimits(_ *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Annotations: harness.Map{"proxy-body-size": "1k", "proxy-buffer-size": "16k"}, Rules: rulesOf("timeouts: {request: 1m}, " + toApp)},
		harness.Route{Name: "rate", Annotations: harness.Map{"limit-rpm": "1", "limit-burst-multiplier": "0"}, Rules: rulesOf(filtered("/a"), filtered("/b"))})
	n.Handle("app", harness.Reply{Headers: []string{"X-Long: " + strings.Repeat("x", 8000)}}.ServeHTTP)
	n.Do(harness.Request{Method: http.MethodPost, Body: make([]byte, 1024)}).Want(200)
	n.Do(harness.Request{Method: http.MethodPost, Body: make([]byte, 1025)}).Want(413)
	n.Handle("app", nil)
	n.Get("/a").Want(200)
	n.Get("/b").Want(503)
}

func routeSnippets(_ *testing.T, n *harness.Tenant) {
	n.Apply(harness.Service{Pods: harness.Pods("app", 3)}, harness.Route{
		Annotations: harness.Map{
			"affinity": "cookie", "upstream-vhost": "annotation.test",
			"configuration-snippet": `more_set_headers "X-From: snippet" "X-Host: $host"; location /hidden { return 410; }`,
		},
		Rules: rulesOf(filtered("/", "{type: URLRewrite, urlRewrite: {hostname: rule.test}}",
			"{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-From, value: rule}]}}")),
	})
	first := n.Get("/").WantHeader("X-Host", n.Host).WantHeader("X-From", "rule").WantSeen("app", "Host", "rule.test")
	cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
	for range 6 {
		n.Get("/", "Cookie: "+cookie).WantPod(first.Pod())
	}
	n.Get("/hidden").Want(410)
}

func annotationsWithNoMeaning(_ *testing.T, n *harness.Tenant) {
	annotations := harness.Map{"use-regex": "true", "canary": "true", "server-alias": "alias.test"}
	n.Apply(harness.Route{Annotations: annotations})
	n.Get("/a").Want(200)
	n.Get("http://alias.test/").Want(404)
	for name := range annotations {
		n.AwaitStderr("HTTPRoute {ns}/web", name+": has no effect on a route")
	}
}

func brokenRouteGuards(t *testing.T, n *harness.Tenant) {
	n.Put(harness.Route{Name: "open"})
	for name, annotations := range map[string]harness.Map{
		"allowlist-source-range": {"allowlist-source-range": "everyone"}, "auth-secret": {"auth-type": "basic", "auth-secret": "absent"},
		"configuration-snippet": {"configuration-snippet": "limit_except GET { deny all; }"},
	} {
		n.Apply(harness.Route{Annotations: annotations, Rules: rulesOf(filtered("/guarded"))})
		n.Get("/guarded").Want(503)
		n.Get("/").Want(200)
		if line := n.AwaitStderr("HTTPRoute {ns}/web", name+":", "The HTTPRoute is closed"); strings.Contains(line, "Ingress") {
			t.Errorf("a route is called an Ingress: %s", line)
		}
	}
}

func TestTheConfigMapGuardsRoutes(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Configure(harness.Map{
		"force-ssl-redirect": "true", "global-auth-url": g.Expand("http://auth.{ns}.svc.cluster.local/"), "denylist-source-range": "192.0.2.77",
		"server-snippet": "location /.git { return 410; }", "allow-snippet-annotations": "true", "annotations-risk-level": "Critical",
	})
	g.Put(authService, harness.Service{Name: "pages"}, harness.Route{
		Annotations: harness.Map{"default-backend": "pages", "custom-http-errors": "500"},
		Rules:       rulesOf("retry: {codes: [503], backoff: 1ms}, " + toApp),
	}, harness.Route{
		Name: "waf", Rules: rulesOf(filtered("/waf", mirrorTo("pages", ""))),
		Annotations: harness.Map{"enable-modsecurity": "true", "modsecurity-snippet": "SecRuleEngine On\nSecRule ARGS:q \"@streq bad\" \"id:1,phase:2,deny,status:418\""},
	})
	g.Start()
	g.Get("/a/").Want(308).WantHeader("Location", g.Expand("https://{host}/a/"))
	g.Do(harness.Request{URL: "https://{host}/", From: "192.0.2.77"}).Want(403)
	g.Get("https://{host}/.git/config").Want(410)
	g.Get("https://{host}/waf?q=bad").Want(418)
	g.Get("https://{host}/waf?q=good").WantPod("app-1")
	if copied := awaitHits(t, g.Tenant, "pages", 1)[0].RequestURI; copied != "/waf?q=good" {
		t.Errorf("the mirror got %s", copied)
	}
	g.Handle("app", failing(1, harness.Reply{Status: 503}.ServeHTTP))
	g.Get("https://{host}/").WantPod("app-1")
	g.Handle("app", harness.Reply{Status: 500}.ServeHTTP)
	g.Get("https://{host}/").WantPod("pages-1")
	g.Handle("auth", harness.Reply{Status: 401}.ServeHTTP)
	g.Get("https://{host}/").Want(401)
}
