package convert

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/model"
)

// A standard filter runs after the guards, and changes only what the backend gets. An annotation becomes
// one where nothing else of the policy could tell the difference.

// addSlash redirects /docs to /docs/. Under genkan.io/ingress-backends that comes before the guards, as on an Ingress.
func (p *path) addSlash(match gatewayv1.HTTPPathMatch) {
	p.rules = ruleFor(match)
	p.addFilter(gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterRequestRedirect, RequestRedirect: &gatewayv1.HTTPRequestRedirectFilter{
		Path: fullPath(escape(p.source.Path)), StatusCode: new(301),
	}})
}

func isGuarded(p *model.Policy) bool {
	return p.Access != nil || p.Limits != nil || p.SharedLimit != nil
}

func fullPath(path string) *gatewayv1.HTTPPathModifier {
	return &gatewayv1.HTTPPathModifier{Type: gatewayv1.FullPathHTTPPathModifier, ReplaceFullPath: &path}
}

func (p *path) addFilter(filter gatewayv1.HTTPRouteFilter, policyFields ...string) {
	for i := range p.rules {
		p.rules[i].Filters = append(p.rules[i].Filters, filter)
	}
	p.byFilter = append(p.byFilter, policyFields...)
}

func (h *host) useFilters(p *path) {
	if h.useRedirect(p) || !h.onlyProxies(p) {
		return
	}
	rewrite := gatewayv1.HTTPURLRewriteFilter{Path: h.takeRewrite(p)}
	if name := h.text(p, "upstream-vhost"); name != "" && len(validation.IsDNS1123Subdomain(name)) == 0 {
		rewrite.Hostname = new(gatewayv1.PreciseHostname(name))
		h.drop(p.annotations, family{"upstream-vhost"})
	}
	if rewrite != (gatewayv1.HTTPURLRewriteFilter{}) {
		p.addFilter(gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterURLRewrite, URLRewrite: &rewrite}, "Script", "PathChange", "Request", "RequestChanges")
	}
}

func (h *host) text(p *path, name string) string {
	return strings.TrimSpace(p.annotations[h.prefix+name])
}

// onlyProxies reports whether nothing but the backend, over HTTP, sees the request once it is changed.
func (h *host) onlyProxies(p *path) bool {
	policy := p.policy
	if policy.FastCGI != nil || policy.Mirror != nil || policy.Errors != nil || policy.Firewalled || policy.Raw || policy.LogRewrites || policy.Tracing != nil ||
		policy.Access != nil && policy.Access.External != nil || policy.Response != nil || p.source.Nested != nil || strings.HasPrefix(policy.Upstream.Scheme, "grpc") {
		return false
	}
	for key, text := range p.annotations {
		if name, ours := h.shortName(key); ours && name != rewriteTarget && (strings.HasSuffix(name, "-snippet") || strings.Contains(text, "$")) {
			return false
		}
	}
	return true
}

var plainTarget = regexp.MustCompile(`^/[\w./~-]*$`)

// takeRewrite returns a fixed rewrite-target, and moves x-forwarded-prefix, which needs that annotation, into a filter.
func (h *host) takeRewrite(p *path) *gatewayv1.HTTPPathModifier {
	target := h.text(p, rewriteTarget)
	if !plainTarget.MatchString(target) || !isNormal(target) || len(target) > maxPathLength || len(p.policy.Script) != 1 {
		return nil
	}
	if prefix := h.text(p, "x-forwarded-prefix"); prefix != "" {
		if !plainTarget.MatchString(prefix) || len(prefix) > maxPathLength {
			return nil
		}
		p.addFilter(gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterRequestHeaderModifier, RequestHeaderModifier: &gatewayv1.HTTPHeaderFilter{
			Set: []gatewayv1.HTTPHeader{{Name: "X-Forwarded-Prefix", Value: prefix}},
		}})
	}
	h.drop(p.annotations, rewriting)
	return fullPath(target)
}

var originOnly = regexp.MustCompile(`^(https?)://([^/:]+)$`)

// useRedirect is for a redirect to another host that keeps the path and the query, as a RequestRedirect always does.
func (h *host) useRedirect(p *path) bool {
	policy := p.policy
	if len(policy.Script) != 1 || policy.Script[0].Return == nil || isGuarded(policy) || policy.HTTPSRedirect != nil || h.text(p, "configuration-snippet") != "" {
		return false
	}
	answer := policy.Script[0].Return
	if len(answer.Location) != 3 || answer.Location[1] != "request_uri" || answer.Location[2] != "" || !slices.Contains([]int{301, 302, 303, 307, 308}, answer.Code) {
		return false
	}
	origin := originOnly.FindStringSubmatch(answer.Location[0])
	if origin == nil || len(validation.IsDNS1123Subdomain(origin[2])) > 0 {
		return false
	}
	p.rules = p.rules[len(p.rules)-1:]
	p.rules[0].BackendRefs = nil
	p.addFilter(gatewayv1.HTTPRouteFilter{Type: gatewayv1.HTTPRouteFilterRequestRedirect, RequestRedirect: &gatewayv1.HTTPRequestRedirectFilter{
		Scheme: &origin[1], Hostname: new(gatewayv1.PreciseHostname(origin[2])), StatusCode: &answer.Code,
	}}, "Script", "Redirect", "Balancing")
	h.drop(p.annotations, fixedRedirects)
	return true
}
