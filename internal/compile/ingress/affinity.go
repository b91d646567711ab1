package ingress

import (
	"reflect"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// As in ingress-nginx, affinity belongs to a Service's port and not to a route. It holds on every
// route to that backend, with one cookie: that of the newest Ingress that asks for affinity.

func affinityKey(backend string) store.Key { return store.Key{Kind: kindAffinity, Name: backend} }

func (ing *ingress) sticky() *model.Sticky {
	if ing.Policy.Balancing == nil {
		return nil
	}
	return ing.Policy.Balancing.Sticky
}

// stickyBackends lists the backends that the Ingress asks affinity of.
func (ing *ingress) stickyBackends() (keys []store.Key) {
	if ing.sticky() == nil {
		return nil
	}
	seen := map[store.Key]bool{}
	for _, r := range ing.rules {
		for _, p := range r.paths {
			if !seen[p.backend] {
				seen[p.backend], keys = true, append(keys, p.backend)
			}
		}
	}
	return keys
}

func (f *frontEnd) updateAffinity(pass *compile.Pass, unit store.Key) {
	sticky, _ := f.view(pass, unit).affinityOf(unit.Name)
	pass.SetAffinity(unit.Name, sticky)
	pass.MarkReaders(unit)
}

// affinityOf returns a backend's affinity, if it has one, and the Ingress whose cookie that is.
// The mode is that of the oldest Ingress that names one.
func (v *view) affinityOf(backend string) (*model.Sticky, *ingress) {
	v.Depend(affinityKey(backend))
	askers := v.withCandidate(v.all.affinity[backend], func(ing *ingress) bool {
		return slices.ContainsFunc(ing.stickyBackends(), func(key store.Key) bool { return key.Name == backend })
	})
	if len(askers) == 0 {
		return nil, nil
	}
	owner := askers[len(askers)-1]
	sticky := *owner.sticky()
	if at := slices.IndexFunc(askers, v.namesAffinityMode); at >= 0 {
		sticky.Persistent = askers[at].sticky().Persistent
	}
	return &sticky, owner
}

func (v *view) namesAffinityMode(ing *ingress) bool {
	return ing.Annotations[v.Options().AnnotationsPrefix+"/"+policy.AffinityMode.Name] != ""
}

// affinity is the results of affinityOf.
type affinity struct {
	sticky *model.Sticky
	owner  *ingress
}

func (b *hostBuilder) warnOfOtherCookie(e *entry) {
	own := e.ingress.sticky()
	if own == nil {
		return
	}
	found, known := b.affinities[e.backend.Name]
	if !known {
		if b.affinities == nil {
			b.affinities = map[string]affinity{}
		}
		found.sticky, found.owner = b.affinityOf(e.backend.Name)
		b.affinities[e.backend.Name] = found
	}
	if found.sticky == nil {
		return
	}
	if own.Persistent != found.sticky.Persistent && b.namesAffinityMode(e.ingress) {
		b.report(e.ingress, policy.AffinityMode.Name, diagnostic.Warning, diagnostic.NoEffect,
			"has no effect, as in ingress-nginx: Service %s has one mode, which an older Ingress has set. Give both the same.", e.service)
	}
	if found.owner == e.ingress {
		return
	}
	shared := *found.sticky
	shared.Persistent, shared.Drain = own.Persistent, own.Drain // which leaves the cookie's settings to compare
	if *own != shared && !reflect.DeepEqual(*own, shared) {
		b.report(e.ingress, policy.Affinity.Name, diagnostic.Warning, diagnostic.NoEffect,
			"its cookie settings have no effect, as in ingress-nginx: Service %s has one cookie, %s, which the newer Ingress %s describes. Give both the same settings.",
			e.service, shared.Name, found.owner.Path())
	}
}

func warnOfRegexCookie(in *reader) {
	ing := in.out
	if sticky := ing.sticky(); sticky != nil && sticky.Path == "" && (ing.useRegex || ing.rewrite != nil) && slices.ContainsFunc(ing.rules, rule.hasPattern) {
		in.Warn(policy.Affinity.Name, diagnostic.NoEffect, "sets a cookie whose Path is the regex itself, which browsers will not send back; set session-cookie-path.")
	}
}
