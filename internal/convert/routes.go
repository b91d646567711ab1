package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// The CRD's limits. A rule here has one match, and a host two parentRefs, which keeps both within theirs.
const (
	maxRules     = 16
	maxHostnames = 16
)

// routeDraft is an HTTPRoute: paths of one Ingress that have the same annotations.
type routeDraft struct {
	*object
	purpose string
	rules   []gatewayv1.HTTPRouteRule
	hosts   []*host
	paths   []*path
	// ports says of the names of ports whether its paths call them by those.
	ports map[string]bool
}

func (d *draft) addRoutes() {
	alike := map[string]*routeDraft{}
	for _, h := range d.hosts {
		for _, r := range h.routes() {
			rules, _ := json.Marshal(r.rules) // plain data
			// A route with no hostnames takes those of its listeners, and must not be given any.
			id := fmt.Sprintf("%s %t %q %s", r.from.Key, h.name == model.DefaultHost, r.annotations, rules)
			if same := alike[id]; same != nil && len(same.hosts) < maxHostnames {
				same.hosts, same.paths = append(same.hosts, h), append(same.paths, r.paths...)
			} else {
				alike[id], d.routes = r, append(d.routes, r)
			}
		}
		if h.passthrough != nil {
			d.addTLSRoute(h)
		}
	}
	d.nameRoutes()
	for _, r := range d.routes {
		d.finish(r)
	}
}

// routes packs the host's paths into as few routes as their annotations allow.
func (h *host) routes() (all []*routeDraft) {
	open := map[string]*routeDraft{}
	for _, p := range h.paths {
		id := fmt.Sprintf("%s %q", p.owner.Key, p.annotations)
		r, ports := open[id], h.before.portsOf(p)
		if r == nil || len(r.rules)+len(p.rules) > maxRules || !r.agrees(ports) {
			r = &routeDraft{
				object:  &object{annotations: maps.Clone(p.annotations), labels: h.labelsOf(p.owner), from: p.owner},
				purpose: p.purpose, hosts: []*host{h}, ports: map[string]bool{},
			}
			if p.unmatched && p.purpose == "" {
				r.purpose = "unmatched"
			}
			open[id], all = r, append(all, r)
		}
		p.firstRule, r.rules, r.paths = len(r.rules), append(r.rules, p.rules...), append(r.paths, p)
		maps.Copy(r.ports, ports)
	}
	for _, r := range all {
		maps.DeleteFunc(r.ports, func(_ string, byName bool) bool { return !byName })
		if len(r.ports) > 0 {
			r.annotations[portNames] = strings.Join(sortedKeys(r.ports), ", ")
		}
	}
	return all
}

func (r *routeDraft) agrees(ports map[string]bool) bool {
	for name, byName := range ports {
		if known, has := r.ports[name]; has && known != byName {
			return false
		}
	}
	return true
}

// nameRoutes gives each Ingress's name to its main route, before any other route can take it.
func (d *draft) nameRoutes() {
	slices.SortStableFunc(d.routes, func(a, b *routeDraft) int { return cmp.Compare(a.purpose, b.purpose) })
	named := map[*store.Ingress]bool{}
	for _, r := range d.routes {
		if !named[r.from] {
			r.Key, named[r.from] = d.freeName(store.KindHTTPRoute, r.from.Namespace, r.from.Name), true
		}
	}
	for _, r := range d.routes {
		if r.Name == "" {
			r.Key = d.freeName(store.KindHTTPRoute, r.from.Namespace, strings.TrimSuffix(r.from.Name+"-"+r.purpose, "-"))
		}
	}
}

func (d *draft) finish(r *routeDraft) {
	spec := gatewayv1.HTTPRouteSpec{Rules: r.rules}
	for _, h := range r.hosts {
		spec.ParentRefs = append(spec.ParentRefs, h.parentRef(r.Namespace, gatewayv1.HTTPProtocolType))
		if h.passthrough == nil {
			spec.ParentRefs = append(spec.ParentRefs, h.parentRef(r.Namespace, gatewayv1.HTTPSProtocolType))
		}
		if h.name != model.DefaultHost {
			spec.Hostnames = append(spec.Hostnames, gatewayv1.Hostname(h.name))
		}
	}
	var canaries []string
	for _, p := range r.paths {
		p.route = r
		for _, canary := range cmp.Or(p.source, &model.Route{}).Canaries {
			canaries = append(canaries, canary.Source.Path())
		}
	}
	if canaries != nil {
		r.comment = "The backends after a rule's first are from the canary Ingress " + strings.Join(distinct(canaries), ", ") + "."
	}
	for _, rule := range r.rules {
		for _, ref := range rule.BackendRefs {
			if ref.Namespace != nil {
				d.grant(r.Key, store.Key{Kind: store.KindService, Namespace: string(*ref.Namespace), Name: string(ref.Name)}, r.from)
			}
		}
	}
	r.spec = spec
	d.objects = append(d.objects, r.object)
}

func (d *draft) addTLSRoute(h *host) {
	from := h.passedBy
	spec := gatewayv1.TLSRouteSpec{
		CommonRouteSpec: gatewayv1.CommonRouteSpec{ParentRefs: []gatewayv1.ParentReference{h.parentRef(from.Namespace, gatewayv1.TLSProtocolType)}},
		Hostnames:       []gatewayv1.Hostname{gatewayv1.Hostname(h.name)},
		Rules:           []gatewayv1.TLSRouteRule{{BackendRefs: []gatewayv1.BackendRef{*h.passthrough}}},
	}
	own := h.ownAnnotations(from)
	d.objects = append(d.objects, &object{Key: d.freeName(store.KindTLSRoute, from.Namespace, from.Name), labels: d.labelsOf(from), annotations: own, spec: spec, from: from})
}
