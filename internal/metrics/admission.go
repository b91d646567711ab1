package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/lru"

	"github.com/genkan-ingress/genkan/internal/admission"
	"github.com/genkan-ingress/genkan/internal/store"
)

// maxReviewed bounds the Ingresses whose reviews are counted. A refused one is never stored, so it is never deleted either.
const maxReviewed = 1000

// ingress-nginx renders all Ingresses and then tests them. Here one step, on one Ingress, does both.
var (
	renderedIngresses = describe(prefix+"admission_render_ingresses", "Ingresses that the last review compiled: always 1.")
	testedIngresses   = describe(prefix+"admission_tested_ingresses", "The same as admission_render_ingresses.")
	renderDuration    = describe(prefix+"admission_render_duration", "Seconds that the last review took to judge its Ingress.")
	testDuration      = describe(prefix+"admission_tested_duration", "The same as admission_render_duration.")
	roundTripDuration = describe(prefix+"admission_roundtrip_duration", "Seconds that the last review took, with its wait.")
	reviewedSize      = describe(prefix+"admission_config_size", "Bytes of the Ingress of the last review.")
)

// reviews holds the metrics of the admission webhook.
type reviews struct {
	admitted, refused *prometheus.CounterVec

	mu       sync.Mutex
	reviewed *lru.Cache
	last     *admission.Review
}

func newReviews() *reviews {
	byIngress := func(name, help string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, []string{"namespace", "ingress"})
	}
	r := &reviews{admitted: byIngress("check_success", "Reviews that admitted an Ingress."), refused: byIngress("check_errors", "Reviews that refused an Ingress.")}
	r.reviewed = lru.NewWithEvictionFunc(maxReviewed, func(evicted lru.Key, _ any) {
		key, _ := evicted.(store.Key)
		r.admitted.DeleteLabelValues(key.Namespace, key.Name)
		r.refused.DeleteLabelValues(key.Namespace, key.Name)
	})
	return r
}

// Reviewed notes an answer of the admission webhook.
func (m *Watcher) Reviewed(review admission.Review) {
	r, key := m.reviews, review.Ingress
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = &review
	r.reviewed.Add(key, nil)
	r.admitted.WithLabelValues(key.Namespace, key.Name).Add(number(review.Allowed))
	r.refused.WithLabelValues(key.Namespace, key.Name).Add(number(!review.Allowed))
}

func (r *reviews) forget(key store.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reviewed.Remove(key)
}

func (r *reviews) collect(out chan<- prometheus.Metric) {
	r.admitted.Collect(out)
	r.refused.Collect(out)
	r.mu.Lock()
	last := r.last
	r.mu.Unlock()
	if last == nil {
		return
	}
	for desc, value := range map[*prometheus.Desc]float64{
		renderedIngresses: 1, testedIngresses: 1, renderDuration: last.Judging.Seconds(), testDuration: last.Judging.Seconds(),
		roundTripDuration: last.Total.Seconds(), reviewedSize: float64(last.Bytes),
	} {
		out <- gauge(desc, value)
	}
}
