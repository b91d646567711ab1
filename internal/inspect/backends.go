package inspect

import (
	"context"
	"net"
	"slices"
	"strconv"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Backend is a port of a Service.
type Backend struct {
	Name      string   `json:"name"`
	Endpoints []string `json:"endpoints"`
	// Draining endpoints are terminating but still serve.
	Draining []string `json:"draining,omitempty"`
	// External is the name and port of an ExternalName Service.
	External string `json:"external,omitempty"`
	// Pods has the names of the endpoints' pods, where they are known.
	Pods map[string]string `json:"pods,omitempty"`
	// Unready says why no endpoint is ready. Terminating says that Endpoints holds terminating ones for that reason.
	Unready     string `json:"unready,omitempty"`
	Terminating bool   `json:"terminating,omitempty"`
}

// Backends lists the backends by name.
func (c *Client) Backends(ctx context.Context) ([]Backend, error) {
	stored, err := list[model.Backend](ctx, c, nginx.Backends)
	backends := make([]Backend, len(stored))
	for i, b := range stored {
		backends[i] = backendOf(b)
	}
	return backends, err
}

func backendOf(stored model.Backend) Backend {
	backend := Backend{Name: stored.Name, Endpoints: peers(stored.Endpoints...), Draining: peers(stored.Draining...), Pods: map[string]string{}}
	backend.Unready, backend.Terminating = stored.Unready, stored.Terminating
	for _, e := range slices.Concat(stored.Endpoints, stored.Draining) {
		if e.Pod != "" {
			backend.Pods[peers(e)[0]] = e.Pod
		}
	}
	if stored.External != nil {
		backend.External = peers(*stored.External)[0]
	}
	return backend
}

func peers(endpoints ...model.Endpoint) []string {
	texts := make([]string, len(endpoints))
	for i, e := range endpoints {
		texts[i] = net.JoinHostPort(e.Address, strconv.Itoa(int(e.Port)))
	}
	return texts
}
