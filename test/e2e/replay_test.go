package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/internal/replay"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const jsonLogFormat = `{"time": "$time_iso8601", "client": "$remote_addr", "user": "$remote_user", "request": {"method": "$request_method", ` +
	`"url": "$scheme://$host$request_uri", "bytes": $request_length, "beta": "$http_x_beta"}, "status": $status, "location": "$sent_http_location", ` +
	`"upstream": ["$proxy_upstream_name", "$proxy_alternative_upstream_name", "$upstream_status"]}`

// loggedRequest is real traffic, and what replay must make of its line. A reason is for the default format unless it ends in "!".
type loggedRequest struct {
	harness.Request
	status int
	// unjudged is the reason while nothing has changed, and edited the new backend or status after the edit.
	unjudged, edited string
}

func replayedObjects(edited bool) []harness.Resource {
	pick := func(before, after string) string {
		if edited {
			return after
		}
		return before
	}
	on := func(name string, annotations harness.Map, paths ...string) harness.Ingress {
		return harness.Ingress{Name: name, Annotations: annotations, Paths: paths}
	}
	return []harness.Resource{
		on("web", nil, "Prefix / app", pick("Prefix /unused api", "Prefix /cart api"), "Prefix /flaky flaky", "Prefix /idle idle", "Prefix /download download"),
		on("admin", harness.Map{"allowlist-source-range": pick("192.0.2.0/24", "198.51.100.0/24")}, "Prefix /admin admin"),
		on("old", harness.Map{"permanent-redirect": "https://new.test/", "permanent-redirect-code": pick("301", "308")}, "Prefix /old old"),
		on("shop", nil, "Prefix /shop shop"),
		on("beta", harness.Map{"canary": "true", "canary-weight": pick("100", "0")}, "Prefix /shop beta"),
		on("blog", nil, "Prefix /blog blog"),
		on("preview", harness.Map{"canary": "true", "canary-by-header": "x-beta"}, "Prefix /blog preview"),
		on("pages", harness.Map{"custom-http-errors": "500", "default-backend": "pages"}, "Prefix /broken broken"),
		on("private", harness.Map{"auth-type": "basic", "auth-secret": "users"}, "Prefix /private private"),
		on("sso", harness.Map{"auth-url": "http://auth.{ns}.test/"}, "Prefix /sso sso"),
		on("upload", harness.Map{"proxy-body-size": pick("1m", "10k")}, "Prefix /upload upload"),
		on("locked", harness.Map{"allowlist-source-range": "10.0.0.0/8"}, "Prefix /locked idle", "Prefix /files files"),
		on("external", nil, "Prefix /external external"),
		harness.Ingress{Name: "rewrite", Hosts: []string{"api.{host}"}, TLS: "tls", Annotations: harness.Map{"rewrite-target": "/$1"},
			Paths: []string{"ImplementationSpecific /v1/(.*) " + pick("v1", "v2")}},
		harness.Route{Hostnames: []string{"route.{host}"}, Rules: "[{backendRefs: [{name: blue, port: 80, weight: " + pick("1", "0") + "}, {name: green, port: 80, weight: " + pick("0", "1") + "}]}]"},
	}
}

