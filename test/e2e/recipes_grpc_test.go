package e2e

import (
	"context"
	"errors"
	"maps"
	"testing"

	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

type duplexStream struct {
	testpb.TestService_FullDuplexCallClient
}

// openDuplex returns a stream on which a first message has been answered. It tries again, as a timeout of 1 s can pass on a busy machine.
func openDuplex(ctx context.Context, t *testing.T, n *harness.Tenant) (stream duplexStream) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		if stream.TestService_FullDuplexCallClient, err = n.GRPC().FullDuplexCall(ctx); err != nil {
			return err
		}
		return stream.exchange(1, 1)
	})
	return stream
}

func (s duplexStream) exchange(messages, size int) error {
	for range messages {
		sendErr := s.Send(&testpb.StreamingOutputCallRequest{Payload: &testpb.Payload{Body: make([]byte, size)}})
		if _, err := s.Recv(); err != nil || sendErr != nil {
			return errors.Join(err, sendErr)
		}
	}
	return nil
}

func callUnary(ctx context.Context, n *harness.Tenant, size int) error {
	answer, err := n.GRPC().UnaryCall(ctx, &testpb.SimpleRequest{Payload: &testpb.Payload{Body: make([]byte, size)}})
	if err == nil && len(answer.GetPayload().GetBody()) != size {
		return errors.New("the message came back with another size")
	}
	return err
}

// wantEndedByProxy tells the proxy's doing from the test's own deadline.
func wantEndedByProxy(ctx context.Context, t *testing.T, without string, err error) {
	t.Helper()
	if err == nil || ctx.Err() != nil {
		t.Errorf("the proxy does not end a call without %s: %v", without, err)
	}
}

func TestGRPCRecipe(t *testing.T) {
	t.Parallel()
	r, api := readRecipe(t, "gRPC"), harness.Service{Name: "api", Port: 50051, Speaks: harness.GRPC}
	shortDefaults := harness.Map{"proxy-read-timeout": "1", "client-body-timeout": "1"} // in place of 60 s
	settings := maps.Clone(shortDefaults)
	maps.Copy(settings, r.settings())
	g, bare := harness.New(t).Configure(settings), harness.New(t).Configure(shortDefaults)

	var working, limited []*harness.Tenant
	impatient := map[*harness.Tenant]string{}
	for kind, beside := range map[string][]harness.Resource{"Ingress": {api}, "GRPCRoute": {api, harness.Gateway{}}} {
		working = append(working, r.serve(g, kind, beside...))
		limited = append(limited, r.without("proxy-body-size").serve(g, kind, beside...))
		impatient[r.without("proxy-read-timeout").serve(g, kind, beside...)] = "proxy-read-timeout"
		impatient[r.serve(bare, kind, beside...)] = "client-body-timeout"
	}
	// A gRPC server's answer to HTTP/1.1 may leave the call hanging, so this pod speaks both.
	overHTTP := r.without("backend-protocol").serve(g, "Ingress", harness.Service{Name: api.Name, Port: api.Port})
	api.Speaks = harness.GRPCS
	working = append(working, r.edited("backend-protocol: GRPC", "backend-protocol: GRPCS").serve(g, "Ingress", api))
	g.Start()
	bare.Start()
	ctx, cancel := context.WithTimeout(t.Context(), 4*harness.Patience)
	defer cancel()

	// These are opened first, so they have been idle for longer by the time that the others have timed out.
	var lasting []duplexStream
	for _, n := range working {
		lasting = append(lasting, openDuplex(ctx, t, n))
	}
	doomed := map[duplexStream]string{}
	for n, without := range impatient {
		doomed[openDuplex(ctx, t, n)] = without
	}
	for stream, without := range doomed {
		_, err := stream.Recv()
		wantEndedByProxy(ctx, t, without, err)
	}

	const part, parts = 256 << 10, 8
	for i, n := range working {
		harness.Check(t, lasting[i].exchange(parts, part))
		harness.Check(t, callUnary(ctx, n, parts*part))
		_, err := n.GRPC().UnaryCall(ctx, &testpb.SimpleRequest{ResponseStatus: &testpb.EchoStatus{Code: int32(codes.NotFound)}})
		if status.Code(err) != codes.NotFound {
			t.Errorf("the server's status became %v", err)
		}
	}
	for _, n := range limited {
		wantEndedByProxy(ctx, t, "proxy-body-size", openDuplex(ctx, t, n).exchange(parts, part))
		wantEndedByProxy(ctx, t, "proxy-body-size", callUnary(ctx, n, parts*part))
	}
	call := harness.Request{Method: "POST", URL: "https://{host}/shop.Cart/Add", H2: true, Headers: []string{"Content-Type: application/grpc"}}
	if protocol := overHTTP.Do(call).Hit(api.Name).Proto; protocol != "HTTP/1.1" {
		t.Errorf("without backend-protocol the pod got %s", protocol)
	}
}
