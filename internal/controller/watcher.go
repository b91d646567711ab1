package controller

import (
	"context"
	"log/slog"
	"maps"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/metrics"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/status"
	"github.com/genkan-ingress/genkan/internal/statuspage"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// watcher is the half of Genkan that reads the cluster, compiles, and writes status and Events.
type watcher struct {
	options *settings.Options
	store   *store.Store
	source  source.Source
	// cluster is nil under --manifests.
	cluster  *cluster
	reporter *status.Reporter
	compiler *compile.Compiler
	receipts *receipts
	// metrics is nil without --enable-metrics, and journal in one process.
	metrics *metrics.Watcher
	journal *journal

	// compiled is closed once the ConfigMap has loaded, before which nothing is compiled.
	compiled chan struct{}
	// closeWebhook lets the calls that are under way finish.
	closeWebhook func()
	// serving gets a context for each time that the proxy is ready. It ends when that is over.
	serving chan context.Context
	// served stays set once a proxy has been ready.
	served, proxyStops atomic.Bool
}

// newWatcher connects to the cluster, if there is one.
func newWatcher(ctx context.Context, options *settings.Options) (w *watcher, err error) {
	w = &watcher{options: options, store: store.New(), compiled: make(chan struct{}), closeWebhook: func() {}, serving: make(chan context.Context, 1)}
	if dir := options.Manifests; dir != "" {
		selector, _ := labels.Parse(options.WatchNamespaceSelector) // the flags were validated
		w.source, w.reporter = source.NewFolder(dir, w.store, selector), status.NewReporter(nil, nil, w.store)
		return w, nil
	}
	if w.cluster, err = connect(ctx, options, w.store); err != nil {
		return nil, err
	}
	w.source, w.reporter = w.cluster.source, status.NewReporter(w.cluster.client, w.cluster.pod, w.store)
	return w, nil
}

// start does all that comes before the loop, and returns once the store is full.
func (w *watcher) start(ctx, stop context.Context, registry prometheus.Registerer) error {
	o := w.options
	if err := w.source.Start(ctx); err != nil {
		return err
	}
	options := compile.Options{
		Scope: o.Scope, HealthPath: o.HealthCheckPath, Folder: w.cluster == nil, Disk: waf.Local(), OwnTemplate: o.Template != "",
		ReservedPorts: []int{o.HTTPPort, o.HTTPSPort, o.HealthzPort}, PublishService: o.PublishService, HTTPPort: o.HTTPPort, HTTPSPort: o.HTTPSPort,
	}
	if o.Role == settings.RoleWatcher { // no warning about files until the proxy has described its own
		options.Disk = (&waf.Summary{Volumes: []string{"/"}}).Disk()
	}
	sources := metrics.Sources{Store: w.store, Class: o.ControllerClass}
	if w.cluster != nil {
		options.Zone, options.NoClasses = w.cluster.zone, !w.cluster.source.ReadsClasses()
		sources.Lease = o.ElectionID
	}
	frontEnds, gateways := []compile.FrontEnd{ingress.New()}, gateway.New()
	if o.EnableGatewayAPI || w.cluster == nil {
		frontEnds = append(frontEnds, gateways)
	}
	w.compiler = compile.New(w.store, options, frontEnds...)
	w.receipts = newReceipts(w.compiler)
	if w.cluster != nil && w.cluster.gateways != nil {
		compiled := gatewayReceipts{w.receipts, w.store, gateways}
		w.cluster.gateways.Status, w.cluster.gateways.Provisioner.Compiled = compiled.status, compiled
	}
	if o.EnableMetrics {
		sources.Compiler = w.compiler
		w.metrics = metrics.NewWatcher(registry, sources)
	}
	go w.reporter.Run(ctx, w.compiler.Diagnostics)
	return w.startWebhook(ctx, stop)
}

// overview is the statuspage.Source of the process that has the compiler.
func (w *watcher) overview(_ context.Context, question string) (statuspage.Overview, error) {
	var faults []diagnostic.Diagnostic
	if folder, is := w.source.(*source.Folder); is {
		faults = folder.Faults()
	}
	return statuspage.OverviewOf(w.compiler, faults, question)
}

// restore takes up what the last watcher in this pod remembered, and keeps the journal from here on.
func (w *watcher) restore(path string) {
	w.journal = openJournal(path)
	w.compiler.Restore(w.journal.state.Memory, maps.Clone(w.journal.certificates))
}

// lead stands for election until stop ends, but only while the proxy serves:
// a leader whose NGINX takes no changes would keep new Ingresses from getting their address.
func (w *watcher) lead(stop context.Context) {
	for w.cluster != nil {
		select {
		case serving := <-w.serving:
			term, end := context.WithCancel(stop)
			context.AfterFunc(serving, end)
			w.cluster.status.Run(term, w.receipts, w.onLead)
		case <-stop.Done():
			return
		}
	}
}

func (w *watcher) onLead(leading bool) {
	if w.metrics != nil {
		w.metrics.Leads(leading)
	}
	if leading {
		slog.Info("this replica leads, and writes the Ingresses' status")
	} else {
		slog.Info("this replica no longer leads")
	}
}

// clearStatus is for a pod that stops, once it no longer leads.
func (w *watcher) clearStatus(ctx context.Context) {
	if w.cluster != nil && w.served.Load() {
		w.cluster.status.ClearIfLast(context.WithoutCancel(ctx), w.receipts)
	}
}
