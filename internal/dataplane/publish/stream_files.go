package publish

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/model"
)

// decoded returns an entry of a table, or nil.
func decoded[T any](t *table, name string) (entry *T) {
	if text := t.texts[name]; text != "" {
		_ = json.Unmarshal([]byte(text), &entry) // it is our own
	}
	return entry
}

// pemOf returns a certificate's chain and key, or "".
func pemOf(certificates *table, name string) model.Confidential {
	entry := decoded[struct {
		Chain string            `json:"chain"`
		Key   map[string]string `json:"key"`
	}](certificates, name)
	if entry == nil {
		return ""
	}
	return model.Confidential(entry.Chain + entry.Key["confidential"])
}

func (r *stream) resolve(backends *table) *agent.Route {
	if r == nil {
		return nil
	}
	route := &agent.Route{Listener: r.listener, UDP: r.udp, Mode: agent.Passthrough}
	for _, backend := range r.backends {
		weight := backend.Weight
		if len(r.backends) == 1 {
			weight = 1
		}
		route.Shares = append(route.Shares, agent.Share{Weight: weight, Backend: decoded[model.Backend](backends, backend.Name), TLS: r.tls[backend.Name]})
	}
	if r.terminate && (len(r.certificates) == 0 || len(r.backends) == 0) { // passed through to nowhere, it is closed before the handshake
		route.Shares = nil
	} else if r.terminate {
		route.Mode, route.Certificates = agent.Terminate, map[string]string{}
		for name, certificate := range r.certificates {
			route.Certificates[name] = agent.CertificateFile(certificate)
		}
	}
	return route
}

// hostRoute returns nil for a host that needs no file.
func (s *streams) hostRoute(name string, t *tables) *agent.Route {
	listener, _ := model.SplitHostName(name)
	route := s.hosts[name].resolve(t.backends)
	if route != nil {
		route.UDP = s.poolOf[listener] == model.UDPPool
	} else if s.poolOf[listener] == model.TLSPool && t.hosts.texts[name] != "" {
		route = &agent.Route{Mode: agent.HTTPS}
	}
	return route
}

// write writes what a file names before the file. It leaves removals to [streams.remove].
func (s *streams) write(t *tables) error {
	var failures error
	done := func(dirty map[string]struct{}, name string, err error) {
		if failures = cmp.Or(failures, err); err == nil {
			delete(dirty, name)
		}
	}
	for name := range s.dirtyCertificates {
		if s.holdersOf[name] != nil {
			done(s.dirtyCertificates, name, agent.SetCertificate(s.dir, name, pemOf(t.certificates, name)))
		}
	}
	for name := range s.dirtyHosts {
		if route := s.hostRoute(name, t); route != nil {
			done(s.dirtyHosts, name, s.targets.Set(s.dir, agent.HostFile(name), route))
		}
	}
	for file := range s.dirtyPorts {
		route := s.ports[file].resolve(t.backends)
		err := s.targets.Set(s.dir, file, route)
		if err != nil && route != nil && route.Listener != "" { // the port must not stay with its last Gateway
			err = errors.Join(err, s.targets.Set(s.dir, file, nil))
		}
		done(s.dirtyPorts, file, err)
	}
	return failures
}

// remove removes the files that nothing needs, but for those of the hosts that must stay for now.
func (s *streams) remove(t *tables, stays func(host string) bool) (failures error) {
	for name := range s.dirtyHosts {
		if !stays(name) && s.hostRoute(name, t) == nil {
			err := s.targets.Set(s.dir, agent.HostFile(name), nil)
			if failures = cmp.Or(failures, err); err == nil {
				delete(s.dirtyHosts, name)
			}
		}
	}
	for name := range s.dirtyCertificates {
		if s.holdersOf[name] == nil && len(s.dirtyHosts) == 0 {
			failures = cmp.Or(failures, agent.SetCertificate(s.dir, name, ""))
			delete(s.dirtyCertificates, name)
		}
	}
	return failures
}

// laggingHosts lists the hosts whose files, or whose certificates' files, have yet to be written.
func (s *streams) laggingHosts() []string {
	hosts := slices.Collect(maps.Keys(s.dirtyHosts))
	for name := range s.dirtyCertificates {
		hosts = slices.AppendSeq(hosts, maps.Keys(s.holdersOf[name]))
	}
	return hosts
}

// lags reports whether the file of a listener's port has yet to be written.
func (s *streams) lags(listener model.Listener) bool {
	_, dirty := s.dirtyPorts[agent.PortFile(model.Stream{Port: listener.Port, UDP: s.poolOf[listener.Name] == model.UDPPool})]
	return dirty
}
