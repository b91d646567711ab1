package e2e

import (
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversAnnotations(TestSeveralCanaries, "genkan.io/canary-order")

// orderedCanary sends a part of the host's requests to the Service of its own name.
func orderedCanary(name, order string, annotations harness.Map) harness.Ingress {
	annotations["canary"], annotations["genkan.io/canary-order"] = "true", order
	return harness.Ingress{Name: name, Paths: []string{"Prefix / " + name}, Annotations: annotations}
}

func TestSeveralCanaries(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	run := func(name string, check func(*testing.T, *harness.Tenant)) {
		t.Run(name, func(t *testing.T) { g.NoReload(func() { check(t, g.NewTenant(t)) }) })
	}

	run("the lowest order is asked first, whatever its age", func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{},
			orderedCanary("blue", "20", harness.Map{"canary-by-header": "X-Blue"}),
			orderedCanary("red", "3", harness.Map{"canary-by-cookie": "red"}))
		n.Get("/").WantPod("app-1")
		n.Get("/", "X-Blue: always").WantPod("blue-1")
		n.Get("/", "X-Blue: always", "Cookie: red=always").WantPod("red-1")
		n.Get("/", "X-Blue: always", "Cookie: red=never").WantPod("blue-1")
		n.Apply(harness.Service{Name: "red", Pods: []string{}})
		n.Get("/", "X-Blue: always", "Cookie: red=always").WantPod("blue-1")
	})

	run("a later header beats an earlier weight", func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{},
			orderedCanary("red", "1", harness.Map{"canary-weight": "100", "canary-by-header": "X-Red"}),
			orderedCanary("blue", "2", harness.Map{"canary-by-header": "X-Blue", "canary-weight": "10"}))
		n.AwaitStderr(n.Namespace+"/blue", "asks for 10%", "leave 0%")
		n.Get("/").WantPod("red-1")
		n.Get("/", "X-Blue: always").WantPod("blue-1")
		n.Get("/", "X-Red: never").WantPod("app-1")
	})

	run("each weight is a share of all requests", func(t *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{}, orderedCanary("red", "1", harness.Map{"canary-weight": "50"}), orderedCanary("blue", "2", harness.Map{"canary-weight": "40"}))
		pods := podsAnswering(n, 400, harness.Request{})
		for pod, want := range map[string]int{"red-1": 200, "blue-1": 160, "app-1": 40} {
			if got := pods[pod]; got == 0 || got < want-55 || got > want+55 { // more than five standard deviations
				t.Errorf("%s got %d of 400 requests, want about %d", pod, got, want)
			}
		}
	})

	run("a session stays on its canary", func(t *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Annotations: harness.Map{"affinity": "cookie"}},
			orderedCanary("red", "1", harness.Map{"canary-weight": "33"}), orderedCanary("blue", "2", harness.Map{"canary-weight": "33"}))
		for _, pod := range []string{"app-1", "red-1", "blue-1"} {
			first := n.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Pod() == pod })
			if pods := podsAnswering(n, 15, harness.Request{Headers: []string{cookieOf(first)}}); pods[pod] != 15 {
				t.Errorf("a session that began on %s reached %v", pod, pods)
			}
		}
	})

	run("of those with no order, the oldest comes first and the others not at all", func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{},
			orderedCanary("red", "1", harness.Map{"canary-by-header": "X-Red"}),
			orderedCanary("blue", "", harness.Map{"canary-by-header": "X-Blue"}),
			orderedCanary("green", "", harness.Map{"canary-by-header": "X-Green"}))
		n.AwaitStderr(n.Namespace+"/green", "set genkan.io/canary-order")
		n.Get("/", "X-Red: always", "X-Blue: always").WantPod("blue-1")
		n.Get("/", "X-Red: always", "X-Green: always").WantPod("red-1")
		n.Get("/", "X-Green: always").WantPod("app-1")
	})
}
