//go:build cluster

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestHelmInstall(t *testing.T) {
	r := newRelease(t, "edge", "restricted")
	run(t, r.helm("install", chart, genkanImage(), "--set=controller.replicaCount=2,controller.metrics.enabled=true,rbac.minimal=true")...)
	deployApp(t, "default", "shop", balancerIP)
	deployApp(t, "default", "blog", balancerIP)

	t.Run("serves two Ingresses and writes their status", func(t *testing.T) {
		for _, app := range []string{"shop", "blog"} {
			must(t, get(newClient(false), "http://"+balancerIP, app))
			must(t, get(newClient(false), "https://"+balancerIP, app))
			wantStatus(t, "default", app, balancerIP)
		}
	})

	t.Run("refuses a bad Ingress", func(t *testing.T) { must(t, badIngressRefused()) })

	t.Run("leaves nobody who can write the webhook", func(t *testing.T) {
		for _, account := range []string{"edge-ingress-nginx", r.object("admission")} {
			answer, _ := try("", "kubectl", "auth", "can-i", "update", "validatingwebhookconfigurations/"+r.object("admission"),
				"--as=system:serviceaccount:edge:"+account)
			if !strings.HasPrefix(answer, "no") {
				t.Errorf("can %s update the webhook? %q", account, answer)
			}
		}
	})

	t.Run("has metrics behind their Service", func(t *testing.T) {
		path := "/api/v1/namespaces/edge/services/" + r.object("controller-metrics") + ":metrics/proxy/metrics"
		eventually(t, func() error {
			must(t, get(newClient(false), "http://"+balancerIP, "shop"))
			if !regexp.MustCompile(`nginx_ingress_controller_requests\{.*ingress="shop"`).MatchString(run(t, "kubectl", "get", "--raw", path)) {
				return fmt.Errorf("%s counts no request to shop", path)
			}
			return nil
		})
	})

	t.Run("answers the command in the chart's notes", func(t *testing.T) {
		command := regexp.MustCompile(`kubectl .* exec .*`).FindString(run(t, "helm", "get", "notes", "edge", "--namespace=edge"))
		if out := run(t, "sh", "-c", command); !strings.Contains(out, "shop.test") {
			t.Errorf("%q printed:\n%s", command, out)
		}
	})

	t.Run("answers kubectl genkan from outside the pod", func(t *testing.T) {
		plugins := t.TempDir()
		must(t, os.Symlink(*tool, filepath.Join(plugins, "kubectl-genkan")))
		t.Setenv("PATH", plugins+":"+os.Getenv("PATH"))
		for command, want := range map[string]string{"routes": "shop.test", "backends": "default/shop:", "certs": "SECRET", "explain https://shop.test/": "Sent as"} {
			if out := run(t, "sh", "-c", "kubectl genkan "+command+" 2>&1"); !strings.Contains(out, "Asking the pod edge/") || !strings.Contains(out, want) {
				t.Errorf("kubectl genkan %s printed:\n%s", command, out)
			}
		}
	})

	t.Run("loses nothing while Genkan rolls", func(t *testing.T) {
		r.wantHealthyPods(t, r.settled(t))
		undisturbed(t, "shop", func() {
			run(t, r.helm("upgrade", chart, "--reuse-values", "--set=controller.podAnnotations.roll=1")...)
			for _, pod := range r.settled(t) {
				if pod.Annotations["roll"] != "1" {
					t.Errorf("%s was not replaced", pod.Name)
				}
			}
		})
	})

	t.Run("loses nothing while a backend rolls", func(t *testing.T) {
		undisturbed(t, "shop", func() {
			run(t, "kubectl", "rollout", "restart", "deployment/shop")
			settled(t, "default", "deployment/shop", "app=shop")
		})
	})

	t.Run("hands over when the leader is killed", func(t *testing.T) {
		killed := killLeader(t, r)
		t.Cleanup(func() { run(t, "kubectl", "delete", "ingress", "late") })
		eventually(t, func() error { return apply("default", ingress("late", "shop", "")) })
		wantStatus(t, "default", "late", balancerIP)
		if leader, err := r.leader(); err != nil || leader == killed || leader == "" {
			t.Errorf("the leader is %q (%v) after %s was killed", leader, err, killed)
		}
		r.wantHealthyPods(t, r.settled(t))
	})
}

// killLeader ends the leading pod with SIGKILL, so that it cannot give up its Lease.
func killLeader(t *testing.T, r release) string {
	pods := r.settled(t)
	var leader corev1.Pod
	eventually(t, func() error {
		name, err := r.leader()
		if i := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name }); i >= 0 {
			leader = pods[i]
			return nil
		}
		return fmt.Errorf("the Lease is held by %q, which is no running pod (%w)", name, err)
	})
	container := strings.TrimPrefix(leader.Status.ContainerStatuses[0].ContainerID, "containerd://")
	run(t, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", container)
	run(t, r.kubectl("delete", "pod", leader.Name, "--force", "--grace-period=0")...)
	return leader.Name
}

func TestPlainManifests(t *testing.T) {
	r := newRelease(t, "ingress-nginx", "restricted")
	manifests, err := os.ReadFile("deploy/install.yaml")
	must(t, err)
	manifests = regexp.MustCompile(`image: .*`).ReplaceAll(manifests, []byte("image: "+*image))
	must(t, apply(string(r), string(manifests)))
	pods := r.settled(t)
	deployApp(t, "default", "shop", balancerIP)
	wantStatus(t, "default", "shop", balancerIP)
	must(t, badIngressRefused())
	r.wantHealthyPods(t, pods)
}

func TestDaemonSetOnTheNodesNetwork(t *testing.T) {
	r := newRelease(t, "metal", "privileged")
	run(t, r.helm("install", chart, genkanImage(), "--set=controller.kind=DaemonSet,controller.hostNetwork=true,rbac.minimal=true",
		"--set=controller.service.enabled=false,controller.reportNodeInternalIp=true,tcp.9000=default/shop:80")...)
	deployApp(t, "default", "shop", nodeIP)
	wantStatus(t, "default", "shop", nodeIP)
	eventually(t, func() error { return get(newClient(false), "http://"+nodeIP+":9000", "shop") })
	r.wantHealthyPods(t, r.settled(t))
}

func TestRightsInOneNamespace(t *testing.T) {
	r := newRelease(t, "tenant", "restricted")
	run(t, r.helm("install", chart, genkanImage(), "--set=controller.scope.enabled=true,rbac.scope=true,rbac.minimal=true")...)
	deployApp(t, string(r), "shop", balancerIP)
	wantStatus(t, string(r), "shop", balancerIP)
}
