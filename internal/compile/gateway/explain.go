package gateway

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// inquiry answers a question about one request.
type inquiry struct {
	*compile.Inquiry
	view *view
	// port is the one that the request came to, as in a place.
	port string
}

// Explain implements compile.FrontEnd.
func (f *FrontEnd) Explain(question *compile.Inquiry) {
	q := &inquiry{Inquiry: question, view: &view{View: question.View, all: f}}
	if q.port, _ = model.SplitHostName(q.Host); q.port == "" {
		q.port = model.SharedHTTP
		if q.HTTPS {
			q.port = model.SharedHTTPS
		}
	}
	if f.routes[q.Object] != nil {
		q.explainRule()
	} else if l := q.listenerOf(q.Host); l != nil && q.Closed {
		q.explainClosedHost(l)
	}
	if q.Handshake != nil {
		q.explainCertificate()
	}
	for _, kind := range store.RouteKinds {
		for _, object := range q.Sorted(kind, func(object store.Object) bool { return q.concerns(object.(*store.Route)) }) {
			q.explainOther(object.(*store.Route))
		}
	}
}

func (q *inquiry) explainRule() {
	field := fmt.Sprintf("spec.rules[%d]", q.Rule)
	if q.Closed {
		q.Closers(q.Object, func(d diagnostic.Diagnostic) bool {
			return !strings.HasPrefix(d.Field, "spec.rules[") || strings.HasPrefix(d.Field, field)
		})
	}
	q.Add(compile.NoBackend, q.Diagnostics(q.Object, func(d diagnostic.Diagnostic) bool {
		return !d.Closes && d.Severity != diagnostic.Note && (d.Field == field || strings.HasPrefix(d.Field, field+".backendRefs"))
	})...)
}

func (q *inquiry) explainClosedHost(l *listener) {
	if l.closed {
		q.Add(compile.ClosedRoute, q.aboutListener(l)...)
		return
	}
	var members []store.Key
	for _, r := range q.view.all.claims[place{q.port, q.Hostname()}.claim()] {
		if slices.Contains(r.hosts, q.Host) {
			members = append(members, r.Key)
		}
	}
	q.HostClosers(members)
}

// listenerOf returns the listener that a host is on, or nil for a host of Ingresses.
func (q *inquiry) listenerOf(host string) *listener {
	port, hostname := model.SplitHostName(host)
	if port == "" {
		return nil
	}
	at := place{port, hostname}
	b := &hostBuilder{view: q.view, record: &compile.HostRecord{}, hostname: hostname}
	if admitted := b.admit(at); len(admitted) > 0 {
		return admitted[0].through
	}
	if own := q.view.all.placed[at]; len(own) > 0 {
		return own[0]
	}
	return nil
}

// aboutListener returns what is wrong with a listener, or with the whole of its Gateway.
func (q *inquiry) aboutListener(l *listener) []diagnostic.Diagnostic {
	found := aboutAll(&l.owner.Metadata, l.unresolved, l.refused, l.conflict)
	if g := q.view.all.gateways[l.gateway]; g != nil {
		found = append(found, aboutAll(&g.Metadata, g.refused)...)
	}
	return found
}

func (q *inquiry) explainCertificate() {
	l := q.listenerOf(q.Handshake.Host)
	if l == nil {
		return
	}
	if q.Handshake.Secret != "" {
		q.Say(compile.OfCertificate, &l.owner.Metadata, l.field+".tls", "names this Secret for the listener %s.", l.id.name)
	}
	q.Add(compile.OfCertificate, aboutAll(&l.owner.Metadata, l.unresolved)...)
}

// fitOf returns how well a route's own hostnames fit the request's name.
func (q *inquiry) fitOf(object *store.Route) (best compile.Fit) {
	if len(object.Hostnames) == 0 {
		return compile.AnyName
	}
	_, parent, _ := strings.Cut(q.Name, ".")
	r := q.view.all.routes[object.Key]
	for _, hostname := range object.Hostnames {
		tooDeep := r != nil && r.oneLabel && isWildcard(string(hostname)) && string(hostname) != "*."+parent
		if covers(string(hostname), q.Name) && !tooDeep {
			best = max(best, compile.FitOf(string(hostname)))
		}
	}
	return best
}

