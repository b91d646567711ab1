// Package agent answers the questions that NGINX's workers cannot answer, or must
// not block on: DNS, bcrypt and counting in Redis. It listens on a Unix socket that
// only they can reach. lua/genkan/agent.lua is its client.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/genkan-ingress/genkan/internal/settings"
)

// Agent is safe for concurrent use.
type Agent struct {
	Mux      *http.ServeMux
	Resolver *Resolver
	config   atomic.Pointer[settings.Config]
	limiter  atomic.Pointer[limiter]
	hashing  chan struct{}
}

// New returns an agent with the default settings.
func New() *Agent {
	a := &Agent{Mux: http.NewServeMux(), Resolver: NewResolver(), hashing: make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))}
	a.config.Store(settings.Defaults())
	Handle(a, "/resolve", a.resolve)
	Handle(a, "/bcrypt", a.checkPassword)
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

// Listen serves on a socket until ctx ends. Its folder decides who may connect.
func (a *Agent) Listen(ctx context.Context, socket string) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "unix", socket)
	if err != nil {
		return err
	}
	server := &http.Server{Handler: a.Mux, ReadHeaderTimeout: time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // it ends only by Close
	return os.Chmod(socket, 0o666)
}

type passwordQuestion struct {
	Hash     string
	Password []byte
}

type passwordAnswer struct {
	Matches bool `json:"matches"`
}

// checkPassword leaves half of the CPUs to traffic, however many passwords are guessed.
func (a *Agent) checkPassword(ctx context.Context, q passwordQuestion) (passwordAnswer, error) {
	select {
	case a.hashing <- struct{}{}:
		defer func() { <-a.hashing }()
	case <-time.After(10 * time.Second):
		return passwordAnswer{}, errors.New("too many passwords are being checked")
	case <-ctx.Done():
		return passwordAnswer{}, ctx.Err()
	}
	const significant = 72 // bcrypt ignores the rest, and Go's refuses it
	return passwordAnswer{bcrypt.CompareHashAndPassword([]byte(q.Hash), q.Password[:min(len(q.Password), significant)]) == nil}, nil
}
