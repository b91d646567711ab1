package model

import "strconv"

// Backend is a set of endpoints, or a DNS name that leads to one.
type Backend struct {
	Name string `json:"name"`
	// Label is the backend's name in logs, which need not be unique.
	Label     string     `json:"label,omitempty"`
	Endpoints []Endpoint `json:"endpoints"`
	// Draining endpoints are terminating but still serve.
	Draining []Endpoint `json:"draining,omitempty"`
	External *Endpoint  `json:"external,omitempty"`
	// Unready says why no endpoint is ready, for people. Terminating says that Endpoints holds terminating ones for that reason.
	Unready     string `json:"unready,omitempty"`
	Terminating bool   `json:"terminating,omitempty"`
	// Sticky is the affinity of the Service, which holds on every route to it.
	Sticky *Sticky `json:"sticky,omitempty"`
	// Trusted lets External lead to loopback and link-local addresses.
	Trusted bool `json:"trusted,omitempty"`
}

// Endpoint is one place to connect to.
type Endpoint struct {
	Address string `json:"address"`
	Port    int32  `json:"port"`
	// Pod is for logs and listings. It is a DNS name, or empty.
	Pod string `json:"pod,omitempty"`
}

// Stream is a TCP or UDP port that leads to a backend.
type Stream struct {
	Port    int
	UDP     bool
	Backend string
	// AcceptProxy and SendProxy switch on the PROXY protocol from clients and to the backend.
	AcceptProxy, SendProxy bool
}

// Address names the port, as in 53/udp.
func (s Stream) Address() string {
	if s.UDP {
		return strconv.Itoa(s.Port) + "/udp"
	}
	return strconv.Itoa(s.Port) + "/tcp"
}
