package inspect

import (
	"context"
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
}

// Certificates lists the certificates by name.
func (c *Client) Certificates(ctx context.Context) ([]Certificate, error) {
	stored, err := list[model.Certificate](ctx, c, nginx.Certificates)
	certificates := make([]Certificate, len(stored))
	for i, s := range stored {
		certificates[i] = Certificate{s.Name, s.Subject, s.Issuer, s.Serial, s.Hosts, time.Unix(s.NotAfter, 0).UTC()}
	}
	return certificates, err
}
