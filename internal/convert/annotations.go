package convert

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// The annotations with which a route behaves as an Ingress does where Gateway API has no field for it.
var (
	fromIngress      = gateway.FromIngress.Name
	ingressBackends  = gateway.IngressBackends.Name
	closedAnnotation = gateway.Closed.Name
	wildcardLabels   = gateway.WildcardLabels.Name
	portNames        = gateway.PortNames.Name
	shareHostWith    = policy.ShareHostWith.Name
)

const (
	clientCA      = "auth-tls-secret"
	serverSnippet = "server-snippet"
	streamSnippet = "stream-snippet"
	rewriteTarget = "rewrite-target"
)

// annotations are those of an object, under their full names.
type annotations map[string]string

// family lists annotations by their short names. A star at the end stands for any ending.
type family []string

var (
	// inSpec has what becomes fields of routes and listeners.
	inSpec = family{"use-regex", "canary*", annotation.OwnPrefix + "canary-order", "affinity-canary-behavior", "server-alias", "from-to-www-redirect", "ssl-passthrough", streamSnippet}
	// onlyOnRoutes does nothing on an Ingress, and must not begin to.
	onlyOnRoutes = family{fromIngress, ingressBackends, closedAnnotation, wildcardLabels, portNames}
	// hostWide holds, by the field that wins a host, what comes with it.
	hostWide = map[string]family{
		clientCA: {"auth-tls-*"}, "app-root": {"app-root"}, serverSnippet: {serverSnippet},
		"ssl-ciphers": {"ssl-ciphers"}, "ssl-prefer-server-ciphers": {"ssl-prefer-server-ciphers"},
	}
	fixedRedirects = family{"permanent-redirect*", "temporal-redirect*"}
	rewriting      = family{rewriteTarget, "x-forwarded-prefix"}
	backendTLS     = family{"proxy-ssl-*"}
	sessions       = family{"affinity", "affinity-mode", "session-cookie-*", annotation.OwnPrefix + "sticky-while-terminating"}
	authentication = family{"auth-*", annotation.OwnPrefix + "auth-*", "satisfy"}
)

func (f family) has(name string) bool {
	return slices.ContainsFunc(f, func(member string) bool {
		start, isPattern := strings.CutSuffix(member, "*")
		return name == member || isPattern && strings.HasPrefix(name, start)
	})
}

// shortName reports whether an annotation is for the controller.
func (c *converter) shortName(key string) (name string, ours bool) {
	name, ours = strings.CutPrefix(key, c.prefix)
	return name, ours || strings.HasPrefix(key, annotation.OwnPrefix)
}

func (c *converter) drop(a annotations, families ...family) {
	maps.DeleteFunc(a, func(key, _ string) bool {
		name, ours := c.shortName(key)
		return ours && slices.ContainsFunc(families, func(f family) bool { return f.has(name) })
	})
}

// take replaces a family with that of an Ingress.
func (c *converter) take(a annotations, from *store.Ingress, f family) {
	c.drop(a, f)
	for key, text := range from.Annotations {
		if name, ours := c.shortName(key); ours && f.has(name) {
			a[key] = text
		}
	}
}

// ownAnnotations returns those that every route of an Ingress on this host has.
func (h *host) ownAnnotations(owner *store.Ingress) annotations {
	a := h.foreignAnnotations(owner)
	a[fromIngress] = owner.Name
	if strings.HasPrefix(h.name, "*.") && !h.spansLabels() {
		a[wildcardLabels] = "one"
	}
	if !h.before.Config.HostOwnership {
		return a
	}
	// Any of the host's routes may come to be its oldest.
	var welcome []string
	for _, member := range h.outline.Members {
		if member.Namespace != owner.Namespace {
			welcome = append(welcome, member.Namespace)
		}
	}
	if own := strings.TrimSpace(owner.Annotations[shareHostWith]); own != "" && owner.Namespace == h.owner.Namespace {
		a[shareHostWith] = own
		welcome = slices.DeleteFunc(welcome, func(namespace string) bool { return own == "*" || slices.Contains(value.Fields(own), namespace) })
	}
	if len(welcome) > 0 {
		a[shareHostWith] = strings.TrimPrefix(a[shareHostWith]+","+strings.Join(distinct(welcome), ","), ",")
	}
	return a
}

