package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// routeCases are tests that each have a tenant of one Genkan.
type routeCases map[string]func(t *testing.T, n *harness.Tenant)

// runWithoutReload runs the cases side by side, and checks that none of them has reloaded NGINX.
func (cases routeCases) runWithoutReload(t *testing.T, g *harness.Genkan) {
	t.Helper()
	g.Apply(harness.Route{})
	g.NoReload(func() {
		var running sync.WaitGroup
		for name, test := range cases {
			running.Go(func() { t.Run(name, func(t *testing.T) { test(t, g.NewTenant(t)) }) })
		}
		running.Wait()
	})
}

// rulesOf makes a YAML list of rules, each given as the fields of a flow mapping.
func rulesOf(rules ...string) string { return "[{" + strings.Join(rules, "}, {") + "}]" }

const toApp = "backendRefs: [{name: app, port: 80}]"

// labelled is a rule that names itself in the response's X-Rule.
func labelled(label, matches string) string {
	return fmt.Sprintf("matches: [%s], filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {set: [{name: X-Rule, value: %q}]}}], %s", matches, label, toApp)
}

func withAppProtocol(service harness.Service, protocol string) harness.Resource {
	return harness.Edited(service, func(object client.Object) {
		if s, ok := object.(*corev1.Service); ok {
			s.Spec.Ports[0].AppProtocol = &protocol
		}
	})
}

var rootOverHTTP2 = harness.Request{URL: "https://{host}/", H2: true}

// shares counts the answers to so many requests, by pod or else by status. One worker gets them all, and it keeps closely to weights.
func shares(n *harness.Tenant, requests int) map[string]int {
	counts, conn := map[string]int{}, n.Connect(rootOverHTTP2)
	for range requests {
		answer := conn.Get(rootOverHTTP2.URL)
		counts[cmp.Or(answer.Pod(), fmt.Sprint(answer.StatusCode))]++
	}
	return counts
}

func TestRouteMatchesAndBackends(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Start()
	routeCases{
		"paths": routePaths, "conditions": routeConditions, "hostnames come first": routeHostnamesComeFirst,
		"a broken rule keeps its requests": brokenRulesKeepTheirRequests, "weights": routeWeights,
		"protocols": routeProtocols, "sessions": routeSessions, "gRPC": grpcMatches,
	}.runWithoutReload(t, g)
}

func routePaths(_ *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Rules: rulesOf(
		labelled("prefix", "{path: {value: /a/}}"), labelled("longer", "{path: {value: /a/b}}"),
		labelled("exact", "{path: {type: Exact, value: /a/b}}"), labelled("escaped", "{path: {value: /caf%C3%A9}}"),
		labelled("regex", `{path: {type: RegularExpression, value: '/a/\d+|/r/.*|/s'}}`), labelled("under a regex", "{path: {value: /s}}"),
	)})
	for path, rule := range map[string]string{
		"/a": "prefix", "/a/": "prefix", "/a/bc": "prefix", "/ab": "", "/A": "", "/a/b": "exact", "/a/b/": "longer", "/x/../a//%62": "exact",
		"/caf%c3%a9/x": "escaped", "/a/12": "regex", "/a/12x": "prefix", "/r/%0A": "regex", "/x/r/": "", "/s": "regex", "/s/": "under a regex",
	} {
		if answer := n.Get(path).WantHeader("X-Rule", rule); rule == "" {
			answer.Want(404)
		}
	}
}

