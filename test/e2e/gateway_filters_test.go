package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// filtered is a rule for a prefix with these filters, and the backend app.
func filtered(prefix string, filters ...string) string {
	return fmt.Sprintf("matches: [{path: {value: %s}}], filters: [%s], %s", prefix, strings.Join(filters, ", "), toApp)
}

func replacingPrefix(to string) string {
	return fmt.Sprintf("path: {type: ReplacePrefixMatch, replacePrefixMatch: %q}", to)
}

func mirrorTo(service, more string) string {
	return fmt.Sprintf("{type: RequestMirror, requestMirror: {backendRef: {name: %s, port: 80}, %s}}", service, more)
}

func hitsOf(n *harness.Tenant, service string) []harness.Hit {
	return slices.DeleteFunc(n.Hits(), func(hit harness.Hit) bool { return hit.Service != service })
}

func awaitHits(t *testing.T, n *harness.Tenant, service string, count int) (hits []harness.Hit) {
	t.Helper()
	harness.Eventually(t, func() error {
		if hits = hitsOf(n, service); len(hits) < count {
			return fmt.Errorf("%s has had %d requests, and not %d", service, len(hits), count)
		}
		return nil
	})
	return hits
}

func TestRouteFilters(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Start()
	routeCases{
		"headers": headerModifiers, "NGINX's own headers": ownHeaderModifiers, "redirects": routeRedirects, "a rewrite keeps escapes": rewritesKeepEscapes,
		"CORS": routeCORS, "mirrors": routeMirrors, "a slow mirror slows no client": slowMirror, "a mirror of gRPC": grpcMirror, "external auth": routeExternalAuth,
		"explain agrees": func(t *testing.T, n *harness.Tenant) { filtersAreExplained(t, g, n) },
	}.runWithoutReload(t, g)
}

func filtersAreExplained(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Apply(harness.Service{Name: "copy"}, harness.Route{Rules: rulesOf(
		filtered("/old", "{type: URLRewrite, urlRewrite: {hostname: inner.test, "+replacingPrefix("/new")+"}}", mirrorTo("copy", ""),
			"{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Real-IP, value: secret}]}}")+", timeouts: {request: 1m}, retry: {}",
		"matches: [{path: {value: /moved}}], filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]", "matches: [{path: {value: /none}}]",
	)})
	for path, steps := range map[string]string{
		"/old/a%2Fb?q": "request-headers:passed url-rewrite:rewrote timeouts:passed retry:passed mirror:skipped",
		"/moved":       "redirect:answered", "/none": "no-backend:answered",
	} {
		explanation := explainRequest(t, g, n, harness.Request{URL: path})
		if got := explainedSteps(explanation); got != steps || strings.Contains(fmt.Sprint(explanation.Steps), "secret") {
			t.Errorf("%s is explained as %q, want %q with no header's value: %+v", path, got, steps, explanation.Steps)
		}
		wantAsExplained(t, n, harness.Request{URL: path}, explanation)
	}
}

func headerModifiers(_ *testing.T, n *harness.Tenant) {
	const changes = "{set: [{name: X-Set, value: $host}], add: [{name: X-Add, value: b}, {name: X-New, value: c}], remove: [x-gone]}"
	n.Apply(harness.Route{Rules: rulesOf(filtered("/",
		"{type: RequestHeaderModifier, requestHeaderModifier: "+changes+"}", "{type: ResponseHeaderModifier, responseHeaderModifier: "+changes+"}"))})
	before := []string{"X-Set: 1", "X-Set: 2", "X-Add: a", "X-Gone: 1", "X-Gone: 2"}
	n.Handle("app", harness.Reply{Headers: before}.ServeHTTP)
	n.Get("/", before...).
		WantSeen("app", "X-Set", "$host").WantSeen("app", "X-Add", "a,b").WantSeen("app", "X-New", "c").WantSeen("app", "X-Gone", "").
		WantHeader("X-Set", "$host").WantHeader("X-Add", "a, b").WantHeader("X-New", "c").WantHeader("X-Gone", "")
}

