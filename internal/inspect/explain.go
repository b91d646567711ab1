package inspect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Explanation is what NGINX would do with a request. Either Answer or Upstream is set, unless it closes the connection.
type Explanation struct {
	// Host is the host that matches, perhaps a wildcard, or "_" for the default one.
	Host string `json:"host"`
	// StoredHost is its name for RoutesOf.
	StoredHost string `json:"-"`
	// Listener is nil for a host of Ingresses.
	Listener *Listener `json:"listener,omitempty"`
	// Notes says which of the administrator's rules shaped the host.
	Notes []string `json:"notes,omitempty"`
	// Certificate is empty over HTTP, and for the default certificate.
	Certificate string `json:"certificate,omitempty"`
	// Route is nil if the request ends before one is chosen. After a rewrite that routes it again, it is the last.
	Route *Match `json:"route,omitempty"`
	// Lost holds the other paths that match.
	Lost     []Match  `json:"lost,omitempty"`
	Steps    []Step   `json:"steps,omitempty"`
	Canaries []Canary `json:"canaries,omitempty"`
	// Shares lists the route's backends, if it has several.
	Shares   []Share   `json:"shares,omitempty"`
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
	Rule
}

// Owner names the match's object with its kind, or is empty.
func (m Match) Owner() string { return owner(m.Ingress, m.Rule) }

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
	// Scheme is the backend's protocol. With "passthrough" it gets the TLS connection still encrypted,
	// and with "tcp" or "udp" the client's plain bytes. The rest is then empty.
	Scheme    string `json:"scheme"`
	Host      string `json:"host,omitempty"`
	URI       string `json:"uri,omitempty"`
	Balancing string `json:"balancing,omitempty"`
}

// report is an Explanation as explain.lua writes it.
type report struct {
	Explanation
	Listener *model.GatewayListener `json:"listener"`
	// Backends is set if the route has several.
	Backends []model.WeightedBackend `json:"backends"`
	Route    *rankedMatch            `json:"route"`
	Lost     []rankedMatch           `json:"lost"`
	Steps    []struct {
		Step
		// Policy holds the filter's own field.
		Policy model.Policy
	} `json:"steps"`
}

type rankedMatch struct {
	Source               model.Source
	Path, Match, Backend string
	Action               model.Action
	Rule, Tier           int
	When                 *model.Conditions
	// Unmet says that only its path matches.
	Unmet   bool
	Shadows []model.Source
}

func (r rankedMatch) match() Match {
	m := Match{Path: r.Path, Match: r.Match, Backend: r.Backend, Action: actionOf(r.Action)}
	m.Ingress, m.Rule = ruleOf(r.Source, r.Rule, r.When)
	return m
}

// unroutable holds NGINX's answers to a request that it will not read.
var unroutable = []int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusRequestURITooLong}

// Explain runs a request through the real router and filters in NGINX. An invalid request gives a RequestError.
func (c *Client) Explain(ctx context.Context, r Request) (*Explanation, error) {
	target, err := r.target()
	if err != nil {
		return nil, RequestError{err}
	}
	port := 0
	if r.Gateway != "" {
		if port, err = c.portOf(ctx, r.Gateway, target); err != nil {
			return nil, err
		}
	}
	request, err := r.build(ctx, port)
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
	e := raw.explanation()
	if err := checkListener(e, r.Gateway, target, port != 0); err != nil {
		return nil, RequestError{err}
	}
	return e, nil
}

func (raw *report) explanation() *Explanation {
	e := &raw.Explanation
	e.StoredHost, e.Listener, e.Shares, e.Lost = e.Host, listenerOf(e.Host, raw.Listener), sharesOf(raw.Backends), losers(raw.Route, raw.Lost)
	_, e.Host = model.SplitHostName(e.Host)
	for _, step := range raw.Steps {
		e.Steps = append(e.Steps, describeStep(step.Step, &step.Policy))
	}
	if raw.Route != nil {
		e.Route = new(raw.Route.match())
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
	return e
}

// losers takes a nil winner if no route matches.
func losers(winner *rankedMatch, others []rankedMatch) (lost []Match) {
	if winner != nil {
		lost = winner.shadowed()
	}
	for _, other := range others {
		m := other.match()
		if other.Unmet {
			m.Why = "the request does not meet its conditions"
			lost = append(lost, m)
		} else if winner != nil {
			m.Why = whyLost(*winner, other)
			lost = append(append(lost, m), other.shadowed()...)
		}
	}
	return lost
}

func (r rankedMatch) shadowed() (lost []Match) {
	for _, source := range r.Shadows {
		m := Match{Path: r.Path, Match: r.Match, Why: "the older " + r.Source.String() + " has the same path"}
		if m.Ingress, m.Rule = ruleOf(source, 0, r.When); m.Ingress == "" {
			m.Field, m.Why = "", r.Source.String()+" has the same match, and comes first"
		}
		lost = append(lost, m)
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

func whyLost(winner, loser rankedMatch) string {
	switch samePath := winner.Match == loser.Match && winner.Path == loser.Path; {
	case winner.Tier != loser.Tier:
		return "a route with a more specific hostname comes first"
	case samePath && winner.When != nil:
		return "of one path, a method comes first, then more headers, then more query parameters, then the older route and its first rule"
	case winner.Match == "exact":
		return "an exact path comes first"
	case winner.Match == "regex" && loser.Match == "regex":
		return "longer paths are tried first"
	case winner.Match == "regex":
		return "a regex comes before a prefix"
	}
	return "the longest prefix wins"
}
