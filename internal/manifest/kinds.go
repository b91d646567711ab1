package manifest

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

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
	// older lists the other versions that are read. They have no field that the newest lacks.
	older []string
}

const gatewayVersion = gatewayv1.GroupName + "/v1"

var kinds = map[store.Kind]kind{
	store.KindIngress:   {"networking.k8s.io/v1", false, func() Object { return &networkingv1.Ingress{} }, nil},
	store.KindClass:     {"networking.k8s.io/v1", true, func() Object { return &networkingv1.IngressClass{} }, nil},
	store.KindService:   {"v1", false, func() Object { return &corev1.Service{} }, nil},
	store.KindSlice:     {"discovery.k8s.io/v1", false, func() Object { return &discoveryv1.EndpointSlice{} }, nil},
	store.KindSecret:    {"v1", false, func() Object { return &corev1.Secret{} }, nil},
	store.KindConfigMap: {"v1", false, func() Object { return &corev1.ConfigMap{} }, nil},
	store.KindNamespace: {"v1", true, func() Object { return &corev1.Namespace{} }, nil},

	store.KindGatewayClass:     {gatewayVersion, true, func() Object { return &gatewayv1.GatewayClass{} }, []string{"v1beta1"}},
	store.KindGateway:          {gatewayVersion, false, func() Object { return &gatewayv1.Gateway{} }, []string{"v1beta1"}},
	store.KindListenerSet:      {gatewayVersion, false, func() Object { return &gatewayv1.ListenerSet{} }, nil},
	store.KindHTTPRoute:        {gatewayVersion, false, func() Object { return &gatewayv1.HTTPRoute{} }, []string{"v1beta1"}},
	store.KindGRPCRoute:        {gatewayVersion, false, func() Object { return &gatewayv1.GRPCRoute{} }, nil},
	store.KindTLSRoute:         {gatewayVersion, false, func() Object { return &gatewayv1.TLSRoute{} }, []string{"v1alpha2", "v1alpha3"}},
	store.KindTCPRoute:         {gatewayVersion, false, func() Object { return &gatewayv1.TCPRoute{} }, []string{"v1alpha2"}},
	store.KindUDPRoute:         {gatewayVersion, false, func() Object { return &gatewayv1.UDPRoute{} }, []string{"v1alpha2"}},
	store.KindReferenceGrant:   {gatewayVersion, false, func() Object { return &gatewayv1.ReferenceGrant{} }, []string{"v1beta1"}},
	store.KindBackendTLSPolicy: {gatewayVersion, false, func() Object { return &gatewayv1.BackendTLSPolicy{} }, []string{"v1alpha3"}},
}

func (k kind) reads(apiVersion string) bool {
	older, inGroup := strings.CutPrefix(apiVersion, gatewayv1.GroupName+"/")
	return apiVersion == k.apiVersion || inGroup && slices.Contains(k.older, older)
}

// New returns an empty object of a kind that is read, or nil.
func New(kind store.Kind) Object {
	if known, is := kinds[kind]; is {
		return known.make()
	}
	return nil
}

// IsGatewayAPI reports whether a kind is one of Gateway API.
func IsGatewayAPI(kind store.Kind) bool { return kinds[kind].apiVersion == gatewayVersion }
