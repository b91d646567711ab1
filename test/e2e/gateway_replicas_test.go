package e2e

import (
	"fmt"
	"regexp"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func ledgerOf(g *harness.Genkan) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.Home, Name: g.Class + "-gateway-ports"}}
}

// serveAt puts a dedicated Gateway whose every request goes to a Service of its name.
func serveAt(n *harness.Tenant, name string) {
	n.Put(ownAddress(name, ""), harness.Service{Name: name},
		harness.Route{Name: name, Hostnames: []string{}, Parents: "[{name: " + name + "}]", Rules: rulesTo(name)})
}

func TestReplicasAgreeOnGatewayPorts(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil).Start()
	serveAt(g.Tenant, "gateway")
	port := g.GatewayPort("gateway", 80)
	g.Await(harness.Request{Port: port}, 200)
	endpoint := func(of *harness.Genkan, state string) string {
		return fmt.Sprint(of.NodeInternalIP, ":", port, " ", state)
	}

	next := g.Replica()
	awaitEndpoints(t, g.Tenant, endpoint(g, "true true"), endpoint(next, "true true"))
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: harness.Home, Name: g.PodName}}
	harness.Check(t, g.Server().Delete(t.Context(), pod, client.GracePeriodSeconds(600)))
	awaitEndpoints(t, g.Tenant, endpoint(g, "false true"), endpoint(next, "true true"))

	harness.Check(t, g.Server().Delete(t.Context(), ledgerOf(g)))
	harness.Eventually(t, func() error { return g.Server().Get(t.Context(), client.ObjectKeyFromObject(ledgerOf(g)), ledgerOf(g)) })
	leaving := g.NewTenant(t)
	serveAt(leaving, "gone")
	gonePort := leaving.GatewayPort("gone", 80)

	// The two would open the same ports, so they take turns.
	g.Stop()
	harness.Check(t, g.Server().Delete(t.Context(), pod, client.GracePeriodSeconds(0)))
	next.Start()
	next.Do(harness.Request{Port: port}).Want(200) // ready means that it has the ports
	awaitEndpoints(t, g.Tenant, endpoint(next, "true true"))

	next.Stop()
	harness.Check(t, g.Server().Delete(t.Context(), ledgerOf(g)))
	leaving.Remove(ownAddress("gone", ""))
	serveAt(g.Tenant, "a-newcomer")
	next.Start()
	awaitNoService(t, leaving)
	if newcomer := g.GatewayPort("a-newcomer", 80); newcomer == port || newcomer == gonePort || g.GatewayPort("gateway", 80) != port {
		t.Errorf("after the loss of the record, the ports are %d and %d; they were %d and %d", g.GatewayPort("gateway", 80), newcomer, port, gonePort)
	}
	next.Await(harness.Request{Port: port}, 200).WantPod("gateway-1")

	next.Stop()
	next.GatewayPorts = harness.FreePools(1)
	next.Start()
	awaitEndpoints(t, g.Tenant, fmt.Sprint(next.NodeInternalIP, ":", next.GatewayPorts.First, " true true"))
	g.AwaitStatus(harness.Gateway{Name: "a-newcomer"}, "Programmed=False NoResources: Port 80 gets no port of NGINX")
	next.Await(harness.Request{Port: next.GatewayPorts.First}, 200).WantPod("gateway-1")
}

var _ = coversFlags(TestAFullPoolIsSharedAndAReusedPortDoesNotCross, "gateway-ports")

func TestAFullPoolIsSharedAndAReusedPortDoesNotCross(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil)
	g.GatewayPorts = harness.FreePools(2)
	g.Start()
	greedy, modest := g.NewTenant(t), g.NewTenant(t)
	serveAt(greedy, "first")
	greedy.GatewayPort("first", 80)
	serveAt(greedy, "second")
	port := greedy.GatewayPort("second", 80)
	greedy.Await(harness.Request{Port: port}, 200).WantPod("second-1")

	silent := g.Replica() // a ready pod that confirms nothing
	serveAt(modest, "gateway")
	greedy.AwaitStatus(harness.Gateway{Name: "second"}, "Programmed=False NoResources: Port 80 gets no port of NGINX")
	modest.AwaitStatus(harness.Gateway{}, "Programmed=False NoResources: Port 80 waits for a port of NGINX that another listener had: it rests")
	if target := greedy.GatewayService("second").Spec.Ports[0].TargetPort; target.IntValue() != 0 {
		t.Errorf("the Service still leads to %s", target.String())
	}

	ledger := ledgerOf(g)
	editObject(t, ledger, func() { // the minute passes
		ledger.Data[strconv.Itoa(port)] = regexp.MustCompile(`"freed":\d+`).ReplaceAllString(ledger.Data[strconv.Itoa(port)], `"freed":1`)
	})
	modest.AwaitStatus(harness.Gateway{}, "Programmed=False NoResources: Port 80 waits for a port of NGINX that another listener had: Genkan's pod "+silent.PodName)
	g.Remove(harness.Object{Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: harness.Home, Name: silent.PodName}}})
	if got := modest.GatewayPort("gateway", 80); got != port {
		t.Errorf("the port is %d, want %d", got, port)
	}
	modest.Await(harness.Request{Port: port}, 200).WantPod("gateway-1")
}
