package controller

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// inProcess is a controller that runs inside the test, where the race detector sees it.
type inProcess struct {
	*harness.Genkan

	stop, abort context.CancelFunc
	ended       chan struct{}
	err         error
}

func run(t *testing.T, g *harness.Genkan) *inProcess {
	t.Helper()
	options, flags := &settings.Options{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	options.Bind(flags)
	harness.Check(t, flags.Parse(append(g.Flags(), "--enable-metrics", "--sync-rate-limit=100")))
	harness.Check(t, options.Validate())
	aborted, abort := context.WithCancel(t.Context())
	stopped, stop := context.WithCancel(aborted)
	c := &inProcess{Genkan: g, stop: stop, abort: abort, ended: make(chan struct{})}
	go func() {
		defer close(c.ended)
		c.err = Run(aborted, stopped, options)
	}()
	t.Cleanup(func() { <-c.ended })
	return c
}

func (c *inProcess) wait(t *testing.T) error {
	t.Helper()
	select {
	case <-c.ended:
	case <-time.After(harness.Patience):
		t.Fatal("the controller still runs")
	}
	return c.err
}

func (c *inProcess) awaitPod(url, pod string) {
	c.AwaitThat(harness.Request{URL: url}, func(r *harness.Response) bool { return r.Pod() == pod })
}

// hold starts a request, and returns what lets it go on and gives its outcome.
func (c *inProcess) hold() (release func() error) {
	arrived, released, outcome := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	c.Handle("app", func(http.ResponseWriter, *http.Request) { close(arrived); <-released })
	go func() {
		_, err := c.Send(harness.Request{})
		outcome <- err
	}()
	<-arrived
	return func() error { close(released); return <-outcome }
}

func TestLoopEndsAtTheLastOfManyChanges(t *testing.T) {
	t.Parallel()
	c := run(t, harness.New(t))
	c.Put(harness.Ingress{})
	c.awaitPod("/", "app-1")
	load := c.Load(harness.Request{})
	for i := range 30 { // pushes, reloads and scrapes, all across each other
		c.Put(harness.Service{Pods: []string{fmt.Sprint("pod-", i)}},
			harness.Ingress{Name: "tuned", Paths: []string{fmt.Sprintf("Prefix /tuned tuned%d", i)}, Annotations: harness.Map{"proxy-next-upstream-timeout": fmt.Sprint(i + 1)}})
		c.Configure(harness.Map{"keep-alive-requests": fmt.Sprint(100 + i/10)})
		c.Health("/metrics")
		load.AwaitMore(8)
	}
	c.awaitPod("/", "pod-29")
	c.awaitPod("/tuned", "tuned29-1")
	load.StopClean()
}

func TestLoopStartsNGINXAgain(t *testing.T) {
	t.Parallel()
	c := run(t, harness.New(t))
	c.Put(harness.Ingress{})
	c.awaitPod("/", "app-1")
	text, err := os.ReadFile(filepath.Join(c.RuntimeDir, "nginx.pid"))
	harness.Check(t, err)
	master, err := strconv.Atoi(strings.TrimSpace(string(text)))
	harness.Check(t, err)
	harness.Check(t, syscall.Kill(master, syscall.SIGKILL))
	c.Put(harness.Ingress{Paths: []string{"Prefix / next"}, Annotations: harness.Map{"proxy-next-upstream-timeout": "7"}})
	c.awaitPod("/", "next-1")
}

func TestStopWaitsForRequestsAndAbortDoesNot(t *testing.T) {
	t.Parallel()
	for _, abort := range []bool{false, true} {
		c := run(t, harness.New(t))
		c.Put(harness.Ingress{})
		c.awaitPod("/", "app-1")
		release := c.hold()
		c.stop()
		c.AwaitNotReady("stopping")
		if abort {
			c.abort()
			harness.Check(t, c.wait(t))
		}
		if err := release(); (err != nil) != abort {
			t.Errorf("with abort %t, the request ended in %v", abort, err)
		}
		harness.Check(t, c.wait(t))
	}
}

func TestFaultAtTheStartEndsTheLoop(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	taken, err := net.Listen("tcp", fmt.Sprint(":", g.HTTPPort))
	harness.Check(t, err)
	defer taken.Close()
	if run(t, g).wait(t) == nil {
		t.Error("the controller ended with no error, though its port is taken")
	}
}
