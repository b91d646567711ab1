package compile

import (
	"cmp"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

var (
	sslCiphers       = annotation.New("ssl-ciphers", "cipher list", annotation.Low, value.ParseCiphers, "The host's ciphers up to TLS 1.2.").Protects()
	sslPreferCiphers = annotation.Bool("ssl-prefer-server-ciphers", annotation.Low, "Choose a cipher by the server's order, not the client's.").Default("true")
)

// MaxCertificateSize bounds a certificate chain with its key, in bytes.
const MaxCertificateSize = 128 << 10

// keyPair is a TLS Secret, parsed.
type keyPair struct {
	// certificate is nil if there is an error, unless the Secret held a sound one before.
	certificate *model.Certificate
	err         error
}

func parseKeyPair(secret *store.Data) *keyPair {
	chain, key := secret.Values["tls.crt"], secret.Values["tls.key"]
	if chain == "" || key == "" {
		return &keyPair{err: errors.New("lacks tls.crt or tls.key")}
	}
	if len(chain)+len(key) > MaxCertificateSize {
		return &keyPair{err: fmt.Errorf("holds more than %d KiB of certificates", MaxCertificateSize>>10)}
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return &keyPair{err: fmt.Errorf("holds no certificate with its key (%s)", strings.TrimPrefix(err.Error(), "tls: "))}
	}
	leaf := pair.Leaf
	if public, isRSA := leaf.PublicKey.(*rsa.PublicKey); isRSA && public.N.BitLen() < 2048 {
		return &keyPair{err: errors.New("has an RSA key below 2048 bits, which OpenSSL refuses")}
	}
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return &keyPair{err: fmt.Errorf("has a key of an unknown kind (%w)", err)}
	}
	certificate := &model.Certificate{
		Name: secret.Path(), Chain: encodePEM("CERTIFICATE", pair.Certificate...), Key: model.Confidential(encodePEM("PRIVATE KEY", der)),
		Subject: leaf.Subject.CommonName, Issuer: leaf.Issuer.CommonName, Serial: leaf.SerialNumber.String(),
		Hosts: leaf.DNSNames, NotAfter: leaf.NotAfter.Unix(),
	}
	if len(certificate.Hosts) == 0 {
		certificate.Hosts = []string{leaf.Subject.CommonName}
	}
	return &keyPair{certificate: certificate}
}

