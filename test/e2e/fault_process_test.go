package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var secureRoot = harness.Request{URL: "https://{host}/"}

// wantOnlyLostConnections allows what a dying process causes, but no answer from a half-configured NGINX.
func wantOnlyLostConnections(t *testing.T, result harness.LoadResult) {
	t.Helper()
	t.Logf("%d of %d requests failed: %v", result.Failed, result.Total, result.Failures)
	for failure, count := range result.Failures {
		if !slices.ContainsFunc([]string{"refused", "reset", "EOF", "broken pipe", "closed"}, func(word string) bool { return strings.Contains(failure, word) }) {
			t.Errorf("%d requests got %q", count, failure)
		}
	}
}

// wantRecovered checks that a load which has had failures has no more.
func wantRecovered(t *testing.T, load *harness.Load) harness.LoadResult {
	t.Helper()
	load.AwaitMore(5 * harness.LoadClients)
	before := load.Result().Failed
	load.AwaitMore(100)
	result := load.Stop()
	if result.Failed > before {
		t.Errorf("%d requests failed after the recovery: %v", result.Failed-before, result.Failures)
	}
	return result
}

func presents(certificate string) func(*harness.Response) error {
	return func(r *harness.Response) error {
		if r.Certificate() != certificate {
			return fmt.Errorf("the certificate %q", r.Certificate())
		}
		return nil
	}
}

func killWorker(t *testing.T, g *harness.Genkan) {
	t.Helper()
	g.AllowLog(`exited on signal 9|was locked by`)
	before := g.Workers()
	g.Kill(before[0])
	harness.Eventually(t, func() error {
		if now := g.Workers(); len(now) < len(before) || slices.Contains(now, before[0]) {
			return fmt.Errorf("the workers were %v and are %v", before, now)
		}
		return nil
	})
}

func killMaster(t *testing.T, g *harness.Genkan) {
	t.Helper()
	master := g.Master()
	g.Kill(master)
	harness.Eventually(t, func() error {
		if now := g.Master(); now == 0 || now == master {
			return errors.New("there is no new master")
		}
		return nil
	})
	g.AwaitReady()
}

func TestKilledWorkerCostsOnlyItsOwnRequests(t *testing.T) {
	t.Parallel()
	const kills = 4
	g := harness.New(t).Configure(harness.Map{"worker-processes": "2"}).Start()
	g.Apply(harness.Ingress{TLS: "site"})
	load, master := g.LoadThat(secureRoot, presents("site")), g.Master()
	for _, pod := range harness.Pods("next", kills) { // the oldest goes each time, so also the one that the controller talks to
		killWorker(t, g)
		g.Apply(harness.Service{Pods: []string{pod}})
		g.Do(secureRoot).WantPod(pod)
	}
	result := wantRecovered(t, load)
	wantOnlyLostConnections(t, result)
	if result.Failed > kills*harness.LoadClients || g.Master() != master {
		t.Errorf("%d kills cost %d requests; the master was %d and is %d", kills, result.Failed, master, g.Master())
	}
}

func TestKilledMasterComesBackFullyConfigured(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "2"}).Start()
	g.Apply(harness.Ingress{TLS: "site", Annotations: harness.Map{"proxy-next-upstream": "error http_404"}}) // a profile of its own
	g.Await(secureRoot, 200)
	socket := openWebSocket(t, g.Tenant, "https://{host}/")
	load := g.LoadThat(secureRoot, presents("site"))
	for _, pod := range harness.Pods("next", 2) {
		killMaster(t, g)
		g.Do(secureRoot).Want(200)
		g.Apply(harness.Service{Pods: []string{pod}})
		g.Do(secureRoot).WantPod(pod)
	}
	wantOnlyLostConnections(t, wantRecovered(t, load))
	socket("the orphaned worker finishes its connections")
	if said := strings.Count(g.Stderr(), "master process has ended; starting it again"); said != 2 {
		t.Errorf("the log tells of %d restarts", said)
	}
}

