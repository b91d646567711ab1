package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// listenerID names a listener across changes.
type listenerID struct {
	parent store.Key
	name   gatewayv1.SectionName
}

// listener is a listener of a Gateway or of a ListenerSet. Routes and hosts each read one
// part of it, and are compiled again only if that part changes.
type listener struct {
	admission
	serving
	field string
	// owner gives its age.
	owner *store.Annotated
	// refused is why it is not accepted, unresolved why a reference cannot be followed, and conflict why another has its place.
	refused, unresolved, conflict *problem
	// overlaps says that another HTTPS listener of the port matches some of its names.
	overlaps bool
}

// admission is what decides whether a route attaches, and on which hosts.
type admission struct {
	id      listenerID
	gateway store.Key
	// place has no port if the listener gets no traffic.
	place      place
	port       int
	protocol   gatewayv1.ProtocolType
	kinds      []store.Kind
	namespaces namespaces
	// closed says that it keeps its hosts, so that their requests go nowhere else, but serves none.
	closed bool
	// terminate says that TLS ends at NGINX.
	terminate bool
}

// serving is what the hosts of a listener have of it.
type serving struct {
	// certificate is the first, and byName has one for each name if there are several.
	certificate        string
	byName             map[string]string
	clientAuth         *model.ClientAuth
	backendCertificate backendCertificate
	// usesDefault gives the controller's default certificate to the names that none of its own has.
	usesDefault bool
	anySNI      bool
	// lacksCA says that clients must show a certificate, and that none can pass.
	lacksCA bool
}

// protocols holds what follows from each protocol that Genkan serves.
var protocols = map[gatewayv1.ProtocolType]struct {
	kinds []store.Kind
	pool  model.Pool
}{
	gatewayv1.HTTPProtocolType:  {[]store.Kind{store.KindHTTPRoute, store.KindGRPCRoute}, model.HTTPPool},
	gatewayv1.HTTPSProtocolType: {[]store.Kind{store.KindHTTPRoute, store.KindGRPCRoute}, model.HTTPSPool},
	gatewayv1.TLSProtocolType:   {[]store.Kind{store.KindTLSRoute}, model.TLSPool},
	gatewayv1.TCPProtocolType:   {[]store.Kind{store.KindTCPRoute}, model.TCPPool},
	gatewayv1.UDPProtocolType:   {[]store.Kind{store.KindUDPRoute}, model.UDPPool},
}

func (l *listener) isHTTP() bool {
	return l.protocol == gatewayv1.HTTPProtocolType || l.protocol == gatewayv1.HTTPSProtocolType
}

func (l *listener) hasTLS() bool {
	return l.protocol == gatewayv1.HTTPSProtocolType || l.protocol == gatewayv1.TLSProtocolType
}

// isValid reports whether nothing in the objects keeps the listener from serving.
func (a *admission) isValid() bool { return a.place.port != "" && !a.closed }

func (v *view) readListener(p *parent, field string, spec *gatewayv1.Listener) *listener {
	g := p.gateway
	l := &listener{field: field, owner: &p.Annotated, serving: serving{backendCertificate: g.backendCertificate}, admission: admission{
		id: listenerID{p.Key, spec.Name}, gateway: g.Key, port: int(spec.Port), protocol: spec.Protocol,
		place: place{hostname: model.DefaultHost}, closed: g.refused != nil,
	}}
	if l.isHTTP() || l.hasTLS() {
		l.place.hostname = hostnameOf(spec.Hostname)
	}
	l.place.port, l.refused = v.findPort(g, l)
	if unread := unreadGuard(p.Versioned, gatewayv1.ListenerReasonUnsupportedValue, " The listeners are closed."); unread != nil && !l.closed {
		l.closed, l.refused = true, unread
	}
	if l.hasTLS() {
		v.readTLS(p, l, ptr.Deref(spec.TLS, gatewayv1.ListenerTLSConfig{}))
	}
	l.readAllowedRoutes(ptr.Deref(spec.AllowedRoutes, gatewayv1.AllowedRoutes{}))
	if l.namespaces.from == gatewayv1.NamespacesFromSelector && l.namespaces.selector == nil {
		p.warn(field+".allowedRoutes.namespaces", diagnostic.BadValue, "has from: Selector and no selector; add one. No route can attach.")
	}
	p.diagnostics = append(p.diagnostics, aboutAll(&p.Metadata, l.unresolved, l.refused)...)
	return l
}

// findPort returns the name of the model's listener, or why there is none.
func (v *view) findPort(g *gateway, l *listener) (string, *problem) {
	_, known := protocols[l.protocol]
	switch {
	case !known:
		return "", newProblem(gatewayv1.ListenerReasonUnsupportedProtocol, l.field+".protocol", "%q is not supported; write HTTP, HTTPS, TLS, TCP or UDP.", l.protocol)
	case g.class.dedicated && l.protocol == gatewayv1.UDPProtocolType:
		return fmt.Sprintf("%s:%d/udp", g.Path(), l.port), nil
	case g.class.dedicated:
		return fmt.Sprintf("%s:%d", g.Path(), l.port), nil
	case l.protocol == gatewayv1.HTTPProtocolType && l.port == 80:
		return model.SharedHTTP, nil
	case !l.hasTLS() || l.port != 443:
		return "", newProblem(gatewayv1.ListenerReasonPortUnavailable, l.field+".port",
			"the shared address has only HTTP on port 80 and HTTPS or TLS on 443; for %s on %d, use a class such as %s.", l.protocol, l.port, dedicatedClass)
	case l.protocol == gatewayv1.TLSProtocolType && !v.Options().EnableSSLPassthrough:
		return "", newProblem(gatewayv1.ListenerReasonUnsupportedProtocol, l.field+".protocol",
			"TLS on the shared address needs the controller's flag --enable-ssl-passthrough; ask for that, or use a class such as %s.", dedicatedClass)
	}
	return model.SharedHTTPS, nil
}

func (l *listener) readAllowedRoutes(allowed gatewayv1.AllowedRoutes) {
	from := ptr.Deref(allowed.Namespaces, gatewayv1.RouteNamespaces{})
	l.namespaces = namespaces{ptr.Deref(from.From, gatewayv1.NamespacesFromSame), from.Selector, l.id.parent.Namespace}
	possible := protocols[l.protocol].kinds
	if len(allowed.Kinds) == 0 {
		l.kinds = possible
		return
	}
	for i, entry := range allowed.Kinds {
		kind := store.Kind(entry.Kind)
		if ptr.Deref(entry.Group, gatewayv1.GroupName) != gatewayv1.GroupName || !slices.Contains(possible, kind) {
			l.unresolved = cmp.Or(l.unresolved, newProblem(gatewayv1.ListenerReasonInvalidRouteKinds, fmt.Sprintf("%s.allowedRoutes.kinds[%d]", l.field, i),
				"a listener of the protocol %s takes no %q of that group; remove it.", l.protocol, kind))
		} else if !slices.Contains(l.kinds, kind) {
			l.kinds = append(l.kinds, kind)
		}
	}
	l.closed = l.closed || len(l.kinds) == 0
}
