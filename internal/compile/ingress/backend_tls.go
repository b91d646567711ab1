package ingress

import (
	"cmp"
	"slices"
	"strings"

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
		b.report(ing, "spec.rules", diagnostic.Warning, diagnostic.Conflict,
			"inherits the proxy-ssl settings of Ingress %s on %s, which cannot be applied; have that Ingress fixed. The Ingress is closed there.", owner.Path(), b.label()).Closes = true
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

func callsAuthOverTLS(p *model.Policy) bool {
	return p.Access != nil && p.Access.External != nil && !strings.HasPrefix(strings.ToLower(p.Access.External.URL[0]), "http://")
}

// secureAuthCall puts the call to an HTTPS auth service under the host's proxy-ssl settings, as
// ingress-nginx does. Lua cannot verify by a CA of its choice, so the call goes through a relay.
func (b *hostBuilder) secureAuthCall(ing *ingress, p *model.Policy) {
	if !callsAuthOverTLS(p) {
		return
	}
	owner := b.hostTLS(ing)
	if own := ing.BackendTLS; owner == nil && own != nil && own.Identity.KeyPair.Value != nil && !b.Config().ProxySSLLocationOnly {
		owner = ing // a client certificate with no CA beside it
	}
	if owner == nil {
		return
	}
	relay := b.withHostTLS(ing, owner, p, *cmp.Or(ing.Relay, &model.Profile{Protocol: model.Relay}))
	if p.Closed != 0 {
		return
	}
	b.need(relay)
	rule, access, auth := owner.BackendTLS, *p.Access, *p.Access.External
	auth.Relay, auth.TLS = relay.ID, &model.BackendTLS{ID: rule.Identity.ID, Name: rule.Name, KeyPair: rule.Identity.KeyPair}
	if auth.Cache != nil {
		auth.Cache = &model.AuthCache{ID: model.Digest(auth.Cache.ID, rule.Identity.ID), Key: auth.Cache.Key, Seconds: auth.Cache.Seconds}
	}
	if auth.KeepAlive != nil {
		b.report(ing, policy.AuthKeepalive.Name, diagnostic.Warning, diagnostic.NoEffect, "has no effect on a call under the proxy-ssl settings of Ingress %s.", owner.Path())
	}
	access.External, p.Access = &auth, &access
}
