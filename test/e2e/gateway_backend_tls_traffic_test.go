package e2e

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func testSecuredWebSocketsAndBodies(t *testing.T, n *harness.Tenant) {
	n.Apply(securedApp, trusted(harness.CA), backendPolicy{}.yaml(), harness.Route{Annotations: harness.Map{"proxy-body-size": "8m"}})
	echo := openWebSocket(t, n, "http://{host}/chat")
	echo("hello")
	n.Apply(harness.Service{Speaks: harness.TLS, Pods: []string{"app-2"}})
	echo("still there")

	n.Handle("app", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	large := strings.Repeat("0123456789", 300_000)
	if response := n.Do(harness.Request{Method: "POST", Body: []byte(large)}).Want(200); response.Text != large || response.Hit("app").Pod != "app-2" {
		t.Errorf("%d bytes came back as %d, from %s", len(large), len(response.Text), response.Hit("app").Pod)
	}
}

func testSecuredGRPC(t *testing.T, n *harness.Tenant) {
	n.Apply(harness.Service{Speaks: harness.GRPCS}, trusted(harness.CA), backendPolicy{}.yaml(), harness.Route{Kind: "GRPCRoute"})
	client, large := n.GRPC(), bytes.Repeat([]byte("0123456789"), 50_000)
	answer, err := client.UnaryCall(patientContext(t), &testpb.SimpleRequest{Payload: &testpb.Payload{Body: large}})
	if err != nil || !bytes.Equal(answer.GetPayload().GetBody(), large) {
		t.Errorf("a large message came back as %d bytes (%v)", len(answer.GetPayload().GetBody()), err)
	}
	stream, err := client.FullDuplexCall(patientContext(t))
	harness.Check(t, err)
	converse(t, stream, "app-1", "one")
	converse(t, stream, "app-1", "two")
}

func testFailingSecuredPod(t *testing.T, n *harness.Tenant) {
	sound := showing(harness.CA.Issue("app", "backend.internal"))
	serveTLSAs(t, n, "app-1", sound)
	stop := serveTLSAs(t, n, "app-2", showing(harness.CA.Issue("app", "impostor.internal")))
	n.Apply(harness.Service{Speaks: ownTLSPort, Pods: harness.Pods("app", 2)}, trusted(harness.CA), backendPolicy{}.yaml(), harness.Route{})
	for range 40 {
		n.Get("/").WantPod("app-1")
	}
	n.AwaitStderr("TLS to a backend failed", "{ns}/app", "impostor.internal")
	for range 8 { // now that the pod is known to fail, nothing is sent towards it
		n.Do(harness.Request{Method: "POST", Body: []byte("once")}).WantPod("app-1")
	}
	stop()
	serveTLSAs(t, n, "app-2", sound)
	n.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Want(200).Pod() == "app-2" })
}

func testSecuredAttempts(n *harness.Tenant) {
	n.Apply(harness.Service{Speaks: harness.TLS, Pods: harness.Pods("app", 2)}, trusted(harness.CA), backendPolicy{}.yaml(), harness.Route{Rules: `
- {matches: [{path: {value: /retry}}], retry: {codes: [503], attempts: 2, backoff: 10ms}, backendRefs: [{name: app, port: 80}]}
- {matches: [{path: {value: /slow}}], timeouts: {request: 100ms}, backendRefs: [{name: app, port: 80}]}
- {matches: [{path: {value: /session}}], sessionPersistence: {sessionName: session}, backendRefs: [{name: app, port: 80}]}`})
	first := n.Await(harness.Request{URL: "/session"}, 200)
	cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
	for range 6 {
		n.Get("/session", "Cookie: "+cookie).WantPod(first.Pod())
	}
	n.Handle("app-1", harness.Reply{Status: 503}.ServeHTTP)
	for range 4 {
		n.Await(harness.Request{URL: "/retry"}, 200).WantPod("app-2")
	}
	n.Handle("app-1", nil)
	n.Handle("app", harness.Reply{Delay: harness.Patience}.ServeHTTP)
	n.Get("/slow").Want(504)
}

func testSecuredErrorPage(n *harness.Tenant) {
	n.Handle("app", harness.Reply{Status: 404}.ServeHTTP)
	n.Apply(securedApp, harness.Service{Name: "errors"}, trusted(harness.CA), backendPolicy{}.yaml(),
		harness.Route{Annotations: harness.Map{"custom-http-errors": "404", "default-backend": "errors"}})
	n.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Pod() == "errors-1" })
}

func TestBackendTLSPolicyOnATLSRoute(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start("--enable-ssl-passthrough")
	g.AllowLog("application data after close notify") // a client writes to a connection that NGINX is closing
	g.Apply(harness.Gateway{Spec: "{tls: {backend: {clientCertificateRef: {name: client}}}}", Listeners: `
- {name: passed, port: 443, protocol: TLS, hostname: "passed.{host}", tls: {mode: Passthrough}}
- {name: ended, port: 443, protocol: TLS, hostname: "ended.{host}", tls: {mode: Terminate, certificateRefs: [{name: gateway-tls}]}}`},
		harness.Route{Kind: "TLSRoute", Hostnames: []string{"passed.{host}", "ended.{host}"}},
		securedApp, trusted(harness.CA), backendPolicy{}.yaml(), harness.Secret{Name: "client", Cert: harness.CA.Issue("client")})
	response := g.Get("https://ended.{host}/").Want(200)
	seen := response.Hit("app").TLS
	if response.Certificate() != "gateway-tls" || seen.ServerName != "backend.internal" || len(seen.PeerCertificates) != 1 {
		t.Errorf("the client saw the certificate %s, and the backend %+v", response.Certificate(), seen)
	}
	wantClosed := func() {
		t.Helper()
		before := len(g.Hits())
		if response, err := g.Send(harness.Request{URL: "https://ended.{host}/"}); err == nil || len(g.Hits()) > before {
			t.Errorf("the connection was not closed: %v", response)
		}
	}
	g.Apply(trusted(harness.NewCA("another CA")))
	wantClosed()
	g.AwaitStderr("TLS to a backend failed", "{ns}/app", "unknown authority")
	g.Get("https://passed.{host}/").WantPod("app-1")

	g.Delete(trusted(harness.CA))
	g.Get("https://passed.{host}/").WantPod("app-1")
	g.Apply(harness.Service{})
	wantClosed()
}
