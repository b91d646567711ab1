package settings

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/value"
)

// Tracing is OpenTelemetry.
type Tracing struct {
	EnableOpenTelemetry     bool    `key:"enable-opentelemetry" default:"false"`
	OperationName           string  `key:"opentelemetry-operation-name" is:"template" help:"The name of the spans of routes that have no opentelemetry-operation-name annotation."`
	TrustIncomingSpan       bool    `key:"opentelemetry-trust-incoming-span" default:"true"`
	OTLPCollectorHost       string  `key:"otlp-collector-host" is:"collector" help:"The OpenTelemetry collector that gets spans by OTLP over gRPC: a host name or an address. Put https:// in front for TLS."`
	OTLPCollectorPort       int     `key:"otlp-collector-port" default:"4317" is:"1..65535" help:"The OpenTelemetry collector's port, unless otlp-collector-host includes one."`
	OTelServiceName         string  `key:"otel-service-name" default:"nginx" help:"The service.name attribute of OpenTelemetry spans."`
	OTelSampler             string  `key:"otel-sampler" default:"AlwaysOn" is:"sampler" help:"Which traces to record: AlwaysOn, AlwaysOff or TraceIdRatioBased."`
	OTelSamplerRatio        float64 `key:"otel-sampler-ratio" default:"0.01" help:"The fraction of traces to record when otel-sampler is TraceIdRatioBased."`
	OTelSamplerParentBased  bool    `key:"otel-sampler-parent-based" default:"true" help:"Let a trusted incoming span, not otel-sampler, decide whether a trace is recorded."`
	OTelMaxQueueSize        int     `key:"otel-max-queuesize" default:"2048" is:"1..1048576" help:"The most spans that wait for the OpenTelemetry collector; further ones are dropped."`
	OTelMaxExportBatchSize  int     `key:"otel-max-export-batch-size" default:"512" is:"1..1048576" help:"The most spans in one export to the OpenTelemetry collector."`
	OTelScheduleDelayMillis int     `key:"otel-schedule-delay-millis" default:"5000" is:"1..3600000" help:"The longest wait between exports to the OpenTelemetry collector, in milliseconds."`
}

var inertTracingKeys = []inert{
	{NotNeeded, "The controller exports spans itself, so there is no NGINX module that needs a configuration file.", "opentelemetry-config"},
}

func init() {
	stringSyntax["collector"] = checked(parseCollector)
	stringSyntax["sampler"] = value.OneOf("AlwaysOn", "AlwaysOff", "TraceIdRatioBased")
}

// SampledShare is the share of new traces that are recorded.
func (t Tracing) SampledShare() float64 {
	switch t.OTelSampler {
	case "AlwaysOn":
		return 1
	case "AlwaysOff":
		return 0
	}
	return t.OTelSamplerRatio
}

// CollectorURL has a scheme, a host and a port. It is empty if there is no collector.
func (t Tracing) CollectorURL() string {
	collector, err := parseCollector(t.OTLPCollectorHost)
	if err != nil {
		return ""
	}
	return collector.Scheme + "://" + net.JoinHostPort(collector.Hostname(), cmp.Or(collector.Port(), strconv.Itoa(t.OTLPCollectorPort)))
}

func parseCollector(text string) (*url.URL, error) {
	if strings.Contains(text, ":") && net.ParseIP(text) != nil {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	text = strings.TrimSuffix(text, "/")
	if parsed, err := trusted.URL(text); err != nil || !parsed.Bare || strings.Contains(text, "$") {
		return nil, errors.New("is not a host; write for example otel-collector.otel.svc, or https://otlp.example.com:443")
	}
	return url.Parse(text)
}
