package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const weightedRules = `
- matches: [{path: {value: /shop}}]
  backendRefs: [{name: app, port: 80}]
- matches: [{path: {value: /shop}, method: POST, headers: [{name: X-Beta, value: "<b>yes"}]}]
  backendRefs: [{name: app, port: 80, weight: 3}, {name: gone, port: 80, weight: 1}]`

// wantLines checks that each pattern matches within a line. A space stands for any number of them.
func wantLines(t *testing.T, n *harness.Tenant, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(strings.ReplaceAll(n.Expand(pattern), " ", " +")).MatchString(text) {
			t.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}

func runGenkan(t *testing.T, args ...string) string {
	t.Helper()
	text, _ := exec.CommandContext(t.Context(), harness.Binary(), args...).CombinedOutput()
	return string(text)
}

func TestRoutesInCommandsLogsTracesAndMetrics(t *testing.T) {
	t.Parallel()
	collector, statusPort := harness.NewCollector(t).Start(), harness.FreePort()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil).Configure(tracingSettings(collector, harness.Map{
		"enable-opentelemetry": "true", "log-format-upstream": "served $genkan_route_kind $namespace/$ingress_name $service_name $location_path [$server_name]",
	}))
	g.Start("--enable-metrics", "--metrics-per-undefined-host", fmt.Sprint("--status-port=", statusPort))
	n := g.NewTenant(t)
	n.Apply(
		harness.Route{Rules: weightedRules}, harness.Ingress{Hosts: []string{"old.{host}"}},
		harness.Route{Name: "broken", Hostnames: []string{"broken.{host}"}, Annotations: harness.Map{"whitelist-source-range": "office"}},
		harness.Gateway{Name: "own", Dedicated: true, Listeners: "[{name: web, port: 8080, protocol: HTTP}, {name: db, port: 5432, protocol: TCP}]"},
		harness.Route{Name: "inner", Parents: "[{name: own}]", Hostnames: []string{"inner.test"}},
		harness.Route{Kind: "TCPRoute", Name: "db", Parents: "[{name: own}]"},
	)
	n.GatewayPort("own", 8080)
	n.AwaitStatus(harness.Route{Kind: "TCPRoute", Name: "db"}, "own/Accepted=True")
	trace := traceContextOf(n.Get("/shop").Hit("app")).trace
	n.Get("https://{host}/shop").Want(200)
	n.Get("http://old.{host}/").Want(200)

	t.Run("logs and traces", func(t *testing.T) {
		n.AwaitStdout("served HTTPRoute {ns}/web app /shop [{host}]")
		n.AwaitStdout("served Ingress {ns}/web app / [old.{host}]")
		span := collector.Await(t, trace)
		if got := span.Values; span.Name != "GET /shop" || got["genkan.route"] != "web" || got["genkan.route_kind"] != "HTTPRoute" || got["genkan.ingress"] != "" {
			t.Errorf("the span %s has %v", span.Name, got)
		}
	})

	t.Run("metrics", func(t *testing.T) {
		last := awaitMetrics(t, g, n, totals{
			"requests namespace={ns} ingress=web kind=HTTPRoute host={host} service=app path=/shop status=200": 2,
			"request_duration_seconds namespace={ns} kind=HTTPRoute":                                           2,
			"requests namespace={ns} ingress=web host=old.{host}":                                              1,
			"ssl_certificate_info host={host} secret_name=gateway-tls":                                         1,
			"orphan_ingress namespace={ns} ingress=web kind=HTTPRoute type=no-service":                         1,
			"orphan_ingress namespace={ns} ingress=db kind=TCPRoute":                                           0,
			"genkan_gateway_api_objects kind=TCPRoute":                                                         1,
			"genkan_gateway_api_objects_refused kind=HTTPRoute":                                                1,
			"genkan_gateway_api_object_refused kind=HTTPRoute namespace={ns} name=broken reason=BadValue":      1,
			"genkan_ingresses_refused":                                                                         0, "genkan_ingress_refused": noSeries, "genkan_metric_overflow_requests_total": 0,
		})
		if kind, has := labelsOf(last.find(n.Expand("requests host=old.{host}"))[0])["kind"]; has {
			t.Errorf("the series of an Ingress has the label kind=%q", kind)
		}
	})

	t.Run("commands", func(t *testing.T) {
		dir := "--runtime-dir=" + g.RuntimeDir
		wantLines(t, n, runGenkan(t, "routes", dir),
			"HOST PATH MATCH NAME BACKEND CERTIFICATE FILTERS KIND GATEWAY CONDITIONS",
			`{host} /shop prefix {ns}/web {ns}/app:80=75% {ns}/gateway-tls \S+ HTTPRoute {ns}/gateway:443 method POST, header x-beta is "<b>yes"`,
			`broken.{host} / prefix {ns}/broken \(closed: 503\)`, "old.{host} / prefix {ns}/web .* Ingress - -", "_ - connection {ns}/db {ns}/app:80 - - TCPRoute {ns}/own:5432")
		wantLines(t, n, runGenkan(t, "explain", dir, n.Host+"/shop", "-X", "POST", "-H", "X-Beta: <b>yes"),
			"Listener http of Gateway {ns}/gateway", `of HTTPRoute {ns}/web, spec.rules\[1\]`, "Weight 25% to no valid backend")
		wantLines(t, n, runGenkan(t, "explain", dir, "inner.test:8080", "--gateway", n.Namespace+"/own"),
			"Listener web of Gateway {ns}/own: HTTP on port 8080 of its own address", "Backend {ns}/app:80")
		wantLines(t, n, runGenkan(t, "explain", dir, "inner.test"), "Answer 404")
	})

	t.Run("status page", func(t *testing.T) {
		text := func(path string) string {
			response, err := http.Get(fmt.Sprint("http://localhost:", statusPort, n.Expand(path)))
			harness.Check(t, err)
			defer response.Body.Close()
			page, err := io.ReadAll(response.Body)
			harness.Check(t, err)
			return string(page)
		}
		wantLines(t, n, text("/?q={ns}"), "on port 443 of the shared address", "on port 5432 of Gateway {ns}/own", "HTTPRoute {ns}/web", "TCPRoute {ns}/db",
			">75%<", "header x-beta is &#34;&lt;b&gt;yes", `url=tcp%3A%2F%2Funknown.invalid%3A5432&amp;gateway={ns}%2Fown`)
		wantLines(t, n, text("/ports?q=5432"), "5432/tcp", "TCPRoute {ns}/db", "Gateway {ns}/own", "{ns}/app:80", "1 serving")
		wantLines(t, n, text("/explain?url=tcp://db:5432&gateway={ns}/own"), "db of Gateway {ns}/own", "TCPRoute {ns}/db", "{ns}/app:80")
		wantLines(t, n, text("/diagnostics?q=office"), "HTTPRoute {ns}/broken")
	})

	t.Run("check", func(t *testing.T) { checkRoutesOfACluster(t, g, n) })
}

