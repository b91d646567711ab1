package gateway

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// merged is a Gateway with its ListenerSets.
type merged struct {
	*gateway
	// parents has the Gateway first.
	parents []*parent
	// The rest is for a Gateway with an address of its own. ports is by the name of the
	// model's listener, and open holds those that have a port of NGINX.
	ports  map[string]ServicePort
	open   map[string]model.Listener
	noPool *problem
}

func (f *FrontEnd) updateMerge(pass *compile.Pass, unit store.Key) {
	v, key := f.view(pass, unit), store.Key{Kind: store.KindGateway, Namespace: unit.Namespace, Name: unit.Name}
	var current *merged
	if own := f.declared[key]; own != nil {
		current = v.merge(own, f.sets[key])
	}
	pass.Finish(v.View)
	old := cmp.Or(compile.Replace(f.merged, key, current), &merged{})
	current = cmp.Or(current, &merged{})
	f.movePorts(pass, key, old, current)

	kept := map[store.Key]bool{}
	portsChanged := !maps.Equal(old.open, current.open) || !reflect.DeepEqual(old.noPool, current.noPool)
	for _, p := range current.parents {
		kept[p.Key] = true
		f.setParent(pass, p.Key, p)
		if portsChanged {
			pass.Touch(p.Key)
		}
	}
	for _, p := range old.parents {
		// A ListenerSet may have moved to a Gateway that was merged before this one.
		if stored := f.parents[p.Key]; !kept[p.Key] && stored != nil && stored.gateway.Key == key {
			f.setParent(pass, p.Key, nil)
		}
	}
	pass.Touch(key) // its status counts its ListenerSets
}

func (v *view) merge(own *parent, sets []*parent) *merged {
	m, places := &merged{gateway: own.gateway}, newTaken()
	for _, declared := range append([]*parent{own}, sets...) {
		p := new(*declared)
		p.declared = declared
		p.listeners, p.diagnostics = places.admit(declared.listeners), slices.Clip(p.diagnostics)
		for _, l := range p.listeners {
			p.diagnostics = append(p.diagnostics, aboutAll(&p.Metadata, l.conflict)...)
		}
		m.parents = append(m.parents, p)
	}
	places.markOverlaps()
	if m.class.dedicated {
		v.findPorts(m, places)
		m.parents[0].diagnostics = append(m.parents[0].diagnostics, aboutAll(&m.Metadata, m.noPool)...)
	}
	return m
}

// findPorts works out which ports the Gateway needs, and which of them the leader has given it.
func (v *view) findPorts(m *merged, places taken) {
	m.ports, m.open, m.noPool = map[string]ServicePort{}, map[string]model.Listener{}, v.checkPools()
	given := compile.Read[*store.GatewayPorts](v.View, store.Key{Kind: store.KindGatewayPorts, Namespace: m.Namespace, Name: m.Name})
	if given == nil || given.UID != m.UID || m.noPool != nil {
		given = &store.GatewayPorts{}
	}
	for name, listeners := range places.byPort {
		// Only HTTPS and TLS share a port, and then it must look at the SNI first.
		l := cmp.Or(listeners[gatewayv1.TLSProtocolType], slices.Collect(maps.Values(listeners))[0])
		wanted := ServicePort{Port: l.port, Pool: protocols[l.protocol].pool}
		m.ports[name] = wanted
		for _, port := range given.Ports {
			if port.Port == wanted.Port && port.Pool == wanted.Pool && v.Options().GatewayPorts.Has(port.Pool, port.Target) {
				m.open[name] = model.Listener{Name: name, Port: port.Target, PublicPort: port.Port, Since: port.Since, Source: m.Source()}
			}
		}
	}
}

func (f *FrontEnd) movePorts(pass *compile.Pass, key store.Key, old, current *merged) {
	if maps.Equal(old.open, current.open) {
		return
	}
	for _, l := range old.open {
		if f.portOwners[l.Port] == key { // or else another Gateway has it by now
			delete(f.portOwners, l.Port)
			pass.SetListener(l.Port, nil)
		}
	}
	for _, l := range current.open {
		f.portOwners[l.Port] = key
		pass.SetListener(l.Port, &l)
	}
}
