package e2e

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	_ = coversKeyEffects(TestProcessKeys, processKeyEffects)
	_ = coversKeys(TestReusePort, "reuse-port")
	_ = coversKeyEffects(TestTuningKeys, []keyEffect{{settings: tuningKeys}})
)

// awaitEnded waits until workers have gone, and so have written all their logs.
func awaitEnded(t *testing.T, g *harness.Genkan, workers []int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if slices.ContainsFunc(g.Processes("nginx: worker"), func(pid int) bool { return slices.Contains(workers, pid) }) {
			return fmt.Errorf("one of the workers %v still runs", workers)
		}
		return nil
	})
}

func TestProcessKeys(t *testing.T) {
	t.Parallel()
	runKeyEffects(t, processKeyEffects)
}

var processKeyEffects = []keyEffect{
	{
		settings: harness.Map{"worker-processes": "3", "worker-cpu-affinity": "auto", "max-worker-open-files": "900", "max-worker-connections": "16"},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			harness.Eventually(t, func() error {
				workers := g.Workers()
				if len(workers) != 3 {
					return fmt.Errorf("the workers are %v", workers)
				}
				var cpus unix.CPUSet
				harness.Check(t, unix.SchedGetaffinity(workers[0], &cpus))
				proc, err := procfs.NewProc(workers[0])
				harness.Check(t, err)
				limits, err := proc.Limits()
				if err == nil && (cpus.Count() != 1 || limits.OpenFiles != 900) {
					return fmt.Errorf("a worker may use %d CPUs and %d files", cpus.Count(), limits.OpenFiles)
				}
				return err
			})
			g.AllowLog("16 worker_connections are not enough|could not create fake connection") // a timer needs one too
			for range 60 {
				fmt.Fprint(dialPort(t, n, harness.Request{}, g.HTTPPort), "GET / HTTP/1.1\r\n")
			}
			n.AwaitStderr("16 worker_connections are not enough")
		},
	},
	{
		settings: harness.Map{"worker-shutdown-timeout": "300ms"},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			holdRequest(t, n)
			workers := g.Workers()
			g.Configure(nil)
			awaitEnded(t, g, workers) // the default is longer than the harness's patience
		},
	},
	{
		settings: harness.Map{"enable-serial-reloads": "true"},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			held := holdRequest(t, n)
			g.Configure(harness.Map{"enable-serial-reloads": "true", "proxy-add-original-uri-header": "true"})
			n.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Hit("app").Header.Get("X-Original-URI") != "" })

			g.Configure(harness.Map{"enable-serial-reloads": "true"})
			n.Apply(variantIngress("new", nil))
			n.Get("http://new.{host}/").WantSeen("app", "X-Original-URI", "/") // routes do not wait, and the reload does
			held.Close()
			n.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Hit("app").Header.Get("X-Original-URI") == "" })
		},
	},
}

func TestReusePort(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	wantSockets := func(want int) {
		t.Helper()
		const listening = 10
		proc, err := procfs.NewDefaultFS()
		harness.Check(t, err)
		harness.Eventually(t, func() error { // the kernel's list can repeat or skip entries while other tests connect
			sockets, err := proc.NetTCP() //nolint:staticcheck // deprecated for being slow with many sockets, and there are few
			count := 0
			for _, socket := range sockets {
				if socket.St == listening && socket.LocalPort == uint64(g.HTTPPort) && socket.LocalAddr.Equal(net.IPv4zero) {
					count++
				}
			}
			if err == nil && count != want {
				return fmt.Errorf("%d sockets listen on the HTTP port, want %d", count, want)
			}
			return err
		})
	}
	g.Configure(harness.Map{"worker-processes": "3"}).Start()
	wantSockets(3)
	g.NoReload(func() { g.Configure(harness.Map{"worker-processes": "3", "reuse-port": "false"}).Sync() })
	g.Stop()
	g.Start()
	wantSockets(1)
}

// tuningKeys have no effect that traffic shows for certain.
var tuningKeys = harness.Map{
	"map-hash-bucket-size": "128", "variables-hash-bucket-size": "512", "variables-hash-max-size": "4096",
	"proxy-headers-hash-bucket-size": "128", "proxy-headers-hash-max-size": "1024",
	"enable-multi-accept": "false", "enable-aio-write": "true", "proxy-busy-buffers-size": "16k",
	"gzip-level": "6", "brotli-level": "9", "ssl-session-cache-size": "20m", "ssl-early-data": "true",
	"proxy-stream-next-upstream-timeout": "10s",
}

var updateTuning = flag.Bool("update", false, "rewrite testdata/tuning.golden")

// The golden file holds the lines that the keys add to, and take from, a configuration that NGINX runs.
func TestTuningKeys(t *testing.T) {
	t.Parallel()
	settings := harness.Map{"use-gzip": "true", "enable-brotli": "true", "proxy-buffering": "on"}
	g := harness.New(t).Configure(settings)
	g.Put(harness.Ingress{}, tcpPods("a"), harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(harness.FreePort()): "{ns}/db:80"}})
	g.Start("--tcp-services-configmap={ns}/tcp")
	before := directives(g.Conf())
	maps.Copy(settings, tuningKeys)
	g.Configure(settings).Sync()
	g.Get("/").Want(200)
	after := directives(g.Conf())

	var got strings.Builder
	writeMissing(&got, "-", before, after)
	writeMissing(&got, "+", after, before)
	const golden = "testdata/tuning.golden"
	if *updateTuning {
		harness.Check(t, os.WriteFile(golden, []byte(got.String()), 0o644))
	}
	want, err := os.ReadFile(golden)
	harness.Check(t, err)
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("if this is meant, run the test with -update:\n%s", diff)
	}
}

// directives lists the distinct lines of a configuration that are simple directives, in order.
func directives(conf string) (lines []string) {
	for line := range strings.Lines(conf) {
		// A retry's error_page names its own profile, whose digest changes with any key.
		if line = strings.TrimSpace(line); strings.HasSuffix(line, ";") && !strings.HasPrefix(line, "error_page 500 = @") {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func writeMissing(to io.Writer, sign string, lines, others []string) {
	for _, line := range lines {
		if !slices.Contains(others, line) {
			fmt.Fprintln(to, sign, line)
		}
	}
}

// Without reuseport, a socket on one address cannot open beside the old one on all.
func TestBindAddressWaitsForTheNextStartWhereItMust(t *testing.T) {
	t.Parallel()
	g, port := harness.New(t), harness.FreePort()
	g.Put(tcpPods("a"), harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(port): "{ns}/db:80"}})
	g.Start("--tcp-services-configmap={ns}/tcp")
	g.Configure(harness.Map{"bind-address": harness.ProxyIP, "proxy-add-original-uri-header": "true"}).Apply(harness.Ingress{})
	g.Get("/").WantSeen("app", "X-Original-URI", "/")
	g.AwaitStderr("bind-address", "next start")

	g.Stop()
	g.Start("--tcp-services-configmap={ns}/tcp")
	wantPodsOnPort(t, g.Tenant, port, "a")
	if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
		conn.Close()
		t.Error("after the restart, the port is still open on loopback")
	}
}
