package metrics

import (
	"maps"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

var (
	orphan = describeByKind(prefix+"orphan_ingress", "1 if a path of the Ingress has no Service, or one with no endpoints.", "namespace", "ingress", "type")

	ingressCount = describe("genkan_ingresses", "Ingresses of this controller's class.")
	hostCount    = describe("genkan_hosts", "Hosts that are served, besides the default one.")
	refusedCount = describe("genkan_ingresses_refused", "Ingresses with routes that are closed because of a fault.")
	refusedInfo  = describe("genkan_ingress_refused", "1 for each such Ingress, with the reason of its Event.", "namespace", "ingress", "reason")

	gatewayCount        = describe("genkan_gateway_api_objects", "Objects of Gateway API that are this controller's.", "kind")
	gatewayRefusedCount = describe("genkan_gateway_api_objects_refused", "Those of them that are closed, wholly or in part, because of a fault.", "kind")
	gatewayRefusedInfo  = describe("genkan_gateway_api_object_refused", "1 for each such object, with the reason of its Event.", "kind", "namespace", "name", "reason")
)

// objects follows the compiler's deltas, and keeps the little that metrics say of hosts, backends and objects.
type objects struct {
	compiler *compile.Compiler
	store    *store.Store
	class    string

	mu    sync.Mutex
	hosts map[string]host
	// empty holds the backends that have no endpoints.
	empty        map[string]bool
	certificates map[string]*certificate
	refused      map[store.Key]diagnostic.Reason
}

type host struct {
	certificates []string
	uses         []use
	vacant       bool
}

// use is an object's need of a backend. That has no name if a route's reference to it is invalid.
type use struct {
	source  model.Source
	backend string
}

// absorb notes a delta.
func (o *objects) absorb(delta *compile.Delta) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, b := range delta.Backends {
		delete(o.empty, name)
		if b != nil && len(b.Endpoints) == 0 && b.External == nil {
			o.empty[name] = true
		}
	}
	for name, c := range delta.Certificates {
		if c == nil {
			delete(o.certificates, name)
		} else if old := o.certificates[name]; old == nil || old.chain != c.Chain {
			o.certificates[name] = newCertificate(c.Chain)
		}
	}
	for name, h := range delta.Hosts {
		delete(o.hosts, name)
		if h != nil && name != model.PatternHost {
			o.hosts[name] = host{certificatesOf(h), usesOf(h), h.Vacant}
		}
	}
	for key := range delta.Diagnosed {
		delete(o.refused, key)
		if result := o.compiler.Result(key); result != nil {
			if cause, closed := result.ClosedBy(); closed {
				o.refused[key] = cause.Reason
			}
		}
	}
}

func usesOf(h *model.Host) (uses []use) {
	eachRoute(h, h.Routes, func(route *model.Route, to model.WeightedBackend, source model.Source) {
		if to.Service != "" && (to.Name != "" || h.Policies[to.Policy-1].NoBackend != 0) {
			uses = append(uses, use{source, to.Name})
		}
		for _, canary := range route.Canaries {
			uses = append(uses, use{canary.Source, canary.Backend})
		}
	})
	if h.Stream != nil {
		for _, to := range h.Stream.Backends {
			uses = append(uses, use{h.Stream.Source, to.Name})
		}
	}
	return uses
}

// eachRoute visits some of a host's routes, and those that are nested in them, once for each of their backends.
func eachRoute(h *model.Host, routes []model.Route, visit func(*model.Route, model.WeightedBackend, model.Source)) {
	for i := range routes {
		for _, to := range routes[i].Outcomes() {
			visit(&routes[i], to, h.Policies[to.Policy-1].Source)
		}
		eachRoute(h, routes[i].Nested, visit)
	}
}

func (o *objects) collect(out chan<- prometheus.Metric) {
	hostnames := map[string]struct{}{}
	o.mu.Lock()
	for name, h := range o.hosts {
		if _, hostname := model.SplitHostName(name); hostname != model.DefaultHost && !h.vacant {
			hostnames[hostname] = struct{}{}
		}
	}
	reasons := maps.Clone(o.refused)
	o.mu.Unlock()
	out <- gauge(hostCount, float64(len(hostnames)))

	served, closed := map[store.Kind]float64{}, map[store.Kind]float64{}
	for _, key := range o.compiler.Served() {
		served[key.Kind]++
	}
	for key, reason := range reasons {
		closed[key.Kind]++
		if key.Kind == store.KindIngress {
			out <- gauge(refusedInfo, 1, key.Namespace, key.Name, string(reason))
		} else {
			out <- gauge(gatewayRefusedInfo, 1, string(key.Kind), key.Namespace, key.Name, string(reason))
		}
	}
	out <- gauge(ingressCount, served[store.KindIngress])
	out <- gauge(refusedCount, closed[store.KindIngress])
	for _, kind := range store.GatewayKinds {
		if served[kind] > 0 {
			out <- gauge(gatewayCount, served[kind], string(kind))
			out <- gauge(gatewayRefusedCount, closed[kind], string(kind))
		}
	}
}

func (o *objects) collectOrphans(out chan<- prometheus.Metric) {
	o.mu.Lock()
	hosts, empty := maps.Clone(o.hosts), maps.Clone(o.empty)
	o.mu.Unlock()

	type lacks struct{ service, endpoints bool }
	all := map[model.Source]lacks{}
	for _, h := range hosts {
		for _, u := range h.uses {
			l := all[u.source]
			if empty[u.backend] || u.backend == "" {
				path, _, _ := strings.Cut(u.backend, ":") // as in shop/web:80
				namespace, service, _ := strings.Cut(path, "/")
				exists := store.Get[*store.Service](o.store, store.Key{Kind: store.KindService, Namespace: namespace, Name: service}) != nil
				l = lacks{l.service || !exists, l.endpoints || exists}
			}
			all[u.source] = l
		}
	}
	for source, l := range all {
		for lack, has := range map[string]bool{"no-service": l.service, "no-endpoint": l.endpoints} {
			desc, labels := orphan.of(kindLabel(source.Kind), source.Namespace, source.Name, lack)
			out <- gauge(desc, number(has), labels...)
		}
	}
}
