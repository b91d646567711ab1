package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func testCertificateMetrics(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	for range 2 { // the second replaces the first
		identity := harness.CA.Issue("shop", n.Host)
		n.Apply(harness.Secret{Name: "tls", Cert: identity}, harness.Ingress{TLS: "tls"})
		got := awaitMetrics(t, g, n, totals{
			"ssl_expire_time_seconds host={host} namespace={ns} secret_name=tls": float64(identity.Cert.NotAfter.Unix()), "ssl_certificate_info host={host}": 1,
		})
		serial := identity.Cert.SerialNumber.String()
		if diff := cmp.Diff(harness.Map{
			"class": g.Controller, "namespace": n.Namespace, "secret_name": "tls", "host": n.Host, "identifier": "-" + serial, "serial_number": serial,
			"issuer_common_name": "lab CA", "issuer_organization": "", "public_key_algorithm": "ECDSA",
		}, labelsOf(got.find("ssl_certificate_info host=" + n.Host)[0])); diff != "" {
			t.Errorf("the certificate's labels (-want +got):\n%s", diff)
		}
	}
	n.Apply(harness.Ingress{})
	awaitMetrics(t, g, n, totals{"ssl_expire_time_seconds host={host}": noSeries, "ssl_certificate_info host={host}": noSeries})
}

func testMetricsOfFaults(t *testing.T, g *harness.Genkan, n *harness.Tenant) {
	const noService, noEndpoint, refused = "orphan_ingress namespace={ns} type=no-service", "orphan_ingress namespace={ns} type=no-endpoint", "genkan_ingress_refused namespace={ns}"
	n.Apply(harness.Absent(harness.Service{}), harness.Ingress{})
	awaitMetrics(t, g, n, totals{noService: 1, noEndpoint: 0, refused: noSeries})
	n.Apply(harness.Service{Pods: []string{}})
	awaitMetrics(t, g, n, totals{noService: 0, noEndpoint: 1})
	n.Apply(harness.Service{})
	awaitMetrics(t, g, n, totals{noService: 0, noEndpoint: 0})

	broken := harness.Ingress{Annotations: harness.Map{"whitelist-source-range": "nobody"}}
	for _, mend := range []func(){func() { n.Apply(harness.Ingress{}) }, func() { n.Delete(broken) }} {
		n.Apply(broken)
		awaitMetrics(t, g, n, totals{refused + " ingress=web reason=BadValue": 1, "genkan_ingresses_refused": 1})
		mend()
		awaitMetrics(t, g, n, totals{refused: noSeries, "genkan_ingresses_refused": 0})
	}
}

func TestMetricsOfReloadsAndProcesses(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"worker-processes": "1"}).Start("--enable-metrics")
	g.Apply(harness.Ingress{})
	first := awaitMetrics(t, g, g.Tenant, totals{
		"success": 1, "errors": 0, "config_last_reload_successful": 1, "genkan_nginx_up": 1, "nginx_process_num_procs": 2, "build_info": 1,
	})
	for _, selector := range []string{
		"config_hash", "config_last_reload_successful_timestamp_seconds", "nginx_process_resident_memory_bytes", "nginx_process_virtual_memory_bytes",
		"nginx_process_oldest_start_time_seconds", "nginx_process_requests_total", "nginx_process_connections state=active",
		"nginx_process_connections_total state=handled", "genkan_shared_dict_used_bytes dict=genkan",
	} {
		if first.total(selector) <= 0 {
			t.Errorf("%s is not above 0: %v", selector, first.find(selector))
		}
	}

	g.Apply(harness.Ingress{Name: "more", Hosts: []string{"a.{host}", "b.{host}"}})
	second := awaitMetrics(t, g, g.Tenant, totals{
		"success": 1, "genkan_ingresses": first.total("genkan_ingresses") + 1, "genkan_hosts": first.total("genkan_hosts") + 2,
	})
	if applied := "genkan_apply_duration_seconds"; second.total(applied) <= first.total(applied) {
		t.Errorf("%s did not count the change", applied)
	}

	g.Configure(harness.Map{"worker-processes": "2"})
	third := awaitMetrics(t, g, g.Tenant, totals{"success": 2, "genkan_reloads_total cause=configmap result=success": 1, "nginx_process_num_procs": 3})
	if cpu := "nginx_process_cpu_seconds_total"; third.total(cpu) <= second.total(cpu) {
		t.Errorf("%s went from %v to %v over a reload", cpu, second.total(cpu), third.total(cpu))
	}
	if third.total("config_hash") == second.total("config_hash") {
		t.Error("config_hash is the same after a reload")
	}

	g.AllowLog("no_such_directive")
	g.Configure(harness.Map{"worker-processes": "2", "http-snippet": "no_such_directive;"})
	awaitMetrics(t, g, g.Tenant, totals{"errors": 1, "genkan_reloads_total cause=configmap result=failure": 1, "config_hash": third.total("config_hash")})
}

func TestMetricsOfLeaderAndWebhook(t *testing.T) {
	t.Parallel()
	w := &webhook{Genkan: harness.NewInCluster(t)}
	g, n := w.Genkan, w.NewTenant(t)
	n.Put(harness.Ingress{TLS: "tls"})
	w.address, w.dir = fmt.Sprint(harness.ProxyIP, ":", harness.FreePort()), harness.TempDir(t)
	w.issue(t, "webhook")
	g.Start("--enable-metrics", "--validating-webhook="+w.address, "--validating-webhook-certificate="+w.dir+"/cert", "--validating-webhook-key="+w.dir+"/key")
	w.register(t, n.Namespace)
	harness.Eventually(t, func() error {
		if _, err := dryRun(t, n, harness.Ingress{Name: "bad", Annotations: harness.Map{"whitelist-source-range": "nobody"}}); err == nil {
			return errors.New("the API server does not ask the webhook yet")
		}
		return nil
	})
	n.Apply(harness.Ingress{Name: "good", Hosts: []string{"good.{host}"}})
	got := awaitMetrics(t, g, n, totals{
		"check_errors namespace={ns} ingress=bad": 1, "check_success namespace={ns} ingress=good": 1, "admission_tested_ingresses": 1,
		"leader_election_status name=" + g.Class + " controller_pod=" + g.PodName + " controller_namespace=" + harness.Home: 1,
	})
	if got.total("admission_roundtrip_duration") <= 0 || got.total("admission_config_size") <= 0 || got.total("ssl_expire_time_seconds host="+n.Host) <= 0 {
		t.Errorf("want the last review's time and size, and from the leader the expiry; got %v, %v and %v",
			got["admission_roundtrip_duration"], got["admission_config_size"], got["ssl_expire_time_seconds"])
	}
	n.Delete(harness.Ingress{Name: "good"})
	awaitMetrics(t, g, n, totals{"check_success namespace={ns} ingress=good": noSeries})

	follower := g.Replica().Start("--enable-metrics")
	awaitMetrics(t, follower, n, totals{"leader_election_status": 0, "ssl_certificate_info host={host}": 1, "ssl_expire_time_seconds": noSeries})
}
