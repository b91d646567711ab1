package loops

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// request is a GET from a client of which nothing else is known.
type request struct {
	host *model.Host
	// scheme is the client's. port is empty if it is the scheme's usual one, and otherwise begins with a colon.
	scheme, hostname, port string
	// path has no escapes. query may hold unknown.
	path, query string
	// route, if it is set, takes the request whether it matches or not, as a path for a regex cannot be made up.
	route *model.Route
}

func (r request) page() string { return r.scheme + "://" + r.hostname + r.port + r.path }

func (r request) url() string {
	if r.query == "" {
		return r.page()
	}
	return r.page() + "?" + strings.ReplaceAll(r.query, unknown, "…")
}

// hop is what becomes of a request. With no location and no auth, it ends there or its end is not known.
type hop struct {
	*script
	Cause
	location string
	// auth is the check that a client must pass, and guard the object that has it.
	auth  *model.ExternalAuth
	guard model.Source
}

// resolve returns the request for a location, if that is known to come to one of the hosts that matter.
func (f *search) resolve(from request, location string) (to request, ours bool) {
	location, _, _ = strings.Cut(location, "#")
	page, query, _ := strings.Cut(location, "?")
	if strings.HasPrefix(page, "//") {
		page = from.scheme + ":" + page
	} else if strings.HasPrefix(page, "/") {
		page = from.scheme + "://" + from.hostname + from.port + page
	}
	scheme, rest, _ := strings.Cut(page, "://")
	authority, path, _ := strings.Cut(rest, "/")
	hostname, port, _ := strings.Cut(strings.ToLower(authority), ":")
	to = request{scheme: strings.ToLower(scheme), hostname: hostname, path: "/" + path, query: query}
	usual := map[string]string{"http": "80", "https": "443"}[to.scheme]
	if usual == "" || strings.ContainsAny(page, unknown+"%") || strings.Contains(path, "./") {
		return to, false
	}
	for strings.Contains(to.path, "//") {
		to.path = strings.ReplaceAll(to.path, "//", "/")
	}
	if port = cmp.Or(port, usual); port != usual {
		to.port = ":" + port
	}
	to.host = f.hostFor(from, to, port)
	return to, to.host != nil
}

// hostFor takes a name to be ours only if a host has it, or the last request had: a wildcard does not say where DNS leads.
func (f *search) hostFor(from, to request, port string) *model.Host {
	listener, name := model.SplitHostName(from.host.Name)
	if to.hostname != from.hostname {
		name = to.hostname
	}
	if listener != "" && listener != model.SharedHTTP && listener != model.SharedHTTPS { // a Gateway's own address
		own, _ := f.Host(model.HostName(listener, name))
		if own == nil || own.TLS != (to.scheme == "https") || strconv.Itoa(own.Listener.Port) != port {
			return nil
		}
		return own
	}
	if to.port != "" {
		return nil
	}
	if host, _ := f.Host(name); host != nil && (name != model.DefaultHost || listener == "") {
		return host
	}
	host, exists := f.Host(model.HostName(to.scheme, name))
	if f.balancer && (f.BalancerEndsTLS || !exists) {
		host, _ = f.Host(model.HostName(model.SharedHTTP, name))
	}
	return host
}

// decide keeps the order of lua/genkan/routing/pipeline.lua and of the filters.
func (f *search) decide(r request) hop {
	h := hop{script: f.newScript(r)}
	if server := r.host.Server; server != nil && mayAnswer(server.Snippet) {
		return h
	}
	if p := r.host.Policy; p != nil && (p.Closed != 0 || h.runs(p, "server-snippet")) {
		return h
	}
	if h.route = cmp.Or(r.route, f.match(r.host.Routes, h.uri)); h.route == nil || h.route.Nested != nil || h.route.Action == model.Native {
		return h
	}
	p := r.host.Policies[h.route.Policy-1]
	h.Cause = Cause{Source: p.Source, Rule: h.route.Rule}
	if p.Closed != 0 || p.Raw && slices.ContainsFunc(r.host.Profiles, func(raw *model.Profile) bool { return raw.ID == p.Profile && mayAnswer(raw.Snippet) }) {
		return h
	}
	h.enterRoute()
	snippets := []string{"configuration-snippet", "server-snippet"}
	if h.route.Backends == nil {
		slices.Reverse(snippets)
	}
	if !h.runs(p, snippets...) {
		h.afterScript(p)
	}
	return h
}

