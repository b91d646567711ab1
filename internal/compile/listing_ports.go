package compile

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Port is a port that takes connections and not requests, open or not.
type Port struct {
	// Number is as it is written. Protocol is TCP, UDP or TLS.
	Number, Protocol string
	// Source is the ConfigMap, the Gateway or the ListenerSet, and Listener the name of the listener in one of the latter.
	Source   store.Key
	Listener string
	// Backend is where a ConfigMap's port leads, and Host the host that has a listener's routes.
	Backend, Host string
	// AcceptProxy and SendProxy say that the PROXY protocol is on, from clients and to the backend.
	AcceptProxy, SendProxy bool
	// Closed says why the port is not open, or is empty.
	Closed string
}

// PortLister is a front end that has such ports. The compiler calls it under its lock.
type PortLister interface{ Ports() []Port }

// Ports lists the ports of the TCP and UDP ConfigMaps and of the front ends, by number.
func (c *Compiler) Ports() (ports []Port) {
	c.Inspect(func() {
		if c.config == nil {
			return
		}
		ports = slices.Concat(c.configuredPorts(c.options.TCPServices, "TCP"), c.configuredPorts(c.options.UDPServices, "UDP"))
		for _, frontEnd := range c.frontEnds {
			if lister, has := frontEnd.(PortLister); has {
				ports = append(ports, lister.Ports()...)
			}
		}
	})
	slices.SortFunc(ports, func(a, b Port) int {
		return cmp.Or(cmp.Compare(len(a.Number), len(b.Number)), cmp.Compare(a.Number, b.Number), cmp.Compare(a.Protocol, b.Protocol),
			cmp.Compare(a.Source.Path(), b.Source.Path()), cmp.Compare(a.Listener, b.Listener))
	})
	return ports
}

func (c *Compiler) configuredPorts(ref value.Ref, protocol string) (ports []Port) {
	v, source := &globalReader{View: &View{c: c, unit: streamsUnit, preview: true}}, store.KeyOf(store.KindConfigMap, ref)
	for _, s := range v.streams(ref, protocol == "UDP") {
		ports = append(ports, Port{
			Number: strconv.Itoa(s.Port), Protocol: protocol, Source: source, Backend: s.Backend, AcceptProxy: s.AcceptProxy, SendProxy: s.SendProxy,
		})
	}
	for _, d := range v.findings {
		if d.Reason == diagnostic.BadValue { // the others are about the backend of an open port
			ports = append(ports, Port{Number: d.Field, Protocol: protocol, Source: source, Closed: d.Message})
		}
	}
	return ports
}
