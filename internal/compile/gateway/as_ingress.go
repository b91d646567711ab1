package gateway

import (
	"slices"
	"strconv"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Where Gateway API prescribes something else than an Ingress does, a route can ask for the latter. `genkan convert` writes these.
var (
	IngressBackends = annotation.Bool(annotation.OwnPrefix+"ingress-backends", annotation.Low,
		"On a route, treat backends as an Ingress does: a rule with none goes to the default backend, a missing Service answers 503, appProtocol is ignored, and those after a rule's first are canaries.")
	WildcardLabels = annotation.Enum(annotation.OwnPrefix+"wildcard-labels", annotation.Low, []string{"one", "any"},
		"On a route, how many labels the star of a hostname stands for. An Ingress's stands for one.").Default("any")
	Closed = annotation.Enum(annotation.OwnPrefix+"closed", annotation.Low, []string{"403", "503"},
		"On a route, answer all of its requests with this status, so that they reach no other route.").Protects()
	FromIngress = annotation.New(annotation.OwnPrefix+"from-ingress", "Ingress name", annotation.Low, value.Matching(`[a-z0-9.-]{1,253}`, "the name of an Ingress"),
		"On a route, the Ingress that it replaces. Routes of one Ingress share its rate limits, and have its name in $ingress_name.")
)

// likeness is how far a route has asked to be like an Ingress.
type likeness struct {
	ingressBackends, viaClusterIP, oneLabel bool
	// sessionlessCanaries says that only the first backend of a rule has the route's affinity.
	sessionlessCanaries bool
	closedWith          int
}

func readLikeness(in *annotation.Reader) likeness {
	like := likeness{ingressBackends: IngressBackends.Get(in), oneLabel: WildcardLabels.Get(in) == "one"}
	// The ConfigMap's service-upstream would undo the sessions and the retries that a route's own fields ask for.
	like.viaClusterIP = (like.ingressBackends || policy.ServiceUpstream.Has(in)) && policy.ServiceUpstream.Get(in)
	like.sessionlessCanaries = like.ingressBackends && !policy.CanaryKeepsSessions(in)
	like.closedWith, _ = strconv.Atoi(Closed.Get(in)) // 0 if there is none
	return like
}

// limitWildcard makes a wildcard host stand for one label, if all of its routes ask for that.
func (m *merger) limitWildcard() {
	routes := m.wide.Members
	if len(routes) == 0 || !isWildcard(m.hostname) || m.hostname == model.DefaultHost {
		return
	}
	at := slices.IndexFunc(routes, func(r *route) bool { return !r.oneLabel })
	m.host.OneLabel = at < 0
	for _, r := range routes {
		if r.oneLabel && at >= 0 {
			m.report(r, WildcardLabels.Name, diagnostic.Warning, diagnostic.NoEffect, "has no effect on %s, which %s serves for any number of labels; set it there too.", m.label(), routes[at].Key)
		}
	}
}

// countsAsEmpty reports whether a backend that cannot be resolved is served as one with no ready pod.
func (in *ruleReader) countsAsEmpty(found service, p *problem) bool {
	return in.out.ingressBackends && p.reason == string(gatewayv1.RouteReasonBackendNotFound) && in.view.CheckBackend(found.BackendRef) != nil
}

// defaultTarget leads to the controller's default backend, which is a 404 page unless --default-backend-service names another.
func (in *ruleReader) defaultTarget(f *filters) target {
	d := in.newDraft(false, f)
	d.profile = *policy.ForDefaultBackend(in.view.View, &in.route.Annotated, &d.Policy, &d.profile)
	key, exists := in.view.Options().DefaultBackend()
	if exists {
		in.out.backends = append(in.out.backends, key)
	}
	return target{model.WeightedBackend{Name: key.Name}, in.finishDraft(d)}
}
