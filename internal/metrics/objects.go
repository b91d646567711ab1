package metrics

import (
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

var (
	certificateLabels = []string{"namespace", "class", "host", "secret_name", "identifier"}

	expiry          = describe(prefix+"ssl_expire_time_seconds", "When a host's certificate expires, in Unix time.", certificateLabels...)
	certificateInfo = describe(prefix+"ssl_certificate_info", "Always 1; the labels describe a host's certificate.",
		slices.Concat(certificateLabels, []string{"issuer_organization", "issuer_common_name", "serial_number", "public_key_algorithm"})...)
	orphan = describe(prefix+"orphan_ingress", "1 if a path of the Ingress has no Service, or one with no endpoints.", "namespace", "ingress", "type")

	ingressCount = describe("genkan_ingresses", "Ingresses of this controller's class.")
	hostCount    = describe("genkan_hosts", "Hosts that are served, besides the default one.")
	refusedCount = describe("genkan_ingresses_refused", "Ingresses with routes that are closed because of a fault.")
	refusedInfo  = describe("genkan_ingress_refused", "1 for each such Ingress, with the reason of its Event.", "namespace", "ingress", "reason")
)

// objects follows the compiler's deltas, and keeps the little that metrics say of hosts, backends and Ingresses.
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
	certificate string
	uses        []use
}

// use is an Ingress's need of a backend.
type use struct{ namespace, ingress, backend string }

type certificate struct {
	chain string
	// leaf is parsed by the first scrape, so that no change waits for it.
	leaf func() *leaf
}

type leaf struct {
	notAfter                                                float64
	identifier, organization, commonName, serial, algorithm string
}

func newCertificate(chain string) *certificate {
	return &certificate{chain, sync.OnceValue(func() *leaf {
		block, _ := pem.Decode([]byte(chain))
		if block == nil {
			return nil
		}
		parsed, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil
		}
		issuer, serial := parsed.Issuer, parsed.SerialNumber.String()
		return &leaf{
			float64(parsed.NotAfter.Unix()), issuer.SerialNumber + "-" + serial,
			append(issuer.Organization, "")[0], issuer.CommonName, serial, parsed.PublicKeyAlgorithm.String(),
		}
	})}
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
			o.hosts[name] = host{h.Certificate, usesOf(h)}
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
		if to.Service != "" && to.Name != "" {
			uses = append(uses, use{source.Namespace, source.Name, to.Name})
		}
		for _, canary := range route.Canaries {
			uses = append(uses, use{canary.Source.Namespace, canary.Source.Name, canary.Backend})
		}
	})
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
	o.mu.Lock()
	hosts, refused := len(o.hosts), maps.Clone(o.refused)
	o.mu.Unlock()

	out <- gauge(ingressCount, float64(len(o.compiler.Served())))
	out <- gauge(hostCount, float64(max(0, hosts-1)))
	out <- gauge(refusedCount, float64(len(refused)))
	for key, reason := range refused {
		out <- gauge(refusedInfo, 1, key.Namespace, key.Name, string(reason))
	}
}

func (o *objects) collectCertificates(out chan<- prometheus.Metric, withExpiry bool) {
	o.mu.Lock()
	hosts, certificates := maps.Clone(o.hosts), maps.Clone(o.certificates)
	o.mu.Unlock()

	for name, h := range hosts {
		if c := certificates[h.certificate]; c != nil && c.leaf() != nil {
			namespace, secret, _ := strings.Cut(h.certificate, "/")
			l := c.leaf()
			out <- gauge(certificateInfo, 1, namespace, o.class, name, secret, l.identifier, l.organization, l.commonName, l.serial, l.algorithm)
			if withExpiry {
				out <- gauge(expiry, l.notAfter, namespace, o.class, name, secret, l.identifier)
			}
		}
	}
}

func (o *objects) collectOrphans(out chan<- prometheus.Metric) {
	o.mu.Lock()
	hosts, empty := maps.Clone(o.hosts), maps.Clone(o.empty)
	o.mu.Unlock()

	type lacks struct{ service, endpoints bool }
	ingresses := map[use]lacks{}
	for _, h := range hosts {
		for _, u := range h.uses {
			ingress := use{namespace: u.namespace, ingress: u.ingress}
			l := ingresses[ingress]
			if empty[u.backend] {
				service, _, _ := strings.Cut(strings.TrimPrefix(u.backend, u.namespace+"/"), ":") // as in shop/web:80
				exists := store.Get[*store.Service](o.store, store.Key{Kind: store.KindService, Namespace: u.namespace, Name: service}) != nil
				l = lacks{l.service || !exists, l.endpoints || exists}
			}
			ingresses[ingress] = l
		}
	}
	for u, l := range ingresses {
		out <- gauge(orphan, number(l.service), u.namespace, u.ingress, "no-service")
		out <- gauge(orphan, number(l.endpoints), u.namespace, u.ingress, "no-endpoint")
	}
}
