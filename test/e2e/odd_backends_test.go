package e2e

import (
	"fmt"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// listenAsService points a Service at a listener of the test's own. Until the test accepts from
// it, it is a backend that takes connections and never reads.
func listenAsService(t *testing.T, n *harness.Tenant, service string) (*net.TCPListener, int) {
	t.Helper()
	port := harness.FreePort()
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{Port: port})
	harness.Check(t, err)
	t.Cleanup(func() { listener.Close() })
	n.Put(harness.Service{Name: service, Speaks: harness.Protocol(port)})
	return listener, port
}

// blackHoleAsService points a Service at a port whose queue is full, so that connecting hangs.
func blackHoleAsService(t *testing.T, n *harness.Tenant, service string) {
	t.Helper()
	listener, port := listenAsService(t, n, service)
	raw, err := listener.SyscallConn()
	harness.Check(t, err)
	harness.Check(t, raw.Control(func(fd uintptr) { harness.Check(t, syscall.Listen(int(fd), 0)) }))
	filler, err := net.DialTimeout("tcp", fmt.Sprint("127.0.0.1:", port), time.Minute)
	harness.Check(t, err)
	t.Cleanup(func() { filler.Close() })
}

// awaitValue receives from a channel, or ends the test with what it was waiting for.
func awaitValue[T any](t *testing.T, what string, values <-chan T) T {
	t.Helper()
	select {
	case value := <-values:
		return value
	case <-time.After(harness.Patience):
		t.Fatalf("waited %s for %s", harness.Patience, what)
		panic("unreachable")
	}
}
