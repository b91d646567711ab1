package e2e

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// pushFault gets a whole push, and reports whether it took it. If so, the controller's connection is cut.
type pushFault func(path string, request []byte) (taken bool)

// controlRelay stands between a Genkan and its NGINX's control socket.
type controlRelay struct {
	socket string
	fault  atomic.Pointer[pushFault]
}

func relayControl(t *testing.T, g *harness.Genkan) *controlRelay {
	t.Helper()
	usual := filepath.Join(g.RuntimeDir, "control.sock")
	relay := &controlRelay{socket: usual + ".real"}
	harness.Check(t, os.Rename(usual, relay.socket))
	listener, err := net.Listen("unix", usual)
	harness.Check(t, err)
	server := &http.Server{Handler: relay}
	go server.Serve(listener) //nolint:errcheck // it ends only by Close
	t.Cleanup(func() { server.Close() })
	killWorker(t, g) // the controller connects anew
	return relay
}

func (c *controlRelay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request, err := httputil.DumpRequest(r, true)
	if fault := c.fault.Load(); err != nil || fault != nil && r.Method == http.MethodPatch && (*fault)(r.URL.Path, request) {
		panic(http.ErrAbortHandler)
	}
	status, body := c.send(request)
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

// send returns status 0 if NGINX gives no answer.
func (c *controlRelay) send(request []byte) (status int, body []byte) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: c.socket})
	if err != nil {
		return 0, nil
	}
	defer conn.Close()
	_, _ = conn.Write(request) // the answer tells
	_ = conn.CloseWrite()
	answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return 0, nil
	}
	defer answer.Body.Close()
	body, _ = io.ReadAll(answer.Body)
	return answer.StatusCode, body
}

// spoil hands the next pushes of a kind to harm, and returns a channel that hears of the last.
func (c *controlRelay) spoil(kind string, pushes int32, harm func(request []byte)) <-chan bool {
	done := make(chan bool)
	var count atomic.Int32
	c.fault.Store(new(pushFault(func(path string, request []byte) bool {
		if !strings.HasSuffix(path, kind) || count.Load() == pushes {
			return false
		}
		if harm(request); count.Add(1) == pushes {
			close(done)
		}
		return true
	})))
	return done
}

func TestPushThatIsCutOffIsRepeated(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1"}).Start()
	g.Apply(harness.Ingress{TLS: "app"})
	relay := relayControl(t, g)
	load := g.LoadThat(secureRoot, func(r *harness.Response) error {
		if r.TLS.PeerCertificates[0].VerifyHostname(g.Host) != nil {
			return presents("its own")(r)
		}
		return nil
	})

	for fault, harm := range map[string]func([]byte){
		"halved": func(request []byte) {
			_, body, _ := bytes.Cut(request, []byte("\r\n\r\n"))
			relay.send(request[:len(request)-len(body)/2])
		},
		"unanswered": func(request []byte) { relay.send(request) },
	} {
		for _, kind := range []string{"backends", "certificates", "hosts"} {
			name := fault + "-" + kind
			spoiled := relay.spoil(kind, 3, harm)
			g.Put(harness.Ingress{Paths: []string{"Prefix / " + name}, TLS: name})
			awaitValue(t, "the pushes to be "+fault, spoiled)
			g.AwaitThat(secureRoot, func(r *harness.Response) bool { return r.Pod() == name+"-1" && r.Certificate() == name })
		}
	}
	load.StopClean()
}

// A worker that was stalled can come to a push after the controller has given up on it and sent newer ones.
func TestPushThatArrivesLateUndoesNothing(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1"}).Start()
	g.Apply(harness.Ingress{})
	relay := relayControl(t, g)

	var late []byte
	held := relay.spoil("backends", 1, func(request []byte) { late = request })
	g.Put(harness.Service{Pods: []string{"older"}})
	awaitValue(t, "the push", held)
	g.Apply(harness.Service{Pods: []string{"newer"}})
	if status, body := relay.send(late); status != http.StatusConflict {
		t.Errorf("the late push got %d %s", status, body)
	}
	g.Get("/").WantPod("newer")
}
