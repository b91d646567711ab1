package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/genkan-ingress/genkan/internal/store"
)

// kindLabel returns the label kind of an object. An Ingress has none, so that its series are those of ingress-nginx.
func kindLabel[K ~string](kind K) string {
	if store.Kind(kind) == store.KindIngress {
		return ""
	}
	return string(kind)
}

// byKind describes a metric whose label ingress may name a route too. The series of a route have one more label, kind.
type byKind struct{ ingress, route *prometheus.Desc }

func describeByKind(name, help string, labels ...string) byKind {
	return byKind{describe(name, help, labels...), describe(name, help, slices.Concat(labels, []string{"kind"})...)}
}

// of takes the result of kindLabel, and the values of the other labels.
func (b byKind) of(kind string, values ...string) (*prometheus.Desc, []string) {
	if kind == "" {
		return b.ingress, values
	}
	return b.route, slices.Concat(values, []string{kind})
}
