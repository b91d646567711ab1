package nginx

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// Location is a profile in a server. What raw directives need around them goes into its Snippet,
// which every template prints: one that was copied from an earlier release must not drop it.
type Location struct {
	*model.Profile
	Root *Data
	// BesideSnippet says that the location cannot rely on inheriting the server's headers.
	BesideSnippet bool
	// Match holds the arguments of `location`, if this is a route's own.
	Match string

	// own holds the location's raw directives, and outer those that it inherits.
	own, outer []nginxconf.Directive
	// catches500 says that Lua may lead to the error page for 500, although Catch lacks it.
	catches500 bool
	// forUpgrades is the profile that takes the WebSockets, if not this one.
	forUpgrades string
}

// directives parses text that is Genkan's own, or that the compiler has parsed before.
func directives(text string) []nginxconf.Directive {
	list, _ := nginxconf.Parse(text)
	return list
}

func (s *Server) namedLocation(profile *model.Profile) Location {
	l := s.location(profile, directives(profile.Snippet), "")
	if small := profile.ForUpgrades(); small != nil {
		l.forUpgrades = small.ID
	}
	return l
}

func (s *Server) routeLocation(route *model.Location, match []string) Location {
	own := directives(route.Profile.Snippet)
	if match[0] == "=" { // NGINX allows none there, and none could match
		own = slices.DeleteFunc(own, isLocation)
	}
	l := s.location(route.Profile, confirmNested(own, route.ID), confirm(route.ID))
	l.BesideSnippet = true
	for _, word := range match {
		l.Match = strings.TrimPrefix(l.Match+" "+nginxconf.Quote(word), " ")
	}
	return l
}

func isLocation(d nginxconf.Directive) bool { return d.Name == "location" }

// confirm has Lua confirm NGINX's choice of a location, before anything else runs there.
func confirm(id string) string {
	return fmt.Sprintf("set_by_lua_block $genkan_take_back { return genkan.confirm_location(%q) }\nif ($genkan_take_back) { rewrite ^ genkan-take-back last; }\n", id)
}

func confirmNested(list []nginxconf.Directive, outer string) []nginxconf.Directive {
	index := 0
	for i, d := range list {
		if isLocation(d) {
			id := model.NestedID(outer, index)
			list[i].Block, index = slices.Concat(directives(confirm(id)), confirmNested(d.Block, id)), index+1
		}
	}
	return list
}

func (s *Server) location(profile *model.Profile, own []nginxconf.Directive, first string) Location {
	l := Location{Profile: new(*profile), Root: s.Root, own: slices.Concat(own, s.Root.snippets.location), outer: s.outer}
	l.BesideSnippet = s.HasSnippet() || l.own != nil
	l.enlargeBuffer()
	if s.Root.snippets.outerReadsProxyHost || nginxconf.Mentions(slices.Concat(l.own, s.outer), proxyHost) {
		first += "set $proxy_host $proxy_upstream_name;\n"
	}
	first += pinRequestHeaders(l.own) + l.yieldAltSvc()
	if l.cachesByDefaultKey() {
		first += "proxy_cache_key $scheme$proxy_upstream_name$request_uri;\n"
	}
	if l.checksInAccessPhase() {
		first += fmt.Sprintf("set $genkan_in_phases %s;\nsatisfy all;\naccess_by_lua_block { genkan.access() }\n", l.ID)
	}
	first += profile.BeforeSnippet
	if l.own != nil { // a filter may have to answer before the snippet can
		first += "if ($genkan_skip_snippet) { break; }\n"
	}
	l.Catch = l.catches()
	if l.leavesErrorsToLua() {
		l.Catch = ownErrors(l.Profile)
	}
	if l.Backoff {
		first += l.backoffDirectives()
		l.catches500 = slices.Contains(profile.Catch, 500)
		l.Catch = slices.DeleteFunc(l.Catch, func(code int) bool { return code == 500 })
	}
	l.Snippet = first + s.resets(l, "") + keepChallenges(l.own) + nginxconf.Format(own)
	return l
}

// enlargeBuffer leaves the size alone beside raw directives that NGINX refuses if they are smaller than the buffer.
func (l Location) enlargeBuffer() {
	if l.LargeBuffer && l.Free("proxy_busy_buffers_size") && l.Free("proxy_temp_file_write_size") && l.Free("proxy_max_temp_file_size") {
		l.Buffer = model.LargeBufferSize
	}
}

// backoffDirectives lead NGINX's own 500 back to the location. lua/genkan/balancer/attempts.lua says why.
func (l Location) backoffDirectives() string {
	unlessSet := func(name, arguments string) string { // NGINX may refuse a second one
		return when(!nginxconf.Has(l.own, name) && !strings.Contains(l.Root.templateText, name+" "), name+" "+arguments+";\n")
	}
	return fmt.Sprintf("error_page 500 = @%s;\n", l.ID) + unlessSet("recursive_error_pages", "on") +
		when(l.Protocol == model.GRPC, unlessSet("grpc_next_upstream", l.RetryOn))
}

