package convert_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/convert"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/inspect"
)

const prefix = "nginx.ingress.kubernetes.io/"

// The paths overlap in every way that the orders of Ingresses and of routes could disagree on.
var (
	plainPaths = []string{"/", "/a", "/a/", "/A", "/a/b", "/a/b/", "/ab", "/a.b", "/b", "/b/", "/b/a", "/a b", "/.well-known/acme-challenge"}
	regexPaths = []string{"/(.*)", "/a(/|$)(.*)", "/a/(.+)", "/[ab]", "/a/.", "/./b", "/b$", "/x|/b/a", "/a/(", "/(?!a)(.*)"}
	askedPaths = []string{
		"/", "/a", "/a/", "/A", "/A/B", "/a/b", "/a/b/", "/a/b/c?q=1", "/ab", "/abc", "/a.b", "/b", "/b/", "/b/a", "/c/b/a", "/x", "/a%20b", "/a/x%0Ay",
		"/.well-known/acme-challenge/t",
	}
	askedHeaders = []string{"X-Next: always", "X-Next: never", "X-Next: blue", "Cookie: a=b; next=always", "Cookie: next=never", "Cookie: nonext=always"}

	features = []map[string]string{
		{"use-regex": "true"}, {"rewrite-target": "/"}, {"rewrite-target": "/to/$1"}, {"rewrite-target": "/to", "x-forwarded-prefix": "/from"},
		{"whitelist-source-range": "10.0.0.0/8"}, {"whitelist-source-range": "nobody"}, {"ssl-redirect": "false"}, {"force-ssl-redirect": "true"},
		{"permanent-redirect": "https://new.test$request_uri"}, {"temporal-redirect": "https://new.test/here"}, {"app-root": "/home"},
		{"upstream-vhost": "inner.test"}, {"backend-protocol": "HTTPS"}, {"from-to-www-redirect": "true"}, {"server-alias": "alias.DOMAIN"},
		{"server-snippet": "location = /b { return 418; } location /c { deny all; }"}, {"affinity": "cookie"},
		{"configuration-snippet": "rewrite ^/a/b$ /b last;"}, {"auth-type": "basic", "auth-secret": "users"},
		{"genkan.io/oidc-issuer": "https://login.test", "genkan.io/oidc-client-secret": "users"}, {"genkan.io/jwt-issuer": "https://login.test", "genkan.io/jwt-audiences": "api"},
	}
	canaries = []map[string]string{
		{"canary-by-header": "X-Next"}, {"canary-by-header": "X-Next", "canary-by-cookie": "next"}, {"canary-by-header": "X_Next", "canary-by-header-value": "blue"},
		{"canary-by-header": "X-Next", "canary-by-header-pattern": "lu|^al"},
	}
)

type dice struct{ *rand.Rand }

func pick[T any](d dice, items ...T) T { return items[d.IntN(len(items))] }

func (d dice) ingress(name, domain string) *networkingv1.Ingress {
	ing := &networkingv1.Ingress{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: pick(d, "shop", "shop", "blog"), Annotations: map[string]string{}},
	}
	for range d.IntN(3) {
		for key, text := range pick(d, features...) {
			ing.Annotations[annotation.Key(prefix, key)] = strings.ReplaceAll(text, "DOMAIN", domain)
		}
	}
	backend := func(suffix any) networkingv1.IngressBackend {
		return networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: fmt.Sprint(name, "-", suffix), Port: networkingv1.ServiceBackendPort{Number: 80}}}
	}
	for range 1 + d.IntN(2) {
		rule := networkingv1.IngressRule{Host: pick(d, domain, domain, domain, "*."+domain, "sub."+domain)}
		if domain == "" {
			rule.Host = ""
		}
		rule.HTTP = &networkingv1.HTTPIngressRuleValue{}
		for i := range 1 + d.IntN(4) {
			text, kind := pick(d, plainPaths...), pick(d, networkingv1.PathTypeExact, networkingv1.PathTypePrefix, networkingv1.PathTypeImplementationSpecific)
			if (ing.Annotations[prefix+"use-regex"] != "" || ing.Annotations[prefix+"rewrite-target"] != "") && d.IntN(2) == 0 {
				text, kind = pick(d, regexPaths...), networkingv1.PathTypeImplementationSpecific
			}
			rule.HTTP.Paths = append(rule.HTTP.Paths, networkingv1.HTTPIngressPath{Path: text, PathType: &kind, Backend: backend(i)})
		}
		ing.Spec.Rules = append(ing.Spec.Rules, rule)
	}
	if d.IntN(5) == 0 {
		ing.Spec.DefaultBackend = new(backend("default"))
	}
	if domain != "" && d.IntN(4) == 0 {
		ing.Spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{ing.Spec.Rules[0].Host}}}
	}
	return ing
}

