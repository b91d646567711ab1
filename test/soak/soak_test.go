//go:build soak

// Package soak keeps Genkan under constant change and light traffic, and fails unless what it
// holds levels off. Run it with make soak.
package soak

import (
	"flag"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var length = flag.Duration("length", 15*time.Minute, "how long to keep changing")

const (
	// A step adds a site and, once there are liveSites, deletes the oldest. No name is used twice.
	stepEvery    = 333 * time.Millisecond
	liveSites    = 100
	requestEvery = 25 * time.Millisecond
	sampleEvery  = 5 * time.Second
)

func TestMain(m *testing.M) { harness.Main(m) }

// features are those that keep something for each route, backend or client. None needs a reload.
var features = []harness.Map{
	{},
	{"use-regex": "true", "rewrite-target": "/$1"},
	{"limit-rps": "1000", "limit-connections": "100"},
	{"affinity": "cookie"},
	{"load-balance": "ewma"},
	{"upstream-hash-by": "$request_uri"},
	{"auth-url": "http://steady.{ns}.svc.cluster.local/", "auth-cache-key": "$host"},
	{"enable-cors": "true", "proxy-body-size": "a mistake, for its Event"},
}

func siteName(number int) string { return fmt.Sprint("site-", number) }

func siteRequest(number int) harness.Request {
	return harness.Request{URL: fmt.Sprintf("https://%[1]s.{host}/%[1]s/", siteName(number))}
}

func site(number int, domain string) []harness.Resource {
	name, annotations := siteName(number), features[number%len(features)]
	path := "Prefix /" + name
	if annotations["use-regex"] != "" {
		path = "ImplementationSpecific /" + name + "/(.*)"
	}
	return []harness.Resource{
		harness.Service{Name: name, Pods: harness.Pods(name, 2)},
		harness.Secret{Name: name, Cert: harness.CA.Issue(name, name+"."+domain)},
		harness.Ingress{Name: name, Hosts: []string{name + "." + domain}, Paths: []string{path + " " + name}, TLS: name, Annotations: annotations},
	}
}

// steadyService has two pods, of which each step replaces one.
func steadyService(step int) harness.Service {
	return harness.Service{Name: "steady", Pods: []string{fmt.Sprint("steady-", step), fmt.Sprint("steady-", step+1)}}
}

// keepRequesting sends requests to the host that never goes, until the returned function is called.
func keepRequesting(t *testing.T, g *harness.Genkan) (stop func() (sent int)) {
	var client sync.WaitGroup
	done, sent := make(chan bool), 0
	client.Go(func() {
		for pace := time.Tick(requestEvery); ; sent++ {
			select {
			case <-done:
				return
			case <-t.Context().Done():
				return
			case <-pace:
			}
			if answer, err := g.Send(harness.Request{}); err != nil || answer.StatusCode != http.StatusOK {
				t.Errorf("the steady host answered %v (%v)", answer, err)
			}
		}
	})
	t.Cleanup(client.Wait)
	return func() int {
		close(done)
		client.Wait()
		return sent
	}
}

func TestEverythingLevelsOff(t *testing.T) {
	server := harness.OwnCluster(t)
	// A small pool of connections is soon full, whereas the usual one would follow the pace of the steps.
	g := harness.NewInGivenCluster(t, server).Configure(harness.Map{"worker-processes": "2", "upstream-keepalive-connections": "16"})
	g.Put(steadyService(0), harness.Ingress{Paths: []string{"Prefix / steady"}})
	g.Start("--enable-metrics", "--publish-status-address=192.0.2.1")
	stop := keepRequesting(t, g)

	var samples []sample
	step := 0
	g.NoReload(func() {
		began, pace := time.Now(), time.Tick(stepEvery)
		for ; time.Since(began) < *length; <-pace {
			step++
			g.Put(append(site(step, g.Host), steadyService(step))...)
			g.AwaitThat(siteRequest(step), func(r *harness.Response) bool { return r.Pod() != "" && r.Certificate() == siteName(step) })
			g.Do(siteRequest(max(1, step-liveSites/2))).Want(200)
			g.Do(harness.Request{URL: fmt.Sprintf("http://stranger-%d.test/", step), Method: fmt.Sprintf("ODD%c", 'A'+step%26)})
			if step > liveSites {
				for _, object := range g.Build(site(step-liveSites, g.Host)...) {
					harness.Check(t, server.Delete(t.Context(), object))
				}
			}
			if time.Since(began) > time.Duration(len(samples))*sampleEvery {
				samples = append(samples, takeSample(t, g))
			}
		}
	})
	fmt.Printf("\n%d sites came and went in %s, beside %d requests to a host whose pods changed as often.\n\n", step, *length, stop())
	judge(t, samples)
}
