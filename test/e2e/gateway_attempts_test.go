package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestRouteTimeoutsAndRetries(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Start()
	routeCases{
		"a late header": lateHeaders, "a body that never ends": endlessBodies, "the rule's timeouts win": timeoutsWinOverAnnotations,
		"retries": routeRetries, "retries back off": retriesBackOff, "retries within timeouts": retriesWithinTimeouts,
		"a WebSocket outlives the timeout": webSocketsOutliveTimeouts, "a silent auth service": silentAuthServices,
	}.runWithoutReload(t, g)
}

func TestRouteRulesUnderTheFirstReleasesTemplate(t *testing.T) {
	t.Parallel()
	path, err := filepath.Abs(releaseDir + "nginx.tmpl")
	harness.Check(t, err)
	g := harness.New(t).Start("--template=" + path)
	routeCases{"retries back off": retriesBackOff, "rewrites": rewritesKeepEscapes, "headers": ownHeaderModifiers}.runWithoutReload(t, g)
}

func silentAuthServices(_ *testing.T, n *harness.Tenant) {
	const timeout = ", timeouts: {request: 200ms}"
	n.Apply(authService, harness.Route{Annotations: withAuthURL(nil), Rules: rulesOf(toApp + timeout)}, harness.Route{Name: "filter", Rules: rulesOf(
		filtered("/filter", "{type: ExternalAuth, externalAuth: {protocol: HTTP, http: {}, backendRef: {name: auth, port: 80}}}") + timeout)})
	n.Handle("auth", neverAnswer)
	n.Get("/").Want(504)
	n.Get("/filter").Want(504)
}

func webSocketsOutliveTimeouts(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Rules: rulesOf("timeouts: {request: 3s}, "+toApp, "matches: [{path: {value: /short}}], timeouts: {request: 200ms}, "+toApp)})
	echo := openWebSocket(t, n, "http://{host}/chat")
	echo("before")
	n.Handle("app", neverAnswer)
	n.Get("/").Want(504)
	n.Get("/short").Want(504) // by now the WebSocket is well past its deadline
	echo("after")
}

func neverAnswer(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// failing fails so many times, and then as usual.
func failing(times int64, failure http.HandlerFunc) http.HandlerFunc {
	var count atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		if count.Add(1) <= times {
			failure(w, r)
		} else {
			harness.Reply{}.ServeHTTP(w, r)
		}
	}
}

var overEachProtocol = []harness.Request{{URL: "http://{host}"}, {URL: "https://{host}", H2: true}}

func lateHeaders(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Service{Pods: harness.Pods("app", 2)}, harness.Route{Rules: rulesOf(
		"matches: [{path: {value: /request}}], timeouts: {request: 200ms}, "+toApp,
		"matches: [{path: {value: /backend}}], timeouts: {backendRequest: 200ms}, "+toApp,
	)})
	n.Handle("app", neverAnswer)
	for _, request := range overEachProtocol {
		for _, path := range []string{"/request", "/backend"} {
			for _, headers := range [][]string{nil, {"Upgrade: websocket"}} {
				if request.H2 && headers != nil {
					continue
				}
				answer := n.Do(harness.Request{URL: request.URL + path, H2: request.H2, Headers: headers}).Want(504)
				if !bytes.Contains([]byte(answer.Text), []byte("504")) {
					t.Errorf("the page is that of another status: %s", answer)
				}
			}
		}
	}
	if hits := len(n.Hits()); hits > 6 {
		t.Errorf("6 requests with no retry made %d attempts", hits)
	}
}

// No backend here ever ends its response, and none pauses for as long as a timeout.
func endlessBodies(t *testing.T, n *harness.Tenant) {
	n.Apply(withAppProtocol(harness.Service{Name: "h2c"}, "kubernetes.io/h2c"), harness.Route{Rules: rulesOf(
		"timeouts: {request: 500ms}, "+toApp, "matches: [{path: {value: /attempt}}], timeouts: {backendRequest: 500ms}, "+toApp,
		"matches: [{path: {value: /h2c}}], timeouts: {request: 500ms}, backendRefs: [{name: h2c, port: 80}]",
	)})
	n.Handle("", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/unframed" {
			w.Header().Set("Transfer-Encoding", "identity")
		}
		for drips := time.Tick(20 * time.Millisecond); r.Context().Err() == nil; <-drips {
			fmt.Fprintln(w, "drip")
			_ = http.NewResponseController(w).Flush()
			if r.URL.Path == "/stalled" {
				neverAnswer(w, r)
			}
		}
	})
	for _, request := range overEachProtocol {
		for _, path := range []string{"/", "/stalled", "/unframed", "/attempt", "/h2c"} {
			request := harness.Request{URL: request.URL + path, H2: request.H2}
			ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
			answer, err := n.Connect(request).Open(ctx, request)
			if err == nil {
				_, err = io.Copy(io.Discard, answer.Body)
				answer.Body.Close()
			}
			if ctx.Err() != nil || err == nil && answer.StatusCode != http.StatusGatewayTimeout {
				t.Errorf("%s was not broken off: %v", request.URL, err)
			}
			cancel()
		}
	}
}

