package e2e

import (
	"fmt"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversKeys(TestStrictPaths, "strict-paths")

func TestStrictPaths(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{})
	g.Put(harness.Ingress{Paths: []string{
		"Prefix / root", "Prefix /api api", "Exact /api/health health", "Prefix /docs/ docs", "Prefix /a.b dotted", "Prefix /both bare", "Prefix /both/ slashed",
	}})
	g.Start()
	answers := func() harness.Map {
		all := harness.Map{}
		for _, path := range []string{
			"/", "/api", "/api/", "/api/x", "/apix", "/API", "/api/health", "/api/health/x", "/docs", "/docs/x", "/a.b", "/axb", "/both", "/both/", "/both/x",
		} {
			answer := g.Get(path)
			all[path] = fmt.Sprint(answer.StatusCode, " ", answer.Pod())
		}
		return all
	}
	alone := answers()

	g.Apply(harness.Ingress{Name: "regex", Annotations: harness.Map{"use-regex": "true"}, Paths: []string{
		"ImplementationSpecific /api/v[0-9]+ versions", `ImplementationSpecific /.*\.php php`, "ImplementationSpecific /something/long|/api/either either",
	}})
	g.Get("/apix").WantPod("api-1")
	g.AwaitStderr("strict-paths prevents that")

	g.NoReload(func() { g.Configure(harness.Map{"strict-paths": "true"}).Sync() })
	for path, got := range answers() {
		if got != alone[path] {
			t.Errorf("%s: got %q beside a regex, and %q without it", path, got, alone[path])
		}
	}
	for path, pod := range (harness.Map{"/API/v2/x": "versions-1", "/index.php": "php-1", "/api/index.php": "api-1", "/api/either": "api-1", "/something/long": "either-1"}) {
		g.Get(path).WantPod(pod)
	}
}
