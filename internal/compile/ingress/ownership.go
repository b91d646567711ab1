package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

func readSharing(in *reader) {
	if names := policy.SharedWith(in.Reader); names != nil {
		in.hostWide().sharedWith = names
	}
}

// admitted returns the claimants that may add to a host: under host-ownership, those
// of the oldest one's namespace, and of the namespaces that its Ingresses name.
func (b *hostBuilder) admitted(name string, claimants []*ingress) []*ingress {
	owner, host := oldestOf(claimants), compile.HostLabel(name)
	if !b.Config().HostOwnership || owner == nil {
		return claimants
	}
	b.note("under host-ownership, " + host + " belongs to the namespace " + owner.Namespace)
	welcome := []string{owner.Namespace}
	for _, ing := range claimants {
		if ing.Namespace == owner.Namespace {
			welcome = append(welcome, ing.hostWide.sharedWith...)
		}
	}
	return slices.DeleteFunc(slices.Clone(claimants), func(ing *ingress) bool {
		if slices.Contains(welcome, ing.Namespace) || slices.Contains(welcome, "*") {
			return false
		}
		d := b.report(ing, "spec.rules", diagnostic.Error, diagnostic.Forbidden,
			"%s belongs to the namespace %s; ask for %s in the annotation %s of Ingress %s. Nothing of this Ingress is served on it.",
			host, owner.Namespace, ing.Namespace, policy.ShareHostWith.Name, owner.Path())
		d.Closes, d.Other = true, owner.Key
		b.note("Ingress " + ing.Path() + " is left out, as the owner has not named its namespace")
		return true
	})
}