func ownHeaderModifiers(_ *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Rules: rulesOf(toApp, filtered("/own", `{type: RequestHeaderModifier, requestHeaderModifier: {
		set: [{name: X-Real-IP, value: 192.0.2.9}, {name: X-Forwarded-Proto, value: https}, {name: X-Forwarded-Host, value: outer.test}],
		add: [{name: X-Forwarded-For, value: 192.0.2.8}], remove: [X-Request-ID, X-Forwarded-Port]}}`))})
	conn := n.Connect(harness.Request{})
	conn.Get("/own", "X-Request-ID: mine").WantSeen("app", "X-Real-IP", "192.0.2.9").WantSeen("app", "X-Forwarded-Proto", "https").
		WantSeen("app", "X-Forwarded-Host", "outer.test").WantSeen("app", "Host", n.Host).WantSeen("app", "X-Forwarded-For", harness.ClientIP+",192.0.2.8").
		WantSeen("app", "X-Request-ID", "").WantSeen("app", "X-Forwarded-Port", "")
	conn.Get("/").WantSeen("app", "X-Real-IP", harness.ClientIP)
	n.AwaitStdout(harness.ClientIP+" - ", "GET /own", "{ns}-app-80", "mine")
}

func routeRedirects(_ *testing.T, n *harness.Tenant) {
	redirect := func(prefix, fields string) string {
		return fmt.Sprintf("matches: [{path: {value: %s}}], filters: [{type: RequestRedirect, requestRedirect: {%s}}]", prefix, fields)
	}
	n.Apply(harness.Route{Rules: rulesOf(
		redirect("/secure", "scheme: https, statusCode: 308"), redirect("/host", "hostname: other.test, statusCode: 301"), redirect("/port", "port: 8080, statusCode: 303"),
		redirect("/old", replacingPrefix("/")+", statusCode: 307"), redirect("/full", `path: {type: ReplaceFullPath, replaceFullPath: "/a b\r\n"}`),
	)})
	for url, want := range map[string]string{
		"/secure/a%2Fb/?q=%20": "308 https://{host}/secure/a%2Fb/?q=%20", "/host": "301 http://other.test/host", "https://{host}/host": "301 https://other.test/host",
		"/port": "303 http://{host}:8080/port", "/old": "307 http://{host}/", "/old/x?y": "307 http://{host}/x?y", "/full/x?y": "302 http://{host}/a%20b%0D%0A?y",
	} {
		var code int
		var location string
		_, _ = fmt.Sscan(n.Expand(want), &code, &location)
		n.Get(url).Want(code).WantHeader("Location", location)
	}
}

func rewritesKeepEscapes(t *testing.T, n *harness.Tenant) {
	rules := rulesOf(
		filtered("/old/v1", "{type: URLRewrite, urlRewrite: {hostname: inner.test, "+replacingPrefix("/new/")+"}}"),
		filtered("/strip", "{type: URLRewrite, urlRewrite: {"+replacingPrefix("")+"}}"),
		filtered("/full", "{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /x%2Fy}}}"))
	for _, protocol := range []string{"http", "kubernetes.io/h2c"} {
		n.Apply(withAppProtocol(harness.Service{}, protocol), harness.Route{Rules: rules})
		for sent, want := range map[string]string{
			"/old/v1/a%2Fb%20c+d?q=%2F&r": "/new/a%2Fb%20c+d?q=%2F&r", "/old/v1": "/new", "/old/v1/": "/new/", "/%6Fld/v%31/a%2F%2Fb": "/new/a%2F%2Fb",
			"/old%2Fv1%2Fa": "/new/a", "/strip": "/", "/strip/a?": "/a", "/full/a?q": "/x%2Fy?q",
			// No spelling may lead out of the new prefix.
			"/old/v1/../v1/a%3Fb": "/new/a%3Fb", "/old/v1/%2e%2e%2Fv1/a": "/new/a", "/x/..//old//v1/a%25": "/new/a%25",
		} {
			if got := n.Get(sent).Hit("app").RequestURI; got != want {
				t.Errorf("over %s, %s becomes %s, want %s", protocol, sent, got, want)
			}
		}
		n.Get("/old/v1").WantSeen("app", "Host", "inner.test").WantSeen("app", "X-Forwarded-Host", n.Host)
	}
}

