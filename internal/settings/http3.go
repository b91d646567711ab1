package settings

import (
	"slices"
	"strings"
)

// HTTP3Obstacle returns the key whose value rules HTTP/3 out, and the reason and the fix as a clause. Both are empty if no key does.
func (c *Config) HTTP3Obstacle() (key, reason string) {
	switch {
	case c.UseProxyProtocol: // allow lists would judge the load balancer's address
		return "use-proxy-protocol", "QUIC cannot carry the PROXY protocol, so clients' addresses would be lost; turn use-proxy-protocol off, or drop --enable-http3"
	case !slices.Contains(strings.Fields(c.SSLProtocols), "TLSv1.3"):
		return "ssl-protocols", "QUIC needs TLS 1.3; add TLSv1.3 to ssl-protocols, or drop --enable-http3"
	case c.KeepAlive == 0:
		return "keep-alive", "NGINX would end each QUIC connection as it begins; set keep-alive above 0, or drop --enable-http3"
	}
	return "", ""
}
