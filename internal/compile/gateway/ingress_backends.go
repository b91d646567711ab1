package gateway

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/model"
)

// What the annotation genkan.io/ingress-backends changes in a rule.

// countsAsEmpty reports whether a backend that cannot be resolved is served as one with no ready pod.
func (in *ruleReader) countsAsEmpty(found service, p *problem) bool {
	return in.out.ingressBackends && p.reason == string(gatewayv1.RouteReasonBackendNotFound) && in.view.CheckBackend(found.BackendRef) != nil
}

// addsSlash reports whether the rule is the redirect from /docs to /docs/ that an Ingress makes by itself.
func (in *ruleReader) addsSlash(f *filters) bool {
	r, m := f.redirect, in.matches[0]
	return len(in.matches) == 1 && m.Exact != "" && m.Prefix == "" && r.Path != nil && *r == model.Redirect{Code: 301, Path: r.Path} &&
		*r.Path == model.PathChange{To: escapePath(m.Exact) + "/"}
}

// targetWithoutBackend adds the slash ahead of the guards, or else leads to the controller's
// default backend. That is a 404 page, unless --default-backend-service names another.
func (in *ruleReader) targetWithoutBackend(f *filters) target {
	d := in.newDraft(false, f)
	if d.Redirect != nil {
		d.Redirect, in.matches[0].Action = nil, model.AddSlash
		return target{handling: in.finishDraft(d)}
	}
	d.profile = *policy.ForDefaultBackend(in.view.View, &in.route.Annotated, &d.Policy, &d.profile)
	key, exists := in.view.Options().DefaultBackend()
	if exists {
		in.out.backends = append(in.out.backends, key)
	}
	return target{model.WeightedBackend{Name: key.Name}, in.finishDraft(d)}
}

// makeCanaries leaves the rule its first backend. A canary runs under that one's policy,
// so backends that differ in their filters, TLS or validity keep plain weights.
func (in *ruleReader) makeCanaries() {
	sum := 0
	for _, t := range in.targets {
		if t.handling != in.targets[0].handling || t.backend.Name == "" {
			return
		}
		sum += max(0, t.backend.Weight)
	}
	if sum == 0 {
		return
	}
	balancing := in.targets[0].policy.Balancing
	if in.out.sessionlessCanaries && balancing != nil {
		balancing = new(*balancing)
		balancing.Sticky = nil
	}
	for _, t := range in.targets[1:] {
		share := float64(max(0, t.backend.Weight)) / float64(sum)
		in.canaries = append(in.canaries, model.Canary{Backend: t.backend.Name, Source: in.route.Source(), Share: share, Balancing: balancing})
	}
	in.targets = in.targets[:1]
	in.targets[0].backend.Weight = 1
}

// closeRule makes a rule answer a status. Error pages and logs still name the Service of an Ingress's path.
func (in *routeReader) closeRule(r *rule, refs []gatewayv1.HTTPBackendRef, status int) {
	closed := target{handling: in.share(&closedHandling(in.route, status).policy, policy.BareProfile)}
	if in.out.ingressBackends && len(refs) > 0 {
		closed.backend = model.WeightedBackend{Service: string(refs[0].Name), Port: strconv.Itoa(int(ptr.Deref(refs[0].Port, 0)))}
	}
	r.targets, r.canaries = []target{closed}, nil
}

// sticky returns the affinity of the route's annotations, or nil.
func (r *rules) sticky() *model.Sticky {
	return cmp.Or(r.annotated.Policy.Balancing, &model.Balancing{}).Sticky
}

// noteAffinity lets the sessions of a Service hold on every route that leads to it, as among Ingresses.
func (in *ruleReader) noteAffinity(backend compile.BackendRef) {
	out, name := in.out, backend.Key().Name
	if out.ingressBackends && out.sticky() != nil && backend.Namespace == in.route.Namespace && !slices.Contains(out.stickyBackends, name) {
		out.stickyBackends = append(out.stickyBackends, name)
	}
}

// changeAffinity applies a change to the lists that the route belongs in. The cookie is that of the newest route.
func (f *FrontEnd) changeAffinity(pass *compile.Pass, r *route, change compile.ListChange[*route]) {
	for _, backend := range r.stickyBackends {
		compile.ChangeList(f.affinity, backend, change)
		var sticky *model.Sticky
		if askers := f.affinity[backend]; len(askers) > 0 {
			sticky = askers[len(askers)-1].sticky()
		}
		pass.OfferAffinity(backend, sticky)
	}
}
