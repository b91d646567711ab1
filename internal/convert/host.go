package convert

import (
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/model"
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
	if own := h.before.Hosts[h.outline.RuleHost]; h.isAlias() && !h.model.TLS && own != nil && slices.ContainsFunc(h.secrets, h.isUnseen) {
		h.warn(h.owner, "server-alias", "%s is redirected to HTTPS only if Secret %s covers it; add the Secret to the input. It is taken to do so.", h.name, h.secrets[0])
		h.model, h.outline = own, h.outlines[own.Name]
	}
}

// isUnseen reports whether a Secret may exist though it has not been read.
func (h *host) isUnseen(secret value.Ref) bool {
	fromFiles := h.owner.Origin != nil
	return (fromFiles || !h.input.Shows(store.KindSecret)) && store.Get[store.Object](h.before.objects, store.KeyOf(store.KindSecret, secret)) == nil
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
	p := &path{id: pathID{host: h.name}, owner: h.owner, purpose: "www", annotations: h.ownAnnotations(h.owner), rules: ruleFor(anyPath())}
	p.annotations[ingressBackends] = "true"
	p.annotations[h.prefix+"permanent-redirect"] = location
	p.annotations[h.prefix+"permanent-redirect-code"] = strconv.Itoa(redirect.Code)
	if h.closed[p.id] {
		h.close(p, anyPath(), 503)
	}
	h.paths = []*path{p}
}

func (h *host) addPassthrough() {
	if h.model.Passthrough == "" {
		return
	}
	for _, p := range h.paths {
		if p.source != nil && p.source.Path == "/" && len(p.source.Backends) > 0 && p.source.Backends[0].Name == h.model.Passthrough {
			h.passthrough, h.passedBy = h.backendRef(p.owner, h.model.Passthrough), p.owner
			if compile.BackendRefOf(h.model.Passthrough).ViaClusterIP {
				h.warn(p.owner, "service-upstream", "has no effect on a TLSRoute, so the TLS connections of %s go to the pods themselves.", h.label())
			}
			return
		}
	}
	h.fail(h.owner, "ssl-passthrough", "needs the path / of %s, which cannot be converted; fix that. TLS ends at NGINX, which answers 503 there.", h.label())
}
