package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var explainSeed = flag.Uint64("explain-seed", 1, "the seed of TestExplainHoldsForRandomRequests")

// agrees says how a response differs from every way that an explanation gives a share.
func agrees(n *harness.Tenant, e *inspect.Explanation, response *harness.Response) error {
	if (e.TLS != nil) != (response.TLS != nil) {
		return fmt.Errorf("the handshake is %+v", e.TLS)
	}
	if e.TLS != nil {
		got, explained := response.TLS.PeerCertificates[0], cmp.Or(e.TLS.Certificate, &inspect.Certificate{})
		if got.SerialNumber.String() != explained.Serial && (e.TLS.Served != inspect.SelfSigned || got.Issuer.String() != got.Subject.String()) {
			return fmt.Errorf("the certificate is that of %s", got.Subject)
		}
	}
	backend := backendOf(n, response)
	isAnswer := func(a *inspect.Answer) bool {
		return backend == "" && (a.Status == 0 || a.Status == response.StatusCode && a.Location == response.Header.Get("Location"))
	}
	switch {
	case e.Answer != nil && isAnswer(e.Answer):
	case e.Upstream != nil && strings.HasPrefix(e.Upstream.Backend, backend+":") && response.StatusCode == http.StatusOK:
		if hit := response.Hits[len(response.Hits)-1]; hit.RequestURI != e.Upstream.URI || hit.Host != e.Upstream.Host {
			return fmt.Errorf("the backend got %s%s", hit.Host, hit.RequestURI)
		}
	case !slices.ContainsFunc(e.Shares, func(s inspect.Share) bool {
		return s.Share > 0 && (s.Answer != nil && isAnswer(s.Answer) || s.Answer == nil && strings.HasPrefix(s.Backend, backend+":"))
	}):
		return fmt.Errorf("the answer is %s, to %q, from %q", response.Status, response.Header.Get("Location"), backend)
	}
	return nil
}

// backendOf returns the NAMESPACE/NAME of the Service that got a request, or "".
func backendOf(n *harness.Tenant, response *harness.Response) string {
	if at := len(response.Hits) - 1; at >= 0 && response.Hits[at].Service != "auth" {
		return n.Namespace + "/" + response.Hits[at].Service
	}
	return ""
}

// dice draws objects and requests from few enough values that they often meet.
type dice struct{ *rand.Rand }

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }
func (d dice) oneIn(count int) bool        { return d.IntN(count) == 0 }
func (d dice) host() string                { return d.of("{host}", "{host}", "{host}", "a.{host}", "*.{host}") }
func (d dice) service() string             { return d.of("app", "app", "b", "b", "c", "empty", "gone") }

func (d dice) annotations() harness.Map {
	choices := []harness.Map{
		{"use-regex": "true"}, {"rewrite-target": "/new/$1"}, {"ssl-redirect": "false"}, {"force-ssl-redirect": "true"}, {"app-root": "/start"},
		{"permanent-redirect": "https://elsewhere.example$request_uri"}, {"from-to-www-redirect": "true"}, {"server-alias": "old.{host}"}, {"upstream-vhost": "inner.test"},
		{"whitelist-source-range": d.of("192.0.2.0/24", "10.0.0.0/8", "office")}, {"enable-cors": "true"}, {"default-backend": "c"}, {"affinity": "cookie"},
		{"configuration-snippet": d.of("rewrite ^/api/(.*) /docs/$1 last;", "if ($http_x_next) { return 418; }", "rewrite ^/docs /api redirect;")},
	}
	annotations := harness.Map{}
	for range d.IntN(3) {
		maps.Copy(annotations, choices[d.IntN(len(choices))])
	}
	return annotations
}

func (d dice) ingresses(name string) resources {
	in := harness.Ingress{Name: name, Hosts: texts{d.host()}, Annotations: d.annotations(), TLS: d.of("", "", "", name, name, "absent", "foreign")}
	var matches []string
	for range 1 + d.IntN(3) {
		matches = append(matches, d.of("Prefix /", "Prefix /api", "Exact /api", "Prefix /docs/", "Prefix /api/v1", "ImplementationSpecific /api/(.*)", "ImplementationSpecific /API"))
		in.Paths = append(in.Paths, matches[len(matches)-1]+" "+d.service()+d.of("", "", "", "", "", ":81"))
	}
	if d.oneIn(6) {
		in.DefaultBackend = d.service()
	}
	if d.oneIn(10) {
		in.Class = "other"
	}
	all := resources{in}
	for i := range d.IntN(3) {
		canary := harness.Map{
			"canary": "true", "canary-weight": d.of("0", "25", "50", "100"), "genkan.io/canary-order": d.of("1", "2"),
			d.of("canary-by-header", "canary-by-cookie"): "X-Next",
		}
		all = append(all, harness.Ingress{Name: fmt.Sprint(name, "-canary-", i), Hosts: in.Hosts, Paths: texts{d.of(matches...) + " " + d.service()}, Annotations: canary})
	}
	return all
}

