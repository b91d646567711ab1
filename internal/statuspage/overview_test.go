package statuspage

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// tenant has a pod, asks for TLS with no Secret, and shares a backend that does not exist.
const tenant = `---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: t%[1]d}, spec: {tls: [{hosts: [t%[1]d.test]}], rules: [{host: t%[1]d.test, http: {paths: [
  {path: /, pathType: Prefix, backend: {service: {name: t%[1]d, port: {number: 80}}}},
  {path: /help, pathType: Prefix, backend: {service: {name: help, port: {number: 80}}}}]}}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: t%[1]d}, spec: {ports: [{port: 80}]}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: t%[1]d, labels: {kubernetes.io/service-name: t%[1]d}},
  addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [10.0.%[2]d.%[3]d]}]}
`

func compileTenants(t testing.TB, count int) *compile.Compiler {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(rand.Reader)
	template := &x509.Certificate{DNSNames: []string{"*.test"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0)}
	certificate, _ := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	var text strings.Builder
	fmt.Fprintf(&text, "{apiVersion: v1, kind: Secret, metadata: {name: fallback}, stringData: {tls.crt: %q, tls.key: %q}}\n",
		compile.EncodePEM("CERTIFICATE", certificate), compile.EncodePEM("PRIVATE KEY", key))
	for i := range count {
		fmt.Fprintf(&text, tenant, i, i/250, i%250)
	}
	file := manifest.Read("tenants.yaml", strings.NewReader(text.String()), "shop")
	if len(file.Faults) > 0 {
		t.Fatal(file.Faults[0])
	}
	objects := store.New()
	objects.Apply(file.Objects, nil)
	options := compile.Options{Folder: true, Disk: waf.Local()}
	options.DefaultSSLCertificate = value.Ref{Namespace: "shop", Name: "fallback"}
	compiler := compile.New(objects, options, ingress.New())
	compiler.Update(objects.TakeChanges())
	return compiler
}

func ask(t testing.TB, compiler *compile.Compiler, of tab, text string) Overview {
	t.Helper()
	asked, _ := json.Marshal(question{Tab: of, Search: parseSearch(text)})
	overview, err := OverviewOf(compiler, nil, string(asked))
	if err != nil {
		t.Fatal(err)
	}
	return overview
}

func TestAnOverviewOfManyHostsStaysSmall(t *testing.T) {
	const hosts = 600
	compiler := compileTenants(t, hosts)
	for _, of := range []tab{hostsTab, portsTab, backendsTab, certificatesTab, diagnosticsTab} {
		if text, _ := json.Marshal(ask(t, compiler, of, "")); len(text) > 64<<10 || strings.Contains(string(text), "PRIVATE KEY") {
			t.Errorf("the overview of %s has %d bytes, or a key", of, len(text))
		}
	}
	if got := ask(t, compiler, certificatesTab, "").Certificates; len(got) != 1 || !got[0].Default || got[0].Name != "shop/fallback" || got[0].Hosts.More != hosts+1-sampleSize { // with the default host
		t.Errorf("the certificates are %+v", got)
	}
	if got := ask(t, compiler, backendsTab, "").Backends; len(got) != 1 || got[0].Name != "shop/help:80" || got[0].Hosts.More != hosts-sampleSize {
		t.Errorf("the backends that are not ready are %+v", got)
	}
	for text, want := range map[string]int{
		"10.0.1.1": 1, "10.0.1.1:80": 1, "10.0.1.1:8": 0, "10.0.1.": 250, "backend:shop/t1:80": 1, "backend:shop/help:80": hosts, "certificate:shop/fallback": hosts + 1,
	} {
		if got := ask(t, compiler, hostsTab, text).Range.Total; got != want {
			t.Errorf("a search for %s finds %d hosts, want %d", text, got, want)
		}
	}
}

// BenchmarkSearch also reports the longest time that a change would have waited for the compiler.
func BenchmarkSearch(b *testing.B) {
	compiler := compileTenants(b, 10000)
	var longest time.Duration
	var waiter sync.WaitGroup
	done := make(chan struct{})
	waiter.Go(func() {
		for tick := time.Tick(time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-tick:
				began := time.Now()
				compiler.Inspect(func() { longest = max(longest, time.Since(began)) })
			}
		}
	})
	for b.Loop() {
		ask(b, compiler, hostsTab, "10.0.1.1")
	}
	close(done)
	waiter.Wait()
	b.ReportMetric(float64(longest)/float64(time.Millisecond), "ms-longest-wait")
}
