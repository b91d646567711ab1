package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// rules is the rules and annotations of an HTTPRoute or a GRPCRoute, before the route meets others on a host.
type rules struct {
	// unresolved is the first reference that cannot be followed.
	unresolved *problem
	// dropped is why the first rule that is not served as written is not; closed is why none is.
	dropped, closed *problem
	// services holds the Services that requests are sent to.
	services []store.Key
	// sharedWith holds the namespaces that may use the route's hosts under host-ownership.
	sharedWith []string

	// annotated is what its annotations come to. Its hosts apply those that hold for all of a host.
	annotated *policy.Result
	// toHTTPS is the redirect that it would have as an Ingress, and namesSSLRedirect says that it has that annotation.
	toHTTPS          *model.HTTPSRedirect
	namesSSLRedirect bool
	likeness
	// stickyBackends names the backends whose sessions hold on other routes too.
	stickyBackends []string

	list []*rule
	// backends holds all that its policies and rules name, and relay the profile of its auth calls, if they need one.
	backends []store.Key
	relay    *model.Profile
	// locations are those of its configuration-snippet.
	locations []snippet.LocationBlock
	cost      cost
	// loading says that a Secret or ConfigMap that it names has not been fetched yet.
	loading bool
}

// rule is one of a route's rules. It has at least one match and one target.
type rule struct {
	index   int
	matches []match
	targets []target
	// canaries take a share of the requests of the only target.
	canaries []model.Canary
}

func (r *rule) field() string { return fmt.Sprintf("spec.rules[%d]", r.index) }

// target is where a share of a rule's requests goes. Its backend has no name if the policy answers by itself.
type target struct {
	backend model.WeightedBackend
	*handling
}

// handling is a policy with its profile. Targets that are handled alike share one.
type handling struct {
	policy  model.Policy
	profile *model.Profile
}

// routeReader compiles one route.
type routeReader struct {
	// Reader collects the diagnostics.
	*annotation.Reader
	view  *view
	route *store.Route
	out   *rules
	// usual is what the annotations come to, and overHTTP2 the same for a backend that speaks HTTP/2.
	usual, overHTTP2 *policy.Result
	rewrite          *policy.Rewrite
	// handlings is by the policy's JSON.
	handlings map[string]*handling
}

// ruleReader compiles one rule.
type ruleReader struct {
	*routeReader
	*rule
	spec gatewayv1.HTTPRouteRule
	// broken is the first reason for which the rule cannot be served.
	broken *problem
	// rewrites says that rewrite-target applies to one of its matches.
	rewrites bool
}

// readRules compiles a route by itself. Its diagnostics include its problems.
func readRules(v *view, route *store.Route) (rules, []diagnostic.Diagnostic) {
	in := &routeReader{view: v, route: route, out: &rules{}, handlings: map[string]*handling{}}
	in.readAnnotations()
	specs := route.HTTP
	if in.isGRPC() {
		specs = asHTTPRules(route.GRPC)
	}
	if len(specs) == 0 && !in.isGRPC() { // the schema's default
		specs = []gatewayv1.HTTPRouteRule{{}}
	}
	served := 0
	for i, spec := range specs {
		if (&ruleReader{routeReader: in, rule: &rule{index: i}, spec: spec}).read() {
			served++
		}
	}
	in.finish(specs, served)
	return *in.out, slices.Clip(in.Diagnostics)
}

func (in *routeReader) isGRPC() bool { return in.route.Kind == store.KindGRPCRoute }

// errorStatus is the answer of a rule that cannot be served. gRPC clients take 503 for UNAVAILABLE.
func (in *routeReader) errorStatus() int {
	if in.isGRPC() {
		return 503
	}
	return 500
}

// read reports whether the rule is served. If not, it still takes its requests, so that they reach no rule that is guarded less.
func (in *ruleReader) read() bool {
	in.readMatches()
	in.rewrites = in.rewritesPaths()
	if status := in.out.closedWith; status != 0 {
		in.closeRule(in.rule, in.spec.BackendRefs, status)
	} else {
		in.readTargets()
	}
	if p := unreadRule(in.route, ""); p != nil {
		in.refuse(p.field, "%s", p.message)
	}
	in.out.list = append(in.out.list, in.rule)
	if in.broken != nil {
		in.closeRule(in.rule, nil, in.errorStatus())
		in.out.dropped = cmp.Or(in.out.dropped, in.broken)
	}
	return in.broken == nil
}

