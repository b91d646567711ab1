package metrics

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/genkan-ingress/genkan/internal/dataplane/link"
)

var (
	watcherConnected = describe("genkan_watcher_connected", "1 while the proxy has a connection to the watcher, which may still be frozen.")
	watcherLastSeen  = describe("genkan_watcher_last_seen_seconds", "Seconds since the proxy last heard from the watcher's loop.")

	wireFormat = expfmt.NewFormat(expfmt.TypeProtoDelim)
)

// AddLink adds the metrics that say how stale a proxy is.
func AddLink(registry prometheus.Registerer, class string, client *link.Client) {
	withController(registry, class).MustRegister(collector(func(out chan<- prometheus.Metric) {
		out <- gauge(watcherConnected, number(client.Connected()))
		out <- gauge(watcherLastSeen, client.Silence().Seconds())
	}))
}

// NewWatcherRegistry returns the registry of a watcher in its own process. No name in it is also the proxy's.
func NewWatcherRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "genkan_watcher"}))
	return registry
}

// Export gathers a watcher's metrics for [Fetch].
func Export(registry prometheus.Gatherer) ([]byte, error) {
	families, err := registry.Gather()
	if err != nil { // the rest is still of use
		slog.Error("cannot gather some metrics", "err", err)
	}
	var text bytes.Buffer
	encoder := expfmt.NewEncoder(&text, wireFormat)
	for _, family := range families {
		if err := encoder.Encode(family); err != nil {
			return nil, err
		}
	}
	return text.Bytes(), nil
}

// Fetch returns the watcher's metrics, or none if it does not answer in time. Old ones would name a leader that has gone.
func Fetch(client *link.Client) (families []*dto.MetricFamily) {
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	text, err := client.Ask(ctx, link.Metrics, "")
	if err != nil && !errors.Is(err, link.ErrNoWatcher) {
		slog.Error("cannot get the watcher's metrics", "err", err)
	}
	for decoder := expfmt.NewDecoder(bufio.NewReader(bytes.NewReader(text)), wireFormat); ; {
		family := &dto.MetricFamily{}
		if decoder.Decode(family) != nil { // the end
			return families
		}
		families = append(families, family)
	}
}
