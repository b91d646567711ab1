package publish

import (
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/model"
)

// streams keeps the files current that tell NGINX where TCP, UDP and TLS connections go.
type streams struct {
	targets *agent.Targets
	dir     string
	// hosts holds those that take connections, and ports what each port's file is to hold.
	hosts map[string]*stream
	ports map[string]*stream
	// poolOf holds the listeners whose connections start in the stream block.
	poolOf map[string]model.Pool
	// hostsOf holds all hosts of each named listener.
	hostsOf index
	// usersOf holds the hosts that name each backend, and holdersOf each certificate.
	usersOf, holdersOf index
	// These hold the names whose files may differ from what they should be.
	dirtyHosts, dirtyPorts, dirtyCertificates map[string]struct{}
}

// stream is a route, with its backends and certificates by name.
type stream struct {
	listener     string
	udp          bool
	backends     []model.WeightedBackend
	terminate    bool
	tls          map[string]*model.StreamTLS
	certificates map[string]string
}

// index holds a set of names under each key.
type index map[string]map[string]struct{}

func (x index) set(key, name string, has bool) {
	if has && x[key] == nil {
		x[key] = map[string]struct{}{}
	}
	if has {
		x[key][name] = struct{}{}
		return
	}
	delete(x[key], name)
	if len(x[key]) == 0 {
		delete(x, key)
	}
}

func newStreams(targets *agent.Targets, dir string) streams {
	return streams{
		targets: targets, dir: dir, hosts: map[string]*stream{}, hostsOf: index{}, usersOf: index{}, holdersOf: index{},
		dirtyHosts: map[string]struct{}{}, dirtyPorts: map[string]struct{}{}, dirtyCertificates: map[string]struct{}{},
	}
}

// streamOf returns nil for a host that takes requests.
func streamOf(listener string, host *model.Host) *stream {
	switch {
	case host == nil:
		return nil
	case host.Passthrough != "":
		return &stream{backends: []model.WeightedBackend{{Name: host.Passthrough}}}
	case host.Stream == nil || host.Vacant && listener == model.SharedHTTPS:
		return nil
	case host.Policy != nil && (host.Policy.Closed != 0 || host.Policy.ClientAuth != nil): // no filter runs on a stream
		return &stream{}
	}
	route := &stream{backends: host.Stream.Backends, terminate: host.Stream.Terminate, tls: host.Stream.TLS}
	if route.terminate {
		route.certificates = map[string]string{}
		maps.Copy(route.certificates, host.Certificates)
		if host.Certificate != "" {
			route.certificates[model.DefaultHost] = host.Certificate
		}
	}
	return route
}

func (s *streams) setHost(name string, host *model.Host) {
	listener, _ := model.SplitHostName(name)
	if listener != "" {
		s.hostsOf.set(listener, name, host != nil)
	}
	old, route := s.hosts[name], streamOf(listener, host)
	if old == nil && route == nil && s.poolOf[listener] == "" {
		return
	}
	s.dirtyHosts[name] = struct{}{}
	s.noteUses(name, old, false)
	s.noteUses(name, route, true)
	s.hosts[name] = route
	if route == nil {
		delete(s.hosts, name)
	}
}

func (s *streams) noteUses(host string, route *stream, uses bool) {
	if route == nil {
		return
	}
	for _, backend := range route.backends {
		s.usersOf.set(backend.Name, host, uses)
	}
	for _, certificate := range route.certificates {
		s.holdersOf.set(certificate, host, uses)
		s.dirtyCertificates[certificate] = struct{}{}
	}
}

// setPorts gives ports to TCP and UDP services, and to the listeners of the pools.
func (s *streams) setPorts(global *model.Global) {
	ports, poolOf := map[string]*stream{}, map[string]model.Pool{}
	for _, service := range global.Streams {
		ports[agent.PortFile(service)] = &stream{udp: service.UDP, backends: []model.WeightedBackend{{Name: service.Backend}}}
	}
	for _, listener := range global.Settings.Listeners {
		for _, pool := range []model.Pool{model.TLSPool, model.TCPPool, model.UDPPool} {
			if global.Pools.Has(pool, listener.Port) {
				ports[agent.PortFile(model.Stream{Port: listener.Port, UDP: pool == model.UDPPool})] = &stream{listener: listener.Name}
				poolOf[listener.Name] = pool
			}
		}
	}
	for _, listener := range slices.Concat(slices.Collect(maps.Keys(s.poolOf)), slices.Collect(maps.Keys(poolOf))) {
		if poolOf[listener] != s.poolOf[listener] {
			maps.Copy(s.dirtyHosts, s.hostsOf[listener])
		}
	}
	for _, file := range slices.Concat(slices.Collect(maps.Keys(s.ports)), slices.Collect(maps.Keys(ports))) {
		if old, port := s.ports[file], ports[file]; old == nil || port == nil || old.listener != port.listener || !slices.Equal(old.backends, port.backends) {
			s.dirtyPorts[file] = struct{}{}
		}
	}
	s.ports, s.poolOf = ports, poolOf
}

// absorb notes the backends and certificates that have changed.
func (s *streams) absorb(delta *model.Delta) {
	for name := range delta.Backends {
		maps.Copy(s.dirtyHosts, s.usersOf[name])
	}
	for file, port := range s.ports {
		if port.listener != "" {
			continue
		}
		if _, changed := delta.Backends[port.backends[0].Name]; changed {
			s.dirtyPorts[file] = struct{}{}
		}
	}
	for name := range delta.Certificates {
		if s.holdersOf[name] != nil {
			s.dirtyCertificates[name] = struct{}{}
		}
	}
}
