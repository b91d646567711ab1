package compile

import (
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Result is what came of an object that a front end serves, such as an Ingress of our class.
type Result struct {
	// Hosts lists the host names that the object has a say in.
	Hosts []string
	// Loading says that a Secret or ConfigMap that the object names has not been fetched, so that the rest is not known yet.
	Loading bool
	// Diagnostics is what there is to say about the object. It is empty for one that is served as it is written.
	Diagnostics []diagnostic.Diagnostic
	// CertificateUses is for a front end to set. Its readers get Diagnostics in its place.
	CertificateUses []CertificateUse
	// Drafts is for a front end's Preview to set: the hosts as they would be, by name.
	Drafts map[string]*model.Host
}

// ClosedBy returns the first reason for which some of the object's routes answer an error, if there is one.
func (r *Result) ClosedBy() (cause diagnostic.Diagnostic, closed bool) {
	for _, d := range r.Diagnostics {
		if d.Closes {
			return d, true
		}
	}
	return cause, false
}

// Result returns what came of an object, by itself and on each of its hosts. It is nil if no front end serves the object.
func (c *Compiler) Result(object store.Key) *Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	own := c.results[object]
	if own == nil {
		return nil
	}
	result := &Result{Hosts: own.Hosts, Loading: own.Loading}
	if own.Loading {
		return result
	}
	found := slices.Concat(own.Diagnostics, c.dateFindings(object, own.CertificateUses))
	for _, name := range own.Hosts {
		if record := c.hosts[name]; record != nil {
			found = append(found, slices.Concat(record.Diagnostics[object], c.dateFindings(object, record.CertificateUses), c.loops.found[name])...)
		}
	}
	result.Diagnostics = about(object, found)
	return result
}

// Diagnostics returns what there is to say about an object: one with a Result, or one that the flags or the ConfigMap name.
func (c *Compiler) Diagnostics(object store.Key) []diagnostic.Diagnostic {
	if result := c.Result(object); result != nil {
		return result.Diagnostics
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return about(object, append(c.global.findings(), c.dateFindings(object, c.defaultUse())...))
}

// about keeps the diagnostics of one object, each once.
func about(key store.Key, all []diagnostic.Diagnostic) []diagnostic.Diagnostic {
	seen := map[diagnostic.Diagnostic]bool{}
	return slices.DeleteFunc(all, func(d diagnostic.Diagnostic) bool {
		drop := d.Object != key || seen[d]
		seen[d] = true
		return drop
	})
}

// Inspect runs a function that reads a front end, between two Updates.
func (c *Compiler) Inspect(read func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	read()
}

// Serves reports whether an object has a Result.
func (c *Compiler) Serves(object store.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.results[object] != nil
}

// Served lists the objects that have a Result, in no order.
func (c *Compiler) Served() []store.Key {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.AppendSeq(make([]store.Key, 0, len(c.results)), maps.Keys(c.results))
}

// Loading reports whether one of these hosts stays as it was until a Secret or ConfigMap has loaded.
func (c *Compiler) Loading(hosts []string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(hosts, func(name string) bool {
		_, waits := c.waiting[HostUnit(name)]
		return waits
	})
}

// Preview returns the result that an object would have if it were stored, or nil if no front end would serve it. It changes
// nothing, and compiles only the hosts that the object names. Secrets and ConfigMaps that are not loaded are taken to be sound.
func (c *Compiler) Preview(object store.Object) *Result {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.config == nil {
		return nil
	}
	view := func(unit store.Key) *View { return &View{c: c, unit: unit, preview: true} }
	for _, frontEnd := range c.frontEnds {
		if result := frontEnd.Preview(object, view); result != nil {
			key := object.Meta().Key
			result.Diagnostics = about(key, slices.Concat(result.Diagnostics, c.dateFindings(key, result.CertificateUses), c.previewLoops(object, result)))
			result.CertificateUses, result.Drafts = nil, nil
			return result
		}
	}
	return nil
}
