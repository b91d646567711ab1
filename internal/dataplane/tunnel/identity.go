package tunnel

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/model"
)

const logInterval = 10 * time.Second

// Settings says how connections are opened.
type Settings struct {
	// Namespace is the route's, whose share the sockets count towards.
	Namespace string             `json:"namespace"`
	Verify    model.Verification `json:"verify"`
	// Chain and Key are the client certificate, if there is one.
	Chain string             `json:"chain"`
	Key   model.Confidential `json:"key"`
	HTTP2 bool               `json:"http2"`
	// Connect and Send are as in model.Upstream.
	Connect int64 `json:"connect"`
	Send    int64 `json:"send"`
}

// identity is Settings, parsed, with its sockets by endpoint.
type identity struct {
	Settings
	config *tls.Config
	// roots is nil for the system's.
	roots   *x509.CertPool
	logging rate.Sometimes
	sockets map[string]*socket
}

func newIdentity(settings Settings) (*identity, error) {
	id := &identity{Settings: settings, logging: rate.Sometimes{Interval: logInterval}, sockets: map[string]*socket{}}
	id.config = &tls.Config{
		ServerName: settings.Verify.Hostname, NextProtos: []string{"http/1.1"},
		// The built-in check would insist on the name that is sent as SNI.
		InsecureSkipVerify: true, VerifyConnection: id.verify,
	}
	if settings.HTTP2 {
		id.config.NextProtos = []string{"h2"}
	}
	if !settings.Verify.SystemCA {
		id.roots = x509.NewCertPool()
		id.roots.AppendCertsFromPEM([]byte(settings.Verify.CA))
	}
	if settings.Chain != "" {
		pair, err := tls.X509KeyPair([]byte(settings.Chain), []byte(settings.Key))
		if err != nil {
			return nil, fmt.Errorf("read the client certificate: %w", err)
		}
		// As NGINX does, it is shown whichever CAs the backend says that it accepts.
		id.config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
	}
	return id, nil
}

// StreamDialer returns a function that opens connections for a protocol that is not known to be HTTP.
func StreamDialer(config *model.StreamTLS) (func(ctx context.Context, endpoint string) (net.Conn, error), error) {
	id, err := newIdentity(Settings{Verify: config.Verify, Chain: config.KeyPair.Chain, Key: config.KeyPair.Key})
	if err != nil {
		return nil, err
	}
	id.config.NextProtos = nil
	return func(ctx context.Context, endpoint string) (net.Conn, error) {
		conn, err := id.dial(ctx, endpoint, nil)
		if err != nil {
			id.logFailure(endpoint, err)
		}
		return conn, err
	}, nil
}

func (id *identity) verify(state tls.ConnectionState) error {
	if len(state.PeerCertificates) == 0 {
		return errors.New("the backend shows no certificate")
	}
	leaf, options := state.PeerCertificates[0], x509.VerifyOptions{Roots: id.roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := leaf.Verify(options); err != nil {
		return err
	}
	wanted := id.Verify
	if len(wanted.DNSNames)+len(wanted.URIs) == 0 {
		return leaf.VerifyHostname(wanted.Hostname)
	}
	for _, name := range wanted.DNSNames {
		if leaf.VerifyHostname(name) == nil {
			return nil
		}
	}
	for _, uri := range leaf.URIs {
		if slices.Contains(wanted.URIs, uri.String()) {
			return nil
		}
	}
	return fmt.Errorf("the certificate has none of the subjectAltNames; it has %q and %q", leaf.DNSNames, leaf.URIs)
}

// The timeouts of a route that sets none, as in nginx.conf.
const defaultConnectMilliseconds, defaultSendMilliseconds = 5000, 60000

func (id *identity) sendTimeout() time.Duration {
	return time.Duration(cmp.Or(id.Send, defaultSendMilliseconds)) * time.Millisecond
}

func (id *identity) dial(ctx context.Context, endpoint string, sessions tls.ClientSessionCache) (net.Conn, error) {
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: time.Duration(cmp.Or(id.Connect, defaultConnectMilliseconds)) * time.Millisecond},
		Config:    id.config.Clone(),
	}
	dialer.Config.ClientSessionCache = sessions
	return dialer.DialContext(ctx, "tcp", endpoint)
}

func (id *identity) logFailure(endpoint string, err error) {
	id.logging.Do(func() {
		slog.Warn("TLS to a backend failed", "backendTLSPolicy", id.Verify.Policy, "endpoint", endpoint, "err", fmt.Sprintf("%.1000s", err))
	})
}
