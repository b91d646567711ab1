//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// proxy is a running program with all its processes.
type proxy struct {
	name          string
	port, tlsPort int
	leader        int // of its session
	// watcher leads a second session, if Genkan runs as two processes.
	watcher int
	stop    func()
}

// pids lists the processes of a session, or with 0 all that the run has started.
func pids(session int) (found []int) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && (session == 0 || stat.Session == session) {
			found = append(found, process.PID)
		}
	}
	return found
}

func (p *proxy) processes() []int {
	all := pids(p.leader)
	if p.watcher != 0 {
		all = append(all, pids(p.watcher)...)
	}
	return all
}

func (p *proxy) usage() harness.Usage { return harness.UsageOf(p.processes()...) }

// cpuSeconds reads each process's CPU clock, since /proc counts in steps of 10 ms.
func (p *proxy) cpuSeconds() (total float64) {
	for _, pid := range p.processes() {
		var used unix.Timespec
		if unix.ClockGettime(int32(^pid<<3|2), &used) == nil { // the ID that clock_getcpuclockid(3) gives
			total += time.Duration(used.Nano()).Seconds()
		}
	}
	return total
}

// accessLog is the path of its standard output.
func (p *proxy) accessLog() string { return fmt.Sprintf("/proc/%d/fd/1", p.leader) }

// awaitIdle waits until the proxy has nothing left to do, or until it is plain that it always will.
func (p *proxy) awaitIdle() {
	const pause, mostPauses = 100 * time.Millisecond, 100
	for i, last := 0, -1.0; i < mostPauses; i++ {
		now := p.usage().CPUSeconds
		if now == last {
			return
		}
		last = now
		time.Sleep(pause)
	}
}

func launch(t *testing.T, name string, port int, dir string, cmd *exec.Cmd) *proxy {
	stdout, err := os.OpenFile(filepath.Join(dir, "stdout"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	harness.Check(t, err)
	defer stdout.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
	harness.Check(t, cmd.Start())
	return &proxy{
		name: name, port: port, leader: cmd.Process.Pid,
		stop: func() {
			harness.Check(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
			_ = cmd.Wait() // it was killed
		},
	}
}

// launchGenkan writes no status unless told to, as Traefik does not by default: it would keep the API server busy.
func (r *run) launchGenkan(workers int, flags ...string) *proxy {
	return launchAs(r.fleet.Genkan, workers, flags...)
}

func launchAs(g *harness.Genkan, workers int, flags ...string) *proxy {
	return launchConfigured(g.Configure(harness.Map{"worker-processes": strconv.Itoa(workers)}), flags...)
}

func launchConfigured(g *harness.Genkan, flags ...string) *proxy {
	g.Launch(append([]string{"--update-status=false"}, flags...)...)
	p := &proxy{name: "Genkan", port: g.HTTPPort, tlsPort: g.HTTPSPort, leader: g.PID(), stop: g.Stop}
	if g.TwoProcesses {
		p.watcher = g.WatcherParent()
	}
	return p
}
