package policy

import (
	"encoding/json"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// What tokens and sign-in share. They are one guard, in lua/genkan/filters/auth/identity.lua.
var (
	requiredClaims = annotation.New(annotation.OwnPrefix+"required-claims", "YAML map", annotation.Low, value.ParseRequiredClaims,
		"The [claims](../tokens.md#require-claims) that a token or a user must have, each with a value or with a list of which one is enough. Others get 403.").Protects()
	requiredScopes = annotation.New(annotation.OwnPrefix+"required-scopes", "list", annotation.Low, value.ParseScopes,
		"The scopes that a token or a sign-in must all have been granted. Others get 403.").Protects()
	claimHeaders = annotation.New(annotation.OwnPrefix+"claim-headers", "pairs", annotation.Medium, value.ParseClaimHeaders,
		"The headers that carry claims to the backend, in place of any that the client sent, such as X-User=sub, X-Email=email.").Protects()
	issuerCA = annotation.Ref(annotation.OwnPrefix+"issuer-ca-secret", "Secret", annotation.Medium,
		"The Secret with the CA (ca.crt) that the certificate of a token's or a sign-in's issuer is verified by, in place of the public ones.").Protects()
)

// readIdentity adds tokens and sign-in to the checks.
func readIdentity(in *Reader, access *model.Access) {
	rules := model.ClaimRules{Claims: requiredClaims.Get(in.Reader), Scopes: requiredScopes.Get(in.Reader), Headers: claimHeaders.Get(in.Reader)}
	tokens, signIn := readTokens(in), readSignIn(in, rules)
	if tokens == nil && signIn == nil {
		in.closeWithout([]string{JWTIssuer.Name, OIDCIssuer.Name}, requiredClaims.Name, requiredScopes.Name, claimHeaders.Name, issuerCA.Name)
		return
	}
	identity := &model.Identity{Namespace: in.object.Namespace, Tokens: tokens, SignIn: signIn, ClaimRules: rules, Trusted: in.engine.Options().AllowsLocal(in.Config)}
	if signIn == nil && JWTKeysSecret.Has(in.Reader) {
		in.Ignore("has no effect, as the keys come from a Secret and no issuer is called; remove it.", issuerCA.Name)
	} else {
		identity.CA = readIssuerCA(in)
	}
	if signIn == nil && access.Basic != nil && !access.Any {
		in.Warn(JWTIssuer.Name, diagnostic.Conflict, "admits nobody beside auth-type, as the header Authorization holds either a token or a password; set satisfy to any, or remove one.")
	}
	text, _ := json.Marshal(identity) // the model is plain data
	identity.ID = model.Digest(string(text))
	access.Identity = model.Share(identity)
	for _, header := range rules.Headers {
		access.ClaimHeaders = append(access.ClaimHeaders, header.Name)
	}
}

func readIssuerCA(in *Reader) (ca string) {
	if secret := in.smallSecret(issuerCA); secret != nil {
		if ca = compile.Cached(in.engine.Cache(secret), secret, parseAuthority).Content.CA; ca == "" {
			in.Close(issuerCA.Name, diagnostic.Missing, "%s has no certificate as ca.crt; add the CA's.", secret.Key)
		}
	}
	return ca
}

// closeWithout is for annotations that only refine one of some guards. Their author takes such a guard to be there.
func (in *Reader) closeWithout(guards []string, names ...string) {
	if in.ClosedBy(guards...) {
		return
	}
	for _, name := range names {
		if in.Written(name) != "" {
			in.Close(name, diagnostic.BadValue, "checks nothing without %s; add that, or remove this.", strings.Join(guards, " or "))
		}
	}
}

// issuerURL returns a URL that the proxy calls for keys.
func (in *Reader) issuerURL(a *annotation.Annotation[string]) string {
	text, set := a.Lookup(in.Reader)
	url, err := value.ParseWebURL(text)
	switch {
	case !set:
	case err != nil:
		in.Close(a.Name, diagnostic.BadValue, "%s.", value.Explain(text, err))
	case a != JWTKeysURL && (url.RawQuery != "" || strings.Contains(url.Path, "/.well-known/")):
		in.Close(a.Name, diagnostic.BadValue, "%s is not an issuer; write the value of issuer in the discovery document, which has no /.well-known and no query.", value.Quote(text))
	case value.IsLocalName(url.Hostname()):
		if !in.engine.Options().AllowsLocal(in.Config) {
			in.Close(a.Name, diagnostic.Forbidden, "%s is %s", value.Quote(url.Hostname()), compile.LocalAdvice)
		}
	case url.Scheme == "http":
		in.Warn(a.Name, diagnostic.BadValue, "is called with no TLS, so whoever is on the way can replace the keys; use https.")
	}
	return text
}

// smallSecret returns the Secret that an annotation names, if it is no larger than an annotation may be.
func (in *Reader) smallSecret(a *annotation.Annotation[value.Ref]) *store.Data {
	ref, set := a.Lookup(in.Reader)
	if !set {
		return nil
	}
	return in.smallData(a.Name, store.KindSecret, ref)
}

// secretText leaves out what an editor or `echo` adds to a value.
func secretText(secret *store.Data, name string) string {
	return strings.TrimSpace(strings.TrimPrefix(secret.Values[name], "\ufeff"))
}
