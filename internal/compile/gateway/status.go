package gateway

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/features"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Status is what Genkan has to say in an object's status, once NGINX has the object. One of the pointers is set.
// Conditions have no transition time, a Gateway has no addresses, and lists hold no other controller's entries.
type Status struct {
	UID        types.UID
	Generation int64

	Class       *gatewayv1.GatewayClassStatus
	Gateway     *gatewayv1.GatewayStatus
	ListenerSet *gatewayv1.ListenerSetStatus
	Route       *gatewayv1.RouteStatus
	Policy      *gatewayv1.PolicyStatus

	// Addresses holds the values in a Gateway's spec.addresses. It is not programmed until it has them all.
	Addresses []string
	// Service is set for an accepted Gateway that is to have an address of its own.
	Service *Service
	// KeepService is set in its place while a mistake in the Gateway or its class hides what the Service should
	// be. One that exists stays as it is, with its ports, as a load balancer's address may never come back.
	KeepService bool
}

// Service is the Service that a Gateway needs.
type Service struct {
	Parameters
	// Labels and Annotations are the Gateway's spec.infrastructure.
	Labels, Annotations map[string]string
	// Ports has one entry for each port number and transport protocol, in order.
	Ports []ServicePort
}

// ServicePort is a port of a Gateway, and the pool from which it needs a port of NGINX.
type ServicePort struct {
	Port int
	Pool model.Pool
}

// Status returns nil for an object that is gone, or is not ours. The compiler is the one that has this front end.
func (f *FrontEnd) Status(c *compile.Compiler, key store.Key) (status *Status) {
	c.Inspect(func() {
		switch key.Kind {
		case store.KindGatewayClass:
			status = f.classStatus(key)
		case store.KindGateway:
			status = f.gatewayStatus(key)
		case store.KindListenerSet:
			status = f.listenerSetStatus(key)
		case store.KindBackendTLSPolicy:
			status = f.policyStatus(key, gatewayv1.GatewayController(f.controller))
		default:
			status = f.routeStatus(key)
		}
	})
	return status
}

func statusOf(object *store.Versioned) *Status {
	return &Status{UID: object.UID, Generation: object.Generation}
}

// condition is true with the reason of its own name, or false because of the problem.
func condition[T ~string](s *Status, kind T, p *problem, message string) metav1.Condition {
	c := metav1.Condition{Type: string(kind), Status: metav1.ConditionTrue, ObservedGeneration: s.Generation, Reason: string(kind), Message: message}
	if p != nil {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, p.reason, p.String()
	}
	return c
}

// raised is a condition that is true because of the problem.
func raised[T ~string](s *Status, kind T, p *problem) metav1.Condition {
	c := condition(s, kind, p, "")
	c.Status = metav1.ConditionTrue
	return c
}

func (f *FrontEnd) classStatus(key store.Key) *Status {
	c := f.classes[key.Name]
	if c == nil {
		return nil
	}
	s, message := statusOf(&c.Versioned), "Its Gateways share the address that Ingresses have."
	if c.dedicated {
		message = "Each of its Gateways gets a Service of its own."
	}
	s.Class = &gatewayv1.GatewayClassStatus{
		Conditions:        []metav1.Condition{condition(s, gatewayv1.GatewayClassConditionStatusAccepted, c.refused, message)},
		SupportedFeatures: c.features(),
	}
	return s
}

// features lists in order what the Gateways of a class can do.
func (c *class) features() (supported []gatewayv1.SupportedFeature) {
	names := features.SetsToNamesSet(features.AllFeatures).Difference(features.SetsToNamesSet(features.MeshCoreFeatures, features.MeshExtendedFeatures))
	if !c.dedicated {
		names.Delete(features.SupportGatewayPort8080, features.SupportGatewayStaticAddresses, features.SupportGatewayInfrastructure, features.SupportTCPRoute, features.SupportUDPRoute)
	}
	if !c.dedicated && !c.passthrough {
		names = names.Difference(features.SetsToNamesSet(features.TLSRouteCoreFeatures, features.TLSRouteExtendedFeatures))
	}
	for _, name := range sets.List(names) {
		supported = append(supported, gatewayv1.SupportedFeature{Name: gatewayv1.FeatureName(name)})
	}
	return supported
}
