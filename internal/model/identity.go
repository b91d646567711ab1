package model

import (
	"strings"
)

// The paths that every host with a sign-in has.
const (
	CallbackPath = "/_genkan/callback"
	SignOutPath  = "/_genkan/sign-out"
)

// Identity admits the clients that an issuer vouches for: by a bearer token, or else by a session.
// It names no object, so that sessions outlast the move from an Ingress to a route.
type Identity struct {
	// ID changes with every other field, and so ends the verdicts that workers remember.
	ID string `json:"id"`
	// Namespace is whose share the checks take.
	Namespace string  `json:"namespace"`
	Tokens    *Tokens `json:"tokens,omitempty"`
	SignIn    *SignIn `json:"signIn,omitempty"`
	// CA is PEM. It replaces the machine's authorities for the calls to the issuer.
	CA string `json:"ca,omitempty"`
	// Trusted lets those calls lead to loopback and link-local addresses.
	Trusted bool `json:"trusted,omitempty"`
	ClaimRules
}

// ClaimRules is what a client must have, and what the backend is told of it.
type ClaimRules struct {
	Claims  []RequiredClaim `json:"claims,omitempty"`
	Scopes  []string        `json:"scopes,omitempty"`
	Headers []ClaimHeader   `json:"headers,omitempty"`
}

// RequiredClaim asks that a claim is one of some values, or is a list that holds one.
type RequiredClaim struct {
	Claim string   `json:"claim"`
	AnyOf []string `json:"anyOf"`
}

// ClaimHeader passes a claim to the backend.
type ClaimHeader struct {
	Name  string `json:"name"`
	Claim string `json:"claim"`
}

// Tokens says which bearer tokens are sound. With neither KeysURL nor Keys, the issuer's discovery document names the keys.
type Tokens struct {
	Issuer    string   `json:"issuer"`
	Audiences []string `json:"audiences"`
	KeysURL   string   `json:"keysURL,omitempty"`
	// Keys is a JSON Web Key Set.
	Keys Confidential `json:"keys,omitempty"`
}

// SignIn is an OpenID Connect client.
type SignIn struct {
	Issuer       string       `json:"issuer"`
	ClientID     string       `json:"clientID"`
	ClientSecret Confidential `json:"clientSecret,omitempty"`
	// SessionKey is what the keys of cookies are derived from.
	SessionKey Confidential `json:"sessionKey"`
	// Binding changes with the settings that a session was judged by, and holds no secret. It names the session's cookie.
	Binding string   `json:"binding"`
	Scopes  []string `json:"scopes"`
	// Lifetime is the most seconds that a session lasts, however often it is refreshed.
	Lifetime int64 `json:"lifetime"`
	// MaxCookie is the longest Cookie header that NGINX takes.
	MaxCookie int `json:"maxCookie"`
}

// SignIns answers CallbackPath and SignOutPath for all sign-ins of a host.
type SignIns []Shared[*Identity]

// Describe implements Describer.
func (i *Identity) Describe() string {
	if i == nil {
		return ""
	}
	var ways []string
	if t := i.Tokens; t != nil {
		ways = append(ways, "a token of "+t.Issuer+" for "+firstFew(t.Audiences))
	}
	if i.SignIn != nil {
		ways = append(ways, "a sign-in at "+i.SignIn.Issuer)
	}
	parts := []string{strings.Join(ways, " or ")}
	for _, rule := range i.Claims {
		parts = append(parts, "the claim "+rule.Claim+" with "+when(len(rule.AnyOf) > 1, "one of ")+firstFew(rule.AnyOf))
	}
	parts = append(parts, when(i.Scopes != nil, "the scopes "+firstFew(i.Scopes)))
	for _, header := range i.Headers {
		parts = append(parts, "passes "+header.Claim+" as "+header.Name)
	}
	return join(parts...)
}