func checkRoutesOfACluster(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	n.Put(harness.Gateway{Name: "theirs", Class: "foreign"})
	api := harness.Cluster(t)
	ingresses := harness.Allow("networking.k8s.io", "list", "ingresses ingressclasses")
	for user, c := range map[string]struct{ resources, verdicts, says string }{
		"route-auditor": {"*", "gateway:works own:works theirs:skipped broken:refused inner:works web:incomplete db:works ", "whitelist-source-range"},
		"route-blind":   {"none", "", "You may not list these kinds, so the check goes without them: GatewayClass, Gateway"},
	} {
		kubeconfig, err := api.AddUser(user)
		harness.Check(t, errors.Join(err, api.Grant(user, "", ingresses, harness.Allow("", "list", "services configmaps"), harness.Allow("gateway.networking.k8s.io", "list", c.resources))))
		harness.Eventually(t, func() error { // a grant takes a moment
			output := runGenkan(t, "check", "-o", "json", "--kubeconfig", kubeconfig, "-n", n.Namespace, "--nginx", "off",
				"--gateway-controller-name", g.GatewayController, "--controller-class", g.Controller)
			var report check.Report
			err := json.NewDecoder(strings.NewReader(output)).Decode(&report)
			verdicts := ""
			for _, object := range report.GatewayAPI {
				verdicts += fmt.Sprint(object.Name, ":", object.Verdict, " ")
			}
			if err != nil || len(report.Ingresses) != 1 || verdicts != c.verdicts || !strings.Contains(output, c.says) {
				return fmt.Errorf("%s: got %q, want %q and %q, in:\n%s", user, verdicts, c.verdicts, c.says, output)
			}
			return nil
		})
	}
}

