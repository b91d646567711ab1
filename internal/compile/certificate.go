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

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// MaxCertificateSize bounds a certificate chain with its key, in bytes.
const MaxCertificateSize = 128 << 10

// KeyPair is a TLS Secret, parsed.
type KeyPair struct {
	// Certificate is nil if there is an error, unless the Secret held a sound one before.
	Certificate *model.Certificate
	Err         error
}

// ParseKeyPair reads a Secret's tls.crt and tls.key.
func ParseKeyPair(secret *store.Data) *KeyPair {
	chain, key := secret.Values["tls.crt"], secret.Values["tls.key"]
	if chain == "" || key == "" {
		return &KeyPair{Err: errors.New("lacks tls.crt or tls.key")}
	}
	if len(chain)+len(key) > MaxCertificateSize {
		return &KeyPair{Err: fmt.Errorf("holds more than %d KiB of certificates", MaxCertificateSize>>10)}
	}
	pair, err := tls.X509KeyPair([]byte(chain), []byte(key))
	if err != nil {
		return &KeyPair{Err: fmt.Errorf("holds no certificate with its key (%s)", strings.TrimPrefix(err.Error(), "tls: "))}
	}
	leaf := pair.Leaf
	if public, isRSA := leaf.PublicKey.(*rsa.PublicKey); isRSA && public.N.BitLen() < 2048 {
		return &KeyPair{Err: errors.New("has an RSA key below 2048 bits, which OpenSSL refuses")}
	}
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return &KeyPair{Err: fmt.Errorf("has a key of an unknown kind (%w)", err)}
	}
	certificate := &model.Certificate{
		Name: secret.Path(), Chain: EncodePEM("CERTIFICATE", pair.Certificate...), Key: model.Confidential(EncodePEM("PRIVATE KEY", der)),
		Subject: leaf.Subject.CommonName, Issuer: leaf.Issuer.CommonName, Serial: leaf.SerialNumber.String(),
		Renewed: secret.Renewed, Hosts: leaf.DNSNames, NotBefore: leaf.NotBefore.Unix(), NotAfter: leaf.NotAfter.Unix(),
		Intermediates: limitingIntermediates(leaf, pair.Certificate[1:]),
	}
	if len(certificate.Hosts) == 0 {
		certificate.Hosts = []string{leaf.Subject.CommonName}
	}
	return &KeyPair{Certificate: certificate}
}

// EncodePEM writes blocks anew, so that nothing that stood around them is passed on.
func EncodePEM(kind string, blocks ...[]byte) string {
	var text strings.Builder
	for _, der := range blocks {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	return text.String()
}

// DecodePEM returns the content of the blocks of one kind.
func DecodePEM(text, kind string) (blocks [][]byte) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == kind {
			blocks = append(blocks, block.Bytes)
		}
	}
	return blocks
}

// Authorities returns the certificates in PEM text, encoded anew, or "" if there are none.
func Authorities(text string) string {
	blocks := slices.DeleteFunc(DecodePEM(text, "CERTIFICATE"), func(der []byte) bool {
		_, err := x509.ParseCertificate(der)
		return err != nil
	})
	return EncodePEM("CERTIFICATE", blocks...)
}

// KeyPair returns a Secret's certificate, parsed once. It is nil if there is no such Secret, or if it is still loading.
func (v *View) KeyPair(ref value.Ref) (pair *KeyPair, loading bool) {
	secret, loading := v.Data(store.KindSecret, ref)
	if secret == nil {
		delete(v.c.soundPairs, store.KeyOf(store.KindSecret, ref))
		return nil, loading
	}
	return Cached(v.Cache(secret), secret, func(secret *store.Data) *KeyPair {
		pair := ParseKeyPair(secret)
		if pair.Err != nil {
			pair.Certificate = cmp.Or(v.c.soundPairs[secret.Key], v.c.restoredPairs[secret.Path()])
		}
		if pair.Certificate != nil && !v.preview {
			v.c.soundPairs[secret.Key] = pair.Certificate
		}
		return pair
	}), false
}

// Consequence says which certificate is served in place of one that cannot be read.
func (p *KeyPair) Consequence(otherwise string) string {
	if p.Certificate != nil {
		return "Its last good certificate stays in this pod, but a new pod would use " + otherwise + "."
	}
	return strings.ToUpper(otherwise[:1]) + otherwise[1:] + " is used."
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
