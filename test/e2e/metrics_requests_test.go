package e2e

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversFlags(TestRequestMetrics, "enable-metrics")

func TestRequestMetrics(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "2"}).Start("--enable-metrics")
	for name, test := range map[string]func(*testing.T, *harness.Genkan, *harness.Tenant){
		"labels and buckets": testMetricLabels, "sizes": testMetricSizes, "times": testMetricTimes, "own answers": testMetricsOfOwnAnswers,
		"canary": testCanaryMetrics, "odd methods and hosts": testOddRequestMetrics, "odd statuses": testOddStatusMetrics, "deletion": testMetricsOfDeletedRoutes,
		"retries": testMetricsOfRetries, "HTTP/2": testMetricsOfStreams, "certificates": testCertificateMetrics, "faulty Ingresses": testMetricsOfFaults,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, g, g.NewTenant(t))
		})
	}
}

func testMetricLabels(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Apply(harness.Ingress{Paths: []string{"Prefix / app", "Prefix /api api"}})
	for range 3 {
		n.Get("/api/items").Want(200)
	}
	n.Do(harness.Request{Method: "POST"}).Want(200)
	got := awaitMetrics(t, g, n, totals{"requests namespace={ns} path=/api": 3, "requests namespace={ns} path=/ service=app method=POST": 1})

	seconds, lengths := []float64{.005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10}, []float64{10, 20, 30, 40, 50, 60, 70, 80, 90, 100}
	for name, bounds := range map[string][]float64{
		"requests": nil, "request_duration_seconds": seconds, "connect_duration_seconds": seconds, "header_duration_seconds": seconds, "response_duration_seconds": seconds,
		"request_size": lengths, "response_size": lengths, "bytes_sent": {10, 100, 1000, 1e4, 1e5, 1e6, 1e7},
	} {
		selector := n.Expand(name + " namespace={ns} path=/api")
		if total := got.total(selector); total != 3 {
			t.Fatalf("%s counts %v requests, want 3", name, total)
		}
		if diff := cmp.Diff(harness.Map{
			"controller_class": g.Controller, "controller_namespace": "default", "controller_pod": "",
			"namespace": n.Namespace, "ingress": "web", "service": "api", "path": "/api", "host": n.Host, "canary": "", "method": "GET", "status": "200",
		}, labelsOf(got.find(selector)[0])); diff != "" {
			t.Errorf("the labels of %s (-want +got):\n%s", name, diff)
		}
		if got := slices.Sorted(maps.Keys(bucketsOf(got.histogram(t, selector)))); !slices.Equal(got, bounds) {
			t.Errorf("%s has the buckets %v, want %v", name, got, bounds)
		}
	}
}

// The client counts the bytes itself, on either side of the largest size that workers tabulate.
func testMetricSizes(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Apply(harness.Ingress{})
	var sent, received int
	for _, padding := range []int{0, 20_000, 80_000, 200_000} {
		n.Handle("app", harness.Reply{Padding: padding}.ServeHTTP)
		conn, err := n.Dial(harness.Request{}, g.HTTPPort)
		harness.Check(t, err)
		length, err := fmt.Fprintf(conn, "GET / HTTP/1.0\r\nHost: %s\r\n\r\n", n.Host)
		harness.Check(t, err)
		answer, err := io.ReadAll(conn)
		harness.Check(t, err)
		harness.Check(t, conn.Close())
		sent, received = sent+length, received+len(answer)
	}
	got := awaitMetrics(t, g, n, totals{"requests namespace={ns}": 4})
	for name, want := range map[string]int{"request_size": sent, "response_size": received, "bytes_sent": received} {
		if sum := got.histogram(t, n.Expand(name+" namespace={ns}")).GetSampleSum(); sum != float64(want) {
			t.Errorf("%s adds up to %v bytes, want %d", name, sum, want)
		}
	}
	want := map[float64]uint64{10: 0, 100: 0, 1000: 1, 1e4: 1, 1e5: 3, 1e6: 4, 1e7: 4}
	if diff := cmp.Diff(want, bucketsOf(got.histogram(t, n.Expand("bytes_sent namespace={ns}")))); diff != "" {
		t.Errorf("bytes_sent (-want +got):\n%s", diff)
	}
}