func TestAdmissionOfRoutes(t *testing.T) {
	t.Parallel()
	w := &webhook{Genkan: harness.NewInCluster(t).WithGateways()}
	home, other := w.NewTenant(t), w.NewTenant(t)
	broken, spare := harness.Map{"whitelist-source-range": "10.0.0.0/33"}, []string{"spare.{host}"}
	stuck := harness.Route{Name: "stuck", Hostnames: []string{"stuck.{host}"}, Annotations: broken}
	home.Put(harness.Route{}, stuck, harness.Ingress{Hosts: []string{"old.{host}"}}, harness.Gateway{Name: "theirs", Class: "foreign"})
	other.Put(harness.Ingress{Hosts: []string{"taken." + home.Host}})
	w.start(t)
	w.register(t, home.Namespace)
	harness.Eventually(t, func() error {
		if _, err := dryRun(t, home, harness.Route{Name: "probe", Annotations: broken}); err == nil {
			return errors.New("the webhook does not refuse a broken route yet")
		}
		return nil
	})
	for name, c := range map[string]struct {
		route            harness.Resource
		refusal, warning string
	}{
		"sound":                       {route: harness.Route{Name: "new", Hostnames: spare}},
		"a broken guard":              {route: harness.Route{Kind: "GRPCRoute", Hostnames: spare, Annotations: broken}, refusal: "GRPCRoute {ns}/web: whitelist-source-range"},
		"an edit that breaks it":      {route: harness.Route{Annotations: broken}, refusal: "whitelist-source-range"},
		"a bad regex":                 {route: harness.Route{Rules: `[{matches: [{path: {type: RegularExpression, value: "/("}}]}]`}, refusal: "is not a regex"},
		"another namespace's Ingress": {route: harness.Route{Name: "new", Hostnames: []string{"taken.{host}"}}, refusal: other.Namespace + "/web"},
		"its own namespace's Ingress": {route: harness.Route{Name: "new", Hostnames: []string{"old.{host}"}}, warning: "Ingress {ns}/web"},
		"shadowed":                    {route: harness.Route{Name: "new"}, warning: "HTTPRoute {ns}/web"},
		"a missing Service":           {route: harness.Route{Rules: "[{backendRefs: [{name: later, port: 80}]}]"}, warning: "{ns}/later"},
		"another controller's":        {route: harness.Route{Name: "new", Parents: "[{name: theirs}]", Annotations: broken}},
		"a Gateway with a bad port":   {route: harness.Gateway{Name: "new", Listeners: "[{name: high, port: 8080, protocol: HTTP}]"}, warning: "genkan-dedicated"},
		"broken and unchanged":        {route: stuck},
	} {
		warnings, err := dryRun(t, home, c.route)
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), home.Expand(c.refusal)) {
			t.Errorf("%s: the answer is %v, want %q", name, err, c.refusal)
		}
		if err == nil && ((warnings == "") != (c.warning == "") || !strings.Contains(warnings, home.Expand(c.warning))) {
			t.Errorf("%s: the warnings are %q, want %q", name, warnings, c.warning)
		}
	}
}

func routeYAML(name, service string) string {
	return fmt.Sprintf(`---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: %s, namespace: {ns}}
spec:
  parentRefs: [{name: gateway}]
  hostnames: [%[1]s.{host}]
  rules: [{backendRefs: [{name: %s, port: 80}]}]
`, name, service)
}

func TestInvalidRouteInAFolder(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Service{}, harness.Service{Name: "other"}, harness.Gateway{})
	invalid := func(route string) string { return strings.Replace(route, "port: 80", "port: 0", 1) }
	get := func(name string) *harness.Response { return g.Get("http://" + name + ".{host}/") }
	g.AllowLog("backendRefs")

	// The route may be another controller's, and the Ingress was served before Genkan read routes.
	saveManifest(t, g, "mixed.yaml", ingressYAML("first", "app")+invalid(routeYAML("foreign", "app"))+routeYAML("beside", "app"))
	saveManifest(t, g, "site.yaml", routeYAML("site", "app")+"---\n"+ingressYAML("last", "app"))
	g.Start()
	g.AwaitStderr("mixed.yaml:", "HTTPRoute {ns}/foreign: spec.rules[0].backendRefs[0].port: 0 must be greater")
	get("first").WantPod("app-1")
	get("beside").Want(404)
	saveManifest(t, g, "mixed.yaml", ingressYAML("second", "app")+invalid(routeYAML("foreign", "app")))
	g.Await(harness.Request{URL: "http://second.{host}/"}, 200)
	g.Await(harness.Request{URL: "http://first.{host}/"}, 404)

	// A route that breaks may be where a save has stopped, so nothing of its file is lost.
	saveManifest(t, g, "site.yaml", invalid(routeYAML("site", "other")))
	g.AwaitStderr("site.yaml:8: HTTPRoute {ns}/site")
	g.Sync()
	get("site").WantPod("app-1")
	get("last").WantPod("app-1")
	saveManifest(t, g, "site.yaml", routeYAML("site", "other"))
	g.Await(harness.Request{URL: "http://last.{host}/"}, 404)
	g.AwaitThat(harness.Request{URL: "http://site.{host}/"}, func(r *harness.Response) bool { return r.Pod() == "other-1" })
}
