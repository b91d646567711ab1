//go:build bench

// Package bench measures Genkan beside plain NGINX, HAProxy and Traefik. Run it with make bench.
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
	chosen = flag.String("parts", "", "the parts to run, if not all; PART/ROW is one row of a part")
	quick  = flag.Bool("quick", false, "run small and short")
	chart  = flag.String("chart", "", "where to write the chart")
)

// sizes is how much a run does.
type sizes struct {
	// fleets are numbers of Ingresses. Traefik is measured at the second.
	fleets                         [3]int
	paths, secretMB, httpRoutes    int
	logLines, hugeFleet, files     int
	rounds, starts, changes, peers int
	round                          time.Duration
}

var (
	fullRun = sizes{
		fleets: [3]int{100, 1000, 10000}, paths: 1000, secretMB: 500, httpRoutes: 5000, logLines: 1_000_000,
		hugeFleet: 100_000, files: 20_000, rounds: 5, starts: 3, changes: 21, peers: 7, round: 2 * time.Second,
	}
	quickRun = sizes{
		fleets: [3]int{10, 30, 100}, paths: 100, secretMB: 5, httpRoutes: 50, logLines: 2000,
		hugeFleet: 1000, files: 500, rounds: 1, starts: 1, changes: 3, peers: 1, round: time.Second,
	}
)

// run is what the parts share.
type run struct {
	*testing.T
	sizes
	report
	fleet *fleet
	// rows are those chosen of the part that runs. None means all.
	rows []string
}

// part is what PARTS can name.
type part struct {
	name string
	run  func()
	// fromFolder is set if it needs no API server.
	fromFolder bool
	rows       []string
}

func TestMain(m *testing.M) { harness.Main(m) }

func TestBench(t *testing.T) {
	r := &run{T: t, sizes: fullRun}
	if *quick {
		r.sizes = quickRun
	}
	// The fleet only grows, so the order matters.
	parts := []part{
		{name: "filters", run: r.filters, fromFolder: true, rows: filterNames()},
		{name: "throughput", run: r.throughput, rows: throughputRows()},
		{name: "scale", run: r.scale},
		{name: "many-hosts", run: r.manyHosts},
		{name: "latency", run: r.latency},
		{name: "secrets", run: r.secrets},
		{name: "two-processes", run: r.twoProcesses},
		{name: "routes", run: r.routes},
		{name: "one-host", run: r.oneHost},
		{name: "most-hosts", run: r.mostHosts, fromFolder: true},
		{name: "folder", run: r.folder, fromFolder: true},
		{name: "replay", run: r.replay, fromFolder: true},
	}
	wanted := chooseParts(t, parts)

	startBackend(t)
	defer r.printTable(os.Stdout) // also what there is after a failure
	for _, p := range parts {
		rows, isWanted := wanted[p.name]
		if !isWanted && len(wanted) > 0 {
			continue
		}
		if r.fleet == nil && !p.fromFolder {
			r.fleet = newFleet(t)
		}
		began := time.Now()
		r.rows = rows
		p.run()
		fmt.Printf("%s took %s\n", p.name, time.Since(began).Round(time.Second))
	}
	if *chart != "" {
		harness.Check(t, os.WriteFile(*chart, r.svg(), 0o644))
		fmt.Println("wrote", *chart)
	}
}

// chooseParts returns the rows that PARTS names, by part.
func chooseParts(t *testing.T, parts []part) map[string][]string {
	var known []string
	for _, p := range parts {
		known = append(known, p.name)
		for _, row := range p.rows {
			known = append(known, p.name+"/"+row)
		}
	}
	wanted := map[string][]string{}
	for name := range strings.FieldsSeq(strings.ReplaceAll(*chosen, ",", " ")) {
		if !slices.Contains(known, name) {
			t.Fatalf("there is no part %q; choose among %s", name, strings.Join(known, ", "))
		}
		path := strings.Split(name, "/")
		wanted[path[0]] = append(wanted[path[0]], path[1:]...)
	}
	return wanted
}

func (r *run) wants(row string) bool { return len(r.rows) == 0 || slices.Contains(r.rows, row) }

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}