// startWithTCPService serves the Service db on a port of its own.
func startWithTCPService(g *harness.Genkan) (port int, answeredBy func(pod string) error) {
	port = harness.FreePort()
	g.Put(harness.Service{Name: "db", Speaks: harness.TCP}, harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(port): "{ns}/db:80"}})
	g.Start("--tcp-services-configmap={ns}/tcp")
	return port, func(pod string) error {
		conn, err := g.Dial(harness.Request{}, port)
		if err != nil {
			return err
		}
		defer conn.Close()
		fmt.Fprintln(conn, "hello")
		if line, err := bufio.NewReader(conn).ReadString('\n'); line != pod+" read hello\n" {
			return errors.Join(fmt.Errorf("got %q, want an answer from %s", line, pod), err)
		}
		return nil
	}
}

// The workers of a killed master may hold its ports a moment longer; another process may take one for good.
func TestKilledMasterComesBackWithThePortsThatItCanHave(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.AllowLog(`bind\(\)`)
	g.Put(harness.Ingress{})
	port, answeredBy := startWithTCPService(g)
	for range 3 {
		killMaster(t, g)
		harness.Check(t, answeredBy("db-1"))
	}

	g.Signal(syscall.SIGSTOP)
	g.Kill(g.Master())
	harness.Eventually(t, func() error {
		taken, err := net.Listen("tcp4", fmt.Sprint(":", port))
		if err == nil {
			t.Cleanup(func() { taken.Close() })
		}
		return err
	})
	g.Signal(syscall.SIGCONT)
	g.AwaitStderr(fmt.Sprint(port), "another process has it")
	g.AwaitReady()
	g.Get("/").WantPod("app-1")
}

func TestNotReadyWhileNGINXCannotStartAgain(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	dir := harness.TempDir(t)
	wrapper, broken := filepath.Join(dir, "nginx"), filepath.Join(dir, "broken")
	script := fmt.Sprintf("#!/bin/sh\n[ -e %s ] && exit 1\nPATH=$PATH:/usr/sbin exec \"${GENKAN_NGINX:-nginx}\" \"$@\"\n", broken)
	syscall.ForkLock.RLock() // a child that inherited the open file would make it "busy"
	err := os.WriteFile(wrapper, []byte(script), 0o755)
	syscall.ForkLock.RUnlock()
	harness.Check(t, err)
	g.Put(harness.Ingress{})
	g.Start("--nginx=" + wrapper)

	harness.Check(t, os.WriteFile(broken, nil, 0o644))
	g.Kill(g.Master())
	g.AwaitStderr("NGINX did not start")
	g.Put(variantIngress("meanwhile", nil))
	if status, _ := g.Health("/healthz"); status != http.StatusServiceUnavailable {
		t.Errorf("/healthz answers %d with no NGINX", status)
	}
	if status, _ := g.Health("/livez"); status != http.StatusOK {
		t.Errorf("/livez answers %d at the first failure", status)
	}

	harness.Check(t, os.Remove(broken))
	g.AwaitReady()
	g.Get("/").WantPod("app-1")
	g.Await(harness.Request{URL: "http://meanwhile.{host}/"}, 200)
}

func TestKilledControllerLeavesNoNGINXBehind(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(harness.Ingress{TLS: "site"})
	openWebSocket(t, g.Tenant, "https://{host}/")("an open connection does not keep NGINX alive")
	load := g.LoadThat(secureRoot, presents("site"))

	g.Kill(g.PID())
	g.Wait()
	harness.Eventually(t, func() error {
		if left := g.Processes(""); len(left) > 0 {
			return fmt.Errorf("the processes %v outlive Genkan", left)
		}
		return nil
	})
	awaitPortClosed(t, g)

	g.Start() // in the folder that the first left as it was
	wantOnlyLostConnections(t, wantRecovered(t, load))
}
