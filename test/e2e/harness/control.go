package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

// Backend is an element of /configuration/backends.
type Backend struct {
	Name      string     `json:"name"`
	Endpoints []Endpoint `json:"endpoints"`
}

// Endpoint is one address of a Backend.
type Endpoint struct {
	Address string `json:"address"`
	Port    int    `json:"port"`
}

// Health asks the health port for a path such as /healthz or /metrics. With no answer, the status
// is 0 and the body is the error.
func (g *Genkan) Health(path string) (status int, body string) {
	return call("tcp", fmt.Sprint("127.0.0.1:", g.HealthPort), http.MethodGet, path, "")
}

// Control is Health for the control socket.
func (g *Genkan) Control(method, path, content string) (status int, body string) {
	return call("unix", filepath.Join(g.RuntimeDir, "control.sock"), method, path, content)
}

// Backends is what NGINX lists under /configuration/backends.
func (g *Genkan) Backends() (backends []Backend) {
	g.t.Helper()
	status, body := g.Control(http.MethodGet, "/configuration/backends", "")
	if err := json.Unmarshal([]byte(body), &backends); err != nil || status != http.StatusOK {
		g.t.Fatalf("GET /configuration/backends: %d %s (%v)", status, body, err)
	}
	return backends
}

// Conf is the text of nginx.conf.
func (g *Genkan) Conf() string {
	g.t.Helper()
	text, err := os.ReadFile(filepath.Join(g.RuntimeDir, "nginx.conf"))
	Check(g.t, err)
	return string(text)
}

func call(network, address, method, path, content string) (int, string) {
	caller := http.Client{Timeout: Patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	response, err := caller.Do(must(http.NewRequest(method, "http://localhost"+path, strings.NewReader(content))))
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(body)
}
