package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

var leader = describe(prefix+"leader_election_status", "1 if this replica holds the Lease of this name.", "name")

// Sources is what a watcher's metrics describe.
type Sources struct {
	Compiler *compile.Compiler
	Store    *store.Store
	// Class is the controller's, as in k8s.io/ingress-nginx.
	Class string
	// Lease is empty if there is no election.
	Lease string
}

// Watcher holds the metrics of the objects, the webhook and the election. It is safe for concurrent use.
type Watcher struct {
	sources Sources
	objects *objects
	reviews *reviews
	leads   atomic.Bool
}

// NewWatcher adds a watcher's metrics to a registry.
func NewWatcher(registry prometheus.Registerer, sources Sources) *Watcher {
	m := &Watcher{sources: sources, reviews: newReviews(), objects: &objects{
		compiler: sources.Compiler, store: sources.Store, class: sources.Class,
		hosts: map[string]host{}, empty: map[string]bool{}, certificates: map[string]*certificate{}, refused: map[store.Key]diagnostic.Reason{},
	}}
	withController(registry, sources.Class).MustRegister(
		collector(m.objects.collect), collector(m.objects.collectOrphans), collector(m.reviews.collect), collector(m.collectLeader))
	// In ingress-nginx too, these lack the controller's labels. Only the leader has the expiry, so that an alert fires once.
	registry.MustRegister(collector(func(out chan<- prometheus.Metric) {
		m.objects.collectCertificates(out, sources.Lease == "" || m.leads.Load())
	}))
	return m
}

// Compiled follows a change to the model.
func (m *Watcher) Compiled(delta *compile.Delta) {
	m.objects.absorb(delta)
	for key := range delta.Diagnosed {
		if store.Get[store.Object](m.sources.Store, key) == nil {
			m.reviews.forget(key)
		}
	}
}

// Leads notes whether this replica leads.
func (m *Watcher) Leads(leading bool) { m.leads.Store(leading) }

func (m *Watcher) collectLeader(out chan<- prometheus.Metric) {
	if m.sources.Lease != "" {
		out <- gauge(leader, number(m.leads.Load()), m.sources.Lease)
	}
}
