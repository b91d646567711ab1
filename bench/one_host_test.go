//go:build bench

package bench

import (
	"fmt"
	"maps"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var oneHostChange = measure{"CPU time of one change among the Ingresses of one host", " ms", ""}

// crowd is a host that many Ingresses share, each with a path of its own.
type crowd struct {
	name string
	// path has a verb for the Ingress's name.
	path        string
	annotations harness.Map
}

var crowds = []crowd{
	{name: "plain", path: "Prefix /%s"},
	{name: "annotated", path: "ImplementationSpecific /%s(/|$)(.*)", annotations: harness.Map{
		"use-regex": "true", "rewrite-target": "/$2", "enable-cors": "true", "whitelist-source-range": "10.0.0.0/8, 127.0.0.0/8",
	}},
}

func (c crowd) member(f *fleet, name, serviceName string) harness.Ingress {
	in := f.ingress(c.name+"-"+name, serviceName)
	in.Hosts, in.Paths = []string{hostOf(c.name)}, []string{fmt.Sprintf(c.path, name) + " " + serviceName}
	maps.Copy(in.Annotations, c.annotations)
	return in
}

// oneHost measures a change among many Ingresses of one host, beside one among ten.
func (r *run) oneHost() {
	const few, services = 10, 100
	many := r.fleets[2] / 2
	for _, c := range crowds {
		r.replaceFleet(services)
		r.fleet.CreateMany(service("other", otherBackendIP))
		members := 0
		for _, size := range []int{few, many} {
			var added []harness.Resource
			for ; members < size; members++ {
				added = append(added, c.member(r.fleet, fmt.Sprint("app-", members), fmt.Sprint("site-", members%services)))
			}
			r.fleet.CreateMany(added...)
			r.add(oneHostChange, "Genkan", fmt.Sprintf("%s Ingresses, %s", count(size), c.name), r.changeCrowd(c))
		}
	}
}

// changeCrowd adds, edits and deletes Ingresses, and returns the milliseconds of CPU time that all processes take for one change.
func (r *run) changeCrowd(c crowd) float64 {
	p := r.startGenkan()
	defer p.stop()
	// A worker takes a change in at its next request for the host. With so many connections, each worker has some.
	callers := make([]caller, 4*scaleWorkers)
	for i := range callers {
		callers[i].port = p.port
		defer callers[i].hangUp()
		callers[i].await(r.T, newRequest(hostOf(c.name), "/app-0"), backendIP)
	}
	// It asks seldom, as the requests count too.
	await := func(name, pod string) {
		for i, began := 0, time.Now(); i < len(callers); {
			if got, _ := callers[i].call(newRequest(hostOf(c.name), "/"+name)); got == pod {
				i++
			} else if time.Sleep(10 * time.Millisecond); time.Since(began) > patience {
				r.Fatalf("after %s the answer for /%s is from %q, not %q", patience, name, got, pod)
			}
		}
	}

	p.awaitIdle()
	before := p.usage().CPUSeconds
	for i := range r.changes {
		name := fmt.Sprint("new-", i)
		r.fleet.Put(c.member(r.fleet, name, "site-1"))
		await(name, backendIP)
		r.fleet.Put(c.member(r.fleet, name, "other"))
		await(name, otherBackendIP)
		r.fleet.Remove(c.member(r.fleet, name, "other")) // Delete would have NGINX list every host
		await(name, "")
	}
	p.awaitIdle()
	return 1000 * (p.usage().CPUSeconds - before) / float64(3*r.changes)
}
