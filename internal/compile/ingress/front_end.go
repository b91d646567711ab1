package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Kinds of unit besides Ingresses and hosts, and of what units depend on besides objects.
const (
	kindWildcard store.Kind = "wildcard"
	kindAffinity store.Kind = "affinity"
)

// frontEnd is what is remembered between passes.
type frontEnd struct {
	defaults *policy.Defaults
	// nobody is an Ingress with no annotations, for what no Ingress serves.
	nobody *ingress

	ingresses map[store.Key]*ingress
	// claims holds the Ingresses that name each host in any way, oldest first.
	claims map[string][]*ingress
	// affinity holds the Ingresses that ask for it, by the backend's name, oldest first.
	affinity map[string][]*ingress
	// streamSnippets holds the Ingresses that have one, oldest first.
	streamSnippets []*ingress
	wildcards      map[string]wildcard
	crowds         map[string]*crowd
	// outlines is nil in a controller, which has no use for them.
	outlines map[string]*Outline
}

// New returns the front end for Ingresses.
func New() compile.FrontEnd {
	return &frontEnd{
		ingresses: map[store.Key]*ingress{}, claims: map[string][]*ingress{},
		affinity: map[string][]*ingress{}, wildcards: map[string]wildcard{}, crowds: map[string]*crowd{},
	}
}

// view is the compiler's view of one unit, with the other Ingresses that the unit may read.
type view struct {
	*compile.View
	all *frontEnd
	// candidate stands in for the stored Ingress of its name, in a preview.
	candidate *ingress
	// outline is that of the unit's host, if outlines are kept.
	outline *Outline
}

func (f *frontEnd) view(pass *compile.Pass, unit store.Key) *view {
	return &view{View: pass.View(unit), all: f}
}

// Configure implements compile.FrontEnd.
func (f *frontEnd) Configure(pass *compile.Pass) []*model.Profile {
	v := f.view(pass, store.Key{})
	config, disk := v.Config(), v.Options().Disk
	f.defaults = policy.NewDefaults(config, disk)
	f.nobody, _ = parseIngress(v, policy.WithoutGuards(config, disk), &store.Ingress{})
	f.nobody.Policy.Quiet = !config.LogDefaultBackend
	pass.MarkAll(store.KindIngress)
	pass.Mark(compile.HostUnit(model.DefaultHost))
	return policy.CommonProfiles(f.nobody.Profile)
}

// Compile implements compile.FrontEnd. Each kind of unit reads the results of those before it.
func (f *frontEnd) Compile(pass *compile.Pass, changed []store.Key) {
	for _, key := range changed {
		switch {
		case key.Kind == store.KindIngress:
			pass.Mark(key)
		case key.Kind == store.KindClass && pass.Options().Folder: // any class changes what a class-less Ingress means
			pass.MarkAll(store.KindIngress)
		}
	}
	for unit := range pass.Dirty(store.KindIngress) {
		f.updateIngress(pass, unit)
	}
	for unit := range pass.Dirty(kindAffinity) {
		f.updateAffinity(pass, unit)
	}
	for unit := range pass.Dirty(kindWildcard) {
		f.updateWildcard(pass, unit)
	}
}

// CompileHosts implements compile.FrontEnd.
func (f *frontEnd) CompileHosts(pass *compile.Pass) {
	for unit := range pass.Dirty(compile.KindHost) {
		if listener, _ := model.SplitHostName(unit.Name); listener != "" {
			continue
		}
		v := f.view(pass, unit)
		// A host that waits stays as it was, rather than be served half-known.
		if host, record := buildHost(v, unit.Name); pass.Finish(v.View) {
			pass.SetHost(unit.Name, policy.WithSignInPaths(host), record)
		}
	}
}

func (f *frontEnd) updateIngress(pass *compile.Pass, key store.Key) {
	v := f.view(pass, key)
	var current *ingress
	var result *compile.Result
	if object := compile.Own[*store.Ingress](v.View); object != nil && v.isOurs(object) {
		current, result = parseIngress(v, f.defaults, object)
	}
	pass.Finish(v.View)
	pass.SetResult(key, result)
	if old := f.ingresses[key]; old != nil {
		delete(f.ingresses, key)
		f.changeLists(pass, old, compile.Removing(old))
	}
	if current != nil {
		f.ingresses[key] = current
		f.changeLists(pass, current, compile.Adding(current, byAge))
	}
}

// Preview implements compile.FrontEnd.
func (f *frontEnd) Preview(object store.Object, viewOf func(unit store.Key) *compile.View) *compile.Result {
	stored, isIngress := object.(*store.Ingress)
	v := &view{View: viewOf(object.Meta().Key), all: f}
	if !isIngress || !v.isOurs(stored) {
		return nil
	}
	candidate, result := parseIngress(v, f.defaults, stored)
	result.Drafts = map[string]*model.Host{}
	for _, name := range candidate.claimed {
		host, record := buildHost(&view{View: viewOf(compile.HostUnit(name)), all: f, candidate: candidate}, name)
		if result.Drafts[name] = host; record != nil {
			result.Diagnostics = append(result.Diagnostics, record.Diagnostics[stored.Key]...)
			result.CertificateUses = append(result.CertificateUses, record.CertificateUses...)
		}
	}
	return result
}

// Search implements compile.FrontEnd.
func (f *frontEnd) Search(host string, matches func(string) bool) bool {
	hasPath := func(r rule) bool {
		return r.host == host && slices.ContainsFunc(r.paths, func(p path) bool { return matches(p.text) })
	}
	return slices.ContainsFunc(f.claims[host], func(ing *ingress) bool { return matches(ing.Path()) || slices.ContainsFunc(ing.rules, hasPath) })
}
