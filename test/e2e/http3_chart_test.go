package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// A patch on the client's side, which is all that Helm 3 has, takes TCP 443 and UDP 443 for one port.
func TestSwitchingHTTP3InTheChartKeepsHTTPS(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("helm"); err != nil {
		t.Skip("helm is not on the PATH; `make test` fetches it")
	}
	server, kubeconfig := harness.Cluster(t), filepath.Join(harness.TempDir(t), "kubeconfig")
	admin, err := server.Environment.AddUser(envtest.User{Name: "helm", Groups: []string{"system:masters"}}, nil)
	harness.Check(t, err)
	text, err := admin.KubeConfig()
	harness.Check(t, err)
	harness.Check(t, os.WriteFile(kubeconfig, text, 0o600))
	namespace := fmt.Sprint("chart-", harness.FreePort())
	key := client.ObjectKey{Namespace: namespace, Name: "edge-controller"}

	for _, step := range []struct {
		http3, serverSide bool
		ports, note       string
	}{
		{false, false, "http https", ""},
		{true, false, "http https", "repeat it with one"},
		{false, false, "http https", "its UDP ports stay"},
		{true, true, "http https http3", ""},
		{false, true, "http https", ""},
	} {
		out, err := exec.CommandContext(t.Context(), "helm", "upgrade", "--install", "edge", filepath.Join(harness.Root(), "charts/genkan"),
			"--kubeconfig="+kubeconfig, "--namespace="+namespace, "--create-namespace", fmt.Sprint("--server-side=", step.serverSide),
			"--set=fullnameOverride=edge,rbac.create=false,controller.admissionWebhooks.enabled=false,controller.ingressClassResource.enabled=false",
			fmt.Sprint("--set=controller.service.type=ClusterIP,controller.service.clusterIP=None,controller.http3.enabled=", step.http3)).CombinedOutput()
		if err != nil || !strings.Contains(string(out), step.note) {
			t.Fatalf("%+v: %v:\n%s", step, err, out)
		}
		var service corev1.Service
		var workload appsv1.Deployment
		harness.Check(t, server.Get(t.Context(), key, &service))
		harness.Check(t, server.Get(t.Context(), key, &workload))
		var outer, inner []string
		for _, port := range service.Spec.Ports {
			outer = append(outer, port.Name)
		}
		for _, port := range workload.Spec.Template.Spec.Containers[0].Ports {
			inner = append(inner, port.Name)
		}
		if strings.Join(outer, " ") != step.ports || strings.Join(inner, " ") != step.ports {
			t.Fatalf("%+v: the Service has %v, and the pod %v", step, outer, inner)
		}
	}
}
