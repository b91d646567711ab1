package dataplane

import (
	"log/slog"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
)

// noteHTTP3 says whether HTTP/3 is served, at the start and whenever a reload changes that.
func (p *Proxy) noteHTTP3(conf *nginx.Conf) {
	now := conf.HTTP3()
	if now == nil || p.http3 != nil && *p.http3 == *now {
		return
	}
	p.http3 = now
	if now.Obstacle == "" {
		slog.Info("serving HTTP/3", "udpPort", p.options.HTTPSPort)
		return
	}
	message := "HTTP/3 is off, and is not advertised: " + now.Obstacle + "."
	slog.Warn(message)
	p.raiseEvent(HTTP3Off, message)
}
