package check

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// noteIssuers says what tokens and sign-in need of an issuer, which a check never calls.
func (s *subject) noteIssuers() {
	if slices.ContainsFunc(s.findings, func(d diagnostic.Diagnostic) bool { return d.Closes && d.Absent.Name == "" }) {
		return
	}
	note := func(field, format string, args ...any) {
		s.findings = append(s.findings, s.finding(field, diagnostic.Note, diagnostic.Issuer, format, args...))
	}
	if field := policy.JWTIssuer.Name; s.uses(field) && s.uses(policy.JWTKeysSecret.Name) {
		note(field, "requires a bearer token. The keys come from the Secret %s.", value.Quote(s.annotation(policy.JWTKeysSecret.Name)))
	} else if s.uses(field) {
		note(field, "requires a bearer token. The keys come from %s, which was not called; until the controller has them, tokens get 503.",
			value.Quote(cmp.Or(s.annotation(policy.JWTKeysURL.Name), s.annotation(field))))
	}
	if field := policy.OIDCIssuer.Name; s.uses(field) {
		note(field, "has browsers sign in at %s, which was not called; register the redirect URI https://HOST%s there for each host.",
			value.Quote(s.annotation(field)), model.CallbackPath)
	}
}
