package metrics

import (
	"runtime/debug"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/version"
)

var (
	buildInfo  = describe(prefix+"build_info", "Always 1; the labels name the build.", "release", "build", "repository")
	droppedLog = describe("genkan_log_dropped_bytes_total", "Bytes of standard output and error that were dropped, because nothing read them.")
	generation = describe("genkan_applied_generation", "The number of the last compile of which NGINX has every change. A restarted watcher counts from 1 again.")
)

// Proxy holds the metrics of NGINX and its requests. It is a dataplane.Observer.
type Proxy struct {
	plane    *dataplane.Proxy
	requests *requests
	loop     loop
	// labels holds each backend's name in logs and metrics.
	labels map[string]string
}

// NewProxy adds a proxy's metrics to a registry. class is the controller's, as in k8s.io/ingress-nginx.
func NewProxy(registry prometheus.Registerer, class string, layout *Layout, plane *dataplane.Proxy) *Proxy {
	labelled := withController(registry, class)
	m := &Proxy{plane: plane, requests: newRequests(layout), loop: newLoop(labelled), labels: map[string]string{}}
	labelled.MustRegister(collector(m.requests.collect), collector(m.collectNGINX), collector(m.collectSelf))
	return m
}

// Absorbed notes which labels the requests of the changed hosts can have.
func (m *Proxy) Absorbed(delta *model.Delta) {
	for name, backend := range delta.Backends {
		delete(m.labels, name)
		if backend != nil {
			m.labels[name] = backend.Label
		}
	}
	for name, host := range delta.Hosts {
		if host == nil || name == model.PatternHost {
			m.requests.setHost(name, nil)
		} else {
			m.requests.setHost(name, m.labelsOf(host))
		}
	}
}

func (m *Proxy) labelsOf(host *model.Host) []routeLabels {
	all := []routeLabels{{Host: host.Name}} // a request may end before it has a route
	eachRoute(host, host.Routes, func(route *model.Route, to model.WeightedBackend, source model.Source) {
		labels := routeLabels{Host: host.Name, Kind: source.Kind, Namespace: source.Namespace, Ingress: source.Name, Service: to.Service, Path: route.Path}
		all = append(all, labels)
		for _, canary := range route.Canaries {
			labels.Canary = m.labels[canary.Backend]
			all = append(all, labels)
		}
	})
	return all
}

func (m *Proxy) collectNGINX(out chan<- prometheus.Metric) {
	collectProcesses(m.plane.NGINX.PID(), out)
	out <- gauge(nginxUp, number(askNGINX(m.plane.NGINX.Client, out) == nil))
}

func (m *Proxy) collectSelf(out chan<- prometheus.Metric) {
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
	out <- counter(droppedLog, float64(m.plane.DroppedLog()))
	out <- gauge(generation, float64(m.plane.Generation()))
}