// annotate gives a path the annotations that apply to it today, whichever Ingress has them.
func (h *host) annotate(p *path, m match) {
	a, outline := annotations{}, h.outline.Policies[p.source.Policy]
	if p.policy.Source.Name != "" {
		h.take(a, p.owner, family{"*"})
		h.drop(a, onlyOnRoutes)
	}
	h.drop(a, append(slices.Collect(maps.Values(hostWide)), inSpec, family{shareHostWith}, h.idle[p.owner.Key])...)
	if len(p.owner.Spec.Rules) == 0 {
		h.drop(a, fixedRedirects)
	}
	if !outline.Rewrites {
		h.drop(a, rewriting)
	}
	// A route finds its no-auth-locations by itself, except within a regex of another form.
	if outline.NoAuth && m.isRegex() && !m.spells(p.source.Path) && h.awaited[p.owner.Key] == nil || p.policy.Source.Name == "" {
		h.dropAuthentication(a)
	}
	if from := outline.BackendTLS; from != nil {
		h.take(a, from, backendTLS)
		if key := h.prefix + "proxy-ssl-secret"; from.Namespace != p.owner.Namespace && !strings.Contains(a[key], "/") {
			a[key] = from.Namespace + "/" + strings.TrimSpace(a[key])
		}
	}
	h.redirectToHTTPS(a, p.policy.HTTPSRedirect != nil)
	maps.Copy(a, h.ownAnnotations(p.owner))
	a[ingressBackends] = "true"
	p.annotations = a
	h.addHostSettings(p)
}

func (h *host) dropAuthentication(a annotations) {
	h.drop(a, authentication, family{"enable-global-auth"})
	if h.before.Config.GlobalAuthURL != "" {
		a[h.prefix+"enable-global-auth"] = "false"
	}
}

// redirectToHTTPS spells out what an Ingress has from its host. A RequestRedirect would not do: it comes after
// the guards, keeps a trailing slash, and knows nothing of a balancer that ends TLS.
func (h *host) redirectToHTTPS(a annotations, redirects bool) {
	plain, forced := h.prefix+"ssl-redirect", h.prefix+"force-ssl-redirect"
	if redirects {
		switch on, _ := value.ParseBool(strings.TrimSpace(a[forced])); {
		case on:
		case h.model.Passthrough != "": // ssl-redirect needs an HTTPS listener
			a[forced] = "true"
		default:
			a[plain] = "true"
		}
		return
	}
	delete(a, plain)
	delete(a, forced)
	if h.before.Config.ForceSSLRedirect {
		a[forced] = "false"
	}
	if h.model.Policy != nil && h.model.Policy.ClientAuth != nil {
		a[plain] = "false"
	}
}

// addHostSettings leaves what is set for a whole host on the routes of the Ingress that has won it, so that their age does not matter.
func (h *host) addHostSettings(p *path) {
	for field, members := range hostWide {
		if h.outline.Winners[field] == p.owner && (field != serverSnippet || !h.hasRawServerSnippet()) {
			h.take(p.annotations, p.owner, members)
		}
	}
}

// keepSessions gives every route that asks for affinity the settings that hold for its Service, so that their age does not matter.
func (h *host) keepSessions(p *path, m match) {
	if p.unmatched || p.policy.Balancing == nil || p.policy.Balancing.Sticky == nil {
		return
	}
	a, sticky := p.annotations, h.before.stickyOf(p.source, p.policy)
	if from := h.outline.Affinity[p.source.Backends[0].Name]; from != nil {
		h.take(a, from, sessions)
	}
	if mode := h.prefix + "affinity-mode"; sticky.Persistent {
		a[mode] = "persistent"
	} else if a[mode] != "balanced" {
		delete(a, mode)
	}
	if sticky.Path == "" && m.isRegex() && !m.spells(p.source.Path) {
		a[h.prefix+"session-cookie-path"] = cookiePath(sticky, p.source)
	}
	if slices.ContainsFunc(p.source.Canaries, func(c model.Canary) bool { return c.Balancing == nil || c.Balancing.Sticky == nil }) {
		a[h.prefix+"affinity-canary-behavior"] = "legacy"
	}
}

// stickyOf returns the affinity of a route's Service, or else of its policy, or nil.
func (c *compiled) stickyOf(route *model.Route, policy *model.Policy) *model.Sticky {
	backend := cmp.Or(c.Backends[route.Outcomes()[0].Name], &model.Backend{})
	return cmp.Or(backend.Sticky, cmp.Or(policy.Balancing, &model.Balancing{}).Sticky)
}

func cookiePath(sticky *model.Sticky, route *model.Route) string {
	path, _, _ := strings.Cut(route.Path, ";")
	return cmp.Or(sticky.Path, path)
}
