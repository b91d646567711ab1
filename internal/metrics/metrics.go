// Package metrics serves Prometheus metrics: ingress-nginx's under their own names, and
// Genkan's under genkan_. Workers count requests and report the sums every second;
// the totals are kept here. docs/metrics.md lists them all.
package metrics

import (
	"cmp"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
)

const prefix = "nginx_ingress_controller_"

const (
	// maxScrapes bounds the memory that scrapes take: each holds every series.
	maxScrapes = 3
	// scrapeTimeout keeps a scraper that stops reading from holding its turn.
	scrapeTimeout = time.Minute
)

// NewRegistry returns a registry with the metrics of this process, and its handler.
// A scrape also has what more returns, if that is not nil.
func NewRegistry(more func() []*dto.MetricFamily) (*prometheus.Registry, http.Handler) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	var gatherer prometheus.Gatherer = registry
	if more != nil {
		gatherer = prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
			added := make(chan []*dto.MetricFamily, 1)
			go func() { added <- more() }()
			families, err := registry.Gather()
			return append(families, <-added...), err
		})
	}
	return registry, inTurn(promhttp.InstrumentMetricHandler(registry, promhttp.HandlerFor(gatherer, promhttp.HandlerOpts{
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

// withController adds the labels that name this controller.
func withController(registry prometheus.Registerer, class string) prometheus.Registerer {
	return prometheus.WrapRegistererWith(prometheus.Labels{
		"controller_namespace": cmp.Or(os.Getenv("POD_NAMESPACE"), "default"), "controller_pod": os.Getenv("POD_NAME"), "controller_class": class,
	}, registry)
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