func routeCORS(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Annotations: harness.Map{"enable-cors": "true"}, Rules: rulesOf(filtered("/", `{type: CORS, cors: {
		allowOrigins: ["https://*.a.test", "http://b.test:80"], allowMethods: ["*"], allowHeaders: [X-A, X-B], exposeHeaders: ["*"], allowCredentials: true}}`))})
	n.Handle("app", harness.Reply{Headers: []string{"Access-Control-Allow-Origin: *", "X-Own: 1"}}.ServeHTTP)
	for origin, allowed := range map[string]bool{
		"https://x.y.a.test": true, "http://b.test": true, "https://a.test": false, "https://xa.test": false, "http://x.a.test": false, "http://b.test:81": false, "null": false,
	} {
		when := func(text string) string { return map[bool]string{true: text}[allowed] }
		n.Do(harness.Request{Method: http.MethodOptions, Headers: []string{"Origin: " + origin, "Access-Control-Request-Method: PUT"}}).Want(204).WantPod("").
			WantHeader("Access-Control-Allow-Origin", when(origin)).WantHeader("Access-Control-Allow-Methods", when("PUT")).
			WantHeader("Access-Control-Allow-Headers", when("X-A, X-B")).WantHeader("Access-Control-Max-Age", when("5"))
		answer := n.Get("/", "Origin: "+origin).WantPod("app-1").WantHeader("Vary", "Origin").
			WantHeader("Access-Control-Allow-Origin", when(origin)).WantHeader("Access-Control-Allow-Credentials", when("true"))
		if exposed := answer.Header.Get("Access-Control-Expose-Headers"); strings.Contains(exposed, "x-own") != allowed {
			t.Errorf("%s may read %q", origin, exposed)
		}
	}
	n.Do(harness.Request{Method: http.MethodOptions}).WantPod("app-1")
}

func routeMirrors(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Service{Name: "all"}, harness.Service{Name: "some"}, harness.Service{Name: "none"}, withAppProtocol(harness.Service{Name: "h2c"}, "kubernetes.io/h2c"),
		harness.Service{Name: "tls", Speaks: harness.TLS}, trusted(harness.CA), backendPolicy{target: "name: tls"}.yaml(),
		harness.Route{Rules: rulesOf(
			filtered("/body", mirrorTo("all", ""), mirrorTo("tls", ""), mirrorTo("h2c", ""), mirrorTo("absent", ""), "{type: RequestHeaderModifier, requestHeaderModifier: {remove: [X-Secret]}}"),
			filtered("/", mirrorTo("some", "fraction: {numerator: 1, denominator: 4}"), mirrorTo("none", "percent: 0")),
		)})
	large, own := bytes.Repeat([]byte("0123456789"), 90_000), strings.Repeat("v", 300)
	for i, request := range []harness.Request{
		{}, {Body: []byte("small")}, {Body: large}, {Stream: struct{ io.Reader }{bytes.NewReader(large)}}, {Body: large, H2: true},
	} {
		request.URL, request.Method, request.Headers = "https://{host}/body/a%2Fb?q", http.MethodPut, []string{"X-Secret: 1", "X-Own: " + own}
		n.Do(request).WantPod("app-1")
		for _, mirror := range []string{"all", "h2c", "tls"} {
			got, want := awaitHits(t, n, mirror, i+1)[i], hitsOf(n, "app")[i]
			if !bytes.Equal(got.Content, want.Content) || got.RequestURI != want.RequestURI || got.Method != want.Method || got.Host != want.Host ||
				got.Header.Get("X-Secret") != "" || got.Header.Get("X-Own") != own || got.Header.Get("X-Forwarded-For") != harness.ClientIP {
				t.Errorf("request %d: %s got %s %s with %d of %d bytes, and %v", i, mirror, got.Method, got.RequestURI, len(got.Content), len(want.Content), got.Header)
			}
		}
	}
	shares(n, 200)
	if some, none := awaitHits(t, n, "some", 40), hitsOf(n, "none"); len(some) > 60 || len(none) > 0 {
		t.Errorf("of 200 requests, a quarter is %d and none is %d", len(some), len(none))
	}
}

