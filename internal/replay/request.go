package replay

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/accesslog"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// answerer is who wrote the answer to a logged request.
type answerer uint8

const (
	anyone answerer = iota // the format does not say
	proxy
	backend
)

// past is what happened to a logged request.
type past struct {
	// upstream and canary are as NGINX logs them, such as shop-web-80.
	upstream, canary string
	status           int
	by               answerer
	// redirected says that a backend answered, and NGINX then went on to another route.
	redirected bool
	// multiplexed says that the client spoke HTTP/2 or later, which nearly always means HTTPS.
	multiplexed bool
}

// request is one line of the log.
type request struct {
	past
	line int
	// host is empty if the log does not say.
	method, host, target, client string
	// places is where it may have gone. It is nil if NGINX refuses it before routing.
	places *places
}

// reading turns a format's variables into requests.
type reading struct {
	// The slots of the variables that say each thing. The first with a value counts.
	request, method, protocol, requestURI, uri, args, host, client, status slots
	upstream, canary, namespace, service, port, attempts, backendStatus    slots
	length, bodyLength                                                     slots
	scheme, https, passedScheme, forwardedScheme, user, authorization      slots
	// passed holds the slots of what NGINX gets as it is, under the same names.
	passed slots
	// names lists the variables of a question, in order.
	names []string

	// maxHeader is the most bytes that a request may have before its body.
	maxHeader int64
	// mayBeSecure says that a load balancer may have ended TLS for a plain connection.
	mayBeSecure, trustsHeaders bool
	givenScheme                string
}

type slots []int

func (s slots) of(values []string) string {
	for _, slot := range s {
		if values[slot] != "" {
			return values[slot]
		}
	}
	return ""
}

// ofClient matches the variables that say what the client sent or who it is.
var ofClient = regexp.MustCompile(`^(?:http_|cookie_|ssl_|geoip|content_type$|server_protocol$|remote_port$)`)

func newReading(format *accesslog.Format, config *settings.Config, scheme string) (*reading, error) {
	find := func(names ...string) (found slots) {
		for _, name := range names {
			if slot := slices.Index(format.Names, name); slot >= 0 {
				found = append(found, slot)
			}
		}
		return found
	}
	r := &reading{
		request: find("request"), method: find("request_method"), protocol: find("server_protocol"), status: find("status"),
		requestURI: find("request_uri"), uri: find("uri", "document_uri"), args: find("args", "query_string"),
		host: find("host", "http_host", "server_name"), client: find("remote_addr", "the_real_ip", "proxy_protocol_addr"),
		upstream: find("proxy_upstream_name"), canary: find("proxy_alternative_upstream_name"),
		namespace: find("namespace"), service: find("service_name"), port: find("service_port"),
		attempts:      find("upstream_addr", "upstream_status", "upstream_response_time", "upstream_response_length", "upstream_connect_time"),
		backendStatus: find("upstream_status"), length: find("request_length"), bodyLength: find("content_length", "http_content_length"),
		scheme: find("scheme"), https: find("https", "ssl_protocol", "ssl_cipher"), passedScheme: find("pass_access_scheme"),
		forwardedScheme: find("http_x_forwarded_proto"), user: find("remote_user"), authorization: find("http_authorization"),
		names:         strings.Fields("request_method request_uri uri args remote_addr scheme pass_access_scheme remote_user body_at_least body_at_most"),
		trustsHeaders: config.UseForwardedHeaders, mayBeSecure: config.UseForwardedHeaders || config.UseProxyProtocol, givenScheme: scheme,
	}
	if r.status == nil || r.request == nil && (r.method == nil || r.requestURI == nil && r.uri == nil) {
		return nil, errors.New("says too little; it needs $status, and $request or else $request_method and $request_uri")
	}
	for slot, name := range format.Names {
		if ofClient.MatchString(name) && name != "http_authorization" || name == "sent_http_location" && !r.hasRewrittenPaths() {
			r.passed, r.names = append(r.passed, slot), append(r.names, name)
		}
	}
	count, size := config.HeaderBuffers()
	r.maxHeader = (count + 1) * size
	return r, nil
}

// hasRewrittenPaths reports whether the log has only $uri, which rewrites change.
func (r *reading) hasRewrittenPaths() bool { return r.request == nil && r.requestURI == nil }

func (r *reading) namesUpstream() bool {
	return r.upstream != nil || r.namespace != nil && r.service != nil && r.port != nil
}

// read reports whether the request got as far as the router, and gives its path as NGINX would.
func (r *reading) read(values []string) (q request, uri string, routed bool) {
	protocol := r.protocol.of(values)
	switch q.method, q.target = r.method.of(values), r.requestURI.of(values); {
	case r.request != nil:
		q.method, q.target, _ = strings.Cut(r.request.of(values), " ")
		q.target, protocol, _ = strings.Cut(strings.TrimLeft(q.target, " "), " ")
	case r.requestURI == nil:
		q.target = (&url.URL{Path: r.uri.of(values), RawQuery: r.args.of(values)}).String()
	}
	q.client, q.host = r.client.of(values), r.host.of(values)
	if !strings.HasPrefix(q.target, "/") {
		if whole, err := url.Parse(q.target); err == nil && whole.Host != "" { // as in GET http://shop.example.com/
			q.host, q.target = whole.Host, whole.RequestURI()
		}
	}
	q.host, q.past = hostOf(q.host), r.pastOf(values)
	q.multiplexed = protocol >= "HTTP/2"
	uri, routed = normalize(q.target)
	refused := q.method == http.MethodTrace || q.method == http.MethodConnect || q.by != backend && isRefusal(q.status, q.by)
	return q, uri, routed && !refused && !strings.ContainsAny(q.host, " /")
}