func routeConditions(_ *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Rules: rulesOf(
		labelled("plain", "{}"), labelled("query", "{queryParams: [{name: q, value: a b}]}"),
		labelled("header", "{headers: [{name: X-A, value: '1'}]}"), labelled("method", "{method: POST}"),
		labelled("pattern", "{headers: [{name: X-V, type: RegularExpression, value: 'v[12]'}]}"), labelled("path", "{path: {value: /p}}"),
	)}, harness.Route{Name: "younger", Rules: rulesOf(
		labelled("two headers", "{headers: [{name: x-a, value: '1'}, {name: X-B, value: '2'}]}"), labelled("shadowed", "{method: POST}"),
	)})
	for rule, request := range map[string]harness.Request{
		"plain":       {URL: "/?q=a", Headers: []string{"X-V: v12"}},
		"query":       {URL: "/?q=a%20b"},
		"header":      {URL: "/?q=a%20b", Headers: []string{"X-A: 1"}},
		"two headers": {Headers: []string{"X-A: 1", "X-B: 2"}},
		"method":      {Method: http.MethodPost, Headers: []string{"X-A: 1", "X-B: 2"}},
		"pattern":     {Headers: []string{"X-V: v2"}},
		"path":        {URL: "/p", Method: http.MethodPost},
	} {
		n.Do(request).WantHeader("X-Rule", rule)
	}
	n.AwaitStderr("{ns}/younger", "spec.rules[1]", "can never match", "{ns}/web")
}

func routeHostnamesComeFirst(_ *testing.T, n *harness.Tenant) {
	n.Apply(
		harness.Route{Name: "any-host", Hostnames: []string{}, Rules: rulesOf(labelled("any", "{path: {type: Exact, value: /a/b}}, {path: {value: /c}}"))},
		harness.Route{Rules: rulesOf(labelled("named", "{path: {value: /a}}"))})
	n.Get("/a/b").WantHeader("X-Rule", "named")
	n.Get("/c").WantHeader("X-Rule", "any")
}

func brokenRulesKeepTheirRequests(_ *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Rules: rulesOf(toApp,
		"matches: [{path: {value: /extension}}], filters: [{type: ExtensionRef, extensionRef: {group: a.test, kind: Guard, name: a}}], "+toApp,
		"matches: [{path: {type: RegularExpression, value: '/regex/(a'}}], "+toApp,
		"matches: [{headers: [{name: X-A, type: RegularExpression, value: 'a)|(b'}]}], "+toApp,
		"matches: [{path: {value: /framing}}], filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: Content-Length, value: '1'}]}}], "+toApp,
	)})
	for _, path := range []string{"/extension", "/regex/a", "/framing"} {
		n.Get(path).Want(500)
	}
	n.Get("/", "X-A: a").Want(500)
	n.Get("/").WantPod("app-1")
}

func routeWeights(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Service{Name: "other"}, harness.Service{Name: "empty", Pods: []string{}}, harness.Route{Rules: rulesOf(
		"backendRefs: [{name: app, port: 80, weight: 2}, {name: other, port: 80}, {name: absent, port: 80}, {name: empty, port: 80, weight: 0}]",
		"matches: [{path: {value: /zero}}], backendRefs: [{name: app, port: 80, weight: 0}]", "matches: [{path: {value: /none}}]",
		"matches: [{path: {value: /empty}}], backendRefs: [{name: empty, port: 80}]",
	)})
	got := shares(n, 200)
	for outcome, want := range map[string]int{"app-1": 100, "other-1": 50, "500": 50, "503": 0} {
		if got[outcome] < want*7/10 || got[outcome] > want*13/10 {
			t.Errorf("of 200 requests, %s has %d and not about %d: %v", outcome, got[outcome], want, got)
		}
	}
	n.Get("/zero").Want(500)
	n.Get("/none").Want(500)
	n.Get("/empty").Want(503)
}

