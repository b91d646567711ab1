package compile

import (
	"crypto/x509"
	"slices"
	"strconv"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Client certificates, which bind a whole host. lua/genkan/tls asks for them, and lua/genkan/filters/client_auth.lua judges.
var (
	authTLSSecret = annotation.Ref("auth-tls-secret", "Secret", annotation.Medium, "The CA of client certificates (ca.crt), and perhaps its revocation list (ca.crl).").Protects()
	authTLSMode   = annotation.Enum("auth-tls-verify-client", annotation.Medium, []string{"on", "off", "optional", "optional_no_ca"},
		"Whether a certificate is required, only checked if sent, or not even checked against the CA.").Default("on")
	authTLSDepth     = annotation.Int("auth-tls-verify-depth", annotation.Low, 0, 100, "The most intermediate certificates.").Default("1")
	authTLSMatch     = annotation.Text("auth-tls-match-cn", annotation.High, "A regex that the certificate's subject must match, such as CN=(ann|bob).").Protects()
	authTLSErrorPage = annotation.Link("auth-tls-error-page", annotation.High, "Where to send a client whose certificate is missing or bad.")
	authTLSForward   = annotation.Bool("auth-tls-pass-certificate-to-upstream", annotation.Low, "Send the certificate to the backend as ssl-client-cert.")
)

// clientAuthRule has no config if it cannot be applied.
type clientAuthRule struct{ config *model.ClientAuth }

func readClientAuth(in *reader) {
	// The raw annotation counts too: one that the risk level forbids must not leave its host open.
	if !authTLSSecret.Has(in.Reader) && (!in.Closed || in.Written(authTLSSecret.Name) == "") {
		if mode, set := authTLSMode.Lookup(in.Reader); set && mode != "off" {
			in.Warn(authTLSMode.Name, diagnostic.NoEffect, "has no effect without auth-tls-secret, so no client certificate is asked for.")
		}
		return
	}
	config := readClientAuthConfig(in)
	if in.ClosedBy(authTLSSecret.Name, authTLSMatch.Name) {
		config = nil
	}
	in.hostWide().clientAuth = &clientAuthRule{config}
}

func readClientAuthConfig(in *reader) *model.ClientAuth {
	config := &model.ClientAuth{
		Mode: authTLSMode.Get(in.Reader), Depth: max(1, authTLSDepth.Get(in.Reader)), Subject: authTLSMatch.Get(in.Reader),
		ErrorPage: authTLSErrorPage.Get(in.Reader), Forward: authTLSForward.Get(in.Reader),
	}
	if config.Subject != "" {
		if err := in.view.checkRegex(config.Subject); err != nil {
			in.Close(authTLSMatch.Name, diagnostic.BadValue, "%s is not a regex: %v.", value.Quote(config.Subject), err)
		}
	}
	ref, set := authTLSSecret.Lookup(in.Reader)
	if !set {
		return nil
	}
	secret := in.object(authTLSSecret.Name, store.KindSecret, ref)
	if secret == nil {
		return nil
	}
	found := once(&in.view.parsed(secret).authority, secret, parseAuthority)
	if found.Content.CA == "" {
		in.Close(authTLSSecret.Name, diagnostic.Missing, "%s has no certificate as ca.crt; add the CA's.", secret.Key)
	}
	if found.badList {
		in.Close(authTLSSecret.Name, diagnostic.Missing, "ca.crl of %s is not a revocation list; replace it.", secret.Key)
	}
	config.Authority, config.Revokes = found.Shared, found.Content.CRL != ""
	config.ID = model.Digest(found.digest, config.Mode, strconv.Itoa(config.Depth))
	return config
}

// authority is a Secret's CA with its revocation list.
type authority struct {
	model.Shared[model.Authority]
	digest  string
	badList bool
}

func parseAuthority(secret *store.Data) *authority {
	content, found := model.Authority{CA: authorities(secret.Values["ca.crt"])}, &authority{}
	if text := secret.Values["ca.crl"]; text != "" {
		lists := decodePEM(text, "X509 CRL")
		if lists == nil {
			lists = [][]byte{[]byte(text)} // CAs publish them as DER
		}
		found.badList = slices.ContainsFunc(lists, func(der []byte) bool { _, err := x509.ParseDERCRL(der); return err != nil }) //nolint:staticcheck // its successor refuses the version 1 lists that `openssl ca` writes
		content.CRL = encodePEM("X509 CRL", lists...)
	}
	found.Shared, found.digest = model.Share(content), model.Digest(content.CA, content.CRL)
	return found
}

func (b *hostBuilder) addClientAuth() {
	owner := b.first(authTLSSecret.Name, func(ing *ingress) bool { return ing.hostWide.clientAuth != nil }, func(x, y *ingress) bool {
		theirs, ours := x.hostWide.clientAuth.config, y.hostWide.clientAuth.config
		return theirs == nil || ours == nil || theirs.ID == ours.ID && theirs.Subject == ours.Subject
	})
	if owner == nil {
		return
	}
	config := owner.hostWide.clientAuth.config
	if config == nil {
		b.closeHost(403, owner, authTLSSecret.Name)
		return
	}
	forHost := *config
	forHost.ID = model.Digest(b.host.Name, config.ID)
	b.screen().ClientAuth = &forHost
	// An alias would lose its redirect with a certificate that does not cover it, and plain HTTP carries no client certificate.
	if b.host.Name != b.ruleHost && !b.host.TLS {
		b.host.TLS = b.peek(b.ruleHost).tls()
	}
	for _, ing := range b.members {
		b.warnOfPlainHTTP(ing, owner)
		switch rule := ing.hostWide.clientAuth; {
		case rule == nil:
		case rule.config == nil:
			b.closeHere(ing, 403)
		case rule.config.Mode == "on" && config.Mode != "on":
			b.report(ing, authTLSMode.Name, diagnostic.Warning, diagnostic.Conflict,
				"requires certificates, but the older Ingress %s has set %s for all of %s; make them agree. The Ingress is closed there.", owner.Path(), config.Mode, b.label()).Closes = true
			b.closeHere(ing, 403)
		}
	}
}

func (b *hostBuilder) warnOfPlainHTTP(ing, owner *ingress) {
	config := owner.hostWide.clientAuth.config
	redirects := ing.policy.HTTPSRedirect != nil && (b.host.TLS || ing.alwaysHTTPS)
	switch {
	case redirects || ing.closed() || config.Mode != "on" || config.Subject != "": // no subject matches over plain HTTP
	case ing == owner:
		b.report(ing, authTLSSecret.Name, diagnostic.Warning, diagnostic.NoEffect, "does not guard plain HTTP, which this Ingress does not redirect; set force-ssl-redirect.")
	default:
		b.report(ing, sslRedirect.Name, diagnostic.Warning, diagnostic.NoEffect,
			"the client certificates that Ingress %s requires on %s do not guard plain HTTP, which this Ingress does not redirect; set force-ssl-redirect.", owner.Path(), b.label())
	}
}
