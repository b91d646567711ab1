package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/store"
)

// LegacyClassAnnotation names the class of an Ingress that has no spec.ingressClassName.
const LegacyClassAnnotation = "kubernetes.io/ingress.class"

// isOurs reports whether this controller serves the Ingress.
func (v *view) isOurs(object *store.Ingress) bool {
	o := v.Options()
	if !v.Watches(object.Namespace) {
		return false
	}
	if name := object.Spec.IngressClassName; name != nil {
		class := compile.Read[*store.Class](v.View, store.Key{Kind: store.KindClass, Name: *name})
		if class == nil {
			return (o.Folder || o.NoClasses) && *name == o.IngressClass
		}
		return v.isOurClass(class)
	}
	if name, found := object.Annotations[LegacyClassAnnotation]; found {
		return name == o.IngressClass
	}
	return o.WatchIngressWithoutClass || o.Folder && v.isDefaultInFolder()
}

func (v *view) isOurClass(class *store.Class) bool {
	return class.Controller == v.Options().ControllerClass || v.Options().IngressClassByName && class.Name == v.Options().IngressClass
}

// isDefaultInFolder does what the API server would, which gives a class-less
// Ingress the default class. A folder with no class at all is meant for us.
func (v *view) isDefaultInFolder() bool {
	keys := v.Keys(store.KindClass)
	return len(keys) == 0 || slices.ContainsFunc(keys, func(key store.Key) bool {
		class := compile.Read[*store.Class](v.View, key)
		return class != nil && class.Default && v.isOurClass(class)
	})
}
