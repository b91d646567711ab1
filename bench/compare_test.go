//go:build bench

package bench

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	loadConnections = 32
	warmUp          = 500 * time.Millisecond
	// peerRounds is enough for Traefik and HAProxy, on whose figures no limit depends.
	peerRounds = 3
	mostTries  = 5
)

// errSpoiled is traffic's error for a round that must be repeated.
var errSpoiled = errors.New("the client did not end on time")

// traffic loads a proxy for a time, and fails if an answer is wrong.
type traffic func(p *proxy, length time.Duration) (answers int, err error)

func repeating(requests []request) traffic {
	return func(p *proxy, length time.Duration) (int, error) {
		end := time.Now().Add(length)
		return p.load(requests, loadConnections, func(int) bool { return time.Now().Before(end) })
	}
}

// compare loads a proxy and plain NGINX at the same time on the same CPU, so that whatever slows the machine
// slows both, and divides each one's requests by the CPU time of all its processes. It returns the median
// ratio of the two, and the number of the proxy's answers, each of which must be in its access log.
func (r *run) compare(label string, subject, plain *proxy, load traffic) (ratio float64, total int) {
	pair := []*proxy{subject, plain}
	defer r.shareOneCPU(pair)()
	harness.Check(r, os.Truncate(subject.accessLog(), 0))
	answers, _ := r.loadTogether(pair, load, warmUp)
	total = answers[0]

	rounds := r.rounds
	if subject.name != "Genkan" {
		rounds = min(rounds, peerRounds)
	}
	var ratios, plainRates []float64
	for range rounds {
		answers, rates := r.loadTogether(pair, load, r.round)
		ratios, plainRates, total = append(ratios, rates[0]/rates[1]), append(plainRates, rates[1]), total+answers[0]
	}
	fmt.Printf("%s, %s: %.2f of plain NGINX's %.0f requests per CPU-second\n", subject.name, label, ratios, median(plainRates))

	harness.Eventually(r, func() error {
		log, err := os.ReadFile(subject.accessLog())
		if lines := bytes.Count(log, []byte("\n")); err == nil && lines < total {
			return fmt.Errorf("%s logged %d of %d requests", subject.name, lines, total)
		}
		return err
	})
	for _, p := range pair {
		harness.Check(r, os.Truncate(p.accessLog(), 0)) // or a whole run would write gigabytes to the disk
	}
	return median(ratios), total
}

func (r *run) loadTogether(pair []*proxy, load traffic, length time.Duration) (answers [2]int, perCPUSecond [2]float64) {
	err := errSpoiled
	for try := 0; try < mostTries && errors.Is(err, errSpoiled); try++ {
		var group errgroup.Group
		for i, p := range pair {
			group.Go(func() (err error) {
				before := p.cpuSeconds()
				answers[i], err = load(p, length)
				perCPUSecond[i] = float64(answers[i]) / (p.cpuSeconds() - before)
				return err
			})
		}
		err = group.Wait()
	}
	harness.Check(r, err)
	return answers, perCPUSecond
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
