package e2e

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var grpcIngress = harness.Ingress{TLS: "site", Annotations: harness.Map{"backend-protocol": "GRPC"}}

func patientContext(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*harness.Patience)
	t.Cleanup(cancel)
	return ctx
}

// openWebSocket returns a function that sends a message and expects its echo.
func openWebSocket(t *testing.T, n *harness.Tenant, url string) func(message string) {
	t.Helper()
	client := &http.Client{Transport: n.Connect(harness.Request{URL: url}).Transport}
	socket, _, err := websocket.Dial(patientContext(t), n.Expand(url), &websocket.DialOptions{HTTPClient: client})
	harness.Check(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	return func(message string) {
		t.Helper()
		ctx := patientContext(t)
		harness.Check(t, socket.Write(ctx, websocket.MessageText, []byte(message)))
		if _, echo, err := socket.Read(ctx); err != nil || string(echo) != message {
			t.Fatalf("the WebSocket echoed %q as %q (%v)", message, echo, err)
		}
	}
}

// converse sends one message on a stream and expects the pod's answer before anything else is sent.
func converse(t *testing.T, stream testpb.TestService_FullDuplexCallClient, pod, message string) {
	t.Helper()
	harness.Check(t, stream.Send(&testpb.StreamingOutputCallRequest{Payload: &testpb.Payload{Body: []byte(message)}}))
	answer, err := stream.Recv()
	if got := string(answer.GetPayload().GetBody()); err != nil || got != pod+" read "+message {
		t.Fatalf("the stream answered %.40q with %.60q (%v)", message, got, err)
	}
}

func grpcPodOf(t *testing.T, client testpb.TestServiceClient) string {
	t.Helper()
	answer, err := client.UnaryCall(patientContext(t), &testpb.SimpleRequest{})
	harness.Check(t, err)
	return answer.GetHostname()
}

func TestWebSockets(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(harness.Ingress{TLS: "site", Annotations: harness.Map{"ssl-redirect": "false"}})
	for _, url := range []string{"http://{host}/chat", "https://{host}/chat"} {
		echo := openWebSocket(t, g.Tenant, url)
		echo("hello")
		echo("again")
	}
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	for protocol, speaks := range map[string]harness.Protocol{"GRPC": harness.GRPC, "GRPCS": harness.GRPCS} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			g := harness.New(t)
			g.Put(harness.Ingress{TLS: "site", Annotations: harness.Map{"backend-protocol": protocol}}, harness.Service{Speaks: speaks})
			client, ctx := g.Start().GRPC(), patientContext(t)

			large := bytes.Repeat([]byte("0123456789"), 50_000)
			answer, err := client.UnaryCall(ctx, &testpb.SimpleRequest{Payload: &testpb.Payload{Body: large}})
			if err != nil || !bytes.Equal(answer.GetPayload().GetBody(), large) {
				t.Errorf("a large message came back as %d bytes (%v)", len(answer.GetPayload().GetBody()), err)
			}

			_, err = client.UnaryCall(ctx, &testpb.SimpleRequest{ResponseStatus: &testpb.EchoStatus{Code: int32(codes.NotFound), Message: "no such order"}})
			if got := status.Convert(err); got.Code() != codes.NotFound || got.Message() != "no such order" {
				t.Errorf("the backend's status arrived as %v", err)
			}

			stream, err := client.FullDuplexCall(ctx)
			harness.Check(t, err)
			for i := range 20 {
				converse(t, stream, "app-1", fmt.Sprint("message ", i))
			}
			harness.Check(t, stream.CloseSend())
			if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
				t.Errorf("the stream ended with %v", err)
			}
		})
	}
}

func TestGRPCStreamsBehindExternalAuth(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{TLS: "site", Annotations: withAuthURL(grpcIngress.Annotations)}, harness.Service{Speaks: harness.GRPC}, authService)
	client := g.Start().GRPC()
	stream, err := client.FullDuplexCall(patientContext(t))
	harness.Check(t, err)
	converse(t, stream, "app-1", "first")
	converse(t, stream, "app-1", "second")

	g.Handle("auth", harness.Reply{Status: 401}.ServeHTTP)
	if _, err := client.UnaryCall(patientContext(t), &testpb.SimpleRequest{}); status.Code(err) != codes.Unauthenticated {
		t.Errorf("a refused call ended with %v", err)
	}
}

