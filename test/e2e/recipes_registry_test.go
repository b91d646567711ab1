package e2e

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// registry is a real docker-registry, which listens at the address of every pod.
type registry struct {
	service harness.Service
	dir     string
	process *os.Process
}

func startRegistry(t *testing.T, moreConfig string) registry {
	t.Helper()
	dir, port := t.TempDir(), harness.FreePort()
	config := fmt.Sprintf("version: 0.1\nhttp: {addr: ':%d'}\nstorage: {filesystem: {rootdirectory: %q}}\n%s", port, dir, moreConfig)
	harness.Check(t, os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o600))
	cmd := exec.Command("docker-registry", "serve", filepath.Join(dir, "config.yml"))
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; install the package docker-registry, or run make test", err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	harness.Eventually(t, func() error {
		conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port))
		if err == nil {
			err = conn.Close()
		}
		return err
	})
	return registry{harness.Service{Name: "registry", Port: 5000, Speaks: harness.Protocol(port)}, dir, cmd.Process}
}

// received is how much of an upload has reached the registry's storage.
func (r registry) received(upload *harness.Response) int64 {
	info, err := os.Stat(filepath.Join(r.dir, "docker/registry/v2/repositories/app/_uploads", upload.Header.Get("Docker-Upload-Uuid"), "data"))
	if err != nil {
		return 0
	}
	return info.Size()
}

const versionCheck = "https://{host}/v2/"

