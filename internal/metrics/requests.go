package metrics

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/lru"

	"github.com/genkan-ingress/genkan/internal/model"
)

const (
	// maxPerRoute keeps one backend's odd statuses from using up everybody's series.
	maxPerRoute = 100
	// undefinedLife is how long a series outlives its last request, if no Ingress names its host.
	undefinedLife = time.Hour
	// overflow stands for any label whose value there was no room to tell apart.
	overflow = "(overflow)"
)

// routeLabels are the labels that an Ingress or a route decides.
type routeLabels struct{ Host, Kind, Namespace, Ingress, Service, Path, Canary string }

type seriesLabels struct {
	routeLabels
	method, status string
}

// route owns series, which end with it. Several hosts share one if hosts are not a label.
type route struct {
	labels routeLabels
	users  int
	series map[seriesLabels]struct{}
	// defined counts its series but those of undefined hosts, which have a bound of their own.
	defined int
}

// Report is what a worker has counted since its last one. lua/genkan/metrics/report.lua sends it.
type Report struct {
	ID     string
	Series []struct {
		Labels reportedLabels
		Counts []float64
	}
}

type reportedLabels struct {
	routeLabels
	// Requested is the client's name for the host, where that is not the Ingress's.
	Requested, Method string
	Status            int
	// Overflow says that the worker had no room for the other labels.
	Overflow bool
}

// requests adds up the workers' reports.
type requests struct {
	layout     *Layout
	counter    byKind
	histograms []byKind
	seriesDesc *prometheus.Desc
	folded     prometheus.Counter
	warn       sync.Once

	mu        sync.Mutex
	byHost    map[string][]*route
	routes    map[routeLabels]*route
	series    map[seriesLabels]*series
	undefined int
	// seen holds the IDs of the last reports, since a worker repeats one whose answer it missed.
	seen *lru.Cache
}

func newRequests(layout *Layout) *requests {
	const rememberedReports = 4096
	labels := []string{"namespace", "ingress", "service", "path", "canary", "method", "status"}
	if layout.options.MetricsPerHost {
		labels = append(labels, "host")
	}
	r := &requests{
		layout: layout, byHost: map[string][]*route{}, routes: map[routeLabels]*route{}, series: map[seriesLabels]*series{}, seen: lru.New(rememberedReports),
		counter:    describeByKind(prefix+requestsName, "Requests that have ended.", labels...),
		seriesDesc: describe("genkan_metric_series", "Sets of labels that the request metrics have, which --max-metric-series bounds."),
		folded: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "genkan_metric_overflow_requests_total", Help: "Requests that were counted under fewer labels, for lack of room.",
		}),
	}
	for _, h := range layout.histograms {
		r.histograms = append(r.histograms, describeByKind(prefix+h.name, h.help, labels...))
	}
	return r
}

// setHost replaces a host's routes, and drops the series of those that are gone.
func (r *requests) setHost(name string, routes []routeLabels) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old := r.byHost[name]
	delete(r.byHost, name)
	for _, labels := range routes {
		labels = r.visible(labels)
		if r.routes[labels] == nil {
			r.routes[labels] = &route{labels: labels}
		}
		r.routes[labels].users++
		r.byHost[name] = append(r.byHost[name], r.routes[labels])
	}
	for _, route := range old {
		route.users--
		if route.users == 0 {
			delete(r.routes, route.labels)
			for labels := range route.series {
				r.drop(labels)
			}
		}
	}
}

// visible turns the model's names into labels.
func (r *requests) visible(labels routeLabels) routeLabels {
	_, labels.Host = model.SplitHostName(labels.Host)
	labels.Kind = kindLabel(labels.Kind)
	if !r.layout.options.MetricsPerHost {
		labels.Host = ""
	}
	return labels
}

func (r *requests) drop(labels seriesLabels) {
	s := r.series[labels]
	if s.undefined {
		r.undefined--
	} else {
		s.route.defined--
	}
	delete(s.route.series, labels)
	delete(r.series, labels)
}

