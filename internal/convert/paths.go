package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/store"
)

// path is a route of the model as rules, which must stay together in one HTTPRoute.
type path struct {
	id    pathID
	owner *store.Ingress
	// field is where its Ingress has it.
	field string
	// source and policy are the model's. They are nil for a path that is closed.
	source *model.Route
	policy *model.Policy
	// unmatched says that it takes the requests that match no path of an Ingress.
	unmatched   bool
	rules       []gatewayv1.HTTPRouteRule
	annotations annotations
	// purpose ends the name of its route, if that is not the Ingress's main one.
	purpose string
	// byFilter names the fields of the policy whose work a standard filter does.
	byFilter []string
	// route and firstRule say where it has been put.
	route     *routeDraft
	firstRule int
	// unsafe says that the next draft must close it.
	unsafe bool
}

const closedPurpose = "closed"

// pathID is a host, and the number of one of its routes in the model.
type pathID struct {
	host  string
	route int
}

// wholeHost stands for all of its routes.
const wholeHost = -1

func (h *host) addPaths() {
	matches := h.matches()
	if status := h.closedStatus(matches); status != 0 {
		p := &path{id: pathID{h.name, wholeHost}, owner: h.owner}
		h.paths, h.isClosed = []*path{p}, true
		h.close(p, anyPath(), status)
		return
	}
	fields := h.fields()
	for _, m := range matches {
		source := &h.model.Routes[m.route]
		policy := h.model.Policies[source.Policy-1]
		p := &path{id: pathID{h.name, m.route}, owner: cmp.Or(h.ingressOf(policy.Source), h.owner), source: source, policy: policy}
		p.unmatched = h.outline.Policies[source.Policy].Unmatched
		// Beside a server-snippet that 404 is no longer the same as matching nothing.
		meetsSnippet := *m.Value == everyPath || h.outline.Winners[serverSnippet] != nil
		if _, hasDefault := h.before.options.DefaultBackend(); policy.Source.Name == "" && !hasDefault && !meetsSnippet {
			continue // the 404 of a request that no rule matches
		}
		p.field = fields.of(p)
		h.fill(p, m)
		h.paths = append(h.paths, p)
	}
	h.carryHostSettings()
}

// closedStatus is not 0 for a host of which nothing may be served.
func (h *host) closedStatus(matches []match) int {
	if h.model.Policy != nil && h.model.Policy.Closed != 0 {
		return h.model.Policy.Closed
	}
	if h.closed[pathID{h.name, wholeHost}] {
		return 503
	}
	if slices.ContainsFunc(matches, func(m match) bool { return len(*m.Value) > maxPathLength }) {
		h.fail(h.owner, "spec.rules", "%s has too many regexes that start alike for routes to keep their order; use fewer. All of the host answers 503.", h.label())
		return 503
	}
	if owner := h.outline.Winners[serverSnippet]; owner != nil && h.hasRawServerSnippet() {
		const raw = "runs raw, which it cannot on a route; use directives that Genkan compiles, or keep %s on Ingresses. "
		if text := owner.Annotations[h.prefix+serverSnippet]; !nginxconf.MayRefuse(text) && !h.hasRawLocations() {
			h.fail(owner, serverSnippet, raw+"It is left out.", h.label())
			return 0
		}
		h.fail(owner, serverSnippet, raw+"It may guard the host, so all of the host answers 503.", h.label())
		for _, other := range h.outline.Members {
			if other != owner {
				h.fail(other, "spec.rules", "%s answers 503, as the server-snippet of Ingress %s may guard it and cannot be converted.", h.label(), owner.Path())
			}
		}
		return 503
	}
	return 0
}

func (h *host) hasRawServerSnippet() bool {
	return h.model.Server != nil && h.model.Server.Snippet != ""
}

func (h *host) hasRawLocations() bool {
	directives, _ := nginxconf.Parse(h.model.Server.Snippet)
	return nginxconf.Has(directives, "location")
}

func (h *host) hasRawSnippet(policy *model.Policy) bool {
	return slices.ContainsFunc(h.model.Profiles, func(p *model.Profile) bool { return p.ID == policy.Profile && p.Snippet != "" })
}