// isRefusal reports whether NGINX gives this status to a request that it cannot read, or whose client has left.
func isRefusal(status int, by answerer) bool {
	return status < 100 || by == proxy && slices.Contains([]int{400, 408, 411, 414, 421, 494, 495, 496, 497, 499, 501, 505}, status)
}

func (r *reading) pastOf(values []string) (p past) {
	p.status, _ = strconv.Atoi(r.status.of(values)) // it has three digits
	p.upstream, p.canary = r.upstream.of(values), r.canary.of(values)
	if r.upstream == nil && r.namesUpstream() {
		p.upstream = defaultUpstream
		if service := r.service.of(values); service != "" {
			p.upstream = r.namespace.of(values) + "-" + service + "-" + r.port.of(values)
		}
	}
	if attempts := r.attempts.of(values); attempts != "" {
		p.by, p.redirected = backend, strings.Contains(attempts, " : ")
		// X-Accel-Redirect has led to a route on which the proxy answered.
		p.redirected = p.redirected || r.backendStatus.of(values) == "200" && (mayBeOwn(p.status) || p.status == http.StatusNotFound)
	} else if r.attempts != nil {
		p.by = proxy
	}
	return p
}

// hostOf returns a Host header as $host has it. A $server_name that is a pattern gives nothing.
func hostOf(text string) string {
	if at := strings.LastIndexByte(text, ':'); at >= 0 && !strings.HasSuffix(text, "]") {
		text = text[:at]
	}
	if strings.HasPrefix(text, "~") {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(text), ".")
}

// normalize returns the $uri of a request's target, unless NGINX refuses it.
func normalize(target string) (uri string, ok bool) {
	uri = target
	if end := strings.IndexAny(target, "?#"); end >= 0 {
		uri = target[:end]
	}
	uri, err := url.PathUnescape(uri)
	if err != nil || !strings.HasPrefix(target, "/") || strings.Contains(uri, "\x00") {
		return "", false
	} else if !strings.Contains(uri, "//") && !strings.Contains(uri, "/.") {
		return uri, true
	}
	clean := path.Clean("." + uri)
	switch {
	case clean == ".." || strings.HasPrefix(clean, "../"):
		return "", false
	case clean == ".":
		return "/", true
	case strings.HasSuffix(uri, "/") || strings.HasSuffix(uri, "/.") || strings.HasSuffix(uri, "/.."):
		clean += "/"
	}
	return "/" + clean, true
}

// schemes returns that of the connection, and that which the client used. Either is empty if it is not known.
func (r *reading) schemes(values []string) (own, clients string) {
	if own = r.scheme.of(values); own == "" && r.https != nil {
		if own = "http"; r.https.of(values) != "" {
			own = "https"
		}
	}
	clients = r.passedScheme.of(values)
	if r.trustsHeaders && r.forwardedScheme != nil {
		clients = cmp.Or(clients, r.forwardedScheme.of(values), own)
	} else if !r.mayBeSecure {
		own = cmp.Or(own, clients)
		clients = cmp.Or(own, r.givenScheme)
		return clients, clients
	}
	return own, cmp.Or(clients, r.givenScheme)
}

// body returns the least and the most bytes that a request's body can have had. $request_length includes its header.
func (r *reading) body(q *request, values []string) (least, most int64) {
	if length, err := strconv.ParseInt(cmp.Or(r.bodyLength.of(values), "-1"), 10, 64); err == nil && length >= 0 {
		return length, length
	}
	length, err := strconv.ParseInt(r.length.of(values), 10, 64)
	least = max(0, length-r.maxHeader)
	switch {
	case q.status == http.StatusRequestEntityTooLarge && q.by != backend: // it was never read
		return least, math.MaxInt64
	case least == 0 && (q.method == http.MethodGet || q.method == http.MethodHead || q.method == http.MethodOptions):
		return 0, 0
	case err != nil:
		return 0, math.MaxInt64
	}
	return least, length
}

// appendTo writes what NGINX is told of a request, as items of a JSON list in the order of names.
func (r *reading) appendTo(out []byte, q *request, uri string, values []string) []byte {
	written, _, _ := strings.Cut(q.target, "#")
	_, args, _ := strings.Cut(written, "?")
	own, clients := r.schemes(values)
	least, most := r.body(q, values)
	_, badClient := netip.ParseAddr(q.client)
	for _, text := range [...]string{q.method, q.target, uri, args} {
		out = appendFact(out, text, true)
	}
	out = appendFact(out, q.client, badClient == nil)
	out = appendFact(appendFact(out, own, own != ""), clients, clients != "")
	// Of a password, NGINX learns only that there was one.
	out = appendFact(out, r.user.of(values), r.user != nil || r.authorization != nil && r.authorization.of(values) == "")
	out = append(strconv.AppendInt(append(strconv.AppendInt(out, least, 10), ','), most, 10), ',')
	for _, slot := range r.passed {
		out = appendFact(out, values[slot], true)
	}
	return out
}

// appendFact keeps bytes that are no UTF-8, which encoding/json would replace: a path is matched byte by byte.
func appendFact(out []byte, text string, known bool) []byte {
	if !known {
		return append(out, "null,"...)
	}
	const hex = "0123456789abcdef"
	out = append(out, '"')
	for i := range len(text) {
		if b := text[i]; b < ' ' || b == '"' || b == '\\' {
			out = append(out, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
		} else {
			out = append(out, b)
		}
	}
	return append(out, '"', ',')
}
