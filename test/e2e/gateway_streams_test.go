package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// serveRoutes applies routes, and waits for the status that says NGINX has them.
func serveRoutes(n *harness.Tenant, routes ...harness.Route) {
	for _, route := range routes {
		n.Put(route)
	}
	for _, route := range routes {
		n.AwaitStatus(route, "gateway/Accepted=True")
	}
}

func TestStreamRoutes(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil)
	g.Configure(harness.Map{"worker-processes": "2", "log-format-stream": "stream $protocol $remote_addr $proxy_upstream_name $upstream_addr"}).Start()
	g.Apply(harness.Gateway{Dedicated: true})
	g.GatewayPort("gateway", 80) // the pools are open
	g.NoReload(func() {
		for name, test := range map[string]func(*testing.T, *harness.Tenant){"TCP": testTCPRoute, "UDP": testUDPRoute, "TLS": testTLSRoutes} {
			t.Run(name, func(t *testing.T) { test(t, g.NewTenant(t)) })
		}
	})
}

func testTCPRoute(t *testing.T, n *harness.Tenant) {
	speaking := func(name string, pods ...string) harness.Service {
		return harness.Service{Name: name, Speaks: harness.TCP, Pods: append([]string{}, pods...)}
	}
	n.Apply(harness.Gateway{Dedicated: true, Listeners: "[{name: db, port: 5432, protocol: TCP}]"},
		speaking("most", "most"), speaking("some", "some"), speaking("idle", "idle"), speaking("empty"))
	port := n.GatewayPort("gateway", 5432)
	wantPodsOnPort(t, n, port, "")

	serveRoutes(n, harness.Route{Kind: "TCPRoute", Rules: `[{backendRefs: [
		{name: most, port: 80, weight: 7}, {name: some, port: 80, weight: 1}, {name: idle, port: 80, weight: 0},
		{name: empty, port: 80, weight: 1}, {name: missing, port: 80, weight: 1}]}]`})
	counts := map[string]int{}
	for range 400 {
		conn := dialLines(t, n, harness.Request{}, port)
		counts[strings.TrimSuffix(conn.say("x"), " read x")]++
		harness.Check(t, conn.Close())
	}
	// Each bound is more than six standard deviations away.
	if len(counts) != 3 || counts["most"] < 220 || counts["some"] < 4 || counts[""] < 30 {
		t.Errorf("of 400 connections, want about 280 for most, 40 for some and 80 closed, got %v", counts)
	}
	for _, name := range []string{"most", "some"} {
		n.AwaitStdout(fmt.Sprintf("stream TCP %s {ns}-%s-80 %s:", harness.ClientIP, name, n.PodIP(name, name)))
	}

	route := harness.Route{Kind: "TCPRoute", Rules: rulesTo("some")}
	serveRoutes(n, route)
	halfClosed := dialPort(t, n, harness.Request{From: "2001:db8::7"}, port)
	fmt.Fprintln(halfClosed, "last words")
	harness.Check(t, halfClosed.Conn.(*net.TCPConn).CloseWrite())
	if answer, _ := io.ReadAll(halfClosed); string(answer) != "some read last words\n" {
		t.Errorf("a client that has finished sending got %q", answer)
	}
	n.Apply(speaking("some", "next"))
	wantPodsOnPort(t, n, port, "next")
}

