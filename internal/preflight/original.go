package preflight

import (
	"regexp"
	"strings"
	"sync"
)

// kind is a kind of name that a snippet may use.
type kind string

const (
	aDirective     kind = "directive"
	aVariable      kind = "variable"
	aCacheZone     kind = "cache zone"
	aLimitZone     kind = "limit zone"
	aLogFormat     kind = "log format"
	anUpstream     kind = "upstream"
	aNamedLocation kind = "location"
	aDict          kind = "shared dict"
	aLuaModule     kind = "Lua module"
	aLuaGlobal     kind = "Lua global"
	aFile          kind = "file"
	aModule        kind = "module"
)

// originalFeature is something that ingress-nginx v1.15.1 gives a snippet. It matters only where the Conf lacks it.
type originalFeature struct {
	kind  kind
	names *regexp.Regexp
	// advice says what to do instead.
	advice string
}

func had(k kind, names, advice string) originalFeature {
	return originalFeature{k, regexp.MustCompile(`^(?:` + strings.Join(strings.Fields(names), "|") + `)$`), advice}
}

// originalFeatures is built on first use, because the controller is the same binary and does not need these regexes.
var originalFeatures = sync.OnceValue(func() []originalFeature {
	return []originalFeature{
		had(aDirective, `auth_digest\w*`, "use basic authentication over HTTPS, or auth-url"),
		had(aDirective, `opentelemetry\w*`, "use the opentelemetry annotations and keys"),
		had(aDirective, `brotli_static`, "remove it"),
		had(aDirective, `js_\w+`, "write it in Lua"),
		had(aDirective, `preread_by_lua\w* lua_add_variable`, "use the TCP and UDP services' ConfigMaps"),

		had(aVariable, `auth_path auth_keepalive_share_vars auth_response_headers target cache_key tmp_cache_key`, "use the auth annotations"),
		had(aVariable, `force_ssl_redirect ssl_redirect force_no_ssl_redirect preserve_trailing_slash use_port_in_redirects redirect_to`, "use the redirect annotations"),
		had(aVariable, `cors`, "test $http_origin yourself"),
		had(aVariable, `block_ua block_ref allowlist_\w{40,} limit_\w{40,}`, "declare your own with map in the ConfigMap's http-snippet"),
		had(aVariable, `forwarded_for_proxy_protocol proxy_protocol_addr_trusted`, "read $remote_addr or $proxy_protocol_addr"),
		had(aVariable, `opentelemetry_\w+`, "read $opentelemetry_trace_id or $opentelemetry_span_id"),
		had(aVariable, `geoip2_\w+`, "set use-geoip2, and name its database in --maxmind-edition-ids"),

		had(aCacheZone, `auth_cache`, "declare a zone of your own with proxy_cache_path in the ConfigMap's http-snippet"),
		had(aLimitZone, `.+_[0-9a-f-]{36}_(?:rps|rpm|conn)`, "declare a zone of your own in the ConfigMap's http-snippet"),
		had(anUpstream, `.+-external-auth-.+`, "name the auth service itself"),
		had(anUpstream, `upstream_balancer`, "use the TCP and UDP services' ConfigMaps"),
		had(aNamedLocation, `@custom_.+_\d{3}`, "use custom-http-errors, or declare the location in server-snippet"),
		had(aNamedLocation, `@[0-9a-f]{40} /_external-auth-.*`, "use auth-url and auth-signin"),
		had(aNamedLocation, `/_mirror-.*`, "use mirror-target"),

		had(aDict, `configuration_data certificate_data certificate_servers balancer_ewma balancer_ewma_last_touched_at balancer_ewma_locks
		ocsp_response_cache luaconfig tcp_udp_configuration_data`, "declare one of your own, under another name, in lua-shared-dicts"),
		had(aLuaGlobal, `lua_ingress configuration balancer monitor certificate`, "do without it"),
		had(aLuaModule, `lua_ingress configuration balancer(?:\.\w+)? monitor certificate util(?:\.\w+)? tcp_udp_\w+ plugins(?:\..+)? ngx\.upstream`, "do without it"),
		had(aLuaModule, `resty\.(?:aes|chash|cookie|dns\.resolver|http|http_connect|http_headers|ipmatcher|lock|md5|memcached|random)
		resty\.(?:redis|roundrobin|sha|sha1|sha224|sha256|sha384|sha512|swrr|upload|balancer\.utils)`,
			"mount the library under /usr/local/share/lua/5.1, or do without it"),

		had(aFile, `/tmp/nginx/.+ /var/log/.+ /opt/modsecurity/.+`, "use a path directly under /tmp, or mount a volume there"),
		had(aFile, `/etc/ingress-controller/(?:ssl|auth|telemetry)/.+ /etc/ingress-controller/tickets\.key`, "use the annotation for its Secret, or mount the Secret"),
		had(aFile, `/etc/ssl/cert\.pem`, "write /etc/ssl/certs/ca-certificates.crt"),
		had(aFile, `/etc/nginx/modules/.+ /modules_mount/.+`, "remove it, as Genkan loads its own modules when they are needed"),
		had(aFile, `/etc/nginx/(?:modsecurity|owasp-modsecurity-crs)/.+`, "use enable-modsecurity and enable-owasp-core-rules"),
		had(aFile, `/usr/local/nginx/html/?`, "leave root out, as Genkan's own has an index.html too, or name a folder that you mount"),
		had(aFile, `/etc/nginx/(?:lua|template)/.+ /etc/nginx/opentracing\.json /usr/local/nginx(?:/.*)? /usr/local/lib/lua/.+`, "mount a file of your own"),
	}
})

// adviceFor returns what to use in place of a name that ingress-nginx has and Genkan lacks.
func adviceFor(k kind, name string) (advice string, found bool) {
	for _, h := range originalFeatures() {
		if h.kind == k && h.names.MatchString(name) {
			return h.advice, true
		}
	}
	return "", false
}
