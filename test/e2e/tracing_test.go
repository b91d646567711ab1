package e2e

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	_ = coversAnnotations(TestTracing, "enable-opentelemetry", "opentelemetry-operation-name", "opentelemetry-trust-incoming-span")
	_ = coversKeys(TestTracing, "otlp-collector-host", "otlp-collector-port", "otel-service-name")
	_ = coversKeys(TestTracingFollowsTheConfigMap, "enable-opentelemetry", "opentelemetry-operation-name", "opentelemetry-trust-incoming-span",
		"otel-sampler", "otel-sampler-ratio", "otel-sampler-parent-based")
	_ = coversKeys(TestTracingOutlivesItsCollector, "otel-max-queuesize", "otel-max-export-batch-size")
	_ = coversKeys(TestTracingSendsTheLastSpansOverTLSBeforeStopping, "otel-schedule-delay-millis")
)

const clientSpan = "00f067aa0ba902b7"

// tracingSettings sends spans to the collector without delay. One worker keeps them in order.
func tracingSettings(collector *harness.Collector, more harness.Map) harness.Map {
	all := harness.Map{
		"otlp-collector-host": "127.0.0.1", "otlp-collector-port": fmt.Sprint(collector.Port),
		"otel-schedule-delay-millis": "10", "worker-processes": "1",
	}
	maps.Copy(all, more)
	return all
}

func traceID(n int) string { return fmt.Sprintf("%032x", n) }

func traceparent(trace, flags string) string {
	return "traceparent: 00-" + trace + "-" + clientSpan + "-" + flags
}

type traceContext struct {
	trace, span string
	sampled     bool
}

var traceparentSyntax = regexp.MustCompile(`^00-([0-9a-f]{32})-([0-9a-f]{16})-0([01])$`)

// traceContextOf is zero unless the backend got exactly one valid traceparent.
func traceContextOf(hit harness.Hit) traceContext {
	m := traceparentSyntax.FindStringSubmatch(strings.Join(hit.Header.Values("traceparent"), ","))
	if m == nil {
		return traceContext{}
	}
	return traceContext{m[1], m[2], m[3] == "1"}
}