func timeoutsWinOverAnnotations(_ *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Annotations: harness.Map{"proxy-read-timeout": "100ms"}, Rules: rulesOf(toApp,
		"matches: [{path: {value: /off}}], timeouts: {request: 0s}, "+toApp, "matches: [{path: {value: /long}}], timeouts: {request: 1h}, "+toApp,
	)})
	n.Handle("app", harness.Reply{Delay: 300 * time.Millisecond}.ServeHTTP)
	n.Get("/off").WantPod("app-1")
	n.Get("/long").WantPod("app-1")
	n.Handle("app", neverAnswer)
	n.Get("/").Want(504)
}

func routeRetries(t *testing.T, n *harness.Tenant) {
	body := bytes.Repeat([]byte("0123456789"), 20_000)
	for _, protocol := range []string{"http", "kubernetes.io/h2c"} {
		for _, backoff := range []string{"", ", backoff: 1ms"} {
			n.Apply(withAppProtocol(harness.Service{}, protocol), harness.Route{Rules: rulesOf("retry: {codes: [500, 503], attempts: 2" + backoff + "}, " + toApp)})
			for _, c := range []struct{ failures, with, want, attempts int }{{2, 503, 200, 3}, {3, 500, 500, 3}, {1, 502, 502, 1}} {
				n.Handle("app", failing(int64(c.failures), harness.Reply{Status: c.with}.ServeHTTP))
				answer := n.Do(harness.Request{Method: http.MethodPost, Body: body}).Want(c.want).WantPod("app-1")
				if len(answer.Hits) != c.attempts || !bytes.Equal(answer.Hit("app").Content, body) {
					t.Errorf("%s%s: %+v took %d attempts, the last with %d bytes", protocol, backoff, c, len(answer.Hits), len(answer.Hit("app").Content))
				}
			}
		}
	}
}

func retriesBackOff(t *testing.T, n *harness.Tenant) {
	const backoff = 100 * time.Millisecond
	n.Apply(harness.Service{Name: "copy"}, harness.Service{Name: "half", Refusing: []string{"closed"}}, harness.Service{Name: "down", Pods: []string{}, Refusing: []string{"closed"}},
		harness.Route{Rules: rulesOf(
			filtered("/", mirrorTo("copy", ""), "{type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: X-Once, value: '1'}]}}")+
				", retry: {codes: [503], attempts: 7, backoff: 100ms}",
			"matches: [{path: {value: /half}}], retry: {attempts: 1, backoff: 10ms}, backendRefs: [{name: half, port: 80}]",
			"matches: [{path: {value: /down}}], retry: {attempts: 2, backoff: 10ms}, backendRefs: [{name: down, port: 80}]",
		)})
	n.Handle("app", failing(7, harness.Reply{Status: 503}.ServeHTTP))
	answer := n.Do(harness.Request{Method: http.MethodPost, Stream: struct{ io.Reader }{bytes.NewReader([]byte("body"))}}).Want(200).WantSeen("app", "X-Once", "1")
	hits := hitsOf(n, "app")
	for i := 1; i < len(hits); i++ {
		if gap := hits[i].Time.Sub(hits[i-1].Time); gap < backoff || string(hits[i].Content) != "body" {
			t.Errorf("retry %d came after %s, with %q", i, gap, hits[i].Content)
		}
	}
	if copies := awaitHits(t, n, "copy", 1); len(hits) != 8 || len(copies) != 1 {
		t.Errorf("%s took %d attempts and %d copies", answer, len(hits), len(copies))
	}
	for range 4 {
		n.Get("/half").WantPod("half-1")
	}
	n.Get("/down").Want(502)
}

func retriesWithinTimeouts(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Route{Rules: rulesOf(
		"timeouts: {backendRequest: 300ms}, retry: {attempts: 7, backoff: 10ms}, "+toApp,
		"matches: [{path: {value: /short}}], timeouts: {request: 300ms}, retry: {codes: [503], backoff: 1h}, "+toApp,
	)})
	for _, request := range overEachProtocol {
		n.Handle("app", failing(1, neverAnswer))
		n.Do(harness.Request{URL: request.URL + "/", H2: request.H2}).WantPod("app-1")
		for _, failure := range []http.HandlerFunc{harness.Reply{Status: 503}.ServeHTTP, neverAnswer} {
			n.Handle("app", failure)
			n.Do(harness.Request{URL: request.URL + "/short", H2: request.H2}).Want(504)
		}
	}
	if short := slices.DeleteFunc(n.Hits(), func(hit harness.Hit) bool { return hit.URL.Path != "/short" }); len(short) > 4 {
		t.Errorf("4 requests with no time to retry made %d attempts", len(short))
	}
}
