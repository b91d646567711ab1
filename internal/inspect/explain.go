package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// report is an Explanation as explain.lua writes it.
type report struct {
	Explanation
	Listener  *model.GatewayListener `json:"listener"`
	Route     *rankedMatch           `json:"route"`
	Unmatched bool                   `json:"unmatched"`
	// Others holds every other route that was tried.
	Others []rankedMatch
	Steps  []struct {
		Step
		// Policy holds the filter's own field.
		Policy model.Policy
	} `json:"steps"`
	Handshake *handshake
	// Path is the request's as the router saw it, and Scheme as the filters did.
	Path, Scheme string
	// TrustsOrigin is use-forwarded-headers.
	TrustsOrigin bool
	// Cuts ends the ranges of rolls that lead to one backend each. Chosen is that of this report.
	Cuts   []float64
	Chosen string
	// Backends holds each that the route names. Unresolved is an ExternalName with no address.
	Backends []struct{ Name, Unready, Unresolved string }

	request Request
	target  *url.URL
	// port is NGINX's for a Gateway with an address of its own, or 0.
	port int
}

// unroutable holds NGINX's answers to a request that it will not read.
var unroutable = []int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusRequestURITooLong}

// Explain runs a request through the real router and filters in NGINX, and asks the compiler for the causes
// of what happens. An invalid request gives a RequestError.
func (c *Client) Explain(ctx context.Context, r Request) (*Explanation, error) {
	raw, err := c.trace(ctx, r)
	if err == nil {
		err = c.complete(ctx, raw)
	}
	if err == nil && r.Follow && raw.redirects() {
		raw.Follow, err = c.follow(ctx, raw)
	}
	if err != nil {
		return nil, err
	}
	return &raw.Explanation, nil
}

// Trace is the part of Explain that finds the route, in one cheap call. It follows the way to the first backend,
// and lacks the other routes, the shares, the certificate, the causes and the redirects.
func (c *Client) Trace(ctx context.Context, r Request) (*Explanation, error) {
	raw, err := c.traceWith(ctx, r, " roll=0")
	if err != nil {
		return nil, err
	}
	return &raw.Explanation, nil
}

func (c *Client) trace(ctx context.Context, r Request) (*report, error) {
	return c.traceWith(ctx, r, "")
}

// traceWith tries every roll, unless it is given the fact that names one.
func (c *Client) traceWith(ctx context.Context, r Request, roll string) (*report, error) {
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
	raw, err := c.run(ctx, r, port, roll)
	if err == nil && raw.Cuts != nil && roll == "" {
		raw, err = c.weigh(ctx, raw, port)
	}
	if err != nil {
		return nil, err
	}
	raw.target, raw.port = target, port
	raw.translate()
	if err := checkListener(&raw.Explanation, r.Gateway, target, port != 0); err != nil {
		return nil, RequestError{err}
	}
	return raw, nil
}

// run asks NGINX once. Its other arguments are those of Request.build.
func (c *Client) run(ctx context.Context, r Request, port int, facts string) (*report, error) {
	request, err := r.build(ctx, port, facts)
	if err != nil {
		return nil, RequestError{err}
	}
	raw, err := decode[report](c.control.Do(request))
	if status, is := errors.AsType[*nginx.StatusError](err); is && slices.Contains(unroutable, status.Code) {
		err = RequestError{fmt.Errorf("NGINX refuses %s %s before it looks at any Ingress", request.Method, request.URL.RequestURI())}
	}
	raw.request = r
	return &raw, err
}

// complete adds what takes further questions.
func (c *Client) complete(ctx context.Context, raw *report) error {
	if err := c.addTLS(ctx, raw); err != nil {
		return err
	}
	c.addCauses(ctx, raw)
	return nil
}

// translate fills in the Explanation from the fields that only Lua writes.
func (raw *report) translate() {
	e := &raw.Explanation
	e.StoredHost, e.Listener = e.Host, listenerOf(e.Host, raw.Listener)
	_, e.Host = model.SplitHostName(e.Host)
	for _, step := range raw.Steps {
		e.Steps = append(e.Steps, describeStep(step.Step, &step.Policy))
	}
	winner := raw.Route
	if winner != nil {
		raw.translateRoute()
	} else if raw.Unmatched {
		e.Unmatched = &Unmatched{}
	}
	if e.Route == nil {
		winner = nil
	}
	e.Lost, e.Near = losers(winner, raw.Others), nearMisses(winner, raw.Others, raw.Path)
	if e.Upstream != nil {
		e.Upstream.Endpoints = slices.DeleteFunc(e.Upstream.Endpoints, isUnlisted)
	}
	for i := range e.Canaries {
		e.Canaries[i].Idle = len(e.Canaries[i].Endpoints) == 0
		e.Canaries[i].Endpoints = slices.DeleteFunc(e.Canaries[i].Endpoints, isUnlisted)
	}
}

func (raw *report) translateRoute() {
	e, route := &raw.Explanation, raw.Route.match()
	if raw.Route.Implied {
		e.Unmatched = &Unmatched{route.Ingress, route.Backend}
	} else {
		e.Route = &route
	}
	if route.Action == Native && e.Answer != nil && e.Answer.Status == http.StatusNotFound {
		e.Answer = &Answer{}
	}
	if step := e.step("backend"); step != nil {
		step.Detail = whyNoBackend(route)
	}
}

// step returns the last step of a filter, or nil.
func (e *Explanation) step(filter string) *Step {
	for i := range slices.Backward(e.Steps) {
		if e.Steps[i].Filter == filter {
			return &e.Steps[i]
		}
	}
	return nil
}

// answeredBy reports whether a filter has ended the request.
func (e *Explanation) answeredBy(filter string) bool {
	return cmp.Or(e.step(filter), &Step{}).Outcome == Answered
}

func whyNoBackend(route Match) string {
	switch route.Action {
	case AddSlash:
		return "the path is served with a slash at its end"
	case Native:
		return "a location of a raw snippet serves this path"
	case SignIn:
		return "Genkan serves this path by itself, for the host's sign-in"
	case Health, Status:
		return "NGINX serves this path by itself"
	case actionOf(model.Nested):
		return "a location within the configuration-snippet has the path, and names no backend"
	}
	if route.Backend == "" {
		return "no path matches, and there is no default backend"
	}
	return route.Backend + " has no ready endpoint"
}
