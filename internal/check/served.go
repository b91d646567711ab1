package check

import (
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Served is what one controller is given of the input. It is all that another compiler needs to reach the same result.
type Served struct {
	Options compile.Options
	Objects []store.Object
	// Ingresses are those that the controller serves, in no order.
	Ingresses []store.Key
}

// Served returns an entry for each controller. The first is the one that the flags or the input name.
func (r *Result) Served() (all []Served) {
	for _, run := range r.runs {
		served := Served{Options: run.options, Ingresses: run.ingresses()}
		for _, key := range run.keys {
			if object := store.Get[store.Object](run.objects, key); object != nil {
				served.Objects = append(served.Objects, object)
			}
		}
		class := &store.GatewayClass{Spec: gatewayv1.GatewayClassSpec{ControllerName: gatewayv1.GatewayController(run.GatewayController)}}
		if class.Key = (store.Key{Kind: store.KindGatewayClass, Name: SharedClass}); run.lacks(class.Key) {
			served.Objects = append(served.Objects, class)
		}
		all = append(all, served)
	}
	return all
}

// Skipped says of each Ingress that no controller serves why that is so.
func (r *Result) Skipped() (found []diagnostic.Diagnostic) {
	for key, object := range r.objects {
		if ingress, is := object.(*store.Ingress); is && r.runOf(key) == nil {
			found = append(found, r.whySkipped(ingress))
		}
	}
	return found
}

// Namespace is the only one that was asked for in a cluster, or empty.
func (in *Input) Namespace() string { return in.namespace }

// Shows reports whether the input would hold an object of this kind if there were one.
func (in *Input) Shows(kind store.Kind) bool { return in.unseen[kind] == "" }

// Labels returns those of an Ingress.
func (in *Input) Labels(ingress store.Key) map[string]string { return in.labels[ingress] }

// Repeats returns the later definitions of objects that files define twice.
func (in *Input) Repeats() []store.Object { return slices.Clone(in.repeats) }

// StandIn makes up a Secret that suits any annotation, or an empty ConfigMap.
func StandIn(key store.Key) *store.Data {
	if key.Kind == store.KindSecret {
		return standInData(key)
	}
	return emptyData(key)
}