func (d dice) route(name string) harness.Route {
	var rules []string
	for range 1 + d.IntN(3) {
		path := d.of("{value: /}", "{value: /api}", "{type: Exact, value: /api}", "{value: /docs/}", "{type: RegularExpression, value: '/api/v[0-9].*'}")
		match := "matches: [{path: " + path + d.of("", "", ", method: POST", ", headers: [{name: X-Next, value: always}]", ", queryParams: [{name: q, value: '1'}]") + "}]"
		var backends []string
		for range 1 + d.IntN(3) {
			rewrite := d.of("", "", ", filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: /new}}}]")
			backends = append(backends, fmt.Sprintf("{name: %s, port: 80, weight: %d%s}", []string{"app", "b", d.of("empty", "gone")}[len(backends)], d.IntN(4), rewrite))
		}
		action := "backendRefs: [" + strings.Join(backends, ", ") + "]"
		if d.oneIn(5) {
			action = "filters: [{type: RequestRedirect, requestRedirect: {scheme: https, statusCode: 301}}]"
		}
		rules = append(rules, "{"+match+", "+action+"}")
	}
	return harness.Route{Name: name, Hostnames: texts{d.host()}, Rules: "[" + strings.Join(rules, ", ") + "]"}
}

func (d dice) objects() resources {
	all := resources{
		harness.Service{}, harness.Service{Name: "b"}, harness.Service{Name: "c"}, harness.Service{Name: "empty", Pods: texts{}}, harness.Absent(harness.Service{Name: "gone"}),
		harness.Absent(harness.Secret{Name: "absent"}), harness.Secret{Name: "foreign", Cert: harness.CA.Issue("foreign", "other.example")},
	}
	routes := d.IntN(3) // in how many of two objects
	for i := range 2 + d.IntN(2) {
		if name := fmt.Sprint("object-", i); d.IntN(2) < routes {
			all = append(all, d.route(name))
		} else {
			all = append(all, d.ingresses(name)...)
		}
	}
	return all
}

func (d dice) request() harness.Request {
	host := d.of("{host}", "{host}", "{host}", "{host}", "a.{host}", "b.{host}", "a.b.{host}", "www.{host}", "old.{host}")
	path := d.of("/", "/api", "/api/", "/API", "/apiary", "/api/v1/a%20b", "/api//v1", "/docs", "/docs/a/../b", "/api/v2")
	r := harness.Request{URL: d.of("http://", "https://") + host + path + d.of("", "", "?q=1"), Method: d.of("GET", "GET", "POST", "HEAD", "OPTIONS")}
	if d.oneIn(2) {
		r.Headers = texts{d.of("X-Next: always", "X-Next: never", "Cookie: X-Next=always", "Cookie: X-Next=never", "X-Forwarded-Proto: https")}
	}
	return r
}

func TestExplainHoldsForRandomRequests(t *testing.T) {
	t.Parallel()
	const tenants, requests = 30, 25
	d := dice{rand.New(rand.NewPCG(*explainSeed, 0))}
	g := harness.New(t).Configure(harness.Map{"allow-safe-snippets": "true", "worker-processes": "1", "strict-validate-path-type": "false"})
	g.AllowLog("rewrite or internal redirection")
	var all []*harness.Tenant
	for range tenants {
		all = append(all, g.NewTenant(t))
		all[len(all)-1].Put(d.objects()...)
	}
	g.Start()
	inspector, seen := inspectorOf(g), map[string]int{} // the causes play no part, and so need no watcher
	for _, n := range all {
		for range requests {
			r := d.request()
			e, err := inspector.Explain(t.Context(), inspect.Request{URL: n.Expand(r.URL), Method: r.Method, Headers: r.Headers, Client: harness.ClientIP})
			harness.Check(t, err)
			response := n.Do(r)
			if err = agrees(n, e, response); err == nil && len(e.Shares) > 1 && seen["weighed"] < 12 && !slices.ContainsFunc(e.Shares, func(s inspect.Share) bool { return s.Share == 1 }) {
				seen["weighed"]++
				err = meetsShares(n, r, e.Shares)
			}
			if err != nil {
				t.Errorf("seed %d: %s %s %q: %v, but:\n%s", *explainSeed, r.Method, n.Expand(r.URL), r.Headers, err, rowsOf(e))
			}
			seen[fmt.Sprint(response.StatusCode)]++
		}
	}
	for _, kind := range []string{"200", "301", "308", "404", "500", "503", "weighed"} {
		if seen[kind] == 0 {
			t.Errorf("no request was of the kind %s: %v", kind, seen)
		}
	}
}

// meetsShares can be strict with few requests, as one worker spreads its rolls evenly.
func meetsShares(n *harness.Tenant, r harness.Request, shares []inspect.Share) error {
	const count, slack = 60, 0.1
	off := map[string]float64{}
	for range count {
		off[backendOf(n, n.Do(r))] += 1.0 / count
	}
	for _, share := range shares {
		service, _, _ := strings.Cut(share.Backend, ":")
		if share.Answer != nil {
			service = ""
		}
		off[service] -= share.Share
	}
	for service, difference := range off {
		if math.Abs(difference) > slack {
			return fmt.Errorf("the share of %q is off by %.2f", service, difference)
		}
	}
	return nil
}
