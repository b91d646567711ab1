package store

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/model"
)

// The kinds of Gateway API.
const (
	KindGatewayClass     Kind = "GatewayClass"
	KindGateway          Kind = "Gateway"
	KindListenerSet      Kind = "ListenerSet"
	KindHTTPRoute        Kind = "HTTPRoute"
	KindGRPCRoute        Kind = "GRPCRoute"
	KindTLSRoute         Kind = "TLSRoute"
	KindTCPRoute         Kind = "TCPRoute"
	KindUDPRoute         Kind = "UDPRoute"
	KindReferenceGrant   Kind = "ReferenceGrant"
	KindBackendTLSPolicy Kind = "BackendTLSPolicy"
)

// KindGatewayPorts is the kind of GatewayPorts, which is no kind of Kubernetes.
const KindGatewayPorts Kind = "GatewayPorts"

// RouteKinds lists the kinds that are stored as a Route.
var RouteKinds = []Kind{KindHTTPRoute, KindGRPCRoute, KindTLSRoute, KindTCPRoute, KindUDPRoute}

// GatewayKinds lists all kinds of Gateway API.
var GatewayKinds = append([]Kind{KindGatewayClass, KindGateway, KindListenerSet, KindReferenceGrant, KindBackendTLSPolicy}, RouteKinds...)

// Versioned is the metadata of an object whose status names the generation that it is about.
type Versioned struct {
	Annotated
	Generation int64
	// Unread is nil unless the cluster's CRDs have allowed something that Genkan's types do not have.
	Unread *Unread
}

// Unread is a field of a spec that Genkan cannot read.
type Unread struct {
	Field string
	// Guards says that the field may restrict who gets through, so that the object must not be served without it.
	Guards bool
}

// SetUnread notes a field that was lost in decoding.
func (v *Versioned) SetUnread(unread *Unread) { v.Unread = unread }

// GatewaysListed is the key of a Metadata that a cluster's store has while it holds all that Gateway API needs.
// Without it, the absence of an object means nothing.
var GatewaysListed = Key{Kind: "GatewaysListed"}

// IsGatewayAPI reports whether a kind is one of the GatewayKinds.
func (k Kind) IsGatewayAPI() bool { return slices.Contains(GatewayKinds, k) }

// Resource returns the name of one of the GatewayKinds in the API server's paths.
func (k Kind) Resource() string {
	return strings.NewReplacer("classs", "classes", "policys", "policies").Replace(strings.ToLower(string(k)) + "s")
}

// GatewayClass is a GatewayClass without its status.
type GatewayClass struct {
	Versioned
	Spec gatewayv1.GatewayClassSpec
}

// Gateway is a Gateway without its status.
type Gateway struct {
	Versioned
	Spec gatewayv1.GatewaySpec
}

// ListenerSet is a ListenerSet without its status.
type ListenerSet struct {
	Versioned
	Spec gatewayv1.ListenerSetSpec
}

// Route is a route of any of the RouteKinds, without its status.
type Route struct {
	Versioned
	Parents   []gatewayv1.ParentReference
	Hostnames []gatewayv1.Hostname
	// One of these is set: the rules of an HTTPRoute, those of a GRPCRoute, or the backends of each rule of another kind.
	HTTP    []gatewayv1.HTTPRouteRule
	GRPC    []gatewayv1.GRPCRouteRule
	Streams [][]gatewayv1.BackendRef
}

// ReferenceGrant is a ReferenceGrant.
type ReferenceGrant struct {
	Metadata
	Spec gatewayv1.ReferenceGrantSpec
}

// BackendTLSPolicy is a BackendTLSPolicy without its status.
type BackendTLSPolicy struct {
	Versioned
	Spec gatewayv1.BackendTLSPolicySpec
}

// GatewayPorts holds the ports of NGINX that the leader has given to a Gateway with an
// address of its own. It has that Gateway's namespace, name and UID.
type GatewayPorts struct {
	Metadata
	Ports []GatewayPort
}

// GatewayPort leads a port of a Gateway's Service to a port of NGINX.
type GatewayPort struct {
	// Port is the listener's, and Target is NGINX's, from the Pool.
	Port, Target int
	Pool         model.Pool
	// Since is as in model.Listener.
	Since int64
}

// convertGatewayAPI is Convert for the kinds of Gateway API.
func convertGatewayAPI(object runtime.Object) Object {
	switch o := object.(type) {
	case *gatewayv1.GatewayClass:
		return &GatewayClass{versioned(KindGatewayClass, o), o.Spec}
	case *gatewayv1.Gateway:
		return &Gateway{versioned(KindGateway, o), o.Spec}
	case *gatewayv1.ListenerSet:
		return &ListenerSet{versioned(KindListenerSet, o), o.Spec}
	case *gatewayv1.ReferenceGrant:
		return &ReferenceGrant{metadata(KindReferenceGrant, o), o.Spec}
	case *gatewayv1.BackendTLSPolicy:
		return &BackendTLSPolicy{versioned(KindBackendTLSPolicy, o), o.Spec}
	case *gatewayv1.HTTPRoute:
		return &Route{Versioned: versioned(KindHTTPRoute, o), Parents: o.Spec.ParentRefs, Hostnames: o.Spec.Hostnames, HTTP: o.Spec.Rules}
	case *gatewayv1.GRPCRoute:
		return &Route{Versioned: versioned(KindGRPCRoute, o), Parents: o.Spec.ParentRefs, Hostnames: o.Spec.Hostnames, GRPC: o.Spec.Rules}
	case *gatewayv1.TLSRoute:
		route := &Route{Versioned: versioned(KindTLSRoute, o), Parents: o.Spec.ParentRefs, Hostnames: o.Spec.Hostnames}
		for _, rule := range o.Spec.Rules {
			route.Streams = append(route.Streams, rule.BackendRefs)
		}
		return route
	case *gatewayv1.TCPRoute:
		route := &Route{Versioned: versioned(KindTCPRoute, o), Parents: o.Spec.ParentRefs}
		for _, rule := range o.Spec.Rules {
			route.Streams = append(route.Streams, rule.BackendRefs)
		}
		return route
	case *gatewayv1.UDPRoute:
		route := &Route{Versioned: versioned(KindUDPRoute, o), Parents: o.Spec.ParentRefs}
		for _, rule := range o.Spec.Rules {
			route.Streams = append(route.Streams, rule.BackendRefs)
		}
		return route
	}
	return nil
}

func annotated(kind Kind, o metav1.Object) Annotated {
	return Annotated{metadata(kind, o), o.GetCreationTimestamp().Time, TrimAnnotations(maps.Clone(o.GetAnnotations()))}
}

// TrimAnnotations cuts annotations down in place, and returns them.
func TrimAnnotations(annotations map[string]string) map[string]string {
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	for key, text := range annotations {
		annotations[shared(key)] = shared(text) // this replaces the key's copy too
	}
	return annotations
}

func versioned(kind Kind, o metav1.Object) Versioned {
	return Versioned{Annotated: annotated(kind, o), Generation: o.GetGeneration()}
}
