package publish

import (
	"encoding/json"
	"errors"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/model"
)

// streams keeps the files current that tell NGINX where TCP, UDP and passthrough connections go.
type streams struct {
	targets *agent.Targets
	dir     string
	// backendOf is by file, and filesOf by backend.
	backendOf map[string]string
	filesOf   map[string]map[string]struct{}
	// hostOf holds the passthrough hosts, by file.
	hostOf map[string]string
	ports  []string
	dirty  map[string]struct{}
}

func newStreams(targets *agent.Targets, dir string) streams {
	return streams{targets: targets, dir: dir, hostOf: map[string]string{}, backendOf: map[string]string{}, filesOf: map[string]map[string]struct{}{}, dirty: map[string]struct{}{}}
}

// point leads a file to a backend, or to none.
func (s *streams) point(file, backend string) {
	old := s.backendOf[file]
	if old == backend {
		return
	}
	s.dirty[file] = struct{}{}
	delete(s.filesOf[old], file)
	if len(s.filesOf[old]) == 0 {
		delete(s.filesOf, old)
	}
	delete(s.backendOf, file)
	if backend != "" {
		if s.filesOf[backend] == nil {
			s.filesOf[backend] = map[string]struct{}{}
		}
		s.backendOf[file], s.filesOf[backend][file] = backend, struct{}{}
	}
}

func (s *streams) setHost(name, backend string) {
	if backend != "" || len(s.backendOf) > 0 {
		file := agent.HostFile(name)
		if backend != "" {
			s.hostOf[file] = name
		}
		s.point(file, backend)
	}
}

func (s *streams) setPorts(ports []model.Stream) {
	for _, file := range s.ports {
		s.point(file, "")
	}
	s.ports = nil
	for _, port := range ports {
		s.ports = append(s.ports, agent.PortFile(port))
		s.point(agent.PortFile(port), port.Backend)
	}
}

func (s *streams) backendChanged(name string) {
	for file := range s.filesOf[name] {
		s.dirty[file] = struct{}{}
	}
}

func (s *streams) write(backends *table) (failures error) {
	for file := range s.dirty {
		var backend *model.Backend
		if text := backends.texts[s.backendOf[file]]; text != "" {
			_ = json.Unmarshal([]byte(text), &backend) // it is our own
		}
		if err := s.targets.Set(s.dir, file, backend); err != nil {
			failures = errors.Join(failures, err)
			continue
		}
		delete(s.dirty, file)
		if s.backendOf[file] == "" {
			delete(s.hostOf, file)
		}
	}
	return failures
}

// laggingHosts lists the passthrough hosts whose files have yet to be written.
func (s *streams) laggingHosts() (hosts []string) {
	for file := range s.dirty {
		if host, isHost := s.hostOf[file]; isHost {
			hosts = append(hosts, host)
		}
	}
	return hosts
}
