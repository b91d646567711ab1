package e2e

import (
	"fmt"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// The last good answer is the controller's, so it also serves workers that never saw DNS work.
func TestSilentDNSFailsNoRequestEvenInNewWorkers(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	origin, auth := "origin."+g.Host, "auth."+g.Host
	g.Outside("origin", origin)
	g.Outside("auth", auth)
	g.Apply(harness.Ingress{Annotations: harness.Map{"auth-url": "http://" + auth + "/"}}, harness.Service{ExternalName: origin, Speaks: 80})
	load := g.Load(harness.Request{})

	asked := harness.DNS.Queries(origin)
	harness.DNS.Ignore(origin)
	harness.DNS.Fail(auth)
	harness.Eventually(t, func() error {
		if harness.DNS.Queries(origin) == asked {
			return fmt.Errorf("%s is not being looked up again", origin)
		}
		return nil
	})
	workers := g.Workers()
	g.Configure(harness.Map{"server-tokens": "true"})
	g.AwaitReload(workers)
	load.AwaitMore(50)

	g.Outside("moved", origin)
	load.StopClean()
	g.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Want(200).Pod() == "moved" })
}
