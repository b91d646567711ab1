// Package tunnel carries NGINX's connections to backends over TLS that it verifies. NGINX itself
// needs a reload for each CA, and can check no name in a certificate but the one that it sends as SNI.
//
// Each pair of an identity and an endpoint has a Unix socket, whose name is never used again. NGINX
// pools connections by address, so it keeps identities apart by itself. Workers lease the sockets
// that they need; lua/genkan/balancer/tunnels.lua is the client.
package tunnel

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	maxSockets = 16384
	// leaseTime is how long a socket is sure to stay. Workers renew in half of that.
	leaseTime = time.Minute
	// idleTime is how long it stays if there is room, for a request that is still being uploaded.
	idleTime = time.Hour
)

// Request asks for the sockets that lead to a backend's endpoints.
type Request struct {
	// ID stands for Settings, which are sent only once an Answer has asked for them.
	ID        string    `json:"id"`
	Settings  *Settings `json:"settings"`
	Endpoints []string  `json:"endpoints"`
}

// Answer has one of its fields set.
type Answer struct {
	// Sockets holds NGINX's address for each endpoint.
	Sockets       map[string]string `json:"sockets,omitempty"`
	NeedsSettings bool              `json:"needsSettings,omitempty"`
	// Full says that the namespace has had its share of the sockets.
	Full bool `json:"full,omitempty"`
}

// Tunnels is safe for concurrent use.
type Tunnels struct {
	dir string

	mu         sync.Mutex
	identities map[string]*identity
	// held counts sockets by namespace.
	held   map[string]int
	free   int
	serial int64
}

// Start makes sockets in dir, which only NGINX's workers may enter, until ctx ends.
func Start(ctx context.Context, dir string) *Tunnels {
	t := &Tunnels{dir: dir, identities: map[string]*identity{}, held: map[string]int{}, free: maxSockets}
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) == nil {
		t.free = int(min(files.Cur/4, maxSockets))
	}
	go t.sweep(ctx)
	return t
}

func (t *Tunnels) sweep(ctx context.Context) {
	for ctx.Err() == nil {
		select {
		case <-time.After(leaseTime):
		case <-ctx.Done():
		}
		t.mu.Lock()
		t.closeIf(func(s *socket) bool { return ctx.Err() != nil || s.idleFor(idleTime) })
		t.mu.Unlock()
	}
}

// Lease opens the sockets that are missing, and renews the others.
func (t *Tunnels) Lease(_ context.Context, request Request) (Answer, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	id := t.identities[request.ID]
	if id == nil && request.Settings == nil {
		return Answer{NeedsSettings: true}, nil
	}
	if id == nil {
		var err error
		if id, err = newIdentity(*request.Settings); err != nil {
			return Answer{}, err
		}
	}
	if !t.makeRoom(id, request.Endpoints) {
		return Answer{Full: true}, nil
	}
	t.identities[request.ID] = id
	answer := Answer{Sockets: map[string]string{}}
	for _, endpoint := range request.Endpoints {
		if err := t.open(id, endpoint); err != nil {
			return Answer{}, fmt.Errorf("open a socket for %s: %w", endpoint, err)
		}
		answer.Sockets[endpoint] = "unix:" + id.sockets[endpoint].path
	}
	return answer, nil
}

// makeRoom renews the endpoints' sockets, and reports whether those that are missing may be opened. A namespace
// never holds more than it leaves free, so there is room for the next. Its own lapsed leases give way first.
func (t *Tunnels) makeRoom(id *identity, endpoints []string) bool {
	missing := 0
	for _, endpoint := range endpoints {
		if s := id.sockets[endpoint]; s != nil {
			s.renew()
		} else {
			missing++
		}
	}
	fits := func() bool { return missing == 0 || t.held[id.Namespace]+missing <= t.free-missing }
	if !fits() {
		t.closeIf(func(s *socket) bool { return s.identity.Namespace == id.Namespace && s.idleFor(leaseTime) })
	}
	return fits()
}

func (t *Tunnels) open(id *identity, endpoint string) error {
	if id.sockets[endpoint] != nil {
		return nil
	}
	t.serial++
	s, err := openSocket(filepath.Join(t.dir, "tls-"+strconv.FormatInt(t.serial, 36)), id, endpoint)
	if err != nil {
		return err
	}
	id.sockets[endpoint] = s
	t.held[id.Namespace]++
	t.free--
	return nil
}

// closeIf leaves open the connections that the sockets have accepted.
func (t *Tunnels) closeIf(unwanted func(*socket) bool) {
	for key, id := range t.identities {
		for endpoint, s := range id.sockets {
			if !unwanted(s) {
				continue
			}
			s.close()
			delete(id.sockets, endpoint)
			t.free++
			if t.held[id.Namespace]--; t.held[id.Namespace] == 0 {
				delete(t.held, id.Namespace)
			}
		}
		if len(id.sockets) == 0 {
			delete(t.identities, key)
		}
	}
}
