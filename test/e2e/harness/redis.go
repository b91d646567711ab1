package harness

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"
)

// Redis is a real redis-server on loopback, which keeps nothing across a restart.
type Redis struct {
	URL string // without the password

	t       testing.TB
	port    int
	options []string
	cmd     *exec.Cmd
}

// NewRedis prepares a server with further command-line options. Its port stays closed until it starts.
func NewRedis(t testing.TB, options ...string) *Redis {
	r := &Redis{t: t, port: FreePort(), options: options}
	r.URL = fmt.Sprintf("redis://127.0.0.1:%d/0", r.port)
	t.Cleanup(r.Stop)
	return r
}

// Start runs the server and waits until it listens.
func (r *Redis) Start() *Redis {
	r.t.Helper()
	cmd := exec.Command("redis-server", append([]string{"--bind", "127.0.0.1", "--port", fmt.Sprint(r.port), "--save", ""}, r.options...)...)
	cmd.Dir = TempDir(r.t)
	if err := cmd.Start(); err != nil {
		r.t.Fatalf("%v; install the package redis-server, or run make test", err)
	}
	r.cmd = cmd
	Eventually(r.t, func() error {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", r.port))
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return r
}

// Signal sends the server a signal, such as SIGSTOP to make it hang.
func (r *Redis) Signal(signal os.Signal) {
	r.t.Helper()
	Check(r.t, r.cmd.Process.Signal(signal))
}

// Stop kills the server, if it runs.
func (r *Redis) Stop() {
	if r.cmd != nil {
		_ = r.cmd.Process.Kill() // it may have ended by itself
		_ = r.cmd.Wait()
		r.cmd = nil
	}
}
