package gateway

import (
	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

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
	// https says that this port has TLS, and hasHTTPS that a route serves the hostname on one that does.
	https, hasHTTPS bool
	verdicts        map[store.Key]verdict
}

func buildHost(v *view, at place) *hostBuilder {
	b := &hostBuilder{view: v, record: &compile.HostRecord{}, hostname: at.hostname}
	admitted := b.admit(at)
	var l *listener
	switch own := v.all.placed[at]; {
	case len(admitted) > 0:
		l = admitted[0].through
	// A listener with no route must take nothing from Ingresses.
	case len(own) > 0 && (!at.isShared() || own[0].isHTTP() && at.hostname != model.DefaultHost):
		l = own[0]
	default:
		return b
	}
	b.begin(at, l, len(admitted) == 0)
	members := make([]member, len(admitted))
	for i, c := range admitted {
		members[i] = member{c.route, c.rank, c.through.backendCertificate}
	}
	switch {
	case !l.isHTTP():
		b.addStream(l, members)
	case l.closed:
		b.addRules(nil)
	default:
		b.addRules(members)
	}
	b.noteShadows()
	return b
}

// result returns no record if nothing serves the name and there is nothing to say of it.
func (b *hostBuilder) result() (*model.Host, *compile.HostRecord) {
	if b.host == nil && len(b.record.Diagnostics) == 0 {
		return nil, nil
	}
	return b.host, b.record
}

// begin makes the host, with all that it has of its listener.
func (b *hostBuilder) begin(at place, l *listener, vacant bool) {
	b.port, b.https = l.port, l.hasTLS()
	b.host = &model.Host{
		Name: at.hostName(), Scope: l.place.hostname, Vacant: vacant, TLS: l.terminate, AnySNI: l.anySNI,
		// Under host-ownership, no wildcard of another namespace may get the requests of this host.
		FallsThrough: l.isHTTP() && at.hostname != l.place.hostname && !b.Config().HostOwnership,
	}
	b.host.Listener = &model.GatewayListener{Gateway: l.gateway.Path(), Name: string(l.id.name), Protocol: string(l.protocol), Port: l.port}
	if l.id.parent != l.gateway {
		b.host.Listener.ListenerSet = l.id.parent.Path()
	}
	b.host.Certificate, b.host.Certificates = l.certificateFor(at.hostname)
	if l.clientAuth != nil {
		b.host.Scope += " " + l.clientAuth.ID
	}
	policy := model.Policy{Source: l.id.parent.Source(), ClientAuth: l.clientAuth, GlobalErrors: true}
	if l.lacksCA { // as any client whose certificate fails
		policy.Closed = model.Disconnect
	} else if l.closed || b.Config().BrokenGuard != "" {
		policy.Closed = 503
	}
	if l.isHTTP() && (policy.ClientAuth != nil || policy.Closed != 0) && (!vacant || !at.isShared()) {
		b.host.Policy = &policy
		if l.clientAuth != nil && l.clientAuth.Authority.Value != nil {
			b.host.Values = []*model.Value{l.clientAuth.Authority.Value}
		}
	}
}

// label names the host in messages.
func (b *hostBuilder) label() string { return compile.HostLabel(b.hostname) }

// report adds a diagnostic that shows only where routes meet. One with the reason Shadowed goes into the route's status too.
func (b *hostBuilder) report(r *route, field string, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) *diagnostic.Diagnostic {
	if b.record.Diagnostics == nil {
		b.record.Diagnostics = map[store.Key][]diagnostic.Diagnostic{}
	}
	b.record.Diagnostics[r.Key] = append(b.record.Diagnostics[r.Key], annotation.Diagnostic(&r.Metadata, b.Options().AnnotationsPrefix+"/", field, severity, reason, format, args...))
	found := b.record.Diagnostics[r.Key]
	return &found[len(found)-1]
}
