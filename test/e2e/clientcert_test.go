package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var clientCertIngress = harness.Ingress{TLS: "site", Annotations: harness.Map{"auth-tls-secret": "{ns}/ca"}}

// pinnedSession offers the first session that it was given to every host, however often.
type pinnedSession struct{ state *tls.ClientSessionState }

func (p *pinnedSession) Get(string) (*tls.ClientSessionState, bool) { return p.state, p.state != nil }

func (p *pinnedSession) Put(_ string, state *tls.ClientSessionState) {
	if p.state == nil {
		p.state = state
	}
}

// resuming is a request that opens a session the first time and tries to resume it afterwards.
func resuming(version uint16, cert *harness.Identity) harness.Request {
	session := &pinnedSession{}
	return harness.Request{URL: "https://{host}/", Cert: cert, TLS: func(config *tls.Config) {
		config.MaxVersion, config.ClientSessionCache = version, session
	}}
}

// forEachTLSVersion runs a test on a Genkan that gives out session tickets, which is all that Go can resume.
func forEachTLSVersion(t *testing.T, test func(t *testing.T, n *harness.Tenant, version uint16)) {
	t.Helper()
	g := harness.New(t).Configure(harness.Map{"ssl-session-tickets": "true"}).Start()
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		t.Run(tls.VersionName(version), func(t *testing.T) { test(t, g.NewTenant(t), version) })
	}
}

func wantResumed(t *testing.T, n *harness.Tenant, r harness.Request) {
	t.Helper()
	n.Do(r).Want(200)
	if !n.Do(r).Want(200).WantSeen("app", "ssl-client-verify", "SUCCESS").TLS.DidResume {
		t.Fatal("the session was not resumed")
	}
}

func wantKeptOut(t *testing.T, answer *harness.Response) {
	t.Helper()
	if answer.StatusCode/100 != 4 || len(answer.Hits) > 0 {
		t.Errorf("got %s, want a refusal", answer)
	}
}

func TestChangeOfClientCAReachesResumedSessions(t *testing.T) {
	t.Parallel()
	forEachTLSVersion(t, func(t *testing.T, n *harness.Tenant, version uint16) {
		partner := harness.NewCA("partner CA")
		n.Apply(clientCertIngress, clientCASecret)
		n.Do(presenting("{host}", partner.Issue("bob"))).Want(400)

		n.Apply(harness.Secret{Name: "ca", Data: harness.Map{"ca.crt": harness.CA.CertPEM() + partner.CertPEM()}})
		bob := resuming(version, partner.Issue("bob"))
		wantResumed(t, n, bob)
		open := n.Connect(bob)
		open.Get(bob.URL).Want(200)

		n.Apply(clientCASecret)
		wantKeptOut(t, n.Do(bob))
		wantKeptOut(t, open.Get(bob.URL))
		n.Do(presenting("{host}", harness.CA.Issue("ann"))).Want(200)
	})
}

func TestRevocationReachesResumedSessions(t *testing.T) {
	t.Parallel()
	forEachTLSVersion(t, func(t *testing.T, n *harness.Tenant, version uint16) {
		revoking := func(certs ...*harness.Identity) harness.Secret {
			return harness.Secret{Name: "ca", CA: harness.CA, Data: harness.Map{"ca.crl": harness.CA.CRL(certs...)}}
		}
		ann, eve := harness.CA.Issue("ann"), harness.CA.Issue("eve")
		n.Apply(clientCertIngress, revoking())
		session := resuming(version, eve)
		wantResumed(t, n, session)

		n.Apply(revoking(eve))
		wantKeptOut(t, n.Do(session))
		n.Do(presenting("{host}", eve)).Want(400)
		n.Do(presenting("{host}", ann)).Want(200)
	})
}

func TestSessionOfOneHostDoesNotOpenAnother(t *testing.T) {
	t.Parallel()
	forEachTLSVersion(t, func(t *testing.T, n *harness.Tenant, version uint16) {
		n.Apply(clientCertIngress, clientCASecret, harness.Secret{Name: "other-ca", CA: harness.NewCA("other CA")},
			variantIngress("other", harness.Map{"auth-tls-secret": "{ns}/other-ca"}))
		session := resuming(version, harness.CA.Issue("ann"))
		wantResumed(t, n, session)

		session.URL = "https://other.{host}/"
		wantKeptOut(t, n.Do(session))
		session.SNI = "{host}"
		n.Do(session).Want(421)
	})
}

func TestUnusableClientCertificatesAreRefused(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	g.Apply(clientCertIngress, clientCASecret)
	ann := harness.CA.Issue("ann")
	g.Do(presenting("{host}", ann)).Want(200)

	expired := harness.CA.Sign("ann", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	serverOnly := harness.CA.Sign("ann", func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} })
	g.Do(presenting("{host}", expired)).Want(400)
	g.Do(presenting("{host}", serverOnly)).Want(400)
	wantKeptOut(t, g.Do(harness.Request{URL: "https://{host}/", Cert: ann, SNI: harness.None}))

	// A list that cannot be read might have named this client.
	g.Apply(harness.Secret{Name: "ca", CA: harness.CA, Data: harness.Map{"ca.crl": "not a list"}})
	g.Do(presenting("{host}", ann)).WantPod("")
}
