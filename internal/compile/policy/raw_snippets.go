package policy

import (
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// RawServer is a server-snippet as NGINX runs it.
type RawServer struct {
	Text      string
	Locations []model.Route
	// Access holds its allow, deny and satisfy, if the routes' policies apply them. NGINX then does so only in the snippet's own locations.
	Access *snippet.Block
}

var accessDirectives = []string{"allow", "deny", "satisfy"}

func init() { register(late, warnOfSplitChecks) }

// checksItself reports whether raw directives authenticate, so that the address rules must be NGINX's too for `satisfy` to join them.
func checksItself(list []nginxconf.Directive) bool {
	return nginxconf.Has(list, "auth_basic", "auth_request")
}

// newRawServer declares the variables of a compiled configuration-snippet, which the snippet may read.
func newRawServer(in *Reader, server []nginxconf.Directive, declared []string) *RawServer {
	if server == nil {
		return nil
	}
	raw := &RawServer{Text: declare(declared) + nginxconf.Format(server), Locations: nativeRoutes(server), Access: &snippet.Block{}}
	administrators, _ := nginxconf.Parse(in.Config.ServerSnippet)
	if !checksItself(server) && !nginxconf.Has(administrators, accessDirectives...) && !checksItself(administrators) {
		rules := slices.DeleteFunc(slices.Clone(server), func(d nginxconf.Directive) bool { return !slices.Contains(accessDirectives, d.Name) })
		if block, err := (snippet.Compiler{}).Compile(rules, snippet.Server); err == nil {
			raw.Access = block
		}
	}
	return raw
}

func declare(variables []string) (text string) {
	for _, name := range variables {
		text += "set " + nginxconf.Quote("$"+name) + ` "";` + "\n"
	}
	return text
}

// useRaw hands the snippets to NGINX, but for the directives that work with Genkan's own access checks.
func useRaw(in *Reader, location, server []nginxconf.Directive) {
	s := in.out.Snippets
	s.RawServer = newRawServer(in, server, nil)
	lift := append([]string{"auth_request_set"}, accessDirectives...)
	if checksItself(slices.Concat(server, location)) {
		lift = nil
	} else if nginxconf.Has(server, "allow", "deny") && s.RawServer.Access.Rules == nil {
		lift = lift[:1] // the location's rules must be there to replace the server's
	}
	compiler := snippet.Compiler{Scope: in.Scope, CheckRegex: in.engine.CheckRegex}
	var lifted, raw []nginxconf.Directive
	for _, d := range location {
		if _, err := compiler.Compile([]nginxconf.Directive{d}, snippet.Location); err != nil || !slices.Contains(lift, d.Name) {
			raw = append(raw, d)
			continue
		}
		if lifted = append(lifted, d); d.Name == "auth_request_set" {
			raw = append(raw, nginxconf.Directive{Name: "set", Args: []string{d.Args[0], ""}})
		}
	}
	s.location, _ = compiler.Compile(lifted, snippet.Location)
	s.ownChecks = lift == nil
	s.rawSatisfiesAny = slices.ContainsFunc(slices.Concat(server, raw), func(d nginxconf.Directive) bool {
		return d.Name == "satisfy" && slices.Equal(d.Args, []string{"any"})
	})
	in.profile.Snippet = nginxconf.Format(raw)
	for d := range nginxconf.All(location) {
		if d.Name == "set" && len(d.Args) == 2 && slices.Contains(overwritten, strings.ToLower(d.Args[0])) {
			in.Differs(ConfigurationSnippet.Name,
				"sets %s, which does nothing in ingress-nginx. Here it changes the Host or X-Forwarded headers that the backend gets.", d.Args[0])
		}
	}
}

// overwritten are the variables that ingress-nginx sets again after a snippet has run.
var overwritten = []string{"$best_http_host", "$pass_access_scheme", "$pass_port"}

// warnOfSplitChecks runs once the annotations' checks are known.
func warnOfSplitChecks(in *Reader) {
	if s := in.out.Snippets; s != nil && s.ownChecks && in.policy.Access != nil && (s.rawSatisfiesAny || in.policy.Access.Any) {
		in.Warn(satisfy.Name, diagnostic.Differs, "any does not join the checks of annotations with a raw auth_basic or auth_request, as it does in ingress-nginx: "+
			"a client must pass both. Write them all as annotations, or all in the snippet.")
	}
}

// withAnnotations returns the raw configuration-snippet with what the annotations mean to it, as it runs apart from Lua.
func withAnnotations(in *Reader) (text string) {
	own, _ := nginxconf.Parse(in.profile.Snippet)
	if in.policy.RelativeRedirects && !nginxconf.Has(own, "absolute_redirect") {
		text += "absolute_redirect off;\n"
	}
	if in.policy.PortInRedirects && !nginxconf.Has(own, "port_in_redirect") {
		text += "port_in_redirect on;\n"
	}
	if in.policy.LogRewrites && !nginxconf.Has(own, "rewrite_log") {
		text += "rewrite_log on;\n"
	}
	return text + nginxconf.Format(yieldTo(in.policy.CustomHeaders, own))
}

// yieldTo takes these headers out of more_set_headers, which would otherwise have the last word on them.
func yieldTo(headers []model.Header, list []nginxconf.Directive) (kept []nginxconf.Directive) {
	isAmong := func(arg string) bool {
		name, _, _ := strings.Cut(arg, ":")
		return slices.ContainsFunc(headers, func(h model.Header) bool { return strings.EqualFold(h.Name, name) })
	}
	for _, d := range list {
		if d.Name == "more_set_headers" && slices.ContainsFunc(d.Args, isAmong) {
			d.Args = slices.DeleteFunc(d.Args, isAmong)
			if !slices.ContainsFunc(d.Args, func(arg string) bool { return strings.Contains(arg, ":") }) {
				continue
			}
		}
		kept = append(kept, d)
	}
	return kept
}

// nativeRoutes lists the locations of a raw server-snippet, so that the router can weigh them against the host's paths.
func nativeRoutes(list []nginxconf.Directive) (routes []model.Route) {
	for _, d := range list {
		if d.Name != "location" {
			continue
		}
		if route, err := snippet.Match(d); err == nil {
			route.Action = model.Native
			routes = append(routes, route)
		}
	}
	return routes
}
