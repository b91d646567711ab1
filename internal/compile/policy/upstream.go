package policy

import (
	"cmp"
	"math"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// How a backend is spoken to. lua/genkan/balancer applies the timeouts and the tries.
var (
	backendProtocol = annotation.Enum("backend-protocol", annotation.Low, []string{"HTTP", "HTTPS", "GRPC", "GRPCS", "AUTO_HTTP", "FCGI"},
		"The protocol to use with the backend. AUTO_HTTP uses HTTP or HTTPS, as the client did.").Default("HTTP").Reloads(annotation.NewProfile)
	proxyHTTPVersion = annotation.Enum("proxy-http-version", annotation.Low, []string{"1.0", "1.1"}, "The HTTP version of requests to the backend.").Inherits().Reloads(annotation.NewProfile)

	connectTimeout = annotation.Timeout("proxy-connect-timeout", annotation.Low, "How long to wait for a connection to a pod.").Inherits()
	sendTimeout    = annotation.Timeout("proxy-send-timeout", annotation.Low, "The longest pause while sending a request to a pod.").Inherits()
	readTimeout    = annotation.Timeout("proxy-read-timeout", annotation.Low, "The longest pause while reading a response from a pod, also on a WebSocket or a gRPC stream.").Inherits()

	nextUpstream = annotation.New("proxy-next-upstream", "conditions", annotation.Medium, value.ParseRetryConditions,
		"When to retry a request on another pod, written as for NGINX's proxy_next_upstream.").Inherits().Reloads(annotation.NewProfile)
	nextUpstreamTries   = annotation.Int("proxy-next-upstream-tries", annotation.Low, 0, math.MaxInt32, "The most attempts for one request; 0 means one for every pod.").Inherits()
	nextUpstreamTimeout = annotation.Seconds("proxy-next-upstream-timeout", annotation.Low, "The time after which a request is no longer retried on another pod; 0 means no limit.").Inherits().Reloads(annotation.NewProfile)
)

// maxTries keeps one request from hammering a Service.
const maxTries = 100

func init() { register(early, readProtocol, readTimeouts, readRetries) }

func readProtocol(in *Reader) {
	protocol := backendProtocol.Get(in.Reader)
	if in.HTTP2 {
		protocol = cmp.Or(map[string]string{"GRPCS": "GRPCS", "HTTPS": "GRPCS"}[protocol], "GRPC")
	}
	switch protocol {
	case "GRPC", "GRPCS":
		in.profile.Protocol, in.policy.Upstream.Scheme = model.GRPC, strings.ToLower(protocol)
	case "FCGI":
		in.profile.Protocol, in.policy.Upstream.Scheme = model.FCGI, "fastcgi"
	default:
		in.policy.Upstream.Scheme = map[string]string{"HTTPS": "https", "AUTO_HTTP": "auto"}[protocol]
		in.profile.HTTP10 = proxyHTTPVersion.Get(in.Reader) == "1.0"
	}
}

func readTimeouts(in *Reader) {
	connect, send, read := connectTimeout.Get(in.Reader).Milliseconds(), sendTimeout.Get(in.Reader).Milliseconds(), readTimeout.Get(in.Reader).Milliseconds()
	// nginx.conf holds the usual three, and setting others costs a little on each request.
	if upstream := &in.policy.Upstream; connect != 5000 || send != 60000 || read != 60000 {
		upstream.Connect, upstream.Send, upstream.Read = connect, send, read
	}
}

func readRetries(in *Reader) {
	tries := min(nextUpstreamTries.Get(in.Reader), maxTries)
	conditions := nextUpstream.Get(in.Reader)
	limit := nextUpstreamTimeout.Get(in.Reader).Milliseconds()
	if in.Config.RetryNonIdempotent && !strings.Contains(conditions, "non_idempotent") {
		conditions += " non_idempotent"
	}
	if strings.Contains(conditions, "off") {
		tries, conditions, limit = 1, defaultRetryOn, 0
	}
	in.policy.Upstream.Tries = tries
	if in.profile.Protocol != model.HTTP {
		// As in ingress-nginx, the other protocols keep NGINX's own conditions.
		return
	}
	in.profile.RetryOn = conditions
	longestAttempt := cmp.Or(in.policy.Upstream.Connect+in.policy.Upstream.Send+in.policy.Upstream.Read, 125000)
	if tries == 0 || limit < int64(tries-1)*longestAttempt { // a longer limit is never reached, and needs no profile
		in.profile.RetryFor = min(limit, math.MaxInt32)
	}
}
