package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	_ = coversFlags(TestOneNamespaceNeedsOnlyNamespacedRBAC, "watch-namespace", "apiserver-host", "certificate-authority")
	_ = coversFlags(TestNamespaceSelectorIsFollowedLive, "watch-namespace-selector", "election-ttl", "election-id", "report-node-internal-ip-address")
	_ = coversFlags(TestTopologyAwareRouting, "enable-topology-aware-routing", "update-status", "disable-sync-events")
	_ = coversFlags(TestShutdownFlags, "disable-leader-election", "update-status-on-shutdown", "post-shutdown-grace-period")
	_ = coversFlags(TestStatusShowsTheGivenAddresses, "publish-status-address")
	_ = coversFlags(TestStatusFollowsThePublishedService, "publish-service")
	_ = coversFlags(TestStatusShowsTheNodesOfAllReplicas, "status-update-interval")
)

func setLabel(t *testing.T, object client.Object, name, value string) {
	t.Helper()
	patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, name, value)
	harness.Check(t, harness.Cluster(t).Patch(t.Context(), object, client.RawPatch(types.MergePatchType, patch)))
}

func TestOneNamespaceNeedsOnlyNamespacedRBAC(t *testing.T) {
	t.Parallel()
	g, server := harness.NewInCluster(t), harness.Cluster(t)
	other := g.NewTenant(t)
	other.Put(harness.Ingress{})
	g.Configure(harness.Map{"hsts-max-age": "600"}).Put(harness.Ingress{TLS: "site"})

	user := "scoped-" + g.Namespace
	kubeconfig, err := server.AddUser(user)
	harness.Check(t, err)
	harness.Check(t, server.Grant(user, g.Namespace,
		harness.Allow("", "get list watch", "configmaps secrets services"), harness.Allow("", "create patch", "events"),
		harness.Allow("networking.k8s.io", "get list watch", "ingresses"), harness.Allow("networking.k8s.io", "update", "ingresses/status"),
		harness.Allow("discovery.k8s.io", "get list watch", "endpointslices")))
	harness.Check(t, server.Grant(user, harness.Home,
		harness.Allow("", "get list watch", "configmaps pods"), harness.Allow("coordination.k8s.io", "get update create", "leases")))

	// The file keeps only the user, so the flags must supply the server and its CA.
	config, err := clientcmd.LoadFromFile(kubeconfig)
	harness.Check(t, err)
	cluster, ca := config.Clusters[config.Contexts[config.CurrentContext].Cluster], filepath.Join(harness.TempDir(t), "ca.crt")
	host := cluster.Server
	harness.Check(t, os.WriteFile(ca, cluster.CertificateAuthorityData, 0o644))
	cluster.Server, cluster.CertificateAuthorityData = fmt.Sprint("https://127.0.0.1:", harness.FreePort()), nil
	harness.Check(t, clientcmd.WriteToFile(*config, kubeconfig))

	g.Start("--kubeconfig="+kubeconfig, "--apiserver-host="+host, "--certificate-authority="+ca, "--watch-namespace={ns}", "--publish-status-address=192.0.2.1")
	if answer := g.Get("https://{host}/").WantPod("app-1").WantHeader("Strict-Transport-Security", "max-age=600; includeSubDomains"); answer.Certificate() != "site" {
		t.Errorf("the certificate is %q", answer.Certificate())
	}
	other.Get("/").Want(404)
	g.Apply(harness.Service{Pods: []string{"next"}})
	g.Get("https://{host}/").WantPod("next")
	awaitAddresses(t, g.Tenant, "web", "192.0.2.1")

	g.Stop()
	g.Launch("--kubeconfig="+kubeconfig, "--apiserver-host="+host, "--certificate-authority="+ca)
	if g.Wait() == 0 {
		t.Error("with no --watch-namespace, Genkan did not fail")
	}
	g.AwaitStderr("forbidden", "--watch-namespace")
}

