package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// download is a response over HTTP/3 that its backend never finishes. ended is closed when the client learns that it is over.
type download struct {
	conn  *harness.Conn
	ended chan struct{}
}

// startDownload has the Service send a first piece. With the query "flowing", more follow.
func startDownload(t *testing.T, n *harness.Tenant, target, service string) download {
	t.Helper()
	n.Handle(service, func(w http.ResponseWriter, r *http.Request) {
		var pace <-chan time.Time
		if r.URL.RawQuery == "flowing" {
			pace = time.Tick(10 * time.Millisecond)
		}
		for {
			_, _ = w.Write(make([]byte, 8<<10))
			_ = http.NewResponseController(w).Flush()
			select {
			case <-pace:
			case <-r.Context().Done():
				return
			}
		}
	})
	r := overHTTP3(target)
	d := download{n.Connect(r), make(chan struct{})}
	answer, err := d.conn.Open(t.Context(), r)
	harness.Check(t, err)
	go func() {
		defer answer.Body.Close()
		if _, err := io.Copy(io.Discard, answer.Body); err != nil { // a clean end would pass the first half off as the whole
			close(d.ended)
		}
	}()
	return d
}

func startDownloads(t *testing.T, n *harness.Tenant) (wantEnded func()) {
	t.Helper()
	var downloads []download
	for range 4 {
		downloads = append(downloads, startDownload(t, n, "{host}/files?flowing", "files"), startDownload(t, n, "{host}/files", "files"))
	}
	return func() {
		t.Helper()
		for _, d := range downloads {
			awaitClosed(t, d.ended, "a download hangs, or looks complete")
		}
	}
}

var filesIngress = harness.Ingress{TLS: "site", Paths: []string{"Prefix / app", "Prefix /files files"}}

// reloadWith returns once the old workers have been told to quit.
func reloadWith(g *harness.Genkan, workers int) {
	old := g.Workers()
	g.Configure(harness.Map{"worker-processes": fmt.Sprint(workers), "keep-alive-requests": fmt.Sprint(10000 + old[0])})
	g.AwaitReload(old)
}

func TestHTTP3ReloadUnderLoadLeavesNothingHanging(t *testing.T) {
	g := newWithHTTP3(t).Configure(harness.Map{"worker-processes": "2"})
	g.Put(filesIngress)
	g.Start("--enable-http3")
	load := g.Load(overHTTP3("{host}"))
	for _, workers := range []int{2, 3, 1} {
		wantEnded := startDownloads(t, g.Tenant)
		// These keep the old workers alive, which must no longer take packets.
		for range 8 {
			answer, err := g.Connect(secureRoot).Open(t.Context(), harness.Request{URL: "https://{host}/files"})
			harness.Check(t, err)
			t.Cleanup(func() { answer.Body.Close() })
		}
		reloadWith(g, workers)
		wantEnded()
		g.Await(overHTTP3("{host}"), 200)
		awaitQUICSockets(t, g, workers)
		for range 16 {
			g.Do(overHTTP3("{host}")).Want(200)
		}
	}
	result := load.Stop()
	t.Logf("%d of %d requests failed: %v", result.Failed, result.Total, result.Failures)
	for failure := range result.Failures {
		if strings.Contains(failure, context.DeadlineExceeded.Error()) {
			t.Errorf("requests have hung: %v", result.Failures)
		}
	}
}

func TestHTTP3RequestUnderWayOutlastsAReload(t *testing.T) {
	g := newWithHTTP3(t).Configure(harness.Map{"worker-processes": "2"})
	g.Put(filesIngress)
	g.Start("--enable-http3")
	harness.Eventually(t, func() error { // on a busy machine, the second that it has may pass
		arrived, reloaded, outcome := make(chan struct{}), make(chan struct{}), make(chan error)
		g.Handle("app", func(w http.ResponseWriter, r *http.Request) {
			close(arrived)
			<-reloaded
			harness.Reply{Padding: 512 << 10}.ServeHTTP(w, r) // so that the old worker must still hear the client
		})
		go func() {
			_, err := g.Send(overHTTP3("{host}"))
			outcome <- err
		}()
		awaitClosed(t, arrived, "the request has not arrived")
		reloadWith(g, 2)
		close(reloaded)
		return <-outcome
	})
}

func TestHTTP3ClientThatMissedTheEndIsToldAtItsNextRequest(t *testing.T) {
	g := newWithHTTP3(t).Configure(harness.Map{"worker-processes": "1"})
	g.Put(filesIngress)
	g.Start("--enable-http3")
	g.AllowLog("exited on signal 9")
	for name, end := range map[string]func(){
		"a reload": func() { reloadWith(g, 1) },
		"a crash":  func() { harness.Check(t, syscall.Kill(g.Workers()[0], syscall.SIGKILL)) },
	} {
		r := overHTTP3("{host}")
		conn, old := g.Connect(r), g.Workers()
		conn.Get(r.URL).Want(200)
		conn.LosePackets(true)
		end()
		g.AwaitReload(old)
		g.Do(r).Want(200)
		conn.LosePackets(false)
		if _, err := conn.Send(r); err == nil || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("after %s, a request on an old connection comes to: %v", name, err)
		}
	}
}

func TestHTTP3DrainEndsDownloads(t *testing.T) {
	g := newWithHTTP3(t)
	g.Put(filesIngress)
	g.Start("--enable-http3")
	wantEnded := startDownloads(t, g.Tenant)
	g.Stop()
	wantEnded()
}
