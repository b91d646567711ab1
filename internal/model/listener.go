package model

import (
	"slices"
	"strings"
)

// Listener gives one of the Pools' ports hosts of its own. A port of the Pools that has no listener closes every connection.
type Listener struct {
	// Name has no spaces. Listeners of one name have the same hosts.
	Name string `json:"name"`
	// Port is NGINX's, and PublicPort the one that clients connect to.
	Port       int `json:"port"`
	PublicPort int `json:"publicPort,omitempty"`
	// Since is a Unix time. A connection that is older was meant for the port's previous listener.
	Since  int64  `json:"since,omitempty"`
	Source Source `json:"source,omitzero"`
}

// The listeners that share the HTTP port and the HTTPS port with the hosts of Ingresses, whose listener
// has no name. A request goes to the most specific host of either, and to the Ingresses' if both have the name.
const (
	SharedHTTP  = "http"
	SharedHTTPS = "https"
)

// HostName returns the name under which a listener's host is stored.
func HostName(listener, hostname string) string {
	if listener == "" {
		return hostname
	}
	return listener + " " + hostname
}

// SplitHostName is the reverse of HostName. It is not for regex aliases, which may hold spaces.
func SplitHostName(name string) (listener, hostname string) {
	if listener, hostname, found := strings.Cut(name, " "); found && !strings.HasPrefix(name, PatternHost) {
		return listener, hostname
	}
	return "", name
}

// Pool is what the ports of one part of the Pools speak.
type Pool string

// The pools. A port of TLSPool looks at the SNI first, and so can serve TLS streams beside HTTPS.
const (
	HTTPPool  Pool = "http"
	HTTPSPool Pool = "https"
	TLSPool   Pool = "tls"
	TCPPool   Pool = "tcp"
	UDPPool   Pool = "udp"
)

// AllPools lists the pools in the order of their ports.
var AllPools = []Pool{HTTPPool, HTTPSPool, TLSPool, TCPPool, UDPPool}

// Pools is a range of ports that NGINX opens in advance, so that a new listener needs
// no reload. Each Pool has an equal part of it. The zero value has no ports.
type Pools struct{ First, Last int }

// Size is the number of ports in each pool.
func (p Pools) Size() int { return (p.Last - p.First + 1) / len(AllPools) }

// Range returns the first and the last port of a pool.
func (p Pools) Range(pool Pool) (first, last int) {
	first = p.First + slices.Index(AllPools, pool)*p.Size()
	return first, first + p.Size() - 1
}

// DNSPort is the public port of DNS.
const DNSPort = 53

// RangeFor returns the part of a pool for the listeners of a public port. The last tenth of the UDPPool is for DNS: there a
// session ends with its answer, and does not wait to be idle. NGINX fixes that for each port.
func (p Pools) RangeFor(pool Pool, publicPort int) (first, last int) {
	first, last = p.Range(pool)
	switch tenth := p.Size() / 10; {
	case pool != UDPPool || tenth == 0:
		return first, last
	case publicPort == DNSPort:
		return last - tenth + 1, last
	default:
		return first, last - tenth
	}
}

// Has reports whether a port is one of a pool's.
func (p Pools) Has(pool Pool, port int) bool {
	first, last := p.Range(pool)
	return first <= port && port <= last
}
