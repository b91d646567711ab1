package e2e

import (
	"fmt"
	"maps"
	"net/netip"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var authService = harness.Service{Name: "auth"}

// withAuthURL is the annotations of a route behind authService, and more.
func withAuthURL(more harness.Map) harness.Map {
	all := harness.Map{"auth-url": "http://auth.{ns}.svc.cluster.local/check"}
	maps.Copy(all, more)
	return all
}

var externalAuthEffects = []annotationEffect{
	{
		covers:      "auth-url auth-response-headers",
		annotations: withAuthURL(harness.Map{"auth-response-headers": "X-User, X-Role"}),
		also:        []harness.Resource{authService},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("auth", harness.Reply{Headers: []string{"X-User: ann", "X-Private: 1"}}.ServeHTTP)
			n.Get("/", "X-Role: admin").WantPod("app-1").
				WantSeen("app", "X-User", "ann").WantSeen("app", "X-Role", "").WantSeen("app", "X-Private", "")
			for verdict, status := range map[int]int{401: 401, 403: 403, 404: 500} {
				n.Handle("auth", harness.Reply{Status: verdict}.ServeHTTP)
				n.Get("/").Want(status).WantPod("")
			}
		},
	},
	{
		covers:      "auth-method auth-request-redirect auth-proxy-set-headers",
		annotations: withAuthURL(harness.Map{"auth-method": "POST", "auth-request-redirect": "/after", "auth-proxy-set-headers": "{ns}/extra"}),
		also:        []harness.Resource{authService, harness.ConfigMap{Name: "extra", Data: harness.Map{"X-Tenant": "blue"}}},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			answer := n.Get("/").WantSeen("auth", "X-Auth-Request-Redirect", "/after").
				WantSeen("auth", "X-Tenant", "blue").WantSeen("app", "X-Tenant", "")
			if asked, passed := answer.Hit("auth").Method, answer.Hit("app").Method; asked != "POST" || passed != "GET" {
				t.Errorf("the auth service got %s and the backend %s", asked, passed)
			}
		},
	},
	{
		covers:      "auth-signin auth-signin-redirect-param",
		annotations: withAuthURL(harness.Map{"auth-signin": "https://login.test/start", "auth-signin-redirect-param": "next"}),
		also:        []harness.Resource{authService},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("auth", harness.Reply{Status: 401}.ServeHTTP)
			n.Get("/a?b=1").Want(302).WantHeader("Location", n.Expand("https://login.test/start?next=http://{host}%2Fa%3Fb%3D1"))
		},
	},
	{
		covers:      "auth-always-set-cookie",
		annotations: withAuthURL(harness.Map{"auth-always-set-cookie": "true"}),
		also:        []harness.Resource{authService, variantIngress("usual", withAuthURL(nil))},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Handle("auth", harness.Reply{Headers: []string{"Set-Cookie: fresh=1"}}.ServeHTTP)
			n.Handle("app", harness.Reply{Status: 500}.ServeHTTP)
			n.Get("/").WantHeader("Set-Cookie", "fresh=1")
			n.Get("http://usual.{host}/").WantHeader("Set-Cookie", "")
		},
	},
	{
		covers:      "auth-cache-key auth-cache-duration",
		annotations: withAuthURL(harness.Map{"auth-cache-key": "$http_x_token", "auth-cache-duration": "200 1h"}),
		also: []harness.Resource{
			authService, variantIngress("brief", withAuthURL(harness.Map{"auth-cache-key": "$http_x_token", "auth-cache-duration": "200 1s"})),
		},
		check: func(_ *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			n.Get("/", "X-Token: a").Want(200)
			n.Get("http://brief.{host}/", "X-Token: b").Want(200)
			n.Handle("auth", harness.Reply{Status: 401}.ServeHTTP)
			n.Get("/", "X-Token: b").Want(401)
			n.Get("http://brief.{host}/", "X-Token: a").Want(401) // one route's verdict is not another's
			n.Await(harness.Request{URL: "http://brief.{host}/", Headers: []string{"X-Token: b"}}, 401)
			for range 4 {
				n.Get("/", "X-Token: a").Want(200)
			}
		},
	},
	{
		covers:      "auth-keepalive auth-keepalive-requests",
		annotations: withAuthURL(harness.Map{"auth-keepalive": "4"}),
		also: []harness.Resource{
			authService, harness.Service{Name: "other"},
			variantIngress("usual", withAuthURL(nil)),
			variantIngress("few", harness.Map{"auth-url": "http://other.{ns}.svc.cluster.local/", "auth-keepalive": "4", "auth-keepalive-requests": "2"}),
		},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			for host, want := range map[string]int{"usual.{host}": 6, "{host}": 1, "few.{host}": 3} {
				conn, sources := n.Connect(harness.Request{}), map[string]bool{}
				for range 6 {
					sources[conn.Get("/", "Host: "+host).Want(200).Hits[0].RemoteAddr] = true
				}
				if len(sources) != want {
					t.Errorf("%s: 6 checks took %d connections, want %d", host, len(sources), want)
				}
			}
		},
	},
	{
		covers:      "auth-keepalive-timeout",
		annotations: withAuthURL(harness.Map{"auth-keepalive": "4", "auth-keepalive-timeout": "2"}),
		also:        []harness.Resource{authService},
		check: func(t *testing.T, n *harness.Tenant, _ *harness.Genkan) {
			conn := n.Connect(harness.Request{})
			source := conn.Get("/").Hit("auth").RemoteAddr
			if again := conn.Get("/").Hit("auth").RemoteAddr; again != source {
				t.Fatal("the connection to the auth service was not kept")
			}
			harness.Eventually(t, func() error { return noConnectionFrom(netip.MustParseAddrPort(source)) })
		},
	},
	{
		covers:      "enable-global-auth",
		annotations: harness.Map{"enable-global-auth": "false"},
		settings:    harness.Map{"global-auth-url": "http://global-auth.{host}/"},
		check: func(_ *testing.T, n *harness.Tenant, g *harness.Genkan) {
			g.Outside("login", "global-auth.{host}")
			g.Handle("login", harness.Reply{Status: 401}.ServeHTTP)
			n.Get("/").Want(200)
			n.Get(plainURL).Want(401)
		},
	},
}

func noConnectionFrom(source netip.AddrPort) error {
	const established = 1
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	sockets, err := proc.NetTCP() //nolint:staticcheck // deprecated for being slow with many sockets, and there are few
	for _, socket := range sockets {
		if socket.St == established && socket.LocalAddr.String() == source.Addr().String() && socket.LocalPort == uint64(source.Port()) {
			return fmt.Errorf("the connection from %s is still open", source)
		}
	}
	return err
}
