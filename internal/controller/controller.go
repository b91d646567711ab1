// Package controller wires the stages together and runs the loop: take what changed
// in the store, compile it, and publish it to NGINX.
package controller

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/issuer"
	"github.com/genkan-ingress/genkan/internal/metrics"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/status"
	"github.com/genkan-ingress/genkan/internal/store"
)

// controller belongs to the loop's goroutine, but for its atomic fields and what is safe by itself.
type controller struct {
	options *settings.Options
	store   *store.Store
	source  source.Source
	// cluster is nil under --manifests.
	cluster   *cluster
	agent     *agent.Agent
	issuers   *issuer.Keeper
	nginx     *nginx.NGINX
	compiler  *compile.Compiler
	publisher *publish.Publisher
	reporter  *status.Reporter
	observers observers
	// layout and metrics are nil without --enable-metrics.
	layout  *metrics.Layout
	metrics *metrics.Metrics
	// mux serves the health port.
	mux       *http.ServeMux
	templates chan *nginx.Template
	geoIP2    chan []nginx.GeoIP2Database
	// closeWebhook lets the calls that are under way finish.
	closeWebhook func()

	// config is nil until the compiler has read the ConfigMap.
	config   *settings.Config
	receipts *receipts
	// inStep says that the last sync left nothing waiting; behindSince is when the oldest change that does wait came.
	inStep      bool
	behindSince time.Time

	// started stays set once everything has been served; ready is unset while NGINX is down.
	started, ready, stopping atomic.Bool
	// brokenGuard names the ConfigMap's key because of which every route is closed, or is nil.
	brokenGuard atomic.Pointer[string]
	// droppedLog counts bytes.
	droppedLog atomic.Int64
	// answeredAt is when NGINX last answered, in Unix nanoseconds, or 0 before the start.
	answeredAt atomic.Int64
}

// gcPercent is low because the heap is mostly objects that stay, and a change makes little garbage.
const gcPercent = 35

// Run serves until stop ends, and then drains. When abort ends, it stops at once.
func Run(abort, stop context.Context, options *settings.Options) error {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	ctx, cancel := context.WithCancel(abort)
	defer cancel()
	c := &controller{options: options, store: store.New(), agent: agent.New(), templates: make(chan *nginx.Template, 1), geoIP2: make(chan []nginx.GeoIP2Database), closeWebhook: func() {}}
	c.issuers = issuer.Start(ctx, c.agent.Resolver)
	// Until NGINX runs there is nothing to drain.
	unhook := context.AfterFunc(stop, cancel)
	err := c.prepare(ctx)
	if c.nginx != nil {
		defer c.nginx.Close()
	}
	defer c.closeWebhook()
	if !unhook() {
		return nil
	} else if err != nil {
		return err
	}

	var leading sync.WaitGroup
	go c.reporter.Run(ctx, c.compiler.Diagnostics)
	onStart := func() {
		go c.watchNGINX(ctx)
		if c.cluster != nil {
			leading.Go(func() { c.cluster.status.Run(stop, c.receipts, c.onLead) })
		}
	}
	err = c.loop(ctx, stop, onStart)
	if reloading := c.publisher.Reloaded(); reloading != nil { // it must not outlive the runtime folder
		cancel()
		<-reloading
	}
	if err != nil || !c.started.Load() {
		return err
	}
	c.nginx.Quit(ctx)
	leading.Wait()
	slog.Info("NGINX has stopped")
	if c.cluster != nil { // nothing scrapes a folder's controller one last time
		select {
		case <-time.After(time.Duration(options.PostShutdownGracePeriod) * time.Second):
		case <-ctx.Done():
		}
	}
	return nil
}

func (c *controller) onLead(leading bool) {
	c.observers.leads(leading)
	slog.Info(map[bool]string{true: "this replica leads, and writes the Ingresses' status", false: "this replica no longer leads"}[leading])
}