var replayedTraffic = []loggedRequest{
	{harness.Request{URL: "/"}, 200, "", ""},
	{harness.Request{URL: "/cart?q=%22", Headers: []string{`User-Agent: a" "b\`}}, 200, "", "api"},
	// Replay normalises paths itself, so these hold it to NGINX.
	{harness.Request{URL: "//x/..//%63art%2Fa"}, 200, "", "api"},
	{harness.Request{URL: "/cart/%2e%2e/b"}, 200, "", ""},
	{harness.Request{URL: "/admin/a/.."}, 200, "", "403"},
	{harness.Request{URL: "/admin%3F/%ff\"\xfe"}, 200, "", ""},
	{harness.Request{URL: "/%2561dmin"}, 200, "", ""},
	{harness.Request{URL: "/../admin"}, 400, "unrouted!", ""},
	{harness.Request{URL: "/admin", From: "203.0.113.5"}, 403, "", ""},
	{harness.Request{URL: "/admin", From: "198.51.100.5"}, 403, "", "admin"},
	{harness.Request{URL: "/old"}, 301, "", "308"},
	{harness.Request{URL: "/shop"}, 200, "", "shop"},
	{harness.Request{URL: "/blog", Headers: []string{"X-Beta: always"}}, 200, "canary", ""},
	{harness.Request{URL: "/flaky"}, 200, "", ""},
	{harness.Request{URL: "/flaky"}, 200, "", ""},
	{harness.Request{URL: "/idle"}, 503, "no-pod!", ""},
	{harness.Request{URL: "/locked"}, 503, "no-pod!", ""},
	{harness.Request{URL: "/download"}, 403, "error-page!", ""},
	{harness.Request{URL: "/broken"}, 500, "error-page!", ""},
	{harness.Request{URL: "/private"}, 401, "", ""},
	{harness.Request{URL: "/private", Headers: []string{"Authorization: Basic YW5uOnNlY3JldA=="}}, 200, "password!", ""},
	{harness.Request{URL: "/sso"}, 200, "external-auth!", ""},
	{harness.Request{URL: "/upload", Method: "POST", Body: make([]byte, 100_000)}, 404, "", "413"},
	{harness.Request{URL: "/external"}, 200, "", ""},
	{harness.Request{URL: "https://api.{host}/v1/orders"}, 200, "", "v2"},
	{harness.Request{URL: "http://api.{host}/v1/orders"}, 308, "", ""},
	{harness.Request{URL: "https://api.{host}/nothing"}, 404, "host", ""},
	{harness.Request{URL: "http://route.{host}/"}, 200, "", "green"},
}

func TestReplayOfRealTraffic(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]harness.Map{"default": {}, "json": {"log-format-upstream": jsonLogFormat, "log-format-escape-json": "true"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config["worker-processes"] = "1" // for the order of the lines
			g := harness.New(t).Configure(config)
			log := writeRealLog(t, g)
			hits, lookups := len(g.Hits()), harness.DNS.Queries(g.Expand("far.{ns}.test"))
			g.Stop()
			same, planted := map[int]string{}, map[int]string{}
			for i, r := range replayedTraffic {
				if reason, always := strings.CutSuffix(r.unjudged, "!"); reason != "" && (always || name == "default") {
					same[i+1], planted[i+1] = reason, reason
				} else if r.edited != "" {
					planted[i+1] = r.edited
				}
			}
			flags := append(scopeFlags(g), log, "-f", g.Manifests)
			wantReplay(t, same, 0, flags...)
			wantReplay(t, planted, 1, append(flags, "-f", writeObjects(t, g.Tenant, replayedObjects(true)...))...)
			if len(g.Hits()) != hits || harness.DNS.Queries(g.Expand("far.{ns}.test")) != lookups {
				t.Error("replay has called a backend or an auth service, or has looked a name up")
			}
		})
	}
}

// writeRealLog sends replayedTraffic, and returns a file with a line for each request, in order.
func writeRealLog(t *testing.T, g *harness.Genkan) string {
	t.Helper()
	g.Outside("auth", g.Expand("auth.{ns}.test"))
	g.Outside("far", g.Expand("far.{ns}.test"))
	g.Put(harness.Secret{Name: "users", Data: harness.Map{"auth": "ann:{PLAIN}secret"}}, harness.Service{Name: "pages"}, harness.Service{Name: "v2"},
		harness.Service{Name: "blue"}, harness.Service{Name: "green"}, harness.Service{Name: "idle", Pods: []string{}},
		harness.Service{Name: "flaky", Refusing: []string{"flaky-2"}}, harness.Service{Name: "external", ExternalName: g.Expand("far.{ns}.test")})
	g.Put(replayedObjects(false)...)
	for service, status := range map[string]int{"broken": 500, "pages": 500, "upload": 404} {
		g.Handle(service, harness.Reply{Status: status}.ServeHTTP)
	}
	g.Handle("download", harness.Reply{Headers: []string{"X-Accel-Redirect: /files"}}.ServeHTTP)
	g.Start()
	for i, r := range replayedTraffic {
		g.Do(r.Request).Want(r.status)
		// NGINX may log a request only once its client has closed, which the next one could overtake.
		harness.Eventually(t, func() error {
			if lines := strings.Count(g.Stdout(), "\n"); lines != i+1 {
				return fmt.Errorf("the log has %d lines: %s", lines, g.Stdout())
			}
			return nil
		})
	}
	path := filepath.Join(t.TempDir(), "access.log")
	harness.Check(t, os.WriteFile(path, []byte(g.Stdout()), 0o600))
	return path
}

func TestReplayLaysFilesOverACluster(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithGateways() // an account that may not list routes cannot know that an upstream has none
	other := harness.Ingress{Name: "other", Hosts: []string{"other.{host}"}, Paths: []string{"Prefix / other"}}
	g.Put(harness.Ingress{}, other, harness.Service{Name: "next"})
	log := filepath.Join(t.TempDir(), "access.log")
	harness.Check(t, os.WriteFile(log, []byte(g.Expand("GET {host}/ 200 {ns}-app-web\nGET other.{host}/ 200 {ns}-other-80\nGET {host}/ 200 {ns}-gone-80\n")), 0o600))
	flags := append(scopeFlags(g), log, "--log-format", "$request_method $host$request_uri $status $proxy_upstream_name")
	wantReplay(t, map[int]string{3: "app"}, 1, flags...)
	edit := writeObjects(t, g.Tenant, harness.Ingress{Paths: []string{"Prefix / next"}})
	wantReplay(t, map[int]string{1: "next", 3: "next"}, 1, append(flags, "-f", edit)...)
}

func scopeFlags(g *harness.Genkan) []string {
	return slices.DeleteFunc(g.Flags(), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return !slices.Contains([]string{"--ingress-class", "--controller-class", "--configmap", "--kubeconfig"}, name)
	})
}

func writeObjects(t *testing.T, n *harness.Tenant, resources ...harness.Resource) string {
	t.Helper()
	var documents [][]byte
	for _, object := range n.Build(resources...) {
		documents = append(documents, harness.Manifest(object))
	}
	path := filepath.Join(t.TempDir(), "edit.yaml")
	harness.Check(t, os.WriteFile(path, bytes.Join(documents, []byte("\n---\n")), 0o600))
	return path
}

// wantReplay takes, for each line that is not alike, the reason why it is not judged, or its new Service or status.
func wantReplay(t *testing.T, want map[int]string, status int, args ...string) {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), harness.Binary(), append([]string{"replay", "-o", "json", "--nginx", os.Getenv("GENKAN_NGINX")}, args...)...)
	command.Stderr = &stderr
	output, _ := command.Output()
	var report replay.Report
	if err := json.Unmarshal(output, &report); err != nil || command.ProcessState.ExitCode() != status || report.BadLines != 0 {
		t.Fatalf("replay ended with %v, want status %d: %s%s", command.ProcessState, status, &stderr, output)
	}
	got := map[int]string{}
	note := func(g *replay.Group, text string) {
		for _, example := range g.Examples {
			got[example.Line] = text
		}
	}
	for _, g := range report.Changes {
		_, service, _ := strings.Cut(g.Now[0].Backend, "/")
		if service, _, _ = strings.Cut(service, ":"); service == "" {
			service = fmt.Sprint(g.Now[0].Status)
		}
		note(g, service)
	}
	for _, doubt := range report.NotJudged {
		for _, g := range doubt.Groups {
			note(g, string(doubt.Reason))
		}
	}
	if !maps.Equal(got, want) || report.Changed+report.Unjudged != len(want) {
		t.Errorf("by line (-want +got):\n%s\n%s", cmp.Diff(want, got), output)
	}
}
