package nginx

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// supervisor holds NGINX's master process.
type supervisor struct{ current atomic.Pointer[master] }

type master struct {
	pid    int
	exited chan struct{}
}

func (s *supervisor) launch(cmd *exec.Cmd) error {
	cmd.SysProcAttr = tiedToUs()
	cmd.WaitDelay = 100 * time.Millisecond
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the kernel sends that signal when the thread that forked ends
		if err := cmd.Start(); err != nil {
			started <- err
			return
		}
		m := &master{pid: cmd.Process.Pid, exited: make(chan struct{})}
		s.current.Store(m)
		started <- nil
		_ = cmd.Wait()
		// Workers that a killed master left behind give up the ports, and finish their requests.
		_ = syscall.Kill(-m.pid, syscall.SIGQUIT)
		close(m.exited)
		for { // they are ours to reap if we are process 1
			if _, err := syscall.Wait4(-m.pid, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	}()
	return <-started
}

// Exited returns a channel that is closed when the current master has ended, or nil if none was ever started.
func (s *supervisor) Exited() <-chan struct{} {
	if m := s.current.Load(); m != nil {
		return m.exited
	}
	return nil
}

// PID returns the master's process ID, or 0 if it does not run.
func (s *supervisor) PID() int {
	m := s.current.Load()
	if m == nil {
		return 0
	}
	select {
	case <-m.exited:
		return 0
	default:
		return m.pid
	}
}

// Running reports whether the master runs.
func (s *supervisor) Running() bool { return s.PID() != 0 }

func (s *supervisor) signal(signal syscall.Signal) {
	if pid := s.PID(); pid != 0 {
		_ = syscall.Kill(pid, signal) // it may have ended just now
	}
}

// Quit stops NGINX gracefully, and waits until it has ended or ctx has.
func (s *supervisor) Quit(ctx context.Context) {
	s.signal(syscall.SIGQUIT)
	_ = s.await(ctx, func(context.Context) bool { return false })
}

func (s *supervisor) kill() {
	if pid := s.PID(); pid != 0 {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		<-s.Exited()
	}
}

// await polls a condition for as long as the master runs.
func (s *supervisor) await(ctx context.Context, done func(context.Context) bool) error {
	for pause := time.Millisecond; s.Running(); pause = min(pause*3/2, 20*time.Millisecond) {
		if done(ctx) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.Exited():
		case <-time.After(pause):
		}
	}
	return errors.New("its master process has ended")
}

// workers lists the master's workers, those that are shutting down too.
func (s *supervisor) workers() (pids []int) {
	all, _ := procfs.AllProcs()
	for _, process := range all {
		if stat, err := process.Stat(); err == nil && stat.PPID == s.PID() && strings.HasPrefix(title(process.PID), "nginx: worker") {
			pids = append(pids, process.PID)
		}
	}
	return pids
}

// Accepting lists the workers that are not shutting down.
func (s *supervisor) Accepting() []int { return slices.DeleteFunc(s.workers(), isShuttingDown) }

func title(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(text)
}

func runs(pid int) bool           { return strings.HasPrefix(title(pid), "nginx: worker") }
func isShuttingDown(pid int) bool { return strings.HasPrefix(title(pid), "nginx: worker process is") }

// AnyRuns reports whether one of these workers still runs.
func AnyRuns(pids []int) bool { return slices.ContainsFunc(pids, runs) }

func anyAccepts(pids []int) bool {
	return slices.ContainsFunc(pids, func(pid int) bool { return runs(pid) && !isShuttingDown(pid) })
}
