package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// ownAddress is a dedicated Gateway for all hosts on port 80.
func ownAddress(name, spec string) harness.Gateway {
	return harness.Gateway{Name: name, Dedicated: true, Listeners: "[{name: http, port: 80, protocol: HTTP}]", Spec: spec}
}

func madeFor(n *harness.Tenant) client.MatchingLabels {
	return client.MatchingLabels{"genkan.io/gateway-namespace": n.Namespace}
}

// awaitEndpoints waits until the tenant's only Gateway has these endpoints, each as "ADDRESS:PORT READY SERVING".
func awaitEndpoints(t *testing.T, n *harness.Tenant, want ...string) {
	t.Helper()
	slices.Sort(want)
	harness.Eventually(t, func() error {
		var list discoveryv1.EndpointSliceList
		harness.Check(t, harness.Cluster(t).List(t.Context(), &list, madeFor(n)))
		var got []string
		for _, slice := range list.Items {
			for _, port := range slice.Ports {
				for _, e := range slice.Endpoints {
					got = append(got, fmt.Sprintf("%s:%d %t %t", e.Addresses[0], *port.Port, *e.Conditions.Ready, *e.Conditions.Serving))
				}
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the endpoints are %q, want %q", got, want)
		}
		return nil
	})
}

func awaitNoService(t *testing.T, n *harness.Tenant) {
	t.Helper()
	awaitEndpoints(t, n)
	harness.Eventually(t, func() error {
		var list corev1.ServiceList
		if harness.Check(t, harness.Cluster(t).List(t.Context(), &list, madeFor(n))); len(list.Items) > 0 {
			return fmt.Errorf("the Service %s is still there", list.Items[0].Name)
		}
		return nil
	})
}

// editObject changes the stored object of this one's name, and leaves the result in it.
func editObject(t *testing.T, object client.Object, edit func()) {
	t.Helper()
	harness.Check(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		harness.Check(t, harness.Cluster(t).Get(t.Context(), client.ObjectKeyFromObject(object), object))
		edit()
		return harness.Cluster(t).Update(t.Context(), object)
	}))
}

// classWith makes a further dedicated class for one tenant, and returns its parameters for the test to put.
func classWith(n *harness.Tenant) func(harness.Map) harness.Resource {
	n.Put(harness.YAML(`{kind: GatewayClass, metadata: {name: {ns}}, spec: {controllerName: {controller},
		parametersRef: {group: "", kind: ConfigMap, namespace: {ns}, name: parameters}}}`))
	return func(data harness.Map) harness.Resource { return harness.ConfigMap{Name: "parameters", Data: data} }
}

func TestGatewaysGetServices(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil)
	g.GatewayPorts = harness.FreePools(20)
	g.Start("--publish-status-address=192.0.2.1")
	for name, test := range map[string]func(*testing.T, *harness.Genkan, *harness.Tenant){
		"from first to last":           testServiceLifetime,
		"a foreign one is left alone":  testForeignService,
		"long names":                   testLongGatewayNames,
		"static addresses":             testStaticAddresses,
		"beside Genkan's pods":         testServiceInGenkansNamespace,
		"annotations that could steal": testCapturingAnnotations,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, g, g.NewTenant(t))
		})
	}
}

func testServiceLifetime(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Put(ownAddress("gateway", "infrastructure: {labels: {team: shop, old: x}, annotations: {example.com/note: hello}}"), harness.Route{})
	port, service := n.GatewayPort("gateway", 80), n.GatewayService("gateway")
	n.Await(harness.Request{Port: port}, 200)
	n.Get("/").Want(404)
	awaitGatewayAddresses(t, n, "gateway", service.Spec.ClusterIP)
	awaitEndpoints(t, n, fmt.Sprint(g.NodeInternalIP, ":", port, " true true"))
	if service.Name != "gateway-"+g.DedicatedClass || service.Labels["team"] != "shop" || service.Annotations["example.com/note"] != "hello" ||
		service.Spec.Selector != nil || metav1.GetControllerOf(service).Kind != "Gateway" {
		t.Errorf("the Service is %s", harness.Manifest(service))
	}

	editObject(t, service, func() {
		service.Spec.Ports[0].TargetPort, service.Spec.ExternalIPs = intstr.FromInt(port+1), []string{"192.0.2.1"}
		service.Labels = harness.Map{"foreign": "stays", "old": "x"}
	})
	n.Put(ownAddress("gateway", "infrastructure: {labels: {team: blog}}"))
	awaitObject(t, n, harness.Object{Object: service}, "it mended", func(s *corev1.Service) bool {
		return s.UID == service.UID && s.Spec.Ports[0].TargetPort.IntValue() == port && s.Spec.ExternalIPs == nil &&
			s.Labels["team"] == "blog" && s.Labels["foreign"] == "stays" && s.Labels["old"] == "" && s.Annotations["example.com/note"] == ""
	})

	n.Put(ownAddress("gateway", "addresses: [{type: example.com/odd, value: x}]"))
	n.AwaitStatus(harness.Gateway{}, "Accepted=False")
	n.Put(ownAddress("gateway", ""))
	if n.GatewayPort("gateway", 80) != port || n.GatewayService("gateway").UID != service.UID {
		t.Error("a slip in the Gateway has cost it its Service or its port")
	}

	n.Put(harness.Gateway{})
	awaitNoService(t, n)
	awaitGatewayAddresses(t, n, "gateway", "192.0.2.1")
}

