package settings

// State says whether a name of ingress-nginx does anything here.
type State string

// The states.
const (
	Works       State = "works"
	NotNeeded   State = "not needed"
	Unsupported State = "unsupported"
)

// inert is a group of names that are accepted and have no effect.
type inert struct {
	state State
	why   string
	names string
}

var inertKeys = []inert{
	{NotNeeded, "Hosts are looked up in Lua, not in NGINX's table of server names.", "server-name-hash-bucket-size server-name-hash-max-size"},
	{NotNeeded, "Genkan combines the PROXY protocol with forwarded headers without a header of its own.", "forwarded-for-proxy-protocol-header"},
	{NotNeeded, "NGINX replaced it with large-client-header-buffers.", "http2-max-field-size http2-max-header-size"},
	{NotNeeded, "NGINX replaced it with keep-alive-requests.", "http2-max-requests"},
	{NotNeeded, "ingress-nginx accepts it and ignores it too; use the annotation.", "app-root upstream-hash-by upstream-hash-by-subset upstream-hash-by-subset-size"},
	{Unsupported, "Calls to auth services are made from Lua, and have no line in the access log.", "enable-auth-access-log"},
	{Unsupported, "ingress-nginx no longer counts in memcached; set global-rate-limit-redis-url.", `
		global-rate-limit-memcached-host global-rate-limit-memcached-port global-rate-limit-memcached-connect-timeout
		global-rate-limit-memcached-max-idle-timeout global-rate-limit-memcached-pool-size`},
	{Unsupported, "ingress-nginx dropped the legacy GeoIP databases; set use-geoip2.", "use-geoip"},
	{Unsupported, "ingress-nginx dropped Jaeger's own protocol; Jaeger takes OTLP, so set enable-opentelemetry.", `
		jaeger-baggage-header jaeger-collector-host jaeger-collector-port jaeger-debug-header jaeger-endpoint
		jaeger-propagation-format jaeger-sampler-host jaeger-sampler-param jaeger-sampler-port jaeger-sampler-type
		jaeger-service-name jaeger-trace-baggage-header-prefix jaeger-trace-context-header-name`},
}

var inertFlags = []inert{
	{NotNeeded, "Genkan parses the text of an Ingress and does not copy it into nginx.conf, so there is no injection to search for.", "deep-inspect"},
	{NotNeeded, "Annotations are always parsed, and never copied into nginx.conf.", "enable-annotation-validation"},
	{NotNeeded, "The admission webhook always compiles only the hosts that an Ingress names.", "disable-full-test"},
	{NotNeeded, "Genkan retries sending a change to NGINX until it succeeds.", "dynamic-configuration-retries"},
	{NotNeeded, "NGINX answers the default 404 directly, with no internal server on another port.", "default-server-port"},
	{NotNeeded, "Genkan and NGINX talk over Unix sockets.", "internal-logger-address ssl-passthrough-proxy-port stream-port"},
	{NotNeeded, "Metrics are added up in NGINX's workers, not sent request by request.", "monitor-max-batch-size"},
	{NotNeeded, "Genkan's watches miss no change, and list the objects again by themselves when needed.", "sync-period"},
}
