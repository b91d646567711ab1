package agent

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"

	"github.com/genkan-ingress/genkan/internal/value"
)

const (
	// Go's resolver does not tell a record's TTL; this is below any in common use.
	freshFor      = 3 * time.Second
	lookupTimeout = 10 * time.Second
	// patience is how long to wait for DNS when there is a last good answer to fall back on.
	patience = 500 * time.Millisecond
)

// Resolver looks names up, and keeps each one's last good answer for as long as DNS fails.
type Resolver struct {
	ipv4Only atomic.Bool
	lookup   func(ctx context.Context, network, host string) ([]netip.Addr, error)
	answers  *lru.Cache
	pending  singleflight.Group
}

type answer struct {
	addresses []netip.Addr
	at        time.Time
}

// NewResolver returns a resolver that follows /etc/resolv.conf and /etc/hosts.
func NewResolver() *Resolver {
	return &Resolver{lookup: net.DefaultResolver.LookupNetIP, answers: lru.New(16384)}
}

// Resolve returns a name's addresses in order. Unless trusted, a name with a
// loopback or link-local address is refused.
func (r *Resolver) Resolve(ctx context.Context, name string, trusted bool) ([]netip.Addr, error) {
	addresses, err := r.addresses(ctx, name)
	if at := slices.IndexFunc(addresses, value.IsLocal); at >= 0 && !trusted {
		return nil, fmt.Errorf("it leads to %s, a loopback or link-local address; the ConfigMap's allow-local-addresses would allow that", addresses[at])
	}
	return addresses, err
}

func (r *Resolver) addresses(ctx context.Context, name string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(name); err == nil {
		return []netip.Addr{addr.Unmap().WithZone("")}, nil
	}
	cached, _ := r.answers.Get(name)
	last, known := cached.(answer)
	if known && time.Since(last.at) < freshFor {
		return last.addresses, nil
	}
	var giveUp <-chan time.Time
	if known {
		giveUp = time.After(patience)
	}
	select {
	case result := <-r.pending.DoChan(name, func() (any, error) { return r.ask(context.WithoutCancel(ctx), name) }):
		if result.Err == nil || !known {
			return result.Val.([]netip.Addr), result.Err
		}
	case <-giveUp:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	return last.addresses, nil
}

func (r *Resolver) ask(ctx context.Context, name string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, err := r.lookup(ctx, map[bool]string{true: "ip4", false: "ip"}[r.ipv4Only.Load()], name)
	if err != nil {
		return nil, err
	}
	for i, addr := range addresses {
		addresses[i] = addr.Unmap()
	}
	// Many clusters resolve IPv6 addresses that their pods cannot reach.
	if slices.ContainsFunc(addresses, netip.Addr.Is4) {
		addresses = slices.DeleteFunc(addresses, netip.Addr.Is6)
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	addresses = slices.Compact(addresses)
	r.answers.Add(name, answer{addresses, time.Now()})
	return addresses, nil
}

type nameQuestion struct {
	Name    string
	Trusted bool
}

type nameAnswer struct {
	Addresses []netip.Addr `json:"addresses"`
}

func (a *Agent) resolve(ctx context.Context, q nameQuestion) (nameAnswer, error) {
	addresses, err := a.Resolver.Resolve(ctx, q.Name, q.Trusted)
	return nameAnswer{addresses}, err
}
