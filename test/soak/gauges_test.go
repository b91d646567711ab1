//go:build soak

package soak

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const kib, mib = 1 << 10, 1 << 20

// gauge is something that must level off. It may grow by a twentieth, and by slack for its noise.
type gauge struct {
	name  string
	slack float64
}

var (
	controllerMemory = gauge{"Controller's memory, MiB", 2}
	heapGoal         = gauge{"Controller's heap goal, MiB", 0.5}
	workerMemory     = gauge{"Workers' memory, MiB", 2}
	dictUse          = gauge{"Shared dict in use, KiB", 16}
	openFiles        = gauge{"File descriptors", 20}
	goroutines       = gauge{"Goroutines", 5}
	metricSeries     = gauge{"Metric series", 100}

	gauges = []gauge{controllerMemory, heapGoal, workerMemory, dictUse, openFiles, goroutines, metricSeries}
)

type sample map[gauge]float64

func takeSample(t *testing.T, g *harness.Genkan) sample {
	t.Helper()
	var dict struct{ Capacity, Free float64 }
	_, text := g.Control(http.MethodGet, "/status", "")
	harness.Check(t, json.Unmarshal([]byte(text), &dict))

	_, text = g.Health("/metrics")
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	harness.Check(t, err)
	if len(families) == 0 {
		t.Fatal("there are no metrics")
	}
	return sample{
		controllerMemory: harness.UsageOf(g.PID()).Anonymous / mib,
		heapGoal:         families["go_memstats_next_gc_bytes"].GetMetric()[0].GetGauge().GetValue() / mib,
		workerMemory:     harness.UsageOf(g.Workers()...).Anonymous / mib,
		dictUse:          (dict.Capacity - dict.Free) / kib,
		openFiles:        harness.UsageOf(g.Processes("")...).Files,
		goroutines:       families["go_goroutines"].GetMetric()[0].GetGauge().GetValue(),
		metricSeries:     float64(strings.Count(text, "\n") - strings.Count(text, "\n#")),
	}
}

// judge compares the medians of the last two thirds of the run. In the first, caches fill.
func judge(t *testing.T, samples []sample) {
	t.Helper()
	third := len(samples) / 3
	if third < 3 {
		t.Fatalf("%d samples are too few; run for longer", len(samples))
	}
	fmt.Println("| Median of the | first third | second | last | allowed |\n|---|--:|--:|--:|--:|")
	var grown []string
	for _, g := range gauges {
		first, second, last := median(samples[:third], g), median(samples[third:2*third], g), median(samples[2*third:], g)
		allowed := second*1.05 + g.slack
		fmt.Printf("| %s | %.1f | %.1f | %.1f | %.1f |\n", g.name, first, second, last, allowed)
		if last > allowed || last == 0 {
			grown = append(grown, g.name)
		}
	}
	if len(grown) > 0 {
		t.Errorf("these do not level off, or were not measured: %q", grown)
	}
}

func median(samples []sample, g gauge) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s[g]
	}
	slices.Sort(values)
	return values[len(values)/2]
}
