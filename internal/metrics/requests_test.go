package metrics

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/internal/settings"
)

func layoutFor(t *testing.T, edit func(*settings.Metrics)) *Layout {
	t.Helper()
	options := settings.DefaultOptions().Metrics
	options.EnableMetrics = true
	edit(&options)
	layout, err := NewLayout(options)
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

// oneRequest is a worker's report of a request to the default host.
func oneRequest(t *testing.T, id, requested string) (report Report) {
	t.Helper()
	text := fmt.Appendf(nil, `{"id":%q,"series":[{"labels":{"host":"_","requested":%q,"method":"GET","status":404},"counts":[0,1]}]}`, id, requested)
	if err := json.Unmarshal(text, &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func countsByHost(r *requests, now time.Time) map[string]float64 {
	counts := map[string]float64{}
	for labels, s := range r.snapshot(now) {
		counts[labels.Host] += s.cells[0]
	}
	return counts
}

func TestARepeatedReportCountsOnce(t *testing.T) {
	r, now := newRequests(layoutFor(t, func(*settings.Metrics) {})), time.Now()
	r.setHost("_", []routeLabels{{Host: "_"}})
	for _, id := range []string{"first", "second", "first"} {
		r.receive(oneRequest(t, id, ""), now)
	}
	if got := countsByHost(r, now)["_"]; got != 2 {
		t.Errorf("counted %v requests, want 2", got)
	}
}

func TestAnIdleUndefinedHostMakesRoom(t *testing.T) {
	r, now := newRequests(layoutFor(t, func(o *settings.Metrics) { o.MetricsPerUndefinedHost, o.MaxMetricSeries = true, 10 })), time.Now()
	r.setHost("_", []routeLabels{{Host: "_"}})
	r.receive(oneRequest(t, "1", "a.test"), now)
	r.receive(oneRequest(t, "2", "b.test"), now)
	if got, want := countsByHost(r, now), map[string]float64{"a.test": 1, "_": 1}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	later := now.Add(undefinedLife + time.Second)
	r.snapshot(later)
	r.receive(oneRequest(t, "3", "b.test"), later)
	if got, want := countsByHost(r, later), map[string]float64{"b.test": 1, "_": 1}; !maps.Equal(got, want) {
		t.Errorf("later, got %v, want %v", got, want)
	}
}

func TestTimeBoundsBecomeWholeMilliseconds(t *testing.T) {
	layout := layoutFor(t, func(o *settings.Metrics) { o.TimeBuckets = []float64{-1, 0.0005, 0.0015, 1.005, 1e300, math.Inf(1)} })
	if got, want := layout.Counting().Histograms["request_duration_seconds"].Bounds, []int64{-1, 0, 1, 1005, 1 << 53}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestNativeBucketsHoldTheirValuesAsTheyWiden(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []int{3, 10, 50} {
		layout := layoutFor(t, func(o *settings.Metrics) { o.BucketFactor, o.MaxBuckets = 1.02, limit })
		index := func(value float64, schema int32) int {
			return int(math.Ceil(math.Log2(value) * math.Exp2(float64(schema))))
		}
		s, values := &series{}, make([]float64, 500)
		for i := range values {
			values[i] = math.Exp2(random.Float64()*20 - 10)
			s.add(layout, []float64{float64(nativeStride + nativeStride/2 + index(values[i], layout.schema)), 1})
		}
		got, want := s.native[1], map[int]int64{}
		for _, value := range values {
			want[index(value, got.schema)]++
		}
		if len(got.buckets) > limit || !maps.Equal(got.buckets, want) {
			t.Errorf("limit %d, schema %d: got %v, want %v", limit, got.schema, got.buckets, want)
		}
	}
}
