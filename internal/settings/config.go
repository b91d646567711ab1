// Package settings declares what an operator may set: the ConfigMap's keys and the
// flags. Each is one tagged field, from which its parser and its line in the
// reference come.
package settings

import (
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Config is the ConfigMap. Each key is a field with these tags:
//
//	key, default, help  the name, the default as a user would write it, and the line in the reference
//	raised              what applies in place of the default, which is ingress-nginx's
//	is                  a syntax from syntax.go, or a range of numbers such as 1..9
//	guards              the key turns requests away, so a bad value must not fall back to the default
//	secret              the value never appears in a message
//	own                 ingress-nginx does not have the key
type Config struct {
	RouteDefaults `group:"Defaults for routes"`
	Tenancy       `group:"What Ingresses may do"`
	GlobalAuth    `group:"Authentication for every route"`
	SharedLimits  `group:"Rate limits across replicas"`
	Tracing       `group:"Tracing"`
	Requests      `group:"Every request"`
	Clients       `group:"Client addresses" reloads:"true"`
	Logs          `group:"Logs" reloads:"true"`
	TLS           `group:"TLS" reloads:"true"`
	HTTP          `group:"HTTP" reloads:"true"`
	Streams       `group:"TCP and UDP" reloads:"true"`
	Process       `group:"The NGINX process" reloads:"true"`
	WAF           `group:"The web application firewall" reloads:"true"`
	Snippets      `group:"Snippets" reloads:"true"`

	// Data holds the keys that are in force, as written.
	Data map[string]string
	// BrokenGuard names a key that protects routes and has had no good value since the start.
	BrokenGuard string
}

// Unguarded is BrokenGuard under the name that templates know.
func (c *Config) Unguarded() string { return c.BrokenGuard }

// RouteDefaults apply where an Ingress lacks the annotation of the same name. A key with no help takes the annotation's.
type RouteDefaults struct {
	ProxyBodySize               value.Size     `key:"proxy-body-size" default:"1m"`
	ClientBodyBufferSize        value.Size     `key:"client-body-buffer-size" default:"8k"`
	ProxyConnectTimeout         value.Duration `key:"proxy-connect-timeout" default:"5" is:"timeout"`
	ProxyReadTimeout            value.Duration `key:"proxy-read-timeout" default:"60" is:"timeout"`
	ProxySendTimeout            value.Duration `key:"proxy-send-timeout" default:"60" is:"timeout"`
	ProxyBuffering              bool           `key:"proxy-buffering" default:"off"`
	ProxyRequestBuffering       bool           `key:"proxy-request-buffering" default:"on"`
	ProxyBufferSize             value.Size     `key:"proxy-buffer-size" default:"4k"`
	ProxyBuffersNumber          int            `key:"proxy-buffers-number" default:"4" is:"1..65536"`
	ProxyBusyBuffersSize        value.Size     `key:"proxy-busy-buffers-size"`
	ProxyMaxTempFileSize        value.Size     `key:"proxy-max-temp-file-size" default:"1024m"`
	ProxyHTTPVersion            string         `key:"proxy-http-version" default:"1.1" is:"http-version"`
	ProxyNextUpstream           string         `key:"proxy-next-upstream" default:"error timeout" is:"retry-conditions"`
	ProxyNextUpstreamTimeout    value.Duration `key:"proxy-next-upstream-timeout" default:"0"`
	ProxyNextUpstreamTries      int            `key:"proxy-next-upstream-tries" default:"3" is:"0..1000"`
	ProxyCookieDomain           []string       `key:"proxy-cookie-domain" default:"off" is:"pair"`
	ProxyCookiePath             []string       `key:"proxy-cookie-path" default:"off" is:"pair"`
	ProxyRedirectFrom           string         `key:"proxy-redirect-from" default:"off"`
	ProxyRedirectTo             string         `key:"proxy-redirect-to" default:"off"`
	SSLRedirect                 bool           `key:"ssl-redirect" default:"true"`
	ForceSSLRedirect            bool           `key:"force-ssl-redirect" default:"false"`
	PreserveTrailingSlash       bool           `key:"preserve-trailing-slash" default:"false"`
	UsePortInRedirects          bool           `key:"use-port-in-redirects" default:"false"`
	RelativeRedirects           bool           `key:"relative-redirects" default:"false"`
	WhitelistSourceRange        value.Ranges   `key:"whitelist-source-range" guards:"true"`
	DenylistSourceRange         value.Ranges   `key:"denylist-source-range" guards:"true"`
	LimitRate                   int            `key:"limit-rate" default:"0"`
	LimitRateAfter              int            `key:"limit-rate-after" default:"0"`
	LoadBalance                 string         `key:"load-balance" default:"round_robin" is:"algorithm"`
	ServiceUpstream             bool           `key:"service-upstream" default:"false"`
	CustomHTTPErrors            []int          `key:"custom-http-errors"`
	DisableProxyInterceptErrors bool           `key:"disable-proxy-intercept-errors" default:"false"`
	RetryNonIdempotent          bool           `key:"retry-non-idempotent" default:"false" help:"Retry POST, LOCK and PATCH requests on another pod even if they were already sent to one."`
	ProxySSLLocationOnly        bool           `key:"proxy-ssl-location-only" default:"false" help:"Apply an Ingress's proxy-ssl annotations only to its own paths, not to the other Ingresses of its host."`
	NoTLSRedirectLocations      []string       `key:"no-tls-redirect-locations" default:"/.well-known/acme-challenge" help:"Ingress paths with one of these prefixes are never redirected to HTTPS."`
	NoAuthLocations             []string       `key:"no-auth-locations" default:"/.well-known/acme-challenge" help:"Ingress paths with one of these prefixes skip basic and external authentication."`
	LogDefaultBackend           bool           `key:"enable-access-log-for-default-backend" default:"false" help:"Log the requests that match no host."`
}

// Tenancy limits what the authors of Ingresses may do.
type Tenancy struct {
	AllowSnippetAnnotations bool       `key:"allow-snippet-annotations" default:"false" help:"Run all snippet annotations. Those that Genkan cannot compile go into nginx.conf as written. Needs annotations-risk-level: Critical."`
	AllowSafeSnippets       bool       `key:"allow-safe-snippets" default:"false" own:"true" help:"Run the snippet annotations that Genkan can compile, whatever annotations-risk-level is, and refuse the rest."`
	AnnotationsRiskLevel    string     `key:"annotations-risk-level" default:"High" is:"risk" guards:"true" help:"The highest risk that an annotation may have. An Ingress with a riskier one answers 503."`
	WordBlocklist           []string   `key:"annotation-value-word-blocklist" help:"An Ingress with one of these words in an annotation's value answers 503."`
	AllowCrossNamespace     bool       `key:"allow-cross-namespace-resources" default:"false" help:"Let annotations name Secrets and ConfigMaps of other namespaces."`
	AllowedResponseHeaders  []string   `key:"global-allowed-response-headers" is:"headers" help:"The response headers that the annotation custom-headers may set."`
	StrictValidatePathType  bool       `key:"strict-validate-path-type" default:"true" help:"Make the admission webhook refuse Exact and Prefix paths that look like regexes."`
	AllowLocalAddresses     bool       `key:"allow-local-addresses" default:"false" own:"true" help:"Let ExternalName Services, auth-url and mirror-target lead to loopback and link-local addresses."`
	MaxBufferSize           value.Size `key:"max-buffer-size" default:"1m" own:"true" help:"The largest buffer that an annotation may ask for. A larger value is reduced to this size."`
	StrictPaths             bool       `key:"strict-paths" default:"false" own:"true" help:"Keep one Ingress's regex paths from turning the paths of its host's other Ingresses into regexes."`
	HostOwnership           bool       `key:"host-ownership" default:"false" guards:"true" own:"true" help:"Reserve each host for the namespace of its oldest Ingress. That namespace can let others in with genkan.io/share-host-with."`
}

// GlobalAuth protects the routes that have no auth-url of their own.
type GlobalAuth struct {
	GlobalAuthURL             string   `key:"global-auth-url" is:"url" guards:"true" help:"The URL of an auth service that is asked about the requests of every route with no auth-url annotation."`
	GlobalAuthMethod          string   `key:"global-auth-method" is:"method" help:"The HTTP method of the call to global-auth-url."`
	GlobalAuthSignin          string   `key:"global-auth-signin" is:"link" help:"The URL to which a client is redirected when global-auth-url answers 401."`
	GlobalAuthRedirectParam   string   `key:"global-auth-signin-redirect-param" default:"rd" is:"token" help:"The query parameter that carries the original URL to global-auth-signin."`
	GlobalAuthResponseHeaders []string `key:"global-auth-response-headers" is:"headers" guards:"true" help:"The headers of global-auth-url's answer that are passed to the backend."`
	GlobalAuthRequestRedirect string   `key:"global-auth-request-redirect" is:"template" help:"The value of the X-Auth-Request-Redirect header that global-auth-url gets."`
	GlobalAuthSnippet         string   `key:"global-auth-snippet" is:"snippet" guards:"true" help:"NGINX directives for the call to global-auth-url."`
	GlobalAuthCacheKey        string   `key:"global-auth-cache-key" is:"template" help:"Cache the answers of global-auth-url under this key, such as $http_authorization."`
	GlobalAuthCacheDuration   string   `key:"global-auth-cache-duration" default:"200 202 401 5m" is:"cache-times" help:"Which answers of global-auth-url are cached, by status code, and for how long. Needs global-auth-cache-key."`
	GlobalAuthAlwaysSetCookie bool     `key:"global-auth-always-set-cookie" default:"false" help:"Send the cookies that global-auth-url sets to the client, whatever the response's status."`
}

// SharedLimits says where replicas count requests together.
type SharedLimits struct {
	GlobalRateLimitRedisURL   string         `key:"global-rate-limit-redis-url" is:"redis-url" secret:"true" own:"true" help:"The Redis or Valkey server in which replicas count for genkan.io/global-rate-limit, as redis://HOST:6379/0 or rediss://. A password may come from the environment variable GENKAN_REDIS_PASSWORD."`
	GlobalRateLimitTimeout    value.Duration `key:"global-rate-limit-timeout" default:"100ms" is:"timeout" own:"true" help:"How long a request under a global rate limit waits for Redis."`
	GlobalRateLimitStatusCode int            `key:"global-rate-limit-status-code" default:"429" is:"400..599" help:"The status code for a request that exceeds a global rate limit."`
}

// Requests holds what Lua applies to every request.
type Requests struct {
	HSTS                    bool            `key:"hsts" default:"true" help:"Send the Strict-Transport-Security (HSTS) header over HTTPS."`
	HSTSMaxAge              value.Duration  `key:"hsts-max-age" default:"31536000" help:"How long browsers remember the Strict-Transport-Security header."`
	HSTSIncludeSubdomains   bool            `key:"hsts-include-subdomains" default:"true" help:"Add includeSubDomains to the Strict-Transport-Security header."`
	HSTSPreload             bool            `key:"hsts-preload" default:"false" help:"Add preload to the Strict-Transport-Security header, for browsers' preload lists."`
	HTTPRedirectCode        string          `key:"http-redirect-code" default:"308" is:"redirect-code" help:"The status code of redirects to HTTPS, and of from-to-www-redirect."`
	AddHeaders              value.Ref       `key:"add-headers" help:"A ConfigMap of headers to add to every response."`
	ProxySetHeaders         value.Ref       `key:"proxy-set-headers" help:"A ConfigMap of headers to set on every request to a backend."`
	BlockCIDRs              value.Ranges    `key:"block-cidrs" guards:"true" help:"Answer 403 to clients with these addresses."`
	BlockUserAgents         []model.Pattern `key:"block-user-agents" guards:"true" help:"Answer 403 if the User-Agent header matches one of these: a whole value, a ~regex or a case-insensitive ~*regex."`
	BlockReferers           []model.Pattern `key:"block-referers" guards:"true" help:"Answer 403 if the Referer header matches one of these: a whole value, a ~regex or a case-insensitive ~*regex."`
	StatusIPv4Clients       value.Ranges    `key:"nginx-status-ipv4-whitelist" default:"127.0.0.1" help:"The IPv4 clients that may read /nginx_status on the default host."`
	StatusIPv6Clients       value.Ranges    `key:"nginx-status-ipv6-whitelist" default:"::1" help:"The IPv6 clients that may read /nginx_status on the default host."`
	LimitKey                string          `key:"limit-conn-zone-variable" default:"$binary_remote_addr" is:"template" help:"The NGINX variable that identifies a client for limit-connections, limit-rps and limit-rpm."`
	LimitReqStatusCode      int             `key:"limit-req-status-code" default:"503" is:"400..599" help:"The status code for a request that exceeds limit-rps or limit-rpm."`
	LimitConnStatusCode     int             `key:"limit-conn-status-code" default:"503" is:"400..599" help:"The status code for a request that exceeds limit-connections."`
	SSLRejectHandshake      bool            `key:"ssl-reject-handshake" default:"false" help:"Refuse TLS handshakes for unknown hosts."`
	EnableOCSP              bool            `key:"enable-ocsp" default:"false" help:"Staple OCSP responses, which the controller fetches in the background."`
	DisableIPv6DNS          bool            `key:"disable-ipv6-dns" default:"false" help:"Resolve DNS names to IPv4 addresses only."`
	ComputeFullForwardedFor bool            `key:"compute-full-forwarded-for" default:"false" help:"With use-forwarded-headers, append to X-Forwarded-For rather than replace it."`
}

// HeaderBuffers returns the two numbers of large-client-header-buffers. A header must fit into one buffer.
func (c *Config) HeaderBuffers() (count, size int64) {
	buffers := strings.Fields(c.LargeClientHeaderBuffers) // both were checked as the ConfigMap was parsed
	count, _ = strconv.ParseInt(buffers[0], 10, 32)
	parsed, _ := value.ParseSize(buffers[1])
	return count, int64(parsed)
}
