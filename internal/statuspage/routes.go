package statuspage

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// route is a row of a table.
type route struct {
	inspect.Route
	// Link explains a request that the route wins. It is empty if none is known.
	Link    string
	Targets []target
	// Causes says why the route is closed, or lacks a backend.
	Causes sample[diagnostic.Diagnostic]
}

// target is where some of a route's requests end: at a backend, or at NGINX.
type target struct {
	inspect.Use
	// Endpoints is nil if NGINX answers. Words and Location then say how.
	Endpoints       *inspect.Backend
	Words, Location string
	Tone            tone
}

func (v *visit) describe(ctx context.Context, entry hostEntry, matches []match) ([]route, error) {
	rows := make([]route, len(matches))
	for i, m := range matches {
		row := &rows[i]
		row.Route, row.Targets = m[0], targetsOf(m)
		for _, other := range m[1:] {
			row.Filters = append(row.Filters, without(other.Filters, func(name string) bool { return slices.Contains(row.Filters, name) })...)
		}
		if slices.ContainsFunc(row.Targets, func(t target) bool { return t.Tone == bad }) {
			for _, d := range causesOf(m[0], entry.Obstacles) {
				row.Causes.add(d)
			}
		}
		var err error
		if row.Link, err = v.link(ctx, m[0]); err != nil {
			return nil, err
		}
		if err := v.addEndpoints(ctx, row.Targets); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func targetsOf(m match) (targets []target) {
	var uses []inspect.Use
	for _, r := range m {
		t := answerOf(r)
		if t.Share = r.Share; t.Words == "" {
			t.Backend = r.Backend
		}
		targets = append(targets, t)
		if r.Answer == nil {
			uses = append(uses, without(r.Uses, func(use inspect.Use) bool { return slices.Contains(uses, use) })...)
		}
	}
	for _, use := range uses {
		targets = append(targets, target{Use: use})
	}
	return targets
}

// answerOf has no Words for a route that goes on to its backend.
func answerOf(r inspect.Route) target {
	switch {
	case r.Closed == model.Disconnect:
		return target{Words: "closed, with no answer", Tone: bad}
	case r.Closed != 0:
		return target{Words: fmt.Sprint("closed with ", r.Closed), Tone: bad}
	case r.Answer != nil && r.Answer.Location != "":
		return target{Words: fmt.Sprint("redirects with ", r.Answer.Status), Location: r.Answer.Location}
	case r.Answer != nil && slices.Contains(r.Filters, "no-backend") && r.Kind != "":
		return target{Words: fmt.Sprint("no valid backend: ", r.Answer.Status), Tone: bad}
	case r.Answer != nil:
		return target{Words: fmt.Sprint("answers ", r.Answer.Status)}
	case r.Action == inspect.Health || r.Action == inspect.Status:
		return target{Words: fmt.Sprintf("NGINX’s own %s answer", r.Action)}
	case r.Action == inspect.SignIn:
		return target{Words: "Genkan’s own answer, for sign-in"}
	case r.Action == inspect.Native || r.Action != "" && slices.Contains(r.Filters, "raw-snippet"):
		return target{Words: "a raw snippet decides"}
	case r.Action != "": // a location within a snippet, which has no backend
		return target{Words: fmt.Sprint("answers ", http.StatusServiceUnavailable)}
	case r.Backend != "":
		return target{}
	case r.Match == inspect.Connection:
		return target{Words: "no valid backend", Tone: bad}
	}
	return target{Words: fmt.Sprint("answers ", http.StatusNotFound)}
}

// causesOf picks the obstacles of a route's own object, and of those that they name. If it has none, the host's are the cause.
func causesOf(r inspect.Route, obstacles []diagnostic.Diagnostic) []diagnostic.Diagnostic {
	own := without(obstacles, func(d diagnostic.Diagnostic) bool {
		ofOtherRule := r.Field != "" && strings.HasPrefix(d.Field, "spec.rules[") && !strings.HasPrefix(d.Field, r.Field)
		return d.Object.String() != r.Owner() || ofOtherRule || r.Closed != 0 && !d.Closes
	})
	causes := own
	for _, d := range obstacles {
		isShared := !slices.Contains(store.RouteKinds, d.Object.Kind) && d.Object.Kind != store.KindIngress
		isNamed := slices.ContainsFunc(own, func(mine diagnostic.Diagnostic) bool { return mine.Other == d.Object })
		if d.Closes && isNamed || len(own) == 0 && (isShared || d.Closes && d.Other.Name == "") {
			causes = append(causes, d)
		}
	}
	return slices.Compact(causes)
}

func (v *visit) addEndpoints(ctx context.Context, targets []target) error {
	for i, t := range targets {
		if t.Backend != "" && v.backends[t.Backend] == nil {
			backend, err := v.nginx.Backend(ctx, t.Backend)
			if err != nil {
				return err
			}
			v.backends[t.Backend] = &backend
		}
		targets[i].Endpoints = v.backends[t.Backend]
	}
	return nil
}

// link gives up once the page has taken long, as its links matter less than its rows.
func (v *visit) link(ctx context.Context, r inspect.Route) (string, error) {
	if time.Since(v.began) > nginxTimeout/2 {
		return "", nil
	}
	request, err := v.nginx.Example(ctx, r)
	if request == nil {
		return "", err
	}
	return explainLink(*request), nil
}

func explainLink(r inspect.Request) string {
	link := "/explain?url=" + url.QueryEscape(r.URL)
	for _, field := range [][2]string{{"gateway", r.Gateway}, {"method", r.Method}, {"headers", strings.Join(r.Headers, "\n")}} {
		if field[1] != "" {
			link += "&" + field[0] + "=" + url.QueryEscape(field[1])
		}
	}
	return link
}
