package compile

import (
	"github.com/genkan-ingress/genkan/internal/annotation"
	"github.com/genkan-ingress/genkan/internal/settings"
)

var (
	_ = annotation.Inert("enable-opentelemetry", annotation.Low, settings.Unsupported, "There is no tracing yet.")
	_ = annotation.Inert("opentelemetry-operation-name", annotation.Medium, settings.Unsupported, "There is no tracing yet.")
	_ = annotation.Inert("opentelemetry-trust-incoming-span", annotation.Low, settings.Unsupported, "There is no tracing yet.")
)

func readTracing(*reader) {}
