//go:build cluster

package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

const (
	withWatcher = "--set=controller.watcher.enabled=true"
	lastSeen    = "genkan_watcher_last_seen_seconds"
	// stale is well above the time between a working watcher's signs of life.
	stale = 4
)

// lookAround lists what a container can find: a token or a webhook key on any mount, its own
// or another process's; a process that watches the cluster; a right to replace the socket.
const lookAround = `
find /proc/[0-9]*/root/ \( -path '/proc/*/root/proc' -o -path '/proc/*/root/sys' -o -path '/proc/*/root/usr/[sb]*' -o -path '/proc/*/root/usr/lib' \) -prune \
	-o \( -name token -o -name key \) -printf '%f\n' 2>/dev/null | sort -u
for process in /proc/[0-9]*; do
	grep -qzx '/usr/local/bin/genka[n]' $process/cmdline && ! grep -qzx -e '--role=prox[y]' $process/cmdline && echo watcher
done 2>/dev/null | uniq
if [ -w /run/genkan ]; then echo socket; fi`

func (p pod) wantWithinReach(t *testing.T, container string, want ...string) {
	t.Helper()
	if got := strings.Fields(p.shell(t, container, lookAround)); !slices.Equal(got, want) {
		t.Errorf("%s of %s can reach %q, want %q", container, p.Name, got, want)
	}
}

func TestTwoContainers(t *testing.T) {
	r := newRelease(t, "split", "restricted")
	run(t, r.helm("install", chart, genkanImage(), "--set=controller.replicaCount=2,controller.metrics.enabled=true,rbac.minimal=true",
		"--set=controller.config.keep-alive-requests=1000000")...)
	deployApp(t, "default", "shop", balancerIP)
	deployApp(t, "default", "blog", balancerIP)
	upgrade := func(t *testing.T, containers int, values string) {
		undisturbed(t, "shop", func() {
			run(t, r.helm("upgrade", chart, "--reuse-values", values)...)
			pods := r.settled(t)
			r.wantHealthyPods(t, pods)
			if got := len(pods[0].Spec.Containers); got != containers {
				t.Errorf("the pods have %d containers, want %d", got, containers)
			}
		})
	}

	t.Run("one container reaches everything", func(t *testing.T) {
		pod(r.settled(t)[0]).wantWithinReach(t, "controller", "key", "token", "watcher")
	})
	t.Run("loses nothing in the upgrade to two", func(t *testing.T) { upgrade(t, 2, withWatcher) })
	pods := r.settled(t)
	first, second := pod(pods[0]), pod(pods[1])

	t.Run("the proxy reaches no credentials", func(t *testing.T) {
		first.wantWithinReach(t, "controller")
		first.wantWithinReach(t, "watcher", "key", "token", "watcher", "socket")
		if got := first.shell(t, "watcher", "grep -h CapPrm /proc/[0-9]*/status | sort -u"); got != "CapPrm:\t0000000000000000" {
			t.Errorf("the watcher's processes have %q", got)
		}
	})
	t.Run("works as one container does", func(t *testing.T) { wantEveryFeature(t, r) })

	t.Run("a frozen watcher", func(t *testing.T) {
		first.surviveOutage(t, throughBalancer, func(parent int, children []int) { signal(t, syscall.SIGCONT, append(children, parent)...) })
		r.wantHealthyPods(t, r.settled(t))
	})
	t.Run("a killed watcher", func(t *testing.T) {
		first.surviveOutage(t, throughBalancer, func(parent int, children []int) {
			signal(t, syscall.SIGKILL, children...)
			signal(t, syscall.SIGCONT, parent)
		})
		r.wantHealthyPods(t, r.settled(t))
	})
	// Kubernetes takes a pod out of its Services while any container is down, and waits 10 s before a second restart.
	for _, name := range []string{"a killed container", "a container killed again"} {
		t.Run(name+" beside a second replica", func(t *testing.T) { first.killWatchersContainer(t, throughBalancer) })
	}

	t.Run("a stopping pod still gets changes, and then ends", func(t *testing.T) {
		defer sendRequests(t, "shop", balancerIP)()
		first.wantChangesWhileStopping(t, r, "scale", "deployment", r.object("controller"), "--replicas=1") // the pod with more restarts goes
	})

	// Lost calls from the node to a balancer's address would leave conntrack entries that fail later ones.
	clusterIP := run(t, r.kubectl("get", "service", r.object("controller"), "-o", "jsonpath={.spec.clusterIP}")...)
	for _, name := range []string{"a killed container", "a container killed again"} {
		t.Run(name+" in the only replica", func(t *testing.T) {
			second.killWatchersContainer(t, func(t *testing.T) func() { return measureOutage(t, "shop", clusterIP) })
		})
	}

	run(t, r.kubectl("scale", "deployment", r.object("controller"), "--replicas=2")...)
	r.settled(t)
	t.Run("loses nothing in the upgrade back to one", func(t *testing.T) { upgrade(t, 1, "--set=controller.watcher.enabled=false") })
}

