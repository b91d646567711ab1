package gateway

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/store"
)

// ConditionNotFullyServed is raised on an accepted route of which some rule or hostname gets no traffic.
const ConditionNotFullyServed = "genkan.io/NotFullyServed"

func (f *FrontEnd) routeStatus(key store.Key) *Status {
	r := f.routes[key]
	if r == nil {
		return nil
	}
	s := statusOf(&r.Versioned)
	s.Route = &gatewayv1.RouteStatus{}
	for i, p := range r.parents {
		refused := f.whyRefused(r, i)
		conditions := []metav1.Condition{
			condition(s, gatewayv1.RouteConditionAccepted, refused, "The route is attached."),
			condition(s, gatewayv1.RouteConditionResolvedRefs, r.unresolved, resolvedMessage),
		}
		if refused == nil && r.dropped != nil {
			conditions = append(conditions, raised(s, gatewayv1.RouteConditionPartiallyInvalid, newProblem(r.dropped.reason, "Dropped Rule", "%s", r.dropped)))
		}
		if first, _ := f.verdictsOf(r, i); refused == nil && cmp.Or(p.idle, first) != nil {
			conditions = append(conditions, raised(s, ConditionNotFullyServed, cmp.Or(p.idle, first)))
		}
		s.Route.Parents = append(s.Route.Parents, gatewayv1.RouteParentStatus{ParentRef: *p.ref, ControllerName: gatewayv1.GatewayController(f.controller), Conditions: conditions})
	}
	return s
}

// whyRefused returns why a route is not accepted by one of its parents, or nil.
func (f *FrontEnd) whyRefused(r *route, parent int) *problem {
	if refused := cmp.Or(r.parents[parent].refused, r.closed); refused != nil {
		return refused
	}
	if first, lostAll := f.verdictsOf(r, parent); lostAll {
		return first
	}
	return nil
}

// verdictsOf returns the first verdict on the hosts that a route has through one parent, and whether it has lost them all.
func (f *FrontEnd) verdictsOf(r *route, parent int) (first *problem, lostAll bool) {
	lostAll = true
	for _, a := range r.attachments {
		if a.parent != parent {
			continue
		}
		found, judged := f.verdicts[a.place.hostName()][r.Key]
		if judged && first == nil {
			first = &found.problem
		}
		lostAll = lostAll && found.lost
	}
	return first, lostAll && first != nil
}
