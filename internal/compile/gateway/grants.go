package gateway

import (
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/store"
)

// grantsKey stands for the grants that open one namespace to another.
func grantsKey(from, to string) store.Key {
	return store.Key{Kind: kindGrants, Namespace: to, Name: from}
}

func (f *FrontEnd) updateGrant(pass *compile.Pass, key store.Key) {
	current := compile.Own[*store.ReferenceGrant](pass.View(key))
	old := compile.Replace(f.grants, key, current)
	compile.ChangeList(f.grantsIn, key.Namespace, compile.Removing(old))
	if current != nil {
		f.grantsIn[key.Namespace] = append(f.grantsIn[key.Namespace], current)
	}
	for _, grant := range []*store.ReferenceGrant{old, current} {
		if grant == nil {
			continue
		}
		for _, from := range grant.Spec.From {
			pass.MarkReaders(grantsKey(string(from.Namespace), key.Namespace))
		}
	}
}

// checkGrant returns a problem if an object names a core object of another namespace that no ReferenceGrant opens to it.
func (v *view) checkGrant(from store.Key, field string, to store.Key) *problem {
	if from.Namespace == to.Namespace {
		return nil
	}
	v.Depend(grantsKey(from.Namespace, to.Namespace))
	isFrom := func(entry gatewayv1.ReferenceGrantFrom) bool {
		return entry.Group == gatewayv1.GroupName && string(entry.Kind) == string(from.Kind) && string(entry.Namespace) == from.Namespace
	}
	isTo := func(entry gatewayv1.ReferenceGrantTo) bool {
		return entry.Group == "" && string(entry.Kind) == string(to.Kind) && (entry.Name == nil || string(*entry.Name) == to.Name)
	}
	for _, grant := range v.all.grantsIn[to.Namespace] {
		if slices.ContainsFunc(grant.Spec.From, isFrom) && slices.ContainsFunc(grant.Spec.To, isTo) {
			return nil
		}
	}
	return newProblem(gatewayv1.RouteReasonRefNotPermitted, field,
		"%s is in another namespace; ask for a ReferenceGrant in %s from the kind %s of %s.", to, to.Namespace, from.Kind, from.Namespace)
}