func wantEveryFeature(t *testing.T, r release) {
	must(t, get(newClient(false), "https://"+balancerIP, "shop"))
	must(t, badIngressRefused())
	t.Cleanup(func() { run(t, "kubectl", "delete", "ingress", "late") })
	must(t, apply("default", ingress("late", "shop", "")))
	wantStatus(t, "default", "late", balancerIP)

	workload := "deployment/" + r.object("controller")
	for command, want := range map[string]string{
		"routes": "late.test", "backends": "shop", "certs": "", "conf": "worker_processes", "explain http://shop.test/": "default/shop",
	} {
		if out := run(t, r.kubectl(append([]string{"exec", workload, "--", "genkan"}, strings.Fields(command)...)...)...); out == "" || !strings.Contains(out, want) {
			t.Errorf("genkan %s printed:\n%s", command, out)
		}
	}
	var leaders float64
	for _, p := range r.settled(t) {
		eventually(t, func() error {
			must(t, get(newClient(false), pod(p).url()+"/logged", "shop"))
			if !strings.Contains(run(t, r.kubectl("logs", p.Name)...), "GET /logged") {
				return fmt.Errorf("the log of %s has no request", p.Name)
			}
			return nil
		})
		pod(p).awaitMetric(t, "nginx_ingress_controller_requests", func(requests float64) bool { return requests > 0 })
		leaders += pod(p).metric(t, "nginx_ingress_controller_leader_election_status")
	}
	if leaders != 1 {
		t.Errorf("the proxies' metrics show %v leaders", leaders)
	}
}

// cutBlog takes the pods from the app blog, and returns what gives them back. Neither asks the webhook.
func (p pod) cutBlog(t *testing.T) (restore func()) {
	t.Helper()
	run(t, "kubectl", "set", "selector", "service/blog", "app=none")
	eventually(t, func() error {
		if err := get(newClient(false), p.url(), "blog"); err == nil || !strings.Contains(err.Error(), "503") {
			return fmt.Errorf("want 503 from blog, got %w", err)
		}
		return nil
	})
	return func() { run(t, "kubectl", "set", "selector", "service/blog", "app=blog") }
}

// wantChangesWhileStopping stops the pod with a command of kubectl.
func (p pod) wantChangesWhileStopping(t *testing.T, r release, command ...string) {
	restoreBlog, began := p.cutBlog(t), time.Now()
	run(t, r.kubectl(command...)...)
	eventually(t, func() error {
		if p.ready() == nil {
			return errors.New("the pod is still ready")
		}
		return nil
	})
	restoreBlog()
	eventually(t, func() error { return get(newClient(false), p.url(), "blog") })
	if p.ready() == nil {
		t.Error("the change came only with another pod")
	}
	// This ends long before Kubernetes would kill a watcher that lingers.
	run(t, r.kubectl("wait", "--for=delete", "--timeout=2m", "pod/"+p.Name)...)
	t.Logf("the pod was gone after %.0f s", time.Since(began).Seconds())
}

