package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// Each flip takes one backend and one certificate out of NGINX and puts others in.
func TestFlippingRouteAlwaysAnswersFromOneState(t *testing.T) {
	t.Parallel()
	const flips = 200
	states := []harness.Ingress{
		{Paths: []string{"Prefix /shop blue"}, TLS: "blue", Annotations: harness.Map{"upstream-vhost": "blue"}},
		{Paths: []string{"Exact /shop/cart green"}, TLS: "green", Annotations: harness.Map{"upstream-vhost": "green"}},
	}
	g := harness.NewInCluster(t).Configure(harness.Map{"worker-processes": "2"})
	g.Put(states[1], states[0])
	g.Start("--update-status=false", "--disable-sync-events")
	cart := harness.Request{URL: "https://{host}/shop/cart"}
	// The handshake and the request may lie on either side of a flip.
	load := g.LoadThat(cart, func(r *harness.Response) error {
		if !slices.Contains([]string{"blue", "green"}, r.Certificate()) {
			return fmt.Errorf("the certificate %q", r.Certificate())
		}
		return nil
	})
	g.NoReload(func() {
		for i := range flips {
			state := states[(i+1)%2]
			g.Put(state)
			g.AwaitThat(cart, func(r *harness.Response) bool {
				return r.Want(200).Pod() == state.TLS+"-1" && r.Certificate() == state.TLS
			})
		}
	})
	result := load.StopClean()
	t.Logf("%d requests over %d flips: %v", result.Total, flips, result.Pods)
	if len(result.Pods) != 2 {
		t.Errorf("the load reached %v", result.Pods)
	}
	for _, hit := range g.Hits() {
		if hit.Host != hit.Service {
			t.Fatalf("Service %s got a request under the annotations of %s", hit.Service, hit.Host)
		}
	}
}
