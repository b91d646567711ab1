package e2e

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var (
	_ = coversFlags(TestTCPServices, "tcp-services-configmap")
	_ = coversFlags(TestUDPServices, "udp-services-configmap")
	_ = coversFlags(TestPassthrough, "enable-ssl-passthrough")
	_ = coversAnnotations(TestPassthrough, "ssl-passthrough")
	_ = coversKeys(TestUDPServices, "proxy-stream-responses")
	_ = coversKeys(TestStreamKeys, "proxy-stream-timeout", "proxy-protocol-header-timeout", "stream-snippet",
		"proxy-stream-next-upstream", "proxy-stream-next-upstream-tries")
)

// lineConn talks to a pod that speaks harness.TCP.
type lineConn struct {
	net.Conn

	lines *bufio.Reader
}

func dialLines(t *testing.T, n *harness.Tenant, r harness.Request, port int) lineConn {
	t.Helper()
	conn := dialPort(t, n, r, port)
	return lineConn{conn, bufio.NewReader(conn)}
}

// say returns the next line after sending one, or "" if the connection ends.
func (c lineConn) say(text string) string {
	fmt.Fprintln(c, text)
	line, err := c.lines.ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) { // a connection that hangs must not pass for a closed one
		return err.Error()
	}
	return strings.TrimSpace(line)
}

// wantPodsOnPort checks who answers 60 connections; "" stands for a connection that was closed.
func wantPodsOnPort(t *testing.T, n *harness.Tenant, port int, want ...string) {
	t.Helper()
	pods := map[string]bool{}
	for range 60 {
		conn := dialLines(t, n, harness.Request{}, port)
		pods[strings.TrimSuffix(conn.say("hello"), " read hello")] = true
		conn.Close()
	}
	if got := slices.Sorted(maps.Keys(pods)); !slices.Equal(got, want) {
		t.Errorf("port %d was answered by %q, want %q", port, got, want)
	}
}

func tcpPods(pods ...string) harness.Service {
	return harness.Service{Name: "db", Speaks: harness.TCP, Pods: append([]string{}, pods...)}
}

func TestTCPServices(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"enable-real-ip": "true"})
	plain, sends, relays, later := harness.FreePort(), harness.FreePort(), harness.FreePort(), harness.FreePort()
	ports := harness.Map{
		fmt.Sprint(plain): "{ns}/db:80", fmt.Sprint(sends): "{ns}/db:web::PROXY", fmt.Sprint(relays): "{ns}/db:80:PROXY:PROXY",
		fmt.Sprint(g.HTTPPort): "{ns}/db:80", "ssh": "{ns}/db:80",
	}
	g.Put(harness.Ingress{}, tcpPods("a", "b"), harness.ConfigMap{Name: "tcp", Data: ports})
	g.Start("--tcp-services-configmap={ns}/tcp")
	wantPodsOnPort(t, g.Tenant, plain, "a", "b")
	held := dialLines(t, g.Tenant, harness.Request{}, plain)
	heldPod, _, _ := strings.Cut(held.say("first"), " ")

	t.Run("bad entries are named, and harm no other", func(*testing.T) {
		g.AwaitStderr("{ns}/tcp", "ssh", "not a port")
		g.AwaitStderr("{ns}/tcp", fmt.Sprint(g.HTTPPort), "the controller itself uses")
		g.Get("/").Want(200)
	})
	t.Run("clients keep their addresses", func(t *testing.T) {
		for port, r := range map[int]harness.Request{sends: {From: "203.0.113.5"}, relays: {ProxyFor: "203.0.113.5"}} {
			if line := dialLines(t, g.Tenant, r, port).say("hello"); !strings.Contains(line, "read PROXY TCP4 203.0.113.5 ") {
				t.Errorf("the backend of port %d began with %q", port, line)
			}
		}
	})
	t.Run("endpoints and Services change with no reload", func(t *testing.T) {
		g.NoReload(func() {
			six := tcpPods("six-a", "six-b")
			six.IPv6 = true
			for _, step := range []harness.Service{tcpPods("b", "c"), tcpPods("d"), six} {
				g.Apply(step)
				wantPodsOnPort(t, g.Tenant, plain, step.Pods...)
			}
			g.Apply(tcpPods(harness.Pods("many", 300)...))
			if line := dialLines(t, g.Tenant, harness.Request{}, plain).say("hello"); !strings.HasPrefix(line, "many-") {
				t.Errorf("with 300 pods, the answer was %q", line)
			}
			g.Apply(tcpPods())
			wantPodsOnPort(t, g.Tenant, plain, "")

			g.Outside("far", "far.{host}")
			ports[fmt.Sprint(plain)] = fmt.Sprint("{ns}/external:", int(harness.TCP))
			g.Apply(harness.ConfigMap{Name: "tcp", Data: ports},
				harness.Service{Name: "external", ExternalName: "far.{host}", Port: int32(harness.TCP), Speaks: harness.TCP})
			wantPodsOnPort(t, g.Tenant, plain, "far")
		})
	})
	t.Run("ports open and close", func(t *testing.T) {
		ports[fmt.Sprint(later)] = "{ns}/db:80"
		delete(ports, fmt.Sprint(sends))
		g.Apply(tcpPods("e"), harness.ConfigMap{Name: "tcp", Data: ports})
		wantPodsOnPort(t, g.Tenant, later, "e")
		if conn, err := g.Dial(harness.Request{}, sends); err == nil {
			conn.Close()
			t.Error("a port that was removed is still open")
		}
	})
	if line := held.say("last"); line != heldPod+" read last" {
		t.Errorf("a connection that was open through it all got %q", line)
	}
}

