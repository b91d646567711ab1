package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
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
	// dialTimeout leaves a call of 5 s time for a second address.
	dialTimeout = 3 * time.Second
	// patience is how long to wait for DNS when there is a last good answer to fall back on.
	patience = 500 * time.Millisecond
)

// Resolver looks names up, and keeps each one's last good answer for as long as DNS fails.
// A name that DNS says does not exist loses it.
type Resolver struct {
	ipv4Only atomic.Bool
	// strictLookup stops at the first failure, where lookup goes on to the next search domain.
	lookup, strictLookup func(ctx context.Context, network, host string) ([]netip.Addr, error)
	answers              *lru.Cache
	pending              singleflight.Group
}

type answer struct {
	addresses []netip.Addr
	at        time.Time
}

// NewResolver returns a resolver that follows /etc/resolv.conf and /etc/hosts.
func NewResolver() *Resolver {
	return &Resolver{lookup: net.DefaultResolver.LookupNetIP, strictLookup: (&net.Resolver{StrictErrors: true}).LookupNetIP, answers: lru.New(16384)}
}

// refusal says that a name has no address that may be called, as against that DNS has failed.
type refusal struct{ error }

// Resolve returns a name's addresses in order. With a final dot, no search domain is
// tried. Unless trusted, a name with a loopback or link-local address is refused.
func (r *Resolver) Resolve(ctx context.Context, name string, trusted bool) ([]netip.Addr, error) {
	addresses, err := r.addresses(ctx, name)
	if at := slices.IndexFunc(addresses, value.IsLocal); at >= 0 && !trusted {
		return nil, refusal{fmt.Errorf("it leads to %s, a loopback or link-local address; the ConfigMap's allow-local-addresses would allow that", addresses[at])}
	}
	return addresses, err
}

// Dial connects to a HOST:PORT that a tenant has chosen. Unless trusted, it refuses one that leads to a local address.
type Dial func(ctx context.Context, address string, trusted bool) (net.Conn, error)

// Dial is a [Dial]. It connects to the very addresses that it has checked.
func (r *Resolver) Dial(ctx context.Context, address string, trusted bool) (conn net.Conn, err error) {
	host, port, _ := net.SplitHostPort(address)
	addresses, err := r.Resolve(ctx, host, trusted)
	for _, addr := range addresses {
		if conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(addr.String(), port)); err == nil {
			break
		}
	}
	return conn, err
}

func (r *Resolver) addresses(ctx context.Context, name string) ([]netip.Addr, error) {
	bare := strings.TrimSuffix(name, ".")
	if addr, err := netip.ParseAddr(bare); err == nil {
		return []netip.Addr{addr.Unmap().WithZone("")}, nil
	}
	if strings.EqualFold(bare, "localhost") { // /etc/hosts has it with no dot
		name = bare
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
		if _, gone := errors.AsType[refusal](result.Err); gone || result.Err == nil || !known {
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
	network := "ip"
	if r.ipv4Only.Load() {
		network = "ip4"
	}
	addresses, err := r.lookup(ctx, network, name)
	if isNotFound(err) && !strings.HasSuffix(name, ".") { // the search domain that has it may be the one that failed
		addresses, err = r.strictLookup(ctx, network, name)
	}
	if isNotFound(err) {
		r.answers.Remove(name)
		return nil, refusal{err}
	}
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

func isNotFound(err error) bool {
	dns, is := errors.AsType[*net.DNSError](err)
	return is && dns.IsNotFound
}

type nameQuestion struct {
	Name    string
	Trusted bool
}

type nameAnswer struct {
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Refusal tells the worker to forget the addresses that it has.
	Refusal string `json:"refusal,omitempty"`
}

func (a *Agent) resolve(ctx context.Context, q nameQuestion) (nameAnswer, error) {
	addresses, err := a.Resolver.Resolve(ctx, q.Name, q.Trusted)
	if _, refused := errors.AsType[refusal](err); refused {
		return nameAnswer{Refusal: err.Error()}, nil
	}
	return nameAnswer{Addresses: addresses}, err
}
