package ingress

import (
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

func (b *hostBuilder) addClientAuth() {
	owner := b.first(policy.AuthTLSSecret.Name, func(ing *ingress) bool { return ing.ClientAuth != nil }, func(x, y *ingress) bool {
		theirs, ours := x.ClientAuth.Config, y.ClientAuth.Config
		return theirs == nil || ours == nil || theirs.ID == ours.ID && theirs.Subject == ours.Subject
	})
	if owner == nil {
		return
	}
	config := owner.ClientAuth.Config
	if config == nil {
		b.closeHost(403, owner, policy.AuthTLSSecret.Name)
		return
	}
	forHost := *config
	forHost.ID = model.Digest(b.host.Name, config.ID)
	b.hostPolicy().ClientAuth = &forHost
	// An alias would lose its redirect with a certificate that does not cover it, and plain HTTP carries no client certificate.
	if b.host.Name != b.ruleHost && !b.host.TLS {
		b.host.TLS = b.peek(b.ruleHost).tls()
	}
	for _, ing := range b.members {
		b.warnOfPlainHTTP(ing, owner)
		switch rule := ing.ClientAuth; {
		case rule == nil:
		case rule.Config == nil:
			b.closeHere(ing, 403)
		case rule.Config.Mode == "on" && config.Mode != "on":
			b.report(ing, policy.AuthTLSMode.Name, diagnostic.Warning, diagnostic.Conflict,
				"requires certificates, but the older Ingress %s has set %s for all of %s; make them agree. The Ingress is closed there.", owner.Path(), config.Mode, b.label()).Closes = true
			b.closeHere(ing, 403)
		}
	}
}

func (b *hostBuilder) warnOfPlainHTTP(ing, owner *ingress) {
	config := owner.ClientAuth.Config
	redirects := ing.Policy.HTTPSRedirect != nil && (b.host.TLS || ing.alwaysHTTPS)
	switch {
	case redirects || ing.Closed() || config.Mode != "on" || config.Subject != "": // no subject matches over plain HTTP
	case ing == owner:
		b.report(ing, policy.AuthTLSSecret.Name, diagnostic.Warning, diagnostic.NoEffect, "does not guard plain HTTP, which this Ingress does not redirect; set force-ssl-redirect.")
	default:
		b.report(ing, sslRedirect.Name, diagnostic.Warning, diagnostic.NoEffect,
			"the client certificates that Ingress %s requires on %s do not guard plain HTTP, which this Ingress does not redirect; set force-ssl-redirect.", owner.Path(), b.label())
	}
}