func TestTracing(t *testing.T) {
	t.Parallel()
	collector := harness.NewCollector(t).Start()
	g := harness.New(t).Configure(tracingSettings(collector, harness.Map{
		"otel-service-name":   "edge",
		"log-format-upstream": "$opentelemetry_trace_id $opentelemetry_span_id $opentelemetry_context_traceparent $opentelemetry_context_tracestate",
	})).Start()
	run := func(name string, annotations harness.Map, check func(*testing.T, *harness.Tenant)) {
		t.Run(name, func(t *testing.T) {
			n := g.NewTenant(t)
			annotations["enable-opentelemetry"] = "true"
			g.NoReload(func() {
				n.Apply(harness.Ingress{Annotations: annotations, Paths: []string{"Prefix /shop app"}}, variantIngress("plain", nil))
				check(t, n)
			})
		})
	}

	run("a span describes its request", harness.Map{"rewrite-target": "/inner"}, func(t *testing.T, n *harness.Tenant) {
		n.Handle("app", harness.Reply{Status: 201, Delay: 50 * time.Millisecond}.ServeHTTP)
		hit := n.Get("/shop/cart?token=secret", "X-Request-ID: r1").Hit("app")
		seen := traceContextOf(hit)
		span := collector.Await(t, seen.trace)
		if span.ID != seen.span || !seen.sampled || span.Parent != "" || span.Name != "GET /shop" ||
			span.Kind != tracepb.Span_SPAN_KIND_SERVER || span.Status.GetCode() != tracepb.Status_STATUS_CODE_UNSET {
			t.Errorf("the backend saw %v, and the span is %v", seen, span.Span)
		}
		if start, end := time.Unix(0, int64(span.StartTimeUnixNano)), time.Unix(0, int64(span.EndTimeUnixNano)); start.After(hit.Time) || end.Before(hit.Time) {
			t.Errorf("the span lasts from %v to %v, and the backend was reached at %v", start, end, hit.Time)
		}
		for name, want := range (harness.Map{
			"service.name": "edge", "http.request.method": "GET", "http.response.status_code": "201", "http.route": "/shop",
			"url.scheme": "http", "url.path": "/shop/cart", "server.address": n.Host, "client.address": harness.ClientIP,
			"user_agent.original": harness.UserAgent, "network.protocol.version": "1.1", "genkan.request_id": "r1",
			"genkan.namespace": n.Namespace, "genkan.ingress": "web", "genkan.backend": n.Namespace + "-app-80",
			"genkan.upstream": n.PodIP("app", "app-1").String() + ":9000",
		}) {
			if span.Values[name] != want {
				t.Errorf("%s is %q, want %q", name, span.Values[name], want)
			}
		}
		n.Get(plainURL).WantSeen("app", "traceparent", "")
	})

	run("the client's trace goes on, also to the auth service", harness.Map{"auth-url": "http://auth.{ns}.test/"}, func(t *testing.T, n *harness.Tenant) {
		n.Outside("auth", n.Expand("auth.{ns}.test"))
		answer := n.Get("/shop", traceparent(traceID(1), "01"), "tracestate: shop=7").WantSeen("app", "tracestate", "shop=7")
		span := collector.Await(t, traceID(1))
		if span.Parent != clientSpan || span.TraceState != "shop=7" {
			t.Errorf("the span is %v", span.Span)
		}
		for _, service := range []string{"auth", "app"} {
			if got, want := traceContextOf(answer.Hit(service)), (traceContext{traceID(1), span.ID, true}); got != want {
				t.Errorf("%s saw %v, want %v", service, got, want)
			}
		}
		n.AwaitStdout(fmt.Sprintf("%[1]s %[2]s 00-%[1]s-%[2]s-01 shop=7", traceID(1), span.ID))
	})

	run("an untrusted trace ends here", harness.Map{"opentelemetry-trust-incoming-span": "false"}, func(t *testing.T, n *harness.Tenant) {
		seen := traceContextOf(n.Get("/shop", traceparent(traceID(2), "00"), "tracestate: shop=7").WantSeen("app", "tracestate", "").Hit("app"))
		if span := collector.Await(t, seen.trace); seen.trace == traceID(2) || span.Parent != "" {
			t.Errorf("the span is %v", span.Span)
		}
	})

	run("only a valid traceparent is continued", harness.Map{}, checkTraceparentSyntax)

	run("a name may read the request and the answer", harness.Map{"opentelemetry-operation-name": "$request_method $uri $status"}, func(t *testing.T, n *harness.Tenant) {
		n.Handle("app", harness.Reply{Status: 500}.ServeHTTP)
		n.Get("/shop/%FF", traceparent(traceID(3), "01")) // OTLP refuses a whole batch for one byte that is not UTF-8
		if span := collector.Await(t, traceID(3)); span.Name != "GET /shop/\uFFFD 500" || span.Status.GetCode() != tracepb.Status_STATUS_CODE_ERROR {
			t.Errorf("the span is %v", span.Span)
		}
	})

	run("a refusal has a span", harness.Map{"whitelist-source-range": "203.0.113.1"}, func(t *testing.T, n *harness.Tenant) {
		n.Get("/shop", traceparent(traceID(4), "01")).Want(403)
		if span := collector.Await(t, traceID(4)); span.Values["http.response.status_code"] != "403" {
			t.Errorf("the span is %v", span.Span)
		}
	})

	run("a request that is routed twice has one span", harness.Map{}, func(t *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Name: "files", Paths: []string{"Prefix /files files"}, Annotations: harness.Map{"enable-opentelemetry": "true"}})
		n.Handle("app", harness.Reply{Headers: []string{"X-Accel-Redirect: /files/a"}}.ServeHTTP)
		seen := traceContextOf(n.Get("/shop", traceparent(traceID(5), "01")).Hit("files"))
		n.Get("/files", traceparent(traceID(6), "01"))
		collector.Await(t, traceID(6))
		if spans := slices.DeleteFunc(collector.Spans(), func(s harness.Span) bool { return s.Trace != traceID(5) }); len(spans) != 1 || spans[0].ID != seen.span {
			t.Errorf("the second backend saw %v, and the spans are %v", seen, spans)
		}
	})
}

func checkTraceparentSyntax(t *testing.T, n *harness.Tenant) {
	const trace = "4bf92f3577b34da6a3ce929d0e0e4736"
	for header, valid := range map[string]bool{
		"01-" + trace + "-" + clientSpan + "-03-later":            true,
		"00-" + trace + "-" + clientSpan + "-01-later":            false,
		"ff-" + trace + "-" + clientSpan + "-01":                  false,
		"00-" + trace + "0-" + clientSpan + "-01":                 false,
		"00-" + trace + "-0000000000000000-01":                    false,
		"00-" + traceID(0) + "-" + clientSpan + "-01":             false,
		"00-" + strings.ToUpper(trace) + "-" + clientSpan + "-01": false,
	} {
		seen := traceContextOf(n.Get("/shop", "traceparent: "+header).Hit("app"))
		if !seen.sampled || seen.trace == traceID(0) || (seen.trace == trace) != valid {
			t.Errorf("after %s the backend saw %v", header, seen)
		}
	}
}

