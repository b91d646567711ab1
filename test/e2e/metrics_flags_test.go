package e2e

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestMetricsAreOffByDefault(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(harness.Ingress{})
	g.Get("/").Want(200)
	if _, text := g.Health("/metrics"); !strings.Contains(text, "go_goroutines") || strings.Contains(text, "nginx_ingress_controller_") {
		t.Errorf("want the metrics of the controller's process only, got:\n%s", text)
	}
}

var _ = coversFlags(TestCoarserMetrics, "metrics-per-host", "report-status-classes", "exclude-socket-metrics", "time-buckets", "length-buckets", "size-buckets")

func TestCoarserMetrics(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start("--enable-metrics", "--metrics-per-host=false", "--report-status-classes",
		"--exclude-socket-metrics=nginx_ingress_controller_header_duration_seconds,response_size,no_such_metric",
		"--time-buckets=0.0005,120", "--length-buckets=1,5000", "--size-buckets=2,70000")
	g.AwaitStderr("--exclude-socket-metrics has no effect", "no_such_metric")
	g.Apply(harness.Ingress{Hosts: []string{"{host}", "other.{host}"}})
	g.Get("/").Want(200)
	g.Handle("app", harness.Reply{Status: 201}.ServeHTTP)
	g.Get("http://other.{host}/").Want(201)
	want := totals{"requests ingress=web status=2xx": 2, "header_duration_seconds": noSeries, "response_size": noSeries}
	got := awaitMetrics(t, g, g.Tenant, want)
	if host, has := labelsOf(got.find("requests ingress=web")[0])["host"]; has {
		t.Errorf("requests are labelled with the host %q", host)
	}
	for name, bounds := range map[string][]float64{"response_duration_seconds": {0.0005, 120}, "request_size": {1, 5000}, "bytes_sent": {2, 70000}} {
		buckets := bucketsOf(got.histogram(t, name+" ingress=web"))
		if !slices.Equal(slices.Sorted(maps.Keys(buckets)), bounds) || buckets[bounds[1]] != 2 {
			t.Errorf("%s has the buckets %v, want %v with both requests in the last", name, buckets, bounds)
		}
	}

	g.Apply(harness.Ingress{}) // the hosts shared a series, and a counter must not fall
	awaitMetrics(t, g, g.Tenant, want)
}

var _ = coversFlags(TestMetricSeriesAreBounded, "metrics-per-undefined-host", "max-metric-series")

func TestMetricSeriesAreBounded(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start("--enable-metrics", "--metrics-per-undefined-host", "--max-metric-series=30")
	n := g.NewTenant(t)
	var paths []string
	for i := range 40 {
		paths = append(paths, fmt.Sprintf("Prefix /%d app", i))
	}
	n.Apply(harness.Ingress{Paths: paths})

	for i := range 20 {
		n.Get(fmt.Sprintf("http://stray-%d.test/", i)).Want(404)
	}
	got := awaitMetrics(t, g, n, totals{"requests status=404 path=/ ingress= host=_": 17})
	var strays int
	for _, series := range got.find("requests") {
		if strings.HasPrefix(labelsOf(series)["host"], "stray-") {
			strays++
		}
	}
	if strays != 3 {
		t.Errorf("%d undefined hosts have a series, want a tenth of the bound", strays)
	}

	for i := range paths {
		n.Get(fmt.Sprint("/", i)).Want(200)
	}
	harness.Eventually(t, func() error {
		got = scrape(t, g)
		if own, rest := got.total("requests namespace="+n.Namespace), got.total("requests ingress=(overflow) status=2xx"); own+rest != 40 || rest == 0 {
			return fmt.Errorf("%v requests have their labels and %v overflowed, want 40 in all", own, rest)
		}
		return nil
	})
	if count := len(got.find("requests")); count != 31 || got.total("genkan_metric_series") != 31 || got.total("genkan_metric_overflow_requests_total") == 0 {
		t.Errorf("there are %d series, want the bound and one for the overflow; Genkan reports %v and %v",
			count, got["genkan_metric_series"], got["genkan_metric_overflow_requests_total"])
	}

	n.Delete(harness.Ingress{})
	n.Apply(harness.Ingress{Name: "later"})
	n.Get("/").Want(200)
	awaitMetrics(t, g, n, totals{"requests namespace={ns} ingress=later": 1})
}

var _ = coversFlags(TestNativeHistograms, "bucket-factor", "max-buckets")

func TestNativeHistograms(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start("--enable-metrics", "--bucket-factor=1.1", "--max-buckets=3")
	g.Apply(harness.Ingress{})
	g.Get("/").Want(200)
	h := awaitMetrics(t, g, g.Tenant, totals{"requests ingress=web": 1}).histogram(t, "bytes_sent ingress=web")
	if want := math.Ceil(8 * math.Log2(h.GetSampleSum())); h.GetSchema() != 3 || float64(h.GetPositiveSpan()[0].GetOffset()) != want || len(h.GetBucket()) != 7 {
		t.Errorf("want bucket %v at eight to each doubling, beside the classic ones, got %v", want, h)
	}

	for _, padding := range []int{2_000, 20_000, 200_000} {
		g.Handle("app", harness.Reply{Padding: padding}.ServeHTTP)
		g.Get("/").Want(200)
	}
	h = awaitMetrics(t, g, g.Tenant, totals{"requests ingress=web": 4}).histogram(t, "bytes_sent ingress=web")
	var count, total, used int64
	for _, delta := range h.GetPositiveDelta() {
		count += delta
		total, used = total+count, used+min(count, 1)
	}
	if h.GetSchema() >= 3 || used > 3 || total != 4 {
		t.Errorf("want 4 answers in at most 3 wider buckets, got %v", h)
	}
}

func TestBadMetricFlags(t *testing.T) {
	t.Parallel()
	for flag, message := range map[string]string{
		"--time-buckets=1,0.5": "--time-buckets must list", "--size-buckets=1,NaN": "--size-buckets must list",
		"--max-buckets=-1": "--max-buckets=-1 must be", "--max-metric-series=0": "--max-metric-series=0 must be",
	} {
		g := harness.New(t)
		g.Launch("--enable-metrics", flag)
		if code := g.Wait(); code == 0 || !strings.Contains(g.Stderr(), message) {
			t.Errorf("%s: exit status %d, want a failure with %q:\n%s", flag, code, message, g.Stderr())
		}
	}
}
