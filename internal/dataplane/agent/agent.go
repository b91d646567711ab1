// Package agent answers the questions that NGINX's workers cannot answer, or must
// not block on: DNS, bcrypt and counting in Redis. It listens on a Unix socket that
// only they can reach. lua/genkan/net/agent.lua is its client.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/genkan-ingress/genkan/internal/settings"
)

// Agent is safe for concurrent use.
type Agent struct {
	Mux      *http.ServeMux
	Resolver *Resolver
	config   atomic.Pointer[settings.Config]
	limiter  atomic.Pointer[limiter]
}

// New returns an agent with the default settings.
func New() *Agent {
	a := &Agent{Mux: http.NewServeMux(), Resolver: NewResolver()}
	a.config.Store(settings.Defaults())
	Handle(a, "/resolve", a.resolve)
	Handle(a, "/bcrypt", newHasher().check)
	Handle(a, "/limit", a.count)
	return a
}

// Handle adds a question that is asked and answered in JSON.
func Handle[Q, A any](a *Agent, path string, answer func(context.Context, Q) (A, error)) {
	a.Mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var question Q
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 16<<20)).Decode(&question); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		} else if result, err := answer(r.Context(), question); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
		} else {
			_ = json.NewEncoder(w).Encode(result) // the worker may have gone
		}
	})
}

// Configure applies the ConfigMap.
func (a *Agent) Configure(config *settings.Config) {
	a.Resolver.ipv4Only.Store(config.DisableIPv6DNS)
	a.config.Store(config)
	a.configureLimiter(config)
}

// Listen serves on a socket until ctx ends.
func (a *Agent) Listen(ctx context.Context, socket string) error {
	listener, err := listenUnix(ctx, socket)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: a.Mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // it ends only by Close
	return nil
}

// listenUnix opens a socket for NGINX's workers. Its folder decides who may connect.
func listenUnix(ctx context.Context, socket string) (net.Listener, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(socket, 0o666); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}
