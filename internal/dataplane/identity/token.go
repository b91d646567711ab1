package identity

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/genkan-ingress/genkan/internal/jwks"
	"github.com/genkan-ingress/genkan/internal/model"
)

// algorithms lacks "none", the one with no signature. go-jose uses a key only with the algorithms of its type, so a public key never serves as a shared one.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA, jose.HS256, jose.HS384, jose.HS512,
}

// clockSkew is how far an issuer's clock may be ahead. Expiry has no such allowance.
const clockSkew = 30 * time.Second

// unsound says why a token is refused. It quotes nothing of the token, as clients and logs get it.
type unsound string

func (u unsound) Error() string { return string(u) }

var errNoKeys = errors.New("the issuer's keys could not be fetched")

// TokenQuestion asks whether a bearer token may pass.
type TokenQuestion struct {
	Identity model.Identity
	Token    string
}

// CheckToken answers a TokenQuestion.
func (s *Service) CheckToken(ctx context.Context, q TokenQuestion) (Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, longestAnswer)
	defer cancel()
	wanted := q.Identity.Tokens
	issuer := s.tenant(&q.Identity).issuer(&q.Identity, source{wanted.Issuer, wanted.KeysURL, wanted.Keys})
	token, err := issuer.verify(ctx, q.Token, wanted.Audiences)
	if why, is := errors.AsType[unsound](err); is {
		return Verdict{Status: http.StatusUnauthorized, Reason: string(why)}, nil
	} else if err != nil {
		return unavailable, nil //nolint:nilerr // the fetch that failed has logged it
	}
	return verdictOn(judge(q.Identity.ClaimRules, token.claims, token.claims.scopes()), token.Expiry.Time()), nil
}

// verified is a token that its issuer has signed.
type verified struct {
	jwt.Claims
	claims claims
}

// verify looks at the claims first, so that only a token that would pass costs a signature check or a fetch.
func (i *issuer) verify(ctx context.Context, raw string, audiences []string) (*verified, error) {
	came, token := time.Now(), &verified{}
	parsed, err := jwt.ParseSigned(raw, algorithms)
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&token.Claims, &token.claims) != nil {
		return nil, unsound("the token is not a signed JWT")
	}
	if err := token.validate(i.name, audiences); err != nil {
		return nil, err
	}
	known := i.current(ctx)
	if known == nil {
		return nil, errNoKeys
	}
	check := func() error { return checkSignature(parsed, known.keys) }
	if err = i.compute(ctx, check); errors.Is(err, errUnknownKey) || errors.Is(err, errWrongSignature) {
		if newer := i.newer(ctx, came, errors.Is(err, errWrongSignature)); newer != known {
			known = newer
			if err = i.compute(ctx, check); err == nil {
				i.refill()
			}
		}
	}
	if err != nil {
		return nil, err
	}
	return token, token.validate(i.name, audiences) // it may have expired during a fetch
}

func (t *verified) validate(issuer string, audiences []string) error {
	now := time.Now()
	switch {
	case t.Issuer != issuer && (issuer != "https://accounts.google.com" || t.Issuer != "accounts.google.com"): // Google documents both forms
		return unsound("the token is from another issuer")
	case !slices.ContainsFunc(audiences, t.Audience.Contains):
		return unsound("the token is for another audience")
	case t.Expiry == nil:
		return unsound("the token has no expiry")
	case !now.Before(t.Expiry.Time()):
		return unsound("the token has expired")
	case t.NotBefore != nil && now.Add(clockSkew).Before(t.NotBefore.Time()):
		return unsound("the token is not valid yet")
	}
	return nil
}

const (
	errUnknownKey     = unsound("the token's key is unknown")
	errWrongSignature = unsound("the token's signature is wrong")
)

func checkSignature(token *jwt.JSONWebToken, keys jwks.Set) error {
	header, err := token.Headers[0], errUnknownKey
	for _, key := range keys {
		if key.KeyID != header.KeyID && key.KeyID != "" && header.KeyID != "" {
			continue
		}
		if (key.Algorithm == "" || key.Algorithm == header.Algorithm) && token.Claims(key.Key) == nil {
			return nil
		}
		if key.KeyID == header.KeyID {
			err = errWrongSignature
		}
	}
	return err
}