// concerns is a quick test, which the routes of other hosts fail.
func (q *inquiry) concerns(object *store.Route) bool {
	isStream := object.Kind != store.KindHTTPRoute && object.Kind != store.KindGRPCRoute
	if object.Key == q.Object || isStream && (len(object.Hostnames) == 0 || !q.HTTPS) {
		return false
	}
	return q.fitOf(object) != compile.NoFit || slices.ContainsFunc(object.Hostnames, func(hostname gatewayv1.Hostname) bool { return q.MissesHost(string(hostname)) != "" })
}

// contests reports whether a route that fits the name would compete for the request if it were served.
func (q *inquiry) contests(object *store.Route, fit compile.Fit) bool {
	if fit > compile.FitOf(q.Hostname()) {
		return true
	}
	competes := func(path string, exact bool) bool {
		if fit == compile.AnyName { // it takes the names of its listeners, and may be of any Gateway in the cluster
			return q.mayListen(object) && (q.Unmatched || q.RoutePath != "" && len(path) > len(q.RoutePath))
		}
		return q.Unmatched || q.Contests(fit, path, exact)
	}
	for _, rule := range object.HTTP {
		for _, match := range rule.Matches {
			path := ptr.Deref(match.Path, gatewayv1.HTTPPathMatch{})
			text, exact := ptr.Deref(path.Value, "/"), ptr.Deref(path.Type, "") == gatewayv1.PathMatchExact
			if value.PathMayMatch(text, exact, q.Path) && competes(text, exact) {
				return true
			}
		}
	}
	matchesAll := len(object.HTTP) == 0 || slices.ContainsFunc(object.HTTP, func(rule gatewayv1.HTTPRouteRule) bool { return len(rule.Matches) == 0 })
	return matchesAll && competes("/", false)
}

// mayListen is false if every parent of a route is known to have other hostnames only.
func (q *inquiry) mayListen(object *store.Route) bool {
	return slices.ContainsFunc(object.Parents, func(ref gatewayv1.ParentReference) bool {
		key, isParent := parentKey(object.Namespace, ref)
		g := compile.Read[*store.Gateway](q.View, key)
		return isParent && (g == nil || slices.ContainsFunc(g.Spec.Listeners, func(l gatewayv1.Listener) bool {
			return ptr.Deref(ref.SectionName, l.Name) == l.Name && covers(hostnameOf(l.Hostname), q.Name)
		}))
	})
}

// explainOther is for a route that does not have the request.
func (q *inquiry) explainOther(object *store.Route) {
	fit := q.fitOf(object)
	if fit == compile.NoFit {
		for i, hostname := range object.Hostnames {
			if how := q.MissesHost(string(hostname)); how != "" {
				q.Say(compile.NearHost, &object.Metadata, fmt.Sprintf("spec.hostnames[%d]", i), "%s", how)
			}
		}
		return
	}
	r := cmp.Or(q.view.all.routes[object.Key], &route{Route: object})
	if !q.contests(object, fit) || slices.ContainsFunc(r.attachments, func(a attachment) bool { return a.place.port == q.port && q.serves(r, a) }) {
		return
	}
	if why := q.WhyUnwatched(object.Namespace); why != "" {
		q.Say(compile.Unserved, &object.Metadata, "", "%s", why)
		return
	}
	q.explainParents(object)
	here := slices.DeleteFunc(slices.Clone(r.hosts), func(host string) bool {
		port, hostname := model.SplitHostName(host)
		return port != q.port || !covers(hostname, q.Name)
	})
	q.Add(compile.Unserved, q.Diagnostics(r.Key, func(d diagnostic.Diagnostic) bool {
		return strings.HasPrefix(d.Field, "spec.parentRefs") || d.Field == "spec.hostnames" || d.Closes && d.Field == "spec.rules"
	}, here...)...)
	q.explainListeners(r)
}

