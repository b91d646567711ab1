package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// TLS to a backend. lua/genkan/balancer/pools.lua keeps each identity's connections apart.
var (
	proxySSLSecret     = annotation.Ref("proxy-ssl-secret", "Secret", annotation.Medium, "The Secret with a client certificate to present to the backend (tls.crt, tls.key), and the CA that verifies the backend (ca.crt).").Protects().Reloads(annotation.NewProfile)
	proxySSLVerify     = annotation.OnOff("proxy-ssl-verify", annotation.Low, "Verify the backend's TLS certificate.").Protects().Reloads(annotation.NewProfile)
	proxySSLDepth      = annotation.Int("proxy-ssl-verify-depth", annotation.Low, 0, 100, "The most intermediate certificates in the backend's certificate chain.").Default("1").Reloads(annotation.NewProfile)
	proxySSLName       = annotation.Template("proxy-ssl-name", annotation.High, "The name that the backend's certificate must have. proxy-ssl-server-name also sends this name as SNI.").Protects()
	proxySSLServerName = annotation.OnOff("proxy-ssl-server-name", annotation.Low, "Send proxy-ssl-name to the backend as SNI.").Reloads(annotation.NewProfile)
	proxySSLProtocols  = annotation.New("proxy-ssl-protocols", "TLS versions", annotation.Low, value.ParseTLSVersions, "The TLS versions to offer the backend.").Default("TLSv1.2 TLSv1.3").Reloads(annotation.NewProfile)
	proxySSLCiphers    = annotation.New("proxy-ssl-ciphers", "cipher list", annotation.Medium, parseKnownCiphers, "The ciphers to offer the backend with TLS 1.2 and older.").Default("DEFAULT").Reloads(annotation.NewProfile)
)

// BackendTLS is the two halves of a backend's TLS: what may vary by request, and what NGINX fixes when it loads.
type BackendTLS struct {
	Identity *model.BackendTLS
	Profile  *model.ProfileTLS
	// Name is proxy-ssl-name as it was written, or nil.
	Name model.Template
	// Inherited says that the host's other Ingresses get it too.
	Inherited bool
	// Broken says that it was to verify, and cannot.
	Broken bool
}

// cipherWords are all that a cipher list in nginx.conf may be made of.
var cipherWords = strings.Fields(`ALL DEFAULT COMPLEMENTOFALL COMPLEMENTOFDEFAULT HIGH MEDIUM LOW EXP EXPORT EXPORT40 EXPORT56 NULL
	aNULL eNULL RSA aRSA kRSA DH aDH kDH ADH DHE kDHE EDH kEDH ECDH aECDH kECDH AECDH ECDHE kECDHE EECDH kEECDH ECDSA aECDSA DSS aDSS
	PSK aPSK kPSK SRP KRB5 AES AES128 AES256 AESGCM AESCCM AESCCM8 GCM CCM CCM8 CBC CBC3 EDE CHACHA20 POLY1305 ARIA ARIA128 ARIA256
	CAMELLIA CAMELLIA128 CAMELLIA256 SEED IDEA DES 3DES RC2 RC4 MD5 SHA SHA1 SHA256 SHA384 128 256 SSLv2 SSLv3 TLSv1 TLSv1.0 TLSv1.2
	TLS_AES_128_GCM_SHA256 TLS_AES_256_GCM_SHA384 TLS_CHACHA20_POLY1305_SHA256
	@STRENGTH @SECLEVEL=0 @SECLEVEL=1 @SECLEVEL=2 @SECLEVEL=3 @SECLEVEL=4 @SECLEVEL=5`)

func init() { register(normal, readBackendTLS) }

func parseKnownCiphers(text string) (string, error) {
	items := value.Fields(strings.ReplaceAll(strings.ReplaceAll(text, "@", ":@"), ":", " "))
	for _, item := range items {
		for word := range strings.SplitSeq(strings.ReplaceAll(strings.TrimLeft(item[:1], "!+-")+item[1:], "+", "-"), "-") {
			if !slices.Contains(cipherWords, word) {
				return "", fmt.Errorf("has %s, which is not one of OpenSSL's ciphers; write for example HIGH:!aNULL", value.Quote(item))
			}
		}
	}
	if len(items) == 0 {
		return "", errors.New("names no cipher; write for example HIGH:!aNULL")
	}
	return strings.Join(items, ":"), nil
}

// SpeaksTLS reports whether connections to the backend may be encrypted.
func SpeaksTLS(policy *model.Policy) bool {
	return slices.Contains([]string{"https", "grpcs", "auto"}, policy.Upstream.Scheme)
}

