package issuer

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ocsp"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// dialLoopback knows one name, which leads to the test's own server.
func dialLoopback(ctx context.Context, address string, _ bool) (net.Conn, error) {
	if name, _, _ := net.SplitHostPort(address); name != "127.0.0.1" {
		return nil, errors.New("the resolver refuses " + name)
	}
	return (&net.Dialer{}).DialContext(ctx, "tcp", address)
}

func TestStapleIsRenewedKeptThroughFailureAndDroppedOnRevocation(t *testing.T) {
	var answer atomic.Pointer[[]byte]
	responder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(*answer.Load()) }))
	defer responder.Close()
	ca := harness.CA.Intermediate("intermediate")
	leaf := ca.Sign("site", func(c *x509.Certificate) { c.OCSPServer = []string{responder.URL} })
	now := time.Now()
	response := func(about *harness.Identity, status int, life time.Duration) []byte {
		der, err := ocsp.CreateResponse(ca.Cert, ca.Cert, ocsp.Response{
			SerialNumber: about.Cert.SerialNumber, Status: status, ThisUpdate: now.Add(-2 * time.Hour), NextUpdate: now.Add(life), RevokedAt: now,
		}, ca.Key)
		harness.Check(t, err)
		return der
	}

	stopped, stop := context.WithCancel(t.Context())
	k := Start(stopped, dialLoopback)
	stop()
	k.queue.ShutDown() // the test takes the workers' turns
	k.Configure(Options{Staple: true})
	k.Follow(map[string]*model.Certificate{"site": {Name: "site", Chain: leaf.CertPEM()}})
	for _, step := range []struct {
		name    string
		answer  []byte
		changes bool
		until   int64
	}{
		{"good", response(leaf, ocsp.Good, time.Hour), true, now.Add(time.Hour).Unix()},
		{"renewed", response(leaf, ocsp.Good, 2*time.Hour), true, now.Add(2 * time.Hour).Unix()},
		{name: "junk", answer: []byte("junk")},
		{name: "too long", answer: make([]byte, maxAnswer+1)},
		{name: "expired", answer: response(leaf, ocsp.Good, -time.Hour)},
		{name: "about another", answer: response(ca.Issue("other"), ocsp.Revoked, time.Hour)},
		{"revoked", response(leaf, ocsp.Revoked, time.Hour), true, 0},
	} {
		answer.Store(&step.answer)
		k.refresh(t.Context(), "site")
		got, changed := k.Take()["site"]
		if changed != step.changes || changed && (got.StapleUntil != step.until || (got.Staple == nil) != (step.until == 0)) {
			t.Errorf("%s: got the change %+v, want a change: %t, until %d", step.name, got, step.changes, step.until)
		}
	}

	k.Follow(map[string]*model.Certificate{"site": nil})
	if len(k.entries) > 0 {
		t.Error("a certificate that is gone is still followed")
	}
}

func TestRedirectsPassTheResolverToo(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("http://refused.test/", http.StatusFound))
	defer server.Close()
	_, err := newClient(dialLoopback).get(t.Context(), server.URL, false)
	if err == nil || !strings.Contains(err.Error(), "the resolver refuses refused.test") {
		t.Errorf("got %v", err)
	}
}
