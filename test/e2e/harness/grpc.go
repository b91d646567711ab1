package harness

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
)

// GRPC opens a channel to the tenant's host over TLS. The channel never connects a second time,
// so a call that works shows that its connection stayed open.
//
// Pods that speak GRPC answer UnaryCall with their name in Hostname, or with the status that the
// request asks for, and each message of FullDuplexCall with "POD read PAYLOAD".
func (n *Tenant) GRPC() testpb.TestServiceClient {
	n.t.Helper()
	first := make(chan net.Conn, 1)
	conn, err := n.dial(Request{}, n.genkan.HTTPSPort)
	Check(n.t, err)
	first <- conn
	close(first)
	channel, err := grpc.NewClient("passthrough:///"+n.Host,
		grpc.WithTransportCredentials(credentials.NewTLS(Request{}.tlsConfig(n.Host))),
		grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) {
			if conn, ok := <-first; ok {
				return conn, nil
			}
			return nil, errClosed
		}))
	Check(n.t, err)
	n.t.Cleanup(func() { channel.Close() })
	return testpb.NewTestServiceClient(channel)
}

func grpcServer(secure *tls.Config) *grpc.Server {
	var options []grpc.ServerOption
	if secure != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(secure)))
	}
	server := grpc.NewServer(options...)
	testpb.RegisterTestServiceServer(server, grpcPod{})
	return server
}

type grpcPod struct {
	testpb.UnimplementedTestServiceServer
}

func grpcPodName(ctx context.Context) string {
	caller, _ := peer.FromContext(ctx)
	p, _ := podAt(caller.LocalAddr)
	return p.name
}

func (grpcPod) UnaryCall(ctx context.Context, request *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	if wanted := request.GetResponseStatus(); wanted != nil {
		return nil, status.Error(codes.Code(wanted.GetCode()), wanted.GetMessage())
	}
	return &testpb.SimpleResponse{Hostname: grpcPodName(ctx), Payload: request.GetPayload()}, nil
}

func (grpcPod) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	for {
		request, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		answer := fmt.Appendf(nil, "%s read %s", grpcPodName(stream.Context()), request.GetPayload().GetBody())
		if err := stream.Send(&testpb.StreamingOutputCallResponse{Payload: &testpb.Payload{Body: answer}}); err != nil {
			return err
		}
	}
}
