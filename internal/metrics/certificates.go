package metrics

import (
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/genkan-ingress/genkan/internal/model"
)

var (
	certificateLabels = []string{"namespace", "class", "host", "secret_name", "identifier"}

	expiry          = describe(prefix+"ssl_expire_time_seconds", "When a host's certificate expires, in Unix time.", certificateLabels...)
	certificateInfo = describe(prefix+"ssl_certificate_info", "Always 1; the labels describe a host's certificate.",
		slices.Concat(certificateLabels, []string{"issuer_organization", "issuer_common_name", "serial_number", "public_key_algorithm"})...)
)

type certificate struct {
	chain string
	// leaf is parsed by the first scrape, so that no change waits for it.
	leaf func() *leaf
}

type leaf struct {
	notAfter                                                float64
	identifier, organization, commonName, serial, algorithm string
}

func newCertificate(chain string) *certificate {
	return &certificate{chain, sync.OnceValue(func() *leaf {
		block, _ := pem.Decode([]byte(chain))
		if block == nil {
			return nil
		}
		parsed, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil
		}
		issuer, serial := parsed.Issuer, parsed.SerialNumber.String()
		return &leaf{
			float64(parsed.NotAfter.Unix()), issuer.SerialNumber + "-" + serial,
			append(issuer.Organization, "")[0], issuer.CommonName, serial, parsed.PublicKeyAlgorithm.String(),
		}
	})}
}

// certificatesOf lists the certificates that a host may present.
func certificatesOf(h *model.Host) []string {
	names := slices.Collect(maps.Values(h.Certificates))
	if h.Certificate != "" {
		names = append(names, h.Certificate)
	}
	return names
}

func (o *objects) collectCertificates(out chan<- prometheus.Metric, withExpiry bool) {
	// Several listeners may have one hostname and one certificate.
	type presented struct{ hostname, certificate string }
	all := map[presented]*certificate{}
	o.mu.Lock()
	for name, h := range o.hosts {
		_, hostname := model.SplitHostName(name)
		for _, certificate := range h.certificates {
			all[presented{hostname, certificate}] = o.certificates[certificate]
		}
	}
	o.mu.Unlock()

	for p, c := range all {
		if c != nil && c.leaf() != nil {
			namespace, secret, _ := strings.Cut(p.certificate, "/")
			l := c.leaf()
			out <- gauge(certificateInfo, 1, namespace, o.class, p.hostname, secret, l.identifier, l.organization, l.commonName, l.serial, l.algorithm)
			if withExpiry {
				out <- gauge(expiry, l.notAfter, namespace, o.class, p.hostname, secret, l.identifier)
			}
		}
	}
}
