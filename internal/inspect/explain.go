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

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// DefaultClient is the client's address when a Request names none. It is reserved for examples, so no list should hold it.
const DefaultClient = "203.0.113.1"

// Request is a request to explain, as a user writes it.
type Request struct {
	// URL is taken to be http if it has no scheme.
	URL    string
	Method string
	// Headers are lines such as "Cookie: a=b". A Content-Length stands for a body of that size.
	Headers []string
	// Client is the address that Genkan would find for the client, behind any load balancer.
	Client string
}

// RequestError says that a Request is invalid.
type RequestError struct{ error }

// Explanation is what NGINX would do with a request. Either Answer or Upstream is set.
type Explanation struct {
	// Host is the host that matches, perhaps a wildcard, or "_" for the default one.
	Host string `json:"host"`
	// Notes says which of the administrator's rules shaped the host.
	Notes []string `json:"notes,omitempty"`
	// Certificate is empty over HTTP, and for the default certificate.
	Certificate string `json:"certificate,omitempty"`
	// Route is nil if the request ends before one is chosen. After a rewrite that routes it again, it is the last.
	Route *Match `json:"route,omitempty"`
	// Lost holds the other paths that match.
	Lost     []Match   `json:"lost,omitempty"`
	Steps    []Step    `json:"steps,omitempty"`
	Canaries []Canary  `json:"canaries,omitempty"`
	Answer   *Answer   `json:"answer,omitempty"`
	Upstream *Upstream `json:"upstream,omitempty"`
}

// Match is a path that matches. Its fields are those of a Route.
type Match struct {
	Ingress string `json:"ingress,omitempty"`
	Path    string `json:"path"`
	Match   string `json:"match"`
	Backend string `json:"backend,omitempty"`
	Action  Action `json:"action,omitempty"`
	// Why says why it lost.
	Why string `json:"why,omitempty"`
}

// Outcome is the result of a Step.
type Outcome string

// The outcomes.
const (
	Passed   Outcome = "passed"
	Rewrote  Outcome = "rewrote"
	Rerouted Outcome = "rerouted" // it changed the path, which was then routed again
	Answered Outcome = "answered"
	Skipped  Outcome = "skipped"  // it would count or call something, or only real traffic can run it
	Response Outcome = "response" // it acts on the response
)

// Step is one filter that the request passes.
type Step struct {
	Filter  string  `json:"filter"`
	Outcome Outcome `json:"outcome"`
	// Detail says in words what the filter is set to do.
	Detail string `json:"detail,omitempty"`
	// URI is the path and query after a rewrite.
	URI string `json:"uri,omitempty"`
}

// Canary may take the request. Weights are not drawn, so a canary is never Chosen for its Share alone.
type Canary struct {
	Ingress       string   `json:"ingress"`
	Backend       string   `json:"backend"`
	Endpoints     []string `json:"endpoints,omitempty"`
	Header        string   `json:"header,omitempty"`
	HeaderValue   string   `json:"headerValue,omitempty"`
	HeaderPattern string   `json:"headerPattern,omitempty"`
	Cookie        string   `json:"cookie,omitempty"`
	Share         float64  `json:"share,omitempty"`
	Chosen        bool     `json:"chosen,omitempty"`
	// Idle says that it gets nothing, as it has no endpoints.
	Idle bool `json:"idle,omitempty"`
}

// Answer is a response that NGINX makes itself. Its Status is 0 if a raw snippet decides that.
type Answer struct {
	Status   int    `json:"status"`
	Location string `json:"location,omitempty"`
	Body     string `json:"body,omitempty"`
}

// Upstream is where the request goes.
type Upstream struct {
	Backend string `json:"backend"`
	// Endpoints is empty if manifests do not list the pods.
	Endpoints []string `json:"endpoints,omitempty"`
	// External is the name that the endpoints are the addresses of.
	External string `json:"external,omitempty"`
	// Scheme is the backend's protocol. With "passthrough" it gets the TLS connection still encrypted, and the rest is empty.
	Scheme    string `json:"scheme"`
	Host      string `json:"host,omitempty"`
	URI       string `json:"uri,omitempty"`
	Balancing string `json:"balancing,omitempty"`
}

// report is an Explanation as explain.lua writes it.
type report struct {
	Explanation
	Route *rankedMatch  `json:"route"`
	Lost  []rankedMatch `json:"lost"`
	Steps []struct {
		Step
		// Policy holds the filter's own field.
		Policy model.Policy
	} `json:"steps"`
}

