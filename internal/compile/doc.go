// Package compile turns Kubernetes objects into the model and diagnostics. It does
// no I/O and reads no clock, so serving, admission and `genkan check` all agree.
//
// Work is done in small units: an Ingress is parsed, a host is merged from the
// Ingresses that claim it, a backend is read from its Service. Each unit notes
// what it read, and is compiled again only when one of those things changes.
//
// Each feature has a file, which declares its annotations and fills in its part
// of the policy.
package compile