// load opens new connections through the controller's Service.
type load func(t *testing.T) (stop func())

func throughBalancer(t *testing.T) (stop func()) { return sendRequests(t, "shop", balancerIP) }

// surviveOutage freezes the watcher under load, makes a change that it misses, and has end thaw or kill it.
func (p pod) surviveOutage(t *testing.T, throughService load, end func(parent int, children []int)) {
	type proxyState struct {
		Processes []int
		Reloads   float64
		Restarts  int32
	}
	state := func() proxyState {
		_, processes := p.processes(t, "controller")
		return proxyState{processes, p.metric(t, "genkan_reloads_total"), p.container(t, "controller").RestartCount}
	}
	before, restoreBlog := state(), p.cutBlog(t)
	defer holdConnection(t, "shop", p.Status.PodIP)()
	defer holdConnection(t, "shop", balancerIP)()
	defer sendRequests(t, "shop", p.Status.PodIP)()
	defer throughService(t)()
	defer repeat(t, "readiness checks", 200*time.Millisecond, p.ready)()

	parent, children := p.processes(t, "watcher")
	signal(t, syscall.SIGSTOP, append(children, parent)...)
	restoreBlog()
	p.awaitMetric(t, lastSeen, func(seconds float64) bool { return seconds > stale })
	if get(newClient(false), p.url(), "blog") == nil {
		t.Error("a change passed a frozen watcher")
	}
	ended := time.Now()
	end(parent, children)
	eventually(t, func() error { return get(newClient(false), p.url(), "blog") })
	t.Logf("the change had arrived after %.1f s", time.Since(ended).Seconds())
	p.awaitMetric(t, lastSeen, func(seconds float64) bool { return seconds < stale })
	p.awaitMetric(t, "genkan_watcher_connected", func(connected float64) bool { return connected == 1 })
	eventually(t, badIngressRefused)
	if diff := cmp.Diff(before, state()); diff != "" {
		t.Errorf("the proxy was disturbed:\n%s", diff)
	}
}

func (p pod) killWatchersContainer(t *testing.T, throughService load) {
	restarts := p.container(t, "watcher").RestartCount
	p.surviveOutage(t, throughService, func(parent int, _ []int) {
		signal(t, syscall.SIGKILL, parent)
		eventually(t, func() error {
			if now := p.container(t, "watcher"); now.RestartCount != restarts+1 || !now.Ready {
				return fmt.Errorf("the watcher's container is not back: %+v", now)
			}
			return nil
		})
	})
}

func TestTwoContainersOnTheNodesNetworkAsAnotherUser(t *testing.T) {
	r := newRelease(t, "metal", "privileged")
	run(t, r.helm("install", chart, genkanImage(), withWatcher, "--set=controller.kind=DaemonSet,controller.hostNetwork=true,rbac.minimal=true",
		"--set=controller.service.enabled=false,controller.reportNodeInternalIp=true,tcp.9000=default/shop:80",
		"--set=controller.image.runAsUser=2000,controller.image.runAsGroup=2000", "--set=controller.lifecycle.preStop.exec.command={/wait-shutdown}")...)
	deployApp(t, "default", "shop", nodeIP)
	wantStatus(t, "default", "shop", nodeIP)
	eventually(t, func() error { return get(newClient(false), "http://"+nodeIP+":9000", "shop") })
	must(t, badIngressRefused())
	pods := r.settled(t)
	pod(pods[0]).wantWithinReach(t, "controller")
	r.wantHealthyPods(t, pods)

	// With a preStop hook, the watcher gets its signal long before the proxy does.
	deployApp(t, "default", "blog", nodeIP)
	pod(pods[0]).wantChangesWhileStopping(t, r, "delete", "pod", pods[0].Name, "--wait=false")
}
