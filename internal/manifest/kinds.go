package manifest

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/manifest/schema"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Object is an object of Kubernetes' API.
type Object interface {
	runtime.Object
	metav1.Object
}

type kind struct {
	apiVersion string
	global     bool
	make       func() Object
}

const gatewayVersion = gatewayv1.GroupName + "/v1"

var kinds = map[store.Kind]kind{
	store.KindIngress:   {"networking.k8s.io/v1", false, func() Object { return &networkingv1.Ingress{} }},
	store.KindClass:     {"networking.k8s.io/v1", true, func() Object { return &networkingv1.IngressClass{} }},
	store.KindService:   {"v1", false, func() Object { return &corev1.Service{} }},
	store.KindSlice:     {"discovery.k8s.io/v1", false, func() Object { return &discoveryv1.EndpointSlice{} }},
	store.KindSecret:    {"v1", false, func() Object { return &corev1.Secret{} }},
	store.KindConfigMap: {"v1", false, func() Object { return &corev1.ConfigMap{} }},
	store.KindNamespace: {"v1", true, func() Object { return &corev1.Namespace{} }},

	store.KindGatewayClass:     {gatewayVersion, true, func() Object { return &gatewayv1.GatewayClass{} }},
	store.KindGateway:          {gatewayVersion, false, func() Object { return &gatewayv1.Gateway{} }},
	store.KindListenerSet:      {gatewayVersion, false, func() Object { return &gatewayv1.ListenerSet{} }},
	store.KindHTTPRoute:        {gatewayVersion, false, func() Object { return &gatewayv1.HTTPRoute{} }},
	store.KindGRPCRoute:        {gatewayVersion, false, func() Object { return &gatewayv1.GRPCRoute{} }},
	store.KindTLSRoute:         {gatewayVersion, false, func() Object { return &gatewayv1.TLSRoute{} }},
	store.KindTCPRoute:         {gatewayVersion, false, func() Object { return &gatewayv1.TCPRoute{} }},
	store.KindUDPRoute:         {gatewayVersion, false, func() Object { return &gatewayv1.UDPRoute{} }},
	store.KindReferenceGrant:   {gatewayVersion, false, func() Object { return &gatewayv1.ReferenceGrant{} }},
	store.KindBackendTLSPolicy: {gatewayVersion, false, func() Object { return &gatewayv1.BackendTLSPolicy{} }},
}

// schemaOf returns the schema of a kind of Gateway API, or nil. The older versions have no field that v1 lacks.
func schemaOf(meta metav1.TypeMeta) *schema.Schema {
	if version, inGroup := strings.CutPrefix(meta.APIVersion, gatewayv1.GroupName+"/"); inGroup {
		return schema.Of(meta.Kind, version)
	}
	return nil
}

// New returns an empty object of a kind that is read, or nil.
func New(kind store.Kind) Object {
	if known, is := kinds[kind]; is {
		return known.make()
	}
	return nil
}
