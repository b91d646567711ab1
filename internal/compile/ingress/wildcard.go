package ingress

import (
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// wildcard is all that a wildcard host means to the hosts under it. It is a unit of its
// own, so that those are compiled again only when this changes, and not with every path.
type wildcard struct {
	// As in ingress-nginx, a host with no TLS of its own has the wildcard's.
	tls         bool
	certificate *model.Certificate
	// rawServer is the first of its Ingresses with a raw snippet, which may give it a server block.
	rawServer model.Source
	waiting   bool
}

// wildcardOver returns the wildcard host that would serve the name in its absence, or "".
func wildcardOver(name string) string {
	if label, parent, found := strings.Cut(name, "."); found && label != "*" && aliasPattern(name) == "" {
		return "*." + parent
	}
	return ""
}

func wildcardKey(name string) store.Key { return store.Key{Kind: kindWildcard, Name: name} }

func buildWildcard(v *view, name string) (w wildcard) {
	b := (&hostBuilder{view: v}).peek(name)
	w.tls, w.certificate = b.findCertificate()
	for _, ing := range b.members {
		if ing.isRaw() {
			w.rawServer = ing.Source()
			break
		}
	}
	w.waiting = v.Waiting()
	return w
}

func (f *frontEnd) updateWildcard(pass *compile.Pass, key store.Key) {
	v, current := f.view(pass, key), wildcard{}
	if len(f.claims[key.Name]) > 0 {
		current = buildWildcard(v, key.Name)
	}
	pass.Finish(v.View)
	if current == f.wildcards[key.Name] {
		return
	}
	pass.MarkReaders(key)
	f.wildcards[key.Name] = current
	if current == (wildcard{}) {
		delete(f.wildcards, key.Name)
	}
}

// fromWildcard returns what the wildcard over this host means to it.
func (b *hostBuilder) fromWildcard() wildcard {
	name := wildcardOver(b.host.Name)
	if name == "" {
		return wildcard{}
	}
	if b.candidate != nil { // which may change it
		return buildWildcard(b.view, name)
	}
	b.Depend(wildcardKey(name))
	w := b.all.wildcards[name]
	if w.waiting {
		b.Wait()
	}
	return w
}
