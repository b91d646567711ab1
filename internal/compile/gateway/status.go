package gateway

import (
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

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
func (f *FrontEnd) Status(_ *compile.Compiler, _ store.Key) *Status { return nil }