type rankedMatch struct {
	Match
	Action  model.Action `json:"action"`
	Shadows []model.Source
}

func (r rankedMatch) match() Match {
	r.Match.Action = actionOf(r.Action)
	return r.Match
}

// unroutable holds NGINX's answers to a request that it will not read.
var unroutable = []int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusRequestURITooLong}

// Explain runs a request through the real router and filters in NGINX. An invalid request gives a RequestError.
func (c *Client) Explain(ctx context.Context, r Request) (*Explanation, error) {
	request, err := r.build(ctx)
	if err != nil {
		return nil, RequestError{err}
	}
	raw, err := decode[report](c.control.Do(request))
	if err != nil {
		if status, is := errors.AsType[*nginx.StatusError](err); is && slices.Contains(unroutable, status.Code) {
			err = RequestError{fmt.Errorf("NGINX refuses %s %s before it looks at any Ingress", request.Method, request.URL.RequestURI())}
		}
		return nil, err
	}
	e := &raw.Explanation
	for _, step := range raw.Steps {
		e.Steps = append(e.Steps, describeStep(step.Step, &step.Policy))
	}
	if raw.Route != nil {
		e.Route, e.Lost = new(raw.Route.match()), losers(*raw.Route, raw.Lost)
		if e.Route.Action == Native && e.Answer != nil && e.Answer.Status == http.StatusNotFound {
			e.Answer = &Answer{}
		}
		for i, step := range e.Steps {
			if step.Filter == "backend" {
				e.Steps[i].Detail = whyNoBackend(e.Route)
			}
		}
	}
	if e.Upstream != nil {
		e.Upstream.Endpoints = slices.DeleteFunc(e.Upstream.Endpoints, isUnlisted)
	}
	for i := range e.Canaries {
		e.Canaries[i].Idle = len(e.Canaries[i].Endpoints) == 0
		e.Canaries[i].Endpoints = slices.DeleteFunc(e.Canaries[i].Endpoints, isUnlisted)
	}
	return e, nil
}

func losers(winner rankedMatch, others []rankedMatch) (lost []Match) {
	for i, m := range append([]rankedMatch{winner}, others...) {
		if i > 0 {
			m.Why = whyLost(winner.Match, m.Match)
			lost = append(lost, m.match())
		}
		for _, shadowed := range m.Shadows {
			lost = append(lost, Match{Ingress: shadowed.Path(), Path: m.Path, Match: m.Match.Match, Why: "the older Ingress " + m.Ingress + " has the same path"})
		}
	}
	return lost
}

func whyNoBackend(route *Match) string {
	switch route.Action {
	case AddSlash:
		return "the path is served with a slash at its end"
	case Native:
		return "a location of a raw snippet serves this path"
	case Health, Status:
		return "NGINX serves this path by itself"
	}
	if route.Backend == "" {
		return "no path matches, and there is no default backend"
	}
	return route.Backend + " has no ready endpoint"
}

func whyLost(winner, loser Match) string {
	switch {
	case winner.Match == "exact":
		return "an exact path comes first"
	case winner.Match == "regex" && loser.Match == "regex":
		return "longer paths are tried first"
	case winner.Match == "regex":
		return "a regex comes before a prefix"
	}
	return "the longest prefix wins"
}

// Host returns the name that the request asks for, or the RequestError that Explain would.
func (r Request) Host() (string, error) {
	request, err := r.build(context.Background())
	if err != nil {
		return "", RequestError{err}
	}
	return strings.ToLower((&url.URL{Host: request.Host}).Hostname()), nil
}

// Ingress returns the Ingress whose route won, or "".
func (e *Explanation) Ingress() string { return cmp.Or(e.Route, &Match{}).Ingress }

func (r Request) build(ctx context.Context) (*http.Request, error) {
	text := strings.TrimSpace(r.URL)
	if scheme, _, found := strings.Cut(text, "://"); !found || strings.ContainsAny(scheme, "/?") {
		text = "http://" + text
	}
	target, err := url.Parse(text)
	if err != nil || target.Hostname() == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fmt.Errorf("%q is not a URL such as https://shop.example.com/cart", r.URL)
	}
	client, err := netip.ParseAddr(cmp.Or(strings.TrimSpace(r.Client), DefaultClient))
	if err != nil {
		return nil, fmt.Errorf("the client %q is not an IP address", r.Client)
	}
	facts := target.Scheme + " " + client.WithZone("").String()
	if port := target.Port(); port != "" {
		facts += " port=" + port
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
