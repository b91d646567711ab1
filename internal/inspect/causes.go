package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Compiler asks the compiler whose model NGINX holds, wherever that runs.
type Compiler func(context.Context, compile.Question) ([]compile.Cause, error)

// Cause says why something happens to a request, and how to change that.
type Cause struct {
	// About is unserved, nearHost, closed, backend, certificate, ignoredHeader, scope or unknown.
	About string `json:"about"`
	// Kind and Object, which is NAMESPACE/NAME, are empty if it is about no object.
	Kind    string `json:"kind,omitempty"`
	Object  string `json:"object,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	// Backend is set if it says why that backend has no ready endpoint.
	Backend string `json:"backend,omitempty"`
	// File and Line are set for an object from a file.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// The topics that do not come from the compiler.
const (
	ignoredHeader compile.Topic = "ignoredHeader"
	unknown       compile.Topic = "unknown"
)

// Owner names the cause's object with its kind, or is empty.
func (c Cause) Owner() string { return strings.TrimSpace(c.Kind + " " + c.Object) }

// String is a sentence that begins with the object.
func (c Cause) String() string {
	if c.Field != "" {
		return c.Owner() + ": " + c.Field + ": " + c.Message
	}
	return strings.TrimSpace(c.Owner() + " " + c.Message)
}

// Place is FILE:LINE, or empty.
func (c Cause) Place() string { return strings.TrimSuffix(diagnostic.Place(c.File, c.Line), ": ") }

func (e *Explanation) say(topic compile.Topic, format string, args ...any) {
	e.Causes = append(e.Causes, Cause{About: string(topic), Message: fmt.Sprintf(format, args...)})
}

func (c *Client) addCauses(ctx context.Context, raw *report) {
	e := &raw.Explanation
	found, err := []compile.Cause(nil), errors.New("only NGINX could be asked")
	if c.Compiler != nil {
		found, err = c.Compiler(ctx, raw.question())
	}
	for _, cause := range found {
		d := cause.Diagnostic
		known := Cause{About: string(cause.Topic), Kind: string(d.Object.Kind), Object: d.Object.Path(), Field: d.Field, Message: d.Message, File: d.File, Line: d.Line}
		if cause.Topic != compile.Unserved || !e.shows(known.Owner()) {
			e.Causes = append(e.Causes, known)
		}
	}
	if at := slices.IndexFunc(e.Causes, func(c Cause) bool { return c.About == string(compile.ClosedRoute) }); at >= 0 && e.answeredBy("closed") {
		e.step("closed").Detail = e.Causes[at].String()
	}
	raw.explainBackends()
	raw.explainForwardedProto()
	if err != nil {
		e.say(unknown, "%v, so this lacks the objects that are not served, why a route is closed, and why this certificate is served.", err)
	}
}

// shows reports whether an object is among the losers or the canaries, which says enough of it.
func (e *Explanation) shows(object string) bool {
	return slices.ContainsFunc(e.Lost, func(m Match) bool { return m.Owner() == object }) ||
		slices.ContainsFunc(e.Canaries, func(c Canary) bool { return owner(c.Ingress, Rule{Kind: c.Kind}) == object })
}

func (raw *report) question() compile.Question {
	e, route := &raw.Explanation, cmp.Or(raw.Route, &rankedMatch{})
	q := compile.Question{
		Path: cmp.Or(raw.Path, "/"), HTTPS: raw.target.Scheme == "https" || raw.target.Scheme == "tls", Host: e.StoredHost,
		Object: store.Key{Kind: store.Kind(route.Source.Kind), Namespace: route.Source.Namespace, Name: route.Source.Name}, Rule: route.Rule,
		Closed: e.answeredBy("closed") || raw.Route == nil && raw.status() == 503 && raw.Steps == nil,
	}
	q.Name, _ = raw.request.Host() // NGINX has taken the request
	if q.Unmatched = raw.Unmatched || route.Implied || route.Origin == string(model.ByDefaultBackend); !q.Unmatched {
		q.RoutePath = route.Path
	}
	if raw.Handshake != nil {
		q.Handshake = &compile.Handshake{Name: e.TLS.Name, Host: raw.Handshake.Host, Secret: raw.Handshake.Own}
	}
	return q
}

// explainBackends says why those that would get a share of the request have no ready endpoint. NGINX knows that by itself.
func (raw *report) explainBackends() {
	e := &raw.Explanation
	if e.Upstream == nil && e.Shares == nil && !e.answeredBy("backend") {
		return
	}
	for _, backend := range raw.Backends {
		service := compile.BackendRefOf(backend.Name).ServiceKey()
		message := strings.TrimPrefix(backend.Unready, service.String()+" ")
		if backend.Unresolved != "" {
			message = fmt.Sprintf("has the externalName %s, for which DNS gives no address, or only a local one; check the name, which gets no search domain.", backend.Unresolved)
		}
		cause := Cause{About: string(compile.NoBackend), Kind: string(service.Kind), Object: service.Path(), Message: message, Backend: backend.Name}
		if message == "" || slices.Contains(e.Causes, cause) {
			continue
		}
		e.Causes = append(e.Causes, cause)
		if step := e.step("backend"); step != nil && backend.Name == raw.Route.Backend && raw.Route.Action == "" {
			step.Detail = cause.String()
		}
	}
}

func (raw *report) explainForwardedProto() {
	claimed, sent := raw.request.header("X-Forwarded-Proto")
	if !sent || raw.Scheme == "" || claimed == raw.Scheme || claimed == "" {
		return
	}
	start := fmt.Sprintf("X-Forwarded-Proto: %s is ignored, so the request counts as %s", claimed, raw.Scheme)
	if raw.TrustsOrigin {
		raw.say(ignoredHeader, "%s. It is honoured only from the ConfigMap's proxy-real-ip-cidr, which lacks %s; add the load balancer there, and give its address as the client.",
			start, cmp.Or(strings.TrimSpace(raw.request.Client), DefaultClient))
	} else {
		raw.say(ignoredHeader, `%s; behind a load balancer that ends TLS, set use-forwarded-headers: "true" in the ConfigMap, and its addresses in proxy-real-ip-cidr.`, start)
	}
}
