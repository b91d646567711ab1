// Package tracing exports the spans that NGINX's workers make, by OTLP over gRPC.
// The workers choose the IDs and what to record; the OpenTelemetry SDK queues,
// batches and sends.
package tracing

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/version"
)

const (
	// flushTimeout is how long a dead collector can keep a worker from exiting.
	flushTimeout = 2 * time.Second
	// exportTimeout covers one batch with its retries.
	exportTimeout = 5 * time.Second
)

// Exporter sends spans to the collector that the ConfigMap names. It is safe for concurrent use.
type Exporter struct {
	mu       sync.RWMutex
	settings settings.Tracing
	// provider is nil while there is no collector.
	provider *sdk.TracerProvider

	dropped     atomic.Int64
	reportDrops rate.Sometimes
}

// New returns an exporter with no collector.
func New() *Exporter { return &Exporter{reportDrops: rate.Sometimes{Interval: time.Minute}} }

// Configure applies the ConfigMap. It never waits for a collector.
func (e *Exporter) Configure(ctx context.Context, s settings.Tracing) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s == e.settings {
		return
	}
	if old := e.provider; old != nil {
		go func() {
			ctx, cancel := context.WithTimeout(ctx, exportTimeout)
			defer cancel()
			_ = old.Shutdown(ctx) // it sends what it still holds, and logs if it cannot
		}()
	}
	e.settings, e.provider = s, nil
	var err error
	if s.CollectorURL() != "" {
		if e.provider, err = newProvider(ctx, s); err != nil {
			slog.Error("cannot export spans", "collector", s.CollectorURL(), "err", err)
		}
	} else if s.EnableOpenTelemetry {
		slog.Warn("enable-opentelemetry has nowhere to send spans; set otlp-collector-host. Only the trace context is passed on.")
	}
}

func newProvider(ctx context.Context, s settings.Tracing) (*sdk.TracerProvider, error) {
	reconnect := backoff.DefaultConfig
	reconnect.MaxDelay = exportTimeout // gRPC would leave a restarted collector idle for up to two minutes
	client, err := otlptracegrpc.New(ctx,
		otlptracegrpc.WithEndpointURL(s.CollectorURL()),
		otlptracegrpc.WithTimeout(exportTimeout),
		otlptracegrpc.WithRetry(otlptracegrpc.RetryConfig{Enabled: true, InitialInterval: time.Second / 2, MaxInterval: time.Second, MaxElapsedTime: exportTimeout}),
		otlptracegrpc.WithDialOption(grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: exportTimeout})))
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // the pod's name
	return sdk.NewTracerProvider(
		sdk.WithResource(resource.NewSchemaless(semconv.ServiceName(s.OTelServiceName), semconv.HostName(host))),
		sdk.WithSampler(sdk.AlwaysSample()),
		sdk.WithIDGenerator(givenIDs{}),
		sdk.WithBatcher(&reportingExporter{SpanExporter: client, collector: s.CollectorURL()},
			sdk.WithMaxQueueSize(s.OTelMaxQueueSize),
			sdk.WithMaxExportBatchSize(min(s.OTelMaxExportBatchSize, s.OTelMaxQueueSize)),
			sdk.WithBatchTimeout(time.Duration(s.OTelScheduleDelayMillis)*time.Millisecond)),
	), nil
}

// Batch is what a worker hands over.
type Batch struct {
	Spans []Span
	// Dropped counts the spans that it had no room for since its last batch.
	Dropped int64
	// Flush says that the worker is exiting, and perhaps the controller after it.
	Flush bool
}

// Accept queues a batch, and drops what does not fit. Only a flush waits for the collector.
func (e *Exporter) Accept(ctx context.Context, batch Batch) (struct{}, error) {
	if e.dropped.Add(batch.Dropped) > 0 {
		e.reportDrops.Do(func() {
			slog.Warn("NGINX makes spans faster than the controller takes them; record fewer with otel-sampler", "dropped", e.dropped.Swap(0))
		})
	}
	if provider := e.enqueue(ctx, batch.Spans); provider != nil && batch.Flush {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		_ = provider.ForceFlush(ctx) // the worker can do nothing about it
	}
	return struct{}{}, nil
}

func (e *Exporter) enqueue(ctx context.Context, spans []Span) *sdk.TracerProvider {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if e.provider != nil {
		tracer := e.provider.Tracer("genkan", trace.WithInstrumentationVersion(version.String()))
		for i := range spans {
			spans[i].replay(ctx, tracer)
		}
	}
	return e.provider
}

// reportingExporter logs when a collector goes and comes back, where the SDK would log every batch.
type reportingExporter struct {
	sdk.SpanExporter
	collector string
	down      atomic.Bool
}

func (r *reportingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := r.SpanExporter.ExportSpans(ctx, spans)
	switch wasDown := r.down.Swap(err != nil); {
	case err != nil && !wasDown:
		slog.Warn("the collector takes no spans; they are dropped until it does", "collector", r.collector, "err", err)
	case err == nil && wasDown:
		slog.Info("the collector takes spans again", "collector", r.collector)
	}
	return nil
}