func testUDPRoute(t *testing.T, n *harness.Tenant) {
	// Only a backend of the test's own can send what nobody has asked for.
	own := harness.Service{Name: "game", Speaks: harness.UDP}
	backendPort := harness.FreePort()
	n.Apply(harness.Gateway{Dedicated: true, Listeners: "[{name: dns, port: 53, protocol: UDP}, {name: game, port: 7777, protocol: UDP}]"},
		harness.Service{Name: "dns", Speaks: harness.UDP},
		harness.Edited(own, func(object client.Object) {
			if slice, is := object.(*discoveryv1.EndpointSlice); is {
				slice.Ports[0].Port = new(int32(backendPort))
			}
		}))
	backend, err := net.ListenUDP("udp", &net.UDPAddr{IP: n.PodIP("game", "game-1").AsSlice(), Port: backendPort})
	harness.Check(t, err)
	defer backend.Close()
	dns, game := n.GatewayUDPPort("gateway", 53), n.GatewayUDPPort("gateway", 7777)
	serveRoutes(n,
		harness.Route{Kind: "UDPRoute", Name: "dns", Parents: "[{name: gateway, sectionName: dns}]", Rules: rulesTo("dns")},
		harness.Route{Kind: "UDPRoute", Name: "game", Parents: "[{name: gateway, sectionName: game}]", Rules: rulesTo("game")})

	go func() { // it answers twice, with the address that it sees
		for packet := make([]byte, 100); ; {
			_, from, err := backend.ReadFrom(packet)
			if err != nil {
				return
			}
			for range 2 {
				_, _ = backend.WriteTo([]byte(from.String()), from)
			}
		}
	}()
	player := dialUDP(t, harness.ProxyIP, game)
	seen := map[string]bool{}
	for range 10 {
		seen[exchange(t, player, "move")] = true
		seen[exchange(t, player, "")] = true
	}
	if len(seen) != 1 {
		t.Errorf("one session came to the backend from %v", seen)
	}

	for _, address := range []string{harness.ProxyIP, "::1"} {
		if got := exchange(t, dialUDP(t, address, dns), "query"); got != "dns-1 read query" {
			t.Errorf("the query got %q", got)
		}
	}
	// A session is logged as it ends, and that of the game, which is older, is still open.
	n.AwaitStdout("stream UDP ::1 {ns}-dns-80")
	if !seen[exchange(t, player, "move")] {
		t.Error("the session of a query has lasted as long as one that is idle")
	}
}

func testTLSRoutes(t *testing.T, n *harness.Tenant) {
	on := func(listener string, route harness.Route) harness.Route {
		route.Parents = "[{name: gateway, sectionName: " + listener + "}]"
		return route
	}
	n.Apply(harness.Gateway{Dedicated: true, Listeners: `
- {name: passed, port: 443, protocol: TLS, hostname: "*.{host}", tls: {mode: Passthrough}}
- {name: ended, port: 443, protocol: TLS, hostname: "*.db.{host}", tls: {mode: Terminate, certificateRefs: [{name: db}, {name: other}]}}
- {name: web, port: 443, protocol: HTTPS, hostname: "web.db.{host}", tls: {certificateRefs: [{name: gateway-tls}]}}`},
		harness.Secret{Name: "db", Cert: harness.CA.Issue("db", "*.db."+n.Host)}, harness.Secret{Name: "other", Cert: harness.CA.Issue("other", "*.x.db."+n.Host)},
		harness.Service{Name: "secure", Speaks: harness.TLS}, tcpPods("db-1"), harness.Service{})
	port := n.GatewayPort("gateway", 443)
	serveRoutes(n, on("passed", tlsRoute("passed", "*.a.{host}", "secure")), on("passed", tlsRoute("broken", "broken.a.{host}", "missing")),
		on("ended", tlsRoute("ended", "*.db.{host}", "db")), on("web", harness.Route{Hostnames: []string{"web.db.{host}"}}))

	for sni, want := range map[string]string{
		"x.a.{host}": "backend", "Y.X.A.{host}": "backend", "x.db.{host}": "db", "y.x.db.{host}": "other", "web.db.{host}": "gateway-tls",
		"broken.a.{host}": "", "vacant.{host}": "", "unknown.test": "", "": "",
	} {
		conn, got := dialTLS(t, n, harness.Request{SNI: sni}, port)
		if got != want {
			t.Errorf("%q is shown the certificate %q, want %q", sni, got, want)
		} else if (want == "db" || want == "other") && conn.say("x") != "db-1 read x" {
			t.Errorf("%q does not reach its backend", sni)
		}
	}
	n.Do(harness.Request{URL: "https://web.db.{host}/", Port: port, From: "203.0.113.5", H2: true}).
		WantSeen("app", "X-Real-IP", "203.0.113.5").WantSeen("app", "X-Forwarded-Port", "443")
	n.Do(harness.Request{URL: "https://x.a.{host}/", SNI: "web.db.{host}", Port: port}).Want(http.StatusMisdirectedRequest)
	n.Do(harness.Request{URL: "https://x.a.{host}/", Port: port, From: "203.0.113.6"}).WantPod("secure-1")
	n.AwaitStdout("stream TCP 203.0.113.6 {ns}-secure-80")
}
