package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var redirectEffects = []annotationEffect{
	{
		covers:      "use-regex",
		annotations: harness.Map{"use-regex": "true"},
		paths:       []string{"ImplementationSpecific /item/[0-9]+$ app"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/item/12").Want(200)
			n.Get("/item/twelve").Want(404)
			n.Get(plainURL + "item/12").Want(404)
		},
	},
	{
		covers:      "rewrite-target x-forwarded-prefix",
		annotations: harness.Map{"rewrite-target": "/v2/$1", "x-forwarded-prefix": "/shop"},
		paths:       []string{"ImplementationSpecific /shop/(.*) app"},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			answer := n.Get("/shop/cart?id=7").WantSeen("app", "X-Forwarded-Prefix", "/shop")
			if got := answer.Hit("app").RequestURI; got != "/v2/cart?id=7" {
				t.Errorf("the backend got %s", got)
			}
		},
	},
	{
		covers:      "enable-rewrite-log",
		annotations: harness.Map{"rewrite-target": "/rewritten-for-{ns}", "enable-rewrite-log": "true"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/before").Want(200)
			n.AwaitStderr("/rewritten-for-{ns}")
		},
	},
	{
		covers:      "enable-access-log",
		annotations: harness.Map{"enable-access-log": "false"},
		check: func(t *testing.T, n *harness.Tenant, g *harness.Genkan) {
			// One connection means one worker, whose lines come in order.
			conn := n.Connect(harness.Request{})
			conn.Get("/unlogged-{ns}").Want(200)
			conn.Get("/logged-{ns}", "Host: plain.{host}").Want(200)
			n.AwaitStdout("/logged-{ns}")
			if strings.Contains(g.Stdout(), n.Expand("/unlogged-{ns}")) {
				t.Error("the access log has the request")
			}
		},
	},
	{
		covers:      "app-root",
		annotations: harness.Map{"app-root": "/home"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").Want(302).WantHeader("Location", n.Expand("http://{host}/home"))
			n.Get("/other").Want(200)
		},
	},
	{
		covers:      "permanent-redirect permanent-redirect-code",
		annotations: harness.Map{"permanent-redirect": "https://new.test$request_uri"},
		also: []harness.Resource{
			variantIngress("code", harness.Map{"permanent-redirect": "https://new.test/", "permanent-redirect-code": "308"}),
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/a?b=1").Want(301).WantHeader("Location", "https://new.test/a?b=1")
			n.Get("http://code.{host}/").Want(308).WantHeader("Location", "https://new.test/")
		},
	},
	{
		covers:      "temporal-redirect temporal-redirect-code",
		annotations: harness.Map{"temporal-redirect": "https://new.test/soon"},
		also: []harness.Resource{
			variantIngress("code", harness.Map{"temporal-redirect": "https://new.test/", "temporal-redirect-code": "307"}),
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/a").Want(302).WantHeader("Location", "https://new.test/soon")
			n.Get("http://code.{host}/").Want(307).WantHeader("Location", "https://new.test/")
		},
	},
	{
		covers:      "ssl-redirect",
		annotations: harness.Map{"ssl-redirect": "false"},
		tls:         true,
		also:        []harness.Resource{harness.Ingress{Name: "usual", Hosts: []string{"usual.{host}"}, TLS: "usual"}},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/").Want(200)
			n.Get("http://usual.{host}/").Want(308)
		},
	},
	{
		covers:      "force-ssl-redirect preserve-trailing-slash use-port-in-redirects",
		annotations: harness.Map{"force-ssl-redirect": "true"},
		also: []harness.Resource{
			variantIngress("slash", harness.Map{"force-ssl-redirect": "true", "preserve-trailing-slash": "true"}),
			variantIngress("port", harness.Map{"force-ssl-redirect": "true", "use-port-in-redirects": "true"}),
		},
		check: func(_ *testing.T, n *harness.Tenant, g *harness.Genkan) {
			n.Get("/a/").Want(308).WantHeader("Location", n.Expand("https://{host}/a"))
			n.Get("http://slash.{host}/a/").WantHeader("Location", n.Expand("https://slash.{host}/a/"))
			n.Get("http://port.{host}/a").WantHeader("Location", fmt.Sprintf("https://port.%s:%d/a", n.Host, g.HTTPSPort))
		},
	},
	{
		covers:      "relative-redirects",
		annotations: harness.Map{"relative-redirects": "true"},
		paths:       []string{"ImplementationSpecific /docs/ app"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/docs").Want(301).WantHeader("Location", "/docs/")
			n.Get(plainURL+"docs").Want(301).WantHeader("Location", n.Expand(plainURL+"docs/"))
		},
	},
	{
		covers:      "from-to-www-redirect",
		annotations: harness.Map{"from-to-www-redirect": "true"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("http://www.{host}/a?b").Want(308).WantHeader("Location", n.Expand("http://{host}/a?b"))
			n.Get("http://www.plain.{host}/").Want(404)
		},
	},
	{
		covers:      "server-alias",
		annotations: harness.Map{"server-alias": "one.{host}, *.many.{host}"},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("http://one.{host}/").WantPod("app-1")
			n.Get("http://x.many.{host}/").WantPod("app-1")
			n.Get("http://two.{host}/").Want(404)
		},
	},
}
