package policy

import (
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// AddClientAuth applies that of the oldest member that has one, and reports whether the host now asks for
// certificates. redirects says whether a member sends plain HTTP to HTTPS, once the host does.
func (h Host[M]) AddClientAuth(redirects func(M) bool) bool {
	owner, found := h.First(AuthTLSSecret.Name, func(m M) bool { return m.Compiled().ClientAuth != nil }, func(x, y M) bool {
		theirs, ours := x.Compiled().ClientAuth.Config, y.Compiled().ClientAuth.Config
		return theirs == nil || ours == nil || theirs.ID == ours.ID && theirs.Subject == ours.Subject
	})
	if !found {
		return false
	}
	config := owner.Compiled().ClientAuth.Config
	if config == nil {
		h.close(403, owner, AuthTLSSecret.Name)
		return false
	}
	forHost := *config
	forHost.ID = model.Digest(h.Name, config.ID)
	h.OwnPolicy().ClientAuth = &forHost
	for _, m := range h.Members {
		// No subject matches over plain HTTP.
		if !m.Compiled().Closed() && config.Mode == "on" && config.Subject == "" && !redirects(m) {
			h.warnOfPlainHTTP(m, owner)
		}
		switch rule := m.Compiled().ClientAuth; {
		case rule == nil:
		case rule.Config == nil:
			h.CloseHere(m, 403)
		case rule.Config.Mode == "on" && config.Mode != "on":
			d := h.Report(m, authTLSMode.Name, diagnostic.Warning, diagnostic.Conflict, "requires certificates, but the older %s has set %s for all of %s; make them agree. The %s is closed there.",
				nameOf(owner), config.Mode, h.Label, sourceOf(m).Kind)
			d.Closes, d.Other = true, keyOf(owner)
			h.Report(owner, authTLSMode.Name, diagnostic.Warning, diagnostic.Conflict, "is %s for all of %s, and so closes %s there, which requires certificates; make them agree.",
				config.Mode, h.Label, nameOf(m))
			h.CloseHere(m, 403)
		}
	}
	return true
}

func (h Host[M]) warnOfPlainHTTP(m, owner M) {
	kind := sourceOf(m).Kind
	if m == owner {
		h.Report(m, AuthTLSSecret.Name, diagnostic.Warning, diagnostic.NoEffect, "does not guard plain HTTP, which this %s does not redirect; set force-ssl-redirect.", kind)
		return
	}
	h.Report(m, SSLRedirect.Name, diagnostic.Warning, diagnostic.NoEffect,
		"the client certificates that %s requires on %s do not guard plain HTTP, which this %s does not redirect; set force-ssl-redirect.", nameOf(owner), h.Label, kind)
}
