package compile

import (
	"cmp"
	"iter"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// FrontEnd turns the objects of one API, such as Ingress, into hosts. The compiler calls it under its lock.
type FrontEnd interface {
	// Configure hears that the ConfigMap has changed, and marks all of the front end's units as dirty. It returns
	// the profiles that are worth declaring before any route needs them, first that of a route with no annotations.
	Configure(pass *Pass) []*model.Profile
	// Compile compiles the units that are dirty, and those that the changed objects add or remove, but for hosts.
	Compile(pass *Pass, changed []store.Key)
	// CompileHosts compiles the front end's dirty hosts. By then every front end knows which names it claims.
	CompileHosts(pass *Pass)
	// Oldest returns the oldest object that would serve a name on the HTTP or HTTPS port, or nil.
	Oldest(v *View, hostname string) *store.Annotated
	// Preview returns the result that an object would have if it were stored, or nil if the object is not
	// the front end's. It changes nothing, and reads through the views that it is given for each unit.
	Preview(object store.Object, view func(unit store.Key) *View) *Result
	// Search reports whether the name or a path of one of the objects on a host matches.
	Search(host string, matches func(text string) bool) bool
	// Explain adds what the front end knows to the answer. It changes nothing.
	Explain(q *Inquiry)
}

// Pass is one Update as a front end sees it: which units to compile, and where their results go.
type Pass struct{ c *Compiler }

// Options returns the compiler's options.
func (p *Pass) Options() *Options { return &p.c.options }

// View returns a view for compiling a unit. What it has read counts only once it is passed to Finish.
func (p *Pass) View(unit store.Key) *View { return p.c.view(unit) }

// Finish records what a unit has read, so that a change to any of that makes it dirty.
// It returns false if something that the unit needs is still loading.
func (p *Pass) Finish(v *View) (usable bool) { return p.c.finish(v) }

// Mark makes a unit dirty.
func (p *Pass) Mark(unit store.Key) { p.c.dirty.add(unit) }

// MarkAll makes a unit dirty for each object of a kind.
func (p *Pass) MarkAll(kind store.Kind) {
	for _, key := range p.c.store.Keys(kind) {
		p.Mark(key)
	}
}

// MarkReaders makes the units dirty that depend on a key.
func (p *Pass) MarkReaders(key store.Key) { p.c.dirty.addReaders(p.c.index, key) }

// Dirty yields the dirty units of one kind. It then yields once more those that have
// gained or lost room for a profile because of what the others have asked for.
func (p *Pass) Dirty(kind store.Kind) iter.Seq[store.Key] {
	return func(yield func(store.Key) bool) {
		for unit := range p.c.dirty[kind] {
			if !yield(unit) {
				return
			}
		}
		for unit := range p.c.quota(kind).rebalance(p.c.index)[kind] {
			if !yield(unit) {
				return
			}
		}
	}
}

// SetResult replaces what came of an object by itself. It is nil for one that is gone, or is not ours.
func (p *Pass) SetResult(object store.Key, result *Result) {
	c, old := p.c, p.c.results[object]
	if old == nil && result == nil {
		return
	}
	c.delta.Diagnosed[object] = struct{}{}
	c.delta.Touched[object] = slices.Concat(c.delta.Touched[object], cmp.Or(old, &Result{}).Hosts, cmp.Or(result, &Result{}).Hosts)
	Replace(c.results, object, result)
}

// Touch says that an object's status may have changed, although its result has not.
func (p *Pass) Touch(object store.Key) {
	if _, touched := p.c.delta.Touched[object]; !touched {
		p.SetResult(object, p.c.results[object])
	}
}

// HoldCertificates replaces the certificates that NGINX has for the sake of an object, so that hosts need only name them.
func (p *Pass) HoldCertificates(object store.Key, certificates []*model.Certificate) {
	c := p.c
	for _, certificate := range certificates {
		c.useCertificate(nil, certificate)
	}
	for _, certificate := range c.held[object] {
		c.useCertificate(certificate, nil)
	}
	c.held[object] = certificates
	if certificates == nil {
		delete(c.held, object)
	}
}

// HostRecord is what the compiler remembers of a host.
type HostRecord struct {
	// Backends and Certificate are what the host names. NGINX has each for as long as some host does.
	Backends    []store.Key
	Certificate *model.Certificate
	// CertificateUses names the objects that are told of the certificate's dates.
	CertificateUses []CertificateUse
	// Diagnostics holds, by object, what only shows where the objects of the host meet.
	Diagnostics map[store.Key][]diagnostic.Diagnostic
	// Outline is filled in by SetHost.
	Outline Outline
}

// HostUnit names the unit that compiles a host.
func HostUnit(name string) store.Key { return store.Key{Kind: KindHost, Name: name} }

// SetHost replaces a host. The host is nil if nothing serves the name, and the record too if there is nothing to say of it.
func (p *Pass) SetHost(name string, host *model.Host, record *HostRecord) {
	c, old := p.c, cmp.Or(p.c.hosts[name], &HostRecord{})
	c.keepForLoops(name, host, record)
	Replace(c.hosts, name, record)
	record = cmp.Or(record, &HostRecord{})
	c.delta.Hosts[name] = host
	if host != nil {
		record.Outline = outlineOf(host)
	}
	c.useBackends(old.Backends, record.Backends)
	c.useCertificate(old.Certificate, record.Certificate)
	c.moveUses(old.CertificateUses, record.CertificateUses)
	for key := range old.Diagnostics {
		if record.Diagnostics[key] == nil {
			c.delta.Diagnosed[key] = struct{}{}
		}
	}
	for key, findings := range record.Diagnostics {
		if !slices.Equal(findings, old.Diagnostics[key]) {
			c.delta.Diagnosed[key] = struct{}{}
		}
	}
}

// SetAffinity replaces the affinity that holds on every route to a backend. It is nil for none.
func (p *Pass) SetAffinity(backend string, sticky *model.Sticky) {
	p.setAffinity(p.c.affinity, backend, sticky)
}

// OfferAffinity is SetAffinity for a second front end. It holds where the first has set none.
func (p *Pass) OfferAffinity(backend string, sticky *model.Sticky) {
	p.setAffinity(p.c.offeredAffinity, backend, sticky)
}

func (p *Pass) setAffinity(all map[store.Key]*model.Sticky, backend string, sticky *model.Sticky) {
	unit := store.Key{Kind: kindBackend, Name: backend}
	Replace(all, unit, sticky)
	if p.c.backends[unit] > 0 {
		p.Mark(unit)
	}
}

// SetPorts says whether listeners share the HTTP and HTTPS ports with Ingresses, and which ports to open for the others.
func (p *Pass) SetPorts(shared bool, pools model.Pools) {
	if global := &p.c.global; global.Settings.Shared != shared || global.Pools != pools {
		global.Settings.Shared, global.Pools = shared, pools
		p.Mark(settingsUnit)
	}
}

// SetListener gives a port of the pools to a listener, or with nil to none.
func (p *Pass) SetListener(port int, listener *model.Listener) {
	Replace(p.c.listeners, port, listener)
	p.Mark(settingsUnit)
}

// SetStreamSnippets replaces the raw directives of the stream block.
func (p *Pass) SetStreamSnippets(snippets []model.Raw) {
	p.c.global.StreamSnippets = snippets
	p.Mark(streamsUnit)
}
