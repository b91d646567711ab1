package e2e

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// BenchmarkBackendTLS counts the CPU time of Genkan and NGINX together, for small answers over connections that are kept alive.
func BenchmarkBackendTLS(b *testing.B) {
	verified := harness.Map{
		"backend-protocol": "HTTPS", "proxy-ssl-secret": "{ns}/ca", "proxy-ssl-verify": "on", "proxy-ssl-name": "backend.internal",
	}
	for _, c := range []struct {
		name      string
		resources []harness.Resource
	}{
		{"plain", []harness.Resource{harness.Route{}}},
		{"proxy-ssl-verify", []harness.Resource{securedApp, harness.Secret{Name: "ca", CA: harness.CA}, harness.Ingress{Annotations: verified}}},
		{"BackendTLSPolicy", []harness.Resource{securedApp, trusted(harness.CA), backendPolicy{}.yaml(), harness.Route{}}},
	} {
		b.Run(c.name, func(b *testing.B) {
			g := harness.New(b).Configure(harness.Map{"worker-processes": "1", "keep-alive-requests": "1000000"})
			g.Put(c.resources...)
			g.Start().Await(harness.Request{}, http.StatusOK)
			const connections, each = 32, 100
			before, requests := harness.UsageOf(g.Processes("")...).CPUSeconds, 0.0
			for b.Loop() {
				var group errgroup.Group
				for range connections {
					client := &http.Client{Transport: g.Connect(harness.Request{}).Transport}
					group.Go(func() error { return getRepeatedly(client, "http://"+g.Host, each) })
				}
				harness.Check(b, group.Wait())
				requests += connections * each
			}
			b.ReportMetric(requests/(harness.UsageOf(g.Processes("")...).CPUSeconds-before), "requests/CPU-s")
		})
	}
}

func getRepeatedly(client *http.Client, url string, times int) error {
	defer client.CloseIdleConnections()
	for range times {
		response, err := client.Get(url)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, response.Body)
		if response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s: %s (%v)", url, response.Status, err) //nolint:errorlint // it may be nil
		}
	}
	return nil
}
