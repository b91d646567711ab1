package policy

import (
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// OpenTelemetry. lua/genkan/filters/tracing.lua makes the spans, and package tracing exports them.
var (
	enableTracing = annotation.Bool("enable-opentelemetry", annotation.Low, "Record an OpenTelemetry span for each request, and pass the W3C trace context to the backend.").Inherits()
	operationName = annotation.Template("opentelemetry-operation-name", annotation.Medium, "The name of the request's OpenTelemetry span. By default, the method and the Ingress's path.")
	trustIncoming = annotation.Bool("opentelemetry-trust-incoming-span", annotation.Low, "Continue the OpenTelemetry trace that the client names, rather than start a new one.").Inherits()
)

func init() { register(normal, readTracing) }

func readTracing(in *Reader) {
	if !enableTracing.Get(in.Reader) {
		return
	}
	config := in.Config
	tracing := &model.Tracing{
		Name: operationName.Get(in.Reader), Continue: trustIncoming.Get(in.Reader),
		Ratio: config.SampledShare(), FollowParent: config.OTelSamplerParentBased, Export: config.OTLPCollectorHost != "",
	}
	if tracing.Name == nil && config.OperationName != "" {
		tracing.Name, _ = value.Trusted.Line(config.OperationName) // checked when the ConfigMap was read
	}
	if !tracing.Export && enableTracing.Has(in.Reader) {
		in.Warn(enableTracing.Name, diagnostic.NoEffect,
			"has nowhere to send spans; have the administrator set otlp-collector-host in the ConfigMap. Only the trace context is passed on.")
	}
	in.policy.Tracing = tracing
}
