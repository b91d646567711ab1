package e2e

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// controllerOf asks as the commands do.
func controllerOf(g *harness.Genkan) inspect.Inspector {
	return inspect.NewRemote("unix", inspect.Socket(g.RuntimeDir))
}

func rowsOf(e *inspect.Explanation) string {
	var text strings.Builder
	for _, row := range e.Rows() {
		fmt.Fprintln(&text, row.Label, strings.TrimSpace(row.Filter+" "+row.Outcome+" "+row.Text))
	}
	return text.String()
}

func (day badDay) request(n *harness.Tenant) inspect.Request {
	address := day.url
	if !strings.Contains(address, "://") {
		address = "{host}" + address
	}
	headers := make(texts, len(day.headers))
	for i, line := range day.headers {
		headers[i] = n.Expand(line)
	}
	return inspect.Request{URL: n.Expand(address), Headers: headers, Client: harness.ClientIP, Follow: day.follow}
}

const noWatcher = "Unknown the watcher does not answer, so this lacks"

// explainFully asks until the watcher answers too, which on a busy machine may seem frozen for a moment.
func explainFully(t *testing.T, inspector inspect.Inspector, r inspect.Request, watcherIsDown bool) (e *inspect.Explanation) {
	t.Helper()
	harness.Eventually(t, func() (err error) {
		if e, err = inspector.Explain(t.Context(), r); err == nil && !watcherIsDown && strings.Contains(rowsOf(e), noWatcher) {
			return errors.New(noWatcher)
		}
		return err
	})
	return e
}

// try holds an explanation to its patterns, and to real requests.
func (day badDay) try(t *testing.T, n *harness.Tenant, inspector inspect.Inspector) *inspect.Explanation {
	t.Helper()
	e := explainFully(t, inspector, day.request(n), slices.Contains(day.says, noWatcher))
	text := rowsOf(e)
	wantLines(t, n, text, day.says...)
	for _, pattern := range day.never {
		if regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("%s matches in:\n%s", pattern, text)
		}
	}
	r := harness.Request{URL: day.url, Headers: day.request(n).Headers}
	response := n.Do(r)
	if err := agrees(n, e, response); err != nil || day.status != 0 && response.StatusCode != day.status {
		t.Errorf("want %d, got %s: %v", day.status, response, err)
	}
	for _, hop := range cmp.Or(e.Follow, &inspect.Redirects{}).Hops {
		if r.URL = hop.URL; slices.Contains(day.headers, "X-Forwarded-Proto: https") {
			r.URL = strings.Replace(hop.URL, "https:", "http:", 1)
		}
		if err := agrees(n, hop.Explanation, n.Do(r)); err != nil {
			t.Errorf("%s: %v", hop.URL, err)
		}
	}
	return e
}

func ingressClass(name, controller string) harness.Resource {
	return harness.Object{Object: &networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: networkingv1.IngressClassSpec{Controller: controller}}}
}

func TestExplainNamesTheCauseOnABadDay(t *testing.T) {
	t.Parallel()
	g, port := inTwo(harness.New(t)).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"}), harness.FreePort()
	g.AllowLog("proxy_http_version")
	g.Put(ingressClass("nginx", "k8s.io/ingress-nginx"), ingressClass("traefik", "traefik.io/ingress"))
	days, tenants := map[string]badDay{}, map[string]*harness.Tenant{}
	for _, some := range []map[string]badDay{unservedDays(), nearMissDays(), backendDays(), certificateDays(), loopDays(), closedDays()} {
		maps.Copy(days, some)
	}
	for name, day := range days {
		n := g.NewTenant(t)
		n.Put(day.objects...)
		n.Outside("auth", "auth."+n.Host)
		n.Handle("auth", harness.Reply{Status: http.StatusUnauthorized}.ServeHTTP)
		tenants[name] = n
	}
	g.Start(fmt.Sprint("--status-port=", port), "--disable-svc-external-name")

	withFiles(t, g, func(files inspect.Inspector) {
		for name, day := range days {
			t.Run(name, func(t *testing.T) {
				n := tenants[name]
				e := day.try(t, n, controllerOf(g))
				offline, err := files.Explain(t.Context(), day.request(n))
				harness.Check(t, err)
				if rowsOf(offline) != rowsOf(e) {
					t.Errorf("the files give:\n%s", rowsOf(offline))
				}
			})
		}
	})

	t.Run("the page has the same rows", func(t *testing.T) {
		for _, name := range []string{"mistyped class", "canary takes some", "for other names", "forced HTTPS", "closed by another", "closed listener", "snippet's location", "www"} {
			r := days[name].request(tenants[name])
			e := explainFully(t, controllerOf(g), r, false)
			harness.Eventually(t, func() error { return pageShows(t, port, r, e) })
		}
	})

	t.Run("without the watcher", func(t *testing.T) {
		g.KillWatcher()
		badDay{status: 503, says: texts{"closed answered", noWatcher}}.try(t, tenants["closed by itself"], controllerOf(g))
		badDay{status: 503, says: texts{"has no port 8080", noWatcher}}.try(t, tenants["wrong port"], controllerOf(g))
		badDay{url: "/api/", status: 404, says: texts{"Near miss /api", noWatcher}}.try(t, tenants["slash"], controllerOf(g))
	})
}

