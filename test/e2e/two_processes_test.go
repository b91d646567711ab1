package e2e

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversFlags(TestTrafficOutlastsTheWatcher, "role", "watcher-socket")

func inTwo(g *harness.Genkan) *harness.Genkan {
	g.TwoProcesses = true
	return g
}

func wantHealthy(t *testing.T, g *harness.Genkan) {
	t.Helper()
	for _, path := range []string{"/healthz", "/livez"} {
		if status, body := g.Health(path); status != http.StatusOK {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
}

func awaitSilence(t *testing.T, g *harness.Genkan, good func(seconds float64) bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		if seconds := scrape(t, g).total("genkan_watcher_last_seen_seconds"); !good(seconds) {
			return fmt.Errorf("the watcher was last seen %v s ago", seconds)
		}
		return nil
	})
}

// reloadAttempts counts those that NGINX has refused too.
func reloadAttempts(g *harness.Genkan) int { return strings.Count(g.Stderr(), `"reloading NGINX"`) }

func TestTrafficOutlastsTheWatcher(t *testing.T) {
	t.Parallel()
	g, port := inTwo(harness.NewInCluster(t)), harness.FreePort()
	g.Put(harness.Ingress{TLS: "site", Annotations: harness.Map{"ssl-redirect": "false", "proxy-next-upstream-timeout": "7"}},
		tcpPods("db-1"), harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(port): "{ns}/db:80"}})
	g.Start("--tcp-services-configmap={ns}/tcp", "--enable-metrics")
	loads := []*harness.Load{g.Load(harness.Request{}), g.LoadThat(harness.Request{URL: "https://{host}/"}, presents(g.Get("https://{host}/").Certificate()))}
	kept, echo, db := g.Connect(harness.Request{}), openWebSocket(t, g.Tenant, "http://{host}/chat"), dialLines(t, g.Tenant, harness.Request{}, port)
	wantServing := func(when string) {
		t.Helper()
		wantHealthy(t, g)
		kept.Get("/").Want(200)
		echo(when)
		if got := db.say(when); got != "db-1 read "+when {
			t.Fatalf("%s: the TCP service answered %q", when, got)
		}
	}
	wantServing("at first")

	var child int
	faults := []struct {
		name       string
		begin, end func()
	}{
		{"killed", func() { g.Kill(child) }, func() {}},
		{"frozen", func() {
			g.SignalWatcher(syscall.SIGSTOP)
			scrape(t, g) // it must return, although its query gets no answer
			awaitSilence(t, g, func(seconds float64) bool { return seconds > 2 })
			awaitMetrics(t, g, g.Tenant, totals{"genkan_watcher_connected": 1, "genkan_nginx_up": 1, "genkan_ingresses": noSeries})
		}, func() { g.SignalWatcher(syscall.SIGCONT) }},
		{"container-killed", func() {
			g.KillWatcher()
			awaitMetrics(t, g, g.Tenant, totals{"genkan_watcher_connected": 0})
			awaitSilence(t, g, func(seconds float64) bool { return seconds > 2 })
		}, g.LaunchWatcher},
		{"container-stopped", func() {
			g.SignalWatcher(syscall.SIGTERM)
			if code := g.WaitForWatcher(); code != 0 {
				t.Errorf("the watcher exited with %d", code)
			}
		}, g.LaunchWatcher},
	}
	g.NoReload(func() {
		for _, fault := range faults {
			doomed := harness.Ingress{Name: "doomed", Hosts: []string{"doomed.{host}"}, Paths: []string{"Prefix / doomed"}, TLS: "doomed"}
			g.Apply(doomed)
			child = g.Watcher()
			fault.begin()
			g.Remove(doomed)
			g.Put(harness.Ingress{Name: fault.name, Hosts: []string{fault.name + ".{host}"}})
			wantServing(fault.name)
			fault.end()

			g.Await(harness.Request{URL: "http://" + fault.name + ".{host}/"}, 200)
			g.Await(harness.Request{URL: "http://doomed.{host}/"}, 404)
			harness.Eventually(t, func() error {
				for _, kind := range []string{"backends", "certificates"} {
					if _, body := g.Control(http.MethodGet, "/configuration/"+kind, ""); strings.Contains(body, "/doomed") {
						return errors.New("NGINX still has the " + kind + " of a deleted Ingress")
					}
				}
				return nil
			})
			awaitSilence(t, g, func(seconds float64) bool { return seconds < 2 })
			wantServing("after " + fault.name)
		}
	})
	for _, load := range loads {
		load.StopClean()
	}
	if count := reloadAttempts(g); count > 0 {
		t.Errorf("NGINX was asked to reload %d times", count)
	}
}

