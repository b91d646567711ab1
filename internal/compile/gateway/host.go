package gateway

import (
	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// route is a route of any kind, with the listeners that it is attached to.
type route struct {
	*store.Route
	rules
	// hosts holds the stored names of the hosts that it is on.
	hosts []string
}

// member is a route on one host.
type member struct {
	*route
	// rank is higher for a more specific hostname in the route's own spec. It comes before all other precedence.
	rank int
	// backendCertificate is that of the Gateway through which the route is attached.
	backendCertificate backendCertificate
}

// hostBuilder merges the routes of one hostname on one port.
type hostBuilder struct {
	*view
	host   *model.Host
	record *compile.HostRecord
	// hostname is a name, a wildcard or model.DefaultHost. port is the one that clients connect to.
	hostname string
	port     int
	https    bool
}

// label names the host in messages.
func (b *hostBuilder) label() string {
	if b.hostname == model.DefaultHost {
		return "the default host"
	}
	return b.hostname
}

// report adds a diagnostic that shows only where routes meet. One with the reason Shadowed goes into the route's status too.
func (b *hostBuilder) report(r *route, field string, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) *diagnostic.Diagnostic {
	if b.record.Diagnostics == nil {
		b.record.Diagnostics = map[store.Key][]diagnostic.Diagnostic{}
	}
	found := append(b.record.Diagnostics[r.Key], diagnostic.New(&r.Metadata, field, severity, reason, format, args...))
	b.record.Diagnostics[r.Key] = found
	return &found[len(found)-1]
}

// gatewaysUsing lists in order the Gateways with an attached route that sends requests to a Service.
func (f *FrontEnd) gatewaysUsing(store.Key) []store.Key { return nil }