// encodePEM writes blocks anew, so that nothing that stood around them is passed on.
func encodePEM(kind string, blocks ...[]byte) string {
	var text strings.Builder
	for _, der := range blocks {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return text.String()
}

// keyPair returns a Secret's certificate, parsed once, or nil if there is no such Secret.
func (v *view) keyPair(ref value.Ref) *keyPair {
	secret := v.data(store.KindSecret, ref)
	if secret == nil {
		delete(v.soundPairs, store.KeyOf(store.KindSecret, ref))
		return nil
	}
	return once(&v.parsed(secret).keyPair, secret, func(secret *store.Data) *keyPair {
		pair := parseKeyPair(secret)
		if pair.err != nil {
			pair.certificate = cmp.Or(v.soundPairs[secret.Key], v.restoredPairs[secret.Path()])
		}
		if pair.certificate != nil && v.candidate == nil {
			v.soundPairs[secret.Key] = pair.certificate
		}
		return pair
	})
}

// consequence says which certificate is served in place of one that cannot be read.
func (p *keyPair) consequence(otherwise string) string {
	if p.certificate != nil {
		return "Its last good certificate stays in this pod, but a new pod would use " + otherwise + "."
	}
	return strings.ToUpper(otherwise[:1]) + otherwise[1:] + " is used."
}

func covers(certificate *model.Certificate, host string) bool {
	return certificate != nil && slices.ContainsFunc(certificate.Hosts, func(name string) bool {
		name = strings.TrimSuffix(strings.ToLower(name), ".")
		return name == host || name == wildcardOver(host)
	})
}

func (b *hostBuilder) addCertificate() {
	name := b.host.Name
	switch name {
	case model.DefaultHost:
		if ref := b.options.DefaultSSLCertificate; ref.Name != "" {
			if pair := b.keyPair(ref); pair != nil {
				b.record.certificate = pair.certificate
			}
		}
	case b.ruleHost:
		b.host.TLS, b.record.certificate = b.findCertificate()
	default:
		b.addAliasCertificate()
	}
	if !b.host.TLS && name != model.DefaultHost {
		lent := b.fromWildcard()
		b.host.TLS, b.record.certificate = lent.tls, lent.certificate
	}
	if b.record.certificate != nil {
		b.host.Certificate = b.record.certificate.Name
	}
}

// addAliasCertificate gives an alias TLS if a certificate covers it, or may have before it broke:
// that of the tls entry that names the alias, or else that of its host.
func (b *hostBuilder) addAliasCertificate() {
	if entry := tlsEntryFor(b.aliasOwner, b.host.Name); entry >= 0 {
		b.record.certificate = b.namedCertificate(b.aliasOwner, entry, b.host.Name)
	}
	own := b.peek(b.ruleHost)
	if _, certificate := own.findCertificate(); b.record.certificate == nil && covers(certificate, b.host.Name) {
		b.record.certificate = certificate
	}
	b.host.TLS = b.record.certificate != nil || b.brokenCertificate || own.brokenCertificate
}

// tls reports whether the host expects its clients on HTTPS, by its own Ingresses or by a wildcard's.
func (b *hostBuilder) tls() bool {
	own, _ := b.findCertificate()
	return own || b.fromWildcard().tls
}

// findCertificate asks the oldest Ingress that has a tls section at all.
func (b *hostBuilder) findCertificate() (hasTLS bool, certificate *model.Certificate) {
	owner := b.first("spec.tls", func(ing *ingress) bool { return len(ing.Spec.TLS) > 0 }, func(older, ing *ingress) bool {
		ours, theirs := tlsEntryFor(ing, b.ruleHost), tlsEntryFor(older, b.ruleHost)
		return ours < 0 || theirs >= 0 && ing.Namespace == older.Namespace && ing.Spec.TLS[ours].SecretName == older.Spec.TLS[theirs].SecretName
	})
	if owner == nil {
		return false, nil
	}
	if i := tlsEntryFor(owner, b.ruleHost); i >= 0 {
		return true, b.namedCertificate(owner, i, b.ruleHost)
	}
	for _, entry := range owner.Spec.TLS {
		if pair := b.keyPair(value.Ref{Namespace: owner.Namespace, Name: entry.SecretName}); pair != nil && covers(pair.certificate, b.ruleHost) {
			return true, pair.certificate
		}
	}
	if b.options.DefaultSSLCertificate.Name == "" {
		b.report(owner, "spec.tls", diagnostic.Warning, diagnostic.Certificate,
			"has no certificate for %s; add the host to an entry. The default certificate is used.", b.ruleHost)
	}
	return true, nil
}

func tlsEntryFor(ing *ingress, host string) int {
	return slices.IndexFunc(ing.Spec.TLS, func(entry networkingv1.IngressTLS) bool {
		return slices.ContainsFunc(entry.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
	})
}

func (b *hostBuilder) namedCertificate(ing *ingress, entry int, host string) *model.Certificate {
	ref := value.Ref{Namespace: ing.Namespace, Name: ing.Spec.TLS[entry].SecretName}
	if ref.Name == "" {
		return nil
	}
	loading := len(b.wanted)
	pair := b.keyPair(ref)
	warn := func(reason diagnostic.Reason, problem string) *diagnostic.Diagnostic {
		return b.report(ing, fmt.Sprintf("spec.tls[%d]", entry), diagnostic.Warning, reason, "Secret %s %s. The default certificate is used.", ref, problem)
	}
	switch {
	case pair == nil && len(b.wanted) > loading:
	case pair == nil:
		warn(diagnostic.Missing, diagnostic.DoesNotExist).Absent = store.KeyOf(store.KindSecret, ref)
	case pair.err != nil:
		b.brokenCertificate = true
		b.report(ing, fmt.Sprintf("spec.tls[%d]", entry), diagnostic.Warning, diagnostic.Certificate, "Secret %s %v; replace it. %s", ref, pair.err, pair.consequence("the default certificate"))
		if covers(pair.certificate, host) {
			return pair.certificate
		}
	case !covers(pair.certificate, host):
		warn(diagnostic.Certificate, fmt.Sprintf("is for %s, not for %s; issue it for that name", value.Quote(strings.Join(pair.certificate.Hosts, ", ")), host))
	default:
		return pair.certificate
	}
	return nil
}

func (c *Compiler) useCertificate(old, current *model.Certificate) {
	if current != nil {
		c.certificates[current.Name]++
		c.delta.Certificates[current.Name] = current
	}
	if old != nil {
		if c.certificates[old.Name]--; c.certificates[old.Name] == 0 {
			delete(c.certificates, old.Name)
			c.delta.Certificates[old.Name] = nil
		}
	}
}

func readCiphers(in *reader) {
	ciphers := model.Ciphers{List: sslCiphers.Get(in.Reader)}
	if prefer, set := sslPreferCiphers.Lookup(in.Reader); set {
		ciphers.PreferServer = &prefer
	}
	if ciphers.List != "" && in.view.verdict(model.CiphersSubject, ciphers.List) != nil {
		in.Close(sslCiphers.Name, diagnostic.BadValue, "%s names no cipher that OpenSSL has; try it with `openssl ciphers`.", value.Quote(ciphers.List))
	}
	if in.ClosedBy(sslCiphers.Name) {
		in.hostWide().badCiphers = true
	} else if ciphers != (model.Ciphers{}) {
		in.hostWide().ciphers = &ciphers
	}
}

// addCiphers takes each of the two settings from the oldest Ingress that has it.
func (b *hostBuilder) addCiphers() {
	of := func(ing *ingress) *model.Ciphers { return cmp.Or(ing.hostWide.ciphers, &model.Ciphers{}) }
	var merged model.Ciphers
	if owner := b.first(sslCiphers.Name, func(ing *ingress) bool { return of(ing).List != "" || ing.hostWide.badCiphers },
		func(x, y *ingress) bool { return of(x).List == of(y).List }); owner != nil {
		merged.List = of(owner).List
		if owner.hostWide.badCiphers {
			b.closeHost(503, owner, sslCiphers.Name)
		}
	}
	if owner := b.first(sslPreferCiphers.Name, func(ing *ingress) bool { return of(ing).PreferServer != nil },
		func(x, y *ingress) bool { return *of(x).PreferServer == *of(y).PreferServer }); owner != nil {
		merged.PreferServer = of(owner).PreferServer
	}
	if merged != (model.Ciphers{}) {
		b.host.Ciphers = new(merged)
	}
}
