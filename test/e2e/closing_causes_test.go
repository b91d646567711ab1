package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestWhatClosesARouteIsNamed(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"}).Start()
	stream := harness.Map{"stream-snippet": fmt.Sprintf("server {\n  listen %d;\n  return hello;\n}", harness.FreePort())}
	const guard = "deny 198.51.100.0/24;\nroot /a;\nroot /b;"
	cases := []struct {
		// The Ingress "first" has the path /first, and "second" the root, which answers this status.
		first, second harness.Map
		status        int
		// Both the controller's log and check say this of each.
		ofFirst, ofSecond string
	}{
		{nil, harness.Map{"configuration-snippet": "root /srv;\n\nproxy_buffering on;"}, 503, "",
			`"proxy_buffering" directive is duplicate. Its line 3 has proxy_buffering, which Genkan sets itself; use the annotation proxy-buffering.`},
		{harness.Map{"server-snippet": guard}, nil, 503,
			`also closes Ingress {ns}/second there. The cause is its server-snippet: NGINX refuses it: "root" directive is duplicate. Its lines 2 and 3`,
			`server-snippet of Ingress {ns}/first guards all of {host}, and cannot be applied; have that Ingress fixed. The host answers 503. ` +
				`The cause is its server-snippet: NGINX refuses it: "root" directive is duplicate. Its lines 2 and 3 both have root`},
		{harness.Map{"auth-tls-secret": "elsewhere/ca"}, nil, 403, "also closes Ingress {ns}/second there",
			"The host answers 403. The cause is its auth-tls-secret: Secret elsewhere/ca is in another namespace"},
		{harness.Map{"backend-protocol": "HTTPS", "proxy-ssl-secret": "elsewhere/ca", "proxy-ssl-verify": "on"}, harness.Map{"backend-protocol": "HTTPS"}, 503,
			"also closes Ingress {ns}/second there", "The cause is its proxy-ssl-secret: Secret elsewhere/ca is in another namespace"},
		{stream, stream, 503, "", "which is taken by the stream-snippet of Ingress {ns}/first. See listen in its line 2."},
	}
	var tenants []*harness.Tenant
	first := func(annotations harness.Map) harness.Ingress {
		return harness.Ingress{Name: "first", Paths: []string{"Prefix /first app"}, Annotations: annotations}
	}
	for _, c := range cases {
		n := g.NewTenant(t)
		n.Put(first(c.first), harness.Ingress{Name: "second", Annotations: c.second})
		n.Await(harness.Request{}, c.status)
		tenants = append(tenants, n)
	}
	output, _ := exec.CommandContext(t.Context(), harness.Binary(), "check", g.Manifests, "--configmap="+harness.Home+"/"+g.Class).CombinedOutput()
	for i, c := range cases {
		n := tenants[i]
		for name, text := range map[string]string{"first": n.Expand(c.ofFirst), "second": n.Expand(c.ofSecond)} {
			if text == "" {
				continue
			}
			n.AwaitStderr("Ingress "+n.Namespace+"/"+name+": ", text)
			if !strings.Contains(string(output), text) {
				t.Errorf("check does not say %q, but:\n%s", text, output)
			}
		}
	}

	n := tenants[len(tenants)-1]
	n.Delete(first(nil))
	n.Await(harness.Request{}, 200)
}
