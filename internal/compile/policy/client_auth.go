package policy

import (
	"crypto/x509"
	"slices"
	"strconv"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Client certificates, which bind a whole host. lua/genkan/tls asks for them, and lua/genkan/filters/client_auth.lua judges.
var (
	AuthTLSSecret = annotation.Ref("auth-tls-secret", "Secret", annotation.Medium, "Ask clients for a certificate, and verify it with this Secret's CA (ca.crt) and optional revocation list (ca.crl).").Protects()
	authTLSMode   = annotation.Enum("auth-tls-verify-client", annotation.Medium, []string{"on", "off", "optional", "optional_no_ca"},
		"With on, a client certificate is required. optional verifies one only if the client sends it, and optional_no_ca does not check it against the CA.").Default("on")
	authTLSDepth     = annotation.Int("auth-tls-verify-depth", annotation.Low, 0, 100, "The most intermediate certificates in a client certificate's chain.").Default("1")
	authTLSMatch     = annotation.Text("auth-tls-match-cn", annotation.High, "A regex that the client certificate's subject must match, such as CN=(ann|bob).").Protects()
	authTLSErrorPage = annotation.Link("auth-tls-error-page", annotation.High, "The URL to which a client is redirected when its certificate is missing or invalid.")
	authTLSForward   = annotation.Bool("auth-tls-pass-certificate-to-upstream", annotation.Low, "Send the client's certificate to the backend in the header ssl-client-cert.")
)

// ClientAuth is what an object asks of its host's clients. Config is nil if that cannot be applied.
type ClientAuth struct{ Config *model.ClientAuth }

func init() { register(normal, readClientAuth) }

func readClientAuth(in *Reader) {
	// The raw annotation counts too: one that the risk level forbids must not leave its host open.
	if !AuthTLSSecret.Has(in.Reader) && (!in.Closed || in.Written(AuthTLSSecret.Name) == "") {
		if mode, set := authTLSMode.Lookup(in.Reader); set && mode != "off" {
			in.Warn(authTLSMode.Name, diagnostic.NoEffect, "has no effect without auth-tls-secret, so no client certificate is asked for.")
		}
		return
	}
	config := readClientAuthConfig(in)
	if in.ClosedBy(AuthTLSSecret.Name, authTLSMatch.Name) {
		config = nil
	}
	in.out.ClientAuth = &ClientAuth{config}
}

func readClientAuthConfig(in *Reader) *model.ClientAuth {
	config := &model.ClientAuth{
		Mode: authTLSMode.Get(in.Reader), Depth: max(1, authTLSDepth.Get(in.Reader)), Subject: authTLSMatch.Get(in.Reader),
		ErrorPage: authTLSErrorPage.Get(in.Reader), Forward: authTLSForward.Get(in.Reader),
	}
	if config.Subject != "" {
		if err := in.engine.CheckRegex(config.Subject); err != nil {
			in.Close(authTLSMatch.Name, diagnostic.BadValue, "%s is not a regex: %v.", value.Quote(config.Subject), err)
		}
	}
	ref, set := AuthTLSSecret.Lookup(in.Reader)
	if !set {
		return nil
	}
	secret := in.data(AuthTLSSecret.Name, store.KindSecret, ref)
	if secret == nil {
		return nil
	}
	found := compile.Cached(in.engine.Cache(secret), secret, parseAuthority)
	if found.Content.CA == "" {
		in.Close(AuthTLSSecret.Name, diagnostic.Missing, "%s has no certificate as ca.crt; add the CA's.", secret.Key)
	}
	if found.badList {
		in.Close(AuthTLSSecret.Name, diagnostic.Missing, "ca.crl of %s is not a revocation list; replace it.", secret.Key)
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
	content, found := model.Authority{CA: compile.Authorities(secret.Values["ca.crt"])}, &authority{}
	if text := secret.Values["ca.crl"]; text != "" {
		lists := compile.DecodePEM(text, "X509 CRL")
		if lists == nil {
			lists = [][]byte{[]byte(text)} // CAs publish them as DER
		}
		found.badList = slices.ContainsFunc(lists, func(der []byte) bool { _, err := x509.ParseDERCRL(der); return err != nil }) //nolint:staticcheck // its successor refuses the version 1 lists that `openssl ca` writes
		content.CRL = compile.EncodePEM("X509 CRL", lists...)
	}
	found.Shared, found.digest = model.Share(content), model.Digest(content.CA, content.CRL)
	return found
}