var registryLogin = []string{"Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("ann:secret"))}

func beginUpload(n *harness.Tenant) *harness.Response {
	return n.Do(harness.Request{Method: "POST", URL: "https://{host}/v2/app/blobs/uploads/", Headers: registryLogin}).Want(202)
}

// nextChunk is the request that continues an upload where the registry's last answer says.
func nextChunk(last *harness.Response, body []byte, stream io.Reader) harness.Request {
	return harness.Request{Method: "PATCH", URL: last.Header.Get("Location"), Headers: registryLogin, Body: body, Stream: stream}
}

// pausedBody calls a function when its reader has taken all before it.
type pausedBody func()

func (pause pausedBody) Read([]byte) (int, error) {
	pause()
	return 0, io.EOF
}

func TestRegistryRecipe(t *testing.T) {
	t.Parallel()
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	harness.Check(t, err)
	users, usersFile := harness.Secret{Name: "registry-users", Data: harness.Map{"auth": "ann:" + string(hash)}}, filepath.Join(t.TempDir(), "users")
	harness.Check(t, os.WriteFile(usersFile, []byte(users.Data["auth"]), 0o600))
	open, guarded := startRegistry(t, ""), startRegistry(t, fmt.Sprintf("auth: {htpasswd: {realm: own, path: %q}}", usersFile))

	r := readRecipe(t, "A container registry")
	g := harness.New(t).Configure(harness.Map{"proxy-read-timeout": "1"}) // in place of 60 s
	serve := func(r recipe) *harness.Tenant { return r.serve(g, "Ingress", open.service, users) }
	n, limited, buffered, impatient := serve(r), serve(r.without("proxy-body-size")), serve(r.without("proxy-request-buffering")), serve(r.without("proxy-read-timeout"))
	ownAuth := r.without("auth-type").without("auth-secret").serve(g, "Ingress", guarded.service)
	g.Start()

	if challenge := n.Get(versionCheck).Want(401).Header.Get("WWW-Authenticate"); !strings.HasPrefix(challenge, "Basic realm=") {
		t.Errorf("the challenge is %q", challenge)
	}
	ownAuth.Get(versionCheck).Want(401).WantHeader("WWW-Authenticate", `Basic realm="own"`)
	ownAuth.Get(versionCheck, registryLogin...).Want(200)

	chunk := bytes.Repeat([]byte("0123456789abcdef"), 1<<17) // 2 MiB
	pushLayer(t, n, open, chunk)

	wantTooLarge(t, limited, chunk)
	wantHeldBack(t, buffered, open, bytes.Repeat(chunk, 4)) // more than the sockets on the way hold
	wantPatience(t, n, impatient, open)

	fromBalancer := harness.Request{Method: "POST", URL: "/v2/app/blobs/uploads/", Headers: append([]string{"X-Forwarded-Proto: https"}, registryLogin...)}
	n.Do(fromBalancer).Want(308)
	g.Configure(harness.Map{"use-forwarded-headers": "true", "proxy-real-ip-cidr": harness.ClientIP + "/32"})
	wantPublicLocation(t, n, n.Await(fromBalancer, 202))
}

// wantTooLarge tries again after an error, as the reset that ends a refused upload may overtake the answer.
func wantTooLarge(t *testing.T, n *harness.Tenant, chunk []byte) {
	t.Helper()
	n.Await(nextChunk(beginUpload(n), chunk, nil), 413)
	harness.Eventually(t, func() error {
		answer, err := n.Send(nextChunk(beginUpload(n), nil, bytes.NewReader(chunk)))
		if err == nil {
			answer.Want(413)
		}
		return err
	})
}

func wantHeldBack(t *testing.T, n *harness.Tenant, from registry, chunk []byte) {
	t.Helper()
	upload, early := beginUpload(n), make(chan int64, 1)
	n.Do(nextChunk(upload, nil, io.MultiReader(bytes.NewReader(chunk), pausedBody(func() { early <- from.received(upload) })))).Want(202)
	if size := <-early; size != 0 {
		t.Errorf("with buffering, the registry had %d bytes before the end of the upload", size)
	}
}

// wantPatience stops the registry for longer than the default timeout.
func wantPatience(t *testing.T, n, impatient *harness.Tenant, slow registry) {
	t.Helper()
	harness.Check(t, slow.process.Signal(syscall.SIGSTOP))
	patient := make(chan error)
	go func() {
		answer, err := n.Send(harness.Request{URL: versionCheck, Headers: registryLogin})
		if err == nil && answer.StatusCode != http.StatusOK {
			err = fmt.Errorf("a slow registry's answer became %s", answer)
		}
		patient <- err
	}()
	for range 2 { // the second makes sure that the patient request has waited for longer than the default
		impatient.Await(harness.Request{URL: versionCheck, Headers: registryLogin}, 504)
	}
	harness.Check(t, errors.Join(slow.process.Signal(syscall.SIGCONT), <-patient))
}

func wantPublicLocation(t *testing.T, n *harness.Tenant, answer *harness.Response) {
	t.Helper()
	if location := answer.Header.Get("Location"); !strings.HasPrefix(location, n.Expand("https://{host}/v2/app/blobs/")) {
		t.Fatalf("the Location is %q", location)
	}
}

// pushLayer uploads a chunk of known length, one that is streamed over HTTP/1.1 and one over HTTP/2, and pulls the whole.
func pushLayer(t *testing.T, n *harness.Tenant, to registry, chunk []byte) {
	t.Helper()
	upload := beginUpload(n)
	wantPublicLocation(t, n, upload)
	upload = n.Do(nextChunk(upload, chunk, nil)).Want(202)
	for _, h2 := range []bool{false, true} {
		before := to.received(upload)
		body, rest := io.Pipe()
		request, answers := nextChunk(upload, nil, io.MultiReader(bytes.NewReader(chunk), body)), make(chan *harness.Response, 1)
		request.H2 = h2
		go func() {
			answer, _ := n.Send(request) // nil fails the test below
			answers <- answer
		}()
		harness.Eventually(t, func() error {
			if to.received(upload) == before {
				return errors.New("the registry has nothing of an upload that is under way")
			}
			return nil
		})
		harness.Check(t, rest.Close())
		if upload = <-answers; upload == nil {
			t.Fatal("a streamed chunk got no answer")
		}
		upload.Want(202)
	}
	layer := bytes.Repeat(chunk, 3)
	finish := fmt.Sprintf("%s&digest=sha256:%x", upload.Header.Get("Location"), sha256.Sum256(layer))
	stored := n.Do(harness.Request{Method: "PUT", URL: finish, Headers: registryLogin}).Want(201)
	wantPublicLocation(t, n, stored)
	if n.Get(stored.Header.Get("Location"), registryLogin...).Want(200).Text != string(layer) {
		t.Error("the layer that was pulled is not the one that was pushed")
	}
}
