package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// awaitObject waits until a resource's object is as check wants it, and returns it.
func awaitObject[T any, P interface {
	*T
	client.Object
}](t *testing.T, n *harness.Tenant, resource harness.Resource, what string, check func(P) bool) (object P) {
	t.Helper()
	harness.Eventually(t, func() error {
		object = new(T)
		if n.Fetch(resource, object); !check(object) {
			return fmt.Errorf("want %s:\n%s", what, harness.Manifest(object))
		}
		return nil
	})
	return object
}

// editStatus changes a status as another controller would.
func editStatus[T any, P interface {
	*T
	client.Object
}](t *testing.T, n *harness.Tenant, resource harness.Resource, edit func(P)) {
	t.Helper()
	harness.Check(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var object P = new(T)
		n.Fetch(resource, object)
		edit(object)
		return harness.Cluster(t).Status().Update(t.Context(), object)
	}))
}

func awaitGatewayAddresses(t *testing.T, n *harness.Tenant, gateway string, want ...string) {
	t.Helper()
	awaitObject(t, n, harness.Gateway{Name: gateway}, fmt.Sprint("the addresses ", want), func(g *gatewayv1.Gateway) bool {
		return slices.EqualFunc(g.Status.Addresses, want, func(a gatewayv1.GatewayStatusAddress, text string) bool { return a.Value == text })
	})
}

func controllersOf(route *gatewayv1.HTTPRoute) (names []string) {
	for _, parent := range route.Status.Parents {
		names = append(names, string(parent.ControllerName))
	}
	return names
}

func awaitControllers(t *testing.T, n *harness.Tenant, route string, want ...string) *gatewayv1.HTTPRoute {
	t.Helper()
	return awaitObject(t, n, harness.Route{Name: route}, fmt.Sprint("entries of ", want), func(r *gatewayv1.HTTPRoute) bool { return slices.Equal(controllersOf(r), want) })
}

var longAgo = metav1.NewTime(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))

var _ = coversFlags(TestGatewayAPIStatus, "enable-gateway-api", "gateway-controller-name")

