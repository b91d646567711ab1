package e2e

import (
	"encoding/json"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

type loopCase struct {
	objects []harness.Resource
	// from is the URL at which a browser starts, if not the root. says is part of the warning, and empty if there is no loop.
	from, says string
	// balancer has HTTPS arrive as plain HTTP.
	balancer bool
}

func loopCases() map[string]loopCase {
	on := func(name, path string, annotations harness.Map, hosts ...string) harness.Ingress {
		return harness.Ingress{Name: name, Hosts: hosts, Paths: []string{path + " app"}, Annotations: annotations, TLS: harness.None}
	}
	to := func(url string) harness.Map { return harness.Map{"permanent-redirect": url} }
	snippet := func(text string) harness.Map { return harness.Map{"configuration-snippet": text} }
	signIn := func(url string) harness.Map { return withAuthURL(harness.Map{"auth-signin": url}) }
	filter := func(path, redirect string) string {
		return "{matches: [{path: {value: " + path + "}}], filters: [{type: RequestRedirect, requestRedirect: " + redirect + "}]}"
	}
	all := func(objects ...harness.Resource) []harness.Resource { return objects }
	const root, start = "Prefix /", "https://$host/oauth2/start?rd=$escaped_request_uri"
	return map[string]loopCase{
		"to itself":                   {objects: all(on("web", root, to("https://{host}/new"))), says: `permanent-redirect: redirects "https://{host}/new" to itself`},
		"to a rule of its own":        {objects: all(on("web", root, to("https://{host}/new")), on("new", "Prefix /new", nil))},
		"to HTTPS":                    {objects: all(on("web", root, harness.Map{"temporal-redirect": "https://$host$request_uri"})), says: "temporal-redirect: redirects"},
		"ever longer":                 {objects: all(on("web", root, to("https://{host}/v2$request_uri"))), says: "and on without end"},
		"to another site":             {objects: all(on("web", root, to("https://elsewhere.{host}$request_uri")))},
		"the root that no rule names": {objects: all(on("web", "Exact /", to("https://{host}/home"))), says: "to itself"},
		"each other": {objects: all(on("web", "Prefix /a", to("https://{host}/b")), on("back", "Prefix /b", to("https://{host}/a"))), from: "/a",
			says: `redirects "https://{host}/a" to "https://{host}/b", from where Ingress {ns}/back leads back`},
		"two hosts": {objects: all(on("web", root, to("https://b.{host}/")), on("back", root, to("https://{host}/"), "b.{host}")), says: "Ingress {ns}/back leads back"},
		"app-root":  {objects: all(on("web", root, harness.Map{"app-root": "/app"}))},
		"app-root and back": {objects: all(on("web", root, harness.Map{"app-root": "/app"}), on("back", "Prefix /app", to("https://{host}/"))),
			says: `app-root: redirects "https://{host}/" to "https://{host}/app"`},
		"www":                      {objects: all(on("web", root, harness.Map{"from-to-www-redirect": "true"})), from: "http://www.{host}/"},
		"www and back":             {objects: all(on("web", root, harness.Map{"from-to-www-redirect": "true", "permanent-redirect": "https://www.{host}/"})), says: "from-to-www-redirect: redirects"},
		"added slash":              {objects: all(on("web", "Prefix /docs/", snippet("rewrite ^(.*)/$ $1 permanent;"))), from: "/docs/", says: "configuration-snippet: redirects"},
		"return":                   {objects: all(on("web", root, snippet("return 302 /login;"))), says: `configuration-snippet: redirects "https://{host}/login" to itself`},
		"return under a condition": {objects: all(on("web", root, snippet(`if ($uri !~ ^/login) { return 302 /login; }`)))},
		"return for a header":      {objects: all(on("web", root, snippet(`if ($http_x_old) { return 302 /; }`)))},
		"server-snippet":           {objects: all(on("web", root, harness.Map{"server-snippet": "return 301 https://$host$request_uri;"})), says: "server-snippet: redirects"},
		"canonical name":           {objects: all(on("web", root, snippet(`if ($host != "{host}") { return 301 https://{host}$request_uri; }`), "{host}", "b.{host}")), from: "http://b.{host}/"},
		"regex":                    {objects: all(on("web", "ImplementationSpecific /(a|b)", harness.Map{"use-regex": "true", "permanent-redirect": "https://{host}/Beta"})), from: "/a", says: "to itself"},
		"rewrite-target":           {objects: all(on("web", "ImplementationSpecific /(.*)", harness.Map{"rewrite-target": "https://{host}/$1"})), says: "rewrite-target: redirects"},
		"filter":                   {objects: all(harness.Route{Rules: "[" + filter("/", "{scheme: https}") + "]"}), says: `spec.rules[0]: redirects "https://{host}/" to itself`},
		"filter on HTTP alone": {objects: all(harness.Route{},
			harness.Route{Name: "http", Parents: "[{name: gateway, sectionName: http}]", Rules: "[" + filter("/old", "{scheme: https}") + "]"}), from: "/old"},
		"filter into its own prefix": {objects: all(harness.Route{Rules: "[" + filter("/v", "{path: {type: ReplacePrefixMatch, replacePrefixMatch: /v/2}}") + "]"}),
			from: "/v", says: "and on without end"},
		"oauth2-proxy":    {objects: all(authService, on("web", root, signIn(start)), on("proxy", "Prefix /oauth2", nil))},
		"guarded sign-in": {objects: all(authService, on("web", root, signIn(start))), says: `auth-signin: the sign-in page "https://{host}/oauth2/start" is behind the same auth`},
		"sign-in elsewhere": {objects: all(authService, on("web", root, signIn("http://b.{host}/in")), on("portal", root, signIn("http://b.{host}/in"), "b.{host}")),
			says: `"https://b.{host}/in" is behind the same auth, in Ingress {ns}/portal`},
		"forced HTTPS": {objects: all(harness.Ingress{Annotations: harness.Map{"force-ssl-redirect": "true"}}), balancer: true,
			says: `X-Forwarded-Proto is ignored; set use-forwarded-headers`},
		"forced HTTPS with TLS": {objects: all(on("web", root, harness.Map{"force-ssl-redirect": "true"}))},
	}
}

// goesOnForever follows redirects as a browser does.
func (c loopCase) goesOnForever(n *harness.Tenant) bool {
	url := c.from
	for range 20 {
		var headers []string
		if rest, secure := strings.CutPrefix(url, "https://"); secure && c.balancer {
			url, headers = "http://"+rest, []string{"X-Forwarded-Proto: https"}
		}
		if url = n.Get(url, headers...).Header.Get("Location"); url == "" {
			return false
		}
	}
	return true
}

func TestLoopsAreWarnedOfExactlyWhereTrafficLoops(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-safe-snippets": "true"})
	cases, tenants := loopCases(), map[string]*harness.Tenant{}
	for name, c := range cases {
		tenants[name] = g.NewTenant(t)
		tenants[name].Handle("auth", harness.Reply{Status: 401}.ServeHTTP)
		tenants[name].Put(c.objects...)
	}
	g.Start()
	output, _ := exec.CommandContext(t.Context(), harness.Binary(), "check", g.Manifests, "--configmap="+harness.Home+"/"+g.Class, "--nginx=off", "-o", "json").Output()
	var report check.Report
	harness.Check(t, json.Unmarshal(output, &report))

	for name, c := range cases {
		n, warnings := tenants[name], ""
		for _, object := range slices.Concat(report.Ingresses, report.GatewayAPI) {
			for _, d := range object.Findings {
				if object.Namespace == n.Namespace && (d.Reason == diagnostic.Loop || d.Closes || object.Verdict == check.Skipped) {
					warnings += d.String() + "\n"
				}
			}
		}
		if loops := c.goesOnForever(n); loops != (c.says != "") {
			t.Errorf("%s: whether traffic loops is %v", name, loops)
		}
		if !strings.Contains(warnings, n.Expand(c.says)) || c.says == "" && warnings != "" {
			t.Errorf("%s: want %q, but check says:\n%s", name, n.Expand(c.says), warnings)
		} else if c.says != "" {
			n.AwaitStderr(n.Namespace+"/", n.Expand(c.says))
		}
	}
}
