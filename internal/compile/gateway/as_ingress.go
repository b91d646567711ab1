package gateway

import (
	"slices"
	"strconv"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Where Gateway API prescribes something else than an Ingress does, a route can ask for the latter. `genkan convert` writes these.
var (
	IngressBackends = annotation.Bool(annotation.OwnPrefix+"ingress-backends", annotation.Low,
		"On a route, treat backends as an Ingress does: a rule with none goes to the default backend, those after a rule's first are canaries, a missing Service answers 503, and appProtocol is ignored.")
	PortNames = annotation.New(annotation.OwnPrefix+"port-names", "port names", annotation.Low, parsePortNames,
		"On a route, the Service ports that logs, metrics and variables call by their names, where a backendRef has their numbers.")
	WildcardLabels = annotation.Enum(annotation.OwnPrefix+"wildcard-labels", annotation.Low, []string{"one", "any"},
		"On a route, how many labels the star of a hostname stands for. An Ingress's stands for one.").Default("any")
	Closed = annotation.Enum(annotation.OwnPrefix+"closed", annotation.Low, []string{"403", "503"},
		"On a route, answer all of its requests with this status, so that they reach no other route.").Protects()
	FromIngress = annotation.New(annotation.OwnPrefix+"from-ingress", "Ingress name", annotation.Low, value.Matching(`[a-z0-9.-]{1,253}`, "the name of an Ingress"),
		"On a route, the Ingress that it replaces. Routes of one Ingress share its rate limits, and have its name in $ingress_name.")
)

var parsePortName = value.Matching(`[a-z0-9-]{1,63}`, "a list of the names of ports")

func parsePortNames(text string) ([]string, error) {
	return value.Each(value.Fields(text), parsePortName)
}

// likeness is how far a route has asked to be like an Ingress.
type likeness struct {
	ingressBackends, viaClusterIP, oneLabel bool
	// sessionlessCanaries says that only the first backend of a rule has the route's affinity.
	sessionlessCanaries bool
	portNames           []string
	closedWith          int
}

func readLikeness(in *annotation.Reader) likeness {
	like := likeness{ingressBackends: IngressBackends.Get(in), oneLabel: WildcardLabels.Get(in) == "one"}
	// The ConfigMap's service-upstream would undo the sessions and the retries that a route's own fields ask for.
	like.viaClusterIP = (like.ingressBackends || policy.ServiceUpstream.Has(in)) && policy.ServiceUpstream.Get(in)
	like.sessionlessCanaries = like.ingressBackends && !policy.CanaryKeepsSessions(in)
	like.portNames = PortNames.Get(in)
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
