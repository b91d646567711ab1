package identity

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"
)

const (
	callTimeout = 5 * time.Second
	// maxAnswer bounds what an issuer can make the proxy read.
	maxAnswer    = 512 << 10
	maxRedirects = 3
)

var errBusy = errors.New("the namespace has too many tokens and sessions being checked")

// badStatus is an issuer's answer that is an error.
type badStatus int

func (s badStatus) Error() string { return fmt.Sprintf("the status is %d", int(s)) }

// mayPass reports whether asking again could help.
func (s badStatus) mayPass() bool {
	return s >= http.StatusInternalServerError || s == http.StatusTooManyRequests || s == http.StatusRequestTimeout
}

// transport holds every call to an issuer to the same rules, whichever library makes it and wherever a document or a redirect leads.
type transport struct {
	http.Transport
	tenant *tenant
	// needsTLS is set for an issuer that is reached by HTTPS, so that nothing it names may do without.
	needsTLS bool
}

func (t *tenant) newClient(ca string, trusted, needsTLS bool) *http.Client {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if ca != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(ca))
	}
	return &http.Client{
		Timeout: callTimeout,
		Transport: &transport{tenant: t, needsTLS: needsTLS, Transport: http.Transport{
			TLSClientConfig: config, TLSHandshakeTimeout: callTimeout, MaxResponseHeaderBytes: 64 << 10, MaxIdleConns: 2, IdleConnTimeout: 15 * time.Second,
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) { return t.dial(ctx, address, trusted) },
		}},
		CheckRedirect: func(_ *http.Request, before []*http.Request) error {
			if before[0].Method != http.MethodGet || len(before) > maxRedirects { // a POST holds the client's secret
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// RoundTrip implements http.RoundTripper. It reads the whole answer, so that the call's place is held until then.
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.needsTLS && request.URL.Scheme != "https" {
		return nil, errors.New("an issuer with TLS must not lead to a URL without")
	}
	if t.tenant.calls.Acquire(request.Context(), 1) != nil {
		return nil, errBusy
	}
	defer t.tenant.calls.Release(1)
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if request.Method == http.MethodGet && response.StatusCode >= http.StatusBadRequest { // go-oidc would put the page into its error
		return nil, badStatus(response.StatusCode)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return nil, fmt.Errorf("reading the answer, of at most %d KiB: %w", maxAnswer>>10, err)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
