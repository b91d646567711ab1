package harness

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// OwnCluster starts an API server that ends with the test.
func OwnCluster(t testing.TB) *APIServer {
	t.Helper()
	server, err := StartAPIServer()
	Check(t, err)
	t.Cleanup(func() { _ = server.Environment.Stop() }) // if it lingers, it ends with the namespaces
	return server
}

// ForgetHistory compacts etcd and restarts the API server, whose cache holds history too. No
// watch can resume from an earlier change after that.
func (s *APIServer) ForgetHistory(t testing.TB) {
	t.Helper()
	var list corev1.NamespaceList
	Check(t, s.List(t.Context(), &list))
	plane := s.Environment.ControlPlane
	Check(t, plane.APIServer.Stop())
	answer, err := http.Post(plane.Etcd.URL.JoinPath("v3/kv/compaction").String(), "application/json",
		strings.NewReader(fmt.Sprintf(`{"revision": %q}`, list.ResourceVersion)))
	Check(t, err)
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		t.Fatalf("etcd does not compact: %s", must(io.ReadAll(answer.Body)))
	}
	Check(t, plane.APIServer.Start())
}

// Link is a way to an API server that a test can cut, while its own client keeps another.
type Link struct {
	Flag string // makes a Genkan use it

	received atomic.Int64
	mu       sync.Mutex
	cut      bool
	open     []net.Conn
}

// NewLink opens a Link for the length of the test.
func (s *APIServer) NewLink(t testing.TB) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	link := &Link{Flag: "--apiserver-host=https://" + listener.Addr().String()}
	t.Cleanup(func() {
		listener.Close()
		link.Cut()
	})
	target := s.Environment.ControlPlane.APIServer.HostPort()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go link.carry(conn, target)
		}
	}()
	return link
}

func (l *Link) carry(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	l.mu.Lock()
	cut := l.cut
	l.open = append(l.open, client, server)
	l.mu.Unlock()
	if cut {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	_, _ = io.Copy(client, io.TeeReader(server, byteCounter{&l.received}))
}

type byteCounter struct{ total *atomic.Int64 }

func (c byteCounter) Write(p []byte) (int, error) {
	c.total.Add(int64(len(p)))
	return len(p), nil
}

// Cut ends the link's connections, and every new one until Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.open {
		conn.Close()
	}
	l.cut, l.open = true, nil
}

// Mend lets connections through again.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = false
}

// Received is the number of bytes that the API server has sent over the link.
func (l *Link) Received() int64 { return l.received.Load() }

// Kill sends SIGKILL to one of Genkan's own processes.
func (g *Genkan) Kill(pid int) {
	g.t.Helper()
	for _, own := range g.Processes("") {
		if own == pid {
			Check(g.t, syscall.Kill(pid, syscall.SIGKILL))
			return
		}
	}
	g.t.Fatalf("process %d is not one of this Genkan's", pid)
}

// SmallDir is a TempDir on a file system of its own, which only the tests' mount namespace has.
func SmallDir(t testing.TB, bytes int) string {
	t.Helper()
	dir := TempDir(t)
	Check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprintf("size=%d,mode=755", bytes)))
	t.Cleanup(func() { Check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return dir
}
