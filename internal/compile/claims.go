package compile

import (
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Front ends share the HTTP and HTTPS ports, where each name is served by the front end with the oldest claim to it.

// ClaimsKey is what a unit depends on if it reads who claims a name.
func ClaimsKey(hostname string) store.Key { return store.Key{Kind: kindClaims, Name: hostname} }

// ClaimsChanged makes the units dirty that read who claims a name.
func (p *Pass) ClaimsChanged(hostname string) {
	p.MarkReaders(ClaimsKey(hostname))
	// The host of that very name does not depend on the key, which would cost memory for every Ingress.
	if p.c.hosts[hostname] != nil {
		p.Mark(HostUnit(hostname))
	}
}

// Rival returns another front end's claim to a name, if that is older than the asker's oldest.
func (v *View) Rival(asker FrontEnd, hostname string, oldest *store.Annotated) *store.Annotated {
	for _, frontEnd := range v.c.frontEnds {
		if frontEnd == asker || oldest == nil {
			continue
		}
		if other := frontEnd.Oldest(v, hostname); other != nil && HasOlderClaim(other, oldest) {
			return other
		}
	}
	return nil
}

// HasOlderClaim compares an Ingress and a route, in either order. Creation times have whole
// seconds; in a tie the Ingress wins, as it is routes that take over from Ingresses.
func HasOlderClaim(object, other *store.Annotated) bool {
	order := ByCreation(object, other)
	return order < 0 || order == 0 && object.Kind == store.KindIngress
}

// Yield makes a diagnostic say that its object is not served on a name, which a rival has.
func (v *View) Yield(d *diagnostic.Diagnostic, hostname string, rival *store.Annotated) {
	d.Other, d.Severity, d.Reason = rival.Key, diagnostic.Warning, diagnostic.Conflict
	d.SetMessage("%s is served by the older %s; delete that to hand the host over. Until then nothing of this %s is served on it.",
		HostLabel(hostname), rival.Key, d.Object.Kind)
	if v.Config().HostOwnership && rival.Namespace != d.Object.Namespace {
		d.Severity, d.Reason, d.Closes = diagnostic.Error, diagnostic.Forbidden, true
		d.SetMessage("%s belongs to the namespace %s, whose older %s serves it; use another host. Nothing of this %s is served on it.",
			HostLabel(hostname), rival.Namespace, rival.Key, d.Object.Kind)
	}
}

// HostLabel names a host in messages.
func HostLabel(hostname string) string {
	if hostname == model.DefaultHost {
		return "the default host"
	}
	return hostname
}