func (q *inquiry) serves(r *route, a attachment) bool {
	return covers(a.place.hostname, q.Name) && !q.view.all.verdicts[a.place.hostName()][r.Key].lost
}

// explainListeners says where a route is served instead, and what is wrong with its listeners that serve nothing.
func (q *inquiry) explainListeners(r *route) {
	for _, p := range r.parents {
		for _, id := range p.listeners {
			for _, l := range cmp.Or(q.view.all.parents[id.parent], &parent{}).listeners {
				switch {
				case l.id != id || !q.Unmatched:
				case !covers(l.place.hostname, q.Name):
					q.Say(compile.Unserved, &r.Metadata, "", "is attached to the listener %s of %s, whose hostname %s does not match %s; change that, or attach it to another.", id.name, id.parent, l.place.hostname, q.Name)
				case l.place.port == "":
					q.Add(compile.Unserved, q.aboutListener(l)...)
				case l.place.port == q.port:
				case l.place.isShared():
					q.Say(compile.Unserved, &r.Metadata, "", "is served over %s, by the listener %s of %s; use that protocol, or attach it to a listener for this one.", l.protocol, id.name, id.parent)
				default:
					q.Say(compile.Unserved, &r.Metadata, "", "is served on an address of its own; ask about that with --gateway %s and the port %d.", l.gateway.Path(), l.port)
				}
			}
		}
	}
}

// explainParents is for the parents that are not ours, of which a route's status says nothing.
func (q *inquiry) explainParents(object *store.Route) {
	if len(object.Parents) == 0 {
		q.Say(compile.Unserved, &object.Metadata, "", "names no Gateway; add one to spec.parentRefs.")
	}
	for i, ref := range object.Parents {
		if key, isParent := parentKey(object.Namespace, ref); isParent && q.view.all.parents[key] == nil {
			if why := q.whyNotOurs(key); why != "" {
				q.Say(compile.Unserved, &object.Metadata, fmt.Sprintf("spec.parentRefs[%d]", i), "%s %s", key, why)
			}
		}
	}
}

// whyNotOurs completes a sentence about a Gateway or a ListenerSet. It is empty for one that is about to be compiled.
func (q *inquiry) whyNotOurs(key store.Key) string {
	if why := q.WhyUnwatched(key.Namespace); why != "" {
		return why
	}
	switch object := compile.Read[store.Object](q.View, key).(type) {
	case *store.ListenerSet:
		ref := object.Spec.ParentRef
		owner := store.Key{Kind: store.KindGateway, Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(key.Namespace))), Name: string(ref.Name)}
		if why := q.whyNotOurs(owner); why != "" {
			return fmt.Sprintf("belongs to %s, which %s", owner, why)
		}
		return ""
	case *store.Gateway:
		return q.whyNotOfClass(string(object.Spec.GatewayClassName))
	}
	return diagnostic.DoesNotExist + ", or correct the name and the namespace."
}

func (q *inquiry) whyNotOfClass(name string) string {
	if q.view.classNamed(name) != nil {
		return ""
	}
	var ours []string
	for _, class := range q.Sorted(store.KindGatewayClass, func(class store.Object) bool { return q.view.all.classes[class.Meta().Name] != nil }) {
		ours = append(ours, class.Meta().Name)
	}
	advice := "set its spec.gatewayClassName to " + cmp.Or(strings.Join(ours, " or "), sharedClass) + "."
	if ours == nil && !q.Options().Folder {
		advice = fmt.Sprintf("create a GatewayClass with the controller %s, and name that.", q.view.all.controller)
	}
	if class := compile.Read[*store.GatewayClass](q.View, store.Key{Kind: store.KindGatewayClass, Name: name}); class != nil {
		return fmt.Sprintf("has the class %q, which belongs to the controller %s; %s", name, class.Spec.ControllerName, advice)
	}
	return fmt.Sprintf("has the class %q, and there is no such GatewayClass; %s", name, advice)
}
