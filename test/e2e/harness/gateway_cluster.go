package harness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Channel is one of Gateway API's two sets of CRDs.
type Channel string

// The channels.
const (
	Standard     Channel = "standard"
	Experimental Channel = "experimental"
)

func init() { _ = gatewayv1.Install(scheme.Scheme) }

var gatewayModule = sync.OnceValue(func() string {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api")
	list.Dir = Root()
	return strings.TrimSpace(string(must(list.Output())))
})

// Files lists the channel's CRDs in the Go module: those of these resources, such as httproutes, or else all.
func (c Channel) Files(resources ...string) (paths []string) {
	if len(resources) == 0 {
		resources = strings.Fields(gatewayResources + " referencegrants")
	}
	for _, resource := range resources {
		paths = append(paths, filepath.Join(gatewayModule(), "config/crd", string(c), gatewayv1.GroupName+"_"+resource+".yaml"))
	}
	return paths
}

// InstallCRDs installs what [Channel.Files] lists, and waits until it is served.
func (s *APIServer) InstallCRDs(channel Channel, resources ...string) error {
	_, err := envtest.InstallCRDs(s.Environment.Config, envtest.CRDInstallOptions{Paths: channel.Files(resources...), ErrorIfPathMissing: true, MaxTime: 4 * Patience})
	s.hasCRDs.Store(err == nil)
	return err
}

// gatewayResources are those with a status.
const gatewayResources = "gatewayclasses gateways listenersets httproutes grpcroutes tlsroutes tcproutes udproutes backendtlspolicies"

// GrantGateways gives a user what the chart's gateway.enabled adds.
func (s *APIServer) GrantGateways(user string) error {
	return errors.Join(
		s.Grant(user, "",
			Allow(gatewayv1.GroupName, "list watch", gatewayResources+" referencegrants"),
			Allow(gatewayv1.GroupName, "patch", strings.ReplaceAll(gatewayResources+" ", " ", "/status ")),
			Allow("apiextensions.k8s.io", "get", "customresourcedefinitions"),
			Allow("", "create update delete", "services"),
			Allow("discovery.k8s.io", "create update delete", "endpointslices")),
		s.Grant(user, Home, Allow("", "create update", "configmaps"), Allow("", "list watch", "pods")),
	)
}

// gatewayUser returns the kubeconfig of a user with the permissions of the chart under gateway.enabled.
func (s *APIServer) gatewayUser() (kubeconfig string, err error) {
	const user = "genkan-gateway"
	if !s.hasCRDs.Load() {
		err = s.InstallCRDs(Experimental)
	}
	kubeconfig, userErr := s.AddUser(user)
	return kubeconfig, errors.Join(err, userErr, s.GrantIngresses(user), s.GrantGateways(user))
}

var lastPools atomic.Int32

// FreePools returns pools of this size, of ports that no other test has.
func FreePools(size int) model.Pools {
	ports := size * len(model.AllPools)
	last := 11000 + int(lastPools.Add(int32(ports)))
	return model.Pools{First: last - ports + 1, Last: last}
}

// WithGateways switches Gateway API on, with a controller name and a shared class of the Genkan's own. It installs the experimental
// CRDs if the API server has none. A Genkan that serves a folder needs none of this.
func (g *Genkan) WithGateways() *Genkan {
	g.t.Helper()
	if g.Manifests != "" {
		return g
	}
	kubeconfig, err := g.Server().gatewayKubeconfig()
	Check(g.t, err)
	g.NameGateways()
	g.gatewayFlags, g.syncsRoutes = append(g.gatewayFlags, "--kubeconfig="+kubeconfig), true
	g.Put(YAML("{kind: GatewayClass, metadata: {name: {class}}, spec: {controllerName: {controller}}}"))
	return g
}

// NameGateways is the part of WithGateways that only chooses names and flags, for a test that sees to CRDs, permissions and classes.
func (g *Genkan) NameGateways() {
	g.SharedClass, g.DedicatedClass, g.GatewayController = g.Class, g.Class+"-dedicated", g.Controller
	g.GatewayPorts = FreePools(10)
	g.gatewayFlags = []string{"--enable-gateway-api", "--gateway-controller-name=" + g.GatewayController}
}

// WithDedicatedGateways is WithGateways, and also makes the dedicated class, with these parameters over "type: ClusterIP".
func (g *Genkan) WithDedicatedGateways(parameters Map) *Genkan {
	g.t.Helper()
	g.WithGateways().SetParameters(parameters)
	g.Put(YAML(fmt.Sprintf(`{kind: GatewayClass, metadata: {name: %s}, spec: {controllerName: {controller},
		parametersRef: {group: "", kind: ConfigMap, namespace: %s, name: %[1]s}}}`, g.DedicatedClass, Home)))
	return g
}

// SetParameters replaces the parameters of the dedicated class. The type is ClusterIP unless they name another.
func (g *Genkan) SetParameters(parameters Map) {
	g.t.Helper()
	data := Map{"type": "ClusterIP"}
	for key, value := range parameters {
		data[key] = value
	}
	g.Put(Object{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: Home, Name: g.DedicatedClass}, Data: data}})
}

