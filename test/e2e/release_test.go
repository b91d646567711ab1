package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
	"github.com/genkan-ingress/genkan/test/e2e/released"
)

const releaseDir = "testdata/format-1/"

// Of these fields only the type is kept: they hold sentences, or differ from run to run.
var unstableFields = strings.Fields("assumptions[] capacity detail errors file free generation message notAfter notes[] serial text warnings why")

// jsonFacts gives a line for each field of a JSON value, with its path, its type and its value.
func jsonFacts(path string, content any) (facts []string) {
	switch content := content.(type) {
	case map[string]any:
		// A list's elements are told apart by name, so that one cannot stand in for another.
		if before, inList := strings.CutSuffix(path, "[]"); inList {
			var names []string
			for _, key := range []string{"name", "host", "path", "filter"} {
				if name, is := content[key].(string); is {
					names = append(names, name)
				}
			}
			path = before + "[" + strings.Join(names, " ") + "]"
		}
		for key, field := range content {
			facts = append(facts, jsonFacts(path+"."+key, field)...)
		}
		return facts
	case []any:
		for _, element := range content {
			facts = append(facts, jsonFacts(path+"[]", element)...)
		}
		return append(facts, path+" is a list")
	}
	if slices.Contains(unstableFields, path[strings.LastIndex(path, ".")+1:]) {
		return []string{fmt.Sprintf("%s is a %T", path, content)}
	}
	return []string{fmt.Sprintf("%s = %#v", path, content)}
}

// What the commands print is in types of internal/inspect, internal/check and internal/diagnostic, so the model
// can change without it. Only /configuration/backends shows types of the model: Backend and Endpoint.
func TestReleasedJSONRemains(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{
		"allow-snippet-annotations": "true", "annotations-risk-level": "Critical", "global-allowed-response-headers": "X-Shop",
		"global-rate-limit-redis-url": "redis://127.0.0.1:1", "block-user-agents": "robot", "add-headers": "shop/headers", "proxy-set-headers": "shop/headers",
		"host-ownership": "true",
	})
	g.NamedTenant(t, "shop").Put(harness.Secret{Name: "tls", Cert: harness.CA.Issue("shop", "shop.test", "client.test"), CA: harness.CA})
	input, err := os.ReadFile(releaseDir + "input.yaml")
	harness.Check(t, errors.Join(err, os.WriteFile(filepath.Join(g.Manifests, "input.yaml"), input, 0o644)))
	harness.DNS.Set("released.example.com", netip.MustParseAddr("192.0.2.5"))
	g.Start("--enable-ssl-passthrough")

	var facts []string
	note := func(source string, text []byte) {
		var content any
		if err := json.Unmarshal(text, &content); err != nil {
			t.Fatalf("%s: %v in: %s", source, err, text)
		}
		facts = append(facts, jsonFacts(source+": ", content)...)
	}
	run := func(line string, more ...string) {
		command := exec.CommandContext(t.Context(), harness.Binary(), slices.Concat(strings.Fields(line), more, []string{"-o", "json"})...)
		command.Stderr = t.Output()
		text, _ := command.Output() // the status is a fact too
		facts = append(facts, fmt.Sprintf("%s: exits with %d", line, command.ProcessState.ExitCode()))
		note(line, text)
	}
	run("check", g.Manifests, "--configmap="+harness.Home+"/"+g.Class, "--enable-ssl-passthrough")
	for _, line := range []string{
		"routes", "backends", "certs", "conf",
		"explain shop.test", "explain https://shop.test/cart/pay", "explain https://shop.test/cart", "explain https://shop.test/ -H X-Next:yes",
		"explain https://shop.test/idle", "explain https://shop.test/outside", "explain https://shop.test/dir", "explain shop.test -H User-Agent:robot",
		"explain regex.test/api/a?b", "explain filters.test", "explain sticky.test", "explain basic.test", "explain https://client.test",
		"explain fastcgi.test", "explain moved.test", "explain answered.test", "explain raw.test", "explain raw.test/native",
		"explain https://passed.test", "explain broken.test", "explain unknown.test/healthz",
	} {
		run(line, "--runtime-dir="+g.RuntimeDir)
	}
	run("explain https://shop.test/cart/offline", "--manifests="+g.Manifests)
	for _, path := range []string{"/configuration/backends", "/configuration/backends?name=shop/next:80", "/status", "/dicts"} {
		_, body := g.Control(http.MethodGet, path, "")
		note("GET "+path, []byte(body))
	}
	// Check may find differences from ingress-nginx that the release overlooked. Such an Ingress is served all the same.
	for _, fact := range facts {
		facts = append(facts, strings.Replace(fact, `.verdict = "differs"`, `.verdict = "works"`, 1))
	}
	released.Keep(t, releaseDir+"json.txt", facts)
}

func TestReleasedMetricsRemain(t *testing.T) {
	t.Parallel()
	w := &webhook{Genkan: harness.NewInCluster(t), address: fmt.Sprint(harness.ProxyIP, ":", harness.FreePort()), dir: harness.TempDir(t)}
	g, n := w.Genkan, w.NewTenant(t)
	broken := harness.Ingress{Name: "broken", Hosts: []string{"broken.{host}"}, Annotations: harness.Map{"whitelist-source-range": "nobody"}}
	n.Put(harness.Ingress{TLS: "tls"}, broken)
	w.issue(t, "webhook")
	g.Start("--enable-metrics", "--validating-webhook="+w.address, "--validating-webhook-certificate="+w.dir+"/cert", "--validating-webhook-key="+w.dir+"/key")
	w.register(t, n.Namespace)
	broken.Name, broken.Hosts = "refused", []string{"refused.{host}"}
	harness.Eventually(t, func() error {
		if _, err := dryRun(t, n, broken); err == nil {
			return errors.New("the API server does not ask the webhook yet")
		}
		return nil
	})
	n.Apply(harness.Ingress{Name: "good", Hosts: []string{"good.{host}"}})
	n.Get("https://{host}/").Want(200)
	awaitMetrics(t, g, n, totals{"requests namespace={ns}": 1, "leader_election_status": 1, "check_success namespace={ns} ingress=good": 1})

	_, page := g.Health("/metrics")
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewBufferString(page))
	harness.Check(t, err)
	var facts []string
	for name, family := range families {
		if strings.HasPrefix(name, "go_") && name != "go_goroutines" { // the others come and go with Go's versions
			continue
		}
		for _, metric := range family.GetMetric() {
			fact := name + " is a " + strings.ToLower(family.GetType().String())
			// A further label would break a query that matches this metric with another, so the set must be the same.
			var labels []string
			for _, pair := range metric.GetLabel() {
				labels = append(labels, pair.GetName())
			}
			fact += fmt.Sprint(" with the labels ", slices.Sorted(slices.Values(labels)))
			var bounds []float64
			for _, bucket := range metric.GetHistogram().GetBucket() {
				bounds = append(bounds, bucket.GetUpperBound())
			}
			if bounds != nil {
				fact += fmt.Sprint(" and the buckets ", bounds)
			}
			facts = append(facts, fact)
		}
	}
	released.Keep(t, releaseDir+"metrics.txt", facts)
}
