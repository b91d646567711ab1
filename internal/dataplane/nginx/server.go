package nginx

import (
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// Server is a server block. The first is the default, which serves every host without a block of its own.
type Server struct {
	Root *Data
	// Host is empty in the default server. Name is for server_name.
	Host, Name string
	// OtherNames are the hosts of routes that a wildcard's own server would otherwise take from the default one.
	OtherNames []string
	Listen     []string
	// BehindHop is set in the copy of the default server that takes HTTPS from the TLS pool.
	BehindHop bool
	Snippet   string
	Entry     *Location
	// Locations are the profiles' named locations, and Routes the locations that single routes have to themselves.
	Locations, Routes []Location
	// Lean are second locations for some profiles, which take the requests that need no more Lua before their backend.
	Lean []Location

	// outer holds the raw directives that the locations inherit: the server's, and then those of http.
	outer      []nginxconf.Directive
	rulesInLua bool
}

func (n *NGINX) server(d *Data, plan *Plan, own OwnServer, routes []*model.Location) Server {
	config := plan.Config
	s := Server{Root: d, Name: own.Host, Snippet: withHeadersRestored(own.Snippet), rulesInLua: own.RulesInLua}
	if parent, isWildcard := strings.CutPrefix(own.Host, "*"); isWildcard { // one label, unlike NGINX's own wildcards
		s.Name = "~^[a-z0-9_-]+" + strings.ReplaceAll(parent, ".", "[.]") + "$"
	}
	isDefault := own.ID == ""
	s.Host = when(!isDefault, own.Host)
	common := when(config.UseProxyProtocol, " proxy_protocol") + when(isDefault, " default_server"+n.socketOptions(config))
	secure := d.secure()
	s.Listen = n.listen(config, d.HTTPPort, common)
	if n.options.Passthrough {
		s.Listen = append(s.Listen, nginxconf.Quote("unix:"+d.Paths.Terminate)+secure+" proxy_protocol"+when(isDefault, " default_server"))
	} else {
		s.Listen = append(s.Listen, n.listen(config, d.HTTPSPort, secure+common)...)
	}
	s.Listen = append(s.Listen, n.listenForQUIC(d, isDefault)...)
	serverLevel := slices.Concat(directives(own.Snippet), d.snippets.server)
	s.Snippet += keepChallenges(serverLevel)
	s.outer = slices.Concat(serverLevel, d.snippets.http)
	for _, route := range routes {
		for _, match := range route.Matches {
			s.Routes = append(s.Routes, s.routeLocation(route, match))
		}
	}
	for _, profile := range withUpgrades(own.Profiles) {
		if profile.Protocol != model.Relay {
			s.Locations = append(s.Locations, s.namedLocation(profile))
		}
	}
	if isDefault {
		s.addInterceptors()
	}
	if d.entry != nil {
		s.Entry = new(s.entryLocation(d.entry))
		if d.RoutesFirst() {
			s.Lean = s.leanLocations(d.entry, own.Profiles)
		}
	}
	return s
}

// withUpgrades adds the profiles that take the WebSockets of these.
func withUpgrades(profiles []*model.Profile) []*model.Profile {
	all, known := slices.Clone(profiles), idsOf(profiles)
	for _, profile := range profiles {
		if small := profile.ForUpgrades(); small != nil && !known[small.ID] {
			all, known[small.ID] = append(all, small), true
		}
	}
	return all
}

// secure returns the parameters of `listen` for HTTPS.
func (d *Data) secure() string {
	return " ssl" + when(d.Config.UseHTTP2 && !d.HTTP2Directive, " http2")
}

// withHeadersRestored has each named location of a server's snippet call genkan.restore_headers first.
func withHeadersRestored(snippet string) string {
	list := directives(snippet)
	changed := false
	for i, d := range list {
		if d.Name == "location" && len(d.Args) == 1 && strings.HasPrefix(d.Args[0], "@") {
			list[i].Block, changed = slices.Concat(directives("set_by_lua_block $genkan_scratch { return genkan.restore_headers() }"), d.Block), true
		}
	}
	if !changed {
		return snippet
	}
	return nginxconf.Format(list)
}

// HasSnippet reports whether the server holds raw directives or locations, among which NGINX chooses by itself.
func (s Server) HasSnippet() bool {
	return s.Snippet != "" || s.Root.Config.ServerSnippet != "" || s.Routes != nil
}

// HasRootRoute reports whether a route's own location takes the place of `location /`.
func (s Server) HasRootRoute() bool {
	return slices.ContainsFunc(s.Routes, func(l Location) bool { return l.Match == "/" })
}

// Defaults returns a location of the protocol with nothing set.
func (s Server) Defaults(protocol model.Protocol) Location {
	return Location{Profile: &model.Profile{Protocol: protocol}, Root: s.Root}
}

// ErrorCodes lists the statuses that the ConfigMap, or any of the server's locations, catches.
func (s Server) ErrorCodes() []int {
	codes := slices.Clone(s.Root.Config.CustomHTTPErrors)
	for _, location := range s.Locations {
		codes = append(codes, location.Catch...)
		if location.catches500 {
			codes = append(codes, 500)
		}
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}
