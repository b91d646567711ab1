package e2e

import (
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var _ = coversFlags(TestStatusPageIsPrivate, "status-port")

func expiringSecret(name, host string, left time.Duration) harness.Secret {
	return harness.Secret{Name: name, Cert: harness.CA.Sign(host, func(c *x509.Certificate) {
		c.DNSNames, c.NotBefore, c.NotAfter = []string{host}, time.Now().AddDate(0, -3, 0), time.Now().Add(left)
	})}
}

func putShop(n *harness.Tenant) {
	const day = 24 * time.Hour
	shop, api := []string{"shop.example.com"}, []string{"api.example.com"}
	n.Put(
		expiringSecret("shop-tls", shop[0], 62*day-time.Hour), expiringSecret("api-tls", api[0], 7*day-time.Hour),
		harness.Service{Name: "web", Pods: harness.Pods("web", 3), Terminating: []string{"web-0"}},
		harness.Service{Name: "search", Pods: []string{}}, harness.Service{Name: "api", Pods: harness.Pods("api", 2)},
		harness.Ingress{Hosts: shop, TLS: "shop-tls", Paths: []string{"Prefix / web", "Prefix /search search"}, Annotations: harness.Map{"affinity": "cookie"}},
		harness.Ingress{Name: "web-next", Hosts: shop, Paths: []string{"Prefix / next"}, Annotations: harness.Map{"canary": "true", "canary-by-header": "X-Next", "canary-weight": "10"}},
		harness.Ingress{Name: "admin", Hosts: shop, Paths: []string{"Prefix /admin web"}, Annotations: harness.Map{"whitelist-source-range": "the office"}},
		harness.Ingress{Name: "api", Hosts: api, TLS: "api-tls", Paths: []string{"ImplementationSpecific /v1/(.*) api"}, Annotations: harness.Map{
			"rewrite-target": "/$1", "limit-rps": "50", "client-max-body-size": "8m",
		}})
}

type statusPage struct {
	*harness.Browser
	t   *testing.T
	url string
}

func (p statusPage) open(path string) { p.Load(chromedp.Navigate(p.url + path)) }

func (p statusPage) follow(selector string) { p.Load(chromedp.Click(chromedp.CSS(selector))) }

func (p statusPage) submit(fields harness.Map) (status int) {
	for name, text := range fields {
		p.Run(chromedp.SetValue(chromedp.CSS("[name="+name+"]"), text))
	}
	return p.Load(chromedp.Click(chromedp.CSS("button")))
}

// want checks that one of the elements holds all the texts.
func (p statusPage) want(selector string, texts ...string) {
	p.t.Helper()
	all := p.Texts(selector)
	if !slices.ContainsFunc(all, func(element string) bool {
		return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(element, text) })
	}) {
		p.t.Errorf("no %s holds %q: %q", selector, texts, all)
	}
}

func (p statusPage) wantCount(selector string, want int) {
	p.t.Helper()
	if all := p.Texts(selector); len(all) != want {
		p.t.Errorf("%s matches %q, want %d elements", selector, all, want)
	}
}

// screenshots saves the whole page wide and narrow, light and dark, if GENKAN_SCREENSHOTS names a folder.
// docs/status-page.png is shop-1280-light.png.
func (p statusPage) screenshots(name string) {
	dir := os.Getenv("GENKAN_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		harness.Evaluate[string](p.Browser, "document.documentElement.style.colorScheme = '"+scheme+"'")
		for _, width := range []int64{375, 1280} {
			p.resize(width)
			image := p.Screenshot(width, harness.Evaluate[int64](p.Browser, "document.body.scrollHeight + 16"))
			harness.Check(p.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), image, 0o644))
		}
	}
}

func (p statusPage) resize(width int64) { p.Run(chromedp.EmulateViewport(width, 800)) }

func TestStatusPageInABrowser(t *testing.T) {
	t.Parallel()
	g, port := harness.New(t), harness.FreePort()
	n := g.NamedTenant(t, "store")
	putShop(n)
	g.Start(fmt.Sprint("--status-port=", port))
	p := statusPage{harness.NewBrowser(t), t, fmt.Sprint("http://localhost:", port)}
	checkHostsPage(p, n)
	checkCertificatesAndDiagnostics(p)
	checkExplainPage(p, n)
	checkTextStaysText(p, n)
	checkPaging(p, n)
}

func checkHostsPage(p statusPage, n *harness.Tenant) {
	p.open("/")
	p.want("nav", "Hosts 3", "Certificates 2 1 to renew", "Backends 1 not ready", "Diagnostics 3 1 to fix")
	p.want("h2", "Any other host")
	p.submit(harness.Map{"q": "example.com"})
	p.screenshots("shop")
	p.wantCount("section", 2)
	p.want(".title", "shop.example.com", "store/shop-tls", "61 days left")
	p.want("tr", "/ prefix", "canary store/web-next", "store/web:80", "3 serving", "1 terminating")
	p.want("tr", "/search", "none")
	p.want("tr", "/v1/(.*) regex", "store/api", "rate-limit")
	p.Run(chromedp.Click(chromedp.CSS("summary")))
	p.want("details", n.PodIP("api", "api-2").String()+":9000")

	for query, want := range (harness.Map{"/sear": "/search", "Store/ADMIN": "closed with 503", "search:80": "/search", "web-next": "store/web:80"}) {
		p.submit(harness.Map{"q": query})
		p.wantCount("tbody tr", 1)
		p.want("tbody tr", want)
	}
	p.submit(harness.Map{"q": "nowhere"})
	p.want(".notice", "Nothing matches")
}

