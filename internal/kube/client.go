// Package kube is a client of the API groups that Genkan uses. client-go's own has every group, and would add a tenth to the binary.
package kube

import (
	"cmp"

	"k8s.io/client-go/discovery"
	admissionv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	discoveryv1 "k8s.io/client-go/kubernetes/typed/discovery/v1"
	networkingv1 "k8s.io/client-go/kubernetes/typed/networking/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
)

// Client has one connection and one rate limit for all of its groups.
type Client struct {
	Admission    admissionv1.AdmissionregistrationV1Interface
	Apps         appsv1.AppsV1Interface
	Coordination coordinationv1.CoordinationV1Interface
	Core         corev1.CoreV1Interface
	Discovery    discoveryv1.DiscoveryV1Interface
	Networking   networkingv1.NetworkingV1Interface
	// Server says which kinds the API server has.
	Server *discovery.DiscoveryClient
}

// New makes no request.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	if config.RateLimiter == nil && config.QPS > 0 {
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, config.Burst)
	}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	var c Client
	var errs [7]error
	c.Admission, errs[0] = admissionv1.NewForConfigAndClient(config, connection)
	c.Apps, errs[1] = appsv1.NewForConfigAndClient(config, connection)
	c.Coordination, errs[2] = coordinationv1.NewForConfigAndClient(config, connection)
	c.Core, errs[3] = corev1.NewForConfigAndClient(config, connection)
	c.Discovery, errs[4] = discoveryv1.NewForConfigAndClient(config, connection)
	c.Networking, errs[5] = networkingv1.NewForConfigAndClient(config, connection)
	c.Server, errs[6] = discovery.NewDiscoveryClientForConfigAndClient(config, connection)
	return &c, cmp.Or(errs[:]...)
}
