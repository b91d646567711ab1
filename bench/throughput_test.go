//go:build bench

package bench

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const loadConnections = 32

func (r *run) throughput() {
	r.fleet.growTo(1)
	one := r.fleet.requests()
	r.add(efficiency, "Plain NGINX", "", 1)
	r.compare("one route", r.launchGenkan(1), one, nil)
	r.compare("with metrics", r.launchGenkan(1, "--enable-metrics"), one, r.wantCounted)
	r.compare("one route", r.launchTraefik(), one, nil)

	wide := r.fleet.ingress("wide", "site-0")
	var paths []request
	for i := range r.paths {
		wide.Paths = append(wide.Paths, fmt.Sprintf("Prefix /section-%d/page site-0", i))
		paths = append(paths, newRequest(hostOf("wide"), fmt.Sprintf("/section-%d/page/item", i)))
	}
	wide.Paths = wide.Paths[1:] // with no root, only a true match is answered
	r.fleet.Put(wide)
	r.compare(count(r.paths)+" paths", r.launchGenkan(1), paths, nil)
	r.fleet.Delete(wide)
}

func (r *run) manyHosts() {
	r.fleet.growTo(r.fleets[2])
	r.compare(count(r.fleets[2])+" hosts", r.launchGenkan(1), r.fleet.requests(), nil)
}

// compare loads a proxy and plain NGINX at the same time on the same CPU, so that whatever slows
// the machine slows both, and divides each one's requests by the CPU time of all its processes.
func (r *run) compare(label string, subject *proxy, requests []request, check func(requests int)) {
	defer subject.stop()
	plain := launchPlain(r.T)
	defer plain.stop()
	pair := []*proxy{subject, plain}
	for _, p := range pair {
		p.await(r.T, requests[len(requests)-1], backendIP)
		p.visit(r.T, requests)
	}
	defer r.shareOneCPU(pair)()
	r.loadTogether(pair, requests) // warms up

	logged, total := strings.Count(subject.log(), "\n"), 0
	var ratios, plainRates []float64
	for range r.rounds {
		answers, rates := r.loadTogether(pair, requests)
		ratios, plainRates, total = append(ratios, rates[0]/rates[1]), append(plainRates, rates[1]), total+answers[0]
	}
	fmt.Printf("%s, %s: %.2f of plain NGINX's %.0f requests per CPU-second\n", subject.name, label, ratios, median(plainRates))
	r.add(efficiency, subject.name, label, median(ratios))

	harness.Eventually(r, func() error {
		if lines := strings.Count(subject.log(), "\n") - logged; lines < total {
			return fmt.Errorf("%s logged %d of %d requests", subject.name, lines, total)
		}
		return nil
	})
	if check != nil {
		check(total)
	}
}

func (r *run) loadTogether(pair []*proxy, requests []request) (answers [2]int, perCPUSecond [2]float64) {
	var group errgroup.Group
	end := time.Now().Add(r.round)
	for i, p := range pair {
		group.Go(func() (err error) {
			before := p.usage().CPUSeconds
			answers[i], err = p.load(requests, loadConnections, func(int) bool { return time.Now().Before(end) })
			perCPUSecond[i] = float64(answers[i]) / (p.usage().CPUSeconds - before)
			return err
		})
	}
	harness.Check(r, group.Wait())
	return answers, perCPUSecond
}

func (r *run) wantCounted(requests int) {
	harness.Eventually(r, func() error {
		_, text := r.fleet.Health("/metrics")
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(strings.NewReader(text))
		counted := 0.0
		for _, series := range families["nginx_ingress_controller_requests"].GetMetric() {
			counted += series.GetCounter().GetValue()
		}
		if err == nil && counted < float64(requests) {
			return fmt.Errorf("the metrics count %.0f of %d requests", counted, requests)
		}
		return err
	})
}

// shareOneCPU gives the proxies one CPU, and the run's other processes the rest.
func (r *run) shareOneCPU(proxies []*proxy) (undo func()) {
	var all, one unix.CPUSet
	harness.Check(r, unix.SchedGetaffinity(0, &all))
	if all.Count() < 2 {
		return func() {}
	}
	rest := all
	for cpu := 0; one.Count() == 0; cpu++ {
		if all.IsSet(cpu) {
			one.Set(cpu)
			rest.Clear(cpu)
		}
	}
	pin(pids(0), &rest)
	for _, p := range proxies {
		pin(pids(p.leader), &one)
	}
	return func() { pin(pids(0), &all) }
}

func pin(pids []int, cpus *unix.CPUSet) {
	for _, pid := range pids {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			_ = unix.SchedSetaffinity(id, cpus) // it may have ended
		}
	}
}
