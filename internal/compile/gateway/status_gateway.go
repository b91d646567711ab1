package gateway

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/store"
)

const resolvedMessage = "Every reference can be followed."

func (f *FrontEnd) gatewayStatus(key store.Key) *Status {
	m := f.merged[key]
	if m == nil {
		return nil
	}
	s, own, sets := statusOf(&m.Versioned), m.parents[0], int32(0)
	for _, set := range m.parents[1:] {
		if m.whySetRefused(set) == nil {
			sets++
		}
	}
	refused := cmp.Or(m.refused, m.classProblem())
	if !own.hasValidListener() && sets == 0 {
		refused = cmp.Or(refused, own.invalidListeners())
	}
	pending := m.whyPending(own.listeners...)
	if refused != nil {
		pending = newProblem(gatewayv1.GatewayReasonInvalid, refused.field, "%s", refused.message)
	}
	s.Gateway = &gatewayv1.GatewayStatus{AttachedListenerSets: &sets, Listeners: f.listenerStatuses(s, m, own), Conditions: []metav1.Condition{
		own.accepted(s, refused),
		condition(s, gatewayv1.GatewayConditionProgrammed, pending, "NGINX has the Gateway's listeners."),
		condition(s, gatewayv1.GatewayConditionResolvedRefs, cmp.Or(m.unresolved, own.unresolvedListener()), resolvedMessage),
	}}
	if slices.ContainsFunc(slices.Collect(maps.Values(m.validation)), func(checks clientCheck) bool { return checks.insecure }) {
		s.Gateway.Conditions = append(s.Gateway.Conditions, raised(s, gatewayv1.GatewayConditionInsecureFrontendValidationMode,
			newProblem(gatewayv1.GatewayReasonConfigurationChanged, "spec.tls.frontend", "AllowInsecureFallback admits clients that have no valid certificate.")))
	}
	for _, address := range m.Spec.Addresses {
		if address.Value != "" {
			s.Addresses = append(s.Addresses, address.Value)
		}
	}
	if m.class.dedicated {
		s.Service = m.service()
		s.KeepService = s.Service == nil
	}
	return s
}

func (m *merged) classProblem() *problem {
	if m.class.refused == nil {
		return nil
	}
	return newProblem(gatewayv1.GatewayReasonInvalidParameters, "spec.gatewayClassName",
		"the parameters of %s cannot be used; its status says why. A Service that the Gateway has stays as it is.", m.class.Key)
}

// service returns nil if it is not known what the Gateway's Service should be.
func (m *merged) service() *Service {
	if m.refused != nil || m.class.refused != nil || len(m.ports) == 0 {
		return nil
	}
	service := &Service{Parameters: m.class.parameters, Ports: slices.SortedFunc(maps.Values(m.ports), func(a, b ServicePort) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Pool, b.Pool))
	})}
	if infrastructure := m.Spec.Infrastructure; infrastructure != nil {
		service.Labels, service.Annotations = plain(infrastructure.Labels), plain(infrastructure.Annotations)
	}
	return service
}

func plain[K, V ~string](typed map[K]V) map[string]string {
	texts := make(map[string]string, len(typed))
	for key, text := range typed {
		texts[string(key)] = string(text)
	}
	return texts
}

// whyPending returns why one of these listeners is valid and still has no port of NGINX, or nil.
func (m *merged) whyPending(listeners ...*listener) *problem {
	for _, l := range listeners {
		if _, open := m.open[l.place.port]; m.class.dedicated && l.isValid() && !open {
			return cmp.Or(m.noPool, newProblem(gatewayv1.GatewayReasonPending, l.field, "port %d has yet to get one of the ports of --gateway-ports.", l.port))
		}
	}
	return nil
}

func (p *parent) hasValidListener() bool {
	return slices.ContainsFunc(p.listeners, func(l *listener) bool { return l.isValid() })
}

