package compile

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Listings for people. Each walks everything, but keeps nothing, sorts outside the lock, and lets
// changes in between its steps. Records and results never change once they are stored.

// listingStep is how many items a listing looks at before it lets go of the lock.
const listingStep = 200

func inSteps[T any](c *Compiler, items []T, look func(T)) {
	for step := range slices.Chunk(items, listingStep) {
		c.Inspect(func() {
			for _, item := range step {
				look(item)
			}
		})
	}
}

func snapshot[K comparable, V any](c *Compiler, of map[K]V) map[K]V {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(of)
}

// ListedHost is a host under its stored name.
type ListedHost struct {
	Name string
	*HostRecord
}

// Hosts lists the hosts by hostname, with the default ones last.
func (c *Compiler) Hosts() (hosts []ListedHost) {
	for name, record := range snapshot(c, c.hosts) {
		if name != model.PatternHost {
			hosts = append(hosts, ListedHost{name, record})
		}
	}
	order := func(h ListedHost) string {
		if _, hostname := model.SplitHostName(h.Name); hostname != model.DefaultHost {
			return hostname
		}
		return "\x7f"
	}
	slices.SortFunc(hosts, func(a, b ListedHost) int { return cmp.Or(cmp.Compare(order(a), order(b)), cmp.Compare(a.Name, b.Name)) })
	return hosts
}

// SearchHosts returns the names of those hosts on which the name or a path of an object matches.
func (c *Compiler) SearchHosts(hosts []ListedHost, matches func(text string) bool) map[string]bool {
	found := map[string]bool{}
	inSteps(c, hosts, func(h ListedHost) {
		if slices.ContainsFunc(c.frontEnds, func(frontEnd FrontEnd) bool { return frontEnd.Search(h.Name, matches) }) {
			found[h.Name] = true
		}
	})
	return found
}

// HostsOfSecrets returns the names of the hosts that need a Secret whose NAMESPACE/NAME matches, whether it exists or not.
func (c *Compiler) HostsOfSecrets(matches func(text string) bool) map[string]bool {
	var secrets []store.Key
	c.Inspect(func() {
		for key := range c.index.readers {
			if key.Kind == store.KindSecret {
				secrets = append(secrets, key)
			}
		}
	})
	readers, found := dirtySet{}, map[string]bool{}
	secrets = slices.DeleteFunc(secrets, func(key store.Key) bool { return !matches(key.Path()) })
	inSteps(c, secrets, func(key store.Key) { readers.addReaders(c.index, key) })
	for _, units := range readers {
		inSteps(c, slices.Collect(maps.Keys(units)), func(unit store.Key) {
			if unit.Kind == KindHost {
				found[unit.Name] = true
			}
			for _, name := range cmp.Or(c.results[unit], &Result{}).Hosts {
				found[name] = true
			}
		})
	}
	return found
}

// Pod is an endpoint of a backend, ready or not.
type Pod struct {
	Name    string
	Address netip.AddrPort
}

// Backends calls visit, under the lock and in no order, for each backend in use. With withPods, it lists their pods too.
func (c *Compiler) Backends(withPods bool, visit func(backend *model.Backend, pods []Pod)) {
	inSteps(c, slices.Collect(maps.Keys(snapshot(c, c.backends))), func(key store.Key) {
		v := &View{c: c, unit: key, preview: true}
		var pods []Pod
		if withPods {
			pods = v.podsOf(refOf(key))
		}
		visit(buildBackend(v, key), pods)
	})
}

func (v *View) podsOf(r BackendRef) (pods []Pod) {
	service := Read[*store.Service](v, r.ServiceKey())
	if service == nil {
		return nil
	}
	port, _ := r.FindPort(service)
	for _, slice := range v.slices(service) {
		number, _ := portIn(slice, port)
		for _, pod := range slice.Endpoints {
			address, _ := netip.ParseAddr(pod.Address) // one that is none matches no address
			pods = append(pods, Pod{pod.Pod, netip.AddrPortFrom(address, uint16(number))})
		}
	}
	return pods
}

// Certificates lists those in use, the first to expire first. They have no chain and no key.
func (c *Compiler) Certificates() (all []model.Certificate) {
	used := snapshot(c, c.certificates)
	for _, s := range snapshot(c, c.soundPairs) {
		if used[s.Name] > 0 {
			all = append(all, s.Description())
		}
	}
	slices.SortFunc(all, func(a, b model.Certificate) int {
		return cmp.Or(cmp.Compare(a.NotAfter, b.NotAfter), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// AllDiagnostics returns what there is to say about every object, in the order of their names.
func (c *Compiler) AllDiagnostics() (all []diagnostic.Diagnostic) {
	keys := c.diagnosed()
	slices.SortFunc(keys, func(a, b store.Key) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	for _, key := range slices.Compact(keys) {
		all = append(all, c.Diagnostics(key)...)
	}
	return all
}

func (c *Compiler) diagnosed() (keys []store.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.global.findings() {
		keys = append(keys, d.Object)
	}
	for key, result := range c.results {
		if len(result.Diagnostics) > 0 {
			keys = append(keys, key)
		}
	}
	for _, record := range c.hosts {
		for key := range record.Diagnostics {
			keys = append(keys, key)
		}
	}
	for _, found := range c.loops.found {
		for _, d := range found {
			keys = append(keys, d.Object)
		}
	}
	return append(keys, c.withDateFindings()...)
}

// DiagnosticsOn returns what there is to say on each of some hosts: about the objects there, and about the ConfigMap.
func (c *Compiler) DiagnosticsOn(hosts []ListedHost) map[string][]diagnostic.Diagnostic {
	var global []diagnostic.Diagnostic
	c.Inspect(func() { global = c.global.findings() })
	found := map[string][]diagnostic.Diagnostic{}
	for _, h := range hosts {
		found[h.Name] = slices.Concat(append(slices.Collect(maps.Values(h.Diagnostics)), global)...)
	}
	for _, result := range snapshot(c, c.results) {
		for _, name := range result.Hosts {
			if known, wanted := found[name]; wanted {
				found[name] = append(known, result.Diagnostics...)
			}
		}
	}
	return found
}
