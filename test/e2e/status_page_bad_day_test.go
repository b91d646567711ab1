package e2e

import (
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// troubledPage is a Genkan with one of each fault, and a browser on its page.
type troubledPage struct {
	statusPage
	g *harness.Genkan
	n *harness.Tenant
	// tcp and udp are open ports, and another process has busy.
	tcp, udp, busy string
}

func on(host string) []string { return []string{host} }

func putAnswers(n *harness.Tenant) {
	n.Put(
		harness.Ingress{Name: "site", Hosts: on("site.test"), Annotations: harness.Map{"from-to-www-redirect": "true", "app-root": "/home"}},
		harness.Ingress{Name: "moved", Hosts: on("moved.test"), Paths: []string{"Prefix / dummy"}, Annotations: harness.Map{"permanent-redirect": "https://site.test/new"}},
		harness.Service{Name: "dummy", Pods: []string{}},
		harness.Ingress{Name: "gone", Hosts: on("gone.test"), Annotations: harness.Map{"configuration-snippet": "return 410;", "server-snippet": "location /teapot { return 418; }"}},
		harness.Route{Name: "hop", Hostnames: on("hop.{host}"), Rules: "[{filters: [{type: RequestRedirect, requestRedirect: {hostname: site.test, statusCode: 301}}]}]"},

		harness.Ingress{Name: "guard", Hosts: on("closed.test"), Paths: []string{"Prefix /guard app"}, Annotations: harness.Map{"auth-tls-secret": "{ns}/lost-ca"}},
		harness.Ingress{Name: "bystander", Hosts: on("closed.test"), Paths: []string{"Prefix /shop app"}},
		harness.Ingress{Name: "orphan", Hosts: on("orphan.test"), Annotations: harness.Map{"canary": "true", "canary-weight": "5"}},
		harness.Ingress{Name: "raw", Hosts: on("raw.test"), Annotations: harness.Map{"configuration-snippet": "sendfile on; sendfile off;"}})
}

func putBackends(n *harness.Tenant) {
	n.Put(
		harness.Service{Name: "leaving", Pods: []string{}, Terminating: []string{"leaving-1"}}, harness.Service{Name: "starting", Pods: []string{}, Unready: []string{"starting-1"}},
		harness.Service{Name: "next", Pods: []string{}}, harness.Service{Name: "spare", Pods: []string{}}, harness.Service{Name: "half", Pods: []string{}},
		harness.Service{Name: "db", Pods: []string{}}, harness.Service{Name: "vault", Speaks: harness.TLS}, harness.Service{Name: "dns", Speaks: harness.UDP},
		harness.Ingress{Name: "pods", Hosts: on("pods.test"), Paths: []string{"Prefix /a leaving", "Prefix /b starting", "Prefix /c app:81", "Prefix /d app"}, DefaultBackend: "spare"},
		harness.Ingress{Name: "pods-next", Hosts: on("pods.test"), Paths: []string{"Prefix /d next"}, Annotations: harness.Map{"canary": "true", "canary-weight": "20"}},
		harness.Route{Name: "split", Hostnames: on("split.{host}"), Rules: "[{backendRefs: [{name: app, port: 80, weight: 2}, {name: half, port: 80}, {name: typo, port: 80}]}]"},
		harness.Ingress{Name: "vault", Hosts: on("vault.test"), Paths: []string{"Prefix / vault"}, Annotations: harness.Map{"ssl-passthrough": "true"}},
		harness.Gateway{Name: "misplaced", Listeners: "[{name: mail, port: 25, protocol: TCP}]"})
}

func putCertificates(n *harness.Tenant) {
	now := time.Now()
	early := harness.CA.Sign("early.test", func(c *x509.Certificate) { c.DNSNames, c.NotBefore = on("early.test"), now.Add(48*time.Hour) })
	lapsed := harness.CA.Sign("lapsed CA", func(c *x509.Certificate) {
		c.IsCA, c.KeyUsage, c.NotBefore, c.NotAfter = true, x509.KeyUsageCertSign, now.AddDate(-1, 0, 0), now.Add(-time.Hour)
	})
	teams := harness.Ingress{Name: "teams", TLS: "star", Hosts: on("*.teams.test")}
	for i := range 7 {
		teams.Hosts = append(teams.Hosts, fmt.Sprintf("t%d.teams.test", i))
	}
	n.Put(
		harness.Secret{Name: "early", Cert: early}, harness.Ingress{Name: "early", Hosts: on("early.test"), TLS: "early"},
		harness.Secret{Name: "chain", Cert: lapsed.Issue("chain.test", "chain.test")}, harness.Ingress{Name: "chain", Hosts: on("chain.test"), TLS: "chain"},
		harness.Secret{Name: "star", Cert: harness.CA.Issue("star", "*.teams.test")}, teams,
		harness.Absent(harness.Secret{Name: "never-made"}), harness.Ingress{Name: "bare", Hosts: on("bare.test"), TLS: "never-made"})
}

var longName = strings.Repeat("verylongname", 5)

func putPatterns(n *harness.Tenant) {
	n.Put(
		harness.Ingress{Name: "regex", Hosts: on("regex.test"), Annotations: harness.Map{"use-regex": "true"}, Paths: []string{
			`ImplementationSpecific /users/[0-9]+/orders$ app`, `ImplementationSpecific /(?!admin)(en|de)/docs(/|$)(.*) app`,
			`ImplementationSpecific /files/.*\.(png|jpg) app`, `ImplementationSpecific /hidden/(.*)(.*)(.*) app`, `ImplementationSpecific /hidden/x app`,
		}},
		harness.Ingress{Name: "plain", Hosts: []string{"*.plain.test", "any.plain.test"}, Paths: []string{"Exact /api app", "Prefix /api app"}},
		harness.Ingress{Name: "alias", Hosts: on("main.test"), Annotations: harness.Map{"server-alias": `*.deep.test, ~^eu-\d+\.test$`}},
		harness.Route{Name: "beta", Hostnames: on("beta.{host}"), Rules: `
- backendRefs: [{name: app, port: 80}]
- matches: [{method: POST, headers: [{name: X-Build, type: RegularExpression, value: 'v\d+'}], queryParams: [{name: q, value: a b}]}]
  backendRefs: [{name: app, port: 80}]`},
		harness.Ingress{
			Name: longName, Hosts: on(longName + "." + longName + ".test"), Paths: []string{"Prefix /" + longName + longName + " " + longName + ":81"},
			TLS: longName, Annotations: harness.Map{longName: "true"},
		})
}

func TestStatusPageOnABadDay(t *testing.T) {
	t.Parallel()
	browser := harness.NewBrowser(t)
	for _, twoProcesses := range []bool{false, true} {
		t.Run(fmt.Sprint("two processes ", twoProcesses), func(t *testing.T) {
			day := startTroubledPage(t, browser, twoProcesses)
			checks := []func(troubledPage){checkPorts, checkUnready, checkCertificateUsers, checkOwnAnswers, checkClosedRoutes, checkSearch, checkRejectedFile}
			if !twoProcesses { // the watcher has no part in these
				checks = append(checks, checkLinks, checkListings, checkLayout)
			}
			for _, check := range checks {
				check(day)
			}
		})
	}
}

func startTroubledPage(t *testing.T, browser *harness.Browser, twoProcesses bool) troubledPage {
	port := harness.FreePort()
	g := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
	g.TwoProcesses = twoProcesses
	d := troubledPage{
		statusPage{browser.In(t), t, fmt.Sprint("http://localhost:", port)}, g, g.Tenant,
		fmt.Sprint(harness.FreePort()), fmt.Sprint(harness.FreePort()), fmt.Sprint(harness.FreePort()),
	}
	other, err := net.Listen("tcp", ":"+d.busy)
	harness.Check(t, err)
	t.Cleanup(func() { other.Close() })
	g.Put(harness.Service{}, harness.Gateway{},
		harness.ConfigMap{Name: "tcp", Data: harness.Map{d.tcp: "{ns}/db:80:PROXY", d.busy: "{ns}/app:80", "ssh": "{ns}/app:80"}},
		harness.ConfigMap{Name: "udp", Data: harness.Map{d.udp: "{ns}/dns:80"}})
	for _, put := range []func(*harness.Tenant){putAnswers, putBackends, putCertificates, putPatterns} {
		put(g.Tenant)
	}
	g.Start(fmt.Sprint("--status-port=", port), "--tcp-services-configmap={ns}/tcp", "--udp-services-configmap={ns}/udp", "--enable-ssl-passthrough")
	g.Await(harness.Request{URL: "http://raw.test/"}, 503)
	d.statusPage.open("/explain")
	return d
}

// open puts a page's body in the place of the last one's, which takes the browser a fraction of a navigation.
func (d troubledPage) open(path string) {
	d.t.Helper()
	response, err := http.Get(d.url + path)
	harness.Check(d.t, err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	harness.Check(d.t, err)
	quoted, err := json.Marshal(string(page))
	harness.Check(d.t, err)
	harness.Evaluate[bool](d.Browser, fmt.Sprintf(`(document.body = new DOMParser().parseFromString(%s, "text/html").body) != null`, quoted))
}

func (d troubledPage) search(tab, text string) {
	d.open(tab + "?q=" + url.QueryEscape(d.n.Expand(text)))
}

func (d troubledPage) want(selector string, texts ...string) {
	d.t.Helper()
	for i := range texts {
		texts[i] = d.n.Expand(texts[i])
	}
	d.statusPage.want(selector, texts...)
}

func checkPorts(d troubledPage) {
	d.open("/ports")
	d.want("nav", "Ports 6 3 closed")
	d.want("tr", d.tcp+"/tcp", "ConfigMap {ns}/tcp", "PROXY protocol from clients", "{ns}/db:80", "none ready")
	d.want("tr", d.udp+"/udp", "{ns}/dns:80", "1 serving")
	d.want("tr", d.busy+"/tcp", "not open", "another process has it")
	d.want("tr", "ssh", "not open", "not a port")
	d.want("tr", "25/tcp", "Gateway {ns}/misplaced", "not open", "the shared address has only")
	d.want("tr", "vault.test", "TLS passthrough", "Ingress {ns}/vault", "{ns}/vault:80", "1 serving")
	d.search("/", "vault.test")
	d.want("tr", "TLS passthrough", "{ns}/vault:80")
}

func checkUnready(d troubledPage) {
	d.open("/backends")
	d.want("tr", "{ns}/leaving:80 terminating", "pods.test /a", "Ingress {ns}/pods")
	d.want("tr", "{ns}/starting:80", "readiness probes", "/b")
	d.want("tr", "{ns}/app:81", "has no port 81", "/c")
	d.want("tr", "{ns}/next:80", "has no pods", "Ingress {ns}/pods-next canary 20%")
	d.want("tr", "{ns}/spare:80", "spec.defaultBackend")
	d.want("tr", "{ns}/half:80", "HTTPRoute {ns}/split 25%")
	d.want("tr", "{ns}/typo", "does not exist", "HTTPRoute {ns}/split")
	d.want("tr", "{ns}/db:80", "Port "+d.tcp+"/tcp")
	d.wantCount("tbody tr", 9) // with the long name's, and without the one that a redirect names

	d.search("/", "leaving")
	d.want("tbody .warn", "none ready, 1 terminating")
	d.wantCount("tbody .good", 0)
	d.search("/", "pods-next")
	d.want(".target", "{ns}/next:80 20%", "canary {ns}/pods-next", "none ready")
}

func checkCertificateUsers(d troubledPage) {
	d.open("/certificates")
	d.want("tr:has(.bad)", "{ns}/early", "not valid yet", "early.test")
	d.want("tr:has(.bad)", "{ns}/chain", "intermediate expired", "lapsed CA")
	d.want("tr:has(.good)", "{ns}/star", "t0.teams.test", "and 3 more")
	d.want("tr:has(.good)", "{ns}/gateway-tls", "split.{host} on port 443")
	d.want("tr", "default", "self-signed", "bare.test")
	d.follow(`.more[href$="star"]`)
	d.wantCount("section", 8)
	d.search("/", "bare.test")
	d.want(".title", "TLS from the default certificate", "self-signed")
}

func checkOwnAnswers(d troubledPage) {
	for target, want := range map[string]struct {
		status int
		text   string
	}{
		"www.site.test/":   {308, "redirects with 308 to $scheme://site.test"},
		"site.test/":       {302, "redirects with 302 to $scheme://$http_host/home"},
		"moved.test/a":     {301, "redirects with 301 to https://site.test/new"},
		"hop.{host}/":      {301, "redirects with 301 to http://site.test"},
		"gone.test/a":      {410, "answers 410"},
		"gone.test/teapot": {418, "answers 418"},
		"regex.test/other": {404, "answers 404"},
	} {
		d.n.Get("http://" + target).Want(want.status)
		d.search("/", "http://"+target)
		d.want("section:first-of-type tbody tr:only-child", want.text)
	}
}

func checkClosedRoutes(d troubledPage) {
	d.search("/", "bystander")
	d.want("tr", "/shop", "closed with 403", "Ingress {ns}/guard", "auth-tls-secret", "{ns}/lost-ca")
	d.follow("td a.bad")
	d.want("tr", "Ingress {ns}/bystander", "auth-tls-secret")
	d.search("/", "raw.test")
	d.want("tr", "closed with 503", "Ingress {ns}/raw", "configuration-snippet", "sendfile")
	d.search("/", "orphan.test")
	d.want("section", "No route is served here", "Ingress {ns}/orphan", "canary")
}

func checkSearch(d troubledPage) {
	pod := d.n.PodIP("starting", "starting-1").String()
	pasted := "  HTTPS://Pods.Test.:8443/b/a file?x=100%#top "
	for text, want := range (harness.Map{
		"{ns}/early": "early.test", "never-made": "bare.test", "lost-ca": "closed.test",
		pod: "pods.test", pod + ":9000": "pods.test", "http://" + pod + ":9000/b": "pods.test", "starting-1": "pods.test",
		pasted: "pods.test", "pods.test:443/b": "pods.test",
		"new.teams.test": "*.teams.test", "a.b.deep.test": "*.deep.test", "https://EU-7.test": `~^eu-\d+\.test$`,
	}) {
		d.search("/", text)
		if got := d.Texts("h2"); len(got) != 1 || got[0] != want {
			d.t.Errorf("a search for %q finds %q, want %s", text, got, want)
		}
		if want == "pods.test" {
			d.want("tbody tr:only-child", "/b prefix")
		}
	}
	for _, text := range []string{pod + ":1", "a.b.teams.test"} {
		d.search("/", text)
		d.want(".notice", "Nothing matches")
	}
	d.search("/", d.n.PodIP("dns", "dns-1").String())
	d.follow(".leads a")
	d.want("tbody tr:only-child", d.udp+"/udp")
	d.search("/certificates", "https://t6.teams.test/login")
	d.want("tbody tr:only-child", "{ns}/star", "t6.teams.test")
}

func checkRejectedFile(d troubledPage) {
	file := filepath.Join(d.g.Manifests, longName+".yaml")
	harness.Check(d.t, os.WriteFile(file, []byte("apiVersion: v1\nkind: Service\nmetadata:\n\tname: tabbed\n"), 0o644))
	d.n.Sync()
	d.open("/")
	d.want(".rejected", file+":4:", "Nothing in the file is served")
	d.screenshots(fmt.Sprint("rejected-", d.g.TwoProcesses))
	d.open("/diagnostics")
	d.want("tbody tr:first-child", "error", file+":4")

	harness.Check(d.t, os.WriteFile(file, []byte("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: mended\n"), 0o644))
	d.n.Sync()
	d.search("/diagnostics", longName+".yaml")
	d.want(".notice", "Nothing matches")
	d.open("/")
	d.wantCount(".rejected", 0)
}

// checkLinks follows the link of each row, and compares what is explained with the row.
func checkLinks(d troubledPage) {
	for _, c := range []struct{ host, row, explains string }{
		{"regex.test", "/users/", "Route /users/[0-9]+/orders$ (regex)"},
		{"regex.test", "/docs", "Route /(?!admin)(en|de)/docs(/|$)(.*) (regex)"},
		{"regex.test", "/files/", `Route /files/.*\.(png|jpg) (regex)`},
		{"regex.test", "/hidden/x", ""},
		{"*.plain.test", "/api prefix", "Host *.plain.test Route /api (prefix)"},
		{"*.plain.test", "/api exact", "Host *.plain.test Route /api (exact)"},
		{`~^eu-\d+\.test$`, "/ prefix", `Host ~^eu-\d+\.test$`},
		{"site.test", "/ prefix", "{ns}/app:80"},
		{"site.test", "/ exact", "302"},
		{"vault.test", "TLS passthrough", "TLS connection unopened"},
		{"http beta.{host}", "method POST", `Route / (prefix, method POST, header x-build matches v\d+, query q is "a b") of HTTPRoute {ns}/beta`},
	} {
		d.open("/host?name=" + url.QueryEscape(d.n.Expand(c.host)))
		link := harness.Evaluate[string](d.Browser, fmt.Sprintf(`[...document.querySelectorAll("td:first-child")]
			.find(e => e.innerText.includes(%q)).querySelector("a")?.getAttribute("href") ?? ""`, c.row))
		if (link == "") != (c.explains == "") {
			d.t.Errorf("%s of %s has the link %q", c.row, c.host, link)
		} else if link != "" {
			d.open(link)
			d.want("dl", c.explains)
		}
	}
}

func checkListings(d troubledPage) {
	dir := "--runtime-dir=" + d.g.RuntimeDir
	wantLines(d.t, d.n, runGenkan(d.t, "routes", dir), `www.site.test / prefix {ns}/site \(answers: 308\)`,
		"vault.test - connection {ns}/vault {ns}/vault:80 - passthrough", d.tcp+"/tcp connection - {ns}/db:80", d.udp+"/udp connection - {ns}/dns:80")
	wantLines(d.t, d.n, runGenkan(d.t, "backends", dir), `{ns}/leaving:80 - [\d.]+:9000 Service {ns}/leaving has no ready pod`)
}

// misfits lists what sticks out of the window, or is cut off.
const misfits = `[...document.querySelectorAll("body *:not(thead, thead *, .pod, input, textarea)")].filter(e => {
	const box = e.getBoundingClientRect()
	return box.left < 0 || box.right > document.documentElement.clientWidth || e.clientWidth > 0 && e.scrollWidth > e.clientWidth + 1
}).map(e => e.outerHTML.slice(0, 100))`

func checkLayout(d troubledPage) {
	long := longName + "." + longName + ".test/" + longName + longName
	for name, path := range (harness.Map{
		"hosts": "/", "more-hosts": "/?page=2", "long": "/?q=" + long, "nothing": "/?q=x" + longName, "ports": "/ports", "backends": "/backends",
		"certificates": "/certificates", "diagnostics": "/diagnostics", "explain": "/explain?url=https://" + long, "explain-empty": "/explain",
	}) {
		d.open(path)
		d.screenshots(name)
		harness.Evaluate[int](d.Browser, `[...document.querySelectorAll("details")].map(e => e.open = true).length`)
		for _, width := range []int64{1280, 870, 375} {
			d.resize(width)
			if found := harness.Evaluate[[]string](d.Browser, misfits); len(found) > 0 {
				d.t.Errorf("at %d px, %s has no room for %q", width, path, found)
			}
		}
		if width := harness.Evaluate[float64](d.Browser, `document.querySelector("[name=url], [name=q]").offsetWidth`); width < 240 {
			d.t.Errorf("at 375 px, the field of %s is %v px wide", path, width)
		}
	}
	d.resize(1280)
}
