package model

// Tracing makes a span of each request.
type Tracing struct{}
