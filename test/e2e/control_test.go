package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestBackendsCanBeReadAndReplaced(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{Paths: []string{"Prefix / app", "Prefix /other other"}})
	g.Start()

	backends := g.Backends()
	at := slices.IndexFunc(backends, func(b harness.Backend) bool { return b.Name == g.Namespace+"/app:80" })
	if at < 0 {
		t.Fatalf("the Service is not among %v", backends)
	}
	want := []harness.Endpoint{{Address: g.PodIP("app", "app-1").String(), Port: int(harness.HTTP)}}
	if diff := cmp.Diff(want, backends[at].Endpoints); diff != "" {
		t.Errorf("endpoints (-want +got):\n%s", diff)
	}

	posted := []harness.Backend{{Name: backends[at].Name, Endpoints: []harness.Endpoint{{Address: g.Outside("stand-in").String(), Port: 80}}}}
	text, err := json.Marshal(posted)
	harness.Check(t, err)
	g.NoReload(func() {
		if status, body := g.Control(http.MethodPost, "/configuration/backends", string(text)); status/100 != 2 {
			t.Fatalf("POST: %d %s", status, body)
		}
		for range 4 {
			g.Get("/").WantPod("stand-in")
			g.Get("/other").Want(503)
		}
	})
	if diff := cmp.Diff(posted, g.Backends()); diff != "" {
		t.Errorf("backends after the POST (-want +got):\n%s", diff)
	}
}

func TestMalformedBackendsAreRefusedWhole(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(harness.Ingress{})
	for _, text := range []string{
		"", "not JSON", "null", `{"name":"a"}`, `[1]`, `[{"endpoints":[]}]`, `[{"name":"a","endpoints":"b"}]`,
		`[{"name":"{ns}-app-80","endpoints":[]}, {"name":"b","endpoints":[{"port":80}]}]`,
	} {
		if status, body := g.Control(http.MethodPost, "/configuration/backends", g.Expand(text)); status != http.StatusBadRequest {
			t.Errorf("POST %s: %d %s", text, status, body)
		}
		g.Get("/").WantPod("app-1")
	}
}

func TestControlEndpointsShowNoSecrets(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	site, client := harness.CA.Issue("site", g.Host), harness.CA.Issue("client")
	g.Apply(
		harness.Ingress{TLS: "site", Annotations: withProxySSL(harness.Map{"auth-type": "basic", "auth-secret": "users"})},
		harness.Secret{Name: "site", Cert: site}, harness.Secret{Name: "identity", Cert: client, CA: harness.CA}, htpasswdSecret, tlsService,
	)
	g.Await(harness.Request{URL: "https://{host}/", Headers: []string{basicAuthHeader("ann:open-sesame")}}, 200)

	shown := harness.Map{"nginx.conf": g.Conf(), "the log": g.Stderr()}
	for _, path := range []string{"/configuration/backends", "/configuration/hosts", "/configuration/certificates"} {
		status, body := g.Control(http.MethodGet, path, "")
		if status != http.StatusOK {
			t.Errorf("GET %s: %d %s", path, status, body)
		}
		shown[path] = body
	}
	for place, text := range shown {
		if strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, "peT6CplUW5QkD5AsM8w") {
			t.Errorf("%s shows a key or a password hash", place)
		}
	}
}

func TestControlEndpointIsNotOnThePublicPorts(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Get("http://localhost/configuration/backends").Want(404)
	g.Get("https://localhost/configuration/backends").Want(404)
	if status, _ := g.Health("/configuration/backends"); status != http.StatusNotFound {
		t.Errorf("the health port answers %d", status)
	}
}

func TestOnlyGenkansUserCanOpenTheControlSocket(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can act as a second user")
	}
	g := harness.New(t).Start()
	socket := filepath.Join(g.RuntimeDir, "control.sock")
	harness.Check(t, exec.Command("test", "-w", socket).Run())

	asStranger := exec.Command("test", "-w", socket)
	asStranger.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 4321, Gid: 4321}}
	if err := asStranger.Run(); !errors.As(err, new(*exec.ExitError)) {
		t.Errorf("another user may write to %s (%v)", socket, err)
	}
}
