package harness

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start runs Genkan with further flags and waits until it is ready. It may be called again once
// Genkan has ended.
func (g *Genkan) Start(flags ...string) *Genkan {
	g.t.Helper()
	g.Launch(flags...)
	g.AwaitReady()
	return g
}

// Launch is Start without the wait.
func (g *Genkan) Launch(flags ...string) {
	g.t.Helper()
	g.flags = append(g.Flags(), g.expandAll(flags)...)
	if g.TwoProcesses {
		g.WatcherSocket = filepath.Join(TempDir(g.t), "watcher.sock") // as in a new pod
		g.LaunchWatcher()
	} else {
		g.watcher.Store(nil)
	}
	g.LaunchProxy()
}

func (g *Genkan) launch(shell string, flags ...string) *process {
	g.t.Helper()
	cmd := exec.Command(Binary(), slices.Concat(g.flags, flags)...)
	if shell != "" {
		cmd = exec.Command("unshare", append([]string{"--mount", "sh", "-ec", shell, "sh"}, cmd.Args...)...)
	}
	cmd.Dir, cmd.Env = g.logDir, os.Environ()
	if g.Manifests == "" {
		cmd.Env = append(cmd.Env, "POD_NAME="+g.PodName, "POD_NAMESPACE="+Home)
	}
	cmd.Env = append(cmd.Env, g.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: g.User, Setsid: true}
	stdout, stderr := g.openLog("stdout"), g.openLog("stderr")
	defer stdout.Close()
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	Check(g.t, cmd.Start())

	running := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status is in cmd.ProcessState
		close(running.exited)
	}()
	return running
}

// AwaitReady waits until the health check answers 200.
func (g *Genkan) AwaitReady() {
	g.t.Helper()
	Eventually(g.t, func() error {
		if !g.Running() {
			g.t.Fatal("Genkan ended before it was ready")
		}
		if status, body := g.Health(g.HealthPath); status != http.StatusOK {
			return fmt.Errorf("%s: %d %s", g.HealthPath, status, body)
		}
		return nil
	})
}

// AwaitNotReady waits until /healthz gives a reason that holds this text.
func (g *Genkan) AwaitNotReady(reason string) {
	g.t.Helper()
	Eventually(g.t, func() error {
		if status, body := g.Health("/healthz"); status != http.StatusServiceUnavailable || !strings.Contains(body, reason) {
			return fmt.Errorf("/healthz: %d %s", status, body)
		}
		return nil
	})
}

// Running reports whether Genkan has started and not yet ended. Of two processes, that is the proxy.
func (g *Genkan) Running() bool { return g.process.Load().runs() }

func (running *process) runs() bool {
	if running == nil {
		return false
	}
	select {
	case <-running.exited:
		return false
	default:
		return true
	}
}

// PID is the controller's process, or the proxy's.
func (g *Genkan) PID() int { return g.process.Load().cmd.Process.Pid }

// Signal sends the controller a signal. With two processes, the watcher gets it too.
func (g *Genkan) Signal(signal syscall.Signal) {
	g.t.Helper()
	Check(g.t, g.process.Load().cmd.Process.Signal(signal))
	if g.watcher.Load().runs() {
		g.SignalWatcher(signal)
	}
}

// Wait waits for the controller to end and returns its exit code, or -1 after a signal.
// Of two processes, one that fails takes the other with it, and decides the code.
func (g *Genkan) Wait() int {
	g.t.Helper()
	proxy, watcher := g.process.Load(), g.watcher.Load()
	if watcher == nil {
		return g.await(proxy)
	}
	first, second := proxy, watcher
	select {
	case <-proxy.exited:
	case <-watcher.exited:
		first, second = watcher, proxy
	case <-time.After(Patience):
		g.t.Fatalf("Genkan still runs after %s", Patience)
	}
	code := g.await(first)
	if code == 0 {
		return g.await(second)
	}
	_ = second.cmd.Process.Signal(syscall.SIGTERM) // it may have ended too
	g.await(second)
	return code
}

func (g *Genkan) await(running *process) int {
	g.t.Helper()
	select {
	case <-running.exited:
	case <-time.After(Patience):
		g.t.Fatalf("Genkan still runs after %s", Patience)
	}
	return running.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and expects a clean exit.
func (g *Genkan) Stop() {
	g.t.Helper()
	g.Signal(syscall.SIGTERM)
	if code := g.Wait(); code != 0 {
		g.t.Errorf("Genkan exited with %d after SIGTERM", code)
	}
}

// Master is NGINX's master process, or 0 if there is none.
func (g *Genkan) Master() int {
	if pids := g.Processes("nginx: master"); len(pids) > 0 {
		return pids[0]
	}
	return 0
}

// Workers lists NGINX's workers in order, without those that drain. A reload replaces them all.
func (g *Genkan) Workers() []int {
	all, draining := g.Processes("nginx: worker"), g.Processes("nginx: worker process is shutting down")
	return slices.DeleteFunc(all, func(pid int) bool { return slices.Contains(draining, pid) })
}

// AwaitReload waits until none of the given workers accepts connections any more, and others do.
func (g *Genkan) AwaitReload(old []int) {
	g.t.Helper()
	Eventually(g.t, func() error {
		now := g.Workers()
		if len(now) == 0 || slices.ContainsFunc(now, func(pid int) bool { return slices.Contains(old, pid) }) {
			return errors.New("NGINX has not reloaded")
		}
		return nil
	})
}

// NoReload fails the test if NGINX reloads, or loses a worker, while change runs.
func (g *Genkan) NoReload(change func()) {
	g.t.Helper()
	before := g.Workers()
	change()
	if after := g.Workers(); len(after) == 0 || slices.ContainsFunc(before, func(pid int) bool { return !slices.Contains(after, pid) }) {
		g.t.Errorf("NGINX's workers were %v and are now %v", before, after)
	}
}

// Processes lists, in order, the live processes of Genkan's latest start whose command line
// begins with prefix. Orphans count for as long as they stay in its session.
func (g *Genkan) Processes(prefix string) (pids []int) {
	for _, proc := range must(procfs.AllProcs()) {
		stat, err := proc.Stat()
		if err != nil || stat.State == "Z" || !g.process.Load().has(stat) && !g.watcher.Load().has(stat) {
			continue
		}
		if words, err := proc.CmdLine(); err == nil && strings.HasPrefix(strings.Join(words, " "), prefix) {
			pids = append(pids, proc.PID)
		}
	}
	slices.Sort(pids)
	return pids
}

func (running *process) has(stat procfs.ProcStat) bool {
	return running != nil && belongsTo(stat, running.cmd.Process.Pid)
}

func belongsTo(stat procfs.ProcStat, leader int) bool {
	if stat.Session == leader {
		return true
	}
	parent, err := procfs.NewProc(stat.PPID)
	if err != nil {
		return false
	}
	above, err := parent.Stat()
	return err == nil && belongsTo(above, leader)
}

func (g *Genkan) finish() {
	if g.process.Load() == nil && g.watcher.Load() == nil {
		return
	}
	g.checkLog()
	Eventually(g.t, func() error {
		pids := g.Processes("")
		for _, pid := range pids {
			_ = syscall.Kill(pid, syscall.SIGKILL) // it may have just ended
		}
		if len(pids) > 0 {
			return fmt.Errorf("processes %v are still there", pids)
		}
		return nil
	})
}
