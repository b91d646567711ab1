package tunnel

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	retryPause = 500 * time.Millisecond
	// bufferSize is that of a TLS record.
	bufferSize = 16 << 10
)

// socket leads to one endpoint under one identity.
type socket struct {
	path, endpoint string
	identity       *identity
	sessions       tls.ClientSessionCache
	renewed        atomic.Pointer[time.Time]
	stop           context.CancelFunc
}

func openSocket(path string, id *identity, endpoint string) (*socket, error) {
	s := &socket{path: path, endpoint: endpoint, identity: id, sessions: tls.NewLRUClientSessionCache(1)}
	listener, err := s.listen()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.renew()
	go s.serve(ctx, listener)
	return s, nil
}

func (s *socket) renew() { s.renewed.Store(new(time.Now())) }

func (s *socket) idleFor(limit time.Duration) bool { return time.Since(*s.renewed.Load()) > limit }

func (s *socket) close() { s.stop() }

// listen replaces the socket's file in one step, and leaves it there on Close: NGINX logs a missing one as critical.
func (s *socket) listen() (net.Listener, error) {
	draft := s.path + "+"
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: draft})
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chmod(draft, 0o666), os.Rename(draft, s.path)); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// serve refuses connections for as long as the endpoint fails. NGINX then knows that it has
// sent nothing, and may take any request to another endpoint, even a POST.
func (s *socket) serve(ctx context.Context, listener net.Listener) {
	defer os.Remove(s.path)
	for listener != nil {
		s.acceptUntilFailure(ctx, listener)
		listener = s.listenOnceMended(ctx)
	}
}

// acceptUntilFailure needs no bound of its own: each connection is one that NGINX has counted.
func (s *socket) acceptUntilFailure(ctx context.Context, listener net.Listener) {
	defer listener.Close()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		client, err := listener.Accept()
		if err != nil {
			if !errors.Is(err, net.ErrClosed) {
				slog.Error("cannot accept a connection from NGINX to a backend", "err", err)
				pause(ctx)
			}
			return
		}
		go func() {
			defer client.Close()
			if backend, err := s.identity.dial(ctx, s.endpoint, s.sessions); err != nil {
				_ = listener.Close() // another connection may have done it
				s.identity.logFailure(s.endpoint, err)
			} else {
				s.forward(client, backend)
			}
		}()
	}
}

// listenOnceMended returns nil once the socket is closed. An endpoint that nobody has a lease on is not asked.
func (s *socket) listenOnceMended(ctx context.Context) net.Listener {
	for logged := s.renewed.Load(); ctx.Err() == nil; pause(ctx) {
		if !s.idleFor(leaseTime) {
			backend, err := s.identity.dial(ctx, s.endpoint, s.sessions)
			if err != nil {
				// Only a renewal shows that the identity is still in use, and not that of a policy that has been corrected.
				if renewed := s.renewed.Load(); renewed != logged {
					logged = renewed
					s.identity.logFailure(s.endpoint, err)
				}
				continue
			}
			_ = backend.Close()
		}
		if listener, err := s.listen(); err == nil {
			return listener
		}
	}
	return nil
}

func pause(ctx context.Context) {
	select {
	case <-time.After(retryPause):
	case <-ctx.Done():
	}
}

// forward returns once NGINX has closed its connection, or has all that the backend sent.
func (s *socket) forward(client, backend net.Conn) {
	defer backend.Close()
	go func() {
		readErr, writeErr := pipe(backend, client, s.identity.sendTimeout())
		// A backend that stops reading may have answered, as with 413, and that must still get through.
		if readErr != nil || errors.Is(writeErr, os.ErrDeadlineExceeded) {
			_ = backend.Close()
		}
	}()
	// Under TLS 1.3 a backend refuses the client certificate only after the handshake.
	if err, _ := pipe(client, backend, 0); isAlert(err) {
		s.identity.logFailure(s.endpoint, err)
	}
}

func isAlert(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && failed.Op == "remote error"
}

// pipe copies until one side fails. A timeout of 0 is none.
func pipe(to net.Conn, from io.Reader, timeout time.Duration) (readErr, writeErr error) {
	buffer := make([]byte, bufferSize)
	for readErr == nil && writeErr == nil {
		var size int
		if size, readErr = from.Read(buffer); size == 0 {
			continue
		}
		if timeout > 0 {
			_ = to.SetWriteDeadline(time.Now().Add(timeout)) // if it is closed, the write says so
		}
		_, writeErr = to.Write(buffer[:size])
	}
	return readErr, writeErr
}
