package controller

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"
)

// downTooLong is how long NGINX may fail to restart before the pod should.
const downTooLong = 2 * time.Minute

// listen opens the controller's own ports.
func (c *controller) listen(ctx context.Context) error {
	o := c.options
	mux := http.NewServeMux()
	c.mux = mux
	mux.Handle("/livez", probe(c.liveness))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != o.HealthCheckPath {
			http.NotFound(w, r)
			return
		}
		probe(c.readiness).ServeHTTP(w, r)
	})
	if err := serve(ctx, o.HealthzHost, o.HealthzPort, mux); err != nil {
		return fmt.Errorf("--healthz-port: %w", err)
	}
	if o.Profiling {
		profiler := http.NewServeMux()
		profiler.HandleFunc("/debug/pprof/", pprof.Index)
		profiler.HandleFunc("/debug/pprof/profile", pprof.Profile)
		profiler.HandleFunc("/debug/pprof/trace", pprof.Trace)
		if err := serve(ctx, "127.0.0.1", o.ProfilerPort, profiler); err != nil {
			slog.Warn("going on without the profiler", "err", err)
		}
	}
	return nil
}

func serve(ctx context.Context, host string, port int, handler http.Handler) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // it ends only by Close
	return nil
}

type probe func(context.Context) error

func (p probe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := p(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprint(w, "ok")
}

func (c *controller) readiness(ctx context.Context) error {
	switch {
	case c.stopping.Load():
		return errors.New("stopping")
	case !c.ready.Load() || !c.nginx.Running():
		return errors.New("not every Ingress is served yet")
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(c.options.HealthCheckTimeout)*time.Second)
	defer cancel()
	if _, err := c.nginx.Status(ctx); err != nil {
		return errors.New("NGINX does not answer")
	}
	return nil
}

// liveness holds through a slow start, a drain and the API server's absence, none of which a restart would help.
func (c *controller) liveness(context.Context) error {
	if since := c.downSince.Load(); since != 0 && time.Since(time.Unix(0, since)) > downTooLong {
		return errors.New("NGINX does not start again")
	}
	return nil
}
