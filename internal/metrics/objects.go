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

	mu           sync.Mutex
	hosts        map[string]host
	backends     map[string]backend
	certificates map[string]*certificate
	refused      map[store.Key]diagnostic.Reason
}

type host struct {
	certificate string
	uses        []use
}

// use is an Ingress's need of a backend.
type use struct{ namespace, ingress, backend string }

type backend struct {
	label string
	empty bool
}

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

// absorb notes a delta, and passes on each changed host's routes.
func (o *objects) absorb(delta *compile.Delta, setHost func(name string, routes []routeLabels)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, b := range delta.Backends {
		if delete(o.backends, name); b != nil {
			o.backends[name] = backend{b.Label, len(b.Endpoints) == 0 && b.External == nil}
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
		var routes []routeLabels
		if delete(o.hosts, name); h != nil && name != model.PatternHost {
			record := host{certificate: h.Certificate}
			routes = append(o.walk(h, h.Routes, &record), routeLabels{Host: name}) // a request may end before it has a route
			o.hosts[name] = record
		}
		setHost(name, routes)
	}
	for key := range delta.Diagnosed {
		if key.Kind != store.KindIngress {
			continue
		}
		found := o.compiler.Diagnostics(key)
		if i := slices.IndexFunc(found, func(d diagnostic.Diagnostic) bool { return d.Closes }); i >= 0 {
			o.refused[key] = found[i].Reason
		} else {
			delete(o.refused, key)
		}
	}
}

// walk lists the labels that the routes' requests can have, and adds their backends to the record.
func (o *objects) walk(h *model.Host, routes []model.Route, record *host) (all []routeLabels) {
	for _, route := range routes {
		policy := h.Policies[route.Policy-1]
		labels := routeLabels{Host: h.Name, Namespace: policy.Namespace, Ingress: policy.Ingress, Service: route.Service, Path: route.Path}
		all = append(all, labels)
		if route.Service != "" && route.Backend != "" {
			record.uses = append(record.uses, use{policy.Namespace, policy.Ingress, route.Backend})
		}
		for _, canary := range route.Canaries {
			labels.Canary = o.backends[canary.Backend].label
			all = append(all, labels)
			namespace, name, _ := strings.Cut(canary.Ingress, "/")
			record.uses = append(record.uses, use{namespace, name, canary.Backend})
		}
		all = append(all, o.walk(h, route.Nested, record)...)
	}
	return all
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
	hosts, backends := maps.Clone(o.hosts), maps.Clone(o.backends)
	o.mu.Unlock()

	type lacks struct{ service, endpoints bool }
	ingresses := map[use]lacks{}
	for _, h := range hosts {
		for _, u := range h.uses {
			ingress := use{namespace: u.namespace, ingress: u.ingress}
			l := ingresses[ingress]
			if backends[u.backend].empty {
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