func checkCertificatesAndDiagnostics(p statusPage) {
	p.follow(`nav [href="/certificates"]`)
	p.want("tbody tr:first-child", "store/api-tls", "api.example.com", "lab CA", "6 days left")
	p.submit(harness.Map{"q": "shop.example"})
	p.wantCount("tbody tr", 1)

	p.follow(`nav [href="/diagnostics"]`)
	p.want("tbody tr:first-child", "error", "Ingress store/admin", "whitelist-source-range", "the office")
	p.want("tr", "warning", "unknown annotation")
	p.open("/?q=admin")
	p.follow("td a.bad")
	p.wantCount("tbody tr", 1)
	p.want("tr", "The Ingress is closed")
}

func checkExplainPage(p statusPage, n *harness.Tenant) {
	p.open("/?q=api.example")
	p.follow("tbody a")
	p.want("dl", "/v1/(.*) (regex) of Ingress store/api")
	p.submit(harness.Map{"url": "https://api.example.com/v1/orders?id=7"})
	p.screenshots("shop-explain")
	p.want("dl", "rate-limit", "api.example.com/orders?id=7", n.PodIP("api", "api-1").String())
	p.submit(harness.Map{"url": "https://shop.example.com/", "headers": "Accept: */*\nX-Next: always\n"})
	p.want("dd", "store/web-next", "it gets this one", "10%")
	p.submit(harness.Map{"url": "shop.example.com/search", "method": "post"})
	p.want("dl", "Lost", "308 Permanent Redirect, to https://shop.example.com/search")
	if status := p.submit(harness.Map{"client": "me"}); status != http.StatusBadRequest {
		p.t.Errorf("a bad client gave the status %d", status)
	}
	p.want("[role=alert]", `"me" is not an IP address`)
	if hits := n.Hits(); len(hits) > 0 {
		p.t.Errorf("explaining reached %s", hits[0].Pod)
	}
}

func checkTextStaysText(p statusPage, n *harness.Tenant) {
	const markup = `"'></textarea><marquee>&amp;`
	n.Apply(
		harness.Secret{Name: "odd", Cert: harness.NewCA(markup).Issue("odd.test", "odd.test")},
		harness.Ingress{Name: "odd", Hosts: []string{"odd.test"}, TLS: "odd", Paths: []string{"ImplementationSpecific /" + markup + " web"}, Annotations: harness.Map{"proxy-body-size": markup}})
	wantText := func(selector string) {
		p.t.Helper()
		p.want(selector, `</textarea><marquee>&amp;`)
		p.wantCount("marquee", 0)
	}
	for _, path := range []string{"/certificates", "/diagnostics", "/"} {
		p.open(path)
		p.submit(harness.Map{"q": markup + "x"})
		wantText(".notice")
		p.submit(harness.Map{"q": "<marquee>"})
		wantText("td")
	}
	p.follow("tbody a")
	wantText("dd")
	p.submit(harness.Map{"headers": markup})
	wantText("[role=alert]")
}

func checkPaging(p statusPage, n *harness.Tenant) {
	many, deep := harness.Ingress{Name: "many"}, harness.Ingress{Name: "deep", Hosts: []string{"deep.test"}}
	for i := range 120 {
		many.Hosts = append(many.Hosts, fmt.Sprintf("h%03d.many.test", i))
		deep.Paths = append(deep.Paths, fmt.Sprintf("Prefix /p%03d web", i))
	}
	n.Apply(many, deep)
	p.open("/?q=many")
	p.follow("[rel=next]")
	p.wantCount("section", 25)
	p.want(".pager", "26–50 of 120")
	p.want("section:first-of-type h2", "h025.many.test")
	p.open("/?q=many&page=99")
	p.want(".pager", "101–120 of 120")
	p.wantCount("[rel=next]", 0)

	p.open("/?q=deep.test")
	p.want(".more", "and 113 more") // with the root, which answers 404
	p.follow(".more")
	p.follow("[rel=next]")
	p.wantCount("tbody tr", 21)
	p.submit(harness.Map{"q": "/p11"})
	p.wantCount("tbody tr", 10)
}

func TestStatusPageIsPrivate(t *testing.T) {
	t.Parallel()
	g, port := harness.New(t), fmt.Sprint(harness.FreePort())
	g.Start("--status-port=" + port)
	for _, c := range []struct {
		method, host, path string
		status             int
	}{
		{"GET", "localhost:8080", "/", 200},
		{"GET", "127.0.0.1:" + port, "/host?name=none&page=-1", 200},
		{"GET", "[::1]", "/diagnostics?page=x", 200},
		{"GET", "localhost", "/style.css", 200},
		{"GET", "localhost", "/layout.html", 404},
		{"POST", "localhost", "/", 405},
		{"GET", "other.test:" + port, "/", 403},
		{"GET", "localhost.other.test", "/explain?url=a.test", 403},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, "http://127.0.0.1:"+port+c.path, nil)
		harness.Check(t, err)
		request.Host = c.host
		answer, err := http.DefaultClient.Do(request)
		harness.Check(t, err)
		body, _ := io.ReadAll(answer.Body)
		answer.Body.Close()
		if answer.StatusCode != c.status || c.status == 200 && !strings.Contains(answer.Header.Get("Content-Security-Policy"), "default-src 'none'") {
			t.Errorf("%+v: got %s with %v: %s", c, answer.Status, answer.Header, body)
		}
	}
	if conn, err := net.Dial("tcp", net.JoinHostPort(harness.ProxyIP, port)); err == nil {
		conn.Close()
		t.Error("the page listens on the pod's address")
	}

	second := g.Replica().Start("--status-port=" + port)
	second.AwaitStderr("going on without the status page")
}