func TestGatewayAPIStatus(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithGateways().Start("--publish-status-address=192.0.2.1,lb.example.test")
	run := func(name string, test func(*testing.T, *harness.Tenant)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, g.NewTenant(t))
		})
	}

	run("what is accepted is served", func(t *testing.T, n *harness.Tenant) {
		n.Apply(harness.Service{}, harness.Gateway{})
		n.AwaitStatus(harness.YAML("{kind: GatewayClass, metadata: {name: {class}}}"), "Accepted=True", "SupportedVersion=True")
		n.AwaitStatus(harness.Gateway{}, "Accepted=True", "Programmed=True", "https/Programmed=True")
		awaitGatewayAddresses(t, n, "gateway", "192.0.2.1", "lb.example.test")
		n.Put(harness.Route{})
		n.AwaitStatus(harness.Route{}, "gateway/Accepted=True", "gateway/ResolvedRefs=True")
		awaitObject(t, n, harness.Gateway{}, "an attached route", func(g *gatewayv1.Gateway) bool { return g.Status.Listeners[0].AttachedRoutes == 1 })
		n.Await(harness.Request{}, 200)
		harness.Eventually(t, func() error {
			var events corev1.EventList
			harness.Check(t, harness.Cluster(t).List(t.Context(), &events, client.InNamespace(n.Namespace)))
			if !slices.ContainsFunc(events.Items, func(e corev1.Event) bool {
				return e.Reason == "Sync" && e.InvolvedObject.Kind == "HTTPRoute" && e.InvolvedObject.APIVersion == "gateway.networking.k8s.io/v1"
			}) {
				return fmt.Errorf("the route has no Sync Event among %v", events.Items)
			}
			return nil
		})
	})

	run("what others wrote stays", func(t *testing.T, n *harness.Tenant) {
		foreign := metav1.Condition{Type: "example.com/Audited", Status: metav1.ConditionTrue, Reason: "Audited", LastTransitionTime: longAgo}
		n.Put(harness.Route{})
		awaitControllers(t, n, "web", g.GatewayController)
		n.AwaitStatus(harness.Gateway{}, "Programmed=True")
		editStatus(t, n, harness.Route{}, func(r *gatewayv1.HTTPRoute) {
			r.Status.Parents = []gatewayv1.RouteParentStatus{{
				ParentRef: r.Spec.ParentRefs[0], ControllerName: "example.com/rival", Conditions: []metav1.Condition{foreign},
			}}
		})
		awaitControllers(t, n, "web", "example.com/rival", g.GatewayController)
		editStatus(t, n, harness.Gateway{}, func(g *gatewayv1.Gateway) {
			meta.FindStatusCondition(g.Status.Conditions, "Accepted").LastTransitionTime = longAgo
			g.Status.Conditions, g.Status.Addresses = append(g.Status.Conditions, foreign), nil
		})
		n.Put(harness.Gateway{Listeners: `[{name: only, port: 80, protocol: HTTP, hostname: "{host}"}]`})
		n.AwaitStatus(harness.Gateway{}, "Accepted=True", "only/Accepted=True")
		awaitObject(t, n, harness.Gateway{}, "addresses, one listener, the foreign condition and the old time", func(g *gatewayv1.Gateway) bool {
			return len(g.Status.Addresses) == 2 && len(g.Status.Listeners) == 1 && meta.IsStatusConditionTrue(g.Status.Conditions, foreign.Type) &&
				meta.FindStatusCondition(g.Status.Conditions, "Accepted").LastTransitionTime.Equal(&longAgo)
		})

		n.Put(harness.Route{Parents: "[{name: elsewhere}]"})
		awaitControllers(t, n, "web", "example.com/rival")
	})

	run("a static address must be the shared one", func(_ *testing.T, n *harness.Tenant) {
		n.Put(harness.Gateway{Spec: "addresses: [{value: 192.0.2.99}]"})
		n.AwaitStatus(harness.Gateway{}, "Accepted=True", "Programmed=False AddressNotUsable: spec.addresses: the Gateway does not have 192.0.2.99")
		n.Put(harness.Gateway{Spec: "addresses: [{value: 192.0.2.1}]"})
		n.AwaitStatus(harness.Gateway{}, "Programmed=True")
	})

	run("a Gateway whose class is deleted loses its addresses", func(t *testing.T, n *harness.Tenant) {
		class := harness.YAML("{kind: GatewayClass, metadata: {name: {ns}}, spec: {controllerName: {controller}}}")
		n.Put(class, harness.Route{}, harness.Gateway{Class: n.Namespace})
		n.AwaitStatus(harness.Gateway{}, "Programmed=True")
		awaitControllers(t, n, "web", g.GatewayController)
		n.Remove(class)
		awaitGatewayAddresses(t, n, "gateway")
		awaitControllers(t, n, "web")
	})
}

func TestGatewayAPIStatusAcrossARestart(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithGateways()
	front := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: g.Namespace, Name: "front"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, ClusterIP: "10.98.0.201", Ports: []corev1.ServicePort{{Port: 80}}},
	}
	g.Put(harness.Object{Object: front}, harness.Route{}, harness.Route{Name: "leaving", Hostnames: []string{"leaving.{host}"}, Parents: "[{name: second}]"},
		harness.Gateway{Name: "second", Listeners: `[{name: http, port: 80, protocol: HTTP, hostname: "leaving.{host}"}]`})
	g.Start("--publish-service={ns}/front")
	g.Get("/").Want(200) // ready means served
	g.AwaitStatus(harness.Gateway{}, "Programmed=False AddressNotAssigned")
	editStatus(t, g.Tenant, harness.Object{Object: front}, func(s *corev1.Service) {
		s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "203.0.113.1"}}
	})
	g.AwaitStatus(harness.Gateway{}, "Programmed=True")
	awaitControllers(t, g.Tenant, "leaving", g.GatewayController)
	versions := func() string {
		var gateway gatewayv1.Gateway
		g.Fetch(harness.Gateway{}, &gateway)
		return gateway.ResourceVersion + " " + awaitControllers(t, g.Tenant, "web", g.GatewayController).ResourceVersion
	}
	before := versions()

	g.Stop()
	g.Put(harness.Route{Name: "leaving", Parents: "[{name: elsewhere}]"})
	g.Start("--publish-service={ns}/front")
	awaitControllers(t, g.Tenant, "leaving")
	awaitObject(t, g.Tenant, harness.Gateway{Name: "second"}, "no attached route", func(g *gatewayv1.Gateway) bool { return g.Status.Listeners[0].AttachedRoutes == 0 })
	if after := versions(); after != before {
		t.Errorf("a restart has written statuses that were right: the versions were %s, and are %s", before, after)
	}
	if strings.Contains(g.Stderr(), "cannot write") {
		t.Error("a status could not be written")
	}
}
