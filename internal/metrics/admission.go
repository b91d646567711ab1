package metrics

import (
	"maps"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/lru"

	"github.com/genkan-ingress/genkan/internal/admission"
	"github.com/genkan-ingress/genkan/internal/store"
)

// maxReviewed bounds the objects whose reviews are counted. A refused one is never stored, so it is never deleted either.
const maxReviewed = 1000

var (
	admitted = describeByKind(prefix+"check_success", "Reviews that admitted an Ingress.", "namespace", "ingress")
	refused  = describeByKind(prefix+"check_errors", "Reviews that refused an Ingress.", "namespace", "ingress")
)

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
	mu     sync.Mutex
	counts map[store.Key]verdicts
	// reviewed has the keys of counts.
	reviewed *lru.Cache
	last     *admission.Review
}

type verdicts struct{ admitted, refused float64 }

func newReviews() *reviews {
	r := &reviews{counts: map[store.Key]verdicts{}}
	r.reviewed = lru.NewWithEvictionFunc(maxReviewed, func(evicted lru.Key, _ any) {
		key, _ := evicted.(store.Key)
		delete(r.counts, key)
	})
	return r
}

// Reviewed notes an answer of the admission webhook.
func (m *Watcher) Reviewed(review admission.Review) {
	r, key := m.reviews, review.Object
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = &review
	r.reviewed.Add(key, nil)
	old := r.counts[key]
	r.counts[key] = verdicts{old.admitted + number(review.Allowed), old.refused + number(!review.Allowed)}
}

func (r *reviews) forget(key store.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reviewed.Remove(key)
}

func (r *reviews) collect(out chan<- prometheus.Metric) {
	r.mu.Lock()
	last, counts := r.last, maps.Clone(r.counts)
	r.mu.Unlock()
	for key, count := range counts {
		desc, labels := admitted.of(kindLabel(key.Kind), key.Namespace, key.Name)
		out <- counter(desc, count.admitted, labels...)
		desc, labels = refused.of(kindLabel(key.Kind), key.Namespace, key.Name)
		out <- counter(desc, count.refused, labels...)
	}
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
