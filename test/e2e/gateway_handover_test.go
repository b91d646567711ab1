package e2e

import (
	"net/http"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func rulesTo(service string) string { return "[{backendRefs: [{name: " + service + ", port: 80}]}]" }

// handOver deletes what serves the tenant's host, and wants the next pod to take over with no failed request.
func handOver(t *testing.T, n *harness.Tenant, from harness.Resource, before, after string) {
	t.Helper()
	var loads []*harness.Load
	for _, url := range []string{"http://{host}/", "https://{host}/"} {
		n.Get(url).WantPod(before)
		loads = append(loads, n.Load(harness.Request{URL: url}))
	}
	n.Delete(from)
	for _, url := range []string{"http://{host}/", "https://{host}/"} {
		n.AwaitThat(harness.Request{URL: url}, func(r *harness.Response) bool { return r.Pod() == after })
	}
	for _, load := range loads {
		load.StopClean()
	}
}

func TestAHostChangesHandsWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical", "ssl-redirect": "false"}).Start()
	route, routed := harness.Route{Rules: rulesTo("routed")}, harness.Service{Name: "routed"}
	const rawSnippet = "chunked_transfer_encoding on; location /raw { return 200; }"

	t.Run("a plain Ingress", func(t *testing.T) {
		n, ingress := g.NewTenant(t), harness.Ingress{TLS: "site"}
		g.NoReload(func() {
			n.Apply(ingress)
			n.Apply(route, routed)
			handOver(t, n, ingress, "app-1", "routed-1")
			ingress.Name = "back"
			n.Apply(ingress)
			handOver(t, n, route, "routed-1", "app-1")
		})
	})

	t.Run("an Ingress with a server block", func(t *testing.T) {
		n, ingress := g.NewTenant(t), harness.Ingress{TLS: "site", Annotations: harness.Map{"server-snippet": rawSnippet}}
		route := route
		route.Annotations = harness.Map{"proxy-buffering": "on"} // a profile that the block lacks
		n.Apply(ingress)
		n.Apply(route, routed)
		n.Get("/raw").Want(http.StatusOK).WantPod("")
		handOver(t, n, ingress, "app-1", "routed-1")
		n.Get("/raw").WantPod("routed-1")
		ingress.Name = "back"
		n.Apply(ingress)
		handOver(t, n, route, "routed-1", "app-1")
		n.Get("/raw").Want(http.StatusOK).WantPod("")
	})

	t.Run("a route that needs a new profile", func(t *testing.T) {
		n, ingress := g.NewTenant(t), harness.Ingress{TLS: "site"}
		route := route
		route.Annotations = harness.Map{"proxy-next-upstream-timeout": "17"}
		n.Apply(ingress)
		n.Apply(route, routed)
		handOver(t, n, ingress, "app-1", "routed-1")
	})

	t.Run("a route under a wildcard with a server block", func(t *testing.T) {
		n := g.NewTenant(t)
		n.Apply(harness.Ingress{Hosts: []string{"*.{host}"}, Annotations: harness.Map{"server-snippet": `chunked_transfer_encoding on; auth_basic_user_file /dev/null; auth_basic "closed";`}})
		route := harness.Route{Hostnames: []string{"own.{host}"}, Rules: rulesTo("routed")}
		n.Apply(route, routed)
		n.Await(harness.Request{URL: "http://own.{host}/"}, http.StatusOK).WantPod("routed-1")
		n.Get("http://other.{host}/").Want(http.StatusUnauthorized)

		load := n.LoadThat(harness.Request{URL: "http://own.{host}/"}, func(*harness.Response) error { return nil })
		n.Delete(route)
		n.Await(harness.Request{URL: "http://own.{host}/"}, http.StatusUnauthorized)
		if passed := load.Stop().Pods["app-1"]; passed > 0 {
			t.Errorf("%d requests got round the wildcard's snippet", passed)
		}
	})
}
