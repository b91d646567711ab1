package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// ingressYAML is an Ingress as a person writes it, from NAME.{host} to a Service.
func ingressYAML(name, service string) string {
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: %[1]s
  namespace: {ns}
spec:
  ingressClassName: nginx
  rules:
    - host: %[1]s.{host}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: %[2]s
                port:
                  number: 80
`, name, service)
}

// saveManifest writes a file in place, as a simple editor does.
func saveManifest(t *testing.T, g *harness.Genkan, name, text string) {
	t.Helper()
	harness.Check(t, os.WriteFile(filepath.Join(g.Manifests, name), []byte(g.Expand(text)), 0o644))
}

func asListItem(document string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
}

func TestManifestsAreReadAsPeopleSaveThem(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Service{})
	g.Start()

	asJSON, err := yaml.YAMLToJSON([]byte(g.Expand(ingressYAML("json", "app"))))
	harness.Check(t, err)
	fromKubectl := strings.Replace(ingressYAML("kubectl", "app"), "metadata:\n", `metadata:
  creationTimestamp: "2024-05-01T10:00:00Z"
  generation: 3
  resourceVersion: "81723"
  uid: 0b6a1f0e-7d55-4a53-8d3c-3c1d1f6f2b11
`, 1) + "status:\n  loadBalancer:\n    ingress:\n      - ip: 203.0.113.1\n"

	for file, text := range (harness.Map{
		"crlf.yaml":      strings.ReplaceAll("# first\n---\n"+ingressYAML("crlf", "app"), "\n", "\r\n"),
		"bom.yml":        "\ufeff" + ingressYAML("bom", "app"),
		"json.json":      string(asJSON),
		"documents.yaml": "---\n# only a comment\n---\n" + ingressYAML("unasked", "app") + "---\n" + ingressYAML("documents", "app") + "---\n",
		"mixed.yaml":     "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: app}\n---\n" + ingressYAML("mixed", "app"),
		"list.yaml":      "apiVersion: v1\nkind: List\nitems:\n" + asListItem(ingressYAML("list", "app")),
		"kubectl.yaml":   "apiVersion: v1\nitems:\n" + asListItem(fromKubectl) + "kind: List\nmetadata:\n  resourceVersion: \"\"\n",
	}) {
		saveManifest(t, g, file, text)
		g.Await(harness.Request{URL: "http://" + strings.TrimSuffix(file, filepath.Ext(file)) + ".{host}/"}, 200)
	}
}

func TestManifestFolderIsWatched(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Service{}, harness.Service{Name: "other"})
	g.Start()
	one, two := harness.Request{URL: "http://one.{host}/"}, harness.Request{URL: "http://two.{host}/"}

	g.NoReload(func() {
		saveManifest(t, g, "site.yaml", ingressYAML("one", "app")+"---\n"+ingressYAML("two", "app"))
		g.Await(two, 200)

		saveManifest(t, g, "site.yaml", ingressYAML("one", "other"))
		g.Await(two, 404)
		g.Do(one).WantPod("other-1")

		// What editors leave beside a file is not a manifest.
		for _, leftover := range []string{"site.yaml~", ".site.yaml.swp", "site.yaml.bak"} {
			saveManifest(t, g, leftover, ingressYAML("two", "app"))
		}
		load := g.Load(one)
		harness.Check(t, os.Rename(filepath.Join(g.Manifests, "site.yaml"), filepath.Join(g.Manifests, "renamed.yaml")))
		g.Sync()
		load.StopClean()
		g.Do(two).Want(404)

		harness.Check(t, os.Remove(filepath.Join(g.Manifests, "renamed.yaml")))
		g.Await(one, 404)
	})
}

func TestBadManifestKeepsItsLastGoodContent(t *testing.T) {
	t.Parallel()
	good := ingressYAML("site", "app")
	g := harness.New(t)
	g.Put(harness.Service{}, harness.Service{Name: "other"})
	saveManifest(t, g, "site.yaml", good)
	g.Start()
	request := harness.Request{URL: "http://site.{host}/"}
	load := g.Load(request)

	saveManifest(t, g, "site.yaml", strings.Replace(good, "  ingressClassName: nginx", "  ingressClassName: nginx: oops", 1))
	g.AwaitStderr("site.yaml:7")

	// A save that stopped early is often still valid YAML.
	for _, lastWords := range []string{"apiVersion: netw", "kind: Ing", "spec:", "  rules:", "pathType: Pre", "service:", "port:"} {
		saveManifest(t, g, "site.yaml", good[:strings.Index(good, lastWords)+len(lastWords)])
		g.Sync()
		if answer := g.Do(request); answer.Pod() != "app-1" {
			t.Errorf("with the file cut off after %q, got %s", lastWords, answer)
		}
	}

	saveManifest(t, g, "site.yaml", ingressYAML("site", "other"))
	g.AwaitThat(request, func(r *harness.Response) bool { return r.Pod() == "other-1" })
	load.StopClean()
}

func TestValueOfTheWrongTypeIsReportedWithItsLine(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	saveManifest(t, g, "site.yaml", strings.Replace(ingressYAML("site", "app"), "number: 80", "number: eighty", 1))
	if report := g.Start().AwaitStderr("site.yaml:", "port.number"); !strings.Contains(report, "site.yaml:18:") || strings.Contains(report, "IngressRuleValue") {
		t.Errorf("want line 18 and the field as the file spells it, in: %s", report)
	}
}

func TestBadManifestAtStartLeavesTheOthersServed(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{})
	saveManifest(t, g, "bad.yaml", "kind: Ingress\nmetadata: a: b\n")
	g.Start()
	g.AwaitStderr("bad.yaml:2")
	g.Get("/").WantPod("app-1")
}

func TestMissingManifestFolderIsAnError(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Launch("--manifests=" + g.Manifests + "/no-such-folder")
	if code := g.Wait(); code <= 0 || !strings.Contains(g.Stderr(), "no-such-folder") {
		t.Errorf("Genkan exited with %d, and should have failed and named the folder", code)
	}
}
