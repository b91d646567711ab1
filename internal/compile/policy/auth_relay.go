package policy

import (
	"cmp"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// As in ingress-nginx, the call to an HTTPS auth service is under the proxy-ssl settings.
// Lua cannot verify by a CA of its choice, so such a call goes through a relay.

// CallsAuthOverTLS reports whether the policy has an auth-url that may be HTTPS.
func CallsAuthOverTLS(p *model.Policy) bool {
	return p.Access != nil && p.Access.External != nil && !strings.HasPrefix(strings.ToLower(p.Access.External.URL[0]), "http://")
}

// HoldsForAuthCall reports whether the settings, which may be nil, apply to their own object's auth calls.
func (t *BackendTLS) HoldsForAuthCall(config *settings.Config) bool {
	return t != nil && (t.Inherited || t.Identity.KeyPair.Value != nil && !config.ProxySSLLocationOnly)
}

// RelayOrPlain returns the profile for the object's auth calls, before any proxy-ssl settings.
func (r *Result) RelayOrPlain() model.Profile {
	return *cmp.Or(r.Relay, &model.Profile{Protocol: model.Relay})
}

// SecureAuthCall sends a policy's auth call through a relay that has these settings.
func (t *BackendTLS) SecureAuthCall(p *model.Policy, relay *model.Profile) {
	access, auth := *p.Access, *p.Access.External
	auth.Relay, auth.TLS = relay.ID, &model.BackendTLS{ID: t.Identity.ID, Name: t.Name, KeyPair: t.Identity.KeyPair}
	if auth.Cache != nil {
		auth.Cache = &model.AuthCache{ID: model.Digest(auth.Cache.ID, t.Identity.ID), Key: auth.Cache.Key, Seconds: auth.Cache.Seconds}
	}
	access.External, p.Access = &auth, &access
}

// SecureOwnAuthCall is for an object that inherits no proxy-ssl settings from its host. It must follow ReadFeatures.
func (in *Reader) SecureOwnAuthCall() {
	own := in.out.BackendTLS
	if in.Closed || !CallsAuthOverTLS(in.policy) || !own.HoldsForAuthCall(in.Config) {
		return
	}
	profile := in.out.RelayOrPlain()
	profile.TLS = own.Profile
	relay, err := in.engine.Profile(profile, in.object)
	if err != nil {
		in.Close(proxySSLSecret.Name, diagnostic.BadValue, "cannot be applied to the call to auth-url: %v.", err)
		return
	}
	own.SecureAuthCall(in.policy, relay)
	in.out.Relay = relay
	in.Ignore("has no effect on a call under the proxy-ssl settings.", AuthKeepalive.Name)
}
