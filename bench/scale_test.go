//go:build bench

package bench

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// scaleWorkers is fixed, as each worker adds memory.
const scaleWorkers = 2

func (r *run) startGenkan() *proxy { return r.launchGenkan(scaleWorkers) }

func (r *run) scale() {
	for i, size := range r.fleets {
		r.fleet.growTo(size)
		r.measureAtScale(r.startGenkan, r.starts, r.changes)
		if i == 1 {
			r.measureAtScale(r.launchTraefik, 1, r.peers)
		}
	}
}

func (r *run) measureAtScale(launch func() *proxy, starts, changes int) {
	p, seconds, peak := r.start(launch)
	times := []float64{seconds}
	for range starts - 1 {
		p.stop()
		p, seconds, peak = r.start(launch)
		times = append(times, seconds)
	}
	defer p.stop()

	hosts, endpoints, peakInChanges := r.change(p, changes)
	label := count(len(r.fleet.hosts)) + " Ingresses"
	r.add(newHost, p.name, label, median(hosts))
	r.add(newEndpoint, p.name, label, median(endpoints))
	r.add(startUp, p.name, label, median(times))
	r.add(memory, p.name, label, max(peak, peakInChanges)/mib)
}

// start times a proxy up to its first answer for the newest host, and requires that every other
// host is served by then. It returns the most memory that all this took.
func (r *run) start(launch func() *proxy) (p *proxy, seconds, peak float64) {
	return r.startFor(r.fleet.requests(), launch)
}

func (r *run) startFor(requests []request, launch func() *proxy) (p *proxy, seconds, peak float64) {
	p = launch()
	began := time.Now()
	stopSampling := p.sampleMemory()
	p.await(r.T, requests[len(requests)-1], backendIP)
	seconds = time.Since(began).Seconds()
	p.visit(r.T, requests)
	return p, seconds, stopSampling()
}

func (p *proxy) sampleMemory() (stop func() (peak float64)) {
	var sampler sync.WaitGroup
	done, peak := make(chan bool), 0.0
	sampler.Go(func() {
		for pace := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-pace:
				peak = max(peak, p.usage().Memory)
			}
		}
	})
	return func() float64 {
		close(done)
		sampler.Wait()
		return max(peak, p.usage().Memory)
	}
}

// change adds hosts and moves an endpoint, one at a time. It times each in milliseconds, from the
// API server's answer to the first request that shows it.
func (r *run) change(p *proxy, times int) (hosts, endpoints []float64, peak float64) {
	f, c := r.fleet, caller{port: p.port}
	defer c.hangUp()
	processes := pids(p.leader)
	timed := func(write func(), shows request, pod string) float64 {
		p.awaitIdle()
		c.await(r.T, newRequest(f.hosts[1], "/"), backendIP) // the connection is open before the clock runs
		write()
		took := c.await(r.T, shows, pod)
		peak = max(peak, p.usage().Memory)
		return float64(took) / float64(time.Millisecond)
	}

	var added []client.Object
	for i := range times {
		name := fmt.Sprint("added-", i)
		object := f.Build(f.ingress(name, "site-1"))[0]
		hosts = append(hosts, timed(func() { harness.Check(r, f.server.Create(r.Context(), object)) }, newRequest(hostOf(name), "/"), backendIP))
		added = append(added, object)

		address := []string{otherBackendIP, backendIP}[i%2]
		endpoints = append(endpoints, timed(func() { r.moveEndpoint(address) }, newRequest(f.hosts[0], "/"), address))
	}
	if now := pids(p.leader); !slices.Equal(now, processes) {
		r.Fatalf("%s's processes were %v and are now %v", p.name, processes, now)
	}

	r.moveEndpoint(backendIP)
	for _, object := range added {
		harness.Check(r, f.server.Delete(r.Context(), object))
	}
	return hosts, endpoints, peak
}

func (r *run) moveEndpoint(address string) {
	slice := r.fleet.Build(service("site-0", address))[1]
	r.fleet.Put(harness.Object{Object: slice})
}

// secrets compares the peak memory before and after Secrets arrive that no Ingress names, some
// while Genkan runs and all before it starts again.
func (r *run) secrets() {
	r.fleetOf(r.fleets[1])
	p, _, without := r.start(r.startGenkan)

	stopSampling := p.sampleMemory()
	content := make([]byte, 1_000_000)
	for batch := range slices.Chunk(harness.Pods("release", r.secretMB), 10) {
		var releases []harness.Resource
		for _, name := range batch {
			_, _ = rand.Read(content) // it never fails
			releases = append(releases, harness.Secret{Name: name, Data: harness.Map{"release": string(content)}})
		}
		r.fleet.CreateMany(releases...)
	}
	p.awaitIdle()
	arriving := stopSampling()
	p.stop()
	p, _, restarted := r.start(r.startGenkan)
	p.stop()

	label := fmt.Sprintf("%s Ingresses, %d MB of Secrets", count(len(r.fleet.hosts)), r.secretMB)
	r.add(unnamedSecrets, p.name, label, max(arriving, restarted)/without)
}