func TestConnectionsSurviveChangesToOtherIngresses(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Start()
	rpc, neighbour := g.NewTenant(t), g.NewTenant(t)
	g.Put(harness.Ingress{})
	rpc.Apply(grpcIngress, harness.Service{Speaks: harness.GRPC})
	echo, kept := openWebSocket(t, g.Tenant, "http://{host}/"), g.Connect(harness.Request{})
	stream, err := rpc.GRPC().FullDuplexCall(patientContext(t))
	harness.Check(t, err)
	stillOpen := func() {
		t.Helper()
		echo("still there")
		converse(t, stream, "app-1", "still there")
		kept.Get("/").Want(200)
	}
	stillOpen()

	g.NoReload(func() {
		for _, annotations := range []harness.Map{
			nil,
			{"rewrite-target": "/x", "proxy-body-size": "50m", "proxy-read-timeout": "600"},
			{"auth-type": "basic", "auth-secret": "users", "allowlist-source-range": "10.0.0.0/8", "limit-rps": "5"},
			{"enable-cors": "true", "affinity": "cookie", "backend-protocol": "HTTPS"},
		} {
			neighbour.Apply(harness.Ingress{TLS: "site", Annotations: annotations}, htpasswdSecret)
			stillOpen()
		}
		neighbour.Delete(harness.Ingress{}, harness.Service{}, harness.Secret{Name: "site"})
		stillOpen()
	})
}

// halfSentRequest holds a connection that a draining worker may not close, and that it has yet to
// route. The function that it returns completes the request and returns the answer's body.
func halfSentRequest(t *testing.T, g *harness.Genkan) (finish func() string) {
	t.Helper()
	conn := dialPort(t, g.Tenant, harness.Request{}, g.HTTPPort)
	answers := bufio.NewReader(conn)
	read := func() string {
		answer, err := http.ReadResponse(answers, nil)
		harness.Check(t, err)
		defer answer.Body.Close()
		body, err := io.ReadAll(answer.Body)
		harness.Check(t, err)
		return string(body)
	}
	// The answer to a whole request in the same packet shows that a worker has the half one.
	head := "GET / HTTP/1.1\r\nHost: " + g.Host + "\r\n"
	fmt.Fprint(conn, head+"\r\n"+head)
	read()
	return func() string {
		fmt.Fprint(conn, "\r\n")
		return read()
	}
}

func TestWorkersFromBeforeAReloadFollowEndpoints(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{})
	g.Start()
	finish, workers := halfSentRequest(t, g), g.Workers()

	g.Configure(harness.Map{"worker-processes": fmt.Sprint(len(workers) + 1)})
	g.AwaitReload(workers)
	g.Apply(harness.Service{Pods: []string{"successor"}})
	if body := finish(); body != "served by successor\n" {
		t.Errorf("the old worker answered %q", body)
	}
}

func TestChangesApplyUntilTheLastConnectionCloses(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(harness.Ingress{})
	g.Start()
	var open []func() string
	for range 50 {
		open = append(open, halfSentRequest(t, g))
	}

	g.Signal(syscall.SIGTERM)
	awaitPortClosed(t, g)
	g.Put(harness.Service{Pods: []string{"successor"}})
	harness.Eventually(t, func() error {
		if len(open) == 0 {
			t.Fatal("every connection that was left reached the old pod")
		}
		body := open[0]()
		if open = open[1:]; body != "served by successor\n" {
			return fmt.Errorf("the draining worker answered %q", body)
		}
		return nil
	})
}

func TestGRPCChannelFollowsEndpoints(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	g.Put(grpcIngress, harness.Service{Speaks: harness.GRPC})
	client := g.Start().GRPC()
	stream, err := client.FullDuplexCall(patientContext(t))
	harness.Check(t, err)
	converse(t, stream, "app-1", "before")

	g.Apply(harness.Service{Speaks: harness.GRPC, Pods: []string{"successor"}})
	if pod := grpcPodOf(t, client); pod != "successor" {
		t.Errorf("a new call reached %s", pod)
	}

	workers := g.Workers()
	g.Configure(harness.Map{"worker-processes": fmt.Sprint(len(workers) + 1)})
	g.AwaitReload(workers)
	converse(t, stream, "app-1", "after a reload")
}
