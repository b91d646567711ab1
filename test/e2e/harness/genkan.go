package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Genkan is one controller with its NGINX. Its fields may be changed before it starts.
type Genkan struct {
	*Tenant

	HTTPPort, HTTPSPort, HealthPort int
	HealthPath                      string // where AwaitReady asks; change it along with --health-check-path

	Class      string // its IngressClass; also the name of its ConfigMap and its Lease, in Home
	Controller string // that class's spec.controller
	RuntimeDir string
	Manifests  string // the folder that it serves; empty in a cluster

	// Its GatewayClasses and their spec.controllerName. In a cluster, see [Genkan.WithGateways].
	SharedClass, DedicatedClass, GatewayController string
	GatewayPorts                                   model.Pools

	// In a cluster, its Pod in Home, on a Node of the same name with these addresses.
	PodName, NodeInternalIP, NodeExternalIP string

	Env  []string            // added to its environment
	User *syscall.Credential // who runs it, if not the tests' user
	// Shell is a command that runs it as "$@", with mounts of its own, as a container's.
	Shell string
	// TwoProcesses runs a proxy and a watcher. GENKAN_TWO_PROCESSES=1 sets it for every test.
	// Shell is then the proxy's alone.
	TwoProcesses  bool
	WatcherSocket string

	store    store
	logDir   string
	proxied  atomic.Bool // the ConfigMap asks for the PROXY protocol
	process  atomic.Pointer[process]
	watcher  atomic.Pointer[process]
	flags    []string // those of the latest start
	allowed  allowedLines
	progress *progress

	gatewayFlags []string
	syncsRoutes  bool
}

var lastPort atomic.Int32

// FreePort returns a port that no other test has, below the range of outgoing connections.
func FreePort() int { return 20000 + int(lastPort.Add(1)) }

// New prepares a Genkan that serves a folder of manifests. It starts much sooner than one in a cluster.
func New(t testing.TB) *Genkan {
	t.Helper()
	manifests := TempDir(t)
	g := prepare(t, &folder{
		dir: manifests, staging: filepath.Join(TempDir(t), "staging"),
		created: map[string]metav1.Time{}, clock: time.Now().Add(-24 * time.Hour),
	})
	g.Class, g.Controller, g.Manifests = "nginx", "k8s.io/ingress-nginx", manifests
	g.SharedClass, g.DedicatedClass, g.GatewayController = "genkan", "genkan-dedicated", "genkan.io/gateway"
	g.install()
	return g
}

// NewInCluster prepares a Genkan that watches the shared API server. It sees other tests' objects,
// but they are of other classes.
func NewInCluster(t testing.TB) *Genkan {
	t.Helper()
	return NewInGivenCluster(t, Cluster(t))
}

// NewInGivenCluster is NewInCluster for an API server from [OwnCluster].
func NewInGivenCluster(t testing.TB, server *APIServer) *Genkan {
	t.Helper()
	objects := &clusterStore{APIServer: server}
	if server.shared {
		t.Cleanup(objects.removeAll)
	}
	g := prepare(t, objects)
	g.Class = g.PodName
	g.Controller = "genkan.test/" + g.Class
	Check(t, objects.addPod(g))
	g.install()
	return g
}

// Server is the API server of a Genkan in a cluster.
func (g *Genkan) Server() *APIServer {
	g.t.Helper()
	objects, ok := g.store.(*clusterStore)
	if !ok {
		g.t.Fatal("this Genkan serves a folder, not a cluster")
	}
	return objects.APIServer
}

// Replica prepares a further Genkan with the same objects, class and Lease. Its requests go to the
// same host, and its pods are the first one's.
func (g *Genkan) Replica() *Genkan {
	g.t.Helper()
	replica := prepare(g.t, g.store)
	replica.Namespace, replica.Host, replica.progress = g.Namespace, g.Host, g.progress
	replica.Class, replica.Controller, replica.Manifests = g.Class, g.Controller, g.Manifests
	replica.SharedClass, replica.DedicatedClass, replica.GatewayController = g.SharedClass, g.DedicatedClass, g.GatewayController
	replica.GatewayPorts, replica.gatewayFlags, replica.syncsRoutes = g.GatewayPorts, g.gatewayFlags, g.syncsRoutes
	replica.proxied.Store(g.proxied.Load())
	if objects, ok := g.store.(*clusterStore); ok {
		Check(g.t, objects.addPod(replica))
	}
	return replica
}

func prepare(t testing.TB, objects store) *Genkan {
	t.Helper()
	id := serial.Add(1)
	g := &Genkan{
		HTTPPort: FreePort(), HTTPSPort: FreePort(), HealthPort: FreePort(), HealthPath: "/healthz",
		RuntimeDir: TempDir(t), PodName: fmt.Sprint("genkan-", id),
		NodeInternalIP: fmt.Sprintf("172.16.%d.%d", id/256, id%256), NodeExternalIP: fmt.Sprintf("198.18.%d.%d", id/256, id%256),
		TwoProcesses: os.Getenv("GENKAN_TWO_PROCESSES") != "", WatcherSocket: filepath.Join(TempDir(t), "watcher.sock"),
		store: objects, logDir: TempDir(t),
	}
	g.Tenant = g.NewTenant(t)
	g.progress = &progress{owner: g.Tenant, served: map[*Genkan]int64{}}
	t.Cleanup(g.finish)
	return g
}

func (g *Genkan) install() {
	g.t.Helper()
	g.Put(Object{&networkingv1.IngressClass{
		ObjectMeta: metav1.ObjectMeta{Name: g.Class}, Spec: networkingv1.IngressClassSpec{Controller: g.Controller},
	}})
	g.Configure(nil)
}

// Configure replaces the content of Genkan's ConfigMap. If Genkan runs, the change may cost a
// reload, so wait for its effect with [Tenant.Await] or [Eventually].
func (g *Genkan) Configure(settings Map) *Genkan {
	g.t.Helper()
	configMap := ConfigMap{Name: g.Class, Data: settings}.build(g.Tenant)[0]
	configMap.SetNamespace(Home)
	Check(g.t, g.store.put(configMap))
	g.proxied.Store(settings["use-proxy-protocol"] == "true")
	return g
}

// Flags is what Genkan starts with. A test's own flags come after these, and so win.
func (g *Genkan) Flags() []string {
	flags := []string{
		"--runtime-dir=" + g.RuntimeDir, "--configmap=" + Home + "/" + g.Class,
		fmt.Sprint("--http-port=", g.HTTPPort), fmt.Sprint("--https-port=", g.HTTPSPort), fmt.Sprint("--healthz-port=", g.HealthPort),
		"--post-shutdown-grace-period=0", "--profiling=false", "--status-port=0",
	}
	if nginx := os.Getenv("GENKAN_NGINX"); nginx != "" {
		flags = append(flags, "--nginx="+nginx)
	}
	if objects, ok := g.store.(*clusterStore); ok {
		flags = append(flags, "--kubeconfig="+objects.Kubeconfig,
			"--controller-class="+g.Controller, "--ingress-class="+g.Class, "--election-id="+g.Class)
		if g.gatewayFlags != nil {
			flags = append(flags, fmt.Sprint("--gateway-ports=", g.GatewayPorts.First, "-", g.GatewayPorts.Last))
		}
		return append(flags, g.gatewayFlags...)
	}
	return append(flags, "--manifests="+g.Manifests)
}
