package settings

import (
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Clients says how to find a client's address behind a load balancer.
type Clients struct {
	UseForwardedHeaders        bool           `key:"use-forwarded-headers" default:"false" help:"Trust the X-Forwarded headers from the addresses in proxy-real-ip-cidr."`
	EnableRealIP               bool           `key:"enable-real-ip" default:"false" help:"Take the client's address from forwarded-for-header, for requests from proxy-real-ip-cidr, without trusting the other X-Forwarded headers."`
	ForwardedForHeader         string         `key:"forwarded-for-header" default:"X-Forwarded-For" is:"header" help:"The request header in which a load balancer sends the client's address."`
	ForwardedHostHeader        string         `key:"forwarded-host-header" default:"X-Forwarded-Host" is:"header" help:"The request header whose value backends get as X-Original-Forwarded-Host."`
	ProxyRealIPCIDR            value.Ranges   `key:"proxy-real-ip-cidr" default:"0.0.0.0/0" guards:"true" help:"The addresses of your load balancers, which are trusted to report the client's address."`
	UseProxyProtocol           bool           `key:"use-proxy-protocol" default:"false" help:"Expect a PROXY protocol header on the HTTP and HTTPS ports."`
	ProxyProtocolHeaderTimeout value.Duration `key:"proxy-protocol-header-timeout" default:"5s" is:"timeout" help:"How long TLS passthrough and TCP services wait for a PROXY protocol header."`
}

// Balancers returns proxy-real-ip-cidr. The default, 0.0.0.0/0, means every address, so it includes IPv6 here.
func (c *Config) Balancers() []string {
	if _, set := c.Data["proxy-real-ip-cidr"]; !set {
		return model.Everyone
	}
	return c.ProxyRealIPCIDR
}

// Logs shapes the access and error logs.
type Logs struct {
	LogFormatUpstream      string       `key:"log-format-upstream" is:"text" default:"$remote_addr - $remote_user [$time_local] \"$request\" $status $body_bytes_sent \"$http_referer\" \"$http_user_agent\" $request_length $request_time [$proxy_upstream_name] [$proxy_alternative_upstream_name] $upstream_addr $upstream_response_length $upstream_response_time $upstream_status $req_id" help:"The format of the HTTP access log."`
	LogFormatStream        string       `key:"log-format-stream" is:"text" default:"[$remote_addr] [$time_local] $protocol $status $bytes_sent $bytes_received $session_time" help:"The format of the TCP and UDP access log."`
	LogFormatEscapeJSON    bool         `key:"log-format-escape-json" default:"false" help:"Escape the variables in the access logs for JSON."`
	LogFormatEscapeNone    bool         `key:"log-format-escape-none" default:"false" help:"Do not escape the variables in the access logs."`
	DisableAccessLog       bool         `key:"disable-access-log" default:"false" help:"Write no access log, for HTTP or for TCP and UDP."`
	DisableHTTPAccessLog   bool         `key:"disable-http-access-log" default:"false" help:"Write no access log for HTTP."`
	DisableStreamAccessLog bool         `key:"disable-stream-access-log" default:"false" help:"Write no access log for TCP and UDP."`
	AccessLogPath          string       `key:"access-log-path" default:"/var/log/nginx/access.log" help:"The file for the access log. The default path means standard output."`
	HTTPAccessLogPath      string       `key:"http-access-log-path" help:"The file for the HTTP access log, in place of access-log-path."`
	StreamAccessLogPath    string       `key:"stream-access-log-path" help:"The file for the TCP and UDP access log, in place of access-log-path."`
	AccessLogParams        string       `key:"access-log-params" help:"Parameters for NGINX's access_log directive, such as buffer=16k. They replace Genkan's own buffering."`
	SkipAccessLogURLs      []string     `key:"skip-access-log-urls" help:"Request URIs, or ~regexes, to leave out of the access log."`
	ErrorLogPath           string       `key:"error-log-path" default:"/var/log/nginx/error.log" help:"The file for NGINX's error log. The default path means standard error."`
	ErrorLogLevel          string       `key:"error-log-level" default:"notice" is:"log-level" help:"The lowest severity that NGINX's error log shows."`
	EnableSyslog           bool         `key:"enable-syslog" default:"false" help:"Send the HTTP access log and the error log to syslog-host, not to their files."`
	SyslogHost             string       `key:"syslog-host" is:"host" help:"The syslog server for enable-syslog."`
	SyslogPort             int          `key:"syslog-port" default:"514" is:"1..65535" help:"The UDP port of syslog-host."`
	DebugConnections       value.Ranges `key:"debug-connections" help:"Write NGINX's debug log for clients with these addresses."`
}

// TLS is the TLS that clients get.
type TLS struct {
	SSLProtocols        string         `key:"ssl-protocols" default:"TLSv1.2 TLSv1.3" is:"tls-versions" help:"The TLS versions that clients may use."`
	SSLCiphers          string         `key:"ssl-ciphers" is:"ciphers" default:"ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305:DHE-RSA-AES256-GCM-SHA384:DHE-RSA-AES128-GCM-SHA256" help:"The ciphers that clients may use with TLS 1.2 and older."`
	SSLECDHCurve        string         `key:"ssl-ecdh-curve" default:"auto" help:"The elliptic curves for TLS key exchange."`
	SSLDHParam          value.Ref      `key:"ssl-dh-param" help:"A Secret whose dhparam.pem enables the DHE ciphers."`
	SSLSessionCache     bool           `key:"ssl-session-cache" default:"true" help:"Keep TLS sessions in a cache that NGINX's workers share."`
	SSLSessionCacheSize value.Size     `key:"ssl-session-cache-size" default:"10m" help:"The size of the TLS session cache."`
	SSLSessionTimeout   value.Duration `key:"ssl-session-timeout" default:"10m" help:"How long a TLS session can be resumed."`
	SSLSessionTickets   bool           `key:"ssl-session-tickets" default:"false" help:"Let clients resume TLS sessions with session tickets."`
	SSLSessionTicketKey string         `key:"ssl-session-ticket-key" is:"ticket-key" secret:"true" help:"The key for TLS session tickets, so that replicas accept each other's: 48 or 80 bytes in base64."`
	SSLBufferSize       value.Size     `key:"ssl-buffer-size" default:"4k" raised:"13k" help:"The size of the buffer for sending TLS records to a client. Larger records take less CPU time; up to 13k, one fits into TCP's first window."`
	SSLEarlyData        bool           `key:"ssl-early-data" default:"false" help:"Accept TLS 1.3 early data, which can be replayed."`
}

// HTTP holds NGINX's own HTTP settings.
type HTTP struct {
	BindAddress                  []string       `key:"bind-address" is:"addresses" help:"Listen on these IP addresses only. With TCP services, or with reuse-port off, a change takes effect at the next start."`
	DisableIPv6                  bool           `key:"disable-ipv6" default:"false" help:"Do not listen on IPv6."`
	ReusePort                    bool           `key:"reuse-port" default:"true" help:"Give each NGINX worker its own listening socket. A change takes effect at the next start."`
	UseHTTP2                     bool           `key:"use-http2" default:"true" help:"Offer HTTP/2 over TLS."`
	HTTP2MaxConcurrentStreams    int            `key:"http2-max-concurrent-streams" default:"128" is:"1..100000" help:"The most concurrent requests on one HTTP/2 connection."`
	KeepAlive                    value.Duration `key:"keep-alive" default:"75" help:"How long an idle client connection stays open."`
	KeepAliveRequests            int            `key:"keep-alive-requests" default:"1000" help:"The most requests on one client connection."`
	ClientHeaderBufferSize       value.Size     `key:"client-header-buffer-size" default:"1k" help:"The size of the buffer for a request's headers. Larger headers use large-client-header-buffers."`
	LargeClientHeaderBuffers     string         `key:"large-client-header-buffers" default:"4 8k" is:"buffers" help:"The number and size of the buffers for request headers that exceed client-header-buffer-size."`
	ClientHeaderTimeout          value.Duration `key:"client-header-timeout" default:"60" is:"timeout" help:"How long a client may take to send a request's headers."`
	ClientBodyTimeout            value.Duration `key:"client-body-timeout" default:"60" is:"timeout" help:"How long a client may pause while sending a request's body."`
	EnableUnderscoresInHeaders   bool           `key:"enable-underscores-in-headers" default:"false" help:"Pass on request headers whose names contain underscores."`
	IgnoreInvalidHeaders         bool           `key:"ignore-invalid-headers" default:"true" help:"Drop request headers with invalid names."`
	GenerateRequestID            bool           `key:"generate-request-id" default:"true" help:"Generate an X-Request-ID header if the client sent none."`
	ProxyAddOriginalURIHeader    bool           `key:"proxy-add-original-uri-header" default:"false" help:"Send the header X-Original-URI to backends."`
	HideHeaders                  []string       `key:"hide-headers" is:"headers" help:"Headers to remove from backends' responses."`
	ServerTokens                 bool           `key:"server-tokens" default:"false" help:"Send the name and version of NGINX in the Server header."`
	AllowBackendServerHeader     bool           `key:"allow-backend-server-header" default:"false" help:"Pass on the backend's Server header."`
	DefaultType                  string         `key:"default-type" default:"text/html" help:"The Content-Type of responses that set none, such as those of a snippet's return."`
	UpstreamKeepaliveConnections int            `key:"upstream-keepalive-connections" default:"320" is:"0..1000000" help:"The most idle connections to backends that a worker keeps in each connection pool; 0 keeps none."`
	UpstreamKeepaliveRequests    int            `key:"upstream-keepalive-requests" default:"10000" help:"The most requests on one keep-alive connection to a backend."`
	UpstreamKeepaliveTime        value.Duration `key:"upstream-keepalive-time" default:"1h" help:"How long a keep-alive connection to a backend may be reused."`
	UpstreamKeepaliveTimeout     value.Duration `key:"upstream-keepalive-timeout" default:"60" help:"How long an idle keep-alive connection to a backend stays open."`
	GRPCBufferSizeKB             int            `key:"grpc-buffer-size-kb" default:"0" is:"0..1048576" help:"The size of the buffer for gRPC responses, in KiB; 0 keeps NGINX's default."`
	UseGzip                      bool           `key:"use-gzip" default:"false" help:"Compress responses with gzip."`
	GzipLevel                    int            `key:"gzip-level" default:"1" is:"1..9" help:"The gzip compression level."`
	GzipMinLength                value.Size     `key:"gzip-min-length" default:"256" help:"The shortest response that gzip compresses."`
	GzipDisable                  string         `key:"gzip-disable" help:"Do not use gzip for user agents that match this regex."`
	GzipTypes                    []string       `key:"gzip-types" is:"types" default:"application/atom+xml application/javascript application/x-javascript application/json application/rss+xml application/vnd.ms-fontobject application/x-font-ttf application/x-web-app-manifest+json application/xhtml+xml application/xml font/opentype image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component" help:"The content types that gzip compresses, besides text/html."`
	EnableBrotli                 bool           `key:"enable-brotli" default:"false" help:"Compress responses with Brotli."`
	BrotliLevel                  int            `key:"brotli-level" default:"4" is:"0..11" help:"The Brotli compression level."`
	BrotliMinLength              value.Size     `key:"brotli-min-length" default:"20" help:"The shortest response that Brotli compresses."`
	BrotliTypes                  []string       `key:"brotli-types" is:"types" default:"application/xml+rss application/atom+xml application/javascript application/x-javascript application/json application/rss+xml application/vnd.ms-fontobject application/x-font-ttf application/x-web-app-manifest+json application/xhtml+xml application/xml font/opentype image/svg+xml image/x-icon text/css text/javascript text/plain text/x-component" help:"The content types that Brotli compresses, besides text/html."`
	UseGeoIP2                    bool           `key:"use-geoip2" default:"false" help:"Define the $geoip2_ variables from MaxMind's databases."`
	GeoIP2AutoReloadMinutes      int            `key:"geoip2-autoreload-in-minutes" default:"0" help:"How often NGINX checks the GeoIP2 database files for changes, in minutes; 0 means never."`
}

// Streams is for TCP and UDP services and TLS passthrough.
type Streams struct {
	ProxyStreamTimeout             value.Duration `key:"proxy-stream-timeout" default:"600s" is:"timeout" help:"How long a TCP connection or a UDP session may be idle."`
	ProxyStreamResponses           int            `key:"proxy-stream-responses" default:"1" help:"The number of datagrams that a UDP backend is expected to send for each one that it gets."`
	ProxyStreamNextUpstream        bool           `key:"proxy-stream-next-upstream" default:"true" help:"For TCP and UDP services, try another pod when a connection fails."`
	ProxyStreamNextUpstreamTries   int            `key:"proxy-stream-next-upstream-tries" default:"3" help:"The most attempts to reach a pod of a TCP or UDP service; 0 means no limit."`
	ProxyStreamNextUpstreamTimeout value.Duration `key:"proxy-stream-next-upstream-timeout" default:"600s" help:"The time allowed for all attempts to reach a pod of a TCP or UDP service; 0 means no limit."`
}

// Process tunes NGINX itself.
type Process struct {
	WorkerProcesses            string                `key:"worker-processes" default:"auto" is:"workers" help:"The number of NGINX workers; auto follows the CPU limit. Lowering the number can reset the connections that arrive at that moment."`
	WorkerCPUAffinity          string                `key:"worker-cpu-affinity" is:"affinity" help:"Bind NGINX's workers to CPUs: auto, or a CPU mask for each worker."`
	WorkerShutdownTimeout      value.Duration        `key:"worker-shutdown-timeout" default:"240s" help:"How long an old NGINX worker may take to finish its connections, after a reload or at shutdown."`
	MaxWorkerConnections       int                   `key:"max-worker-connections" default:"16384" help:"The most connections of one NGINX worker; 0 means three quarters of max-worker-open-files."`
	MaxWorkerOpenFiles         int                   `key:"max-worker-open-files" default:"0" help:"The most open files of one NGINX worker; 0 means the process's hard limit."`
	EnableMultiAccept          bool                  `key:"enable-multi-accept" default:"true" help:"Let an NGINX worker accept all waiting connections at once."`
	EnableSerialReloads        bool                  `key:"enable-serial-reloads" default:"false" help:"Delay a reload until the old workers from the previous reload have exited."`
	EnableAioWrite             bool                  `key:"enable-aio-write" default:"false" help:"Write buffered responses to disk from a thread. Off by default, unlike in ingress-nginx, because threads make each of a worker's system calls slower."`
	LuaSharedDicts             map[string]value.Size `key:"lua-shared-dicts" help:"Lua shared dicts for your snippets, as NAME: MEGABYTES. The name configuration_data sets the initial size of the dict that holds Genkan's routes, which grows as needed."`
	MapHashBucketSize          int                   `key:"map-hash-bucket-size" default:"64" is:"1..65536" help:"NGINX's map_hash_bucket_size."`
	ProxyHeadersHashBucketSize int                   `key:"proxy-headers-hash-bucket-size" default:"64" is:"1..65536" help:"NGINX's proxy_headers_hash_bucket_size."`
	ProxyHeadersHashMaxSize    int                   `key:"proxy-headers-hash-max-size" default:"512" is:"1..1048576" help:"NGINX's proxy_headers_hash_max_size."`
	VariablesHashBucketSize    int                   `key:"variables-hash-bucket-size" default:"256" is:"1..65536" help:"NGINX's variables_hash_bucket_size."`
	VariablesHashMaxSize       int                   `key:"variables-hash-max-size" default:"2048" is:"1..1048576" help:"NGINX's variables_hash_max_size."`
}

// WAF is ModSecurity for every route.
type WAF struct {
	EnableModSecurity  bool   `key:"enable-modsecurity" default:"false" guards:"true" help:"Pass every route's requests through ModSecurity, unless its Ingress sets the annotation enable-modsecurity to false."`
	EnableCoreRules    bool   `key:"enable-owasp-modsecurity-crs" default:"false" guards:"true" help:"Add the OWASP Core Rule Set wherever ModSecurity is on."`
	ModSecuritySnippet string `key:"modsecurity-snippet" is:"text" guards:"true" help:"ModSecurity directives that replace the base settings. Needs the key enable-modsecurity."`
}

// Snippets are the administrator's own raw NGINX configuration.
type Snippets struct {
	MainSnippet     string `key:"main-snippet" is:"snippet" help:"NGINX directives for the main context of nginx.conf."`
	HTTPSnippet     string `key:"http-snippet" is:"snippet" help:"NGINX directives for the http block."`
	ServerSnippet   string `key:"server-snippet" is:"snippet" help:"NGINX directives for every server block."`
	LocationSnippet string `key:"location-snippet" is:"snippet" help:"NGINX directives for every route's location block."`
	StreamSnippet   string `key:"stream-snippet" is:"snippet" help:"NGINX directives for the stream block."`
}