func readBackendTLS(in *Reader) {
	if !SpeaksTLS(in.policy) && in.Written(proxySSLSecret.Name) == "" {
		return
	}
	identity := model.BackendTLS{}
	usual := model.ProfileTLS{Protocols: proxySSLProtocols.Declaration.Default, Ciphers: proxySSLCiphers.Declaration.Default}
	fixed := model.ProfileTLS{Protocols: proxySSLProtocols.Get(in.Reader), Ciphers: proxySSLCiphers.Get(in.Reader)}
	ca := readBackendSecret(in, &identity)
	verify, sendName := proxySSLVerify.Get(in.Reader), proxySSLServerName.Get(in.Reader)
	if sendName && !proxySSLName.Has(in.Reader) && !proxySSLSecret.Has(in.Reader) {
		in.Warn(proxySSLServerName.Name, diagnostic.NoEffect, "has no effect without proxy-ssl-name, so no SNI is sent.")
		sendName = false
	}
	switch {
	case verify && !proxySSLSecret.Has(in.Reader):
		in.Warn(proxySSLVerify.Name, diagnostic.NoEffect, "has no effect without a CA in proxy-ssl-secret. The backend is not verified.")
	case verify && ca == "" && !in.ClosedBy(proxySSLSecret.Name) && !in.loading:
		in.Close(proxySSLVerify.Name, diagnostic.Missing, "needs a CA's certificate as ca.crt in the Secret of proxy-ssl-secret.")
	case verify:
		fixed.CA, fixed.Depth, fixed.NoSNI = ca, max(1, proxySSLDepth.Get(in.Reader)), !sendName
	}
	var name model.Template
	if fixed.CA != "" || sendName || ca != "" && authURL.Has(in.Reader) {
		name = proxySSLName.Get(in.Reader)
	}
	if fixed.CA != "" || sendName {
		identity.Name = name
		if name == nil {
			identity.Name = model.Literal("upstream_balancer")
		}
		if name == nil && (SpeaksTLS(in.policy) || !authURL.Has(in.Reader)) {
			in.Warn(proxySSLName.Name, diagnostic.Missing, "is not set, so the backend's name is taken to be upstream_balancer, as in ingress-nginx; set it to the name in the backend's certificate.")
		}
	}
	rule := &BackendTLS{Identity: &identity, Name: name, Inherited: ca != "" && !in.Config.ProxySSLLocationOnly}
	switch {
	case in.ClosedBy(proxySSLVerify.Name) || verify && in.ClosedBy(proxySSLSecret.Name, proxySSLName.Name):
		rule.Broken, rule.Inherited = true, in.Written(proxySSLSecret.Name) != "" && !in.Config.ProxySSLLocationOnly
	case fixed != usual:
		rule.Profile = &fixed
	case identity.Name == nil && identity.KeyPair.Value == nil && ca == "":
		return
	}
	identity.ID = model.Digest(strings.Join(identity.Name, "\n"), identity.KeyPair.Content.Chain, fmt.Sprint(fixed))
	in.out.BackendTLS = rule
	if SpeaksTLS(in.policy) {
		in.policy.BackendTLS, in.profile.TLS = rule.Identity, rule.Profile
	}
}

// readBackendSecret fills in the client certificate, and returns the CA.
func readBackendSecret(in *Reader, identity *model.BackendTLS) (ca string) {
	ref, set := proxySSLSecret.Lookup(in.Reader)
	if !set {
		return ""
	}
	secret := in.data(proxySSLSecret.Name, store.KindSecret, ref)
	if secret == nil {
		return ""
	}
	found := compile.Cached(in.engine.Cache(secret), secret, parseBackendSecret)
	if found.err != nil {
		in.Close(proxySSLSecret.Name, diagnostic.Missing, "%s %v; replace it.", secret.Key, found.err)
		return ""
	}
	identity.KeyPair = found.keyPair
	return found.ca
}

// backendSecret is the Secret of proxy-ssl-secret.
type backendSecret struct {
	ca      string
	keyPair model.Shared[model.KeyPair]
	err     error
}

func parseBackendSecret(secret *store.Data) *backendSecret {
	found := &backendSecret{ca: compile.Authorities(secret.Values["ca.crt"])}
	if secret.Values["tls.crt"] != "" {
		pair := compile.ParseKeyPair(secret)
		if found.err = pair.Err; pair.Err == nil {
			found.keyPair = model.Share(model.KeyPair{Chain: pair.Certificate.Chain, Key: pair.Certificate.Key})
		}
	}
	return found
}
