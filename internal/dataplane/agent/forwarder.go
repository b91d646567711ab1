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

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
)

const (
	// connectTimeout is the proxy_connect_timeout of nginx.conf's stream block.
	connectTimeout = 5 * time.Second
	acceptPause    = 100 * time.Millisecond
)

// forwarder connects NGINX to a TCP backend whose pods listen on different ports. NGINX
// retries only among the addresses of one name, and all of those share a port.
type forwarder struct {
	socket    string
	listener  net.Listener
	config    *atomic.Pointer[settings.Config]
	endpoints atomic.Pointer[[]string]
}

func newForwarder(socket string, config *atomic.Pointer[settings.Config]) (*forwarder, error) {
	listener, err := listenUnix(context.Background(), socket)
	if err != nil {
		return nil, err
	}
	f := &forwarder{socket: socket, listener: listener, config: config}
	f.endpoints.Store(new([]string))
	go f.serve()
	return f, nil
}

func (f *forwarder) setEndpoints(endpoints []model.Endpoint) {
	addresses := make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		addresses[i] = hostPort(endpoint.Address, endpoint.Port)
	}
	f.endpoints.Store(&addresses)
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
	config, endpoints, began := f.config.Load(), *f.endpoints.Load(), time.Now()
	limit, dialer := time.Duration(config.ProxyStreamNextUpstreamTimeout), net.Dialer{Timeout: connectTimeout}
	failure := errors.New("the Service has no ready pod")
	for tried, i := range rand.Perm(len(endpoints)) {
		conn, err := dialer.DialContext(context.Background(), "tcp", endpoints[i])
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
