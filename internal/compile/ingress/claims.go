package ingress

import (
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// listChange adds an Ingress to a list that is ordered by age, or removes it.
type listChange func([]*ingress, *ingress) []*ingress

func byAge(a, b *ingress) int { return compile.ByAge(&a.Annotated, &b.Annotated) }

func without(list []*ingress, ing *ingress) []*ingress {
	return slices.DeleteFunc(list, func(other *ingress) bool { return other == ing })
}

func insertByAge(claims []*ingress, ing *ingress) []*ingress {
	at, _ := slices.BinarySearchFunc(claims, ing, byAge)
	return slices.Insert(claims, at, ing)
}

func changeList[K comparable](lists map[K][]*ingress, key K, ing *ingress, change listChange) {
	lists[key] = change(lists[key], ing)
	if len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// changeLists applies a change to every list that the Ingress belongs in, and marks the units that read them.
func (f *frontEnd) changeLists(pass *compile.Pass, ing *ingress, change listChange) {
	for _, name := range ing.claimed {
		changeList(f.claims, name, ing, change)
		pass.Mark(compile.HostUnit(name))
		if strings.HasPrefix(name, "*.") {
			pass.Mark(wildcardKey(name))
		}
		pass.ClaimsChanged(name)
	}
	for _, backend := range ing.stickyBackends() {
		changeList(f.affinity, backend.Name, ing, change)
		pass.Mark(affinityKey(backend.Name))
	}
	if ing.Snippets != nil && ing.Snippets.Stream != nil {
		f.streamSnippets = change(f.streamSnippets, ing)
		var snippets []model.Raw
		for _, owner := range f.streamSnippets {
			snippets = append(snippets, *owner.Snippets.Stream)
		}
		pass.SetStreamSnippets(snippets)
	}
}

// claimants returns the Ingresses that name a host in any way, oldest first.
func (v *view) claimants(name string) []*ingress {
	return v.withCandidate(v.all.claims[name], func(ing *ingress) bool { return slices.Contains(ing.claimed, name) })
}

// oldestOf returns the claimant whose age counts for the host, or nil. A canary serves no host by itself.
func oldestOf(claimants []*ingress) *store.Annotated {
	if at := slices.IndexFunc(claimants, func(ing *ingress) bool { return ing.canary == nil }); at >= 0 {
		return &claimants[at].Annotated
	}
	return nil
}

// Oldest implements compile.FrontEnd.
func (f *frontEnd) Oldest(_ *compile.View, hostname string) *store.Annotated {
	return oldestOf(f.claims[hostname])
}

// withCandidate returns a list of Ingresses, oldest first, as it would be if the one under preview were stored.
func (v *view) withCandidate(list []*ingress, belongs func(*ingress) bool) []*ingress {
	if v.candidate == nil {
		return list
	}
	list = slices.DeleteFunc(slices.Clone(list), func(ing *ingress) bool { return ing.Key == v.candidate.Key })
	if belongs(v.candidate) {
		list = insertByAge(list, v.candidate)
	}
	return list
}

// claimantsOfOther is claimants for a host other than the one being compiled.
func (v *view) claimantsOfOther(name string) []*ingress {
	v.Depend(compile.ClaimsKey(name))
	return v.claimants(name)
}
