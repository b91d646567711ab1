package statuspage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// survey makes an Overview. It runs beside the compiler, and asks NGINX nothing.
type survey struct {
	question
	Overview
	compiler *compile.Compiler

	hosts       []compile.ListedHost
	ports       []compile.Port
	diagnostics []diagnostic.Diagnostic
	// certificates is in the order of the tab. byName has the same, and defaultName is the one for hosts that have none.
	certificates []*certificateEntry
	byName       map[string]*certificateEntry
	defaultName  string
	unready      map[string]*backendEntry
	// wanted holds the backends that the search finds, by their name or by a pod.
	wanted map[string]bool
}

func (s *survey) gather() {
	s.hosts, s.ports, s.diagnostics = s.compiler.Hosts(), s.compiler.Ports(), s.compiler.AllDiagnostics()
	s.gatherCertificates()
	s.unready, s.wanted = map[string]*backendEntry{}, map[string]bool{}
	searches := s.Search.Text != ""
	s.compiler.Backends(searches, func(b *model.Backend, pods []compile.Pod) {
		s.Summary.Backends++
		if b.Unready != "" {
			s.unready[b.Name] = &backendEntry{Name: b.Name, Why: b.Unready, Terminating: b.Terminating}
		}
		isExternal := b.External != nil && s.Search.matches(b.External.Address)
		if searches && (s.Search.matches(b.Name) || s.Search.Text == backendPrefix+b.Name || isExternal || slices.ContainsFunc(pods, s.Search.matchesPod)) {
			s.wanted[b.Name] = true
		}
	})
}

// hostEntry is what the compiler adds to NGINX's view of a host.
type hostEntry struct {
	Name         string
	Certificates []certificateState
	// Wanted holds those of its backends that the search finds.
	Wanted []string
	// Obstacles holds what may keep its routes from serving.
	Obstacles []diagnostic.Diagnostic
}

func (s *survey) findHosts() []compile.ListedHost {
	s.Summary.Hosts = len(s.hosts)
	if s.Host != "" {
		return without(s.hosts, func(h compile.ListedHost) bool { return h.Name != s.Host })
	}
	if s.Search.Text == "" {
		return s.hosts
	}
	found := s.compiler.SearchHosts(s.hosts, s.Search.matches)
	maps.Copy(found, s.compiler.HostsOfSecrets(s.Search.matches))
	exact, isExact := strings.CutPrefix(s.Search.Text, certificatePrefix)
	return without(s.hosts, func(h compile.ListedHost) bool {
		if isExact {
			return !slices.Contains(s.certificatesOf(h), exact)
		}
		bySecret := h.Outline.ExpectsTLS && slices.ContainsFunc(s.certificatesOf(h), func(name string) bool { return name != selfSigned && s.Search.matches(name) })
		return !found[h.Name] && !bySecret && !s.namesHost(h.Name) && len(s.wantedOf(h)) == 0
	})
}

func (s *survey) namesHost(name string) bool {
	return s.Search.matches(name) || s.Search.namesHost(name)
}

func (s *survey) wantedOf(h compile.ListedHost) (names []string) {
	for _, backend := range h.Backends {
		if s.wanted[backend.Name] {
			names = append(names, backend.Name)
		}
	}
	return names
}

func (s *survey) describeHosts(hosts []compile.ListedHost) (entries []hostEntry) {
	if len(hosts) == 0 {
		return nil
	}
	diagnostics := s.compiler.DiagnosticsOn(hosts)
	for _, h := range hosts {
		entry := hostEntry{Name: h.Name, Wanted: s.wantedOf(h), Obstacles: slices.DeleteFunc(diagnostics[h.Name], func(d diagnostic.Diagnostic) bool {
			// A mere warning may say why a host is left out, why a rule of Gateway API has no backend, or why a listener is closed.
			mayExplain := d.Object.Kind.IsGatewayAPI() || !h.Outline.Served && slices.Contains(h.Diagnostics[d.Object], d)
			return !d.Closes && (!mayExplain || d.Severity == diagnostic.Note)
		})}
		slices.SortStableFunc(entry.Obstacles, func(a, b diagnostic.Diagnostic) int { return cmp.Compare(a.Object.String(), b.Object.String()) })
		if h.Outline.ExpectsTLS || len(h.Outline.Certificates()) > 0 {
			for _, name := range s.certificatesOf(h) {
				if certificate := s.byName[name]; certificate != nil {
					entry.Certificates = append(entry.Certificates, certificate.certificateState)
				}
			}
		}
		entries = append(entries, entry)
	}
	return entries
}

