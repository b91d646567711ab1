package gateway

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/store"
)

// namespaces says from where routes or ListenerSets may attach.
type namespaces struct {
	from     gatewayv1.FromNamespaces
	selector *metav1.LabelSelector
	// own is the namespace of the object that says so.
	own string
}

// admits reports whether a namespace is among them. A selector that cannot be read or applied admits none.
func (v *view) admits(allowed namespaces, namespace string) bool {
	switch allowed.from {
	case gatewayv1.NamespacesFromAll:
		return true
	case gatewayv1.NamespacesFromSame:
		return namespace == allowed.own
	case gatewayv1.NamespacesFromSelector:
		selector, err := metav1.LabelSelectorAsSelector(allowed.selector)
		if err != nil {
			return false
		}
		if object := compile.Read[*store.Namespace](v.View, store.Key{Kind: store.KindNamespace, Name: namespace}); object != nil {
			return selector.Matches(labels.Set(object.Labels))
		}
		// Files need not hold their namespaces.
		return v.Options().Folder && selector.Matches(labels.Set{corev1.LabelMetadataName: namespace})
	}
	return false
}
