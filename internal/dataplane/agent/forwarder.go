package agent

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/tunnel"
	"github.com/genkan-ingress/genkan/internal/model"
)

const (
	// connectTimeout is the proxy_connect_timeout of nginx.conf's stream block.
	connectTimeout = 5 * time.Second
	acceptPause    = 100 * time.Millisecond
)

// forwarder connects NGINX to a TCP backend whose pods listen on different ports: NGINX retries only among the addresses
// of one name, and all of those share a port. It also adds the TLS of a BackendTLSPolicy, which NGINX cannot verify.
type forwarder struct {
	socket   string
	listener net.Listener
	agent    *Agent
	target   atomic.Pointer[forwarding]
}

// forwarding is where a forwarder's connections go, and how.
type forwarding struct {
	backend *model.Backend
	dial    func(ctx context.Context, endpoint string) (net.Conn, error)
}

func dialPlain(ctx context.Context, endpoint string) (net.Conn, error) {
	return (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", endpoint)
}

func newForwarder(socket string, agent *Agent) (*forwarder, error) {
	listener, err := listenUnix(context.Background(), socket)
	if err != nil {
		return nil, err
	}
	f := &forwarder{socket: socket, listener: listener, agent: agent}
	f.target.Store(&forwarding{backend: &model.Backend{}})
	go f.serve()
	return f, nil
}

// set leaves the forwarder with no backend if it fails.
func (f *forwarder) set(part Share) (err error) {
	target := &forwarding{backend: part.Backend, dial: dialPlain}
	if part.TLS != nil {
		if target.dial, err = tunnel.StreamDialer(part.TLS); err != nil {
			target.backend = &model.Backend{}
		}
	}
	f.target.Store(target)
	return err
}

func (f *forwarder) endpoints(backend *model.Backend) []model.Endpoint {
	if backend.External == nil {
		return backend.Endpoints
	}
	var endpoints []model.Endpoint
	addresses, _ := f.agent.Resolver.Resolve(context.Background(), backend.External.Address, backend.Trusted)
	for _, address := range addresses {
		endpoints = append(endpoints, model.Endpoint{Address: address.String(), Port: backend.External.Port})
	}
	return endpoints
}

// serve needs no bound of its own: each connection is one that NGINX has counted.
func (f *forwarder) serve() {
	for {
		switch conn, err := f.listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			slog.Error("cannot accept a TCP connection from NGINX", "err", err)
			time.Sleep(acceptPause)
		default:
			go f.forward(conn)
		}
	}
}

// forward ends both connections when either side ends, as NGINX does.
func (f *forwarder) forward(client net.Conn) {
	defer client.Close()
	pod, err := f.dial()
	if err != nil {
		slog.Warn("no pod took a TCP connection", "err", err)
		return
	}
	defer pod.Close()
	ended := make(chan struct{}, 2)
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // a reset is one more way to end
		ended <- struct{}{}
	}
	go pipe(pod, client)
	go pipe(client, pod)
	<-ended
}

// dial tries pods at random, within the limits of the proxy-stream-next-upstream keys.
func (f *forwarder) dial() (net.Conn, error) {
	config, target, began := f.agent.config.Load(), f.target.Load(), time.Now()
	limit, endpoints := time.Duration(config.ProxyStreamNextUpstreamTimeout), f.endpoints(target.backend)
	failure := errors.New("the Service has no ready pod")
	for tried, i := range rand.Perm(len(endpoints)) {
		conn, err := target.dial(context.Background(), hostPort(endpoints[i].Address, endpoints[i].Port))
		if err == nil {
			return conn, nil
		}
		failure = err
		if !config.ProxyStreamNextUpstream || tried+1 == config.ProxyStreamNextUpstreamTries || limit > 0 && time.Since(began) >= limit {
			break
		}
	}
	return nil, failure
}
