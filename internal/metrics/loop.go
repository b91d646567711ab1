package metrics

import (
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
)

// loop holds the metrics that the proxy's loop sets as it goes.
type loop struct {
	successes, errors          prometheus.Counter
	hash, lastGood, lastGoodAt prometheus.Gauge
	reloads                    *prometheus.CounterVec
	applying                   prometheus.Histogram
}

func newLoop(registry prometheus.Registerer) loop {
	f := promauto.With(registry)
	l := loop{
		successes:  f.NewCounter(prometheus.CounterOpts{Name: prefix + "success", Help: "Starts and reloads of NGINX that worked."}),
		errors:     f.NewCounter(prometheus.CounterOpts{Name: prefix + "errors", Help: "Starts and reloads of NGINX that failed."}),
		hash:       f.NewGauge(prometheus.GaugeOpts{Name: prefix + "config_hash", Help: "A hash of the nginx.conf that runs."}),
		lastGood:   f.NewGauge(prometheus.GaugeOpts{Name: prefix + "config_last_reload_successful", Help: "0 from a failed reload until the next change is applied."}),
		lastGoodAt: f.NewGauge(prometheus.GaugeOpts{Name: prefix + "config_last_reload_successful_timestamp_seconds", Help: "When NGINX last started or reloaded, in Unix time."}),
		reloads:    f.NewCounterVec(prometheus.CounterOpts{Name: "genkan_reloads_total", Help: "Starts and reloads of NGINX, by cause and result."}, []string{"cause", "result"}),
		applying: f.NewHistogram(prometheus.HistogramOpts{
			Name: "genkan_apply_duration_seconds", Help: "Time from taking up changed objects to NGINX serving them.",
			Buckets: []float64{.00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
		}),
	}
	// A counter that first appears at 1 shows no increase.
	for _, cause := range []publish.Cause{publish.Start, publish.Config, publish.Template, publish.Profile, publish.Snippet, publish.Port, publish.Growth} {
		l.reloads.WithLabelValues(string(cause), "success")
		l.reloads.WithLabelValues(string(cause), "failure")
	}
	return l
}

// Applied notes the time that a change took. NGINX is then in step, whatever it refused before.
func (m *Proxy) Applied(took time.Duration) {
	m.loop.applying.Observe(took.Seconds())
	m.loop.lastGood.Set(1)
}

// Loaded notes a start or a reload.
func (m *Proxy) Loaded(cause publish.Cause, conf *nginx.Conf, err error) {
	m.loop.lastGood.Set(number(err == nil))
	if err != nil {
		m.loop.errors.Inc()
		m.loop.reloads.WithLabelValues(string(cause), "failure").Inc()
		return
	}
	m.loop.successes.Inc()
	m.loop.reloads.WithLabelValues(string(cause), "success").Inc()
	m.loop.lastGoodAt.SetToCurrentTime()
	sum := sha256.Sum256([]byte(conf.Text))
	m.loop.hash.Set(float64(binary.BigEndian.Uint64(sum[:]) >> 11)) // what a float holds exactly
}