func TestTracingFollowsTheConfigMap(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1"})
	g.Put(harness.Ingress{}, variantIngress("off", harness.Map{"enable-opentelemetry": "false"}), variantIngress("on", harness.Map{"enable-opentelemetry": "true"}))
	g.Start()
	g.AwaitStderr("enable-opentelemetry", "set otlp-collector-host")
	if seen := traceContextOf(g.Get("http://on.{host}/").Hit("app")); !seen.sampled {
		t.Errorf("with no collector the backend saw %v", seen)
	}

	low, high := "11111111111111113fffffffffffffff", "11111111111111114000000000000000" // either side of a quarter
	quarter := harness.Map{"otel-sampler": "TraceIdRatioBased", "otel-sampler-ratio": "0.25", "otel-sampler-parent-based": "false"}
	for _, c := range []struct {
		settings harness.Map
		header   string
		sampled  bool
	}{
		{harness.Map{}, traceparent(low, "00"), false},
		{harness.Map{"otel-sampler-parent-based": "false"}, traceparent(high, "00"), true},
		{harness.Map{"opentelemetry-trust-incoming-span": "false"}, traceparent(low, "00"), true},
		{harness.Map{"otel-sampler": "AlwaysOff"}, "X-None: 1", false},
		{harness.Map{"otel-sampler": "AlwaysOff"}, traceparent(low, "01"), true},
		{quarter, traceparent(low, "00"), true},
		{quarter, traceparent(high, "01"), false},
	} {
		collector := harness.NewCollector(t).Start()
		c.settings["enable-opentelemetry"], c.settings["opentelemetry-operation-name"] = "true", "via $ingress_name"
		g.NoReload(func() { g.Configure(tracingSettings(collector, c.settings)).Sync() })
		seen := traceContextOf(g.Get("/", c.header).Hit("app"))
		g.Get("http://off.{host}/").WantSeen("app", "traceparent", "")
		last := traceContextOf(g.Get("/", traceparent(traceID(1), "01")).Hit("app"))
		if span := collector.Await(t, last.trace); span.Name != "via web" || span.Values["service.name"] != "nginx" {
			t.Errorf("the span is %v of %s", span.Span, span.Values["service.name"])
		}
		recorded := slices.ContainsFunc(collector.Spans(), func(s harness.Span) bool { return s.ID == seen.span })
		if seen.trace == "" || seen.sampled != c.sampled || recorded != c.sampled {
			t.Errorf("%v, %s: the backend saw %v, and the span was recorded: %t; want %t", c.settings, c.header, seen, recorded, c.sampled)
		}
	}
}

func TestTracingOutlivesItsCollector(t *testing.T) {
	t.Parallel()
	collector := harness.NewCollector(t)
	g := harness.New(t).Configure(tracingSettings(collector, harness.Map{
		"enable-opentelemetry": "true", "otel-max-queuesize": "20", "otel-max-export-batch-size": "5",
	}))
	g.Put(harness.Ingress{})
	g.Start()
	g.Get("/").Want(200)
	g.AwaitStderr("the collector takes no spans")

	collector.Hangs.Store(true)
	collector.Start()
	g.AwaitThat(harness.Request{}, func(*harness.Response) bool { return collector.Hung.Load() > 0 })
	const requests = 300
	for i := range requests { // if each waited for an export, the test would run out of time
		g.Get("/", traceparent(traceID(1+i), "01")).Want(200)
	}
	collector.Hangs.Store(false)
	g.AwaitStderr("the collector takes spans again")
	g.AwaitThat(harness.Request{URL: "/later"}, func(*harness.Response) bool {
		return slices.ContainsFunc(collector.Spans(), func(s harness.Span) bool { return s.Values["url.path"] == "/later" })
	})
	kept := slices.DeleteFunc(collector.Spans(), func(s harness.Span) bool { return s.Parent == "" })
	if len(kept) >= requests || slices.ContainsFunc(collector.Spans(), func(s harness.Span) bool { return s.BatchSize > 5 }) {
		t.Errorf("%d of %d spans outlasted a queue of 20, or a batch held more than 5", len(kept), requests)
	}
}

func TestTracingSendsTheLastSpansOverTLSBeforeStopping(t *testing.T) {
	t.Parallel()
	name := "collector.tracing.test"
	harness.DNS.Set(name, netip.MustParseAddr("127.0.0.1"))
	collector := harness.NewCollector(t).Start(grpc.Creds(credentials.NewServerTLSFromCert(new(harness.CA.Issue(name, name).Pair()))))
	authority := filepath.Join(harness.TempDir(t), "ca.crt")
	harness.Check(t, os.WriteFile(authority, []byte(harness.CA.CertPEM()), 0o600))
	g := harness.New(t).Configure(harness.Map{
		"enable-opentelemetry": "true", "otlp-collector-host": "https://" + net.JoinHostPort(name, fmt.Sprint(collector.Port)),
		"otel-schedule-delay-millis": "3600000", "worker-processes": "2",
	})
	g.Env = []string{"OTEL_EXPORTER_OTLP_CERTIFICATE=" + authority}
	g.Put(harness.Ingress{})
	g.Start()
	const requests = 300
	podsAnswering(g.Tenant, requests, harness.Request{})
	if early := len(collector.Spans()); early > 0 {
		t.Errorf("%d spans came before their time", early)
	}
	g.Stop()
	if got := len(collector.Spans()); got != requests {
		t.Errorf("the collector got %d of %d spans", got, requests)
	}
}
