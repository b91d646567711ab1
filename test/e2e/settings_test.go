package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// keyEffect shows what some ConfigMap keys do. They are set on a running Genkan, in place of the last effect's.
//
// Its tenant has the Ingress "web" for {host}.
type keyEffect struct {
	settings harness.Map // the keys whose effect check shows
	with     harness.Map // further keys that it needs

	annotations harness.Map // on "web"
	paths       []string
	tls         bool               // "web" has a certificate, and serves HTTP too
	also        []harness.Resource // further objects
	prepare     func(t *testing.T, n *harness.Tenant)

	check func(t *testing.T, n *harness.Tenant, g *harness.Genkan)
}

func coversKeyEffects(test func(*testing.T), effects []keyEffect) bool {
	for _, effect := range effects {
		coversKeys(test, slices.Collect(maps.Keys(effect.settings))...)
	}
	return true
}

// runKeyEffects tries the effects one after another on a Genkan with one worker.
func runKeyEffects(t *testing.T, effects []keyEffect, flags ...string) {
	t.Helper()
	g := startForKeys(t, flags...)
	for _, effect := range effects {
		effect.run(t, g)
	}
}

func startForKeys(t *testing.T, flags ...string) *harness.Genkan {
	t.Helper()
	return harness.New(t).Configure(harness.Map{"worker-processes": "1"}).Start(append(flags, "--sync-rate-limit=1000")...)
}

func (e keyEffect) run(t *testing.T, g *harness.Genkan) {
	t.Helper()
	t.Run(strings.Join(slices.Sorted(maps.Keys(e.settings)), ","), func(t *testing.T) {
		n := g.NewTenant(t)
		all := harness.Map{"worker-processes": "1"}
		maps.Copy(all, e.with)
		maps.Copy(all, e.settings)
		web := harness.Ingress{Annotations: e.annotations, Paths: e.paths}
		if e.tls {
			web.TLS, web.Annotations = "site", harness.Map{"ssl-redirect": "false"}
			maps.Copy(web.Annotations, e.annotations)
		}
		n.Put(append([]harness.Resource{web}, e.also...)...)
		if e.prepare != nil {
			e.prepare(t, n)
		}
		for name, text := range all {
			all[name] = n.Expand(text)
		}
		g.Configure(all)
		n.Sync() // a folder's changes apply in order, so this also waits for the reload
		e.check(t, n, g)
	})
}

// wantNoAnswer checks that a request fails below HTTP.
func wantNoAnswer(t *testing.T, n *harness.Tenant, r harness.Request, why string) {
	t.Helper()
	if answer, err := n.Send(r); err == nil {
		t.Errorf("got %s, but %s", answer, why)
	}
}
