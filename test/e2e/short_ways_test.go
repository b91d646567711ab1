package e2e

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var waysThroughNGINX = map[string]harness.Map{
	"entry": {}, "logged": {"limit-connections": "100"}, "lean": {"proxy-buffer-size": "16k"}, "profile": {"proxy-buffering": "on"},
}

// longLists returns more headers and more lengths of ranges than Lua goes through without a loop.
func longLists() (headers harness.Map, ranges string) {
	headers = harness.Map{}
	for i := range 12 {
		headers[fmt.Sprint("X-Added-", i)] = fmt.Sprint("value-", i)
		ranges += fmt.Sprintf("203.0.0.0/%d,", 12+i)
	}
	return headers, ranges + harness.ClientIP
}

// A request is served in the entry location, in a lean one or in that of its profile, and a raw
// snippet anywhere changes which. Its answer must not depend on that.
func TestEveryWayThroughNGINXGivesTheSameHeaders(t *testing.T) {
	t.Parallel()
	many, ranges := longLists()
	allowed := strings.Join(slices.Collect(maps.Keys(many)), ",")
	for name, snippet := range map[string]string{"no snippet": "", "a raw snippet": "map $host $unused { default 1; }"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t).Configure(harness.Map{"http-snippet": snippet, "global-allowed-response-headers": allowed})
			g.Put(harness.ConfigMap{Name: "many", Data: many})
			for way, annotations := range waysThroughNGINX {
				for kind, more := range map[string]harness.Map{"bare": {}, "added": {"custom-headers": "{ns}/many"}} {
					in := variantIngress(way+"-"+kind, harness.Map{"ssl-redirect": "false", "proxy-body-size": "1k", "whitelist-source-range": ranges})
					maps.Copy(in.Annotations, annotations)
					maps.Copy(in.Annotations, more)
					in.TLS = in.Name
					g.Put(in)
				}
			}
			g.Start()
			g.Handle("app", harness.Reply{Headers: []string{"X-Added-11: the backend's", "Strict-Transport-Security: the backend's"}}.ServeHTTP)
			for way := range waysThroughNGINX {
				for _, scheme := range []string{"http://", "https://"} {
					wantHeadersOnEveryAnswer(g, scheme+way+"-bare.{host}/", nil)
					wantHeadersOnEveryAnswer(g, scheme+way+"-added.{host}/", many)
				}
			}
		})
	}
}

func wantHeadersOnEveryAnswer(g *harness.Genkan, url string, added harness.Map) {
	upgrade := []string{"Upgrade: example"}
	for _, c := range []struct {
		status  int
		request harness.Request
	}{
		{200, harness.Request{URL: url}},
		{200, harness.Request{URL: url, Headers: upgrade}},
		{403, harness.Request{URL: url, From: "198.51.100.77"}},
		{403, harness.Request{URL: url, From: "198.51.100.77", Headers: upgrade}},
		{200, harness.Request{URL: url, Method: "POST", Stream: strings.NewReader("short")}},
		{413, harness.Request{URL: url, Method: "POST", Stream: strings.NewReader(strings.Repeat("x", 2000))}},
		{413, harness.Request{URL: url, Method: "POST", Stream: strings.NewReader(strings.Repeat("x", 2000)), Headers: upgrade}},
	} {
		want := harness.Map{"Strict-Transport-Security": "", "X-Added-0": "", "X-Added-11": ""}
		if c.status == 200 {
			want["Strict-Transport-Security"], want["X-Added-11"] = "the backend's", "the backend's"
		}
		if strings.HasPrefix(url, "https") {
			want["Strict-Transport-Security"] = "max-age=31536000; includeSubDomains"
		}
		maps.Copy(want, added)
		answer := g.Do(c.request).Want(c.status)
		for name, value := range want {
			answer.WantHeader(name, value)
		}
	}
}

// An upgrade leaves the entry location for a smaller buffer, after its filters have run there.
func TestUpgradeIsFilteredOnce(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
	g.Put(harness.Ingress{
		Paths: []string{"ImplementationSpecific /api/(.*) app"},
		Annotations: harness.Map{
			"rewrite-target": "/api/v2/$1", "configuration-snippet": `more_set_input_headers "Upgrade: over-$http_x_wanted";`,
		},
	})
	g.Start()
	answer := g.Get("/api/chat", "X-Wanted: example", "X-Request-ID: mine").Want(200)
	answer.WantSeen("app", "Upgrade", "over-example").WantSeen("app", "Connection", "upgrade").WantSeen("app", "X-Request-ID", "mine")
	if got := answer.Hit("app").RequestURI; got != "/api/v2/chat" {
		t.Errorf("the backend got %s", got)
	}
}

func TestBackendCannotRedirectToALeanLocation(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{Annotations: harness.Map{"proxy-buffer-size": "16k"}})
	g.Start()
	name := regexp.MustCompile(`@\.lean_\w+`).FindString(g.Conf())
	if name == "" {
		t.Fatal("there is no lean location to try")
	}
	g.Handle("app", func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Accel-Redirect", name) })
	if answer := g.Get("/").Want(404); len(answer.Hits) != 1 {
		t.Errorf("the backend was called %d times", len(answer.Hits))
	}
}

func TestClientChoosesAmongTLS13SuitesUnlessCiphersAreSet(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{TLS: "site"}, harness.Ingress{
		Name: "own", Hosts: []string{"own.{host}"}, TLS: "own", Annotations: harness.Map{"ssl-ciphers": aes256First},
	})
	g.Start()
	want := func(r harness.Request, is bool, suite uint16) {
		t.Helper()
		if got := g.Do(r).TLS.CipherSuite; (got == suite) != is {
			t.Errorf("%s chose %s", r.URL, tls.CipherSuiteName(got))
		}
	}
	// Go's client never puts this one first, and OpenSSL does.
	const servers = tls.TLS_AES_256_GCM_SHA384
	want(harness.Request{URL: "https://{host}/"}, false, servers)
	want(harness.Request{URL: "https://own.{host}/"}, true, servers)

	// Go's client has the same order as Genkan for TLS 1.2, and takes no other.
	address := fmt.Sprint("127.0.0.1:", g.HTTPSPort)
	out, _ := exec.CommandContext(t.Context(), "openssl", "s_client", "-tls1_2", "-cipher", aes256First, "-servername", g.Host, "-connect", address).CombinedOutput()
	if !strings.Contains(string(out), "Cipher is ECDHE-ECDSA-AES128-GCM-SHA256") {
		t.Errorf("TLS 1.2 did not follow the server's order:\n%s", out)
	}

	workers := g.Workers()
	g.Configure(harness.Map{"ssl-ciphers": aes256First}).AwaitReload(workers)
	want(harness.Request{URL: "https://{host}/"}, true, servers)
}
