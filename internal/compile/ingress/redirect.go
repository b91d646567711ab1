package ingress

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Redirects. The one to HTTPS is lua/genkan/filters/https_redirect.lua; the others are steps of the script.
var (
	sslRedirect      = annotation.Bool("ssl-redirect", annotation.Low, "Redirect HTTP to HTTPS if the host has TLS.").Inherits().NotOnRoutes("use a RequestRedirect filter")
	forceSSLRedirect = annotation.Bool("force-ssl-redirect", annotation.Medium, "Redirect HTTP to HTTPS even if the host has no TLS, as behind a load balancer that terminates TLS.").Inherits().NotOnRoutes("use a RequestRedirect filter")
	keepSlash        = annotation.Bool("preserve-trailing-slash", annotation.Medium, "Keep the path's trailing slash in the redirect to HTTPS.").Inherits()
	portInRedirects  = annotation.Bool("use-port-in-redirects", annotation.Low, "Include the port that NGINX listens on in redirects.").Inherits()
	relativeRedirect = annotation.Bool("relative-redirects", annotation.Low, "Leave the scheme and host out of redirects to a path.").Inherits()

	permanentRedirect = annotation.Scoped("permanent-redirect", "URL with variables", annotation.Medium, value.Scope.Line, "Answer every request with a permanent redirect to this URL.").Protects().NotOnRoutes("use a RequestRedirect filter")
	permanentCode     = annotation.Int("permanent-redirect-code", annotation.Low, 300, 308, "The status code of permanent-redirect.").Default("301")
	temporalRedirect  = annotation.Scoped("temporal-redirect", "URL with variables", annotation.Medium, value.Scope.Line, "Answer every request with a temporary redirect to this URL. Takes precedence over permanent-redirect.").Protects().NotOnRoutes("use a RequestRedirect filter")
	temporalCode      = annotation.Int("temporal-redirect-code", annotation.Low, 300, 307, "The status code of temporal-redirect.").Default("302")

	appRoot = annotation.Scoped("app-root", "path", annotation.Medium, parseAppRoot, "Redirect requests for the host's / to this path.").NotOnRoutes("use a RequestRedirect filter")
)

func parseAppRoot(scope value.Scope, text string) (model.Template, error) {
	if !strings.HasPrefix(text, "/") || text == "/" {
		return nil, errors.New("is not a path below the root; write for example /app")
	}
	return scope.Line("$scheme://$http_host" + text)
}

func readRedirects(in *reader) {
	if in.out.isCatchAll() {
		in.Ignore("has no effect on an Ingress with only a defaultBackend, as in ingress-nginx; add a rule with the path /.",
			sslRedirect.Name, forceSSLRedirect.Name, permanentRedirect.Name, temporalRedirect.Name, appRoot.Name, rewriteTarget.Name)
		return
	}
	p := &in.out.Policy
	in.out.alwaysHTTPS = forceSSLRedirect.Get(in.Reader)
	if sslRedirect.Get(in.Reader) || in.out.alwaysHTTPS {
		p.HTTPSRedirect = &model.HTTPSRedirect{KeepSlash: keepSlash.Get(in.Reader)}
	}
	p.PortInRedirects, p.RelativeRedirects = portInRedirects.Get(in.Reader), relativeRedirect.Get(in.Reader)
	if in.Config.RelativeRedirects && !p.RelativeRedirects {
		in.Differs(relativeRedirect.Name, "cannot override the ConfigMap in ingress-nginx, so redirects to a path stay relative. Genkan adds the scheme and host.")
	}

	if redirect := readFixedRedirect(in); redirect != nil {
		p.Script = append(p.Script, model.Step{Return: redirect})
	}
	if root := appRoot.Get(in.Reader); root != nil {
		in.hostWide().appRoot = root
	}
}

// readFixedRedirect treats a target with no scheme as ingress-nginx does: a temporal one is ignored, a permanent one sent.
func readFixedRedirect(in *reader) *model.Return {
	const advice = "%s is not a URL; write for example https://example.com/path. "
	if location, set := temporalRedirect.Lookup(in.Reader); set {
		if value.IsLink(location) {
			return &model.Return{Code: temporalCode.Get(in.Reader), Location: location}
		}
		in.Warn(temporalRedirect.Name, diagnostic.BadValue, advice+"It is ignored.", value.Quote(location[0]))
	}
	location, set := permanentRedirect.Lookup(in.Reader)
	if !set {
		return nil
	}
	if !value.IsLink(location) {
		in.Warn(permanentRedirect.Name, diagnostic.BadValue, advice+"It is sent as it stands.", value.Quote(location[0]))
	}
	return &model.Return{Code: permanentCode.Get(in.Reader), Location: location}
}

// addAppRoot applies that of the Ingress with the host's longest path, as ingress-nginx does.
func (b *hostBuilder) addAppRoot(longestFirst []*entry) {
	has := func(ing *ingress) bool { return ing.hostWide.appRoot != nil && !ing.Closed() && b.closedHere[ing] == 0 }
	at := slices.IndexFunc(longestFirst, func(e *entry) bool { return has(e.ingress) })
	if at < 0 {
		return
	}
	owner := longestFirst[at].ingress
	b.noteWinner(appRoot.Name, owner)
	for _, ing := range b.members {
		if has(ing) && !slices.Equal(ing.hostWide.appRoot, owner.hostWide.appRoot) {
			b.report(ing, appRoot.Name, diagnostic.Warning, diagnostic.NoEffect,
				"has no effect on %s, where Ingress %s has a longer path and sets it for the whole host.", b.label(), owner.Path())
		}
	}
	hostPolicy := b.hostPolicy()
	hostPolicy.Source = cmp.Or(hostPolicy.Source, owner.Source())
	hostPolicy.Script = append(slices.Clone(hostPolicy.Script), model.Step{If: &model.If{
		Subject: model.Template{"", "uri", ""}, Equals: model.Literal("/"),
		Steps: []model.Step{{Return: &model.Return{Code: 302, Location: owner.hostWide.appRoot}}},
	}})
}