func testForeignService(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	foreign := harness.Service{Name: "gateway-" + g.DedicatedClass}
	n.Put(foreign)
	var before, after corev1.Service
	n.Fetch(foreign, &before)
	n.Put(ownAddress("gateway", ""))
	n.AwaitStatus(harness.Gateway{}, "Programmed=False NoResources: The Service {ns}/"+foreign.Name+" exists and is not this Gateway's")
	if n.Fetch(foreign, &after); after.ResourceVersion != before.ResourceVersion {
		t.Errorf("the Service has become %s", harness.Manifest(&after))
	}
	n.Remove(foreign)
	n.AwaitStatus(harness.Gateway{}, "Programmed=True")
	n.Remove(harness.Gateway{})
	awaitNoService(t, n)
}

func testLongGatewayNames(_ *testing.T, _ *harness.Genkan, n *harness.Tenant) {
	long := "1." + strings.Repeat("long", 30)
	n.Put(ownAddress(long+"-a", ""), ownAddress(long+"-b", ""))
	n.AwaitStatus(harness.Gateway{Name: long + "-a"}, "Programmed=True")
	n.AwaitStatus(harness.Gateway{Name: long + "-b"}, "Programmed=True")
}

func testStaticAddresses(t *testing.T, _ *harness.Genkan, n *harness.Tenant) {
	n.Put(classWith(n)(harness.Map{"allowedAddresses": "203.0.113.0/24, 192.0.2.0/24"}))
	ask := func(spec string) {
		gateway := ownAddress("gateway", spec)
		gateway.Class = n.Namespace
		n.Put(gateway)
	}
	ask("")
	n.AwaitStatus(harness.Gateway{}, "Programmed=False AddressNotAssigned")
	ask("addresses: [{value: 192.0.2.1}]")
	n.AwaitStatus(harness.Gateway{}, "Programmed=False AddressNotUsable: spec.addresses: 192.0.2.1 is in use")
	ask("addresses: [{value: 198.51.100.1}]")
	n.AwaitStatus(harness.Gateway{}, "Programmed=False AddressNotUsable: spec.addresses: 198.51.100.1 is not in the class's allowedAddresses")
	ask("addresses: [{value: 203.0.113.7}]")
	n.AwaitStatus(harness.Gateway{}, "Programmed=False AddressNotUsable: spec.addresses: the Gateway does not have 203.0.113.7")
	editStatus(t, n, harness.Object{Object: n.GatewayService("gateway")}, func(s *corev1.Service) {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: s.Spec.LoadBalancerIP}}
	})
	n.AwaitStatus(harness.Gateway{}, "Programmed=True")
	awaitGatewayAddresses(t, n, "gateway", "203.0.113.7")

	n.Put(ownAddress("inner", "addresses: [{value: 203.0.113.8}]"))
	n.AwaitStatus(harness.Gateway{Name: "inner"}, "Programmed=False AddressNotUsable")
}

func testServiceInGenkansNamespace(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	parameters, gateway := classWith(n), ownAddress("gateway", "")
	gateway.Class = n.Namespace
	n.Put(parameters(harness.Map{"type": "NodePort", "namespace": "Controller", "externalTrafficPolicy": "Local"}), gateway)
	n.AwaitStatus(gateway, "Programmed=True")
	service := n.GatewayService("gateway")
	if service.Namespace != harness.Home || service.Spec.Selector["app.kubernetes.io/instance"] != g.Class || service.Spec.ExternalTrafficPolicy != "Local" {
		t.Errorf("the Service is %s", harness.Manifest(service))
	}
	awaitEndpoints(t, n)

	n.Put(parameters(harness.Map{"tpye": "NodePort"}))
	n.AwaitStatus(harness.YAML("{kind: GatewayClass, metadata: {name: {ns}}}"), "Accepted=False InvalidParameters")
	n.AwaitStatus(gateway, "Accepted=False")
	n.Put(parameters(harness.Map{"type": "ClusterIP", "namespace": "Controller"}))
	awaitObject(t, n, harness.Object{Object: service}, "the same Service, of another type", func(s *corev1.Service) bool {
		return s.UID == service.UID && s.Spec.Type == corev1.ServiceTypeClusterIP
	})
	n.Remove(gateway)
	awaitNoService(t, n)
}

func testCapturingAnnotations(t *testing.T, _ *harness.Genkan, n *harness.Tenant) {
	n.Put(ownAddress("gateway", "infrastructure: {annotations: {metallb.io/allow-shared-ip: front}}"))
	n.AwaitStatus(harness.Gateway{}, "Programmed=False Invalid: spec.infrastructure.annotations: the class does not allow metallb.io/allow-shared-ip")
	awaitNoService(t, n)

	n.Put(ownAddress("gateway", "infrastructure: {labels: {"+discoveryv1.LabelServiceName+": victim, "+gatewayv1.GatewayNameLabelKey+": victim}}"))
	n.AwaitStatus(harness.Gateway{}, "Programmed=True")
	var list discoveryv1.EndpointSliceList
	harness.Check(t, harness.Cluster(t).List(t.Context(), &list, madeFor(n)))
	if len(list.Items) != 1 || list.Items[0].Labels[discoveryv1.LabelServiceName] != n.GatewayService("gateway").Name {
		t.Errorf("the EndpointSlices are %v", list.Items)
	}
}
