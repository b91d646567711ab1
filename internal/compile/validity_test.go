package compile_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

func day(number float64) time.Time {
	return time.Unix(1e9, 0).Add(time.Duration(number * float64(24*time.Hour)))
}

// link is a certificate of a chain, which is valid from one day until another.
type link struct {
	subject, issuer string
	from, until     float64
}

func chainSecret(t *testing.T, name string, links ...link) *store.Data {
	t.Helper()
	key, chain := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), ""
	for _, l := range links {
		template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: l.subject}, NotBefore: day(l.from), NotAfter: day(l.until)}
		der, err := x509.CreateCertificate(nil, template, &x509.Certificate{Subject: pkix.Name{CommonName: l.issuer}}, key.Public(), key)
		if err != nil {
			t.Fatal(err)
		}
		chain += compile.EncodePEM("CERTIFICATE", der)
	}
	return data(store.KindSecret, name, pairs{"tls.crt": chain, "tls.key": certificateFor("any")["tls.key"]})
}

func TestValidityOfChains(t *testing.T) {
	leaf, sound := link{"leaf", "R1", 0, 90}, link{"R1", "root", -100, 900}
	for name, c := range map[string]struct {
		links     []link
		now, next float64
		want      string
	}{
		"new":                         {[]link{leaf}, 1, 69, "valid"},
		"early":                       {[]link{leaf}, -1, 0, "not valid yet"},
		"not renewed":                 {[]link{leaf}, 69, 90, "ends soon"},
		"over":                        {[]link{leaf, sound}, 90, -1, "expired"},
		"six days, due for renewal":   {[]link{{"leaf", "R1", 0, 6}}, 4.1, 4.5, "valid"},
		"45 days, due for renewal":    {[]link{{"leaf", "R1", 0, 45}}, 31, 33.75, "valid"},
		"six days, not renewed":       {[]link{{"leaf", "R1", 0, 6}}, 5, 6, "ends soon"},
		"six days, renewed by hand":   {[]link{{"leaf", "R1", 0, 6}}, 1, 6, "ends soon"},
		"issuer ends":                 {[]link{leaf, {"R1", "root", -100, 30}}, 10, 30, "intermediate ends soon"},
		"issuer has ended":            {[]link{leaf, {"R1", "root", -100, 30}}, 70, 90, "intermediate expired"},
		"issuer is early":             {[]link{leaf, {"R1", "root", 5, 900}}, 1, 5, "intermediate not valid yet"},
		"issuer outlasts it":          {[]link{{"leaf", "R1", 0, 6}, {"R1", "root", -100, 7}}, 1, 4.5, "valid"},
		"issuer's issuer, misordered": {[]link{leaf, {"policy", "root", -100, -1}, {"R1", "policy", -100, 900}}, 1, 69, "intermediate expired"},
		"stray certificate":           {[]link{leaf, sound, {"R0", "root", -100, -1}}, 1, 69, "valid"},
		"issuer twice":                {[]link{leaf, {"R1", "root", -100, -1}, sound}, 1, 69, "valid"},
		"old copy of the root":        {[]link{leaf, sound, {"root", "root", -100, -1}}, 1, 69, "valid"},
		"cross-signed root":           {[]link{leaf, sound, {"root", "older", -100, -1}, {"root", "root", -100, 900}}, 1, 69, "valid"},
		"issuers in a circle":         {[]link{leaf, {"R1", "R2", -100, 900}, {"R2", "R1", -100, 900}}, 1, 69, "valid"},
	} {
		secret := chainSecret(t, "tls", c.links...)
		secret.Renewed = !strings.HasSuffix(name, "by hand")
		description := compile.ParseKeyPair(secret).Certificate.Description()
		got, next := description.Validity(day(c.now)), day(c.next)
		if c.next < 0 {
			next = time.Time{}
		}
		if got.Label() != c.want || !got.Next.Equal(next) {
			t.Errorf("%s: got %q until %v, want %q until %v", name, got.Label(), got.Next, c.want, next)
		}
	}
}

func TestTimeDiagnosesOnlyTheUsersOfACertificate(t *testing.T) {
	secure := func(name, host, secret string) store.Object {
		return spec{Name: name, Hosts: []string{host}, TLS: []networkingv1.IngressTLS{{Hosts: []string{host}, SecretName: secret}}}.object(1)
	}
	options := defaultOptions()
	options.DefaultSSLCertificate = value.Ref{Namespace: "shop", Name: "default"}
	c := newCluster(options, ourClass(), service("app"),
		chainSecret(t, "wild", link{"*.a.test", "R1", 0, 90}), chainSecret(t, "default", link{"any", "R1", 0, 200}), chainSecret(t, "long", link{"c.test", "R1", 0, 900}),
		secure("wild", "*.a.test", "wild"), spec{Name: "under", Hosts: []string{"x.a.test"}}.object(2),
		secure("bare", "b.test", ""), secure("other", "c.test", "long"), spec{Name: "plain"}.object(3))
	at := func(now float64, phrase string, want ...string) {
		t.Helper()
		var got []string
		for _, key := range c.compiler.SetTime(day(now)) {
			if found := c.compiler.Diagnostics(key); len(found) != 1 || !strings.Contains(found[0].Message, phrase) {
				t.Errorf("day %v: %s has %v, want %q", now, key, found, phrase)
			}
			got = append(got, key.Name)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("day %v: %q were diagnosed, want %q", now, got, want)
		}
		if delta := c.sync(); len(delta.Hosts)+len(delta.Certificates) > 0 {
			t.Errorf("day %v: the model has changed", now)
		}
	}
	at(1, "")
	if next := c.compiler.NextDate(); !next.Equal(day(90).Add(-model.ExpiryWarning)) {
		t.Errorf("the next date is %v", next)
	}
	at(70, "Secret shop/wild expires on", "under", "wild")
	at(71, "")
	at(90, "Secret shop/wild expired on", "under", "wild")
	at(200, "the default certificate in Secret shop/default expired on", "bare", "default")
	if all := c.compiler.AllDiagnostics(); len(all) != 4 {
		t.Errorf("all diagnostics are %v", all)
	}
	c.Apply([]store.Object{chainSecret(t, "wild", link{"*.a.test", "R1", 199, 290}), chainSecret(t, "default", link{"any", "R1", 199, 290})}, nil)
	if delta := c.sync(); len(delta.Diagnosed) != 4 || len(c.compiler.AllDiagnostics()) > 0 {
		t.Errorf("after the renewal, %v were diagnosed, and there are %v", delta.Diagnosed, c.compiler.AllDiagnostics())
	}
}
