package check

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// steering lists the variables that the Lua of ingress-nginx reads after a snippet has run, and that Genkan's does not read.
var steering = []struct{ names, steers, instead string }{
	{"force_ssl_redirect ssl_redirect force_no_ssl_redirect preserve_trailing_slash use_port_in_redirects", "the HTTPS redirect", "use the redirect annotations, or return"},
	{"auth_path auth_response_headers auth_keepalive_share_vars", "the call to auth-url", "use the auth annotations"},
	{"tmp_cache_key", "the cache of auth-url's answers", "use auth-cache-key"},
	{"location_path", "the path of metrics and of the affinity cookie", "remove it, or use session-cookie-path"},
	{"namespace ingress_name service_name proxy_alternative_upstream_name", "a label of the metrics", "remove it"},
}

// setEverywhere holds the directives that ingress-nginx writes into every location, and that NGINX takes only once.
var setEverywhere = strings.Fields(`client_max_body_size port_in_redirect proxy_buffer_size proxy_buffering proxy_buffers proxy_connect_timeout
	proxy_http_version proxy_max_temp_file_size proxy_next_upstream_timeout proxy_next_upstream_tries proxy_read_timeout proxy_request_buffering proxy_send_timeout`)

var (
	luaWrite  = regexp.MustCompile(`\bvar(?:\.|\[\s*["'])(\w+)["'\]\s]*=[^=]`)
	readsCORS = regexp.MustCompile(`(?i)(?:\$\{?|\bvar\.)cors\b`)
)

// writtenBy returns the variables that a directive sets, without their $.
func writtenBy(d nginxconf.Directive) (names []string) {
	if sets := d.Name == "set" || strings.HasPrefix(d.Name, "set_"); sets && len(d.Args) > 0 {
		names = append(names, strings.ToLower(strings.TrimPrefix(d.Args[0], "$")))
	}
	for _, m := range luaWrite.FindAllStringSubmatch(d.Lua, -1) {
		names = append(names, strings.ToLower(m[1]))
	}
	return names
}

// snippetDifferences names the lines of a snippet that Genkan takes, and that do not do what they do in ingress-nginx.
func snippetDifferences(field, text string, raw bool) (differences []string) {
	list, _ := nginxconf.Parse(text)
	add := func(format string, args ...any) {
		if message := fmt.Sprintf(format, args...); !slices.Contains(differences, message) {
			differences = append(differences, message)
		}
	}
	differences = tlsDifferences(field, list)
	if field == serverSnippet { // each location of ingress-nginx sets all of these again
		return differences
	}
	for d := range nginxconf.All(list) {
		for _, name := range writtenBy(d) {
			for _, s := range steering {
				if slices.Contains(strings.Fields(s.names), name) {
					add("$%s steers %s in ingress-nginx. Genkan does not read it; %s.", name, s.steers, s.instead)
				}
			}
		}
	}
	for _, d := range list {
		switch {
		case d.Name == "proxy_set_header" && len(d.Args) > 0 && strings.EqualFold(d.Args[0], "host") && !raw:
			add("ingress-nginx sends this Host beside its own, which most servers refuse. Genkan sends only the snippet's.")
		case slices.Contains(setEverywhere, d.Name) && !strings.HasSuffix(field, authSnippet):
			add("ingress-nginx sets %s itself, so that its NGINX refuses the snippet; use the annotation for it.", d.Name)
		}
	}
	return differences
}

// tlsDifferences comes of Genkan's http block, which has a certificate and an SNI from Lua for what a snippet leaves unset.
func tlsDifferences(field string, list []nginxconf.Directive) (differences []string) {
	if strings.HasSuffix(field, authSnippet) { // both controllers send the auth service's name
		return nil
	}
	has := map[string]bool{}
	for d := range nginxconf.All(list) {
		has[d.Name], has[d.Name+" "+strings.Join(d.Args, " ")] = true, true
	}
	for _, module := range []string{"proxy", "grpc"} {
		switch name, sni := module+"_ssl_name", module+"_ssl_server_name"; {
		case has[name] && !has[sni]:
			differences = append(differences, fmt.Sprintf("ingress-nginx sends no SNI without %s. Genkan sends %s as SNI.", sni, name))
		case module == "grpc" && !has[name] && has[module+"_pass"] && (has[sni+" on"] || has[module+"_ssl_verify on"]):
			differences = append(differences, fmt.Sprintf("ingress-nginx takes the name for SNI and verification from %s_pass. Genkan does not; give it with %s.", module, name))
		}
	}
	if has["ssl_certificate"] {
		differences = append(differences, "ssl_certificate does nothing in ingress-nginx. Genkan presents it on a host with no certificate of its own; use spec.tls.")
	}
	return differences
}

// replacesNotFound reports whether a server-snippet has a page for a 404 of NGINX's own, but none for that of a backend.
func replacesNotFound(text string) bool {
	list, _ := nginxconf.Parse(text)
	has := func(name, arg string) bool {
		return slices.ContainsFunc(list, func(d nginxconf.Directive) bool { return d.Name == name && slices.Contains(d.Args, arg) })
	}
	return has("error_page", "404") && !has("proxy_intercept_errors", "on")
}

// runsRaw reports whether a snippet goes into nginx.conf. A configuration-snippet follows its server-snippet there.
func (s *subject) runsRaw(field string) bool {
	return s.has(field, diagnostic.Raw) || field == locationSnippet && s.has(serverSnippet, diagnostic.Raw)
}

func (s *subject) compareSnippets() {
	const notFound = "error_page 404 does not apply to the paths that nothing serves in ingress-nginx, where a backend answers those. In Genkan it does."
	servesRoot := s.Spec.DefaultBackend != nil || slices.ContainsFunc(s.backendUses(), func(u use) bool { return u.path == "/" || u.path == "" })
	if !servesRoot && s.uses(serverSnippet) && replacesNotFound(s.annotation(serverSnippet)) {
		s.differs(serverSnippet, notFound)
	} else if !servesRoot && replacesNotFound(s.config.HTTPSnippet+"\n"+s.config.ServerSnippet) {
		s.differs("", "the ConfigMap's "+notFound)
	}
	for _, field := range []string{locationSnippet, serverSnippet, authSnippet} {
		if !s.uses(field) {
			continue
		}
		for _, difference := range snippetDifferences(field, s.annotation(field), s.runsRaw(field)) {
			s.differs(field, "%s", difference)
		}
	}
	for _, field := range []string{locationSnippet, serverSnippet} {
		if s.enabled("enable-cors") && s.uses(field) && readsCORS.MatchString(s.annotation(field)) {
			s.differs(field, "shares $cors with enable-cors in ingress-nginx. In Genkan it is the snippet's own; test $http_origin yourself.")
		}
	}
}
