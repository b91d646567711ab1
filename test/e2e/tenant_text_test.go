package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// tracer is in every generated text, so that any part that is copied can be found.
const tracer = "zqxtracer"

// Texts are built from an opening that some parser accepts, and pieces that mean something to
// NGINX, Lua, Go's templates, PCRE or HTTP.
var (
	textOpenings = []string{
		"", "", "/", "1", "10m", "true", "on", "X-", "$host", "$http_", "192.0.2.0/24", "error ", "HIGH:", "TLSv1.2 ", "200 ", "~",
		"http://auth.{ns}.svc.cluster.local/", "https://login.test/?next=", "{ns}/", "CN=", "a.test ", "add_header X-Note ",
	}
	textPieces = []string{
		";", "{", "}", `"`, "'", `\`, "#", " ", ",", "\t", "\n", "\r\nX-Injected: 1\r\n", "%0d%0aX-Injected:%201", "\x00", "\u2028", "é",
		"$", "${", "$1", "$uri", "]]", "]==]", "--", "{{ . }}", "%s", "(", ")", "[", "*", "(?i)", "|", "../", "/", ":", "=", "?", "&",
		"; return 418; #", strings.Repeat("long", 1200), tracer,
	}
)

type textSource struct{ *rand.Rand }

func (s textSource) pick(options []string) string { return options[s.IntN(len(options))] }

// text has as many pieces as asked for. With none it is often valid, and gets past the parsers.
func (s textSource) text(pieces int) string {
	text := s.pick(textOpenings) + tracer
	for range pieces {
		text += s.pick(textPieces) + s.pick([]string{"", tracer})
	}
	return text
}

var withTokens = harness.Map{"genkan.io/jwt-issuer": "https://login.test", "genkan.io/jwt-audiences": "api"}

// featureSwitches turns on the feature that an annotation belongs to, by the start of its name.
var featureSwitches = map[string]harness.Map{
	"auth-":            withAuthURL(harness.Map{"auth-signin": "https://login.test/", "auth-cache-key": "$uri"}),
	"auth-realm":       {"auth-type": "basic", "auth-secret": "users"},
	"auth-secret":      {"auth-type": "basic", "auth-secret": "users"},
	"auth-tls-":        {"auth-tls-secret": "{ns}/ca", "auth-tls-verify-client": "optional"},
	"canary":           {"canary": "true", "canary-by-header": "X-Canary"},
	"cors-":            {"enable-cors": "true"},
	"fastcgi-":         {"backend-protocol": "FCGI"},
	"genkan.io/claim-": withTokens, "genkan.io/jwt-": withTokens, "genkan.io/required-": withTokens,
	"limit-":         {"limit-rps": "100"},
	"mirror-":        {"mirror-target": "http://auth.{ns}.svc.cluster.local/"},
	"proxy-redirect": {"proxy-redirect-from": "/a", "proxy-redirect-to": "/b"},
	"proxy-ssl-":     withProxySSL(harness.Map{"proxy-ssl-verify": "on", "proxy-ssl-server-name": "on"}),
	"session-":       {"affinity": "cookie"},
}

func (s textSource) annotated(name string, pieces int) harness.Map {
	annotations := harness.Map{}
	for start, switches := range featureSwitches {
		if strings.HasPrefix(name, start) {
			maps.Copy(annotations, switches)
		}
	}
	annotations[name] = s.text(pieces)
	return annotations
}

// withReferences is Ingresses whose paths, or the objects that they name, hold the text.
func (s textSource) withReferences(id string, pieces int) (ingresses []harness.Ingress, objects []harness.Resource) {
	text := func() string { return s.text(pieces) }
	objects = []harness.Resource{
		harness.ConfigMap{Name: id, Data: harness.Map{"X-Own": text(), "SCRIPT_FILENAME": text()}},
		harness.ConfigMap{Name: id + "-keys", Data: harness.Map{text(): "1"}},
		harness.Secret{Name: id, Data: harness.Map{"auth": text() + ":" + text(), "tls.crt": text(), "tls.key": text(), "ca.crt": text()}},
		harness.Secret{Name: id + "-pem", Cert: harness.CA.Issue(text()), Data: harness.Map{
			"ca.crt": text() + "\n" + harness.NewCA(text()).CertPEM() + text(),
		}},
		harness.Service{Name: id, ExternalName: text()},
	}
	for _, name := range []string{id, id + "-keys"} {
		ingresses = append(ingresses,
			harness.Ingress{Annotations: harness.Map{"custom-headers": "{ns}/" + name}},
			harness.Ingress{Annotations: withAuthURL(harness.Map{"auth-proxy-set-headers": "{ns}/" + name})},
			harness.Ingress{Annotations: harness.Map{"backend-protocol": "FCGI", "fastcgi-params-configmap": name}})
	}
	for _, name := range []string{id, id + "-pem"} {
		ingresses = append(ingresses,
			harness.Ingress{TLS: name},
			harness.Ingress{Annotations: harness.Map{"auth-type": "basic", "auth-secret": name}},
			harness.Ingress{Annotations: harness.Map{"auth-type": "basic", "auth-secret": name, "auth-secret-type": "auth-map"}},
			harness.Ingress{Annotations: harness.Map{"auth-tls-secret": "{ns}/" + name, "auth-tls-verify-client": "optional"}},
			harness.Ingress{Annotations: withProxySSL(harness.Map{"proxy-ssl-secret": "{ns}/" + name, "proxy-ssl-verify": "on"})})
	}
	for _, pathType := range []string{"Exact", "Prefix", "ImplementationSpecific"} {
		for _, annotations := range []harness.Map{nil, {"use-regex": "true"}, {"rewrite-target": "/$1", "affinity": "cookie"}} {
			ingresses = append(ingresses, harness.Ingress{Annotations: annotations, Paths: []string{pathType + " /" + text() + " app", "Prefix / app"}})
		}
	}
	return append(ingresses, harness.Ingress{Paths: []string{"Prefix / " + id}}), objects
}

// putArbitraryIngresses returns the hosts that it has filled.
func putArbitraryIngresses(g *harness.Genkan, source textSource) (hosts []string) {
	for round, pieces := range []int{0, 1, 2, 6} {
		ingresses, objects := source.withReferences(fmt.Sprint(tracer, "-", round), pieces)
		g.Put(objects...)
		for _, declared := range annotation.All() {
			ingresses = append(ingresses, harness.Ingress{Annotations: source.annotated(declared.Name, pieces)})
		}
		for _, in := range ingresses {
			in.Name = fmt.Sprint(tracer, "-", len(hosts))
			in.Hosts = []string{in.Name + ".{host}"}
			if in.Annotations["canary"] != "" {
				g.Put(harness.Ingress{Name: in.Name + "-primary", Hosts: in.Hosts, Paths: []string{"Prefix / auth"}})
			}
			g.Put(in)
			hosts = append(hosts, in.Hosts[0])
		}
	}
	return hosts
}

// routeFields are parts of an HTTPRoute's rule, each with a place for a text.
var routeFields = []string{
	"matches: [{path: {type: RegularExpression, value: %s}}, {}]", "matches: [{path: {type: Exact, value: %s}}, {}]",
	"matches: [{headers: [{name: X-A, value: %s}]}, {}]", "matches: [{queryParams: [{name: q, type: RegularExpression, value: %s}]}, {}]",
	"filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-A, value: %s}]}}, " + mirrorTo("auth", "") + "]",
	"filters: [{type: RequestHeaderModifier, requestHeaderModifier: {add: [{name: X-Forwarded-For, value: %s}]}}]",
	"filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: Host, value: %s}]}}]",
	"filters: [{type: RequestHeaderModifier, requestHeaderModifier: {remove: [%s]}}]",
	"filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {add: [{name: X-A, value: %s}]}}]",
	"filters: [{type: ResponseHeaderModifier, responseHeaderModifier: {remove: [%s]}}]",
	"filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath, replaceFullPath: %s}}}]",
	"filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: %s}}}]",
	"filters: [{type: RequestRedirect, requestRedirect: {path: {type: ReplaceFullPath, replaceFullPath: %s}}}]",
	"filters: [{type: ExternalAuth, externalAuth: {protocol: HTTP, backendRef: {name: auth, port: 80}, http: {allowedHeaders: [%[1]s], allowedResponseHeaders: [%[1]s]}}}]",
	"sessionPersistence: {sessionName: %s}", "sessionPersistence: {type: Header, sessionName: %s}",
}

// putArbitraryRoutes returns the hosts that it has filled. The schema refuses some of the routes, and those hosts answer 404.
func putArbitraryRoutes(g *harness.Genkan, source textSource) (hosts []string) {
	for _, pieces := range []int{0, 1, 2, 6} {
		quoted := func() string {
			text, _ := json.Marshal(source.text(pieces))
			return string(text)
		}
		routes := []harness.Route{{Kind: "GRPCRoute", Rules: rulesOf(fmt.Sprintf("matches: [{method: {type: RegularExpression, service: %s, method: %s}}]", quoted(), quoted()))}}
		for _, field := range routeFields {
			rule := fmt.Sprintf(field, quoted())
			if !strings.Contains(field, "RequestRedirect") {
				rule += ", " + toApp
			}
			routes = append(routes, harness.Route{Rules: rulesOf(rule)})
		}
		for _, name := range []string{"auth-url", "configuration-snippet", "server-snippet", "session-cookie-path", "upstream-vhost"} {
			routes = append(routes, harness.Route{Annotations: source.annotated(name, pieces)})
		}
		for _, route := range routes {
			route.Name = fmt.Sprint(tracer, "-route-", len(hosts))
			route.Hostnames = []string{route.Name + ".{host}"}
			g.Put(route)
			hosts = append(hosts, route.Hostnames[0])
		}
	}
	return hosts
}

func TestTenantTextNeverBecomesConfiguration(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-safe-snippets": "true", "global-allowed-response-headers": "X-Own"})
	g.Put(harness.Ingress{}, authService, htpasswdSecret, clientCASecret, proxySSLSecret)
	g.Start()

	bystander := g.Load(harness.Request{})
	hosts := putArbitraryIngresses(g, textSource{rand.New(rand.NewPCG(1, 2))})
	hosts = append(hosts, putArbitraryRoutes(g, textSource{rand.New(rand.NewPCG(3, 4))})...)
	g.Sync()
	bystander.StopClean()
	wantNoTracerInConfiguration(t, g)

	// A start loads everything at once, also what was waiting for a reload.
	g.Stop()
	g.Start()
	wantNoTracerInConfiguration(t, g)
	routesServed := 0
	for _, host := range hosts {
		answer, err := g.Send(harness.Request{URL: "https://" + host + "/", Headers: []string{"Origin: https://a.test", "X-Canary: 1"}})
		if err != nil {
			t.Errorf("%s: %v", host, err)
			continue
		}
		if strings.Contains(host, "-route-") && answer.Pod() != "" {
			routesServed++
		}
		injected := answer.Header.Get("X-Injected") != "" || answer.StatusCode == http.StatusTeapot
		for _, hit := range answer.Hits {
			injected = injected || hit.Header.Get("X-Injected") != ""
		}
		if injected {
			t.Errorf("%s: a value added a header line or a directive", host)
		}
	}
	if routesServed < len(routeFields) {
		t.Errorf("only %d routes are served, so their texts have hardly been tried", routesServed)
	}
	g.Get("/").WantPod("app-1")
}

func wantNoTracerInConfiguration(t *testing.T, g *harness.Genkan) {
	t.Helper()
	for line := range strings.Lines(g.Conf()) {
		if strings.Contains(line, tracer) {
			t.Errorf("nginx.conf has the line %.200q", line)
		}
	}
	harness.Check(t, filepath.WalkDir(g.RuntimeDir, func(path string, _ fs.DirEntry, _ error) error {
		content := []byte(path)
		if extension := filepath.Ext(path); extension == ".lua" || extension == ".js" || extension == ".conf" {
			source, _ := os.ReadFile(path) // a candidate configuration may be gone by now
			content = append(content, source...)
		}
		if bytes.Contains(content, []byte(tracer)) {
			t.Errorf("tenant text is in the name or the code of %s", path)
		}
		return nil
	}))
}
