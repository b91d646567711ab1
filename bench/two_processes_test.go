//go:build bench

package bench

import (
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// mostSlowdown is how many times as long a new host may take in two processes as in one.
const mostSlowdown = 1.5

// twoProcesses times a new host in one process and in two. They take turns, so that noise slows both alike.
func (r *run) twoProcesses() {
	r.replaceFleet(r.fleets[1])
	g := r.fleet.Genkan
	var one, two []float64
	memory := map[string][]float64{}
	note := func(process string, pid int) {
		memory[process] = append(memory[process], harness.UsageOf(pid).Anonymous/mib)
	}
	for turn := range 2 * r.rounds {
		g.TwoProcesses = turn%2 == 1
		p, _, _ := r.start(r.startGenkan)
		hosts, _, _ := r.change(p, r.changes)
		if g.TwoProcesses {
			two = append(two, hosts...)
			note("two: the proxy", g.PID())
			note("two: the watcher", g.Watcher())
			note("two: the watcher's parent", g.WatcherParent())
		} else {
			one = append(one, hosts...)
			note("one", g.PID())
		}
		p.stop()
	}

	label := count(len(r.fleet.hosts)) + " Ingresses"
	r.add(splitNewHost, "Genkan", label+", one", median(one))
	r.add(splitNewHost, "Genkan", label+", two", median(two))
	ratio := median(two) / median(one)
	r.add(splitRatio, "Genkan", label, ratio)
	for _, process := range slices.Sorted(maps.Keys(memory)) {
		r.add(splitMemory, "Genkan", label+", "+process, median(memory[process]))
	}
	if ratio > mostSlowdown && !*quick { // a quick run has too few changes to judge by
		r.Errorf("a new host takes %.2f times as long in two processes as in one; at most %v is allowed", ratio, mostSlowdown)
	}
}
