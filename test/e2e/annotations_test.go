package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// annotationEffect shows on traffic what some annotations do.
//
// Its tenant has the Ingress "web" for {host}, and for comparison the same paths and no
// annotations on plain.{host}.
type annotationEffect struct {
	covers string // the names whose effect check shows, separated by spaces

	annotations harness.Map // on "web"
	paths       []string
	tls         bool               // "web" has a certificate
	also        []harness.Resource // further objects
	prepare     func(t *testing.T, n *harness.Tenant)

	// An effect with either of these gets a Genkan of its own.
	settings harness.Map
	flags    []string

	check func(t *testing.T, n *harness.Tenant, g *harness.Genkan)
}

const plainURL = "http://plain.{host}/"

// variantIngress is a further Ingress, on NAME.{host}.
func variantIngress(name string, annotations harness.Map) harness.Ingress {
	return harness.Ingress{Name: name, Hosts: []string{name + ".{host}"}, Annotations: annotations}
}

// testedAnnotations holds the names whose effect some test shows.
var testedAnnotations = map[string]bool{}

// coversAnnotations records that a test shows the effect of the named annotations on traffic:
//
//	var _ = coversAnnotations(TestSomething, "some-name", "genkan.io/other-name")
func coversAnnotations(_ func(*testing.T), names ...string) bool {
	for _, name := range names {
		testedAnnotations[name] = true
	}
	return true
}

func annotationEffects() []annotationEffect {
	return slices.Concat(redirectEffects, proxyEffects, bufferingEffects, protocolEffects, accessEffects,
		externalAuthEffects, tlsEffects, corsEffects, canaryEffects, balancingEffects, limitEffects)
}

func TestAnnotationEffects(t *testing.T) {
	t.Parallel()
	shared := harness.New(t).Configure(harness.Map{"worker-processes": "2"})
	for _, effect := range annotationEffects() {
		t.Run(strings.ReplaceAll(effect.covers, " ", ","), func(t *testing.T) {
			g := shared
			if effect.settings != nil || effect.flags != nil {
				g = harness.New(t).Configure(effect.settings)
			}
			n := g.NewTenant(t)
			effect.putObjects(t, n)
			t.Parallel() // pauses until the shared Genkan has started with every subtest's objects
			if g != shared {
				g.Start(effect.flags...)
			}
			effect.check(t, n, g)
		})
	}
	shared.Start()
}

func (e annotationEffect) putObjects(t *testing.T, n *harness.Tenant) {
	t.Helper()
	web := harness.Ingress{Annotations: e.annotations, Paths: e.paths}
	if e.tls {
		web.TLS = "site"
	}
	plain := harness.Ingress{Name: "plain", Hosts: []string{"plain.{host}"}, Paths: e.paths}
	n.Put(append([]harness.Resource{web, plain}, e.also...)...)
	if e.prepare != nil {
		e.prepare(t, n)
	}
}

// sets reports whether one of the effect's Ingresses has the annotation.
func (e annotationEffect) sets(name string) bool {
	return e.annotations[name] != "" || slices.ContainsFunc(e.also, func(resource harness.Resource) bool {
		in, ok := resource.(harness.Ingress)
		return ok && in.Annotations[name] != ""
	})
}

// podsAnswering sends a request many times, each on a new connection, and counts the answers by pod.
func podsAnswering(n *harness.Tenant, times int, r harness.Request) map[string]int {
	pods := map[string]int{}
	for range times {
		pods[n.Do(r).Pod()]++
	}
	return pods
}