func dialUDP(t *testing.T, address string, port int) net.Conn {
	t.Helper()
	conn, err := net.Dial("udp", net.JoinHostPort(address, fmt.Sprint(port)))
	harness.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return harness.PatientConn{Conn: conn}
}

// exchange sends a datagram, unless text is empty, and returns the next one that comes.
func exchange(t *testing.T, conn net.Conn, text string) string {
	t.Helper()
	if text != "" {
		_, err := io.WriteString(conn, text)
		harness.Check(t, err)
	}
	packet := make([]byte, 65536)
	size, err := conn.Read(packet)
	harness.Check(t, err)
	return string(packet[:size])
}

func TestUDPServices(t *testing.T) {
	t.Parallel()
	g, port := harness.New(t).Configure(harness.Map{"worker-processes": "2"}), harness.FreePort()
	dns := func(pods ...string) harness.Service {
		return harness.Service{Name: "dns", Speaks: harness.UDP, Pods: pods}
	}
	g.Put(dns("a", "b"), tcpPods("tcp"),
		harness.ConfigMap{Name: "udp", Data: harness.Map{fmt.Sprint(port): "{ns}/dns:80"}},
		harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(port): "{ns}/db:80"}})
	g.Start("--udp-services-configmap={ns}/udp", "--tcp-services-configmap={ns}/tcp")
	wantPods := func(want ...string) {
		t.Helper()
		pods := map[string]bool{}
		for i := range 60 {
			text := strings.Repeat("x", 1+i*20)
			conn := dialUDP(t, []string{harness.ProxyIP, "127.0.0.1", "::1"}[i%3], port)
			pods[strings.TrimSuffix(exchange(t, conn, text), " read "+text)] = true
		}
		if got := slices.Sorted(maps.Keys(pods)); !slices.Equal(got, want) {
			t.Errorf("datagrams were answered by %q, want %q", got, want)
		}
	}
	wantPods("a", "b")
	wantPodsOnPort(t, g.Tenant, port, "tcp")
	g.NoReload(func() {
		g.Apply(dns("c"))
		wantPods("c")
	})
	g.AwaitStdout("[127.0.0.1]", " UDP 200 ")

	// By default the session ends with the first answer, and a later one is lost.
	backendPort := harness.FreePort()
	backend, err := net.ListenUDP("udp", &net.UDPAddr{IP: g.PodIP("dns", "c").AsSlice(), Port: backendPort})
	harness.Check(t, err)
	defer backend.Close()
	g.Configure(harness.Map{"proxy-stream-responses": "2"})
	g.Apply(harness.Edited(dns("c"), func(object client.Object) {
		if slice, isSlice := object.(*discoveryv1.EndpointSlice); isSlice {
			slice.Ports[0].Port = new(int32(backendPort))
		}
	}))
	conn := dialUDP(t, harness.ProxyIP, port)
	fmt.Fprint(conn, "question")
	harness.Check(t, backend.SetDeadline(time.Now().Add(harness.Patience)))
	_, proxy, err := backend.ReadFrom(make([]byte, 100))
	harness.Check(t, err)
	for _, answer := range []string{"first", "second"} {
		_, err = backend.WriteTo([]byte(answer), proxy)
		harness.Check(t, err)
		if got := exchange(t, conn, ""); got != answer {
			t.Errorf("got %q, want %q", got, answer)
		}
	}
}