// withFiles does what explain -f does, with one NGINX for all questions.
func withFiles(t *testing.T, g *harness.Genkan, use func(inspect.Inspector)) {
	input, err := check.ReadFiles([]string{g.Manifests}, nil, "default")
	harness.Check(t, err)
	result, err := input.Compile(t.Context(), check.Options{Trusted: true, Flags: harness.Map{"configmap": harness.Home + "/" + g.Class, "disable-svc-external-name": "true"}})
	harness.Check(t, err)
	harness.Check(t, result.CloseRefused(t.Context(), ""))
	harness.Check(t, inspect.WithPrivate(t.Context(), "", result.Model("", false, inspect.Unlisted), func(client *inspect.Client) error {
		client.Compiler = result.Compiler("", false)
		use(client)
		return nil
	}))
}

// pageShows also follows the links to what closes a route.
func pageShows(t *testing.T, port int, r inspect.Request, e *inspect.Explanation) error {
	t.Helper()
	get := func(path string) string {
		response, err := http.Get(fmt.Sprint("http://localhost:", port, path))
		harness.Check(t, err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		harness.Check(t, err)
		return html.UnescapeString(string(page))
	}
	form := url.Values{"url": {r.URL}, "client": {r.Client}, "headers": {strings.Join(r.Headers, "\n")}}
	if r.Follow {
		form.Set("follow", "on")
	}
	page := get("/explain?" + form.Encode())
	for _, row := range e.Rows() {
		if !strings.Contains(page, row.Text) {
			return fmt.Errorf("the page lacks %q:\n%s", row.Text, page)
		}
	}
	links := regexp.MustCompile(`href="(/diagnostics\?q=[^"]*)"`).FindAllStringSubmatch(page, -1)
	closers := slices.DeleteFunc(slices.Clone(e.Causes), func(c inspect.Cause) bool { return c.About != "closed" })
	if len(links) != len(closers) {
		return fmt.Errorf("%d links for %v", len(links), closers)
	}
	for i, link := range links {
		if !strings.Contains(get(link[1]), closers[i].Message) {
			return fmt.Errorf("%s does not show %q", link[1], closers[i].Message)
		}
	}
	return nil
}

func TestExplainNamesTheControllersSettings(t *testing.T) {
	t.Parallel()
	settings := harness.Map{"use-forwarded-headers": "true", "proxy-real-ip-cidr": harness.ClientIP, "ssl-reject-handshake": "true"}
	g := harness.New(t).Configure(settings)
	other := g.NewTenant(t)
	other.Put(harness.Ingress{})
	g.Put(harness.Secret{Name: "default", Cert: harness.CA.Issue("default", "other.example")}, harness.Service{Name: "far", ExternalName: "nowhere.{host}"},
		harness.Ingress{Paths: texts{"Prefix / app", "Prefix /far far"}, Annotations: harness.Map{"force-ssl-redirect": "true"}})
	g.AllowLog("nowhere")
	g.Start("--watch-namespace="+g.Namespace, "--default-ssl-certificate="+g.Namespace+"/default")
	forwarded := texts{"X-Forwarded-Proto: https"}

	badDay{status: 404, says: texts{"Not served Ingress {ns}/web is in the namespace {ns}, and --watch-namespace is"}}.try(t, other, controllerOf(g))
	for _, day := range []badDay{
		{url: "https://{host}/", status: 200, says: texts{"Certificate the default certificate, Secret {ns}/default, for other.example and not for {host}", "Because .*no tls entry"}},
		{headers: forwarded, follow: true, status: 200, never: texts{"Ignored", "Loop", "Unknown"}},
		{url: "/far", headers: forwarded, status: 503, says: texts{"Cause Service {ns}/far has the externalName nowhere.{host}, for which DNS gives no address"}},
	} {
		day.try(t, g.Tenant, controllerOf(g))
	}
	explain := func(r inspect.Request, patterns ...string) {
		wantLines(t, g.Tenant, rowsOf(explainFully(t, controllerOf(g), r, false)), patterns...)
	}

	explain(inspect.Request{URL: g.Host, Headers: forwarded, Client: "192.0.2.99", Follow: true}, "Ignored .*proxy-real-ip-cidr, which lacks 192.0.2.99", "Loop .*proxy-real-ip-cidr")
	g.Do(harness.Request{Headers: forwarded, From: "192.0.2.99"}).Want(308)

	explain(inspect.Request{URL: "https://unknown.test"}, "Certificate none: the handshake is refused", "Answer none")
	if _, err := g.Send(harness.Request{URL: "https://unknown.test/"}); err == nil {
		t.Error("the handshake for an unknown name succeeded")
	}

	settings["whitelist-source-range"] = "office"
	g.Stop() // a running controller would keep its last good value
	g.Configure(settings).Launch()
	g.Await(harness.Request{}, 503)
	explain(inspect.Request{URL: g.Host}, `Closed ConfigMap \S+: whitelist-source-range: "office"`)
}
