package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	plainListener = "[{name: http, port: 80, protocol: HTTP}]"
	everyListener = `
- {name: http, port: 80, protocol: HTTP}
- {name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: gateway-tls}]}}
- {name: mixed, port: 8443, protocol: HTTPS, hostname: "{host}", tls: {certificateRefs: [{name: gateway-tls}]}}
- {name: tls, port: 8443, protocol: TLS, hostname: "tls.{host}", tls: {mode: Terminate, certificateRefs: [{name: gateway-tls}]}}
- {name: tcp, port: 5432, protocol: TCP}`
)

// endRests makes the freed ports look as if they had rested for long.
func endRests(t *testing.T, g *harness.Genkan) {
	t.Helper()
	freed := regexp.MustCompile(`"freed":\d+`)
	harness.Eventually(t, func() error {
		var ledger corev1.ConfigMap
		harness.Check(t, g.Server().Get(t.Context(), client.ObjectKey{Namespace: harness.Home, Name: g.Class + "-gateway-ports"}, &ledger))
		for port, entry := range ledger.Data {
			ledger.Data[port] = freed.ReplaceAllString(entry, `"freed":1`)
		}
		return g.Server().Update(t.Context(), &ledger)
	})
}

func TestAReusedPortNeverReachesTheWrongGateway(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil)
	g.GatewayPorts.Last = g.GatewayPorts.First + len(model.AllPools) - 1
	g.Start()
	first, second := g.NewTenant(t), g.NewTenant(t)
	gateway, route := harness.Gateway{Dedicated: true, Listeners: plainListener}, harness.Route{Hostnames: []string{}}
	first.Apply(gateway, harness.Service{Pods: []string{"first"}})
	serveRoutes(first, route)
	request := harness.Request{Port: first.GatewayPort("gateway", 80)}
	held := first.Connect(request)
	held.Get("/").WantPod("first")

	g.NoReload(func() {
		second.Apply(gateway, harness.Service{Pods: []string{"second"}}, route)
		second.AwaitStatus(gateway, "Programmed=False")
		first.Do(request).WantPod("first")

		first.Delete(gateway)
		harness.Eventually(t, func() error {
			if answer, err := held.Send(request); err == nil {
				return fmt.Errorf("the deleted Gateway's connection still gets answers: %v", answer)
			}
			return nil
		})
		wantNoAnswer(t, first, request, "its port rests")
		if len(second.Hits()) > 0 {
			t.Error("a request for the first Gateway has reached the second")
		}

		harness.Eventually(t, func() error {
			endRests(t, g)
			_, err := second.Send(request)
			return err
		})
		if port := second.GatewayPort("gateway", 80); port != request.Port {
			t.Fatalf("the second Gateway has the port %d, and the pool only %d", port, request.Port)
		}
		second.Do(request).WantPod("second")
		first.Do(request).WantPod("second") // the first tenant's route is still there, but has no Gateway
	})
}

func TestGatewayPortsBesideOtherSettings(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil)
	g.Configure(harness.Map{
		"use-proxy-protocol": "true", "bind-address": harness.ProxyIP, "max-worker-connections": "64", "worker-processes": "2",
		"allow-snippet-annotations": "true", "annotations-risk-level": "Critical", "log-format-stream": "stream $remote_addr $proxy_upstream_name",
		"server-snippet": "chunked_transfer_encoding on; if ($http_x_blocked) { return 403; }",
	})
	g.Put(tcpPods("db-1"), harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(g.GatewayPorts.First): "{ns}/db:80"}},
		harness.Ingress{Paths: []string{"Prefix / ingress"}, Annotations: harness.Map{"server-snippet": "msie_padding on; return 418;"}},
		harness.Gateway{Dedicated: true, Listeners: everyListener})
	g.Start("--enable-ssl-passthrough", "--tcp-services-configmap={ns}/tcp")
	g.AwaitStderr("{ns}/tcp", "it is one of --gateway-ports")
	ports := map[int]int{}
	for _, public := range []int{80, 443, 8443, 5432} {
		ports[public] = g.GatewayPort("gateway", public)
	}
	serveRoutes(g.Tenant, harness.Route{}, harness.Route{Kind: "TCPRoute", Rules: rulesTo("db")}, tlsRoute("tls", "tls.{host}", "db"))

	wantServed := func(from string) {
		t.Helper()
		g.Get("/").Want(http.StatusTeapot)
		for public, scheme := range map[int]string{80: "http", 443: "https", 8443: "https"} {
			g.Do(harness.Request{URL: scheme + "://{host}/", Port: ports[public], ProxyFor: from}).WantPod("app-1").
				WantSeen("app", "X-Real-IP", from).WantSeen("app", "X-Forwarded-Port", fmt.Sprint(public)).WantSeen("app", "X-Forwarded-Proto", scheme)
			g.Do(harness.Request{URL: scheme + "://{host}/", Port: ports[public], ProxyFor: from, Headers: []string{"X-Blocked: 1"}}).Want(http.StatusForbidden)
		}
		secure, certificate := dialTLS(t, g.Tenant, harness.Request{SNI: "tls.{host}", ProxyFor: from + "1"}, ports[8443])
		if certificate == "" {
			t.Fatal("the TLSRoute's handshake fails")
		}
		for suffix, conn := range map[string]lineConn{"1": secure, "2": dialLines(t, g.Tenant, harness.Request{ProxyFor: from + "2"}, ports[5432])} {
			if got := conn.say("x"); got != "db-1 read x" {
				t.Errorf("a stream got %q", got)
			}
			harness.Check(t, conn.Close())
			g.AwaitStdout("stream " + from + suffix + " {ns}-db-80")
		}
	}
	wantServed("203.0.113.7")
	if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", ports[80])); err == nil {
		t.Error("the port is open beyond bind-address", conn.Close())
	}

	master := g.Master()
	g.Kill(master)
	harness.Eventually(t, func() error {
		if status, _ := g.Health(g.HealthPath); g.Master() == master || g.Master() == 0 || status != http.StatusOK {
			return fmt.Errorf("NGINX is not back: %d", status)
		}
		return nil
	})
	wantServed("203.0.113.8")
}

func TestGatewayPortsThatCannotOpenDisturbNoIngress(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil)
	taken, err := net.Listen("tcp", fmt.Sprint(":", g.GatewayPorts.First+1))
	harness.Check(t, err)
	defer taken.Close()
	gateway := harness.Gateway{Dedicated: true, Listeners: plainListener}
	g.Put(harness.Ingress{}, gateway)
	template := filepath.Join(harness.TempDir(t), "own.tmpl")
	useTemplate := func(text string) { harness.Check(t, os.WriteFile(template, []byte(text), 0o644)) }
	useTemplate(`{{ define "extra-http" }}{{ end }}`)
	g.Start("--template=" + template)
	g.Get("/").WantPod("app-1")
	g.AwaitStderr("{ns}/gateway", fmt.Sprintf("another process has the port %d/tcp", g.GatewayPorts.First+1))
	g.AwaitStatus(gateway, "Programmed=False")

	harness.Check(t, taken.Close())
	old, err := os.ReadFile(filepath.Join(harness.Root(), "test/e2e/testdata/format-1/nginx.tmpl"))
	harness.Check(t, err)
	useTemplate(string(old))
	g.AwaitStderr("{ns}/gateway", "own.tmpl does not open them")
	g.Await(harness.Request{}, http.StatusOK)

	useTemplate(`{{ define "extra-server" }}{{ end }}`)
	g.Do(harness.Request{Port: g.GatewayPort("gateway", 80)}).Want(http.StatusNotFound)
}
