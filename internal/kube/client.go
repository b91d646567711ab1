// Package kube is a client of the resources that Genkan uses. Each of client-go's typed clients, and its
// leader election, links every API group and registers it at the start, which adds 15 MiB to the binary.
package kube

import (
	"cmp"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// Client has one connection and one rate limit for all of its resources.
type Client struct {
	ConfigMaps     Namespaced[*corev1.ConfigMap, *corev1.ConfigMapList]
	DaemonSets     Namespaced[*appsv1.DaemonSet, *appsv1.DaemonSetList]
	Deployments    Namespaced[*appsv1.Deployment, *appsv1.DeploymentList]
	EndpointSlices Namespaced[*discoveryv1.EndpointSlice, *discoveryv1.EndpointSliceList]
	Events         Namespaced[*corev1.Event, *corev1.EventList]
	Ingresses      Namespaced[*networkingv1.Ingress, *networkingv1.IngressList]
	Leases         Namespaced[*coordinationv1.Lease, *coordinationv1.LeaseList]
	Pods           Namespaced[*corev1.Pod, *corev1.PodList]
	Secrets        Namespaced[*corev1.Secret, *corev1.SecretList]
	Services       Namespaced[*corev1.Service, *corev1.ServiceList]

	IngressClasses Resource[*networkingv1.IngressClass, *networkingv1.IngressClassList]
	Namespaces     Resource[*corev1.Namespace, *corev1.NamespaceList]
	Nodes          Resource[*corev1.Node, *corev1.NodeList]
	Webhooks       Resource[*admissionv1.ValidatingWebhookConfiguration, *admissionv1.ValidatingWebhookConfigurationList]

	// These make any other request in their API group. With AbsPath, a request reaches any group.
	Core, Discovery, Networking rest.Interface
}

var scheme = sync.OnceValue(func() *runtime.Scheme {
	groups := runtime.NewSchemeBuilder(admissionv1.AddToScheme, appsv1.AddToScheme, coordinationv1.AddToScheme,
		corev1.AddToScheme, discoveryv1.AddToScheme, networkingv1.AddToScheme)
	types := runtime.NewScheme()
	_ = groups.AddToScheme(types) // it only adds types
	return types
})

// Knows reports whether a kind exists in one of the API groups that the client uses.
func Knows(kind schema.GroupVersionKind) bool { return scheme().Recognizes(kind) }

// New makes no request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.NegotiatedSerializer = rest.CodecFactoryForGeneratedClient(scheme(), serializer.NewCodecFactory(scheme())).WithoutConversion()
	if config.RateLimiter == nil && config.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, config.Burst)
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	group := func(path string, version schema.GroupVersion) rest.Interface {
		config.APIPath, config.GroupVersion = path, &version
		client, failure := rest.RESTClientForConfigAndClient(config, connection)
		err = cmp.Or(err, failure)
		return client
	}
	core, apps := group("/api", corev1.SchemeGroupVersion), group("/apis", appsv1.SchemeGroupVersion)
	discovery, networking := group("/apis", discoveryv1.SchemeGroupVersion), group("/apis", networkingv1.SchemeGroupVersion)
	admission, coordination := group("/apis", admissionv1.SchemeGroupVersion), group("/apis", coordinationv1.SchemeGroupVersion)
	if err != nil {
		return nil, err
	}
	c := &Client{Core: core, Discovery: discovery, Networking: networking}
	c.ConfigMaps.bind(core, "configmaps")
	c.DaemonSets.bind(apps, "daemonsets")
	c.Deployments.bind(apps, "deployments")
	c.EndpointSlices.bind(discovery, "endpointslices")
	c.Events.bind(core, "events")
	c.Ingresses.bind(networking, "ingresses")
	c.Leases.bind(coordination, "leases")
	c.Pods.bind(core, "pods")
	c.Secrets.bind(core, "secrets")
	c.Services.bind(core, "services")
	bindGlobal(&c.IngressClasses, networking, "ingressclasses")
	bindGlobal(&c.Namespaces, core, "namespaces")
	bindGlobal(&c.Nodes, core, "nodes")
	bindGlobal(&c.Webhooks, admission, "validatingwebhookconfigurations")
	return c, nil
}
