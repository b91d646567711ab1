package harness

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"

	"github.com/prometheus/procfs"
)

// LaunchProxy starts the process that runs NGINX, with the flags of the latest start and these.
func (g *Genkan) LaunchProxy(flags ...string) {
	g.t.Helper()
	if g.TwoProcesses {
		flags = append([]string{"--role=proxy", "--watcher-socket=" + g.WatcherSocket}, flags...)
	}
	g.process.Store(g.launch(g.Shell, flags...))
}

// LaunchWatcher starts the watcher of two processes, as a restart of its container would.
func (g *Genkan) LaunchWatcher() {
	g.t.Helper()
	if g.flags == nil {
		g.flags = g.Flags()
	}
	if g.User != nil {
		Check(g.t, os.Chown(filepath.Dir(g.WatcherSocket), int(g.User.Uid), int(g.User.Gid)))
	}
	g.watcher.Store(g.launch("", "--role=watcher", "--watcher-socket="+g.WatcherSocket))
}

// WatcherParent is the first process of the watcher's container, which starts the real watcher.
func (g *Genkan) WatcherParent() int { return g.watcher.Load().cmd.Process.Pid }

// Watcher waits until the real watcher runs, and returns its process.
func (g *Genkan) Watcher() (pid int) {
	g.t.Helper()
	Eventually(g.t, func() error {
		for _, proc := range must(procfs.AllProcs()) {
			if stat, err := proc.Stat(); err == nil && stat.PPID == g.WatcherParent() && stat.State != "Z" {
				pid = proc.PID
				return nil
			}
		}
		return errors.New("no watcher runs")
	})
	return pid
}

// SignalWatcher sends SIGSTOP and SIGCONT to the real watcher, and any other signal to its parent, as the kubelet would.
func (g *Genkan) SignalWatcher(signal syscall.Signal) {
	g.t.Helper()
	if signal == syscall.SIGSTOP || signal == syscall.SIGCONT {
		Check(g.t, syscall.Kill(g.Watcher(), signal))
	} else if err := g.watcher.Load().cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		Check(g.t, err)
	}
}

// WaitForWatcher waits until no process of the watcher's container is left, and returns the exit code.
func (g *Genkan) WaitForWatcher() int {
	g.t.Helper()
	watcher := g.watcher.Load()
	code := g.await(watcher)
	Eventually(g.t, func() error {
		for _, proc := range must(procfs.AllProcs()) {
			if stat, err := proc.Stat(); err == nil && watcher.has(stat) && (stat.State != "Z" || stat.NumThreads > 1) {
				return errors.New("the watcher has outlived its parent")
			}
		}
		return nil
	})
	return code
}

// KillWatcher ends the watcher's whole container, which stays down until LaunchWatcher.
func (g *Genkan) KillWatcher() {
	g.t.Helper()
	g.SignalWatcher(syscall.SIGKILL)
	g.WaitForWatcher()
}

// WaitForProxy waits for the proxy alone to end, and returns its exit code.
func (g *Genkan) WaitForProxy() int {
	g.t.Helper()
	return g.await(g.process.Load())
}
