package publish

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

const (
	portInUse  = "another process has it"
	portInPool = "it is one of --gateway-ports, which Gateways have; choose another port, or another range"
	poolInUse  = "another process has the port "
)

// PortMayOpen reports whether a reason for refusing a port may pass, so that it is worth trying again from time to time.
func PortMayOpen(reason string) bool {
	return reason == portInUse || reason == portInPool || strings.HasPrefix(reason, poolInUse)
}

var poolsSubject = model.Subject{Kind: model.PortSubject, Text: model.PoolsPort}

func portSubject(stream model.Stream) model.Subject {
	return model.Subject{Kind: model.PortSubject, Text: stream.Address()}
}

// inPools reports whether one of the pools has a port.
func inPools(pools model.Pools, port model.Stream) bool {
	return slices.ContainsFunc(model.AllPools, func(pool model.Pool) bool { return (pool == model.UDPPool) == port.UDP && pools.Has(pool, port.Port) })
}

// busyPorts finds what `nginx -t` lets pass and a reload would fail on.
func (p *Publisher) busyPorts(ctx context.Context, plan *nginx.Plan) map[model.Subject]string {
	if reason := p.busyPools(ctx, plan); reason != "" {
		return map[model.Subject]string{poolsSubject: reason}
	}
	refusals := portsInPools(plan.Pools, plan.Streams)
	for _, stream := range plan.Streams {
		if !p.isOpen(stream) && isBusy(ctx, plan.Config.BindAddress, stream) {
			refusals[portSubject(stream)] = portInUse
		}
	}
	return refusals
}

// portsInPools has TCP and UDP services give way, as every replica must decide alike, and as one service is less than all Gateways.
func portsInPools(pools model.Pools, streams []model.Stream) map[model.Subject]string {
	refusals := map[model.Subject]string{}
	for _, stream := range streams {
		if inPools(pools, stream) {
			refusals[portSubject(stream)] = portInPool
		}
	}
	return refusals
}

// busyPools returns why the pools cannot be opened, or "".
func (p *Publisher) busyPools(ctx context.Context, plan *nginx.Plan) string {
	pools := plan.Pools
	for _, port := range p.nginx.OwnPorts() {
		if inPools(pools, port) {
			return fmt.Sprintf("the port %d is that of HTTP or HTTPS; choose another range for --gateway-ports", port.Port)
		}
	}
	for _, pool := range model.AllPools {
		for number, last := pools.Range(pool); number <= last; number++ {
			if port := (model.Stream{Port: number, UDP: pool == model.UDPPool}); !p.isOpen(port) && isBusy(ctx, plan.Config.BindAddress, port) {
				return poolInUse + port.Address() + "; free it, or choose another range for --gateway-ports"
			}
		}
	}
	return ""
}

// isOpen reports whether NGINX listens on a port already. A killed master's workers
// may hold a port for a moment, so it counts as NGINX's until a start has failed.
func (p *Publisher) isOpen(port model.Stream) bool {
	ours := p.nginx.Running() || p.loaded != nil && !p.failed
	isSame := func(open model.Stream) bool { return open.Port == port.Port && open.UDP == port.UDP }
	return ours && (inPools(p.loaded.Pools, port) || slices.ContainsFunc(p.loaded.Streams, isSame))
}

func isBusy(ctx context.Context, addresses []string, port model.Stream) bool {
	if addresses == nil {
		addresses = []string{""}
	}
	return slices.ContainsFunc(addresses, func(address string) bool {
		var socket io.Closer
		var err error
		address = net.JoinHostPort(address, strconv.Itoa(port.Port))
		if port.UDP {
			socket, err = (&net.ListenConfig{}).ListenPacket(ctx, "udp", address)
		} else {
			socket, err = (&net.ListenConfig{}).Listen(ctx, "tcp", address)
		}
		if err == nil {
			_ = socket.Close()
		}
		return errors.Is(err, syscall.EADDRINUSE)
	})
}
