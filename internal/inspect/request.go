package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// DefaultClient is the client's address when a Request names none. It is reserved for examples, so no list should hold it.
const DefaultClient = "203.0.113.1"

// Request is a request to explain, as a user writes it.
type Request struct {
	// URL is taken to be http if it has no scheme. With tls, tcp or udp it stands for a connection.
	URL    string
	Method string
	// Headers are lines such as "Cookie: a=b". A Content-Length stands for a body of that size.
	Headers []string
	// Client is the address that Genkan would find for the client, behind any load balancer.
	Client string
	// Gateway is the NAMESPACE/NAME of the Gateway whose address the request goes to. By default that is the shared one.
	Gateway string
	// Follow has the proxy's own redirects followed, for a client that has not signed in.
	Follow bool `json:",omitempty"`
}

// RequestError says that a Request is invalid.
type RequestError struct{ error }

// Host returns the name that the request asks for, or the RequestError that Explain would.
func (r Request) Host() (string, error) {
	request, err := r.build(context.Background(), 0, "")
	if err != nil {
		return "", RequestError{err}
	}
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: request.Host}).Hostname()), "."), nil
}

func (r Request) target() (*url.URL, error) {
	text := strings.TrimSpace(r.URL)
	if scheme, _, found := strings.Cut(text, "://"); !found || strings.ContainsAny(scheme, "/?") {
		text = "http://" + text
	}
	target, err := url.Parse(text)
	switch {
	case err != nil || target.Hostname() == "" || !slices.Contains([]string{"http", "https", "tls", "tcp", "udp"}, target.Scheme):
		return nil, fmt.Errorf("%q is not a URL such as https://shop.example.com/cart", r.URL)
	case r.Gateway != "" && strings.Count(r.Gateway, "/") != 1:
		return nil, fmt.Errorf("the Gateway %q is not NAMESPACE/NAME", r.Gateway)
	case (target.Scheme == "tcp" || target.Scheme == "udp") && (r.Gateway == "" || target.Port() == ""):
		return nil, errors.New("a URL with tcp:// or udp:// needs a port, and a Gateway to go with it")
	}
	return target, nil
}

// header returns the first value of one of the request's headers.
func (r Request) header(name string) (content string, found bool) {
	for _, line := range r.Headers {
		if key, content, _ := strings.Cut(line, ":"); strings.EqualFold(strings.TrimSpace(key), name) {
			return strings.TrimSpace(content), true
		}
	}
	return "", false
}

// without returns the request less some headers.
func (r Request) without(names ...string) Request {
	r.Headers = slices.DeleteFunc(slices.Clone(r.Headers), func(line string) bool {
		key, _, _ := strings.Cut(line, ":")
		return slices.Contains(names, http.CanonicalHeaderKey(strings.TrimSpace(key)))
	})
	return r
}

// sni returns the name that a client sends in its handshake, which is the URL's whatever the Host header says.
func sni(target *url.URL) string {
	if _, err := netip.ParseAddr(target.Hostname()); err == nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(target.Hostname()), ".")
}

// build takes the port of NGINX that the request comes to, or 0 for the URL's, and further facts for explain.lua.
func (r Request) build(ctx context.Context, port int, more string) (*http.Request, error) {
	target, err := r.target()
	if err != nil {
		return nil, err
	}
	client, err := netip.ParseAddr(cmp.Or(strings.TrimSpace(r.Client), DefaultClient))
	if err != nil {
		return nil, fmt.Errorf("the client %q is not an IP address", r.Client)
	}
	facts := "http " + client.WithZone("").String()
	if target.Scheme == "https" || target.Scheme == "tls" {
		facts = "https " + client.WithZone("").String() + " sni=" + sni(target)
	}
	if facts += more; r.Follow {
		facts += " signed-out"
	}
	if port != 0 {
		facts += " port=" + strconv.Itoa(port)
	} else if target.Port() != "" {
		facts += " port=" + target.Port()
	}
	method := strings.ToUpper(cmp.Or(r.Method, http.MethodGet))
	if method == http.MethodHead { // its answer could not carry the explanation
		method, facts = http.MethodGet, facts+" head"
	}
	target.Scheme = "http"
	request, err := http.NewRequestWithContext(ctx, method, target.String(), nil)
	if err != nil {
		return nil, fmt.Errorf("%q is not a method", r.Method)
	}
	request.Header["User-Agent"] = nil // net/http would add its own
	request.Header["Idempotency-Key"] = nil
	for _, line := range r.Headers {
		name, content, found := strings.Cut(line, ":")
		name, content = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(content)
		switch {
		case !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(content):
			return nil, fmt.Errorf("%q is not a header such as \"Cookie: a=b\"", line)
		case name == "Host":
			request.Host = content
		case name == "Content-Length":
			if _, err := strconv.ParseUint(content, 10, 63); err != nil {
				return nil, fmt.Errorf("the Content-Length %q is not a number", content)
			}
			facts += " length=" + content
		default:
			request.Header.Add(name, content)
		}
	}
	request.Header.Set("X-Genkan-Explain", facts)
	return request, nil
}
