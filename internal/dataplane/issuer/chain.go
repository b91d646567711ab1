package issuer

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"strings"
)

// maxChain bounds a chain that the issuers' answers would make endless.
const maxChain = 8

// chain is a certificate followed by its issuers. It is never empty.
type chain []*x509.Certificate

// parseChain reads a model.Certificate's chain, whose first certificate the compiler has parsed already.
func parseChain(text string) (c chain) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil { // OpenSSL may read what Go does not, so it stays, and nothing can follow it
			certificate = &x509.Certificate{Raw: block.Bytes}
		}
		c = append(c, certificate)
	}
	return c
}

// complete adds issuers up to a root. After an error it returns those that it did find.
func (c chain) complete(issuerOf func(*x509.Certificate) (*x509.Certificate, error)) (chain, error) {
	for len(c) < maxChain {
		last := c[len(c)-1]
		if len(last.IssuingCertificateURL) == 0 || isRoot(last) || signedByPublicRoot(last) {
			break
		}
		issuer, err := issuerOf(last)
		if err != nil {
			return c, err
		}
		c = append(c, issuer)
	}
	return c, nil
}

func isRoot(certificate *x509.Certificate) bool {
	return certificate.IsCA && bytes.Equal(certificate.RawSubject, certificate.RawIssuer)
}

func signedByPublicRoot(certificate *x509.Certificate) bool {
	_, err := certificate.Verify(x509.VerifyOptions{KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err == nil
}

// pem leaves out a root that the Secret's chain lacks: a client that trusts it has it already.
func (c chain) pem(secret chain) string {
	if last := len(c) - 1; last >= len(secret) && isRoot(c[last]) {
		c = c[:last]
	}
	var text strings.Builder
	for _, certificate := range c {
		text.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	}
	return text.String()
}
