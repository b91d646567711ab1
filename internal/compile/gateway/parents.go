package gateway

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/store"
)

// attachKey is what a route depends on if it names a parent.
func attachKey(parent store.Key) store.Key {
	parent.Kind = "listeners of " + parent.Kind
	return parent
}

// setParent replaces a parent, and marks only those routes and hosts that the change bears on.
func (f *FrontEnd) setParent(pass *compile.Pass, key store.Key, current *parent) {
	if current != nil && current.sameAs(f.parents[key]) {
		return
	}
	old := compile.Replace(f.parents, key, current)
	if old == nil || current == nil || (old.refused == nil) != (current.refused == nil) ||
		!slices.EqualFunc(old.listeners, current.listeners, func(a, b *listener) bool { return reflect.DeepEqual(a.admission, b.admission) }) {
		pass.MarkReaders(attachKey(key))
	}
	hosts := f.moveListeners(pass, cmp.Or(old, &parent{}).listeners, cmp.Or(current, &parent{}).listeners)
	if current != nil {
		pass.SetResult(key, &compile.Result{Hosts: hosts, Loading: current.declared.loading, Diagnostics: current.diagnostics, CertificateUses: current.declared.certificateUses})
	}
}

// sameAs reports whether two merges have made the same of the same declaration.
func (p *parent) sameAs(other *parent) bool {
	return other != nil && p.declared == other.declared && slices.Equal(p.diagnostics, other.diagnostics) &&
		slices.EqualFunc(p.listeners, other.listeners, func(a, b *listener) bool { return a.overlaps == b.overlaps })
}

// moveListeners returns the names of the current listeners' own hosts.
func (f *FrontEnd) moveListeners(pass *compile.Pass, old, current []*listener) (hosts []string) {
	for _, l := range old {
		if l.place.port != "" {
			compile.ChangeList(f.placed, l.place, compile.Removing(l))
			f.notePlace(pass, l, -1, current)
		}
	}
	for _, l := range current {
		if l.place.port != "" {
			compile.ChangeList(f.placed, l.place, compile.Adding(l, func(a, b *listener) int { return byAge(a.owner, b.owner) }))
			f.notePlace(pass, l, 1, old)
			hosts = append(hosts, l.place.hostName())
		}
	}
	return hosts
}

// notePlace counts a listener that comes or goes, and marks its hosts unless one of the others is the same to them.
func (f *FrontEnd) notePlace(pass *compile.Pass, l *listener, change int, others []*listener) {
	if l.place.isShared() {
		f.sharedPlaces += change
		pass.Mark(portsUnit)
	}
	pass.Mark(compile.HostUnit(l.place.hostName()))
	if !slices.ContainsFunc(others, func(other *listener) bool {
		return other.id == l.id && reflect.DeepEqual(other.admission, l.admission) && reflect.DeepEqual(other.serving, l.serving)
	}) {
		pass.MarkReaders(l.place.key())
	}
}