// invalidListeners names those that serve nothing, or returns nil.
func (p *parent) invalidListeners() *problem {
	var names []string
	for _, l := range p.listeners {
		if !l.isValid() {
			names = append(names, string(l.id.name))
		}
	}
	if names == nil && len(p.listeners) > 0 {
		return nil
	}
	return newProblem(gatewayv1.GatewayReasonListenersNotValid, "spec.listeners", "these serve nothing, and their own conditions say why: %s.", strings.Join(names, ", "))
}

func (p *parent) unresolvedListener() *problem {
	for _, l := range p.listeners {
		if l.unresolved != nil {
			return newProblem(gatewayv1.GatewayReasonListenersNotResolved, l.unresolved.field, "%s", l.unresolved.message)
		}
	}
	return nil
}

// accepted is true also if only some listeners are valid.
func (p *parent) accepted(s *Status, refused *problem) metav1.Condition {
	if some := p.invalidListeners(); refused == nil && some != nil {
		return raised(s, gatewayv1.GatewayConditionAccepted, some)
	}
	return condition(s, gatewayv1.GatewayConditionAccepted, refused, "All listeners are valid.")
}

func (m *merged) whySetRefused(set *parent) *problem {
	switch {
	case set.refused != nil:
		return set.refused
	case m.refused != nil:
		return newProblem(gatewayv1.ListenerSetReasonParentNotAccepted, "spec.parentRef", "%s is not accepted; its status says why.", m.Key)
	case !set.hasValidListener():
		return set.invalidListeners()
	}
	return nil
}

func (f *FrontEnd) listenerSetStatus(key store.Key) *Status {
	set := f.parents[key]
	if set == nil || f.merged[set.gateway.Key] == nil {
		return nil
	}
	s, m := statusOf(set.Versioned), f.merged[set.gateway.Key]
	refused := m.whySetRefused(set)
	s.ListenerSet = &gatewayv1.ListenerSetStatus{Conditions: []metav1.Condition{
		set.accepted(s, refused),
		condition(s, gatewayv1.ListenerSetConditionProgrammed, cmp.Or(refused, m.whyPending(set.listeners...)), "NGINX has the listeners."),
	}}
	for _, entry := range f.listenerStatuses(s, m, set) {
		s.ListenerSet.Listeners = append(s.ListenerSet.Listeners, gatewayv1.ListenerEntryStatus(entry))
	}
	return s
}

func (f *FrontEnd) listenerStatuses(s *Status, m *merged, p *parent) (all []gatewayv1.ListenerStatus) {
	for _, l := range p.listeners {
		status := gatewayv1.ListenerStatus{
			Name: l.id.name, SupportedKinds: []gatewayv1.RouteGroupKind{}, AttachedRoutes: int32(f.attached[l.id]), Conditions: m.listenerConditions(s, l),
		}
		for _, kind := range l.kinds {
			status.SupportedKinds = append(status.SupportedKinds, gatewayv1.RouteGroupKind{Group: new(gatewayv1.Group(gatewayv1.GroupName)), Kind: gatewayv1.Kind(kind)})
		}
		all = append(all, status)
	}
	return all
}

func (m *merged) listenerConditions(s *Status, l *listener) []metav1.Condition {
	conflicted := condition(s, gatewayv1.ListenerConditionConflicted, newProblem(gatewayv1.ListenerReasonNoConflicts, "", "No other listener has its place."), "")
	if l.conflict != nil {
		conflicted = raised(s, gatewayv1.ListenerConditionConflicted, l.conflict)
	}
	conditions := []metav1.Condition{
		condition(s, gatewayv1.ListenerConditionAccepted, cmp.Or(l.conflict, l.refused), "Genkan can serve this port and protocol."),
		condition(s, gatewayv1.ListenerConditionProgrammed, m.whyIdle(l), "NGINX has the listener."),
		condition(s, gatewayv1.ListenerConditionResolvedRefs, l.unresolved, resolvedMessage),
		conflicted,
	}
	if l.overlaps {
		conditions = append(conditions, raised(s, gatewayv1.ListenerConditionOverlappingTLSConfig, newProblem(gatewayv1.ListenerReasonOverlappingHostnames, l.field,
			"another HTTPS listener of the port matches some of the same names. A request on a connection for the other one gets 421, and browsers then connect anew.")))
	}
	return conditions
}
