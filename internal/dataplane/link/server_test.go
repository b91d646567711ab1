package link

import (
	"fmt"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/model"
)

// connectFrozen starts a server, and connects a proxy that reads nothing after the welcome.
func connectFrozen(t *testing.T, timeout time.Duration) (s *Server, path string, in *decoder) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "w")
	s = &Server{Reports: dataplane.NewReports(dataplane.Report{}), guard: newGuard(), writeTimeout: timeout}
	if err := s.listen(t.Context(), path); err != nil {
		t.Fatal(err)
	}
	conn, err := net.Dial("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	in = newDecoder(conn)
	_ = writeLine(conn, hello{Version: Version()})
	if _, err := readLine(in.Reader, &welcome{}); err != nil {
		t.Fatal(err)
	}
	awaitConnection(t, s, 1)
	return s, path, in
}

func awaitConnection(t *testing.T, s *Server, want uint64) {
	t.Helper()
	for s.Report().Connection != want {
		select {
		case <-s.Changed():
		case <-time.After(30 * time.Second):
			t.Fatalf("the connection has not become number %d", want)
		}
	}
}

func largeChange(generation uint64) *dataplane.Update {
	backend := &model.Backend{Label: fmt.Sprint(generation, strings.Repeat("x", 1<<20))}
	return &dataplane.Update{Connection: 1, Generation: generation, Delta: model.Delta{Backends: map[string]*model.Backend{"web": backend}}}
}

func TestFrozenProxyCostsOnlyTheLatestState(t *testing.T) {
	const changes = 200
	s, _, in := connectFrozen(t, time.Minute)
	for generation := range uint64(changes) {
		s.Send(largeChange(generation + 1))
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	if memory.HeapAlloc > changes<<20/4 {
		t.Errorf("%d changes of 1 MiB to one backend hold %d MiB", changes, memory.HeapAlloc>>20)
	}
	for range 2 { // the one that was under way, and the rest together
		message, err := in.read()
		if err != nil {
			t.Fatal(err)
		}
		if update := message.Update; update.Generation == changes && strings.HasPrefix(update.Delta.Backends["web"].Label, fmt.Sprint(changes)) {
			return
		}
	}
	t.Error("the thawed proxy has not got the last change")
}

func TestProxyThatStaysFrozenIsDropped(t *testing.T) {
	s, _, _ := connectFrozen(t, 50*time.Millisecond)
	s.Send(largeChange(1))
	awaitConnection(t, s, 0)
}

func TestSecondWatcherLeavesTheSocketAlone(t *testing.T) {
	_, path, _ := connectFrozen(t, time.Minute)
	if _, err := Listen(t.Context(), path, nil); err == nil || !strings.Contains(err.Error(), "another watcher listens") {
		t.Errorf("got %v", err)
	}
}

func TestProxyCannotFlapOrInventReasons(t *testing.T) {
	g := newGuard()
	g.begin(1, hello{})
	setups := map[string]bool{}
	for i := range 100 {
		report, err := g.check(dataplane.Report{Setup: fmt.Sprint(i), Ready: i%2 == 0, Waits: "its own text"})
		if err != nil || !report.Ready || report.Waits != "" {
			t.Fatalf("got %+v and %v", report, err)
		}
		setups[report.Setup] = true
	}
	if len(setups) > setupBurst+1 {
		t.Errorf("refusals would have been tried again %d times", len(setups))
	}
}