func TestStreamKeys(t *testing.T) {
	t.Parallel()
	g, port, proxied, own := harness.New(t), harness.FreePort(), harness.FreePort(), harness.FreePort()
	// Only one of the three pods listens on the Service's port.
	podPort := harness.FreePort()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: g.PodIP("db", "up").AsSlice(), Port: podPort})
	harness.Check(t, err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			fmt.Fprintln(conn, "up read hello")
			go func() { _, _ = io.Copy(io.Discard, conn); conn.Close() }()
		}
	}()
	g.Put(harness.Service{Name: "db", Speaks: harness.Protocol(podPort), Pods: []string{"up", "down-1", "down-2"}},
		harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(port): "{ns}/db:80", fmt.Sprint(proxied): "{ns}/db:80:PROXY"}})
	g.Start("--tcp-services-configmap={ns}/tcp")
	wantPodsOnPort(t, g.Tenant, port, "up")

	for key, text := range (harness.Map{"proxy-stream-next-upstream": "false", "proxy-stream-next-upstream-tries": "1"}) {
		g.Configure(harness.Map{key: text}).Sync()
		wantPodsOnPort(t, g.Tenant, port, "", "up")
	}

	g.Configure(harness.Map{
		"proxy-stream-timeout": "300ms", "proxy-protocol-header-timeout": "300ms", "log-format-stream": "port $server_port after $session_time",
		"stream-snippet": fmt.Sprintf(`server { listen %d; return "mine"; }`, own),
	}).Sync()
	awaitClose(t, dialPort(t, g.Tenant, harness.Request{}, port), "")
	awaitClose(t, dialPort(t, g.Tenant, harness.Request{}, proxied), "")
	if line := g.AwaitStdout(fmt.Sprint("port ", proxied)); strings.Contains(line, "after 5.") {
		t.Errorf("the wait for a PROXY header took the default 5 s: %s", line)
	}
	if got := awaitClose(t, dialPort(t, g.Tenant, harness.Request{}, own), ""); got != "mine" {
		t.Errorf("the snippet's server said %q", got)
	}
}

// splitHello sends its first write in two segments, with a pause in which the proxy sees only the first.
type splitHello struct {
	net.Conn

	at int
}

func (c *splitHello) Write(data []byte) (int, error) {
	first, err := c.Conn.Write(data[:c.at])
	if err != nil {
		return first, err
	}
	if c.at > 0 {
		time.Sleep(50 * time.Millisecond)
	}
	c.at = 0
	rest, err := c.Conn.Write(data[first:])
	return first + rest, err
}

func TestPassthrough(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"log-format-stream": "passed $remote_addr $proxy_upstream_name"})
	g.Put(harness.Ingress{TLS: "site"}, harness.Service{Name: "secure", Speaks: harness.TLS})
	g.Start("--enable-ssl-passthrough")
	secure := harness.Request{URL: "https://{host}/", From: "203.0.113.5"}
	wantCertificate := func(r harness.Request, want string) *harness.Response {
		t.Helper()
		answer := g.Do(r)
		if got := answer.Certificate(); got != want {
			t.Errorf("the certificate is that of %q, want %q", got, want)
		}
		return answer
	}
	wantCertificate(secure, "site").WantSeen("app", "X-Real-IP", "203.0.113.5")

	g.NoReload(func() {
		g.Apply(harness.Ingress{TLS: "site", Paths: []string{"Prefix / secure"}, Annotations: harness.Map{"ssl-passthrough": "true"}})
		wantCertificate(secure, "backend").WantPod("secure-1")
		wantCertificate(harness.Request{URL: secure.URL, SNI: strings.ToUpper(g.Host), From: "2001:db8::7"}, "backend")
		g.AwaitStdout("passed 203.0.113.5 {ns}-secure-80")
		g.AwaitStdout("passed 2001:db8::7 ")
		g.Do(harness.Request{URL: "https://unknown.{host}/", SNI: harness.None}).Want(404)

		for _, at := range []int{3, 60} {
			conn := tls.Client(&splitHello{dialPort(t, g.Tenant, secure, g.HTTPSPort), at}, &tls.Config{InsecureSkipVerify: true, ServerName: g.Host})
			harness.Check(t, conn.Handshake())
			if got := conn.ConnectionState().PeerCertificates[0].Subject.CommonName; got != "backend" {
				t.Errorf("a ClientHello split after %d bytes got the certificate %q", at, got)
			}
		}

		held := g.Connect(secure)
		held.Get(secure.URL).WantPod("secure-1")
		g.Apply(harness.Service{Name: "secure", Speaks: harness.TLS, Pods: []string{"next-1", "next-2"}})
		if pods := podsAnswering(g.Tenant, 40, secure); pods["next-1"] == 0 || pods["next-2"] == 0 || len(pods) != 2 {
			t.Errorf("the answers came from %v", pods)
		}
		g.Apply(harness.Service{Name: "secure", Speaks: harness.TLS, Pods: []string{}})
		wantNoAnswer(t, g.Tenant, secure, "the backend has no pod")

		g.Apply(harness.Ingress{TLS: "site"})
		wantCertificate(secure, "site").WantPod("app-1")
		held.Get(secure.URL).WantPod("secure-1")
	})

	g.Configure(harness.Map{"use-proxy-protocol": "true", "log-format-stream": "passed $remote_addr"})
	g.Apply(harness.Ingress{Paths: []string{"Prefix / secure"}, Annotations: harness.Map{"ssl-passthrough": "true"}}, harness.Service{Name: "secure", Speaks: harness.TLS})
	wantCertificate(harness.Request{URL: secure.URL, ProxyFor: "203.0.113.77"}, "backend").WantPod("secure-1")
	g.AwaitStdout("passed 203.0.113.77")
}
