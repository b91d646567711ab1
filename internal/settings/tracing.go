package settings

// Tracing is OpenTelemetry.
type Tracing struct{}

var inertTracingKeys []inert
