//go:build conformance

package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// startCluster adds to the harness's API server what the suite needs: Deployments, Services, load balancers and pods' logs.
func startCluster(t *testing.T) *harness.APIServer {
	echo := filepath.Join(harness.TempDir(t), "echo-basic")
	build := exec.Command("go", "build", "-o", echo, "sigs.k8s.io/gateway-api/conformance/echo-basic")
	build.Stderr = os.Stderr
	harness.Check(t, build.Start())

	// Without an address to masquerade as, kube-proxy's rules drop every packet.
	output(t, "ip", "address", "add", nodeAddress+"/32", "dev", "lo")
	server := harness.Cluster(t)
	harness.Check(t, server.InstallCRDs(harness.Experimental))
	kubeconfig := filepath.Join(harness.TempDir(t), "kubeconfig")
	harness.Check(t, os.WriteFile(kubeconfig, server.Environment.KubeConfig, 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)

	harness.Check(t, build.Wait())
	startNode(t, kubernetes.NewForConfigOrDie(server.Environment.Config), echo)
	startDaemon(t, "kube-controller-manager", "--kubeconfig", kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=500", "--kube-api-burst=500", "--controllers=deployment,replicaset,endpointslice,garbagecollector,namespace")
	// The zeros keep it from changing settings of the whole machine.
	startDaemon(t, "kube-proxy", "--kubeconfig", kubeconfig, "--proxy-mode=nftables", "--hostname-override", nodeName,
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0",
		"--oom-score-adj=0", "--iptables-min-sync-period=0")
	return server
}

// startDaemon runs one of Kubernetes' programs until the test ends.
func startDaemon(t *testing.T, name string, args ...string) {
	path, err := exec.LookPath(filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), name))
	if err != nil {
		path = name
	}
	log, err := os.Create(filepath.Join(os.TempDir(), name+".log"))
	harness.Check(t, err)
	defer log.Close()
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Stdout, cmd.Stderr = log, log
	harness.Check(t, cmd.Start())

	ended := make(chan struct{})
	t.Cleanup(func() { <-ended })
	go func() {
		defer close(ended)
		if err := cmd.Wait(); t.Context().Err() == nil {
			text, _ := os.ReadFile(log.Name())
			t.Errorf("%s ended early: %v\n%s", name, err, text[max(0, len(text)-2000):])
		}
	}()
}

func output(t *testing.T, name string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}
