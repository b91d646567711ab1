package gateway

import (
	"iter"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// A hostname here is a name, a wildcard such as *.example.com, or model.DefaultHost for any name.

// place is a hostname on a port.
type place struct {
	// port is the name of a listener of the model, such as model.SharedHTTP or shop/edge:443.
	port, hostname string
}

func (p place) hostName() string { return model.HostName(p.port, p.hostname) }
func (p place) key() store.Key {
	return store.Key{Kind: kindPlace, Namespace: p.port, Name: p.hostname}
}
func (p place) isShared() bool { return p.port == model.SharedHTTP || p.port == model.SharedHTTPS }

// claim is a hostname at an address, on all of its ports.
type claim struct {
	// address is a Gateway's NAMESPACE/NAME, or empty for the shared one.
	address, hostname string
}

func (p place) claim() claim {
	if p.isShared() {
		return claim{"", p.hostname}
	}
	gateway, _, _ := strings.Cut(p.port, ":")
	return claim{gateway, p.hostname}
}

func (c claim) key() store.Key {
	return store.Key{Kind: kindClaim, Namespace: c.address, Name: c.hostname}
}

func isWildcard(hostname string) bool {
	return hostname == model.DefaultHost || strings.HasPrefix(hostname, "*.")
}

// covering yields the hostnames that match all that this one does, from the most specific, which is itself.
func covering(hostname string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(hostname) && hostname != model.DefaultHost {
			_, parent, found := strings.Cut(strings.TrimPrefix(hostname, "*."), ".")
			hostname = model.DefaultHost
			if found {
				hostname = "*." + parent
			}
		}
	}
}

func covers(wide, narrow string) bool {
	return wide == narrow || wide == model.DefaultHost || isWildcard(wide) && strings.HasSuffix(narrow, wide[1:])
}

// intersect returns the hostname that matches what both do.
func intersect(a, b string) (hostname string, overlap bool) {
	if covers(a, b) {
		return b, true
	}
	return a, covers(b, a)
}

// rank is higher for the hostname that Gateway API puts first: a name before any wildcard, and a long wildcard before a short one.
func rank(hostname string) int {
	const longest = 253
	if isWildcard(hostname) {
		return len(hostname) - 1
	}
	return longest + len(hostname)
}

func hostnameOf(written *gatewayv1.Hostname) string {
	if written == nil || *written == "" {
		return model.DefaultHost
	}
	return string(*written)
}
