//go:build bench

// Package bench measures Genkan beside plain NGINX and Traefik. Run it with make bench.
//
// It runs in the end-to-end harness's private namespaces, against a real API server.
package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	chosen = flag.String("parts", "", "the parts to run, if not all")
	quick  = flag.Bool("quick", false, "run small and short")
	chart  = flag.String("chart", "", "where to write the chart")
)

// sizes is how much a run does.
type sizes struct {
	// fleets are numbers of Ingresses. Traefik is measured at the second.
	fleets                         [3]int
	paths, secretMB, httpRoutes    int
	logLines                       int
	rounds, starts, changes, peers int
	round                          time.Duration
}

var (
	fullRun  = sizes{fleets: [3]int{100, 1000, 10000}, paths: 1000, secretMB: 500, httpRoutes: 5000, logLines: 1_000_000, rounds: 5, starts: 3, changes: 21, peers: 7, round: 3 * time.Second}
	quickRun = sizes{fleets: [3]int{10, 30, 100}, paths: 100, secretMB: 5, httpRoutes: 50, logLines: 2000, rounds: 1, starts: 1, changes: 3, peers: 1, round: time.Second}
)

// run is what the parts share.
type run struct {
	*testing.T
	sizes
	report
	fleet *fleet
}

func TestMain(m *testing.M) { harness.Main(m) }

func TestBench(t *testing.T) {
	r := &run{T: t, sizes: fullRun}
	if *quick {
		r.sizes = quickRun
	}
	// The fleet only grows, so the order matters.
	names := []string{"throughput", "scale", "many-hosts", "secrets", "two-processes", "routes", "replay"}
	parts := []func(){r.throughput, r.scale, r.manyHosts, r.secrets, r.twoProcesses, r.routes, r.replay}
	wanted := strings.Fields(strings.ReplaceAll(*chosen, ",", " "))
	for _, name := range wanted {
		if !slices.Contains(names, name) {
			t.Fatalf("there is no part %q; choose among %s", name, strings.Join(names, ", "))
		}
	}

	startBackend(t)
	r.fleet = newFleet(t)
	defer r.printTable(os.Stdout) // also what there is after a failure
	for i, name := range names {
		if len(wanted) == 0 || slices.Contains(wanted, name) {
			began := time.Now()
			parts[i]()
			fmt.Printf("%s took %s\n", name, time.Since(began).Round(time.Second))
		}
	}
	if *chart != "" {
		harness.Check(t, os.WriteFile(*chart, r.svg(), 0o644))
		fmt.Println("wrote", *chart)
	}
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