func testMetricTimes(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	const pause = 120 * time.Millisecond
	n.Apply(harness.Ingress{})
	n.Handle("app", func(w http.ResponseWriter, r *http.Request) {
		harness.Reply{Delay: pause}.ServeHTTP(w, r)
		_ = http.NewResponseController(w).Flush()
		time.Sleep(pause) // the backend is slow
	})
	began := time.Now()
	n.Get("/").Want(200)
	got := awaitMetrics(t, g, n, totals{"requests namespace={ns}": 1})
	most := time.Since(began)
	for name, least := range map[string]time.Duration{"connect": 0, "header": pause, "response": 2 * pause, "request": 2 * pause} {
		h := got.histogram(t, n.Expand(name+"_duration_seconds namespace={ns}"))
		if sum := h.GetSampleSum(); sum < least.Seconds()*0.9 || sum > most.Seconds() {
			t.Errorf("the %s took %v s, want from %v to %v", name, sum, least, most)
		}
		for bound, count := range bucketsOf(h) {
			if (count == 1) != (h.GetSampleSum() <= bound) {
				t.Errorf("the %s took %v s, and the bucket up to %v holds %d", name, h.GetSampleSum(), bound, count)
			}
		}
	}
}

func testMetricsOfOwnAnswers(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Apply(
		harness.Ingress{Name: "empty", Paths: []string{"Prefix /empty empty"}}, harness.Service{Name: "empty", Pods: []string{}},
		harness.Ingress{Name: "denied", Paths: []string{"Prefix /denied app"}, Annotations: harness.Map{"whitelist-source-range": "203.0.113.0/24"}},
		harness.Ingress{Name: "rooted", Hosts: []string{"root.{host}"}, Annotations: harness.Map{"app-root": "/home"}})
	n.Get("/denied").Want(403)
	n.Get("/empty").Want(503)
	n.Get("/elsewhere").Want(404)
	n.Get("http://root.{host}/").Want(302)
	awaitMetrics(t, g, n, totals{
		"requests namespace={ns} ingress=denied status=403": 1, "requests namespace={ns} ingress=empty status=503": 1,
		"requests host={host} status=404": 1, "requests host=root.{host} status=302": 1,
		"request_duration_seconds host={host}": 3, "response_duration_seconds host={host}": noSeries,
	})
}

func testMetricsOfRetries(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Apply(harness.Ingress{}, harness.Service{Pods: []string{}, Refusing: []string{"first", "second"}})
	n.Get("/").Want(502)
	awaitMetrics(t, g, n, totals{"request_duration_seconds namespace={ns} status=502": 1, "response_duration_seconds namespace={ns}": noSeries})
}

// Streams share a connection, and each must count only its own bytes.
func testMetricsOfStreams(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	const padding, requests = 50_000, 4
	n.Apply(harness.Ingress{TLS: "tls"})
	n.Handle("app", harness.Reply{Padding: padding}.ServeHTTP)
	conn := n.Connect(harness.Request{URL: "https://{host}/", H2: true})
	for range requests {
		conn.Get("https://{host}/").Want(200)
	}
	got := awaitMetrics(t, g, n, totals{"requests namespace={ns}": requests})
	if each := got.histogram(t, n.Expand("bytes_sent namespace={ns}")).GetSampleSum() / requests; each < padding || each > padding+1000 {
		t.Errorf("an answer counts as %v bytes, want %d and a header", each, padding)
	}
}

func testCanaryMetrics(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	canary := harness.Ingress{Name: "next", Paths: []string{"Prefix / next"}, Annotations: harness.Map{"canary": "true", "canary-by-header": "X-Next"}}
	n.Apply(harness.Ingress{}, canary)
	n.Get("/").WantPod("app-1")
	n.Get("/", "X-Next: always").WantPod("next-1")
	own, its := "requests namespace={ns} canary=", "requests namespace={ns} ingress=web service=app canary={ns}-next-80"
	awaitMetrics(t, g, n, totals{own: 1, its: 1})
	n.Delete(canary)
	awaitMetrics(t, g, n, totals{own: 1, its: noSeries})
}

func testOddRequestMetrics(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Apply(harness.Ingress{Hosts: []string{"*.{host}"}})
	for letter := 'A'; letter <= 'Z'; letter++ {
		n.Do(harness.Request{Method: "ODD" + string(letter), URL: fmt.Sprintf("http://h%d.{host}/", letter)}).Want(200)
	}
	awaitMetrics(t, g, n, totals{"requests namespace={ns}": 26, "requests host=*.{host} method=OTHER": 26})
}

