//go:build bench

package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/genkan-ingress/genkan/internal/filewatch"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	fewFiles = 100
	// mostFolderGrowth is how many times the CPU time of a change among few files one may take among many.
	mostFolderGrowth = 2
	// mostIdlePercent is of one CPU.
	mostIdlePercent = 3
	// changePause lets all that follows from a change end.
	changePause  = 200 * time.Millisecond
	sitesPerFile = 1000
)

const siteManifest = `---
{"apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
 "metadata": {"name": "%[1]s", "annotations": {"nginx.ingress.kubernetes.io/ssl-redirect": "false"}},
 "spec": {"ingressClassName": "nginx", "tls": [%[5]s], "rules": [{"host": "%[2]s", "http": {"paths": [
  {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "%[1]s", "port": {"number": 80}}}}]}}]}}
---
{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "%[1]s"}, "spec": {"ports": [{"name": "web", "port": 80, "targetPort": %[4]d}]}}
---
{"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": {"name": "%[1]s", "labels": {"kubernetes.io/service-name": "%[1]s"}},
 "addressType": "IPv4", "ports": [{"name": "web", "port": %[4]d}], "endpoints": [{"addresses": ["%[3]s"]}]}
`

const secretManifest = `---
{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "%s"}, "type": "kubernetes.io/tls", "data": {"tls.crt": "%s", "tls.key": "%s"}}
`

func siteName(i int) string { return fmt.Sprint("site-", i) }

func siteRequest(i int) request { return newRequest(hostOf(siteName(i)), "/") }

// site is as those of a fleet. It is written as text, since the harness has too few addresses for this many Services.
func site(i int, address string) []byte {
	name, tls, secret := siteName(i), "", ""
	if i%10 == 9 {
		identity, encode := harness.CA.Issue(name, hostOf(name)), base64.StdEncoding.EncodeToString
		tls = fmt.Sprintf(`{"hosts": [%q], "secretName": %q}`, hostOf(name), name)
		secret = fmt.Sprintf(secretManifest, name, encode([]byte(identity.CertPEM())), encode([]byte(identity.KeyPEM())))
	}
	return append(fmt.Appendf(nil, siteManifest, name, hostOf(name), address, backendPort, tls), secret...)
}

// writeSites writes a file that is named after its first site.
func (r *run) writeSites(g *harness.Genkan, first, sites int, address string) {
	var text bytes.Buffer
	for i := range sites {
		text.Write(site(first+i, address))
	}
	harness.Check(r, os.WriteFile(filepath.Join(g.Manifests, siteName(first)+".yaml"), text.Bytes(), 0o644))
}

// mostHosts serves a folder, since an API server takes many minutes to store this many objects.
func (r *run) mostHosts() {
	g := harness.New(r)
	var requests []request
	for i := range r.hugeFleet {
		if i%sitesPerFile == 0 {
			r.writeSites(g, i, sitesPerFile, backendIP)
		}
		requests = append(requests, siteRequest(i))
	}
	p, seconds, peak := r.startFor(requests, func() *proxy { return launchAs(g, scaleWorkers) })
	defer p.stop()
	fmt.Printf("Up to a visit to every host, Genkan has used %.0f s of CPU time apart from NGINX\n", harness.UsageOf(g.PID()).CPUSeconds)

	c := caller{port: p.port}
	defer c.hangUp()
	var times []float64
	for i := r.hugeFleet; i < r.hugeFleet+r.peers; i++ {
		p.awaitIdle()
		r.writeSites(g, i, 1, backendIP)
		times = append(times, c.await(r.T, siteRequest(i), backendIP).Seconds()*1000)
		peak = max(peak, p.usage().Memory)
	}
	label := count(r.hugeFleet) + " Ingresses"
	r.add(hugeStartUp, p.name, label, seconds)
	r.add(hugeMemory, p.name, label, peak/mib)
	r.add(hugeNewHost, p.name, label, median(times))
}

// folder compares the CPU time of all processes for a change among few files and among many.
func (r *run) folder() {
	few, _ := r.measureFolder(fewFiles)
	many, idle := r.measureFolder(r.files)
	if many > mostFolderGrowth*few && !*quick {
		r.Errorf("a change among %s files takes %.1f times the CPU time of one among %d; at most %v is allowed", count(r.files), many/few, fewFiles, mostFolderGrowth)
	}
	if idle > mostIdlePercent && !*quick {
		r.Errorf("a folder of %s files that rests takes %.1f%% of a CPU; at most %v%% is allowed", count(r.files), idle, mostIdlePercent)
	}
}

func (r *run) measureFolder(files int) (milliseconds, idlePercent float64) {
	g := harness.New(r)
	for i := range files {
		r.writeSites(g, i, 1, backendIP)
	}
	p := launchAs(g, scaleWorkers)
	defer p.stop()
	p.await(r.T, siteRequest(files-1), backendIP)
	p.awaitIdle()

	// Changes take turns: a new file, an edit, and the deletion of that new file.
	c := caller{port: p.port}
	defer c.hangUp()
	var costs []float64
	for i := range r.changes {
		before, changed, want := p.cpuSeconds(), files+i-i%3, otherBackendIP
		switch i % 3 {
		case 0:
			r.writeSites(g, changed, 1, want)
		case 1:
			changed = i
			r.writeSites(g, changed, 1, want)
		case 2:
			want = ""
			harness.Check(r, os.Remove(filepath.Join(g.Manifests, siteName(changed)+".yaml")))
		}
		r.poll(changePause, siteName(changed)+" has changed", func() bool { // asking more often would cost more than the change
			pod, _ := c.call(siteRequest(changed))
			return pod == want
		})
		costs = append(costs, (p.cpuSeconds()-before)*1000)
	}

	// Genkan sweeps a folder every 5 s, or after a millisecond for each file, so the rest holds a sweep.
	rest, before := max(filewatch.Rescan, time.Duration(files)*time.Millisecond)+time.Second, p.cpuSeconds()
	time.Sleep(rest)
	idlePercent = 100 * (p.cpuSeconds() - before) / rest.Seconds()

	label := count(files) + " files"
	fmt.Printf("%s: changes took %.1f ms of CPU time\n", label, costs)
	r.add(folderChange, p.name, label, median(costs))
	r.add(folderIdle, p.name, label, idlePercent)
	return median(costs), idlePercent
}
