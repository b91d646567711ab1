package certgen

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The Secret's keys are those of ingress-nginx, whose pods share it during an upgrade.
const (
	caKey         = "ca"
	certKey       = "cert"
	privateKeyKey = "key"
)

const (
	// The Job runs only on an install or upgrade, and an expired certificate would block
	// every Ingress in the cluster, so the certificate has to outlive the cluster.
	lifetime    = 100 * 365 * 24 * time.Hour
	renewBefore = 30 * 24 * time.Hour
	clockSkew   = time.Hour
)

// verify says why the Secret's data cannot serve host, if it cannot.
func verify(data map[string][]byte, host string) error {
	pair, err := tls.X509KeyPair(data[certKey], data[privateKeyKey])
	if err != nil {
		return err
	}
	options := x509.VerifyOptions{
		DNSName: host, CurrentTime: time.Now().Add(renewBefore),
		Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool(),
	}
	if !options.Roots.AppendCertsFromPEM(data[caKey]) {
		return errors.New("the key ca holds no certificate")
	}
	options.Intermediates.AppendCertsFromPEM(data[certKey])
	_, err = pair.Leaf.Verify(options)
	return err
}

// issue makes the Secret's data. The certificate is its own CA and cannot sign another,
// so trusting it trusts this one key for this one name.
func issue(host string, expiry time.Time) (map[string][]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "Genkan admission webhook"},
		DNSNames:  []string{host},
		NotBefore: time.Now().Add(-clockSkew), NotAfter: expiry,
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, err
	}
	block := &pem.Block{Type: certutil.CertificateBlockType, Bytes: der}
	return map[string][]byte{caKey: pem.EncodeToMemory(block), certKey: pem.EncodeToMemory(block), privateKeyKey: keyPEM}, nil
}

// trustedBefore returns the CA of the certificate that is being replaced, whether Genkan or
// cert-manager issued it. Older CAs in the bundle are dropped.
func trustedBefore(data map[string][]byte) []byte {
	for _, key := range []string{caKey, "ca.crt"} {
		if block, _ := pem.Decode(data[key]); block != nil {
			return pem.EncodeToMemory(block)
		}
	}
	return nil
}
