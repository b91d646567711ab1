// Package metrics serves Prometheus metrics: ingress-nginx's under their own names, and
// Genkan's under genkan_. Workers count requests and report the sums every second;
// the totals are kept here. docs/metrics.md lists them all.
package metrics

import (
	"cmp"
	"log/slog"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/version"
)

const prefix = "nginx_ingress_controller_"

const (
	// maxScrapes bounds the memory that scrapes take: each holds every series.
	maxScrapes = 3
	// scrapeTimeout keeps a scraper that stops reading from holding its turn.
	scrapeTimeout = time.Minute
)

var (
	buildInfo  = describe(prefix+"build_info", "Always 1; the labels name the build.", "release", "build", "repository")
	droppedLog = describe("genkan_log_dropped_bytes_total", "Bytes of standard output and error that were dropped, because nothing read them.")
	leader     = describe(prefix+"leader_election_status", "1 if this replica holds the Lease of this name.", "name")
)

// Sources is what the metrics describe.
type Sources struct {
	Compiler *compile.Compiler
	Store    *store.Store
	NGINX    *nginx.NGINX
	// Class is the controller's, as in k8s.io/ingress-nginx.
	Class string
	// DroppedLog returns the bytes of log that nobody read.
	DroppedLog func() int64
	// Lease is empty if there is no election.
	Lease string
}

// Metrics is safe for concurrent use.
type Metrics struct {
	sources  Sources
	requests *requests
	objects  *objects
	reviews  *reviews
	loop     loop
	leads    atomic.Bool
}

// NewRegistry returns a registry with the metrics of the controller's process, and its handler.
func NewRegistry() (*prometheus.Registry, http.Handler) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry, inTurn(promhttp.InstrumentMetricHandler(registry, promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError, ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
	})))
}

// inTurn makes further scrapes wait, where promhttp's own limit would fail them.
func inTurn(handler http.Handler) http.Handler {
	turns := make(chan struct{}, maxScrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(scrapeTimeout)) // net/http's own writer takes one
			handler.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

// New adds the rest of the metrics to a registry.
func New(registry prometheus.Registerer, layout *Layout, sources Sources) *Metrics {
	labelled := prometheus.WrapRegistererWith(prometheus.Labels{
		"controller_namespace": cmp.Or(os.Getenv("POD_NAMESPACE"), "default"), "controller_pod": os.Getenv("POD_NAME"), "controller_class": sources.Class,
	}, registry)
	m := &Metrics{sources: sources, requests: newRequests(layout), reviews: newReviews(), loop: newLoop(labelled), objects: &objects{
		compiler: sources.Compiler, store: sources.Store, class: sources.Class,
		hosts: map[string]host{}, backends: map[string]backend{}, certificates: map[string]*certificate{}, refused: map[store.Key]diagnostic.Reason{},
	}}
	labelled.MustRegister(collector(m.requests.collect), collector(m.objects.collect), collector(m.objects.collectOrphans),
		collector(m.reviews.collect), collector(m.collectNGINX), collector(m.collectSelf))
	// In ingress-nginx too, these lack the controller's labels. Only the leader has the expiry, so that an alert fires once.
	registry.MustRegister(collector(func(out chan<- prometheus.Metric) {
		m.objects.collectCertificates(out, sources.Lease == "" || m.leads.Load())
	}))
	return m
}

func (m *Metrics) collectNGINX(out chan<- prometheus.Metric) {
	collectProcesses(m.sources.NGINX.PID(), out)
	out <- gauge(nginxUp, number(askNGINX(m.sources.NGINX.Client, out) == nil))
}

func (m *Metrics) collectSelf(out chan<- prometheus.Metric) {
	var commit, module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Path
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = setting.Value
			}
		}
	}
	out <- gauge(buildInfo, 1, version.String(), commit, "https://"+module)
	out <- counter(droppedLog, float64(m.sources.DroppedLog()))
	if m.sources.Lease != "" {
		out <- gauge(leader, number(m.leads.Load()), m.sources.Lease)
	}
}

// collector makes its metrics at each scrape. It describes none, as they come and go.
type collector func(chan<- prometheus.Metric)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

func gauge(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return constant(desc, prometheus.GaugeValue, value, labels)
}

func counter(desc *prometheus.Desc, value float64, labels ...string) prometheus.Metric {
	return constant(desc, prometheus.CounterValue, value, labels)
}

func constant(desc *prometheus.Desc, kind prometheus.ValueType, value float64, labels []string) prometheus.Metric {
	for i, label := range labels {
		labels[i] = strings.ToValidUTF8(label, "\uFFFD") // a tenant's text must not fail a scrape
	}
	return prometheus.MustNewConstMetric(desc, kind, value, labels...)
}

func number(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