// relayWatcher puts a socket between the two. Each connection ends after limit bytes from the watcher.
func relayWatcher(t *testing.T, g *harness.Genkan, limit *atomic.Int64) (flag string) {
	t.Helper()
	path := filepath.Join(harness.TempDir(t), "relay.sock")
	listener, err := net.Listen("unix", path)
	harness.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for proxy, err := listener.Accept(); err == nil; proxy, err = listener.Accept() {
			if watcher, err := net.Dial("unix", g.WatcherSocket); err == nil {
				go func() { _, _ = io.Copy(watcher, proxy) }()
				_, _ = io.CopyN(proxy, watcher, limit.Load())
				watcher.Close()
			}
			proxy.Close()
		}
	}()
	return "--watcher-socket=" + path
}

func TestHalfOfAFullUpdateChangesNothing(t *testing.T) {
	t.Parallel()
	const half, all = 8000, 1 << 40
	g, limit := inTwo(harness.New(t)), new(atomic.Int64)
	var hosts []string
	for i := range 200 {
		hosts = append(hosts, fmt.Sprintf("site-%d.{host}", i))
	}
	wantAll := func(pod string) {
		t.Helper()
		for _, host := range hosts {
			g.Get("http://" + host + "/").WantPod(pod)
		}
	}
	cuts := func() int { return strings.Count(g.Stderr(), "lost the watcher") }
	awaitCuts := func(count int) {
		t.Helper()
		harness.Eventually(t, func() error {
			if cuts() < count {
				return errors.New("the connection has not been cut")
			}
			return nil
		})
	}
	g.Put(harness.Ingress{Hosts: hosts})
	limit.Store(half)
	g.LaunchWatcher()
	g.LaunchProxy(relayWatcher(t, g, limit))
	awaitCuts(1)
	g.AwaitNotReady("not every Ingress")
	limit.Store(all)
	g.AwaitReady()
	wantAll("app-1")

	before := cuts()
	g.KillWatcher()
	awaitCuts(before + 1)
	g.Put(harness.Ingress{Hosts: hosts, Paths: []string{"Prefix / next"}})
	limit.Store(half)
	g.LaunchWatcher()
	awaitCuts(before + 2)
	wantAll("app-1")
	limit.Store(all)
	g.AwaitThat(harness.Request{URL: "http://" + hosts[0] + "/"}, func(r *harness.Response) bool { return r.Pod() == "next-1" })
}

func TestNothingIsConfirmedUntilARestartedProxyHasIt(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.NewInCluster(t))
	g.Put(harness.Ingress{Name: "old", Hosts: []string{"old.{host}"}, TLS: "old"})
	g.Start("--publish-status-address=192.0.2.1")
	awaitAddresses(t, g.Tenant, "old", "192.0.2.1")

	harness.Check(t, syscall.Kill(g.PID(), syscall.SIGSTOP))
	g.Put(harness.Ingress{TLS: "site"})
	awaitEvent(t, "Ingress", g.Namespace, "web", "Waiting", "NGINX has not taken it")
	awaitAddresses(t, g.Tenant, "web")
	if events := eventsAbout(t, "Ingress", g.Namespace, "web"); len(events) != 1 {
		t.Errorf("with a frozen proxy, the Ingress has the Events %q", events)
	}

	master := g.Master()
	g.Kill(g.PID())
	g.WaitForProxy()
	g.AwaitStderr("this replica no longer leads")
	harness.Eventually(t, func() error {
		if now := g.Master(); now == master {
			return errors.New("the old NGINX still runs")
		}
		return nil
	})
	// The proxy reads no credentials, so it does not miss them.
	g.LaunchProxy("--kubeconfig=/no/such/file")
	g.AwaitReady()
	for _, url := range []string{"https://{host}/", "https://old.{host}/"} {
		if name := g.Get(url).WantPod("app-1").Certificate(); strings.Contains(name, "Fake") {
			t.Errorf("%s has the certificate %q", url, name)
		}
	}
	awaitAddresses(t, g.Tenant, "web", "192.0.2.1")
	awaitEvent(t, "Ingress", g.Namespace, "web", "Sync")
}

func TestOneScrapeHasTheMetricsOfBothProcesses(t *testing.T) {
	t.Parallel()
	one := harness.NewInCluster(t)
	one.Put(harness.Ingress{TLS: "site"}, harness.Ingress{Name: "broken", Paths: []string{"Exact /x app"}, Annotations: harness.Map{"whitelist-source-range": "office"}})
	two := inTwo(one.Replica())
	one.TwoProcesses = false
	var names [2][]string
	for i, g := range []*harness.Genkan{one, two} {
		g.Start("--enable-metrics", "--disable-leader-election", "--update-status=false")
		g.Get("https://{host}/").Want(200)
		metrics := awaitMetrics(t, g, g.Tenant, totals{"requests ingress=web": 1, "genkan_ingresses_refused": 1, "leader_election_status": 1})
		if metrics.total("genkan_applied_generation") < 1 {
			t.Error("no generation is applied")
		}
		names[i] = slices.Sorted(maps.Keys(metrics))
	}
	shared := slices.DeleteFunc(names[1], func(name string) bool { return strings.HasPrefix(name, "genkan_watcher_") })
	if !slices.Equal(names[0], shared) {
		t.Errorf("one process has\n%v\nand two have\n%v", names[0], shared)
	}
}

