package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/genkan-ingress/genkan/internal/kube"
)

const connectTimeout = 30 * time.Second

// Forward returns an address on loopback that leads to a pod's status port until ctx ends.
func Forward(ctx context.Context, config *rest.Config, pod Pod) (address string, err error) {
	if pod.options.StatusPort == 0 {
		return "", UnreachableError{fmt.Errorf("the pod %s has --status-port=0", pod)}
	}
	dialer, err := dialerOf(config, pod)
	if err != nil {
		return "", err
	}
	ready, failed := make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddressesForStreaming(dialer, []string{"127.0.0.1"}, []string{fmt.Sprint("0:", pod.options.StatusPort)}, ctx.Done(), ready, io.Discard, io.Discard)
	if err != nil {
		return "", err
	}
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
		ports, err := forwarder.GetPorts()
		if err != nil {
			return "", err
		}
		return fmt.Sprint("127.0.0.1:", ports[0].Local), nil
	case err = <-failed:
	case <-time.After(connectTimeout):
		err = errors.New("its node does not answer")
	case <-ctx.Done():
		return "", ctx.Err()
	}
	return "", UnreachableError{fmt.Errorf("no port can be forwarded to the pod %s: %w", pod, err)}
}

// dialerOf tries WebSockets and then SPDY, as API servers and the proxies before them may know only one.
func dialerOf(config *rest.Config, pod Pod) (httpstream.Dialer, error) {
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	url := client.Core.Post().Resource("pods").Namespace(pod.Namespace).Name(pod.Name).SubResource("portforward").URL()
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	return portforward.NewFallbackDialerForStreaming(webSocket, plain, func(error) bool { return true }), nil
}
