package controller

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/metrics"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/statuspage"
)

// newProxy prepares the data plane, with its metrics.
func newProxy(ctx context.Context, options *settings.Options, registry prometheus.Registerer) (*dataplane.Proxy, error) {
	layout, err := metrics.NewLayout(options.Metrics)
	if err != nil {
		return nil, err
	}
	proxy, err := dataplane.New(ctx, options, layout.Counting())
	if err == nil && layout != nil {
		counted := metrics.NewProxy(registry, options.ControllerClass, layout, proxy)
		agent.Handle(proxy.Agent, "/metrics", counted.Receive)
		proxy.Observer = counted
	}
	return proxy, err
}

// serveHealth opens the ports of the health checks, the metrics and the profiler.
func serveHealth(ctx context.Context, o *settings.Options, proxy *dataplane.Proxy, scrape http.Handler) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", scrape)
	mux.Handle("/livez", probe(proxy.Liveness))
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != o.HealthCheckPath {
			http.NotFound(w, r)
			return
		}
		probe(proxy.Readiness).ServeHTTP(w, r)
	})
	if err := serve(ctx, o.HealthzHost, o.HealthzPort, mux); err != nil {
		return fmt.Errorf("--healthz-port: %w", err)
	}
	if o.Profiling {
		profiler := http.NewServeMux()
		profiler.HandleFunc("/debug/pprof/", pprof.Index)
		profiler.HandleFunc("/debug/pprof/profile", pprof.Profile)
		profiler.HandleFunc("/debug/pprof/trace", pprof.Trace)
		if err := serve(ctx, o.ProfilerAddress, o.ProfilerPort, profiler); err != nil {
			slog.Warn("going on without the profiler", "err", err)
		}
	}
	return nil
}

// serveInspection answers the commands and serves the status page. A port that is taken never keeps
// Genkan from serving: two controllers on a node's network would both want it.
func serveInspection(ctx context.Context, options *settings.Options, proxy *dataplane.Proxy, compiler inspect.Compiler, source statuspage.Source) error {
	inspector := inspect.New(proxy.NGINX.Client)
	inspector.Compiler = compiler
	api := inspect.Handler(inspector)
	listener, err := inspect.Listen(ctx, proxy.NGINX.Paths().Dir)
	if err != nil {
		return fmt.Errorf("--runtime-dir: %w", err)
	}
	serveOn(ctx, listener, api)
	if options.StatusPort == 0 {
		return nil
	}
	if err := serve(ctx, "127.0.0.1", options.StatusPort, statuspage.Handler(source, inspector, api)); err != nil {
		slog.Warn("going on without the status page; choose another --status-port", "err", err)
	}
	return nil
}

func serve(ctx context.Context, host string, port int, handler http.Handler) error {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err == nil {
		serveOn(ctx, listener, handler)
	}
	return err
}

func serveOn(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go server.Serve(listener) //nolint:errcheck // it ends only by Close
}

type probe func(context.Context) error

func (p probe) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if err := p(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprint(w, "ok")
}