// locationDefaults are what ingress-nginx sets in every location, so that it has no effect at a level above.
var locationDefaults = []string{
	"proxy_cookie_domain off", "proxy_cookie_path off", "proxy_redirect off", "proxy_request_buffering on", "proxy_next_upstream_tries 0",
	"proxy_next_upstream_timeout 0", "proxy_send_timeout 60s", "proxy_read_timeout 60s", "grpc_send_timeout 60s", "grpc_read_timeout 60s",
	"client_body_buffer_size 8k", "port_in_redirect off",
}

// resets returns the directives that keep a location from inheriting what it must not.
func (s *Server) resets(l Location, except string) (text string) {
	inProfile := map[string]bool{
		"proxy_request_buffering": l.StreamBody, "proxy_next_upstream_timeout": l.RetryFor != 0,
		"client_body_buffer_size": l.BodyBuffer != 0 && l.BodyBuffer != 8192, except: true,
	}
	for _, line := range locationDefaults {
		name, _, _ := strings.Cut(line, " ")
		if nginxconf.Has(l.outer, name) && !nginxconf.Has(l.own, name) && !inProfile[name] {
			text += line + ";\n"
		}
	}
	if s.rulesInLua && !nginxconf.Has(l.own, "allow", "deny") {
		text += "allow all;\n"
	}
	return text
}

// cachesByDefaultKey reports whether NGINX would key a cache by the name of the upstream block. All
// routes share that, so one host would get another's pages.
func (l Location) cachesByDefaultKey() bool {
	return nginxconf.Has(slices.Concat(l.own, l.outer), "proxy_cache") && l.Free("proxy_cache_key") && !nginxconf.Mentions(l.own, proxyPass)
}

// checksInAccessPhase reports whether raw directives must come before Genkan's own checks, which
// otherwise run in the rewrite phase. They stay there if anything else runs in the access phase.
func (l Location) checksInAccessPhase() bool {
	all := slices.Concat(l.own, l.outer)
	return (nginxconf.Has(l.own, "real_ip_header", "set_real_ip_from") || nginxconf.Has(all, "limit_req", "limit_conn")) &&
		!nginxconf.Mentions(all, accessPhase) && !l.Root.templateHasAccessPhase
}

// catches leaves a status to a raw error_page where ingress-nginx does: the ConfigMap's pages are
// inherited only by a level with none of its own, and those of the annotation come after the snippet's.
func (l Location) catches() []int {
	global := slices.Compact(slices.Sorted(slices.Values(l.Root.Config.CustomHTTPErrors)))
	servers := l.outer[:len(l.outer)-len(l.Root.snippets.http)]
	if !l.SignIn && slices.Equal(l.Catch, global) && nginxconf.Has(slices.Concat(l.own, servers), "error_page") {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.Catch), func(code int) bool {
		return (code != 401 || !l.SignIn) && slices.ContainsFunc(l.own, func(d nginxconf.Directive) bool {
			return d.Name == "error_page" && slices.Contains(d.Args, strconv.Itoa(code))
		})
	})
}

// HasRawDirectives reports whether a raw snippet runs in the location itself.
func (l Location) HasRawDirectives() bool { return l.own != nil }

// Nameable reports whether the location's raw directives may stand in a named location.
func (l Location) Nameable() bool { return !nginxconf.NeedsPath(l.own) }

// Sets reports whether a snippet in the location has a directive whose name starts so.
func (l Location) Sets(name string) bool {
	return slices.ContainsFunc(l.own, func(d nginxconf.Directive) bool { return strings.HasPrefix(d.Name, name) })
}

// Free reports whether no snippet has this directive, in the location or above it.
func (l Location) Free(name string) bool {
	return !nginxconf.Has(l.own, name) && !nginxconf.Has(l.outer, name)
}

// CGIParams lists the parameters of RFC 3875, and those that PHP expects, that the profile does not set itself.
func (l Location) CGIParams() []string {
	params := []string{
		"GATEWAY_INTERFACE CGI/1.1", "SERVER_SOFTWARE nginx", "SERVER_PROTOCOL $server_protocol", "SERVER_NAME $host",
		"SERVER_ADDR $server_addr", "SERVER_PORT $server_port", "REMOTE_ADDR $remote_addr", "REMOTE_PORT $remote_port",
		"REQUEST_METHOD $request_method", "REQUEST_SCHEME $scheme", "REQUEST_URI $request_uri", "QUERY_STRING $query_string",
		"SCRIPT_NAME $genkan_script_name", "DOCUMENT_URI $document_uri", "DOCUMENT_ROOT $document_root",
		"CONTENT_TYPE $content_type", "CONTENT_LENGTH $content_length", "HTTPS $https if_not_empty",
		"REDIRECT_STATUS 200", `HTTP_PROXY "" if_not_empty`,
	}
	return slices.DeleteFunc(params, func(param string) bool { return slices.Contains(l.Params, strings.Fields(param)[0]) })
}
