package settings

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
)

// ClientAddress says how a client's address is found. NGINX's realip module can take one step, from a PROXY
// header or from an HTTP header. Where both are needed, Lua takes the second.
type ClientAddress struct {
	// Proxied says that connections start with a PROXY header.
	Proxied bool
	// RealIPHeader is the argument of real_ip_header, or empty if the peer is the client.
	RealIPHeader string
	// TrustedPeers are the arguments of set_real_ip_from.
	TrustedPeers []string
	// Forwarded is what is left to Lua, or nil.
	Forwarded *model.Forwarded
}

// ClientAddress decides that for both nginx.conf and Lua. With TLS passthrough, the connections that NGINX
// terminates itself come through a Unix socket, with a PROXY header.
func (c *Config) ClientAddress(passthrough bool) ClientAddress {
	a := ClientAddress{Proxied: c.UseProxyProtocol || passthrough, TrustedPeers: c.Balancers()}
	if passthrough {
		a.TrustedPeers = append(slices.Clone(a.TrustedPeers), "unix:")
	}
	forwarded := model.Forwarded{Trusted: c.Balancers(), Origin: c.UseForwardedHeaders}
	// As in ingress-nginx, enable-real-ip reads no HTTP header under use-proxy-protocol.
	fromHeader := c.UseForwardedHeaders || c.EnableRealIP && !c.UseProxyProtocol
	switch {
	case a.Proxied && fromHeader:
		a.RealIPHeader, forwarded.ClientHeader = "proxy_protocol", c.ForwardedForHeader
	case a.Proxied:
		a.RealIPHeader = "proxy_protocol"
	case fromHeader:
		a.RealIPHeader = c.ForwardedForHeader
	}
	if c.UseForwardedHeaders && c.ComputeFullForwardedFor {
		forwarded.ChainHeader = "X-Forwarded-For"
	}
	if forwarded.Origin || forwarded.ClientHeader != "" {
		a.Forwarded = &forwarded
	}
	return a
}
