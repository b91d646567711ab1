//go:build bench

package bench

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	// requestGap makes 1,000 requests a second, which the slowest proxy can serve on one CPU.
	requestGap = time.Millisecond
	changeGap  = 500 * time.Millisecond
	// latencyConnections is how many requests can be under way. Others wait, and that counts.
	latencyConnections = 64
)

// latency times requests for every host at a fixed rate. The API server shares the client's CPU, so it gets the same
// writes in every case: where routes do not change, the writes are for another class and for a Service that has no route.
func (r *run) latency() {
	r.fleetOf(r.fleets[1])
	r.measureLatency(launchPlain(r.T, bareRoute), false)
	r.measureLatency(r.launchGenkan(1), false)
	r.measureLatency(r.launchGenkan(1), true)
	r.measureLatency(r.launchTraefik(), true)
}

func (r *run) measureLatency(p *proxy, routesChange bool) {
	defer p.stop()
	requests := r.fleet.requests()
	p.await(r.T, requests[len(requests)-1], backendIP)
	p.visit(r.T, requests)
	p.awaitIdle()
	defer r.shareOneCPU([]*proxy{p})()

	length := time.Duration(r.rounds) * r.round
	var group errgroup.Group
	var times []time.Duration
	group.Go(func() (err error) {
		times, err = p.atFixedRate(requests, int(length/requestGap))
		return err
	})
	r.keepChanging(p, routesChange, int(length/changeGap), func() { harness.Check(r, group.Wait()) })

	label := "no changes"
	if routesChange {
		label = "routes change"
	}
	slices.Sort(times)
	percentile := func(n int) float64 { return times[(len(times)-1)*n/100].Seconds() * 1000 }
	fmt.Printf("%s, %s: %s requests took %.2f ms at the median, %.2f ms at the 99th percentile and %.2f ms at most\n",
		p.name, label, count(len(times)), percentile(50), percentile(99), percentile(100))
	r.add(tailLatency, p.name, label, percentile(99))
}

// keepChanging adds a host and moves an endpoint at each step. It undoes that once the traffic has ended.
func (r *run) keepChanging(p *proxy, routesChange bool, steps int, awaitTraffic func()) {
	f, moved := r.fleet, "site-0"
	if !routesChange {
		moved = "unused"
	}
	var added []harness.Resource
	var hosts []request
	var address string
	pace := time.NewTicker(changeGap)
	defer pace.Stop()
	for i := range steps {
		ingress := f.ingress(fmt.Sprint("changing-", i), "site-1")
		if !routesChange {
			ingress.Annotations = harness.Map{"kubernetes.io/ingress.class": "another"}
		}
		address = []string{otherBackendIP, backendIP}[(steps-1-i)%2] // the last differs from the fleet's
		f.Put(ingress, harness.Object{Object: f.Build(service(moved, address))[1]})
		added, hosts = append(added, ingress), append(hosts, newRequest(ingress.Hosts[0], "/"))
		<-pace.C
	}
	if routesChange {
		c := caller{port: p.port}
		defer c.hangUp()
		if _, err := c.call(hosts[(steps-1)/2]); err != nil && !*quick {
			r.Errorf("%s has not served half of the changes while it was timed: %v", p.name, err)
		}
	}
	awaitTraffic()
	if routesChange {
		p.await(r.T, newRequest(f.hosts[0], "/"), address)
		p.await(r.T, hosts[steps-1], backendIP)
		p.visit(r.T, hosts)
	}
	r.moveEndpoint(backendIP)
	f.Remove(added...)
}

// atFixedRate times each request from when it was due, so that a pause of the proxy counts for every request that it delays.
func (p *proxy) atFixedRate(requests []request, total int) ([]time.Duration, error) {
	var group errgroup.Group
	times, due, began := make([]time.Duration, total), make(chan int, total), time.Now()
	dueAt := func(i int) time.Time { return began.Add(time.Duration(i) * requestGap) }
	for range latencyConnections {
		group.Go(func() error {
			c := caller{port: p.port}
			defer c.hangUp()
			for i := range due {
				if _, err := c.call(requests[i%len(requests)]); err != nil {
					return fmt.Errorf("%s: %w", p.name, err)
				}
				times[i] = time.Since(dueAt(i))
			}
			return nil
		})
	}
	for i := range total {
		for time.Until(dueAt(i)) > 0 { // time.Sleep can be a millisecond late
			pause := unix.NsecToTimespec(max(0, time.Until(dueAt(i)).Nanoseconds()))
			_ = unix.Nanosleep(&pause, nil) // a signal ends it early
		}
		due <- i
		runtime.Gosched() // or the request would wait for another thread to wake
	}
	close(due)
	return times, group.Wait()
}
