package e2e

import (
	"crypto/x509"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	_ = coversAnnotations(TestSharedLimitHoldsAcrossReplicas, "genkan.io/global-rate-limit", "genkan.io/global-rate-limit-window",
		"genkan.io/global-rate-limit-key", "genkan.io/global-rate-limit-ignored-cidrs",
		"global-rate-limit", "global-rate-limit-window", "global-rate-limit-key", "global-rate-limit-ignored-cidrs")
	_ = coversAnnotations(TestSharedLimitWithoutItsStore, "genkan.io/global-rate-limit-on-failure")
	_ = coversKeys(TestSharedLimitWithoutItsStore, "global-rate-limit-redis-url", "global-rate-limit-timeout", "global-rate-limit-status-code")
)

// hourlyLimit is an Ingress on NAME.{host} that admits this many requests an hour.
func hourlyLimit(name string, requests int, more harness.Map) harness.Ingress {
	all := harness.Map{"genkan.io/global-rate-limit": strconv.Itoa(requests), "genkan.io/global-rate-limit-window": "1h"}
	maps.Copy(all, more)
	return variantIngress(name, all)
}

func TestSharedLimitHoldsAcrossReplicas(t *testing.T) {
	t.Parallel()
	redis := harness.NewRedis(t, "--requirepass", "sesame").Start()
	first := harness.New(t).Configure(harness.Map{
		"global-rate-limit-redis-url": redis.URL, "global-rate-limit-timeout": "20s", "worker-processes": "2",
	})
	first.Put(
		hourlyLimit("five", 5, nil), hourlyLimit("busy", 25, nil),
		hourlyLimit("keyed", 2, harness.Map{"genkan.io/global-rate-limit-key": "$http_x_api_key"}),
		hourlyLimit("spared", 1, harness.Map{"genkan.io/global-rate-limit-ignored-cidrs": "198.51.100.0/24"}),
		hourlyLimit("brief", 1, harness.Map{"genkan.io/global-rate-limit-window": "200ms"}),
		variantIngress("old", harness.Map{
			"global-rate-limit": "3", "global-rate-limit-window": "1h",
			"global-rate-limit-key": "everyone", "global-rate-limit-ignored-cidrs": "198.51.100.7",
		}))
	replicas := []*harness.Genkan{first, first.Replica()}
	for _, g := range replicas {
		g.Env = []string{"GENKAN_REDIS_PASSWORD=sesame"}
		g.Start()
	}

	const tries = 8
	for _, c := range []struct {
		host     string
		request  harness.Request
		admitted int
	}{
		{"five", harness.Request{}, 5},
		{"five", harness.Request{From: "192.0.2.11"}, 5},
		{"keyed", harness.Request{Headers: []string{"X-API-Key: a"}}, 2},
		{"keyed", harness.Request{Headers: []string{"X-API-Key: a"}, From: "192.0.2.11"}, 0},
		{"keyed", harness.Request{Headers: []string{"X-API-Key: b"}}, 2},
		{"spared", harness.Request{}, 1},
		{"spared", harness.Request{From: "198.51.100.7"}, tries},
		{"old", harness.Request{}, 3},
		{"old", harness.Request{From: "192.0.2.11"}, 0},
		{"old", harness.Request{From: "198.51.100.7"}, tries},
	} {
		c.request.URL = "http://" + c.host + ".{host}/"
		statuses := map[int]int{}
		for i := range tries {
			statuses[replicas[i%2].Do(c.request).StatusCode]++
		}
		if statuses[200] != c.admitted || statuses[429] != tries-c.admitted {
			t.Errorf("%s from %q with %v: the statuses were %v, want %d times 200 and otherwise 429", c.host, c.request.From, c.request.Headers, statuses, c.admitted)
		}
	}
	if wait, _ := strconv.Atoi(first.Get("http://five.{host}/").Header.Get("Retry-After")); wait < 3000 || wait > 3600 {
		t.Errorf("Retry-After is %d, want most of an hour", wait)
	}

	busy := harness.Request{URL: "http://busy.{host}/"}
	loads := []*harness.Load{replicas[0].Load(busy), replicas[1].Load(busy)}
	admitted := 0
	for _, load := range loads {
		load.AwaitMore(40)
		admitted += load.Stop().Pods["app-1"]
	}
	if admitted != 25 {
		t.Errorf("%d concurrent requests got through, want 25", admitted)
	}

	for _, status := range []int{429, 200} {
		first.Await(harness.Request{URL: "http://brief.{host}/"}, status)
	}
}

func TestSharedLimitWithoutItsStore(t *testing.T) {
	t.Parallel()
	open, closed := harness.Request{URL: "http://open.{host}/"}, harness.Request{URL: "http://closed.{host}/"}
	g := harness.New(t).Configure(harness.Map{})
	g.Put(hourlyLimit("open", 1, nil), hourlyLimit("closed", 1_000_000, harness.Map{"genkan.io/global-rate-limit-on-failure": "closed"}))
	g.Start()
	wantDown := func(from string) {
		t.Helper()
		for range 3 {
			g.Do(harness.Request{URL: open.URL, From: from}).Want(200)
			g.Do(closed).Want(503)
		}
	}
	g.AwaitStderr("set global-rate-limit-redis-url", "Nothing is limited")
	wantDown(harness.ClientIP)

	redis := harness.NewRedis(t)
	g.NoReload(func() {
		g.Configure(harness.Map{
			"global-rate-limit-redis-url": redis.URL, "global-rate-limit-timeout": "300ms", "global-rate-limit-status-code": "420",
		}).Sync()
	})
	wantDown(harness.ClientIP)
	g.AwaitStderr("the store of global rate limits is down")
	redis.Start()
	g.Await(open, 420)
	g.Await(closed, 200)
	g.AwaitStderr("the store of global rate limits is back")

	redis.Signal(syscall.SIGSTOP)
	wantDown("192.0.2.11") // only the timeout ends these requests
	redis.Stop()
	redis.Start()
	g.Await(closed, 200)
	if strings.Contains(g.Stderr(), "redis: 20") {
		t.Error("the Redis client writes its own lines into the log")
	}
}

func TestSharedLimitOverTLS(t *testing.T) {
	t.Parallel()
	dir, port := harness.TempDir(t), strconv.Itoa(harness.FreePort())
	file := func(name, text string) string {
		harness.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	store := harness.CA.Sign("redis", func(c *x509.Certificate) { c.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)} })
	harness.NewRedis(t, "--tls-port", port, "--tls-auth-clients", "no",
		"--tls-cert-file", file("tls.crt", store.CertPEM()), "--tls-key-file", file("tls.key", store.KeyPEM())).Start()

	trusting := harness.New(t).Configure(harness.Map{"global-rate-limit-redis-url": "rediss://127.0.0.1:" + port, "global-rate-limit-timeout": "20s"})
	trusting.Put(hourlyLimit("one", 1, harness.Map{"genkan.io/global-rate-limit-on-failure": "closed"}))
	doubting := trusting.Replica()
	trusting.Env = []string{"SSL_CERT_FILE=" + file("ca.crt", harness.CA.CertPEM())}
	request := harness.Request{URL: "http://one.{host}/"}

	doubting.Start().Do(request).Want(503)
	doubting.AwaitStderr("the store of global rate limits is down", "unknown authority")
	trusting.Start().Do(request).Want(200)
	trusting.Do(request).Want(429)
}