// The mirror answers only once the test has ended, so a client that waited for it would never finish.
func slowMirror(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Service{Name: "slow"}, harness.Route{Rules: rulesOf(filtered("/", mirrorTo("slow", "")))})
	n.Handle("slow", func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })
	conn := n.Connect(harness.Request{})
	for range 5 {
		answer, err := conn.Send(harness.Request{Method: http.MethodPost, Body: []byte("body")})
		harness.Check(t, err)
		answer.WantPod("app-1")
	}
	awaitHits(t, n, "slow", 5)
	conn = n.Connect(rootOverHTTP2)
	conn.Get(rootOverHTTP2.URL) // which tells the client how many streams it may open
	var requests sync.WaitGroup
	for range 110 { // more than one namespace's share of a worker
		requests.Go(func() {
			if answer, err := conn.Send(rootOverHTTP2); err != nil || answer.Pod() != "app-1" {
				t.Errorf("beside a full mirror: %v, %v", answer, err)
			}
		})
	}
	requests.Wait()
	n.AwaitStderr(`"{ns}" has too many mirrored requests`)
}

func grpcMirror(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Service{Speaks: harness.GRPC}, harness.Service{Name: "copy"},
		harness.Route{Kind: "GRPCRoute", Rules: rulesOf("filters: [" + mirrorTo("copy", "") + "], " + toApp)})
	answer, err := n.GRPC().UnaryCall(t.Context(), &testpb.SimpleRequest{Payload: &testpb.Payload{Body: []byte("message")}})
	harness.Check(t, err)
	got := awaitHits(t, n, "copy", 1)[0]
	if answer.GetHostname() != "app-1" || got.ProtoMajor != 2 || !strings.HasSuffix(got.RequestURI, "/UnaryCall") || !bytes.Contains(got.Content, []byte("message")) {
		t.Errorf("%s answered, and the mirror got %q at %s over %s", answer.GetHostname(), got.Content, got.RequestURI, got.Proto)
	}
}

func routeExternalAuth(t *testing.T, n *harness.Tenant) {
	auth := func(service, fields string) string {
		return fmt.Sprintf("{type: ExternalAuth, externalAuth: {backendRef: {name: %s, port: 80}, %s}}", service, fields)
	}
	n.Apply(authService, harness.Service{Name: "down", Pods: []string{}}, harness.Route{Rules: rulesOf(
		filtered("/", auth("auth", "protocol: HTTP, http: {path: /check, allowedHeaders: [X-Key], allowedResponseHeaders: [X-User, X-Role]}")),
		filtered("/all", auth("auth", "protocol: HTTP, http: {}")), filtered("/grpc", auth("auth", "protocol: GRPC, grpc: {}")),
		filtered("/down", auth("down", "protocol: HTTP, http: {}")), filtered("/absent", auth("absent", "protocol: HTTP, http: {}")),
	)})
	n.Handle("auth", harness.Reply{Headers: []string{"X-User: ann", "X-Private: 1"}}.ServeHTTP)
	answer := n.Get("/x/../a?b", "Authorization: token", "X-Key: 1", "X-Other: 1", "X-Role: admin").WantPod("app-1").
		WantSeen("auth", "Authorization", "token").WantSeen("auth", "X-Key", "1").WantSeen("auth", "X-Other", "").WantSeen("auth", "Host", n.Host).
		WantSeen("app", "X-User", "ann").WantSeen("app", "X-Role", "").WantSeen("app", "X-Private", "")
	if asked := answer.Hit("auth").RequestURI; asked != "/check/a?b" {
		t.Errorf("the service was asked at %s", asked)
	}
	n.Get("/all").WantSeen("app", "X-Private", "1").WantSeen("app", "Content-Type", "")
	for _, path := range []string{"/grpc", "/down", "/absent"} {
		n.Get(path).Want(500).WantPod("")
	}
	n.Handle("auth", harness.Reply{Status: 302, Headers: []string{"Location: https://login.test/"}}.ServeHTTP)
	n.Get("/").Want(302).WantHeader("Location", "https://login.test/").WantPod("auth-1")
	n.Handle("auth", harness.Reply{Status: 202}.ServeHTTP)
	n.Get("/").Want(403)
	if hits := hitsOf(n, "app"); len(hits) != 2 {
		t.Errorf("the backend has had %d requests, of which 2 were allowed", len(hits))
	}
}
