package harness

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"time"
)

// CA signs the certificates of TLS backends and of the Secrets that the harness makes.
var CA = NewCA("lab CA")

// Identity is a certificate and its key.
type Identity struct {
	Cert   *x509.Certificate
	Key    *ecdsa.PrivateKey
	parent *Identity
}

// NewCA makes a self-signed authority.
func NewCA(commonName string) *Identity {
	var none *Identity
	return none.Intermediate(commonName)
}

// Intermediate signs a further authority.
func (id *Identity) Intermediate(commonName string) *Identity {
	return id.Sign(commonName, func(c *x509.Certificate) {
		c.IsCA = true
		c.KeyUsage |= x509.KeyUsageCertSign | x509.KeyUsageCRLSign
	})
}

// Issue signs a certificate for both server and client use.
func (id *Identity) Issue(commonName string, hosts ...string) *Identity {
	return id.Sign(commonName, func(c *x509.Certificate) { c.DNSNames = hosts })
}

// Sign is Issue for a certificate with other fields, which edit sets.
func (id *Identity) Sign(commonName string, edit func(*x509.Certificate)) *Identity {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: commonName},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(0, 3, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	edit(template)
	signer := id
	if signer == nil {
		signer = &Identity{Cert: template, Key: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, template, signer.Cert, key.Public(), signer.Key))
	return &Identity{Cert: must(x509.ParseCertificate(der)), Key: key, parent: id}
}

// CRL is a revocation list in PEM form.
func (id *Identity) CRL(revoked ...*Identity) string {
	list := &x509.RevocationList{
		Number:     big.NewInt(time.Now().UnixNano()),
		ThisUpdate: time.Now().Add(-time.Hour),
		NextUpdate: time.Now().AddDate(0, 1, 0),
	}
	for _, other := range revoked {
		list.RevokedCertificateEntries = append(list.RevokedCertificateEntries,
			x509.RevocationListEntry{SerialNumber: other.Cert.SerialNumber, RevocationTime: list.ThisUpdate})
	}
	return encodePEM("X509 CRL", must(x509.CreateRevocationList(rand.Reader, list, id.Cert, id.Key)))
}

// CertPEM is the certificate, followed by any intermediates.
func (id *Identity) CertPEM() string {
	var text string
	for _, der := range id.Pair().Certificate {
		text += encodePEM("CERTIFICATE", der)
	}
	return text
}

// KeyPEM is the private key.
func (id *Identity) KeyPEM() string {
	return encodePEM("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(id.Key)))
}

// Pair is the identity as crypto/tls wants it.
func (id *Identity) Pair() tls.Certificate {
	chain := [][]byte{id.Cert.Raw}
	for above := id.parent; above != nil && above.parent != nil; above = above.parent {
		chain = append(chain, above.Cert.Raw)
	}
	return tls.Certificate{Certificate: chain, PrivateKey: id.Key}
}

func encodePEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
