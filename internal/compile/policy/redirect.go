package policy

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
	SSLRedirect      = annotation.Bool("ssl-redirect", annotation.Low, "Redirect HTTP to HTTPS if the host has TLS. On a route it is off unless it is written there.").Inherits()
	forceSSLRedirect = annotation.Bool("force-ssl-redirect", annotation.Medium, "Redirect HTTP to HTTPS even if the host has no TLS, as behind a load balancer that terminates TLS.").Inherits()
	keepSlash        = annotation.Bool("preserve-trailing-slash", annotation.Medium, "Keep the path's trailing slash in the redirect to HTTPS.").Inherits()
	portInRedirects  = annotation.Bool("use-port-in-redirects", annotation.Low, "Include the port that NGINX listens on in redirects.").Inherits()
	relativeRedirect = annotation.Bool("relative-redirects", annotation.Low, "Leave the scheme and host out of redirects to a path.").Inherits()

	permanentRedirect = annotation.Scoped("permanent-redirect", "URL with variables", annotation.Medium, value.Scope.Line, "Answer every request with a permanent redirect to this URL.").Protects()
	permanentCode     = annotation.Int("permanent-redirect-code", annotation.Low, 300, 308, "The status code of permanent-redirect.").Default("301")
	temporalRedirect  = annotation.Scoped("temporal-redirect", "URL with variables", annotation.Medium, value.Scope.Line, "Answer every request with a temporary redirect to this URL. Takes precedence over permanent-redirect.").Protects()
	temporalCode      = annotation.Int("temporal-redirect-code", annotation.Low, 300, 307, "The status code of temporal-redirect.").Default("302")

	appRoot = annotation.Scoped("app-root", "path", annotation.Medium, parseAppRoot, "Redirect requests for the host's / to this path.")
)

func parseAppRoot(scope value.Scope, text string) (model.Template, error) {
	if !strings.HasPrefix(text, "/") || text == "/" {
		return nil, errors.New("is not a path below the root; write for example /app")
	}
	return scope.Line("$scheme://$http_host" + text)
}

// IgnoreRedirects warns of each annotation that would redirect or rewrite, with this message.
func (in *Reader) IgnoreRedirects(message string) {
	in.Ignore(message, SSLRedirect.Name, forceSSLRedirect.Name, permanentRedirect.Name, temporalRedirect.Name, appRoot.Name, rewriteTarget.Name)
}

// ReadRedirects adds to the script, and so must follow ReadFeatures. The front end drops the
// policy's HTTPSRedirect where it does not apply.
func (in *Reader) ReadRedirects() {
	p := in.policy
	in.out.AlwaysHTTPS = forceSSLRedirect.Get(in.Reader)
	in.out.NamesHTTPSRedirect = SSLRedirect.Has(in.Reader) || forceSSLRedirect.Has(in.Reader)
	if in.OnRoute() && !in.out.NamesHTTPSRedirect && in.out.ClientAuth == nil {
		in.Ignore("has no effect on a route with neither ssl-redirect nor force-ssl-redirect.", keepSlash.Name)
	}
	if SSLRedirect.Get(in.Reader) || in.out.AlwaysHTTPS {
		p.HTTPSRedirect = &model.HTTPSRedirect{KeepSlash: keepSlash.Get(in.Reader)}
	}
	p.PortInRedirects, p.RelativeRedirects = portInRedirects.Get(in.Reader), relativeRedirect.Get(in.Reader)
	if in.Config.RelativeRedirects && !p.RelativeRedirects && !in.OnRoute() {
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
func readFixedRedirect(in *Reader) *model.Return {
	const advice = "%s is not a URL; write for example https://example.com/path. "
	if location, set := temporalRedirect.Lookup(in.Reader); set {
		if value.IsLink(location) {
			return &model.Return{Code: temporalCode.Get(in.Reader), Location: location, Annotation: temporalRedirect.Name}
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
	return &model.Return{Code: permanentCode.Get(in.Reader), Location: location, Annotation: permanentRedirect.Name}
}

// HasAppRoot reports whether the object redirects the root of its hosts.
func (r *Result) HasAppRoot() bool { return r.hostWide.appRoot != nil && !r.Closed() }

// AddAppRoot applies that of the member with the host's longest path, as ingress-nginx does. longestFirst has the owner of each path.
func (h Host[M]) AddAppRoot(longestFirst []M, closedHere func(M) bool) {
	has := func(m M) bool { return m.Compiled().HasAppRoot() && !closedHere(m) }
	at := slices.IndexFunc(longestFirst, has)
	if at < 0 {
		return
	}
	owner := longestFirst[at]
	h.won(appRoot.Name, owner)
	for _, m := range h.Members {
		if has(m) && !slices.Equal(wideOf(m).appRoot, wideOf(owner).appRoot) {
			h.Report(m, appRoot.Name, diagnostic.Warning, diagnostic.NoEffect,
				"has no effect on %s, where %s has a longer path and sets it for the whole host.", h.Label, nameOf(owner))
		}
	}
	p := h.OwnPolicy()
	p.Source = cmp.Or(p.Source, sourceOf(owner))
	p.Script = append(slices.Clone(p.Script), model.Step{If: &model.If{
		Subject: model.Template{"", "uri", ""}, Equals: model.Literal("/"),
		Steps: []model.Step{{Return: &model.Return{Code: 302, Location: wideOf(owner).appRoot, Annotation: appRoot.Name, Source: sourceOf(owner)}}},
	}})
}
