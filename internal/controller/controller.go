// Package controller wires the stages together. Its loop takes what changed in the store,
// compiles it, and sends it to the data plane, which is in the same process or in another.
package controller

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/genkan-ingress/genkan/internal/metrics"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// Run serves until stop ends, and then drains. When abort ends, it stops at once.
func Run(abort, stop context.Context, options *settings.Options) error {
	ctx, cancel := context.WithCancel(abort)
	defer cancel()
	keepHeapSmall(ctx)
	// Until NGINX runs there is nothing to drain, so a stop ends the start at once.
	started := context.AfterFunc(stop, cancel)
	var err error
	switch options.Role {
	case settings.RoleProxy:
		err = runProxy(ctx, stop, started, options)
	case settings.RoleWatcher:
		err = runWatcher(ctx, stop, started, options)
	default:
		err = runAll(ctx, stop, started, options)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// runAll runs the watcher and the proxy in one process. It calls started once a stop needs a drain.
func runAll(ctx, stop context.Context, started func() bool, options *settings.Options) error {
	w, err := newWatcher(ctx, options)
	if err != nil {
		return err
	}
	registry, scrape := metrics.NewRegistry(nil)
	proxy, err := newProxy(ctx, options, registry)
	if err != nil {
		return err
	}
	defer proxy.Close()
	if err := serveHealth(ctx, options, proxy, scrape); err != nil {
		return err
	}
	if err := w.start(ctx, stop, registry); err != nil {
		return err
	}
	defer w.closeWebhook()
	err = serveInspection(ctx, options, proxy, w.explain, w.overview)
	if err != nil || !started() {
		return err
	}

	var leading sync.WaitGroup
	leading.Go(func() {
		w.lead(stop)
		w.clearStatus(ctx)
	})
	go w.loop(ctx, proxy, nil)
	if err := proxy.Run(ctx, stop); err != nil || !proxy.Started() {
		return err
	}
	leading.Wait()
	awaitLastScrape(ctx, options)
	return nil
}

func awaitLastScrape(ctx context.Context, options *settings.Options) {
	slog.Info("NGINX has stopped")
	if options.Manifests != "" { // nothing scrapes a folder's controller one last time
		return
	}
	select {
	case <-time.After(time.Duration(options.PostShutdownGracePeriod) * time.Second):
	case <-ctx.Done():
	}
}
