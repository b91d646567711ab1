package policy

import (
	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// Defaults is derived from the ConfigMap once, for every object to use.
type Defaults struct {
	config *settings.Config
	// Locations are those of the administrator's server-snippet.
	Locations []model.Route
	// variables are those that the administrator's snippets declare.
	variables []string
	// locationSnippet is the administrator's, if it holds locations and so must join each object's own.
	locationSnippet []nginxconf.Directive
	// allowlist and denylist are the ConfigMap's.
	allowlist, denylist model.Ranges
	// wafProblems are those of the ConfigMap's own rule set.
	wafProblems []string
	// shapesErrors says that the administrator's snippets may make or handle errors in every route's location.
	shapesErrors bool
}

// NewDefaults reads the ConfigMap's snippets and lists. disk may be nil.
func NewDefaults(config *settings.Config, disk *waf.Disk) *Defaults {
	server, _ := nginxconf.Parse(config.ServerSnippet)
	d := &Defaults{
		config: config, Locations: nativeRoutes(server), wafProblems: waf.ConfigProblems(config, disk),
		allowlist: model.Share([]string(config.WhitelistSourceRange)), denylist: model.Share([]string(config.DenylistSourceRange)),
	}
	http, _ := nginxconf.Parse(config.HTTPSnippet)
	d.shapesErrors = config.LocationSnippet != "" || nginxconf.ShapesErrors(server) || nginxconf.ShapesErrors(http)
	declaring := config.HTTPSnippet + "\n" + config.ServerSnippet
	if location, _ := nginxconf.Parse(config.LocationSnippet); nginxconf.NeedsPath(location) {
		d.locationSnippet = location
	} else {
		declaring += "\n" + config.LocationSnippet
	}
	declarations, _ := nginxconf.Parse(declaring)
	d.variables = snippet.Variables(declarations)
	return d
}

// WithoutGuards returns the defaults for requests that nothing serves. They only get a 404, so there is no client to authenticate or to turn away.
func WithoutGuards(config *settings.Config, disk *waf.Disk) *Defaults {
	open := *config
	open.GlobalAuthURL, open.WhitelistSourceRange, open.DenylistSourceRange, open.BrokenGuard = "", nil, nil, ""
	open.ForceSSLRedirect, open.EnableModSecurity = false, false
	return NewDefaults(&open, disk)
}