// GatewayService waits for the Service of one of the tenant's dedicated Gateways.
func (n *Tenant) GatewayService(gateway string) (service *corev1.Service) {
	n.t.Helper()
	Eventually(n.t, func() error {
		var list corev1.ServiceList
		labels := client.MatchingLabels{gatewayv1.GatewayNameLabelKey: gateway, "genkan.io/gateway-namespace": n.Namespace}
		if Check(n.t, n.genkan.Server().List(context.Background(), &list, labels)); len(list.Items) != 1 {
			return fmt.Errorf("the Gateway %s has %d Services", gateway, len(list.Items))
		}
		service = &list.Items[0]
		return nil
	})
	return service
}

// GatewayPort waits until a dedicated Gateway is programmed, and returns the port of NGINX to which its Service leads a TCP port.
func (n *Tenant) GatewayPort(gateway string, port int) int {
	n.t.Helper()
	return n.gatewayPort(gateway, port, corev1.ProtocolTCP)
}

// GatewayUDPPort is GatewayPort for UDP.
func (n *Tenant) GatewayUDPPort(gateway string, port int) int {
	n.t.Helper()
	return n.gatewayPort(gateway, port, corev1.ProtocolUDP)
}

func (n *Tenant) gatewayPort(gateway string, port int, protocol corev1.Protocol) int {
	n.t.Helper()
	n.AwaitStatus(Gateway{Name: gateway}, "Programmed=True")
	ports := n.GatewayService(gateway).Spec.Ports
	at := slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return int(p.Port) == port && p.Protocol == protocol })
	if at < 0 {
		n.t.Fatalf("the Service of the Gateway %s has no port %d/%s: %v", gateway, port, protocol, ports)
	}
	return ports[at].TargetPort.IntValue()
}

// Fetch reads a resource's main object from the API server into a typed one.
func (n *Tenant) Fetch(resource Resource, into client.Object) {
	n.t.Helper()
	Check(n.t, n.genkan.Server().Get(context.Background(), client.ObjectKeyFromObject(resource.build(n)[0]), into))
}

// Conditions lists the conditions of an object of Gateway API that are about its generation, each as "TYPE=STATUS REASON: MESSAGE".
// Those of a listener, a parent or an ancestor begin with its name and a slash.
func (n *Tenant) Conditions(resource Resource) (lines []string) {
	n.t.Helper()
	object := resource.build(n)[0].(*unstructured.Unstructured)
	n.Fetch(resource, object)
	type entry struct {
		Name                   string
		ParentRef, AncestorRef struct{ Name string }
		Conditions             []metav1.Condition
	}
	var whole struct {
		Status struct {
			Conditions                    []metav1.Condition
			Listeners, Parents, Ancestors []entry
		}
	}
	Check(n.t, json.Unmarshal(must(object.MarshalJSON()), &whole))
	status := whole.Status
	for _, e := range slices.Concat([]entry{{Conditions: status.Conditions}}, status.Listeners, status.Parents, status.Ancestors) {
		for _, c := range e.Conditions {
			if c.ObservedGeneration == object.GetGeneration() {
				line := fmt.Sprintf("%s/%s=%s %s: %s", e.Name+e.ParentRef.Name+e.AncestorRef.Name, c.Type, c.Status, c.Reason, c.Message)
				lines = append(lines, strings.TrimPrefix(line, "/"))
			}
		}
	}
	return lines
}

// AwaitStatus waits until each text begins one of the [Tenant.Conditions], as "Programmed=True" or "gateway/Accepted=False NoMatchingParent" may.
func (n *Tenant) AwaitStatus(resource Resource, want ...string) {
	n.t.Helper()
	Eventually(n.t, func() error {
		lines := n.Conditions(resource)
		for _, text := range n.expandAll(want) {
			if !slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, text) }) {
				return fmt.Errorf("no condition begins with %q:\n%s", text, strings.Join(lines, "\n"))
			}
		}
		return nil
	})
}

// routeMarkers returns a new Gateway, HTTPRoute and GRPCRoute for [Tenant.Sync], and the hosts that NGINX has once it has them.
func routeMarkers(name string) (markers []Resource, hosts []string) {
	hosts = []string{name + ".gateway.harness.test", name + "-http.routes.harness.test", name + "-grpc.routes.harness.test"}
	const parents = "[{name: " + SyncName + "}]"
	return []Resource{
		Gateway{Name: SyncName, Listeners: fmt.Sprintf(
			`[{name: marker, port: 80, protocol: HTTP, hostname: %s}, {name: routes, port: 80, protocol: HTTP, hostname: "*.routes.harness.test"}]`, hosts[0])},
		Route{Name: SyncName, Parents: parents, Hostnames: hosts[1:2], Rules: "[{backendRefs: [{name: sync, port: 80}]}]"},
		Route{Kind: "GRPCRoute", Name: SyncName, Parents: parents, Hostnames: hosts[2:], Rules: "[{backendRefs: [{name: sync, port: 80}]}]"},
	}, hosts
}