func TestCommandsAndPageWorkBesideTheProxy(t *testing.T) {
	t.Parallel()
	g, port := inTwo(harness.New(t)), harness.FreePort()
	g.Put(harness.Ingress{})
	g.Start(fmt.Sprint("--status-port=", port))
	wantPage := func(path string, status int, text string) {
		t.Helper()
		answer, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d%s", port, g.Expand(path)))
		harness.Check(t, err)
		defer answer.Body.Close()
		if body, _ := io.ReadAll(answer.Body); answer.StatusCode != status || !strings.Contains(string(body), g.Expand(text)) {
			t.Errorf("%s: want %d and %q, got %s: %s", path, status, text, answer.Status, body)
		}
	}
	wantPage("/?q=web", 200, "{host}")
	g.KillWatcher()
	wantPage("/", 503, "the watcher does not answer")
	wantPage("/explain?url=http://{host}/", 200, "{ns}/app:80")
	for _, command := range [][]string{{"routes"}, {"explain", "http://" + g.Host + "/"}} {
		out, err := exec.Command(harness.Binary(), append(command, "--runtime-dir="+g.RuntimeDir)...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), g.Namespace+"/app:80") {
			t.Errorf("genkan %s: %v: %s", command[0], err, out)
		}
	}
}

func TestEndpointsFlowUntilTheProxyHasDrained(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(*harness.Genkan){
		"both at once": func(g *harness.Genkan) { g.Signal(syscall.SIGTERM) },
		"the watcher first, as under a long preStop hook": func(g *harness.Genkan) {
			g.Remove(harness.Object{Object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: harness.Home, Name: g.PodName}}})
			g.SignalWatcher(syscall.SIGTERM)
			g.AwaitStderr("the watcher stays until the proxy has drained")
			harness.Check(t, syscall.Kill(g.PID(), syscall.SIGTERM))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := inTwo(harness.NewInCluster(t))
			g.Put(harness.Ingress{})
			g.Start()
			finish := halfSentRequest(t, g)
			stop(g)
			awaitPortClosed(t, g)
			g.Put(harness.Service{Pods: []string{"successor"}})
			harness.Eventually(t, func() error {
				if _, body := g.Control(http.MethodGet, "/configuration/backends", ""); !strings.Contains(body, `"`+g.PodIP("app", "successor").String()+`"`) {
					return errors.New("NGINX lacks the new endpoint")
				}
				return nil
			})
			if body := finish(); body != "served by successor\n" {
				t.Errorf("the draining worker answered %q", body)
			}
			if code := g.Wait(); code != 0 {
				t.Errorf("Genkan exited with %d", code)
			}
		})
	}
}

func TestOnlyTheWatchersUserAndGroupMayConnect(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.New(t)).Start()
	for path, want := range map[string]os.FileMode{g.WatcherSocket: 0o660, g.WatcherSocket + ".journal": 0o600} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s: want the mode %v, got %v (%v)", path, want, info, err)
		}
	}
	if os.Geteuid() != 0 { // there are no other users to be
		return
	}

	const watcher, proxy, shared = 4321, 4322, 4400
	g = inTwo(harness.New(t))
	g.Put(harness.Ingress{})
	harness.Check(t, os.Chown(g.RuntimeDir, proxy, proxy))
	g.User = &syscall.Credential{Uid: watcher, Gid: shared}
	g.LaunchWatcher()
	g.User = &syscall.Credential{Uid: proxy, Gid: proxy}
	g.LaunchProxy()
	g.AwaitStderr("cannot connect to the watcher", "permission denied")
	harness.Check(t, syscall.Kill(g.PID(), syscall.SIGTERM))
	g.WaitForProxy()
	g.User.Groups = []uint32{shared}
	g.LaunchProxy()
	g.AwaitReady()
	g.Get("/").WantPod("app-1")
}

func TestWatcherThatCannotStartEndsItsContainer(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.New(t))
	g.Launch("--manifests=/no/such/folder")
	if code := g.WaitForWatcher(); code != 1 || !strings.Contains(g.Stderr(), "/no/such/folder is not a folder") {
		t.Errorf("the watcher exited with %d", code)
	}
	g.AwaitNotReady("not every Ingress")
}
