package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// awaitQUICSockets waits until that many IPv4 sockets have the UDP port of HTTPS. With none, the kernel refuses every packet.
func awaitQUICSockets(t *testing.T, g *harness.Genkan, want int) {
	t.Helper()
	proc, err := procfs.NewDefaultFS()
	harness.Check(t, err)
	harness.Eventually(t, func() error {
		sockets, err := proc.NetUDP()
		inodes := map[uint64]bool{}
		for _, socket := range sockets {
			if int(socket.LocalPort) == g.HTTPSPort {
				inodes[socket.Inode] = true
			}
		}
		if err != nil || len(inodes) != want {
			return fmt.Errorf("the UDP port has %d sockets, want %d (%w)", len(inodes), want, err)
		}
		return nil
	})
}

// wantHTTP3Off checks that HTTPS goes on, and that the log and `explain` say why HTTP/3 does not.
func wantHTTP3Off(t *testing.T, g *harness.Genkan, reason string) {
	t.Helper()
	g.AwaitStderr("HTTP/3 is off", reason)
	awaitQUICSockets(t, g, 0)
	g.Await(secureRoot, 200).WantHeader("Alt-Svc", "")
	if got := explainRequest(t, g, g.Tenant, secureRoot).TLS.HTTP3; got == nil || !strings.Contains(got.Obstacle, reason) {
		t.Errorf("the explanation has %+v, want an obstacle with %q", got, reason)
	}
}

func TestHTTP3IsOffByDefault(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{TLS: "site"})
	g.Start()
	g.Do(secureRoot).Want(200).WantHeader("Alt-Svc", "")
	awaitQUICSockets(t, g, 0)
}

func TestHTTP3OnAnNGINXWithoutIt(t *testing.T) {
	if harness.HasHTTP3() {
		t.Skip("this needs an NGINX without ngx_http_v3_module, such as Debian 12's")
	}
	t.Parallel()
	g := harness.NewInCluster(t)
	g.TwoProcesses = true
	g.Put(harness.Ingress{TLS: "site"})
	g.Start("--enable-http3")
	wantHTTP3Off(t, g, "lacks ngx_http_v3_module")
	awaitEvent(t, "Pod", harness.Home, g.PodName, "HTTP3Off", "lacks ngx_http_v3_module")
}

func TestHTTP3OnAnNGINXThatFailsItsProbe(t *testing.T) {
	g := newWithHTTP3(t)
	g.Put(harness.Ingress{TLS: "site"})
	g.Start("--enable-http3", unlikeNGINX(t, g, `s/void \*more\[7\]/void *more[6]/`))
	wantHTTP3Off(t, g, "fails the probe")
}

func TestHTTP3FollowsTheConfigMap(t *testing.T) {
	g := newWithHTTP3(t)
	g.Put(filesIngress)
	g.Start("--enable-http3")
	for key, value := range map[string]string{"use-proxy-protocol": "true", "ssl-protocols": "TLSv1.2", "keep-alive": "0"} {
		download := startDownload(t, g.Tenant, "{host}/files?flowing", "files")
		g.Configure(harness.Map{key: value})
		wantHTTP3Off(t, g, key)
		g.AwaitStderr("ConfigMap", key+": turns HTTP/3 off")
		awaitClosed(t, download.ended, "a download hangs")

		old := g.Workers()
		g.Configure(nil)
		g.AwaitReload(old)
		g.Do(overHTTP3("{host}")).Want(200).WantHeader("Alt-Svc", altSvc)
	}
}

func TestHTTP3UnderATemplateThatCannotServeIt(t *testing.T) {
	g := newWithHTTP3(t)
	g.Put(harness.Ingress{TLS: "site"})
	path := filepath.Join(harness.TempDir(t), "own.tmpl")
	text := strings.Replace(nginx.BuiltinTemplate, "{{ $config.HTTPSnippet }}", "", 1)
	harness.Check(t, os.WriteFile(path, []byte(text), 0o644))
	g.Start("--enable-http3", "--template="+path)
	wantHTTP3Off(t, g, "own.tmpl must print")
}

func TestHTTP3KeepsItsPortFromUDPServices(t *testing.T) {
	g := newWithHTTP3(t).Configure(harness.Map{"worker-processes": "1"})
	g.Put(harness.Ingress{TLS: "site"}, harness.Service{Name: "dns", Speaks: harness.UDP},
		harness.ConfigMap{Name: "udp", Data: harness.Map{fmt.Sprint(g.HTTPSPort): "{ns}/dns:80"}})
	g.Start("--enable-http3", "--udp-services-configmap={ns}/udp")
	g.AwaitStderr("{ns}/udp", "is for the port of HTTP/3")
	awaitQUICSockets(t, g, 1)
	g.Do(overHTTP3("{host}")).Want(200)
}

func TestHTTP3IsNotAdvertisedByDedicatedGateways(t *testing.T) {
	harness.NeedHTTP3(t)
	t.Parallel()
	g := harness.NewInCluster(t).WithDedicatedGateways(nil)
	g.Put(harness.Ingress{TLS: "site", Paths: []string{"Prefix / ingress"}}, harness.Gateway{Dedicated: true, Listeners: everyListener})
	g.Start("--enable-http3")
	serveRoutes(g.Tenant, harness.Route{})
	for _, port := range []int{443, 8443} {
		g.Await(harness.Request{URL: "https://{host}/", Port: g.GatewayPort("gateway", port)}, 200).WantPod("app-1").WantHeader("Alt-Svc", "")
	}
	wantLines(t, g.Tenant, runGenkan(t, "explain", "--runtime-dir="+g.RuntimeDir, g.Expand("https://{host}/"), g.Expand("--gateway={ns}/gateway")),
		"HTTP/3 off: a Gateway with an address of its own")
	g.Do(overHTTP3("{host}")).WantPod("ingress-1").WantHeader("Alt-Svc", altSvc)
}