func TestNamespaceSelectorIsFollowedLive(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t)
	other := g.NewTenant(t)
	label := func(n *harness.Tenant, team string) {
		setLabel(t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: n.Namespace}}, "team", team)
	}
	label(g.Tenant, g.Class)
	g.Put(harness.Ingress{})
	other.Put(harness.Ingress{})
	g.Start("--watch-namespace-selector=team="+g.Class, "--election-ttl=77s", "--report-node-internal-ip-address")
	g.Get("/").Want(200)
	other.Get("/").Want(404)
	g.NoReload(func() {
		label(other, g.Class)
		other.Await(harness.Request{}, 200)
		label(other, "rival")
		other.Await(harness.Request{}, 404)
	})

	awaitAddresses(t, g.Tenant, "web", g.NodeInternalIP)
	var lease coordinationv1.Lease
	harness.Check(t, harness.Cluster(t).Get(t.Context(), client.ObjectKey{Namespace: harness.Home, Name: g.Class}, &lease))
	if seconds := *lease.Spec.LeaseDurationSeconds; seconds != 77 {
		t.Errorf("the Lease lasts %d s", seconds)
	}
}

// zoned is a Service whose pods' names start with their zones; "none" has no hint.
func zoned(mode string, pods ...string) harness.Resource {
	return harness.Edited(harness.Service{Pods: pods}, func(object client.Object) {
		object.SetAnnotations(harness.Map{corev1.AnnotationTopologyMode: mode})
		if slice, isSlice := object.(*discoveryv1.EndpointSlice); isSlice {
			for i, pod := range pods {
				if zone, _, _ := strings.Cut(pod, "-"); zone != "none" {
					slice.Endpoints[i].Hints = &discoveryv1.EndpointHints{ForZones: []discoveryv1.ForZone{{Name: zone}}}
				}
			}
		}
	})
}

func TestTopologyAwareRouting(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Configure(harness.Map{"worker-processes": "1"})
	setLabel(t, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: g.PodName}}, corev1.LabelTopologyZone, "east")
	g.Start("--enable-topology-aware-routing", "--update-status=false", "--disable-sync-events", "--publish-status-address=192.0.2.1")
	g.Put(harness.Ingress{})
	for _, step := range []struct{ mode, pods, want string }{
		{"Auto", "east-1 east-2 west-1", "east-1 east-2"},
		{"Disabled", "east-1 west-1", "east-1 west-1"},
		{"Auto", "north-1 west-1", "north-1 west-1"},
		{"Auto", "east-1 none-1 west-1", "east-1 none-1 west-1"},
	} {
		g.Apply(zoned(step.mode, strings.Fields(step.pods)...))
		if got := slices.Sorted(maps.Keys(podsAnswering(g.Tenant, 6, harness.Request{}))); strings.Join(got, " ") != step.want {
			t.Errorf("with the mode %s and the pods %s, %v answered", step.mode, step.pods, got)
		}
	}

	// Events go out in order, and later than a status would, so this one ends the wait for both.
	awaitLeader(t, g)
	g.Apply(variantIngress("last", harness.Map{"proxy-body-size": "ten"}))
	awaitWarning(t, g.Tenant, "last", "ten")
	awaitAddresses(t, g.Tenant, "web")
	if events := eventsAbout(t, "Ingress", g.Namespace, "web"); len(events) > 0 {
		t.Errorf("the Ingress has the Events %q", events)
	}
}

func TestShutdownFlags(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Start("--disable-leader-election", "--update-status-on-shutdown", "--post-shutdown-grace-period=3600", "--publish-status-address=192.0.2.1")
	g.Put(harness.Ingress{})
	awaitAddresses(t, g.Tenant, "web", "192.0.2.1")
	awaitEvent(t, "Ingress", g.Namespace, "web", "Sync")
	if err := harness.Cluster(t).Get(t.Context(), client.ObjectKey{Namespace: harness.Home, Name: g.Class}, &coordinationv1.Lease{}); !apierrors.IsNotFound(err) {
		t.Errorf("want no Lease, got %v", err)
	}

	g.Signal(syscall.SIGTERM)
	g.AwaitStderr("NGINX has stopped")
	awaitAddresses(t, g.Tenant, "web")
	if status, body := g.Health("/livez"); status != http.StatusOK {
		t.Errorf("after NGINX has stopped, the controller does not stay: %s", body)
	}
}
