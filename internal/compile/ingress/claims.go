package ingress

import (
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

func byAge(a, b *ingress) int { return compile.ByAge(&a.Annotated, &b.Annotated) }

// changeLists applies a change to every list that the Ingress belongs in, and marks the units that read them.
func (f *frontEnd) changeLists(pass *compile.Pass, ing *ingress, change compile.ListChange[*ingress]) {
	for _, name := range ing.claimed {
		compile.ChangeList(f.claims, name, change)
		pass.Mark(compile.HostUnit(name))
		if strings.HasPrefix(name, "*.") {
			pass.Mark(wildcardKey(name))
		}
		pass.ClaimsChanged(name)
	}
	for _, backend := range ing.stickyBackends() {
		compile.ChangeList(f.affinity, backend.Name, change)
		pass.Mark(affinityKey(backend.Name))
	}
	if ing.Snippets != nil && ing.Snippets.Stream != nil {
		f.streamSnippets = change(f.streamSnippets)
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
		list = compile.Adding(v.candidate, byAge)(list)
	}
	return list
}

// claimantsOfOther is claimants for a host other than the one being compiled.
func (v *view) claimantsOfOther(name string) []*ingress {
	v.Depend(compile.ClaimsKey(name))
	return v.claimants(name)
}
