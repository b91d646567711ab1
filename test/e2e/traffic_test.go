package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestIPv6(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/net/if_inet6"); err != nil {
		t.Skip("this kernel has no IPv6")
	}
	const client = "2001:db8::7"
	g := harness.New(t).Start()
	g.Apply(
		harness.Ingress{}, harness.Service{IPv6: true},
		variantIngress("office", harness.Map{"allowlist-source-range": "2001:db8:0:1::/64"}),
	)
	g.Get("/").WantPod("app-1").WantSeen("app", "X-Real-IP", harness.ClientIP)
	for _, url := range []string{"http://{host}/", "https://{host}/"} {
		g.Do(harness.Request{URL: url, From: client}).WantPod("app-1").WantSeen("app", "X-Forwarded-For", client)
	}
	g.Do(harness.Request{URL: "http://office.{host}/", From: "2001:db8:0:1::7"}).Want(200)
	g.Do(harness.Request{URL: "http://office.{host}/", From: client}).Want(403)
	g.Get("http://office.{host}/").Want(403)
}

func TestAccessLogHasTheUsualFormat(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(harness.Ingress{})
	answer := g.Get("/logged?a=1", "Referer: https://from.test/", `User-Agent: say "hi"`, basicAuthHeader("ann:secret"))

	const seconds = `\d+\.\d{3}`
	want := fmt.Sprintf(`^192\.0\.2\.10 - ann \[\d\d/\w{3}/\d{4}(:\d\d){3} [+-]\d{4}\] "GET /logged\?a=1 HTTP/1\.1" 200 16 `+
		`"https://from\.test/" "say \\x22hi\\x22" \d+ %s \[%s-app-80\] \[\] %s:9000 16 %s 200 %s$`,
		seconds, g.Namespace, g.PodIP("app", "app-1"), seconds, answer.Hit("app").Header.Get("X-Request-ID"))
	if line := g.AwaitStdout("/logged"); !regexp.MustCompile(want).MatchString(line) {
		t.Errorf("the line is\n%s\nand should match\n%s", line, want)
	}
}

func TestAccessLogHasOneWholeLinePerRequest(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "4"})
	g.Put(harness.Ingress{})
	g.Start()
	load := g.Load(harness.Request{URL: "/counted/" + strings.Repeat("x", 300)})
	load.AwaitMore(300)
	sent := load.StopClean().Total
	g.Stop() // what is still buffered must come out now

	whole, ids := regexp.MustCompile(`^192\.0\.2\.10 .* "GET /counted/x{300} HTTP/1\.1" 200 .* ([0-9a-f]{32})\n$`), map[string]bool{}
	for line := range strings.Lines(g.Stdout()) {
		match := whole.FindStringSubmatch(line)
		if match == nil {
			t.Fatalf("standard output has the line %q", line)
		}
		ids[match[1]] = true
	}
	if len(ids) != sent {
		t.Errorf("%d requests left %d distinct ids in the log", sent, len(ids))
	}
}

func TestRoundRobinIsEvenAndRetriesOnAnotherPod(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(harness.Ingress{}, harness.Service{Pods: harness.Pods("app", 3)})
	conn, pods := g.Connect(harness.Request{}), map[string]int{}
	for range 30 {
		pods[conn.Get("/").Pod()]++
	}
	if pods["app-1"] != 10 || pods["app-2"] != 10 || pods["app-3"] != 10 {
		t.Errorf("one worker spread 30 requests as %v", pods)
	}

	g.Apply(harness.Service{Refusing: harness.Pods("closed", 2)})
	for range 12 {
		g.Get("/").WantPod("app-1")
	}
}

func TestRetryNeverReturnsToAPodThatItTried(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(
		harness.Ingress{Annotations: harness.Map{"proxy-next-upstream": "error timeout http_503", "proxy-next-upstream-tries": "2"}},
		harness.Service{Pods: []string{"sick", "well"}},
	)
	g.Configure(harness.Map{"worker-processes": "1"}).Start()

	// While a request waits on the sick pod, the others move the round robin on.
	g.Handle("sick", harness.Reply{Status: 503, Delay: 7 * time.Millisecond}.ServeHTTP)
	load := g.Load(harness.Request{})
	load.AwaitMore(300)
	if answered, tries := load.StopClean().Total, len(g.Hits()); tries == answered {
		t.Error("no request was retried")
	}
}

func TestUnreadyPodGetsNoMoreRequestsWhileOthersChange(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Start()
	g.Apply(harness.Ingress{}, harness.Service{Pods: []string{"steady", "leaving"}})
	load := g.Load(harness.Request{})
	for round := range 8 {
		g.Put(harness.Service{Pods: []string{"steady", "leaving", fmt.Sprint("early-", round)}})
	}
	for round := range 8 {
		g.Put(harness.Service{Name: "neighbour", Pods: harness.Pods("neighbour", round)})
		g.Apply(harness.Service{Pods: []string{"steady", fmt.Sprint("late-", round)}, Unready: []string{"leaving"}})
		if pods := podsAnswering(g.Tenant, 12, harness.Request{}); pods["leaving"] > 0 {
			t.Fatalf("in round %d the requests went to %v", round, pods)
		}
	}
	load.StopClean()
}
