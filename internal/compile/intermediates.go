package compile

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
)

// maxIntermediates bounds the walk up a chain, whose authorities may sign each other.
const maxIntermediates = 8

// limitingIntermediates returns the intermediates that a client needs for the leaf, and that are not valid for all of its life.
func limitingIntermediates(leaf *x509.Certificate, rest [][]byte) (limiting []model.Intermediate) {
	var sent []*x509.Certificate
	for _, der := range rest {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			sent = append(sent, certificate)
		}
	}
	for below, depth := leaf, 0; depth < maxIntermediates && !isSelfIssued(below); depth++ {
		issuers := slices.DeleteFunc(slices.Clone(sent), func(c *x509.Certificate) bool { return !issued(c, below) })
		if len(issuers) == 0 || slices.ContainsFunc(issuers, isSelfIssued) { // a client has its own copy of a root
			break
		}
		issuer := slices.MaxFunc(issuers, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
		begins := slices.MinFunc(issuers, func(a, b *x509.Certificate) int { return a.NotBefore.Compare(b.NotBefore) }).NotBefore
		if issuer.NotAfter.Before(leaf.NotAfter) || begins.After(leaf.NotBefore) {
			if depth > 0 && signedByPublicRoot(below) { // then this is that root, cross-signed for old clients
				break
			}
			name := cmp.Or(issuer.Subject.CommonName, issuer.Subject.String(), "with no name")
			limiting = append(limiting, model.Intermediate{Subject: name, NotBefore: begins.Unix(), NotAfter: issuer.NotAfter.Unix()})
		}
		sent, below = slices.DeleteFunc(sent, func(c *x509.Certificate) bool { return slices.Contains(issuers, c) }), issuer
	}
	return limiting
}

// issued goes by names and key identifiers, as clients do when they build a chain.
func issued(issuer, c *x509.Certificate) bool {
	return bytes.Equal(issuer.RawSubject, c.RawIssuer) &&
		(len(issuer.SubjectKeyId) == 0 || len(c.AuthorityKeyId) == 0 || bytes.Equal(issuer.SubjectKeyId, c.AuthorityKeyId))
}

func isSelfIssued(c *x509.Certificate) bool { return issued(c, c) }

// signedByPublicRoot asks the system's roots. It goes by the certificate's own date, so the answer never changes.
func signedByPublicRoot(c *x509.Certificate) bool {
	_, err := c.Verify(x509.VerifyOptions{CurrentTime: c.NotBefore, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}})
	return err == nil
}