// findPorts lists the TCP and UDP ports, and then the hosts that take TLS connections by their name.
func (s *survey) findPorts() []compile.Port {
	ports, byBackend := slices.Clone(s.ports), map[string]bool{}
	for _, h := range s.hosts {
		if h.Outline.BySNI {
			ports = append(ports, compile.Port{Protocol: "TLS", Host: h.Name})
		}
		if len(s.wantedOf(h)) > 0 {
			byBackend[h.Name] = true
		}
	}
	s.Summary.Ports, s.Summary.ClosedPorts = len(ports), count(ports, func(p compile.Port) bool { return p.Closed != "" })
	return slices.DeleteFunc(ports, func(p compile.Port) bool {
		isPort := p.Number != "" && (p.Number == s.Search.Port || s.Search.matchesAny(portName(p), ":"+p.Number, p.Source.String(), p.Listener, p.Closed))
		return !isPort && !s.wanted[p.Backend] && !byBackend[p.Host] && (p.Host == "" || !s.namesHost(p.Host))
	})
}

// backendEntry is a backend with no ready endpoint.
type backendEntry struct {
	Name, Why   string
	Terminating bool
	Hosts       sample[string]
	Ports       []compile.Port
	// Reference is set in place of the users if a route names a backend that it cannot have.
	Reference *diagnostic.Diagnostic

	// named says that the search names one of its hosts, and idle that some route names it and answers by itself.
	named, idle bool
}

func (s *survey) findUnready() (entries []backendEntry) {
	for _, h := range s.hosts {
		for _, backend := range h.Backends {
			switch entry := s.unready[backend.Name]; {
			case entry == nil:
			case h.Outline.Reaches(backend.Name):
				entry.Hosts.add(h.Name)
				entry.named = entry.named || s.namesHost(h.Name)
			default:
				entry.idle = true
			}
		}
	}
	for _, p := range s.ports {
		if entry := s.unready[p.Backend]; entry != nil {
			entry.Ports = append(entry.Ports, p)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.unready)) {
		if entry := s.unready[name]; !entry.idle || len(entry.Hosts.First)+len(entry.Ports) > 0 {
			entries = append(entries, *entry)
		}
	}
	for _, d := range s.diagnostics {
		if isBadReference(d) {
			entries = append(entries, backendEntry{Name: d.Absent.Path(), Why: d.Message, Reference: &d, named: s.Search.matches(d.Object.String())})
		}
	}
	s.Summary.Unready = len(entries)
	return slices.DeleteFunc(entries, func(e backendEntry) bool { return !e.named && !s.wanted[e.Name] && !s.Search.matchesAny(e.Name, e.Why) })
}

// isBadReference reports whether a diagnostic is about a backendRef that a route of Gateway API cannot follow.
func isBadReference(d diagnostic.Diagnostic) bool {
	last := d.Field[strings.LastIndex(d.Field, ".")+1:]
	return slices.Contains(store.RouteKinds, d.Object.Kind) && strings.HasPrefix(last, "backendRef") && d.Severity != diagnostic.Note && d.Reason != diagnostic.NoEffect
}

func (s *survey) findDiagnostics(faults []diagnostic.Diagnostic) []diagnostic.Diagnostic {
	for _, fault := range faults {
		if fault.Severity == diagnostic.Error {
			s.Rejected.add(fault)
		}
	}
	all := slices.Concat(faults, s.diagnostics)
	s.Summary.Diagnostics, s.Summary.Grave = len(all), count(all, func(d diagnostic.Diagnostic) bool { return toneOf(d) == bad })
	if s.Search.Text != "" {
		onHost := map[store.Key]bool{}
		for _, found := range s.compiler.DiagnosticsOn(without(s.hosts, func(h compile.ListedHost) bool { return !s.Search.namesHost(h.Name) })) {
			for _, d := range found {
				onHost[d.Object] = d.Object.Kind != store.KindConfigMap
			}
		}
		all = slices.DeleteFunc(all, func(d diagnostic.Diagnostic) bool {
			return !onHost[d.Object] && !s.Search.matchesAny(d.String(), string(d.Severity), string(d.Reason))
		})
	}
	slices.SortStableFunc(all, func(a, b diagnostic.Diagnostic) int { return toneOf(a).rank() - toneOf(b).rank() })
	return all
}

func without[T any](items []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), drop)
}

func count[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
