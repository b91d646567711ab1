package compile

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Listings for people. Each walks everything, but keeps nothing and sorts outside the lock.

// Hosts lists in order the hosts whose name, or one of whose Ingresses, paths or backends, matches.
func (c *Compiler) Hosts(matches func(text string) bool) []string {
	c.mu.Lock()
	var names []string
	for name, record := range c.hosts {
		if name != model.PatternHost && (matches(name) || c.hostMatches(name, record, matches)) {
			names = append(names, name)
		}
	}
	c.mu.Unlock()
	slices.Sort(names)
	return names
}

func (c *Compiler) hostMatches(name string, record *HostRecord, matches func(string) bool) bool {
	return slices.ContainsFunc(record.Backends, func(backend store.Key) bool { return matches(backend.Name) }) ||
		slices.ContainsFunc(c.frontEnds, func(frontEnd FrontEnd) bool { return frontEnd.Search(name, matches) })
}

// Certificates lists those that some host uses, the first to expire first. They have no chain and no key.
func (c *Compiler) Certificates() []model.Certificate {
	c.mu.Lock()
	var all []model.Certificate
	for _, s := range c.soundPairs {
		if c.certificates[s.Name] > 0 {
			all = append(all, s.Description())
		}
	}
	c.mu.Unlock()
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

// CountHosts is the number of hosts that Hosts can list.
func (c *Compiler) CountHosts() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hosts[model.PatternHost] != nil {
		return len(c.hosts) - 1
	}
	return len(c.hosts)
}
