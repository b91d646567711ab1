package e2e

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func datedSecret(name string, issuer *harness.Identity, host string, from, until time.Time) harness.Secret {
	return harness.Secret{Name: name, Cert: issuer.Sign(name, func(c *x509.Certificate) {
		c.DNSNames, c.NotBefore, c.NotAfter = []string{host}, from, until
	})}
}

// On a slow machine the dates may have passed when Genkan first sees them. The Events are then the same.
func TestCertificateEventsComeWhenTheTimeComes(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).WithGateways()
	g.Start("--default-ssl-certificate=" + g.Namespace + "/default")
	soon := time.Now().Add(4 * time.Second)
	old, later := soon.AddDate(0, -3, 0), soon.AddDate(0, 3, 0)
	ending := harness.CA.Sign("ending CA", func(c *x509.Certificate) {
		c.IsCA, c.KeyUsage, c.NotBefore, c.NotAfter = true, x509.KeyUsageCertSign, old, soon
	})
	cases := []struct {
		name        string
		issuer      *harness.Identity
		from, until time.Time
		want        string
	}{
		{"expired", harness.CA, old, soon, "expired on " + soon.UTC().Format(model.DateFormat)},
		{"ends", harness.CA, old, soon.Add(model.ExpiryWarning), "expires on"},
		{"brief", harness.CA, soon.Add(-time.Hour), soon.AddDate(0, 0, 5), "expires on"},
		{"early", harness.CA, later, later.AddDate(1, 0, 0), "is not valid yet"},
		{"chain", ending, old, later, `has an intermediate, "ending CA", that expired on`},
		{"sound", harness.CA, old, later, ""},
	}
	for _, c := range cases {
		host := c.name + "." + g.Namespace + ".example"
		g.Put(datedSecret(c.name, c.issuer, host, c.from, c.until), harness.Ingress{Name: c.name, Hosts: []string{host}, TLS: c.name})
	}
	// cert-manager has not failed to renew a certificate that it has only just issued.
	g.Put(harness.Edited(datedSecret("managed", harness.CA, "managed.test", soon.Add(-time.Hour), soon.AddDate(0, 0, 5)), func(secret client.Object) {
		secret.SetAnnotations(harness.Map{"cert-manager.io/certificate-name": "managed"})
	}), harness.Ingress{Name: "managed", Hosts: []string{"managed.test"}, TLS: "managed"})
	g.Apply(datedSecret("default", harness.CA, "any.test", old, soon), harness.Ingress{Name: "bare", Hosts: []string{"bare.{ns}.example"}, TLS: harness.None},
		datedSecret("gateway-tls", harness.CA, g.Host, old, soon), harness.Gateway{})

	g.NoReload(func() {
		for _, c := range cases[:len(cases)-1] {
			awaitEvent(t, "Ingress", g.Namespace, c.name, fmt.Sprintf("spec.tls[0]: the certificate in Secret %s/%s %s", g.Namespace, c.name, c.want))
		}
		awaitEvent(t, "Ingress", g.Namespace, "bare", "the default certificate", "expired on")
		awaitEvent(t, "Secret", g.Namespace, "default", "--default-ssl-certificate", "expired on")
		awaitEvent(t, "Gateway", g.Namespace, "gateway", "tls.certificateRefs[0]", "expired on")
	})
	for _, name := range []string{"sound", "managed"} {
		if events := strings.Join(eventsAbout(t, "Ingress", g.Namespace, name), "\n"); strings.Contains(events, "certificate") {
			t.Errorf("the %s certificate has Events: %s", name, events)
		}
	}
	g.AwaitStatus(harness.Gateway{}, "Programmed=True")
	g.Get("https://expired.{ns}.example/").Want(200)
}
