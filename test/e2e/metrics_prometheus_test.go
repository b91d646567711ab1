package e2e

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// targetNamespace is the label that the Prometheus Operator adds, which pushes Genkan's own aside.
const targetNamespace = "of-the-target"

func readDeployed(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(harness.Root(), "deploy", name))
	harness.Check(t, err)
	return text
}

// startPrometheus runs a real one on the shipped rules, which here fire with no wait.
func startPrometheus(t *testing.T, g, other *harness.Genkan) prometheus.API {
	t.Helper()
	dir, address := t.TempDir(), fmt.Sprint("127.0.0.1:", harness.FreePort())
	rules := regexp.MustCompile(`(?m)^ +for: \w+\n`).ReplaceAll(readDeployed(t, "prometheus/alerts.yaml"), nil)
	config := fmt.Appendf(nil, `{global: {scrape_interval: 1s, evaluation_interval: 500ms}, rule_files: [rules.yaml],
  scrape_configs: [{job_name: genkan, static_configs: [{targets: ["127.0.0.1:%d", "127.0.0.1:%d"], labels: {namespace: %s}}]}]}`, g.HealthPort, other.HealthPort, targetNamespace)
	harness.Check(t, errors.Join(os.WriteFile(dir+"/rules.yaml", rules, 0o600), os.WriteFile(dir+"/config.yaml", config, 0o600)))
	server := exec.CommandContext(t.Context(), "prometheus", "--log.level=error", "--config.file="+dir+"/config.yaml",
		"--storage.tsdb.path="+dir+"/data", "--web.listen-address="+address)
	server.Stderr = t.Output()
	harness.Check(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // the test's context kills it
	client, err := api.NewClient(api.Config{Address: "http://" + address})
	harness.Check(t, err)
	return prometheus.NewAPI(client)
}

// dashboardQueries returns the queries of the panels and variables, as Grafana sends them with All chosen.
func dashboardQueries(t *testing.T) (queries []string) {
	t.Helper()
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query, AllValue string }
		}
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Check(t, json.Unmarshal(readDeployed(t, "grafana/dashboard.json"), &dashboard))
	values := []string{"$__rate_interval", "1m"}
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			values = append(values, "$"+variable.Name, variable.AllValue)
			queries = append(queries, regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).ReplaceAllString(variable.Query, `count by ($2) ($1) unless on ($2) vector(1)`))
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, target.Expr)
		}
	}
	for i, query := range queries {
		queries[i] = strings.NewReplacer(values...).Replace(query)
	}
	return queries
}

func wantResults(ctx context.Context, server prometheus.API, query string) error {
	result, _, err := server.Query(ctx, query, time.Time{})
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	samples, _ := result.(model.Vector)
	if !slices.ContainsFunc(samples, func(s *model.Sample) bool {
		return !math.IsNaN(float64(s.Value)) && s.Metric["namespace"] != targetNamespace
	}) {
		return fmt.Errorf("%s gives nothing to show: %v", query, result)
	}
	return nil
}

// alertSummaries returns every rule's name, with the summaries of its alerts. It fails until all have been evaluated.
func alertSummaries(ctx context.Context, server prometheus.API) (map[string]string, error) {
	result, err := server.Rules(ctx, nil)
	if err != nil || len(result.Groups) == 0 {
		return nil, errors.Join(errors.New("Prometheus lists no rules"), err)
	}
	summaries := map[string]string{}
	for _, rule := range result.Groups[0].Rules {
		alerting, _ := rule.(prometheus.AlertingRule)
		if alerting.Health != prometheus.RuleHealthGood {
			return nil, fmt.Errorf("%s is %s: %s", alerting.Name, alerting.Health, alerting.LastError)
		}
		summaries[alerting.Name] = ""
		for _, alert := range alerting.Alerts {
			summaries[alerting.Name] += string(alert.Annotations["summary"])
		}
	}
	return summaries, nil
}

func awaitAlerts(t *testing.T, server prometheus.API, n *harness.Tenant, want harness.Map, meanwhile func()) {
	t.Helper()
	harness.Eventually(t, func() error {
		meanwhile()
		summaries, err := alertSummaries(t.Context(), server)
		for name, text := range want {
			if !strings.Contains(summaries[name], n.Expand(text)) {
				err = errors.Join(err, fmt.Errorf("%s says %q, want %q", name, summaries[name], text))
			}
		}
		return err
	})
}

