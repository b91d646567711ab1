package inspect

import (
	"context"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// TLS is what comes of the client's handshake.
type TLS struct {
	// Name is the SNI, which is empty for an IP address.
	Name   string `json:"name,omitempty"`
	Served Served `json:"served"`
	// Certificate is set if it comes from a Secret. It has only a name if the files that were read lack that Secret.
	Certificate *Certificate `json:"certificate,omitempty"`
	// Covers says that the certificate is for the name.
	Covers bool `json:"covers"`
	// HTTP3 is nil without --enable-http3.
	HTTP3 *HTTP3 `json:"http3,omitempty"`
}

// HTTP3 says whether the same request could be made over HTTP/3. One of its fields is set.
type HTTP3 struct {
	// AltSvc is the header that advertises it, unless the response has one already.
	AltSvc   string `json:"altSvc,omitempty"`
	Obstacle string `json:"obstacle,omitempty"`
}

// Served says which kind of certificate a client gets.
type Served string

// The kinds.
const (
	OwnCertificate     Served = "own"
	DefaultCertificate Served = "default"    // that of --default-ssl-certificate
	SelfSigned         Served = "selfSigned" // one that Genkan has made, for no name
	NoHandshake        Served = "refused"
)

// handshake is TLS as explain.lua writes it.
type handshake struct {
	// Host is the stored name of the host that the SNI leads to.
	Host string
	// Own is the host's certificate, and Served the one that is shown.
	Own, Served string
	Refused     bool
	HTTP3       *HTTP3
}

func (c *Client) addTLS(ctx context.Context, raw *report) error {
	h, e := raw.Handshake, &raw.Explanation
	if h == nil {
		return nil
	}
	e.TLS = &TLS{Name: sni(raw.target), Served: SelfSigned}
	if h.Refused { // no request is ever sent
		*e = Explanation{Host: e.Host, StoredHost: e.StoredHost, Listener: e.Listener, Notes: e.Notes, TLS: e.TLS}
		e.TLS.Served = NoHandshake
		return nil
	}
	e.TLS.HTTP3 = h.HTTP3
	if e.Certificate = h.Own; h.Served == "" {
		return nil
	}
	if e.TLS.Served = OwnCertificate; h.Own == "" || h.Host == model.DefaultHost {
		e.TLS.Served = DefaultCertificate
	}
	e.TLS.Certificate = &Certificate{Name: h.Served}
	stored, err := named[model.Certificate](ctx, c, nginx.Certificates, h.Served)
	if len(stored) > 0 && stored[0].NotAfter != 0 {
		e.TLS.Certificate = new(certificateOf(&stored[0]))
		e.TLS.Covers = e.TLS.Certificate.Covers(e.TLS.Name)
	}
	return err
}
