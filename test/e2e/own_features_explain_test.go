package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestOwnFeaturesShowInExplain(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		annotations harness.Map
		words       string
	}{
		"traced":  {harness.Map{"enable-opentelemetry": "true"}, "tracing"},
		"least":   {harness.Map{"genkan.io/least-connections": "true"}, "least connections"},
		"eject":   {harness.Map{"genkan.io/eject-after-failures": "3"}, "resting pods that fail"},
		"drain":   {harness.Map{"affinity": "cookie", "genkan.io/sticky-while-terminating": "true"}, "on terminating pods"},
		"limit":   {harness.Map{"genkan.io/global-rate-limit": "7"}, "7 requests in 1s"},
		"closed":  {harness.Map{"genkan.io/global-rate-limit": "7", "genkan.io/global-rate-limit-on-failure": "closed"}, "store is down"},
		"refusal": {withAuthURL(harness.Map{"genkan.io/auth-pass-refusal": "true"}), "own refusal"},
	}
	g := harness.New(t).Configure(harness.Map{"global-rate-limit-redis-url": harness.NewRedis(t).URL})
	g.Put(harness.Ingress{}, orderedCanary("late", "2", harness.Map{"canary-weight": "5"}), orderedCanary("early", "1", harness.Map{"canary-weight": "5"}))
	for name, c := range cases {
		g.Put(variantIngress(name, c.annotations))
	}
	g.Start()
	client := inspect.New(nginx.NewClient(filepath.Join(g.RuntimeDir, "control.sock")))
	explain := func(host string) *inspect.Explanation {
		explanation, err := client.Explain(t.Context(), inspect.Request{URL: host})
		harness.Check(t, err)
		return explanation
	}

	plain := explain(g.Host)
	if c := plain.Canaries; len(c) != 2 || c[0].Ingress != g.Namespace+"/early" {
		t.Errorf("the canaries are %+v", c)
	}
	for name, c := range cases {
		e := explain(name + "." + g.Host)
		if text := fmt.Sprint(e.Steps, e.Upstream); !strings.Contains(text, c.words) || strings.Contains(fmt.Sprint(plain.Steps, plain.Upstream), c.words) {
			t.Errorf("%q should be said of %v alone: %s", c.words, c.annotations, text)
		}
	}
}

func TestTenancySwitchesShowInExplain(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"host-ownership": "true", "strict-paths": "true"})
	other := g.NewTenant(t)
	regex := harness.Map{"use-regex": "true"}
	g.Put(harness.Ingress{Paths: []string{"ImplementationSpecific /a.* app"}, Annotations: regex})
	other.Put(harness.Ingress{Hosts: []string{g.Host}, Paths: []string{"ImplementationSpecific /b.* app"}, Annotations: regex})
	g.Start()
	e, err := inspect.New(nginx.NewClient(filepath.Join(g.RuntimeDir, "control.sock"))).Explain(t.Context(), inspect.Request{URL: g.Host})
	harness.Check(t, err)
	for _, words := range []string{"belongs to the namespace", "/web is left out", "under strict-paths"} {
		if !strings.Contains(strings.Join(e.Notes, "\n"), words) {
			t.Errorf("no note says %q: %q", words, e.Notes)
		}
	}
}
