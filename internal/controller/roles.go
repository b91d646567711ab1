package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/genkan-ingress/genkan/internal/dataplane/link"
	"github.com/genkan-ingress/genkan/internal/metrics"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/statuspage"
	"github.com/genkan-ingress/genkan/internal/supervise"
	"github.com/genkan-ingress/genkan/internal/waf"
)

const (
	// frozenAfter is how long the watcher's loop may be silent before its parent replaces it.
	frozenAfter = time.Minute
	// signalGap is how much later than the watcher the proxy may be told to stop.
	signalGap = 3 * time.Second
)

// runProxy is --role=proxy. It never reads a kubeconfig, a token or the manifests.
func runProxy(ctx, stop context.Context, started func() bool, options *settings.Options) error {
	var client *link.Client
	registry, scrape := metrics.NewRegistry(func() []*dto.MetricFamily { return metrics.Fetch(client) })
	proxy, err := newProxy(ctx, options, registry)
	if err != nil {
		return err
	}
	defer proxy.Close()
	proxy.OnReady = func() { slog.Info("NGINX serves all that the watcher has sent") }
	client = link.NewClient(options.WatcherSocket, proxy, waf.Summarize())
	metrics.AddLink(registry, options.ControllerClass, client)
	if err := serveHealth(ctx, options, proxy, scrape); err != nil {
		return err
	}
	err = serveInspection(ctx, options, proxy, compilerBehind(client), func(ctx context.Context, search string) (overview statuspage.Overview, err error) {
		text, err := client.Ask(ctx, link.Overview, search)
		if err == nil {
			err = json.Unmarshal(text, &overview)
		}
		return overview, err
	})
	if err != nil || !started() {
		return err
	}
	go client.Run(ctx)
	if err := proxy.Run(ctx, stop); err != nil || !proxy.Started() {
		return err
	}
	awaitLastScrape(ctx, options)
	return nil
}

// runWatcher is --role=watcher. Kubernetes takes a pod out of its Service while any container is down,
// so the container's first process only starts a second one, again and again, and that does the work.
func runWatcher(ctx, stop context.Context, started func() bool, options *settings.Options) error {
	if parent := supervise.Parent(); parent != nil {
		return watch(ctx, stop, started, options, parent)
	}
	if !started() {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return supervise.Run(ctx, stop, supervise.Options{
		Name: "the watcher", Program: program, Args: os.Args[1:], FrozenAfter: frozenAfter,
		// Until a watcher has listened, no proxy serves, and an error at the start should be plain to see.
		MayGiveUp: func() bool {
			info, err := os.Lstat(options.WatcherSocket)
			return err != nil || info.Mode().Type() != os.ModeSocket
		},
	})
}

func watch(ctx, stop context.Context, started func() bool, options *settings.Options, parent *supervise.Heartbeat) error {
	starting, endStart := context.WithCancel(ctx)
	defer endStart()
	go wait.Until(parent.Beat, link.BeatEvery, starting.Done()) // a restart would not bring the API server back
	w, err := newWatcher(ctx, options)
	if err != nil {
		return err
	}
	registry := metrics.NewWatcherRegistry()
	if err := w.start(ctx, stop, registry); err != nil {
		return err
	}
	defer w.closeWebhook()
	server, err := link.Listen(ctx, options.WatcherSocket, func(query link.Query) ([]byte, error) { return w.answer(query, registry) })
	if err != nil {
		return fmt.Errorf("--watcher-socket: %w", err)
	}
	w.restore(options.WatcherSocket + ".journal")
	if !started() {
		return nil
	}
	endStart()

	var leading sync.WaitGroup
	leading.Go(func() { w.lead(stop) })
	go w.loop(ctx, server, func() {
		server.Beat()
		parent.Beat()
	})
	<-stop.Done()
	podStops := w.podStops(ctx, server)
	leading.Wait()
	if podStops {
		slog.Info("the pod is stopping; the watcher stays until the proxy has drained")
		w.clearStatus(ctx)
		_ = poll(ctx, func() bool { return server.Latest().Connection == 0 })
	}
	return nil
}

// podStops tells a signal to the whole pod from one to the watcher alone.
func (w *watcher) podStops(ctx context.Context, server *link.Server) bool {
	// A preStop hook may hold the proxy's signal back for long, but the pod is then marked as deleted.
	if server.Latest().Stopping || w.cluster != nil && w.cluster.podMayBeDeleted(ctx) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, signalGap)
	defer cancel()
	_ = poll(ctx, func() bool { return server.Latest().Stopping || server.Latest().Connection == 0 })
	return server.Latest().Stopping
}

func poll(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { return done(), nil })
}

// answer serves a proxy's query from memory.
func (w *watcher) answer(query link.Query, registry prometheus.Gatherer) ([]byte, error) {
	switch {
	case query.Topic == link.Metrics:
		return metrics.Export(registry)
	case query.Topic == link.Causes:
		return w.answerQuestion(query.Question)
	case query.Topic == link.Overview && w.options.StatusPort != 0:
		overview, err := w.overview(context.Background(), query.Search)
		if err != nil {
			return nil, err
		}
		return json.Marshal(overview)
	}
	return nil, errors.New("the watcher answers no such query")
}
