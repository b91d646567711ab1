package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// scraped is one answer of /metrics, by the metrics' names without ingress-nginx's prefix.
type scraped map[string][]*dto.Metric

func scrape(t *testing.T, g *harness.Genkan) scraped {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d/metrics", g.HealthPort), nil)
	harness.Check(t, err)
	request.Header.Set("Accept", string(expfmt.NewFormat(expfmt.TypeProtoDelim))) // only this has native histograms
	response, err := http.DefaultClient.Do(request)
	harness.Check(t, err)
	defer response.Body.Close()
	all := scraped{}
	for decoder := expfmt.NewDecoder(response.Body, expfmt.ResponseFormat(response.Header)); ; {
		var family dto.MetricFamily
		if err := decoder.Decode(&family); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all[strings.TrimPrefix(family.GetName(), "nginx_ingress_controller_")] = family.GetMetric()
	}
}

func labelsOf(metric *dto.Metric) harness.Map {
	labels := harness.Map{}
	for _, pair := range metric.GetLabel() {
		labels[pair.GetName()] = pair.GetValue()
	}
	return labels
}

// find returns the series that a selector such as "requests status=200 canary=" matches.
func (s scraped) find(selector string) (found []*dto.Metric) {
	words := strings.Fields(selector)
series:
	for _, metric := range s[words[0]] {
		labels := labelsOf(metric)
		for _, word := range words[1:] {
			name, want, _ := strings.Cut(word, "=")
			if got, has := labels[name]; !has || got != want {
				continue series
			}
		}
		found = append(found, metric)
	}
	return found
}

// total adds up the values of the matching series, or the counts if they are histograms.
func (s scraped) total(selector string) (total float64) {
	for _, metric := range s.find(selector) {
		total += metric.GetCounter().GetValue() + metric.GetGauge().GetValue() + float64(metric.GetHistogram().GetSampleCount())
	}
	return total
}

// histogram returns the only series that matches.
func (s scraped) histogram(t *testing.T, selector string) *dto.Histogram {
	t.Helper()
	found := s.find(selector)
	if len(found) != 1 {
		t.Fatalf("%d series match %s: %v", len(found), selector, found)
	}
	return found[0].GetHistogram()
}

// totals maps selectors to what they must add up to.
type totals map[string]float64

// noSeries, as a total, says that nothing may match.
const noSeries = -1

// awaitMetrics waits for one scrape with all the totals. In selectors, {ns} and {host} are the tenant's.
func awaitMetrics(t *testing.T, g *harness.Genkan, n *harness.Tenant, want totals) (last scraped) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		last = scrape(t, g)
		for selector, total := range want {
			selector = n.Expand(selector)
			got := last.total(selector)
			if len(last.find(selector)) == 0 {
				got = noSeries
			}
			if got != total {
				err = errors.Join(err, fmt.Errorf("%s is %v, want %v", selector, got, total))
			}
		}
		return err
	})
	return last
}

func bucketsOf(h *dto.Histogram) map[float64]uint64 {
	buckets := map[float64]uint64{}
	for _, bucket := range h.GetBucket() {
		buckets[bucket.GetUpperBound()] = bucket.GetCumulativeCount()
	}
	return buckets
}
