package policy

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Sign-in with OpenID Connect. Package dataplane/identity speaks to the provider.
var (
	OIDCIssuer = annotation.Text(annotation.OwnPrefix+"oidc-issuer", annotation.High, "Have browsers [sign in](../sign-in.md) at the OpenID Connect provider with this issuer URL.").Protects()
	oidcClient = annotation.Ref(annotation.OwnPrefix+"oidc-client-secret", "Secret", annotation.Medium,
		"The Secret with the client-id and client-secret that the provider has given out, and optionally a session-key for the cookies.").Protects()
	oidcScopes = annotation.New(annotation.OwnPrefix+"oidc-scopes", "list", annotation.Low, value.ParseScopes,
		"The scopes that a sign-in asks for, besides openid and those of genkan.io/required-scopes.").Default("profile email").Protects()
	oidcLifetime = annotation.Timeout(annotation.OwnPrefix+"oidc-session-lifetime", annotation.Low,
		"How long after a sign-in the session ends, however often it is refreshed.").Default("24h").Protects()
)

// minSessionKey is the fewest bytes that cookies are encrypted by. Any user could guess at fewer, offline.
const minSessionKey = 16

func readSignIn(in *Reader, rules model.ClaimRules) *model.SignIn {
	if !OIDCIssuer.Has(in.Reader) {
		in.closeWithout([]string{OIDCIssuer.Name}, oidcClient.Name, oidcScopes.Name, oidcLifetime.Name)
		return nil
	}
	_, longestHeader := in.Config.HeaderBuffers()
	s := &model.SignIn{
		Issuer: in.issuerURL(OIDCIssuer), Scopes: []string{"openid"},
		Lifetime: int64(max(time.Duration(oidcLifetime.Get(in.Reader))/time.Second, 1)), MaxCookie: int(longestHeader),
	}
	for _, scope := range slices.Concat(oidcScopes.Get(in.Reader), rules.Scopes) {
		if !slices.Contains(s.Scopes, scope) {
			s.Scopes = append(s.Scopes, scope)
		}
	}
	readClient(in, s)
	judgedBy, _ := json.Marshal(struct { // plain fields cannot fail
		model.ClaimRules
		Asked    []string
		Lifetime int64
	}{rules, s.Scopes, s.Lifetime})
	s.Binding = model.Digest(in.object.Namespace, s.Issuer, s.ClientID, string(judgedBy))
	return s
}

func readClient(in *Reader, s *model.SignIn) {
	if !oidcClient.Has(in.Reader) {
		in.Close(OIDCIssuer.Name, diagnostic.BadValue, "needs %s, the name of a Secret with client-id and client-secret.", oidcClient.Name)
	}
	secret := in.smallSecret(oidcClient)
	if secret == nil {
		return
	}
	s.ClientID, s.ClientSecret = secretText(secret, "client-id"), model.Confidential(secretText(secret, "client-secret"))
	s.SessionKey = cmp.Or(model.Confidential(secretText(secret, "session-key")), s.ClientSecret)
	switch {
	case s.ClientID == "":
		in.Close(oidcClient.Name, diagnostic.Missing, "%s has no client-id; add the one that the provider has given out.", secret.Key)
	case len(s.SessionKey) < minSessionKey:
		in.Close(oidcClient.Name, diagnostic.Missing, "%s has no session-key, or else client-secret, of %d bytes or more to encrypt sessions by; "+
			"add a session-key from `openssl rand -hex 32`.", secret.Key, minSessionKey)
	}
}

// WithSignInPaths returns the host with the callback and the sign-out path, if one of its routes has a sign-in.
// They belong to no object, so that none can take them or put a guard before them.
func WithSignInPaths(host *model.Host) *model.Host {
	if host == nil {
		return nil
	}
	var byID map[string]model.Shared[*model.Identity]
	for _, p := range host.Policies {
		if p.Access != nil && p.Access.Identity.Content != nil && p.Access.Identity.Content.SignIn != nil {
			if byID == nil {
				byID = map[string]model.Shared[*model.Identity]{}
			}
			byID[p.Access.Identity.Content.ID] = p.Access.Identity
		}
	}
	if byID == nil || host.Routes == nil {
		return host
	}
	p := &model.Policy{Profile: BareProfile.ID, GlobalErrors: true}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		p.SignIns = append(p.SignIns, byID[id])
	}
	host = new(*host) // the front end may keep its parts
	host.Policies = append(slices.Clip(host.Policies), p)
	var own []model.Route
	for _, path := range []string{model.CallbackPath, model.SignOutPath} {
		own = append(own, model.Route{Exact: path, Tier: host.Routes[0].Tier, Policy: len(host.Policies), Action: model.SignInPath})
	}
	host.Routes = append(own, host.Routes...)
	if !slices.ContainsFunc(host.Profiles, func(p *model.Profile) bool { return p.ID == BareProfile.ID }) {
		host.Profiles = append(slices.Clip(host.Profiles), BareProfile)
	}
	return host
}