func (d dice) canaryOf(primary *networkingv1.Ingress) *networkingv1.Ingress {
	ing := primary.DeepCopy()
	ing.Name, ing.Namespace, ing.Annotations = ing.Name+"-next", pick(d, "shop", "blog"), map[string]string{prefix + "canary": "true"}
	for key, text := range pick(d, canaries...) {
		ing.Annotations[prefix+key] = text
	}
	for _, rule := range ing.Spec.Rules {
		for _, path := range rule.HTTP.Paths {
			path.Backend.Service.Name += "-next"
		}
	}
	return ing
}

// site returns the Ingresses of a domain, or with none those that have no host, and requests for them.
func (d dice) site(domain string) (ingresses []*networkingv1.Ingress, requests []inspect.Request) {
	for i := range 1 + d.IntN(3) {
		ingresses = append(ingresses, d.ingress(fmt.Sprintf("i%s-%d", strings.TrimSuffix(domain, ".test"), i), domain))
	}
	if d.IntN(3) == 0 {
		ingresses = append(ingresses, d.canaryOf(ingresses[0]))
	}
	for range 30 {
		host := pick(d, "", "", "", "", "sub.", "any.", "two.labels.", "www.", "alias.") + strings.TrimPrefix(domain+".", ".")
		request := inspect.Request{URL: pick(d, "http://", "https://") + strings.TrimSuffix(host+"unknown", ".unknown") + pick(d, askedPaths...)}
		for range d.IntN(3) {
			if header := pick(d, askedHeaders...); len(request.Headers) == 0 || request.Headers[0][0] != header[0] {
				request.Headers = append(request.Headers, header)
			}
		}
		requests = append(requests, request)
	}
	return ingresses, requests
}

const users = `{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "users", "namespace": %q}, "stringData": ` +
	`{"auth": "ann:{PLAIN}secret", "client-id": "shop", "client-secret": "sixteen bytes or more"}}` + "\n---\n"

func TestRandomIngressesAndTheirRoutesAnswerAlike(t *testing.T) {
	for seed, keys := range []map[string]string{{}, {"strict-paths": "true", "force-ssl-redirect": "true"}} {
		t.Run(fmt.Sprint(keys), func(t *testing.T) {
			t.Parallel()
			keys["allow-safe-snippets"] = "true"
			d, secrets := dice{rand.New(rand.NewPCG(uint64(seed), 1))}, fmt.Appendf(nil, users+users, "shop", "blog")
			before, requests := bytes.Clone(secrets), []inspect.Request{}
			for i := range 30 {
				ingresses, more := d.site(strings.TrimPrefix(fmt.Sprintf("%d.test", i), "0.test"))
				for _, ing := range ingresses {
					text, _ := json.Marshal(ing)
					before = append(append(before, text...), "\n---\n"...)
				}
				requests = append(requests, more...)
			}
			input := compileText(t, before, keys)
			output, err := convert.Convert(input, convert.Options{})
			if err != nil {
				t.Fatal(err, output.Findings)
			}
			for _, finding := range output.Findings {
				if finding.Reason == diagnostic.Differs {
					t.Errorf("all of these Ingresses can be kept, but: %s", finding)
				}
			}
			want, got := answers(t, input, requests), answers(t, compileText(t, append(secrets, output.YAML...), keys), requests)
			for i, request := range requests {
				if got[i] != want[i] {
					t.Errorf("%s %q: the Ingresses give %s, and the routes %s", request.URL, request.Headers, want[i], got[i])
				}
			}
			if t.Failed() {
				keep(t, map[string][]byte{"ingresses.yaml": before, "routes.yaml": output.YAML})
			}
		})
	}
}

func keep(t *testing.T, files map[string][]byte) {
	t.Helper()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(t.ArtifactDir(), name), text, 0o600); err != nil {
			t.Error(err)
		}
	}
	t.Log("go test -artifacts keeps the Ingresses and the routes")
}

func compileText(t *testing.T, text []byte, keys map[string]string) *check.Result {
	t.Helper()
	input, err := check.ReadFiles([]string{"-"}, bytes.NewReader(text), "default")
	if err != nil {
		t.Fatal(err)
	}
	if faults := input.Faults(); len(faults) > 0 {
		t.Fatal(faults)
	}
	result, err := input.Compile(t.Context(), check.Options{Keys: keys, Trusted: true})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// answers asks NGINX's own router.
func answers(t *testing.T, input *check.Result, requests []inspect.Request) (all []string) {
	t.Helper()
	err := inspect.WithPrivate(t.Context(), "", input.Model("", false, inspect.Unlisted), func(client *inspect.Client) error {
		for _, request := range requests {
			e, err := client.Explain(t.Context(), request)
			switch {
			case err != nil:
				return err
			case e.Answer != nil:
				all = append(all, fmt.Sprint(e.Answer.Status, " ", e.Answer.Location))
			default:
				all = append(all, fmt.Sprintf("%s %s://%s%s", e.Upstream.Backend, e.Upstream.Scheme, e.Upstream.Host, e.Upstream.URI))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}
