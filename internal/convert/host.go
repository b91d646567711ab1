package convert

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// host is a host of the Ingresses, on its way to listeners and rules.
type host struct {
	*converter
	name    string
	model   *model.Host
	outline *ingress.Outline
	// owner stands for the host where no other Ingress does.
	owner *store.Ingress
	paths []*path
	// isClosed says that all of its requests answer an error.
	isClosed bool
	// secrets are those that may hold its certificate.
	secrets []value.Ref
	// passthrough is the backend that gets its TLS connections, and passedBy whose that is.
	passthrough *gatewayv1.BackendRef
	passedBy    *store.Ingress
	gateway     *gatewayDraft
}

// path is a route of the model as rules, which must stay together in one HTTPRoute.
type path struct {
	id    pathID
	owner *store.Ingress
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

// newHost returns nil for a name that gets no listener.
func (c *converter) newHost(name string) *host {
	h := &host{converter: c, name: name, model: c.before.Hosts[name], outline: c.outlines[name]}
	if h.model == nil || len(h.outline.Members) == 0 && name == model.DefaultHost {
		return nil
	}
	if len(h.outline.Members) == 0 {
		h.addWWWRedirect()
	} else {
		h.owner = h.outline.Members[0]
	}
	if !h.hasHostname() {
		return nil
	}
	h.findSecrets()
	if len(h.outline.Members) > 0 {
		h.addPaths()
		h.addPassthrough()
	}
	return h
}

func (h *host) label() string { return compile.HostLabel(h.name) }

func (h *host) ingressOf(source model.Source) *store.Ingress {
	return h.ingresses[store.Key{Kind: store.KindIngress, Namespace: source.Namespace, Name: source.Name}]
}

func (h *host) isAlias() bool { return h.outline.RuleHost != "" && h.outline.RuleHost != h.name }

func (h *host) hasHostname() bool {
	if h.name == model.DefaultHost || len(validation.IsDNS1123Subdomain(strings.TrimPrefix(h.name, "*."))) == 0 && len(h.name) <= validation.DNS1123SubdomainMaxLength {
		return true
	}
	about, field := h.owner, "spec.rules"
	for _, ing := range h.outline.Members {
		if h.isAlias() && slices.Contains(h.before.compiler.Result(ing.Key).Hosts, h.name) {
			about, field = ing, "server-alias"
			break
		}
	}
	h.fail(about, field, "%s is no hostname for Gateway API; list the names that it stands for. It is left out, so its requests go where those of unknown hosts do.", value.Quote(h.name))
	return false
}

// spansLabels reports whether the host is a wildcard that an alias has made stand for any number of labels.
func (h *host) spansLabels() bool {
	list := h.before.Hosts[model.PatternHost]
	return list != nil && slices.ContainsFunc(list.Patterns, func(p model.HostPattern) bool { return p.Host == h.name })
}

// findSecrets takes the Secret that serves today, or else all that would if they came to cover the name.
func (h *host) findSecrets() {
	if h.name == model.DefaultHost {
		return
	}
	if namespace, name, found := strings.Cut(h.model.Certificate, "/"); found {
		h.secrets = []value.Ref{{Namespace: namespace, Name: name}}
		return
	}
	h.secrets = h.outline.Secrets
	_, parent, _ := strings.Cut(h.name, ".")
	if wildcard := h.outlines["*."+parent]; wildcard != nil && h.model.TLS && h.outline.Winners["spec.tls"] == nil && h.secrets == nil {
		h.secrets = wildcard.Secrets
	}
	h.secrets = h.secrets[:min(len(h.secrets), maxCertificates)]
	if own := h.before.Hosts[h.outline.RuleHost]; h.isAlias() && !h.model.TLS && own != nil && h.secrets != nil && !h.input.Shows(store.KindSecret) {
		h.warn(h.owner, "server-alias", "%s is redirected to HTTPS only if Secret %s covers it; add the Secret to the input. It is taken to do so.", h.name, h.secrets[0])
		h.model, h.outline = own, h.outlines[own.Name]
	}
}

// addWWWRedirect uses no RequestRedirect, which would keep a trailing slash and know nothing of a balancer's scheme and port.
func (h *host) addWWWRedirect() {
	source := &h.model.Routes[0]
	policy := h.model.Policies[source.Policy-1]
	redirect, location := policy.Script[0].Return, ""
	for i, part := range redirect.Location {
		if i%2 == 1 {
			part = "$" + part
		}
		location += part
	}
	h.owner = h.ingressOf(policy.Source)
	p := &path{id: pathID{host: h.name}, owner: h.owner, purpose: "www", annotations: h.ownAnnotations(h.owner), rules: []gatewayv1.HTTPRouteRule{{}}}
	p.annotations[ingressBackends] = "true"
	p.annotations[h.prefix+"permanent-redirect"] = location
	p.annotations[h.prefix+"permanent-redirect-code"] = strconv.Itoa(redirect.Code)
	if h.closed[p.id] {
		h.close(p, nil, 503)
	}
	h.paths = []*path{p}
}

func (h *host) addPaths() {
	if status := h.closedStatus(); status != 0 {
		p := &path{id: pathID{h.name, wholeHost}, owner: h.owner}
		h.close(p, nil, status)
		h.paths, h.isClosed = []*path{p}, true
		return
	}
	for _, m := range h.matches() {
		source := &h.model.Routes[m.route]
		policy := h.model.Policies[source.Policy-1]
		p := &path{id: pathID{h.name, m.route}, owner: cmp.Or(h.ingressOf(policy.Source), h.owner), source: source, policy: policy}
		p.unmatched = h.outline.Policies[source.Policy].Unmatched
		if _, hasDefault := h.before.options.DefaultBackend(); policy.Source.Name == "" && !hasDefault {
			continue // the 404 of a request that no rule matches
		}
		h.fill(p, m)
		h.paths = append(h.paths, p)
	}
	h.carryHostSettings()
}

// closedStatus is not 0 for a host of which nothing may be served.
func (h *host) closedStatus() int {
	if h.model.Policy != nil && h.model.Policy.Closed != 0 {
		return h.model.Policy.Closed
	}
	if h.closed[pathID{h.name, wholeHost}] {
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
		h.close(p, &m.HTTPPathMatch, cmp.Or(p.policy.Closed, 503))
		return
	case m.tooLong:
		h.fail(p.owner, h.fieldOf(p), "is longer than the %d characters that Gateway API allows; shorten it. Requests that start as it does answer 503.", maxPathLength)
	case h.hasRawSnippet(p.policy):
		h.fail(p.owner, "configuration-snippet", "runs raw, which it cannot on a route; use directives that Genkan compiles, or keep its hosts on Ingresses. Its paths answer 503.")
	case p.source.Action == model.AddSlash:
		h.annotate(p)
		h.addSlash(p, m.HTTPPathMatch)
		return
	default:
		h.annotate(p)
		if h.addBackends(p, m.HTTPPathMatch) {
			h.useFilters(p)
			h.keepSessions(p, *m.Value)
			return
		}
	}
	h.close(p, &m.HTTPPathMatch, 503)
}

// close has a rule keep the path's requests, so that they reach no rule that is guarded less.
func (h *host) close(p *path, match *gatewayv1.HTTPPathMatch, status int) {
	p.source, p.policy, p.purpose, p.annotations = nil, nil, closedPurpose, h.ownAnnotations(p.owner)
	p.annotations[closedAnnotation] = strconv.Itoa(status)
	p.rules = []gatewayv1.HTTPRouteRule{{}}
	if match != nil {
		p.rules[0].Matches = []gatewayv1.HTTPRouteMatch{{Path: match}}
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

func (h *host) addPassthrough() {
	if h.model.Passthrough == "" {
		return
	}
	for _, p := range h.paths {
		if p.source != nil && p.source.Path == "/" && len(p.source.Backends) > 0 && p.source.Backends[0].Name == h.model.Passthrough {
			h.passthrough, h.passedBy = h.backendRef(p.owner, h.model.Passthrough), p.owner
			return
		}
	}
	h.fail(h.owner, "ssl-passthrough", "needs the path / of %s, which cannot be converted; fix that. TLS ends at NGINX, which answers 503 there.", h.label())
}

// fieldOf returns where an Ingress has the path.
func (h *host) fieldOf(p *path) string {
	for i, rule := range p.owner.Spec.Rules {
		if cmp.Or(rule.Host, model.DefaultHost) != h.outline.RuleHost || rule.HTTP == nil {
			continue
		}
		for j, written := range rule.HTTP.Paths {
			if cmp.Or(written.Path, "/") == p.source.Path {
				return fmt.Sprintf("spec.rules[%d].http.paths[%d]", i, j)
			}
		}
	}
	if p.owner.Spec.DefaultBackend != nil {
		return "spec.defaultBackend"
	}
	return "spec.rules"
}