// Receive adds a worker's report.
func (m *Proxy) Receive(_ context.Context, report Report) (struct{}, error) {
	m.requests.receive(report, time.Now())
	return struct{}{}, nil
}

func (r *requests) receive(report Report, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, repeated := r.seen.Get(report.ID); repeated {
		return
	}
	r.seen.Add(report.ID, nil)
	for _, reported := range report.Series {
		s, exact := r.place(reported.Labels)
		if s == nil {
			continue
		}
		s.updated = now
		if s.created.IsZero() {
			s.created = now
		}
		before := s.cells[0]
		s.add(r.layout, reported.Counts)
		if !exact {
			r.folded.Add(s.cells[0] - before)
			r.warn.Do(func() {
				slog.Warn("there is no room for more series of request metrics, so some requests are counted under fewer labels; see --max-metric-series")
			})
		}
	}
}

// place returns the series with the most of these labels that there is room for, or nil if their route is gone.
func (r *requests) place(reported reportedLabels) (s *series, exact bool) {
	class := fmt.Sprintf("%dxx", reported.Status/100)
	if !reported.Overflow {
		route := r.routes[r.visible(reported.routeLabels)]
		if route == nil {
			return nil, false
		}
		labels := seriesLabels{route.labels, reported.Method, fmt.Sprintf("%03d", reported.Status)}
		if r.layout.options.ReportStatusClasses {
			labels.status = class
		}
		room := len(r.series) < r.layout.options.MaxMetricSeries
		if reported.Requested != "" {
			named := labels
			named.Host = reported.Requested
			if s = r.find(named, route, room && r.undefined < r.layout.maxUndefined()); s != nil {
				return s, true
			}
		}
		if s = r.find(labels, route, room && route.defined < maxPerRoute); s != nil {
			return s, reported.Requested == ""
		}
		if s = r.find(seriesLabels{route.labels, overflow, class}, route, room); s != nil {
			return s, false
		}
	}
	rest := routeLabels{Host: overflow, Namespace: overflow, Ingress: overflow, Service: overflow, Path: overflow}
	return r.find(seriesLabels{rest, overflow, class}, &route{labels: rest}, true), false
}

func (r *requests) find(labels seriesLabels, owner *route, mayCreate bool) *series {
	s := r.series[labels]
	if s != nil || !mayCreate {
		return s
	}
	s = &series{cells: make([]float64, r.layout.cells), route: owner, undefined: labels.Host != owner.labels.Host}
	if s.undefined {
		r.undefined++
	} else {
		owner.defined++
	}
	if owner.series == nil {
		owner.series = map[seriesLabels]struct{}{}
	}
	r.series[labels], owner.series[labels] = s, struct{}{}
	return s
}

// snapshot copies the series, so that a slow scrape holds up neither reports nor the loop.
func (r *requests) snapshot(now time.Time) map[seriesLabels]*series {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make(map[seriesLabels]*series, len(r.series))
	for labels, s := range r.series {
		if s.undefined && now.Sub(s.updated) > undefinedLife {
			r.drop(labels)
		} else {
			all[labels] = s.clone()
		}
	}
	return all
}

func (r *requests) collect(out chan<- prometheus.Metric) {
	all := r.snapshot(time.Now())
	out <- gauge(r.seriesDesc, float64(len(all)))
	out <- r.folded
	for l, s := range all {
		values := []string{l.Namespace, l.Ingress, l.Service, l.Path, l.Canary, l.method, l.status}
		if r.layout.options.MetricsPerHost {
			values = append(values, l.Host)
		}
		desc, values := r.counter.of(l.Kind, values...)
		if r.layout.countsRequests {
			out <- counter(desc, s.cells[0], values...)
		}
		pairs := prometheus.MakeLabelPairs(desc, values)
		for i, family := range r.histograms {
			desc, _ := family.of(l.Kind)
			if h := (histogramMetric{desc, &r.layout.histograms[i], s, pairs, values}); h.count() > 0 {
				out <- h
			}
		}
	}
}
