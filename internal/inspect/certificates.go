package inspect

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Certificate is a TLS Secret that a host uses.
type Certificate struct {
	Name     string    `json:"name"`
	Subject  string    `json:"subject"`
	Issuer   string    `json:"issuer"`
	Serial   string    `json:"serial"`
	Hosts    []string  `json:"hosts"`
	NotAfter time.Time `json:"notAfter"`
	// Validity also counts the start of its life, and its intermediates.
	Validity Validity `json:"validity"`
}

// Validity is the worst state of a certificate and its intermediates.
type Validity struct {
	// State is valid, ends soon, not valid yet or expired.
	State string `json:"state"`
	// Intermediate names the one that is in this state, unless the certificate itself is.
	Intermediate string `json:"intermediate,omitempty"`
	// At is when it begins, if it is not valid yet, and otherwise when it ends.
	At time.Time `json:"at"`
}

func validityOf(certificate *model.Certificate) Validity {
	v := certificate.Validity(time.Now())
	return Validity{string(v.State), v.Intermediate, v.At}
}

// Covers reports whether one of the certificate's names is this one, or a wildcard for it.
func (c Certificate) Covers(name string) bool {
	return (&x509.Certificate{DNSNames: c.Hosts}).VerifyHostname(name) == nil
}

// Certificates lists the certificates by name.
func (c *Client) Certificates(ctx context.Context) ([]Certificate, error) {
	stored, err := list[model.Certificate](ctx, c, nginx.Certificates)
	certificates := make([]Certificate, len(stored))
	for i, s := range stored {
		certificates[i] = certificateOf(&s)
	}
	return certificates, err
}

func certificateOf(s *model.Certificate) Certificate {
	return Certificate{s.Name, s.Subject, s.Issuer, s.Serial, s.Hosts, time.Unix(s.NotAfter, 0).UTC(), validityOf(s)}
}
