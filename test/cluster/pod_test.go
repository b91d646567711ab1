//go:build cluster

package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pod is one of the controller's, as it was when it was listed.
type pod corev1.Pod

func (p pod) url() string { return "http://" + p.Status.PodIP }

// container returns the present state of one of its containers.
func (p pod) container(t *testing.T, name string) corev1.ContainerStatus {
	t.Helper()
	now, err := client.CoreV1().Pods(p.Namespace).Get(t.Context(), p.Name, metav1.GetOptions{})
	must(t, err)
	i := slices.IndexFunc(now.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Name == name })
	if i < 0 {
		t.Fatalf("%s has no container %s", p.Name, name)
	}
	return now.Status.ContainerStatuses[i]
}

// shell runs a script in a container, as its user.
func (p pod) shell(t *testing.T, container, script string) string {
	t.Helper()
	return run(t, "kubectl", "-n", p.Namespace, "exec", p.Name, "-c", container, "--", "sh", "-c", script)
}

var firstInItsNamespace = regexp.MustCompile(`(?m)^NSpid:.*\t1$`)

// processes returns a container's first process and the others, by their ids on the node.
func (p pod) processes(t *testing.T, container string) (first int, others []int) {
	t.Helper()
	id := strings.TrimPrefix(p.container(t, container).ContainerID, "containerd://")
	for line := range strings.Lines(run(t, "ctr", "--namespace=k8s.io", "tasks", "ps", id)) {
		pid, err := strconv.Atoi(strings.Fields(line)[0])
		if err != nil {
			continue // the heading
		}
		if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)); firstInItsNamespace.Match(status) {
			first = pid
		} else {
			others = append(others, pid)
		}
	}
	if first == 0 || len(others) == 0 {
		t.Fatalf("%s of %s has the first process %d, and the others %v", container, p.Name, first, others)
	}
	slices.Sort(others)
	return first, others
}

func signal(t *testing.T, which syscall.Signal, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		must(t, syscall.Kill(pid, which))
	}
}

// ready asks what the readiness probe does.
func (p pod) ready() error {
	response, err := newClient(false).Get(p.url() + ":10254/healthz")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s is not ready: %s", p.Name, response.Status)
	}
	return nil
}

// metric returns the sum of a metric's series.
func (p pod) metric(t *testing.T, name string) (sum float64) {
	t.Helper()
	response, err := newClient(false).Get(p.url() + ":10254/metrics")
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	series := regexp.MustCompile(`(?m)^`+name+`(?:\{.*\})? (\S+)$`).FindAllSubmatch(text, -1)
	if len(series) == 0 {
		t.Fatalf("%s has no metric %s", p.Name, name)
	}
	for _, match := range series {
		value, err := strconv.ParseFloat(string(match[1]), 64)
		must(t, err)
		sum += value
	}
	return sum
}

func (p pod) awaitMetric(t *testing.T, name string, good func(float64) bool) {
	t.Helper()
	eventually(t, func() error {
		if value := p.metric(t, name); !good(value) {
			return fmt.Errorf("%s of %s is %v", name, p.Name, value)
		}
		return nil
	})
}

// holdConnection sends requests on one connection, and fails the test if that closes.
func holdConnection(t *testing.T, app, address string) (stop func()) {
	var dialled atomic.Bool
	c := newClient(true)
	t.Cleanup(c.CloseIdleConnections)
	c.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, target string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, errors.New("the connection was closed")
		}
		return new(net.Dialer).DialContext(ctx, network, target)
	}
	call := func() error { return get(c, "http://"+address, app) }
	must(t, call())
	return repeat(t, "requests on one connection to "+address, 50*time.Millisecond, call)
}

// measureOutage logs how many new connections to an address fail, and for how long, until stop.
func measureOutage(t *testing.T, app, address string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var sent, lost int
	var first, last time.Time
	c := newClient(false)
	c.Timeout = 500 * time.Millisecond // the node limits its refusals, and drops the rest
	t.Cleanup(cancel)
	var running sync.WaitGroup
	running.Go(func() {
		for tick := time.Tick(20 * time.Millisecond); ctx.Err() == nil; <-tick {
			sent++
			if began := time.Now(); get(c, "http://"+address, app) != nil {
				lost++
				first, last = cmp.Or(first, began), time.Now()
			}
		}
	})
	return func() {
		eventually(t, func() error { return get(c, "http://"+address, app) })
		cancel()
		running.Wait()
		t.Logf("%d of %d new connections to %s failed, over %.1f s", lost, sent, address, last.Sub(first).Seconds())
	}
}
