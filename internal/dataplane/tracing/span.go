package tracing

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
)

// Span is a request that has ended, as lua/genkan/metrics/spans.lua describes it.
type Span struct {
	// The IDs are hexadecimal. Backends already know them, so they cannot change.
	Trace, ID, Parent string
	Tracestate        string
	Name              string
	// Start and Finish are in Unix milliseconds.
	Start, Finish int64

	Method, Scheme, Protocol, Host, Path string
	Client, UserAgent, RequestID         string
	Kind, Namespace, Object, Route       string
	Backend, Upstream                    string
	Status                               int
}

// replay takes the span through the SDK, with its own IDs and times.
func (s *Span) replay(ctx context.Context, tracer trace.Tracer) {
	ctx = context.WithValue(ctx, givenIDs{}, s)
	if parent, err := trace.SpanIDFromHex(s.Parent); err == nil {
		id, _ := givenIDs{}.NewIDs(ctx)
		state, _ := trace.ParseTraceState(s.Tracestate) // an invalid one is to be dropped
		ctx = trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{TraceID: id, SpanID: parent, TraceState: state}))
	}
	_, span := tracer.Start(ctx, cmp.Or(s.Name, s.Method+" "+s.Route),
		trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(time.UnixMilli(s.Start)), trace.WithAttributes(s.attributes()...))
	if s.Status >= http.StatusInternalServerError {
		span.SetStatus(codes.Error, "")
	}
	span.End(trace.WithTimestamp(time.UnixMilli(s.Finish)))
}

func (s *Span) attributes() []attribute.KeyValue {
	all := []attribute.KeyValue{semconv.HTTPResponseStatusCode(s.Status)}
	object, kind := "genkan.route", s.Kind
	if kind == "Ingress" {
		object, kind = "genkan.ingress", ""
	}
	for _, text := range []attribute.KeyValue{
		semconv.HTTPRequestMethodKey.String(s.Method),
		semconv.HTTPRoute(s.Route),
		semconv.URLScheme(s.Scheme),
		semconv.URLPath(s.Path),
		semconv.ServerAddress(s.Host),
		semconv.ClientAddress(s.Client),
		semconv.UserAgentOriginal(s.UserAgent),
		semconv.NetworkProtocolVersion(strings.Replace(strings.TrimPrefix(s.Protocol, "HTTP/"), "2.0", "2", 1)),
		attribute.String("genkan.request_id", s.RequestID),
		attribute.String("genkan.namespace", s.Namespace),
		attribute.String(object, s.Object),
		attribute.String("genkan.route_kind", kind),
		attribute.String("genkan.backend", s.Backend),
		attribute.String("genkan.upstream", s.Upstream),
	} {
		if text.Value.AsString() != "" {
			all = append(all, text)
		}
	}
	return all
}

// givenIDs is an ID generator that finds the IDs in the context, under itself as the key.
type givenIDs struct{}

func (givenIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	span := ctx.Value(givenIDs{}).(*Span)
	traceID, _ := trace.TraceIDFromHex(span.Trace) // the worker has checked or made both
	spanID, _ := trace.SpanIDFromHex(span.ID)
	return traceID, spanID
}

func (g givenIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := g.NewIDs(ctx)
	return id
}