func statusFromQuery(w http.ResponseWriter, r *http.Request) {
	status, _ := strconv.Atoi(r.URL.RawQuery)
	w.WriteHeader(status)
}

func testOddStatusMetrics(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Apply(harness.Ingress{})
	n.Handle("app", statusFromQuery)
	conn := n.Connect(harness.Request{})
	for status := 600; status < 750; status++ {
		conn.Get(fmt.Sprint("/?", status)).Want(status)
	}
	awaitMetrics(t, g, n, totals{"requests namespace={ns}": 150, "requests namespace={ns} method=GET": 100, "requests namespace={ns} method=(overflow)": 50})
}

func testMetricsOfDeletedRoutes(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Apply(harness.Ingress{Paths: []string{"Prefix /kept app", "Prefix /dropped app"}})
	n.Get("/kept").Want(200)
	n.Get("/dropped").Want(200)
	awaitMetrics(t, g, n, totals{"requests namespace={ns}": 2})

	n.Get("/dropped").Want(200) // its report comes after the change
	n.Apply(harness.Ingress{Paths: []string{"Prefix /kept app"}})
	n.Get("/kept").Want(200)
	awaitMetrics(t, g, n, totals{"requests namespace={ns} path=/kept": 2, "requests namespace={ns} path=/dropped": noSeries})

	n.Delete(harness.Ingress{})
	got := scrape(t, g)
	for name := range got {
		if left := got.find(name + " namespace=" + n.Namespace); len(left) > 0 {
			t.Errorf("%s outlives its Ingress: %v", name, left)
		}
	}
}

func TestRequestCountsOutlastWorkers(t *testing.T) {
	t.Parallel()
	// With reuse-port, the kernel would reset what is queued for the worker that goes.
	g := harness.New(t).Configure(harness.Map{"worker-processes": "2", "reuse-port": "false"}).Start("--enable-metrics")
	g.Apply(harness.Ingress{Paths: []string{"Prefix / app", "Prefix /slow slow"}})
	arrived, release, answered := make(chan struct{}), make(chan struct{}), make(chan error)
	g.Handle("slow", func(http.ResponseWriter, *http.Request) { close(arrived); <-release })
	go func() {
		_, err := g.Send(harness.Request{URL: "/slow"})
		answered <- err
	}()
	<-arrived

	load, old := g.Load(harness.Request{}), g.Workers()
	g.Configure(harness.Map{"worker-processes": "1", "reuse-port": "false"})
	g.AwaitReload(old)
	want := totals{"requests service=app": float64(load.StopClean().Total)}
	awaitMetrics(t, g, g.Tenant, want)

	close(release) // this one ends in a worker that is shutting down, which must then still end
	harness.Check(t, <-answered)
	want["requests service=slow"] = 1
	awaitMetrics(t, g, g.Tenant, want)
	harness.Eventually(t, func() error {
		if workers := g.Processes("nginx: worker"); len(workers) != 1 {
			return fmt.Errorf("the workers are %v, want only the new one", workers)
		}
		return nil
	})

	g.AllowLog("master process has ended")
	harness.Check(t, syscall.Kill(g.Master(), syscall.SIGKILL))
	want["genkan_reloads_total cause=start result=success"] = 2
	awaitMetrics(t, g, g.Tenant, want)
	g.Get("/").Want(200)
	want["requests service=app"]++
	awaitMetrics(t, g, g.Tenant, want)
}

// NGINX drops a timer for which it has no connection left.
func TestRequestsAreCountedAfterAWorkerRanOutOfConnections(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1", "max-worker-connections": "32"})
	g.AllowLog("32 worker_connections are not enough|could not create fake connection")
	g.Put(harness.Ingress{})
	g.Start("--enable-metrics").Get("/").Want(200)

	var held []net.Conn
	harness.Eventually(t, func() error {
		for range 10 {
			conn := dialPort(t, g.Tenant, harness.Request{}, g.HTTPPort)
			fmt.Fprint(conn, "GET / HTTP/1.1\r\n")
			held = append(held, conn)
		}
		if !strings.Contains(g.Stderr(), "metrics/report.lua") {
			return errors.New("NGINX has not dropped the timer that reports the metrics")
		}
		return nil
	})
	for _, conn := range held {
		conn.Close()
	}
	g.AwaitReady()
	g.Await(harness.Request{}, 200)
	awaitMetrics(t, g, g.Tenant, totals{"requests ingress=web status=200": 2})
}
