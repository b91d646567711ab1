package e2e

import (
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestHTTP3SessionsAreBoundToTheirHostAndCA(t *testing.T) {
	g := newWithHTTP3(t).Configure(harness.Map{"ssl-session-tickets": "true", "ssl-early-data": "true"})
	other := harness.Secret{Name: "other-ca", CA: harness.NewCA("other CA")}
	g.Put(clientCertIngress, clientCASecret, other, variantIngress("other", harness.Map{"auth-tls-secret": "{ns}/other-ca"}), variantIngress("open", nil))
	g.Start("--enable-http3")
	ann := harness.CA.Issue("ann")
	session := resuming(tls.VersionTLS13, ann)
	session.H3 = true
	g.AwaitThat(session, func(answer *harness.Response) bool { return answer.TLS.DidResume }).WantSeen("app", "ssl-client-subject-dn", "CN=ann")
	var ticket *tls.SessionState
	config := &tls.Config{}
	session.TLS(config)
	if stored, _ := config.ClientSessionCache.Get(""); stored != nil {
		_, ticket, _ = stored.ResumptionState()
	}
	if ticket == nil || ticket.EarlyData {
		t.Errorf("the session is %+v, want one without 0-RTT", ticket)
	}

	elsewhere := session
	elsewhere.URL = "https://other.{host}/"
	wantKeptOut(t, g.Do(elsewhere))
	elsewhere.SNI = "{host}"
	g.Do(elsewhere).Want(http.StatusMisdirectedRequest)
	g.Do(harness.Request{URL: "https://{host}/", SNI: "open.{host}", Cert: ann, H3: true}).Want(http.StatusMisdirectedRequest)
	g.Do(overHTTP3("{host}", "ssl-client-verify: SUCCESS")).Want(http.StatusBadRequest)

	open := g.Connect(session)
	open.Get(session.URL).Want(200)
	g.Apply(harness.Secret{Name: "ca", CA: harness.CA, Data: harness.Map{"ca.crl": harness.CA.CRL(ann)}})
	wantKeptOut(t, g.Do(session))
	wantKeptOut(t, open.Get(session.URL))
}

func TestHTTP3KeepsGuards(t *testing.T) {
	g := newWithHTTP3(t).Configure(rawSnippets)
	g.AllowLog("ModSecurity")
	g.Put(htpasswdSecret, variantIngress("basic", basicAuth), variantIngress("listed", harness.Map{"allowlist-source-range": "198.51.100.0/24"}),
		variantIngress("rate", harness.Map{"limit-rpm": "1", "limit-burst-multiplier": "1"}),
		harness.Ingress{Name: "few", Hosts: []string{"few.{host}"}, Paths: []string{"Prefix / held"}, Annotations: harness.Map{"limit-connections": "1"}},
		variantIngress("waf", harness.Map{"enable-modsecurity": "true", "enable-owasp-core-rules": "true", "modsecurity-snippet": "SecRuleEngine On\nSecRequestBodyAccess On\n" +
			`SecAction "id:1,phase:1,pass,nolog,setvar:tx.inbound_anomaly_score_threshold=3"`}),
		harness.ConfigMap{Name: "ca", Data: harness.Map{"ca.crt": harness.CA.CertPEM()}},
		harness.Gateway{Spec: "tls: {frontend: {default: {validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: ca}]}}}}", Listeners: `
- {name: https, port: 443, protocol: HTTPS, hostname: "route.{host}", tls: {certificateRefs: [{name: gateway-tls}]}}`},
		harness.Route{Hostnames: []string{"route.{host}"}})
	g.Start("--enable-http3")

	g.Do(overHTTP3("basic.{host}")).Want(401)
	g.Do(overHTTP3("listed.{host}", "X-Forwarded-For: 198.51.100.7")).Want(403)
	g.Do(harness.Request{URL: "https://listed.{host}/", From: "198.51.100.7", H3: true}).Want(200)
	wantAdmitted(t, g.Tenant, overHTTP3("rate.{host}"), 2, 3)

	download := startDownload(t, g.Tenant, "few.{host}", "held")
	g.Do(overHTTP3("few.{host}")).Want(503)
	download.conn.CloseIdleConnections()
	g.Handle("held", nil)
	g.Await(overHTTP3("few.{host}"), 200)

	g.Do(overHTTP3("waf.{host}")).Want(200)
	g.Do(overHTTP3("waf.{host}" + flagged)).Want(403)
	for body, status := range map[string]int{"q=hello": 200, flagged[2:]: 403} {
		form := overHTTP3("waf.{host}", "Content-Type: application/x-www-form-urlencoded")
		form.Method, form.Stream = http.MethodPost, strings.NewReader(body)
		g.Do(form).Want(status)
	}

	// Gateway API wants the connection of a client without a certificate ended.
	route := overHTTP3("route.{host}")
	refused := g.Connect(route)
	if answer, err := refused.Send(route); err == nil {
		t.Errorf("got %s without a certificate", answer)
	}
	harness.Eventually(t, func() error {
		if !refused.Ended() {
			return errors.New("the refused client keeps its connection")
		}
		return nil
	})
	route.Cert = harness.CA.Issue("ann")
	g.Do(route).Want(200)
}

func TestHTTP3LeavesPassthroughHostsAlone(t *testing.T) {
	g := newWithHTTP3(t)
	passed := harness.Ingress{Name: "passed", Hosts: []string{"passed.{host}"}, Paths: []string{"Prefix / secure"}, Annotations: harness.Map{"backend-protocol": "HTTPS"}}
	g.Put(harness.Ingress{TLS: "site"}, passed, harness.Service{Name: "secure", Speaks: harness.TLS}, tlsRoute("route", "route.{host}", "secure"),
		harness.Gateway{Listeners: `[{name: tls, port: 443, protocol: TLS, hostname: "route.{host}", tls: {mode: Passthrough}}]`})
	g.Start("--enable-http3", "--enable-ssl-passthrough")
	older := g.Connect(overHTTP3("passed.{host}"))
	older.Get("https://passed.{host}/").WantPod("secure-1")
	passed.Annotations["ssl-passthrough"] = "true"
	g.Apply(passed)

	older.Get("https://passed.{host}/").Want(http.StatusMisdirectedRequest)
	for _, host := range []string{"passed.{host}", "route.{host}"} {
		g.Get("https://"+host).WantPod("secure-1").WantHeader("Alt-Svc", "")
		g.Do(harness.Request{URL: "https://" + host, SNI: "{host}"}).WantHeader("Alt-Svc", "")
		wantNoAnswer(t, g.Tenant, overHTTP3(host), "only the backend may end this host's TLS")
		g.Do(harness.Request{URL: "https://" + host, SNI: "{host}", H3: true}).Want(http.StatusMisdirectedRequest)
	}
	g.Get("https://{host}/").WantHeader("Alt-Svc", altSvc)
	g.Do(overHTTP3("{host}")).WantSeen("app", "X-Real-IP", harness.ClientIP).WantSeen("app", "X-Forwarded-Port", "443").WantSeen("app", "X-Forwarded-Proto", "https")
}
