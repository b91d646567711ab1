package e2e

import (
	"slices"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestSharedDictGrowsAndEvictsNothing(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"lua-shared-dicts": "configuration_data: 128k"}).Start()
	g.Apply(harness.Ingress{TLS: "site"})
	load := g.LoadThat(secureRoot, presents("site"))
	names := harness.Pods("site", 240)
	for batch := range slices.Chunk(names, 30) {
		var ingresses []harness.Resource
		for _, name := range batch {
			ingresses = append(ingresses, harness.Ingress{Name: name, Hosts: []string{name + ".{host}"}, TLS: name})
		}
		g.CreateMany(ingresses...)
		g.Sync()
	}
	load.StopClean()
	g.AwaitStderr("the shared dict grows")
	for _, name := range names {
		if got := g.Get("https://" + name + ".{host}/").WantPod("app-1").Certificate(); got != name {
			t.Fatalf("%s presents the certificate %q", name, got)
		}
	}
}
