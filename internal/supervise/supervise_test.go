package supervise

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestMain plays the child. Its arguments are a file that counts the starts, and what to do at each.
func TestMain(m *testing.M) {
	parent := Parent()
	if parent == nil {
		os.Exit(m.Run())
	}
	stop, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	past, _ := os.ReadFile(os.Args[1])
	step := os.Args[2+strings.Count(string(past), "\n")]
	_ = os.WriteFile(os.Args[1], fmt.Appendln(past, step), 0o600)
	switch step {
	case "fail":
		os.Exit(1)
	case "crash":
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	case "freeze":
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
	for ; stop.Err() == nil; time.Sleep(10 * time.Millisecond) {
		parent.Beat()
	}
	_ = os.WriteFile(os.Args[1], fmt.Appendln(past, "stopped"), 0o600)
}

func options(t *testing.T, mayGiveUp bool, steps ...string) (o Options, history func() string) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "starts")
	o = Options{Name: "the child", Program: os.Args[0], Args: append([]string{file}, steps...), FrozenAfter: 2 * time.Second, MayGiveUp: func() bool { return mayGiveUp }}
	return o, func() string {
		text, _ := os.ReadFile(file)
		return strings.Join(strings.Fields(string(text)), " ")
	}
}

func TestChildIsStartedAgainUntilItIsToldToStop(t *testing.T) {
	o, history := options(t, false, "fail", "crash", "freeze", "work")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	stop, stopNow := context.WithCancel(ctx)
	go func() {
		defer stopNow()
		for ctx.Err() == nil && !strings.HasSuffix(history(), "work") {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	if err := Run(ctx, stop, o); err != nil || history() != "fail crash freeze stopped" {
		t.Errorf("got %v after %q", err, history())
	}
}

func TestOnlyAnErrorOfTheChildsOwnEndsTheParent(t *testing.T) {
	o, history := options(t, true, "crash", "fail")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := Run(ctx, ctx, o); err == nil || history() != "crash fail" {
		t.Errorf("got %v after %q", err, history())
	}
}
