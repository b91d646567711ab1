package settings

import (
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Clients says how to find a client's address behind a load balancer.
type Clients struct {
	UseForwardedHeaders        bool           `key:"use-forwarded-headers" default:"false" help:"Believe the X-Forwarded headers of peers in proxy-real-ip-cidr."`
	EnableRealIP               bool           `key:"enable-real-ip" default:"false" help:"Believe only their header with the client's address."`
	ForwardedForHeader         string         `key:"forwarded-for-header" default:"X-Forwarded-For" is:"header" help:"The header with the client's address."`
	ForwardedHostHeader        string         `key:"forwarded-host-header" default:"X-Forwarded-Host" is:"header" help:"The header that backends get as X-Original-Forwarded-Host."`
	ProxyRealIPCIDR            value.Ranges   `key:"proxy-real-ip-cidr" default:"0.0.0.0/0" guards:"true" help:"The addresses of your load balancers."`
	UseProxyProtocol           bool           `key:"use-proxy-protocol" default:"false" help:"Expect a PROXY protocol header on the HTTP and HTTPS ports."`
	ProxyProtocolHeaderTimeout value.Duration `key:"proxy-protocol-header-timeout" default:"5s" is:"timeout" help:"How long TLS passthrough and TCP services wait for that header."`
}

// Balancers returns proxy-real-ip-cidr. Its default is meant as everyone, so IPv6 is added to that.
func (c *Config) Balancers() []string {
	if _, set := c.Data["proxy-real-ip-cidr"]; !set {
		return model.Everyone
	}
	return c.ProxyRealIPCIDR
}

// Logs shapes the access and error logs.
type Logs struct {
	LogFormatUpstream      string       `key:"log-format-upstream" is:"text" default:"$remote_addr - $remote_user [$time_local] \"$request\" $status $body_bytes_sent \"$http_referer\" \"$http_user_agent\" $request_length $request_time [$proxy_upstream_name] [$proxy_alternative_upstream_name] $upstream_addr $upstream_response_length $upstream_response_time $upstream_status $req_id" help:"The access log's format."`
	LogFormatStream        string       `key:"log-format-stream" is:"text" default:"[$remote_addr] [$time_local] $protocol $status $bytes_sent $bytes_received $session_time" help:"The format for TCP and UDP."`
	LogFormatEscapeJSON    bool         `key:"log-format-escape-json" default:"false" help:"Escape variables for JSON."`
	LogFormatEscapeNone    bool         `key:"log-format-escape-none" default:"false" help:"Do not escape variables."`
	DisableAccessLog       bool         `key:"disable-access-log" default:"false" help:"Write no access log."`
	DisableHTTPAccessLog   bool         `key:"disable-http-access-log" default:"false" help:"Write none for HTTP."`
	DisableStreamAccessLog bool         `key:"disable-stream-access-log" default:"false" help:"Write none for TCP and UDP."`
	AccessLogPath          string       `key:"access-log-path" default:"/var/log/nginx/access.log" help:"Where the access log goes. The default means standard output."`
	HTTPAccessLogPath      string       `key:"http-access-log-path" help:"Another place for HTTP."`
	StreamAccessLogPath    string       `key:"stream-access-log-path" help:"Another place for TCP and UDP."`
	AccessLogParams        string       `key:"access-log-params" help:"Parameters of access_log, in place of Genkan's buffering."`
	SkipAccessLogURLs      []string     `key:"skip-access-log-urls" help:"Request URIs, or ~regexes, to leave out."`
	ErrorLogPath           string       `key:"error-log-path" default:"/var/log/nginx/error.log" help:"Where the error log goes. The default means standard error."`
	ErrorLogLevel          string       `key:"error-log-level" default:"notice" is:"log-level" help:"The least level that it shows."`
	EnableSyslog           bool         `key:"enable-syslog" default:"false" help:"Send both HTTP logs to syslog instead."`
	SyslogHost             string       `key:"syslog-host" is:"host" help:"The syslog server."`
	SyslogPort             int          `key:"syslog-port" default:"514" is:"1..65535" help:"Its UDP port."`
	DebugConnections       value.Ranges `key:"debug-connections" help:"Write a debug log for these clients."`
}

// TLS is the TLS that clients get.
type TLS struct {
	SSLProtocols        string         `key:"ssl-protocols" default:"TLSv1.2 TLSv1.3" is:"tls-versions" help:"The versions on offer."`
	SSLCiphers          string         `key:"ssl-ciphers" is:"ciphers" default:"ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305:DHE-RSA-AES256-GCM-SHA384:DHE-RSA-AES128-GCM-SHA256" help:"The ciphers up to TLS 1.2."`
	SSLECDHCurve        string         `key:"ssl-ecdh-curve" default:"auto" help:"The curves for key exchange."`
	SSLDHParam          value.Ref      `key:"ssl-dh-param" help:"A Secret whose dhparam.pem enables the DHE ciphers."`
	SSLSessionCache     bool           `key:"ssl-session-cache" default:"true" help:"Share sessions between workers."`
	SSLSessionCacheSize value.Size     `key:"ssl-session-cache-size" default:"10m" help:"The size of that cache."`
	SSLSessionTimeout   value.Duration `key:"ssl-session-timeout" default:"10m" help:"How long a session can be resumed."`
	SSLSessionTickets   bool           `key:"ssl-session-tickets" default:"false" help:"Resume sessions from tickets."`
	SSLSessionTicketKey string         `key:"ssl-session-ticket-key" is:"ticket-key" secret:"true" help:"48 or 80 bytes in base64, to share tickets between replicas."`
	SSLBufferSize       value.Size     `key:"ssl-buffer-size" default:"4k" help:"The size of a TLS record."`
	SSLEarlyData        bool           `key:"ssl-early-data" default:"false" help:"Accept TLS 1.3 early data, which can be replayed."`
}

// HTTP holds NGINX's own HTTP settings.
type HTTP struct {
	BindAddress                  []string       `key:"bind-address" is:"addresses" help:"Listen on these addresses only. With TCP services, or with reuse-port off, a change takes effect at the next start."`
	DisableIPv6                  bool           `key:"disable-ipv6" default:"false" help:"Do not listen on IPv6."`
	ReusePort                    bool           `key:"reuse-port" default:"true" help:"Give each worker its own listening socket. Takes effect at the next start."`
	UseHTTP2                     bool           `key:"use-http2" default:"true" help:"Offer HTTP/2 over TLS."`
	HTTP2MaxConcurrentStreams    int            `key:"http2-max-concurrent-streams" default:"128" is:"1..100000" help:"Requests at once on one HTTP/2 connection."`
	KeepAlive                    value.Duration `key:"keep-alive" default:"75" help:"How long an idle client connection stays open."`
	KeepAliveRequests            int            `key:"keep-alive-requests" default:"1000" help:"Requests on one client connection."`
	ClientHeaderBufferSize       value.Size     `key:"client-header-buffer-size" default:"1k" help:"The first buffer for a request's headers."`
	LargeClientHeaderBuffers     string         `key:"large-client-header-buffers" default:"4 8k" is:"buffers" help:"The number and size of the further ones."`
	ClientHeaderTimeout          value.Duration `key:"client-header-timeout" default:"60" is:"timeout" help:"The time for a client to send its headers."`
	ClientBodyTimeout            value.Duration `key:"client-body-timeout" default:"60" is:"timeout" help:"The longest pause in a request's body."`
	EnableUnderscoresInHeaders   bool           `key:"enable-underscores-in-headers" default:"false" help:"Pass on headers with underscores."`
	IgnoreInvalidHeaders         bool           `key:"ignore-invalid-headers" default:"true" help:"Drop headers with invalid names."`
	GenerateRequestID            bool           `key:"generate-request-id" default:"true" help:"Make an X-Request-ID where the client sent none."`
	ProxyAddOriginalURIHeader    bool           `key:"proxy-add-original-uri-header" default:"false" help:"Send X-Original-URI to backends."`
	HideHeaders                  []string       `key:"hide-headers" is:"headers" help:"Backends' headers that clients do not get."`
	ServerTokens                 bool           `key:"server-tokens" default:"false" help:"Name NGINX and its version in the Server header."`
	AllowBackendServerHeader     bool           `key:"allow-backend-server-header" default:"false" help:"Pass on the backend's Server header."`
	DefaultType                  string         `key:"default-type" default:"text/html" help:"The content type of a snippet's answers."`
	UpstreamKeepaliveConnections int            `key:"upstream-keepalive-connections" default:"320" is:"0..1000000" help:"Idle connections to backends, for each worker and pool; 0 keeps none."`
	UpstreamKeepaliveRequests    int            `key:"upstream-keepalive-requests" default:"10000" help:"Requests on one such connection."`
	UpstreamKeepaliveTime        value.Duration `key:"upstream-keepalive-time" default:"1h" help:"Its longest life."`
	UpstreamKeepaliveTimeout     value.Duration `key:"upstream-keepalive-timeout" default:"60" help:"How long it may be idle."`
	GRPCBufferSizeKB             int            `key:"grpc-buffer-size-kb" default:"0" is:"0..1048576" help:"The buffer for gRPC responses, in KiB; 0 is NGINX's default."`
	UseGzip                      bool           `key:"use-gzip" default:"false" help:"Compress responses with gzip."`
	GzipLevel                    int            `key:"gzip-level" default:"1" is:"1..9" help:"Its level."`
	GzipMinLength                value.Size     `key:"gzip-min-length" default:"256" help:"The shortest response that it compresses."`
	GzipDisable                  string         `key:"gzip-disable" help:"A regex of user agents that get no gzip."`
	GzipTypes                    []string       `key:"gzip-types" is:"types" default:"application/atom+xml application/javascript application/x-javascript application/json application/rss+xml application/vnd.ms-fontobject application/x-font-ttf application/x-web-app-manifest+json application/xhtml+xml application/xml font/opentype image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component" help:"The types that it compresses, besides text/html."`
	EnableBrotli                 bool           `key:"enable-brotli" default:"false" help:"Compress responses with Brotli."`
	BrotliLevel                  int            `key:"brotli-level" default:"4" is:"0..11" help:"Its level."`
	BrotliMinLength              value.Size     `key:"brotli-min-length" default:"20" help:"The shortest response that it compresses."`
	BrotliTypes                  []string       `key:"brotli-types" is:"types" default:"application/xml+rss application/atom+xml application/javascript application/x-javascript application/json application/rss+xml application/vnd.ms-fontobject application/x-font-ttf application/x-web-app-manifest+json application/xhtml+xml application/xml font/opentype image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component" help:"The types that it compresses, besides text/html."`
	UseGeoIP2                    bool           `key:"use-geoip2" default:"false" help:"Define the $geoip2_ variables from MaxMind's databases."`
	GeoIP2AutoReloadMinutes      int            `key:"geoip2-autoreload-in-minutes" default:"0" help:"How often to look for newer databases; 0 is never."`
}

// Streams is for TCP and UDP services and TLS passthrough.
type Streams struct {
	ProxyStreamTimeout             value.Duration `key:"proxy-stream-timeout" default:"600s" is:"timeout" help:"How long a connection may be idle."`
	ProxyStreamResponses           int            `key:"proxy-stream-responses" default:"1" help:"The datagrams expected in answer to one."`
	ProxyStreamNextUpstream        bool           `key:"proxy-stream-next-upstream" default:"true" help:"Try another pod when one refuses."`
	ProxyStreamNextUpstreamTries   int            `key:"proxy-stream-next-upstream-tries" default:"3" help:"The most attempts; 0 is no limit."`
	ProxyStreamNextUpstreamTimeout value.Duration `key:"proxy-stream-next-upstream-timeout" default:"600s" help:"The time for all attempts; 0 is no limit."`
}

// Process tunes NGINX itself.
type Process struct {
	WorkerProcesses            string                `key:"worker-processes" default:"auto" is:"workers" help:"The number of workers; auto follows the CPU limit. Lowering it can reset the connections that arrive at that moment."`
	WorkerCPUAffinity          string                `key:"worker-cpu-affinity" is:"affinity" help:"Bind workers to CPUs: auto, or a mask for each."`
	WorkerShutdownTimeout      value.Duration        `key:"worker-shutdown-timeout" default:"240s" help:"How long a replaced worker may finish its connections."`
	MaxWorkerConnections       int                   `key:"max-worker-connections" default:"16384" help:"Connections for each worker; 0 is three quarters of its open files."`
	MaxWorkerOpenFiles         int                   `key:"max-worker-open-files" default:"0" help:"Open files for each worker; 0 is the process's hard limit."`
	EnableMultiAccept          bool                  `key:"enable-multi-accept" default:"true" help:"Accept all waiting connections at once."`
	EnableSerialReloads        bool                  `key:"enable-serial-reloads" default:"false" help:"Put a reload off until the workers of the last one have ended."`
	EnableAioWrite             bool                  `key:"enable-aio-write" default:"false" help:"Write buffered responses to disk from a thread. It is off, unlike in ingress-nginx, as a worker with threads pays more for every system call."`
	LuaSharedDicts             map[string]value.Size `key:"lua-shared-dicts" help:"Shared dicts for your snippets, as NAME: MEGABYTES. configuration_data is the first size of Genkan's own, which grows by itself."`
	MapHashBucketSize          int                   `key:"map-hash-bucket-size" default:"64" is:"1..65536" help:"NGINX's map_hash_bucket_size."`
	ProxyHeadersHashBucketSize int                   `key:"proxy-headers-hash-bucket-size" default:"64" is:"1..65536" help:"NGINX's proxy_headers_hash_bucket_size."`
	ProxyHeadersHashMaxSize    int                   `key:"proxy-headers-hash-max-size" default:"512" is:"1..1048576" help:"NGINX's proxy_headers_hash_max_size."`
	VariablesHashBucketSize    int                   `key:"variables-hash-bucket-size" default:"256" is:"1..65536" help:"NGINX's variables_hash_bucket_size."`
	VariablesHashMaxSize       int                   `key:"variables-hash-max-size" default:"2048" is:"1..1048576" help:"NGINX's variables_hash_max_size."`
}

// WAF is ModSecurity for every route.
type WAF struct {
	EnableModSecurity  bool   `key:"enable-modsecurity" default:"false" guards:"true" help:"Pass every route's requests through ModSecurity, unless its annotation says no."`
	EnableCoreRules    bool   `key:"enable-owasp-modsecurity-crs" default:"false" guards:"true" help:"Add the OWASP Core Rule Set wherever ModSecurity is on."`
	ModSecuritySnippet string `key:"modsecurity-snippet" is:"text" guards:"true" help:"With enable-modsecurity, directives in place of the base settings."`
}

// Snippets are the administrator's own raw NGINX configuration.
type Snippets struct {
	MainSnippet     string `key:"main-snippet" is:"snippet" help:"Directives for the main context."`
	HTTPSnippet     string `key:"http-snippet" is:"snippet" help:"Directives for the http block."`
	ServerSnippet   string `key:"server-snippet" is:"snippet" help:"Directives for every server block."`
	LocationSnippet string `key:"location-snippet" is:"snippet" help:"Directives for every route's location."`
	StreamSnippet   string `key:"stream-snippet" is:"snippet" help:"Directives for the stream block."`
}
