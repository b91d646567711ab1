package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// challengePath has a token of the usual length, with a hyphen and an underscore.
const challengePath = "/.well-known/acme-challenge/Zq7-kP2xVn_8RtLw4YbC0sHdJ6mUeA1fGo9iXy3TzBc"

var solverService = harness.Service{Name: "solver", Port: 8089}

// solverIngress is what cert-manager makes for an HTTP-01 challenge.
func solverIngress(class string) harness.Ingress {
	return harness.Ingress{
		Name: "cm-acme-http-solver", Class: class, Paths: []string{"Exact " + challengePath + " solver:8089"},
		Annotations: harness.Map{"whitelist-source-range": "0.0.0.0/0,::/0"},
	}
}

type acmeSolvers struct {
	Solvers []struct {
		HTTP01 struct {
			Ingress          struct{ IngressClassName string }
			GatewayHTTPRoute struct{ ParentRefs json.RawMessage }
		}
	}
}

// wantSolved asks as an ACME server does. The solver answers only for the challenge's own host and path.
func wantSolved(t *testing.T, n *harness.Tenant) {
	t.Helper()
	if hit := n.Get(challengePath).Want(200).Hit("solver"); hit.Host != n.Host || hit.RequestURI != challengePath {
		t.Errorf("the solver got %s%s", hit.Host, hit.RequestURI)
	}
}

// admit ends the test unless the webhook admits a new Ingress, and returns the warnings.
func (w *webhook) admit(t *testing.T, n *harness.Tenant, ingress harness.Resource) string {
	t.Helper()
	review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		Kind: metav1.GroupVersionKind{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"}, Operation: admissionv1.Create,
		Namespace: n.Namespace, Object: runtime.RawExtension{Raw: harness.Manifest(n.Build(ingress)[0])},
	}}
	review.APIVersion, review.Kind = "admission.k8s.io/v1", "AdmissionReview"
	body, err := json.Marshal(review)
	harness.Check(t, err)
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	answer, err := client.Post("https://"+w.address+"/networking/v1/ingresses", "application/json", bytes.NewReader(body))
	harness.Check(t, err)
	defer answer.Body.Close()
	harness.Check(t, json.NewDecoder(answer.Body).Decode(&review))
	if !review.Response.Allowed {
		t.Fatalf("the webhook refuses the Ingress: %v", review.Response.Result)
	}
	return strings.Join(review.Response.Warnings, "\n")
}

// wantIssuedAndRenewed fills a Secret twice, as cert-manager does.
func wantIssuedAndRenewed(t *testing.T, g *harness.Genkan, n *harness.Tenant, secret string) {
	t.Helper()
	g.NoReload(func() {
		for _, name := range []string{"issued", "renewed"} {
			n.Apply(harness.Secret{Name: secret, Cert: harness.CA.Issue(name, n.Host)})
			if got := n.Get("https://{host}/").Want(200).Certificate(); got != name {
				t.Errorf("the certificate is %s, want %s", got, name)
			}
		}
	})
}

func TestCertManagerRecipe(t *testing.T) {
	t.Parallel()
	r, web := readRecipe(t, "cert-manager"), harness.Service{Name: "web"}
	var issuer struct{ Spec struct{ ACME acmeSolvers } }
	r.decode("kind: ClusterIssuer", &issuer)
	solver := solverIngress(issuer.Spec.ACME.Solvers[0].HTTP01.Ingress.IngressClassName)
	w := &webhook{Genkan: harness.New(t)}
	g := w.Genkan

	const root = "path: /, pathType: Prefix"
	regex := func(path string) recipe {
		return r.with("rewrite-target: /$1").edited(root, fmt.Sprintf("path: %q, pathType: ImplementationSpecific", path))
	}
	users := harness.Secret{Name: "users", Data: harness.Map{"auth": "ann:{PLAIN}secret"}}
	guarded := map[*harness.Tenant]int{
		r.with(`force-ssl-redirect: "true"`).serve(g, "Ingress", web, solverService, solver):                                             308,
		r.with(`ssl-redirect: "false"`, "auth-type: basic", "auth-secret: users").serve(g, "Ingress", web, users, solverService, solver): 401,
		r.with(`ssl-redirect: "false"`, "allowlist-source-range: 10.0.0.0/8").serve(g, "Ingress", web, solverService, solver):            403,
		regex("/(.*)").serve(g, "Ingress", web, solverService, solver):                                                                   308,
	}
	longRegex := regex("/(.*|"+strings.Repeat("x", len(challengePath))+")").serve(g, "Ingress", web, solverService, solver)
	inPlace := func(annotation string) *harness.Tenant {
		path := fmt.Sprintf("paths:\n      - {path: %s, pathType: Exact, backend: {service: {name: solver, port: {number: 8089}}}}", challengePath)
		return r.with(annotation).edited("paths:", path).serve(g, "Ingress", web, solverService)
	}
	allowlisted, rewritten := inPlace("allowlist-source-range: 10.0.0.0/8"), inPlace("rewrite-target: /")
	w.start(t)

	for n, status := range guarded {
		n.Get("/").Want(status)
		wantSolved(t, n)
	}
	longRegex.Get(challengePath).Want(308)
	allowlisted.Get(challengePath).Want(403)
	if got := rewritten.Get(challengePath).Hit("solver").RequestURI; got != "/" {
		t.Errorf("under rewrite-target the solver got %s", got)
	}

	t.Run("Ingress", func(t *testing.T) {
		n, ingress := g.NewTenant(t), r.objects("Ingress")[0]
		n.Apply(web, solverService)
		if warnings := w.admit(t, n, ingress); !strings.Contains(warnings, "shop-tls does not exist") {
			t.Errorf("the warnings are %q", warnings)
		}
		n.Apply(ingress, solverIngress(harness.None))
		if got, want := n.Get("https://{host}/").Want(200).Certificate(), n.Get("https://unknown.test/").Certificate(); got != want {
			t.Errorf("before the Secret arrives the certificate is %s, want %s", got, want)
		}
		n.Get(challengePath).Want(308)
		w.admit(t, n, solver)
		n.Apply(solver)
		wantSolved(t, n)
		wantIssuedAndRenewed(t, g, n, "shop-tls")
		wantSolved(t, n)
	})

	t.Run("Gateway", func(t *testing.T) {
		var acme acmeSolvers
		r.decode("solvers:", &acme)
		n := g.NewTenant(t)
		n.Apply(harness.Absent(harness.Secret{Name: "gateway-tls"}), harness.Gateway{}, solverService,
			harness.Route{Parents: "[{name: gateway, sectionName: https}]"},
			harness.Route{
				Name: "redirect", Parents: "[{name: gateway, sectionName: http}]",
				Rules: "[{filters: [{type: RequestRedirect, requestRedirect: {scheme: https, statusCode: 301}}]}]",
			},
			harness.Route{
				Name: "solver", Parents: string(acme.Solvers[0].HTTP01.GatewayHTTPRoute.ParentRefs),
				Rules: "[{matches: [{path: {type: Exact, value: " + challengePath + "}}], backendRefs: [{name: solver, port: 8089}]}]",
			})
		n.Get("/").Want(301)
		n.Get("https://{host}/").Want(503)
		wantSolved(t, n)
		wantIssuedAndRenewed(t, g, n, "gateway-tls")

		g.Configure(harness.Map{"whitelist-source-range": "10.0.0.0/8"})
		n.Await(harness.Request{URL: challengePath}, 403)
	})

	for n := range guarded { // the ConfigMap now has an allowlist
		wantSolved(t, n)
	}
}
