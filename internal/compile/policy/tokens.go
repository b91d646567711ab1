package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/jwks"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Bearer tokens. Package dataplane/identity verifies them.
var (
	JWTIssuer = annotation.Text(annotation.OwnPrefix+"jwt-issuer", annotation.High,
		"Require a [bearer token](../tokens.md) whose claim iss is exactly this. Its keys come from this URL's discovery document, unless genkan.io/jwt-jwks-url or genkan.io/jwt-keys-secret gives them.").Protects()
	jwtAudiences = annotation.New(annotation.OwnPrefix+"jwt-audiences", "list", annotation.Low, value.ParseAudiences,
		"The audiences of which a token must name one. genkan.io/jwt-issuer needs it.").Protects()
	JWTKeysURL    = annotation.Text(annotation.OwnPrefix+"jwt-jwks-url", annotation.High, "The URL of the JSON Web Key Set that tokens are verified with.").Protects()
	JWTKeysSecret = annotation.Ref(annotation.OwnPrefix+"jwt-keys-secret", "Secret", annotation.Medium,
		"The Secret with the keys that tokens are verified with: a JSON Web Key Set as jwks.json, or public keys under names that end in .pem.").Protects()
)

func readTokens(in *Reader) *model.Tokens {
	if !JWTIssuer.Has(in.Reader) {
		in.closeWithout([]string{JWTIssuer.Name}, jwtAudiences.Name, JWTKeysURL.Name, JWTKeysSecret.Name)
		return nil
	}
	if !jwtAudiences.Has(in.Reader) {
		in.Close(JWTIssuer.Name, diagnostic.BadValue, "needs %s, or a token for any other service of the issuer would pass; name this service's audience.", jwtAudiences.Name)
	}
	tokens := &model.Tokens{Issuer: JWTIssuer.Get(in.Reader), Audiences: jwtAudiences.Get(in.Reader)}
	switch {
	case JWTKeysURL.Has(in.Reader) && JWTKeysSecret.Has(in.Reader):
		in.Close(JWTKeysURL.Name, diagnostic.BadValue, "cannot stand beside %s; remove one.", JWTKeysSecret.Name)
	case JWTKeysURL.Has(in.Reader):
		tokens.KeysURL = in.issuerURL(JWTKeysURL)
	case JWTKeysSecret.Has(in.Reader):
		tokens.Keys = readKeys(in)
	default:
		in.issuerURL(JWTIssuer)
	}
	return tokens
}

func readKeys(in *Reader) model.Confidential {
	secret := in.smallSecret(JWTKeysSecret)
	if secret == nil {
		return ""
	}
	found := compile.Cached(in.engine.Cache(secret), secret, parseKeys)
	if found.problem != "" {
		in.Close(JWTKeysSecret.Name, diagnostic.Missing, "%s %s.", secret.Key, found.problem)
	}
	return found.set
}

// keys is a Secret's, as one JSON Web Key Set.
type keys struct {
	set     model.Confidential
	problem string
}

func parseKeys(secret *store.Data) *keys {
	var all jwks.Set
	for _, name := range slices.Sorted(maps.Keys(secret.Values)) {
		var set jwks.Set
		var err error
		switch text := []byte(secretText(secret, name)); {
		case name == "jwks.json":
			set, err = jwks.Parse(text, true)
		case strings.HasSuffix(name, ".pem"):
			set = jwks.ParsePEM(text)
		default:
			continue
		}
		if err != nil {
			return &keys{problem: "has a " + name + " that " + err.Error()}
		}
		if set == nil {
			return &keys{problem: "has no usable public key in " + name + "; add one: " + jwks.Fit}
		}
		all = append(all, set...)
	}
	if len(all) == 0 || len(all) > jwks.MaxKeys {
		return &keys{problem: fmt.Sprintf("must hold 1 to %d keys; add a JSON Web Key Set as jwks.json, or a public key under a name that ends in .pem", jwks.MaxKeys)}
	}
	return &keys{set: model.Confidential(all.JSON())}
}
