package gateway

import (
	"cmp"
	"strconv"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
)

// Ports implements compile.PortLister. A TLS listener that is open is left out, as its hosts stand for it.
func (f *FrontEnd) Ports() (ports []compile.Port) {
	for _, m := range f.merged {
		for _, p := range m.parents {
			for _, l := range p.listeners {
				if _, known := protocols[l.protocol]; !known || l.isHTTP() {
					continue
				}
				port := compile.Port{Number: strconv.Itoa(l.port), Protocol: string(l.protocol), Source: p.Key, Listener: string(l.id.name)}
				switch idle := m.whyIdle(l); {
				case idle != nil:
					port.Closed = idle.message.String()
				case l.protocol == gatewayv1.TLSProtocolType:
					continue
				default:
					port.Host = l.place.hostName()
				}
				ports = append(ports, port)
			}
		}
	}
	return ports
}

// whyIdle returns why a listener is not programmed, or nil.
func (m *merged) whyIdle(l *listener) *problem {
	idle := cmp.Or(l.conflict, m.whyPending(l))
	if cause := cmp.Or(l.refused, m.refused, l.unresolved); idle == nil && !l.isValid() && cause != nil {
		return newProblem(gatewayv1.ListenerReasonInvalid, cause.field, "%s", cause.message)
	}
	return idle
}