// fill gives a path its rules and annotations, or closes it.
func (h *host) fill(p *path, m match) {
	switch {
	case p.policy.Closed != 0 || h.closed[p.id]:
		h.close(p, m.HTTPPathMatch, cmp.Or(p.policy.Closed, 503))
		return
	case h.awaited[p.owner.Key].has(clientCA) && h.outline.Winners[clientCA] != p.owner:
		h.fail(p.owner, clientCA, "closes the Ingress on %s, where another Ingress's applies; create the Secret, and convert again. Its paths answer 403.", h.label())
		h.close(p, m.HTTPPathMatch, 403)
		return
	case m.tooLong:
		h.fail(p.owner, p.field, "is longer than the %d characters that Gateway API allows; shorten it. Requests that start as it does answer 503.", maxPathLength)
	case h.hasRawSnippet(p.policy):
		h.fail(p.owner, "configuration-snippet", "runs raw, which it cannot on a route; use directives that Genkan compiles, or keep its hosts on Ingresses. Its paths answer 503.")
	case p.source.Action == model.AddSlash:
		h.annotate(p, m)
		p.addSlash(m.HTTPPathMatch)
		return
	default:
		h.annotate(p, m)
		if h.addBackends(p, m.HTTPPathMatch) {
			h.useFilters(p)
			h.keepSessions(p, m)
			return
		}
	}
	h.close(p, m.HTTPPathMatch, 503)
}

// close has a rule keep the path's requests, so that they reach no rule that is guarded less.
func (h *host) close(p *path, match gatewayv1.HTTPPathMatch, status int) {
	p.rules, p.purpose, p.annotations = ruleFor(match), closedPurpose, h.ownAnnotations(p.owner)
	p.annotations[closedAnnotation] = strconv.Itoa(status)
	// Error pages and logs name the Service. With no weight, it gets no request even if the annotation is removed.
	if backend := cmp.Or(p.source, &model.Route{}).Outcomes()[0]; backend.Service != "" {
		if ref := h.backendRef(p.owner, compile.BackendRef{Namespace: p.owner.Namespace, Service: backend.Service, Port: backend.Port}.Key().Name); ref != nil {
			ref.Weight, p.annotations[ingressBackends] = new(int32(0)), "true"
			p.rules[0].BackendRefs = []gatewayv1.HTTPBackendRef{{BackendRef: *ref}}
		}
	}
	p.source, p.policy = nil, nil
	if !h.isClosed {
		h.addHostSettings(p)
	}
}

// carryHostSettings gives a rule that matches nothing to an Ingress that has lost all of its paths, but sets something for the host.
func (h *host) carryHostSettings() {
	for _, field := range sortedKeys(h.outline.Winners) {
		owner := h.outline.Winners[field]
		if field != "spec.tls" && !slices.ContainsFunc(h.paths, func(p *path) bool { return p.owner == owner }) {
			p := &path{id: pathID{h.name, wholeHost}, owner: owner}
			h.close(p, regexMatch("(?!)"), 503)
			h.paths = append(h.paths, p)
		}
	}
}

// fields holds where the Ingresses of a host have their paths.
type fields map[writtenPath]string

type writtenPath struct {
	owner *store.Ingress
	text  string
}

func (h *host) fields() fields {
	all := fields{}
	for _, ing := range h.outline.Members {
		for i, rule := range slices.Backward(ing.Spec.Rules) {
			if cmp.Or(rule.Host, model.DefaultHost) != h.outline.RuleHost || rule.HTTP == nil {
				continue
			}
			for j, written := range slices.Backward(rule.HTTP.Paths) {
				all[writtenPath{ing, cmp.Or(written.Path, "/")}] = fmt.Sprintf("spec.rules[%d].http.paths[%d]", i, j)
			}
		}
	}
	return all
}

func (f fields) of(p *path) string {
	field := f[writtenPath{p.owner, p.source.Path}]
	if field == "" && p.owner.Spec.DefaultBackend != nil {
		return "spec.defaultBackend"
	}
	return cmp.Or(field, "spec.rules")
}
