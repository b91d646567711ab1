package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// balancerProbe is the health check that a cloud's load balancer sends to the HTTP port.
var balancerProbe = harness.Request{URL: "http://" + harness.ProxyIP + "/healthz"}

func TestStartsWithNoIngressAndStopsCleanly(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Get("/").Want(404)
	g.Get("https://{host}/").Want(404)
	g.Do(balancerProbe).Want(200)
	if status, body := g.Health("/livez"); status != http.StatusOK {
		t.Errorf("/livez: %d %s", status, body)
	}
	g.Stop()
	if left := g.Processes(""); len(left) > 0 {
		t.Errorf("the processes %v outlived Genkan", left)
	}
}

func TestSIGTERMFailsHealthChecksAndGoesOnServing(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start("--shutdown-grace-period=3600")
	g.Apply(harness.Ingress{})
	g.Signal(syscall.SIGTERM)

	g.AwaitThat(balancerProbe, func(r *harness.Response) bool { return r.StatusCode >= 500 })
	if status, _ := g.Health("/healthz"); status < 500 {
		t.Errorf("/healthz answers %d", status)
	}
	if status, _ := g.Health("/livez"); status != http.StatusOK {
		t.Errorf("/livez answers %d, so the kubelet would cut the drain short", status)
	}
	g.Get("/").WantPod("app-1")
	g.Apply(harness.Service{Pods: []string{"successor"}})
	g.Get("/").WantPod("successor")
}

func TestDrainFinishesOpenRequests(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(harness.Ingress{})
	arrived, release := make(chan bool, 1), make(chan bool)
	g.Handle("app", func(w http.ResponseWriter, r *http.Request) {
		arrived <- true
		<-release
		harness.Reply{}.ServeHTTP(w, r)
	})
	outcome := make(chan error, 1)
	go func() {
		answer, err := g.Send(harness.Request{})
		if err == nil && answer.Pod() != "app-1" {
			err = fmt.Errorf("got %s", answer)
		}
		outcome <- err
	}()
	awaitValue(t, "the request to arrive", arrived)

	g.Signal(syscall.SIGTERM)
	awaitPortClosed(t, g)
	if !g.Running() {
		t.Error("Genkan ended while a request was open")
	}
	close(release)
	harness.Check(t, awaitValue(t, "the answer", outcome))
	if code := g.Wait(); code != 0 {
		t.Errorf("Genkan exited with %d", code)
	}
	if strings.Contains(g.Stderr(), "could not build optimal") {
		t.Error("NGINX asks for a larger hash table, which no setting gives a drain")
	}
}

func awaitPortClosed(t *testing.T, g *harness.Genkan) {
	t.Helper()
	harness.Eventually(t, func() error {
		conn, err := g.Dial(harness.Request{}, g.HTTPSPort)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return nil
		} else if err == nil {
			conn.Close()
		}
		return errors.Join(errors.New("the port is still open"), err)
	})
}

func TestTakenPortIsAClearError(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.AllowLog(`bind\(\)`)
	taken, err := net.Listen("tcp4", fmt.Sprint(":", g.HTTPPort))
	harness.Check(t, err)
	defer taken.Close()
	g.Launch()
	if code := g.Wait(); code <= 0 || !strings.Contains(g.Stderr(), fmt.Sprint(g.HTTPPort)) {
		t.Errorf("Genkan exited with %d, and should have failed and named port %d", code, g.HTTPPort)
	}
}

func TestMissingNGINXNamesThePackage(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Launch("--nginx=" + harness.TempDir(t) + "/absent")
	if code := g.Wait(); code <= 0 || !strings.Contains(g.Stderr(), "install") {
		t.Errorf("Genkan exited with %d, and should have failed and said what to install", code)
	}
}

func TestRunsAsAnOrdinaryUser(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	if os.Geteuid() == 0 { // otherwise every test runs that way
		const user = 4321
		g.User = &syscall.Credential{Uid: user, Gid: user}
		harness.Check(t, os.Chown(g.RuntimeDir, user, user))
	}
	g.Env = []string{"HOME=/nonexistent", "PATH=/usr/local/bin:/usr/bin:/bin"} // Debian keeps nginx in /usr/sbin
	g.Start()
	g.Apply(harness.Ingress{TLS: "site"})

	// A body this large goes through a temporary file.
	answer := g.Do(harness.Request{URL: "https://{host}/", Method: "POST", Body: make([]byte, 500_000)}).WantPod("app-1")
	if size := len(answer.Hit("app").Content); size != 500_000 {
		t.Errorf("the backend got %d bytes", size)
	}
	g.AwaitStdout(`"POST / HTTP/1.1" 200`)
	g.Stop()
}