func routeProtocols(t *testing.T, n *harness.Tenant) {
	ownHeader := func(service string) string {
		return fmt.Sprintf("{name: %s, port: 80, filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-For, value: %[1]s}]}}]}", service)
	}
	n.Apply(withAppProtocol(harness.Service{Name: "h2c"}, "kubernetes.io/h2c"), withAppProtocol(harness.Service{}, "kubernetes.io/ws"),
		withAppProtocol(harness.Service{Name: "wss", Speaks: harness.TLS}, "kubernetes.io/wss"),
		harness.Route{Rules: rulesOf("backendRefs: [" + ownHeader("h2c") + ", " + ownHeader("app") + ", " + ownHeader("wss") + "]")})
	seen := map[string]bool{}
	harness.Eventually(t, func() error {
		hit := n.Do(harness.Request{Method: http.MethodPost, Body: []byte("body")}).Want(200).Hits[0]
		if hit.Header.Get("X-For") != hit.Service || (hit.ProtoMajor == 2) != (hit.Service == "h2c") || (hit.TLS != nil) != (hit.Service == "wss") || string(hit.Content) != "body" {
			t.Errorf("%s got %q over %s, with the headers %v", hit.Service, hit.Content, hit.Proto, hit.Header)
		}
		if seen[hit.Service] = true; len(seen) < 3 {
			return fmt.Errorf("only these have had a request: %v", seen)
		}
		return nil
	})
}

func routeSessions(t *testing.T, n *harness.Tenant) {
	const backends = "backendRefs: [{name: app, port: 80}, {name: other, port: 80}]"
	n.Apply(harness.Service{Pods: harness.Pods("app", 3)}, harness.Service{Name: "other", Pods: harness.Pods("other", 3)}, harness.Route{Rules: rulesOf(
		"sessionPersistence: {sessionName: visit, absoluteTimeout: 1h, cookieConfig: {lifetimeType: Permanent}}, "+backends,
		"matches: [{path: {value: /header}}], sessionPersistence: {sessionName: X-Visit, type: Header}, "+backends,
	)})
	byCookie, byHeader := n.Get("/"), n.Get("/header")
	cookie := byCookie.Cookies()[0]
	if cookie.Name != "visit" || cookie.MaxAge != 3600 || cookie.Path != "/" {
		t.Errorf("the cookie is %s", cookie)
	}
	for range 8 {
		n.Get("/", "Cookie: visit="+cookie.Value).WantPod(byCookie.Pod()).WantHeader("Set-Cookie", "")
		n.Get("/header", "X-Visit: "+byHeader.Header.Get("X-Visit")).WantPod(byHeader.Pod())
	}
	expired := cookie.Value[:strings.LastIndex(cookie.Value, "|")] + "|1"
	if len(n.Get("/", "Cookie: visit="+expired).Cookies()) != 1 {
		t.Error("a session that has expired is still honoured")
	}
}

func grpcMatches(t *testing.T, n *harness.Tenant) {
	rule := func(match, service string) string {
		return fmt.Sprintf("matches: [{%s}], backendRefs: [{name: %s, port: 80}]", match, service)
	}
	on := func(tag string) string {
		return fmt.Sprintf("headers: [{name: tag, type: RegularExpression, value: '.*%s.*'}]", tag)
	}
	for _, name := range []string{"method", "service", "both", "regex"} {
		n.Put(harness.Service{Name: name, Speaks: harness.GRPC})
	}
	n.Apply(harness.Route{Kind: "GRPCRoute", Rules: rulesOf(
		rule("method: {method: UnaryCall}, "+on("M"), "method"), rule("method: {service: grpc.testing.TestService}, "+on("S"), "service"),
		rule("method: {service: grpc.testing.TestService, method: UnaryCall}, "+on("B"), "both"),
		rule(`method: {type: RegularExpression, service: '^grpc\..+$', method: 'Unary.*'}, `+on("R"), "regex"), rule(on("X"), "absent"),
	)})
	channel := n.GRPC()
	for tag, want := range map[string]string{"M": "method-1", "MS": "service-1", "MSB": "both-1", "R": "regex-1", "X": codes.Unavailable.String(), "-": codes.Unimplemented.String()} {
		answer, err := channel.UnaryCall(metadata.AppendToOutgoingContext(t.Context(), "tag", tag), &testpb.SimpleRequest{})
		if got := cmp.Or(answer.GetHostname(), status.Code(err).String()); got != want {
			t.Errorf("the tag %s leads to %s, want %s (%v)", tag, got, want, err)
		}
	}
}
