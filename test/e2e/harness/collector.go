package harness

import (
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
)

// Collector receives spans by OTLP over gRPC, on loopback.
type Collector struct {
	collectorpb.UnimplementedTraceServiceServer

	Port int
	// Hangs makes it take each export and never answer; Hung counts those.
	Hangs atomic.Bool
	Hung  atomic.Int64

	t     testing.TB
	mu    sync.Mutex
	spans []Span
}

// Span is one that a Collector got.
type Span struct {
	*tracepb.Span

	Trace, ID, Parent string // in hexadecimal
	Values            Map    // its attributes and those of its resource
	BatchSize         int    // of the export that it came in
}

// NewCollector prepares a collector, whose port stays closed until it starts.
func NewCollector(t testing.TB) *Collector { return &Collector{t: t, Port: FreePort()} }

// Start listens until the test ends.
func (c *Collector) Start(options ...grpc.ServerOption) *Collector {
	c.t.Helper()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", c.Port))
	Check(c.t, err)
	server := grpc.NewServer(options...)
	collectorpb.RegisterTraceServiceServer(server, c)
	go server.Serve(listener) //nolint:errcheck // it ends only by Stop
	c.t.Cleanup(server.Stop)
	return c
}

// Export implements the OTLP service.
func (c *Collector) Export(ctx context.Context, request *collectorpb.ExportTraceServiceRequest) (*collectorpb.ExportTraceServiceResponse, error) {
	if c.Hangs.Load() {
		c.Hung.Add(1)
		<-ctx.Done()
		return nil, ctx.Err()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				c.spans = append(c.spans, Span{
					Span: span, Trace: hex.EncodeToString(span.GetTraceId()), ID: hex.EncodeToString(span.GetSpanId()),
					Parent: hex.EncodeToString(span.GetParentSpanId()), BatchSize: len(scope.GetSpans()),
					Values: attributeValues(slices.Concat(resource.GetResource().GetAttributes(), span.GetAttributes())),
				})
			}
		}
	}
	return &collectorpb.ExportTraceServiceResponse{}, nil
}

func attributeValues(attributes []*commonpb.KeyValue) Map {
	values := Map{}
	for _, attribute := range attributes {
		values[attribute.GetKey()] = attribute.GetValue().GetStringValue()
		if number, ok := attribute.GetValue().GetValue().(*commonpb.AnyValue_IntValue); ok {
			values[attribute.GetKey()] = strconv.FormatInt(number.IntValue, 10)
		}
	}
	return values
}

// Spans lists what has arrived, oldest first.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Await waits for a span of the trace.
func (c *Collector) Await(t testing.TB, trace string) (found Span) {
	t.Helper()
	Eventually(t, func() error {
		for _, found = range c.Spans() {
			if found.Trace == trace {
				return nil
			}
		}
		return fmt.Errorf("the collector has no span of the trace %q", trace)
	})
	return found
}
