package issuer

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ocsp"
	"k8s.io/utils/lru"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
)

const (
	fetchTimeout = 10 * time.Second
	maxAnswer    = 16 << 10
	// assumedLife is for a response that names no time for the next.
	assumedLife = time.Hour
)

// client follows the URLs in certificates. Tenants choose those, so every connection,
// also after a redirect, is made by dial.
type client struct {
	dial agent.Dial
	// issuers holds certificates by their URLs.
	issuers *lru.Cache
}

func newClient(dial agent.Dial) *client { return &client{dial: dial, issuers: lru.New(256)} }

func (c *client) get(ctx context.Context, target string, allowLocal bool) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	if err != nil {
		return nil, err
	}
	web := &http.Client{Timeout: fetchTimeout, Transport: &http.Transport{
		DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswer,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return c.dial(ctx, address, allowLocal)
		},
	}}
	response, err := web.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%q answers with the status %d", target, response.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
}

// webURL picks the first HTTP URL; private authorities often list an LDAP one before it.
func webURL(urls []string) string {
	return urls[max(0, slices.IndexFunc(urls, func(u string) bool { return strings.HasPrefix(u, "http") }))]
}

var errUnknownIssuer = errors.New("the issuer has not been fetched")

// knownIssuer uses no network.
func (c *client) knownIssuer(certificate *x509.Certificate) (*x509.Certificate, error) {
	cached, _ := c.issuers.Get(webURL(certificate.IssuingCertificateURL))
	if issuer, known := cached.(*x509.Certificate); known && certificate.CheckSignatureFrom(issuer) == nil {
		return issuer, nil
	}
	return nil, errUnknownIssuer
}

func (c *client) fetchingIssuer(ctx context.Context, allowLocal bool) func(*x509.Certificate) (*x509.Certificate, error) {
	return func(certificate *x509.Certificate) (*x509.Certificate, error) {
		if issuer, err := c.knownIssuer(certificate); err == nil {
			return issuer, nil
		}
		source := webURL(certificate.IssuingCertificateURL)
		der, err := c.get(ctx, source, allowLocal)
		if err != nil {
			return nil, fmt.Errorf("intermediate certificate: %w", err)
		}
		if block, _ := pem.Decode(der); block != nil {
			der = block.Bytes
		}
		issuer, err := x509.ParseCertificate(der)
		if err == nil {
			err = certificate.CheckSignatureFrom(issuer)
		}
		if err != nil {
			return nil, fmt.Errorf("%q does not hold the issuer of %q in DER or PEM; add it to tls.crt: %w", source, certificate.Subject.CommonName, err)
		}
		c.issuers.Add(source, issuer)
		return issuer, nil
	}
}

var errNotGood = errors.New("the OCSP responder says that the certificate is revoked or unknown; replace it")

// status returns a response that vouches for the chain's first certificate, and when that expires.
func (c *client) status(ctx context.Context, chain chain, allowLocal bool) (der []byte, expiry time.Time, err error) {
	leaf := chain[0]
	at := slices.IndexFunc(chain[1:], func(issuer *x509.Certificate) bool { return leaf.CheckSignatureFrom(issuer) == nil })
	if at < 0 {
		return nil, expiry, errors.New("OCSP needs the issuer's certificate; add it to tls.crt")
	}
	issuer := chain[1+at]
	question, err := ocsp.CreateRequest(leaf, issuer, nil)
	if err == nil {
		target := strings.TrimSuffix(webURL(leaf.OCSPServer), "/") + "/" + url.QueryEscape(base64.StdEncoding.EncodeToString(question))
		der, err = c.get(ctx, target, allowLocal)
	}
	var response *ocsp.Response
	if err == nil {
		response, err = parseResponse(der, leaf, issuer)
	}
	switch {
	case err != nil:
		return nil, expiry, fmt.Errorf("OCSP: %w", err)
	case response.Status != ocsp.Good:
		return nil, expiry, errNotGood
	case response.NextUpdate.IsZero():
		return der, time.Now().Add(assumedLife), nil
	case time.Now().After(response.NextUpdate):
		return nil, expiry, errors.New("the OCSP responder's answer has expired")
	}
	return der, response.NextUpdate, nil
}

// parseResponse takes a response that the issuer signed, or a responder that it has certified.
// Given an issuer, package ocsp would take any embedded certificate for a responder's, even the issuer's own.
func parseResponse(der []byte, leaf, issuer *x509.Certificate) (*ocsp.Response, error) {
	response, err := ocsp.ParseResponseForCert(der, leaf, nil)
	if err == nil && response.CheckSignatureFrom(issuer) == nil {
		return response, nil
	}
	return ocsp.ParseResponseForCert(der, leaf, issuer)
}
