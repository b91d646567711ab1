//go:build conformance

package conformance

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const nodeName, nodeAddress = "node", "10.99.0.3"

// staticRange holds the addresses that a Service may ask the load balancer for.
var staticRange = netip.MustParsePrefix("203.0.113.0/24")

// node stands in for the scheduler, the kubelet and a cloud's load balancers.
type node struct {
	api  kubernetes.Interface
	echo string // the suite's backend

	mu         sync.Mutex
	containers map[types.UID]*container
	faults     map[string]error // why each pod is not running yet
}

func startNode(t *testing.T, api kubernetes.Interface, echo string) {
	n := &node{api: api, echo: echo, containers: map[types.UID]*container{}, faults: map[string]error{}}
	n.serveLogs(t)
	_, err := api.CoreV1().Nodes().Create(t.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: nodeName},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: nodeAddress}}},
	}, metav1.CreateOptions{})
	harness.Check(t, err)

	factory := informers.NewSharedInformerFactory(api, 0)
	pods, services := factory.Core().V1().Pods().Lister(), factory.Core().V1().Services().Lister()
	factory.Start(t.Context().Done())
	// What fails, as for a Secret that is not there yet, is tried again in the next round.
	const round = 20 * time.Millisecond
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
		all, _ := pods.List(labels.Everything())
		for _, pod := range all {
			n.noteFault(pod, n.syncPod(ctx, pod))
		}
	}, round)
	go wait.UntilWithContext(t.Context(), func(ctx context.Context) {
		all, _ := services.List(labels.Everything())
		for _, service := range all {
			n.syncLoadBalancer(ctx, service)
		}
	}, round)
	t.Cleanup(func() { n.logFaults(t) })
}

// syncLoadBalancer hands out an address, which kube-proxy then leads to the Service's endpoints.
func (n *node) syncLoadBalancer(ctx context.Context, service *corev1.Service) {
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return
	}
	address := "10.99." + strings.TrimPrefix(service.Spec.ClusterIP, "10.98.")
	if wish, err := netip.ParseAddr(service.Spec.LoadBalancerIP); err == nil {
		if !staticRange.Contains(wish) {
			return
		}
		address = wish.String()
	} else if address == nodeAddress {
		address = "192.0.2.1"
	}
	if has := service.Status.LoadBalancer.Ingress; len(has) == 0 || has[0].IP != address {
		service = service.DeepCopy()
		service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
		_, _ = n.api.CoreV1().Services(service.Namespace).UpdateStatus(ctx, service, metav1.UpdateOptions{})
	}
}

func (n *node) syncPod(ctx context.Context, pod *corev1.Pod) error {
	pods, running := n.api.CoreV1().Pods(pod.Namespace), n.container(pod.UID)
	switch {
	case pod.Spec.NodeName == "":
		binding := &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: nodeName}}
		return pods.Bind(ctx, binding, metav1.CreateOptions{})
	case pod.Spec.NodeName != nodeName:
		return nil
	case pod.DeletionTimestamp != nil:
		running.kill()
		return pods.Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
	case pod.Status.PodIP != "":
		return nil
	case running == nil:
		var err error
		if running, err = n.startContainer(ctx, pod); err != nil {
			return err
		}
		n.mu.Lock()
		n.containers[pod.UID] = running
		n.mu.Unlock()
	}
	const ready = `{"status": {"phase": "Running", "podIP": %[1]q, "podIPs": [{"ip": %[1]q}], "conditions": [{"type": "Ready", "status": "True"}]}}`
	_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, fmt.Appendf(nil, ready, running.address), metav1.PatchOptions{}, "status")
	return err
}

func (n *node) container(uid types.UID) *container {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.containers[uid]
}

func (n *node) noteFault(pod *corev1.Pod, err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil || pod.DeletionTimestamp != nil {
		delete(n.faults, pod.Name)
	} else {
		n.faults[pod.Name] = err
	}
}

func (n *node) logFaults(t *testing.T) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for name, err := range n.faults {
		t.Logf("pod %s did not start: %v", name, err)
	}
}

// serveLogs is the kubelet's API for pods' logs, in which the suite looks for mirrored requests.
func (n *node) serveLogs(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		pod, err := n.api.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
		if err != nil || n.container(pod.UID) == nil {
			http.NotFound(w, r)
			return
		}
		since, _ := time.Parse(time.RFC3339, r.FormValue("sinceTime"))
		n.container(pod.UID).writeLog(w, since)
	})
	listener, err := net.Listen("tcp", net.JoinHostPort(nodeAddress, "10250"))
	harness.Check(t, err)
	kubelet := &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	kubelet.StartTLS()
}
