package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// hostTLS returns the host's oldest Ingress with proxy-ssl settings that spread, or nil. As in
// ingress-nginx they hold for the whole host, but no Ingress gets another namespace's key.
func (b *hostBuilder) hostTLS(ing *ingress) *ingress {
	if b.tlsOwners == nil {
		b.tlsOwners = slices.DeleteFunc(slices.Clone(b.members), func(other *ingress) bool {
			return other.BackendTLS == nil || !other.BackendTLS.Inherited
		})
	}
	for _, other := range b.tlsOwners {
		if other.Namespace == ing.Namespace || b.Config().AllowCrossNamespace {
			return other
		}
	}
	return nil
}

// withHostTLS returns the profile under another Ingress's proxy-ssl settings. If they cannot be applied, it closes the policy.
func (b *hostBuilder) withHostTLS(ing, owner *ingress, p *model.Policy, profile model.Profile) *model.Profile {
	rule := owner.BackendTLS
	if rule.Broken {
		b.wide().CloseFor(owner, "proxy-ssl-secret", []*ingress{ing}, diagnostic.Textf(
			"inherits the proxy-ssl settings of Ingress %s on %s, which cannot be applied; have that Ingress fixed. The Ingress is closed there.", owner.Path(), b.label()))
	} else {
		profile.TLS = rule.Profile
		named, err := b.Profile(profile, &ing.Annotated)
		if err == nil {
			return named
		}
		b.report(ing, "spec.rules", diagnostic.Error, diagnostic.BadValue,
			"cannot have the proxy-ssl settings of Ingress %s: %v. The Ingress is closed.", owner.Path(), err).Closes = true
	}
	p.Closed = 503
	return policy.BareProfile
}

// inheritBackendTLS gives a route with no proxy-ssl settings those of its host.
func (b *hostBuilder) inheritBackendTLS(ing *ingress, p *model.Policy, profile *model.Profile) *model.Profile {
	if !policy.SpeaksTLS(p) || ing.BackendTLS != nil {
		return profile
	}
	owner := b.hostTLS(ing)
	if owner == nil {
		return profile
	}
	p.BackendTLS = owner.BackendTLS.Identity
	return b.withHostTLS(ing, owner, p, *profile)
}

// secureAuthCall puts the call to an HTTPS auth service under the host's proxy-ssl settings.
func (b *hostBuilder) secureAuthCall(ing *ingress, p *model.Policy) {
	if !policy.CallsAuthOverTLS(p) {
		return
	}
	owner := b.hostTLS(ing)
	if owner == nil && ing.BackendTLS.HoldsForAuthCall(b.Config()) {
		owner = ing // a client certificate with no CA beside it
	}
	if owner == nil {
		return
	}
	relay := b.withHostTLS(ing, owner, p, ing.RelayOrPlain())
	if p.Closed != 0 {
		return
	}
	b.need(relay)
	owner.BackendTLS.SecureAuthCall(p, relay)
	if p.Access.External.KeepAlive != nil {
		b.report(ing, policy.AuthKeepalive.Name, diagnostic.Warning, diagnostic.NoEffect, "has no effect on a call under the proxy-ssl settings of Ingress %s.", owner.Path())
	}
}
