package harness

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// AddForwardedPod makes a running, ready Pod with a controller's label, on a Node of its own.
// That Node's kubelet can only forward ports, and leads each to the same port on loopback.
func (s *APIServer) AddForwardedPod(t testing.TB, namespace, name string, container corev1.Container) {
	t.Helper()
	kubelet := httptest.NewTLSServer(http.HandlerFunc(forwardPorts))
	address, _ := kubelet.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: namespace + "-" + name}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port)
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: Map{"app.kubernetes.io/component": "controller"}},
		Spec:       corev1.PodSpec{NodeName: node.Name, TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{container}},
	}
	Check(t, s.Create(t.Context(), node))
	Check(t, s.Create(t.Context(), pod))
	t.Cleanup(func() {
		kubelet.Close()
		_, _ = s.Delete(context.Background(), pod), s.Delete(context.Background(), node) // what stays only costs time
	})
	pod.Status.Phase, pod.Status.Conditions = corev1.PodRunning, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	Check(t, s.Status().Update(t.Context(), pod))
}

func forwardPorts(w http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.URL.Path, "/portForward/") {
		http.NotFound(w, r)
		return
	}
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	connection := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, accepted <-chan struct{}) error {
		go func() {
			<-accepted
			defer stream.Close()
			if stream.Headers().Get(corev1.StreamType) == corev1.StreamTypeData {
				relayTo(r.Context(), "127.0.0.1:"+stream.Headers().Get(corev1.PortHeader), stream)
			}
		}()
		return nil
	})
	if connection != nil {
		<-connection.CloseChan()
	}
}

func relayTo(ctx context.Context, address string, stream io.ReadWriter) {
	pod, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(pod, stream) // either end may leave
		_ = pod.Close()
	}()
	_, _ = io.Copy(stream, pod)
}
