package nginx

import (
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/settings"
)

var (
	requestHeader  = regexp.MustCompile(`\$http_\w+`)
	changesHeaders = regexp.MustCompile(`_input_headers$|\b(?:set|clear)_header\(`)
	proxyHost      = regexp.MustCompile(`(?i)\bproxy_host\b`)
	proxyPass      = regexp.MustCompile(`\bproxy_pass\b`)
	accessPhase    = regexp.MustCompile(`\b(?:access_by_lua|satisfy\b|include\b)`)
	authHeader     = regexp.MustCompile(`(?i)\bauthHeader\d{1,3}\b`)
	setMisc        = regexp.MustCompile(`^set_(?:(?:un)?escape_uri|if_empty|quote_\w+|hashed_upstream|(?:en|de)code_\w+|sha1|md5|hmac_\w+|` +
		`random|secure_random_\w+|rotate|local_today|formatted_\w+|base32_\w+|misc_base32_padding)$`)
)

// snippets is what the raw snippets of a plan ask of the rest of nginx.conf.
type snippets struct {
	// http, server and location are the ConfigMap's.
	http, server, location []nginxconf.Directive
	// outerReadsProxyHost says that every route must set $proxy_host.
	outerReadsProxyHost bool
	// names holds the name of every raw directive, and authHeaders the variables such as $authHeader0 that they read.
	names       map[string]bool
	authHeaders []string
}

// withoutNestedLocations drops a location-snippet that holds locations, which no named location can.
// The compiler has made it part of each Ingress's configuration-snippet.
func withoutNestedLocations(config *settings.Config) *settings.Config {
	changed := *config
	if nginxconf.NeedsPath(directives(config.LocationSnippet)) {
		changed.LocationSnippet = ""
	}
	return &changed
}

func readSnippets(plan *Plan, config *settings.Config) snippets {
	s := snippets{http: directives(config.HTTPSnippet), server: directives(config.ServerSnippet), location: directives(config.LocationSnippet), names: map[string]bool{}}
	s.outerReadsProxyHost = proxyHost.MatchString(config.LogFormatUpstream + " " + config.HTTPSnippet + " " + config.ServerSnippet)
	texts := []string{config.HTTPSnippet, config.ServerSnippet, config.LocationSnippet}
	for _, profile := range plan.Profiles {
		texts = append(texts, profile.Snippet)
	}
	for _, server := range plan.Servers {
		texts = append(texts, server.Snippet)
	}
	for _, text := range texts {
		for d := range nginxconf.All(directives(text)) {
			s.names[d.Name] = true
		}
	}
	all := strings.Join(append(texts, config.LogFormatUpstream), " ")
	s.authHeaders = slices.Compact(slices.Sorted(slices.Values(authHeader.FindAllString(strings.ToLower(all), -1))))
	return s
}

// keepChallenges repeats the template's add_header lines on a level whose raw add_header would hide them.
func keepChallenges(raw []nginxconf.Directive) string {
	return when(nginxconf.Has(raw, "add_header"),
		"add_header WWW-Authenticate ${genkan_challenge_2} always;\nadd_header WWW-Authenticate ${genkan_challenge_3} always;\n")
}

// pinRequestHeaders has NGINX read the $http_* variables of raw directives, and so keep their values, before
// Lua replaces headers for the backend. A snippet that changes headers itself must see its own changes.
func pinRequestHeaders(raw []nginxconf.Directive) string {
	names := requestHeader.FindAllString(nginxconf.Format(slices.DeleteFunc(slices.Clone(raw), isLua)), -1)
	if names == nil || nginxconf.Mentions(raw, changesHeaders) {
		return ""
	}
	return "set $genkan_scratch " + strings.Join(slices.Compact(slices.Sorted(slices.Values(names))), "") + ";\n"
}

func isLua(d nginxconf.Directive) bool { return d.Lua != "" }

// HasSnippets reports whether there are any raw directives in the http block.
func (d *Data) HasSnippets() bool { return len(d.snippets.names) > 0 }

// SnippetsNeedSNI reports whether a snippet asks for the name of the server that it proxies to, to send or to verify.
func (d *Data) SnippetsNeedSNI() bool {
	return d.snippets.names["proxy_ssl_server_name"] || d.snippets.names["proxy_ssl_verify"]
}

// UsesSetMisc reports whether a snippet has a directive of the set-misc module.
func (d *Data) UsesSetMisc() bool {
	for name := range d.snippets.names {
		if setMisc.MatchString(name) {
			return true
		}
	}
	return false
}

// HTTPSnippetLacks reports whether there are raw directives, and the http-snippet leaves this one to the template.
func (d *Data) HTTPSnippetLacks(name string) bool {
	return d.HasSnippets() && !nginxconf.Has(d.snippets.http, name)
}
