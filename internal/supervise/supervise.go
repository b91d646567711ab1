// Package supervise keeps a child process running, so that its container never ends with it.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

const (
	// The pause before a restart doubles between these. It starts anew after a child that ran for longestPause.
	firstPause, longestPause = 100 * time.Millisecond, 10 * time.Second
	// childVariable marks the child's environment. Its heartbeats go to the descriptor heartbeatFD.
	childVariable = "GENKAN_SUPERVISED"
	heartbeatFD   = 3
)

// Options says what to run.
type Options struct {
	// Name is what the log calls the child.
	Name    string
	Program string
	Args    []string
	// FrozenAfter is how long the child may send no heartbeat before it is killed.
	FrozenAfter time.Duration
	// MayGiveUp is asked when the child has ended with exit status 1.
	MayGiveUp func() bool
}

// Run starts the child again whenever it ends or freezes. When stop ends, the child
// gets SIGTERM, and Run returns once that has ended. When ctx ends, the child is killed.
func Run(ctx, stop context.Context, options Options) error {
	runtime.LockOSThread() // the kernel kills the child when the thread that started it ends
	defer runtime.UnlockOSThread()
	debug.FreeOSMemory()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := runOnce(ctx, stop, options)
		if stop.Err() != nil || ctx.Err() != nil {
			return nil
		}
		if exit, ended := errors.AsType[*exec.ExitError](err); ended && exit.ExitCode() == 1 && options.MayGiveUp() {
			return fmt.Errorf("%s cannot start; its own message says why", options.Name)
		}
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		slog.Error(options.Name+" has ended; starting it again", "after", pause, "err", err)
		select {
		case <-time.After(pause):
		case <-stop.Done():
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func runOnce(ctx, stop context.Context, options Options) error {
	beats, childsEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer beats.Close()
	child := exec.CommandContext(ctx, options.Program, options.Args...)
	child.Env, child.ExtraFiles = append(os.Environ(), childVariable+"=1"), []*os.File{childsEnd}
	child.Stdout, child.Stderr, child.SysProcAttr = os.Stdout, os.Stderr, tiedToUs()
	if err := errors.Join(child.Start(), childsEnd.Close()); err != nil {
		return err
	}
	defer context.AfterFunc(stop, func() { _ = child.Process.Signal(syscall.SIGTERM) })()
	for err == nil { // the pipe ends when the child does
		if err = beats.SetReadDeadline(time.Now().Add(options.FrozenAfter)); err == nil {
			_, err = beats.Read(make([]byte, 64))
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		slog.Error(options.Name+" is frozen; killing it", "silent", options.FrozenAfter)
		_ = child.Process.Kill() // it may have ended just now
	}
	return child.Wait()
}

// Heartbeat is how a child shows that it still works.
type Heartbeat struct{}

// Parent returns nil unless Run has started this process.
func Parent() *Heartbeat {
	if os.Getenv(childVariable) == "" {
		return nil
	}
	syscall.CloseOnExec(heartbeatFD)
	_ = syscall.SetNonblock(heartbeatFD, true) // a frozen parent must not hold the child up
	return &Heartbeat{}
}

// Beat must be called more often than Options.FrozenAfter.
func (*Heartbeat) Beat() {
	_, _ = syscall.Write(heartbeatFD, []byte{0}) // a full pipe holds enough of them
}