func (in *routeReader) finish(specs []gatewayv1.HTTPRouteRule, served int) {
	out := in.out
	if served == 0 {
		out.closed = out.dropped
	}
	if in.usual.Closed() || in.overHTTP2 != nil && in.overHTTP2.Closed() {
		for _, r := range out.list {
			in.closeRule(r, specs[r.index].BackendRefs, cmp.Or(out.closedWith, 503))
		}
		out.closed, out.backends, out.relay, out.locations = in.whyClosed(), nil, nil, nil
	}
	out.services, out.backends = sortedKeys(out.services), sortedKeys(out.backends)
	out.cost, out.loading = measure(out), in.view.Waiting()
}

func sortedKeys(keys []store.Key) []store.Key {
	slices.SortFunc(keys, func(x, y store.Key) int {
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	})
	return slices.Compact(keys)
}

func closedHandling(route *store.Route, status int) *handling {
	return &handling{model.Policy{Source: route.Source(), Profile: policy.BareProfile.ID, Closed: status, GlobalErrors: true}, policy.BareProfile}
}

// share returns the one handling of the route with this policy.
func (in *routeReader) share(p *model.Policy, profile *model.Profile) *handling {
	p.Profile = profile.ID
	text, _ := json.Marshal(p) // the model is plain data
	if in.handlings[string(text)] == nil {
		in.handlings[string(text)] = &handling{*p, profile}
	}
	return in.handlings[string(text)]
}

// refuse closes the rule, because of a value that cannot be served.
func (in *ruleReader) refuse(field, format string, args ...any) {
	in.refuseFor(gatewayv1.RouteReasonUnsupportedValue, field, format, args...)
}

func (in *ruleReader) refuseFor(reason gatewayv1.RouteConditionReason, field, format string, args ...any) {
	p := newProblem(reason, field, format+" The rule answers %d.", append(args, in.errorStatus())...)
	in.Report(field, diagnostic.Error, diagnostic.BadValue, "%s", p.message).Closes = true
	in.broken = cmp.Or(in.broken, p)
}

// noteUnresolved tells of a reference that cannot be followed, and of what comes of that.
func (in *routeReader) noteUnresolved(p *problem, effect string) {
	p.message.Message += " " + effect
	in.out.unresolved = cmp.Or(in.out.unresolved, p)
	if d := p.about(&in.route.Metadata); !slices.Contains(in.Diagnostics, d) {
		in.Diagnostics = append(in.Diagnostics, d)
	}
}

// use notes that the route sends requests to a backend, and returns its name.
func (in *routeReader) use(backend compile.BackendRef) string {
	in.out.backends = append(in.out.backends, backend.Key())
	return backend.Key().Name
}

// hasPath reports whether one of the paths matches, for searches.
func (r *rules) hasPath(matches func(string) bool) bool {
	return slices.ContainsFunc(r.list, func(r *rule) bool {
		return slices.ContainsFunc(r.matches, func(m match) bool { return matches(m.Path) })
	})
}

// asHTTPRules returns the rules of a GRPCRoute but for their matches. All else in them is a part of what an HTTPRoute can have.
func asHTTPRules(list []gatewayv1.GRPCRouteRule) (converted []gatewayv1.HTTPRouteRule) {
	filters := func(list []gatewayv1.GRPCRouteFilter) (converted []gatewayv1.HTTPRouteFilter) {
		for _, f := range list {
			converted = append(converted, gatewayv1.HTTPRouteFilter{
				Type: gatewayv1.HTTPRouteFilterType(f.Type), RequestMirror: f.RequestMirror, ExtensionRef: f.ExtensionRef,
				RequestHeaderModifier: f.RequestHeaderModifier, ResponseHeaderModifier: f.ResponseHeaderModifier,
			})
		}
		return converted
	}
	for _, r := range list {
		spec := gatewayv1.HTTPRouteRule{Name: r.Name, Filters: filters(r.Filters), SessionPersistence: r.SessionPersistence}
		for _, ref := range r.BackendRefs {
			spec.BackendRefs = append(spec.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: ref.BackendRef, Filters: filters(ref.Filters)})
		}
		converted = append(converted, spec)
	}
	return converted
}