func TestDashboardAndAlertsOnPrometheus(t *testing.T) {
	t.Parallel()
	settings := harness.Map{
		"worker-processes": "1", "lua-shared-dicts": "small: 1M",
		"server-snippet": `location = /fill { content_by_lua_block { for i = 1, 2000 do ngx.shared.small:set(i, ("x"):rep(900)) end } }`,
	}
	g := harness.New(t).Configure(settings)
	g.Env = append(g.Env, "POD_NAME=genkan-0")
	g.Start("--enable-metrics")
	// This one counts no requests, and is there for the metrics of its watcher.
	split := harness.New(t).Configure(harness.Map{"worker-processes": "1"})
	split.TwoProcesses, split.Env = true, append(split.Env, "POD_NAME=genkan-1")
	split.Start()
	server, n := startPrometheus(t, g, split), g.NewTenant(t)
	certificate := func(life time.Duration) harness.Secret {
		return harness.Secret{Name: "tls", Cert: harness.CA.Sign("tls", func(c *x509.Certificate) {
			c.DNSNames, c.NotAfter = []string{"tls." + n.Host}, time.Now().Add(life)
		})}
	}
	n.Apply(harness.Ingress{Paths: []string{"Prefix / app", "Prefix /odd odd"}}, harness.Ingress{Name: "slow", Paths: []string{"Prefix /slow slow"}},
		certificate(90*24*time.Hour), harness.Ingress{Name: "tls", Hosts: []string{"tls.{host}"}, TLS: "tls"})
	harness.Eventually(t, func() error {
		n.Get("/").Want(200)
		return wantResults(t.Context(), server, "sum(rate(nginx_ingress_controller_requests[1m] offset 1s)) > 0")
	})
	summaries, err := alertSummaries(t.Context(), server)
	harness.Check(t, err)
	for name, summary := range summaries {
		if summary != "" {
			t.Errorf("%s fires while all is well: %s", name, summary)
		}
	}

	split.KillWatcher()
	n.Handle("slow", harness.Reply{Delay: 1100 * time.Millisecond}.ServeHTTP)
	n.Handle("odd", statusFromQuery)
	n.Apply(certificate(24*time.Hour), harness.Service{Name: "empty", Pods: []string{}},
		harness.Ingress{Name: "empty", Paths: []string{"Prefix /empty empty"}},
		harness.Ingress{Name: "broken", Paths: []string{"Prefix /broken app"}, Annotations: harness.Map{"whitelist-source-range": "nobody"}},
		harness.Route{Name: "broken", Hostnames: []string{"broken.{host}"}, Annotations: harness.Map{"whitelist-source-range": "nobody"}})
	n.Get("/fill").Want(200)
	g.AllowLog("no_such_directive")
	settings["http-snippet"] = "no_such_directive;"
	g.Configure(settings)
	faults := harness.Map{
		"GenkanReloadFailed": "configmap", "GenkanIngressRefused": "{ns}/broken", "GenkanIngressWithoutBackend": "{ns}/empty has a path with no-endpoint",
		"GenkanServerErrors": "Ingress {ns}/empty answers 100%", "GenkanSlowBackend": "{ns}/slow", "GenkanCertificateExpiring": "{ns}/tls",
		"GenkanSharedDictFull": "small in genkan-0", "GenkanMetricsOverflow": "fewer labels", "GenkanWatcherStale": "genkan-1 has not heard",
		"GenkanGatewayObjectRefused": "HTTPRoute {ns}/broken",
	}
	conn := n.Connect(harness.Request{})
	for status := 600; status < 720; status++ {
		conn.Get(fmt.Sprint("/odd?", status)).Want(status)
	}
	awaitAlerts(t, server, n, faults, func() {
		for range 12 {
			conn.Get("/empty").Want(503)
		}
		conn.Get("/slow").Want(200)
	})
	for _, query := range dashboardQueries(t) {
		harness.Eventually(t, func() error { return wantResults(t.Context(), server, query) })
	}

	// With its socket gone and its worker replaced, NGINX runs but cannot be reached.
	g.AllowLog("exited on signal 9|control.sock")
	harness.Check(t, os.Remove(filepath.Join(g.RuntimeDir, "control.sock")))
	harness.Check(t, syscall.Kill(g.Workers()[0], syscall.SIGKILL))
	faults["GenkanNGINXDown"] = "genkan-0"
	awaitAlerts(t, server, n, harness.Map{"GenkanNGINXDown": faults["GenkanNGINXDown"]}, func() {})
	if rules, fired := slices.Sorted(maps.Keys(summaries)), slices.Sorted(maps.Keys(faults)); !slices.Equal(rules, fired) {
		t.Errorf("the rules are %v, and this test fires %v", rules, fired)
	}
}