// mayAnswer reports whether raw directives may keep a request from Genkan's own steps.
func mayAnswer(snippet string) bool {
	return nginxconf.MayRefuse(snippet) || strings.Contains(snippet, "break")
}

// runs reports whether a policy's script has settled the request.
func (h *hop) runs(p *model.Policy, snippets ...string) (settled bool) {
	step, location, settled := h.run(p.Script)
	if h.location = location; location == "" {
		return settled
	}
	h.Source, h.Fields = p.Source, snippets
	if step.Return != nil && step.Return.Annotation != "" {
		h.Source, h.Fields = cmp.Or(step.Return.Source, p.Source), []string{step.Return.Annotation}
	} else if step.Rewrite != nil && step.Rewrite.Regex == "" {
		h.Fields = []string{"rewrite-target"}
	}
	return true
}

func (h *hop) afterScript(p *model.Policy) {
	switch {
	case h.route.Action == model.AddSlash:
		h.location = h.uri + "/" + h.expand(model.Template{"", "is_args", "", "args", ""})
		return
	case p.HTTPSRedirect != nil && h.variable("pass_access_scheme") == "http":
		h.Fields, h.location = []string{"force-ssl-redirect", "ssl-redirect"}, "https://"+h.hostname+h.variable("genkan_trimmed_uri")
		if !h.host.TLS { // where ssl-redirect does nothing
			h.Fields = h.Fields[:1]
		}
		if p.HTTPSRedirect.KeepSlash {
			h.location = "https://" + h.hostname + h.variable("request_uri")
		}
		if p.PortInRedirects {
			h.location = unknown
		}
		return
	case p.Access != nil && (!p.Access.Any || p.Access.Rules == nil && p.Access.Basic == nil && p.Access.Identity.Content == nil):
		h.auth, h.guard = p.Access.External, p.Source
	}
	if to := p.Redirect; to != nil {
		path, port := h.uri, ""
		if to.Path != nil && to.Path.Prefix != nil {
			path = to.Path.To + h.uri[min(len(h.uri), len(*to.Path.Prefix)):]
		} else if to.Path != nil {
			path = to.Path.To
		}
		if to.Port != 0 {
			port = fmt.Sprint(":", to.Port)
		}
		h.location = to.Scheme + "://" + cmp.Or(to.Host, h.hostname) + port + cmp.Or(path, "/") + "?" + h.args
	}
}

// match is the order that model.Route describes. It returns nil if no route matches, or if it cannot tell which does.
func (f *search) match(routes []model.Route, path string) *model.Route {
	end := slices.IndexFunc(routes, func(r model.Route) bool { return r.Tier != routes[0].Tier })
	if end < 0 {
		end = len(routes)
	}
	if f.work += end; f.work > MaxWork {
		return nil
	}
	var exact, prefix, regex *model.Route
	doubtful := false
	for i := range routes[:end] {
		route := &routes[i]
		if route.When != nil && cmp.Or(route.When.Method, "GET") != "GET" {
			continue
		}
		if route.Exact == path && exact == nil {
			exact = route
		}
		if route.Prefix != "" && strings.HasPrefix(path, route.Prefix) && (prefix == nil || len(route.Prefix) > len(prefix.Prefix)) {
			prefix = route
		}
		if route.Regex != nil && regex == nil {
			if captures, known := f.matchRoute(route.Regex, path); captures != nil || !known {
				regex, doubtful = route, !known
			}
		}
	}
	best := cmp.Or(exact, prefix)
	if regex != nil && (exact == nil || exact.Yields) && (best == nil || !best.Final) {
		best = regex
	}
	switch {
	case best == nil && end < len(routes):
		return f.match(routes[end:], path)
	case best == nil || best == regex && doubtful || best.When != nil && len(best.When.Headers)+len(best.When.Query) > 0:
		return nil
	}
	return best
}

func (f *search) matchRoute(regex *model.Regex, path string) (captures []string, known bool) {
	switch {
	case len(path) < len(regex.Literal) || !strings.EqualFold(path[:len(regex.Literal)], regex.Literal):
		return nil, true
	case regex.Pattern == "":
		return []string{path}, true
	case regex.CaseSensitive:
		return f.find(regex.Pattern, path)
	}
	return f.find("(?i)"+regex.Pattern, path)
}
