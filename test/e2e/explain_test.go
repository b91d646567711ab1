package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func inspectorOf(g *harness.Genkan) *inspect.Client {
	return inspect.New(nginx.NewClient(nginx.ControlSocket(g.RuntimeDir)))
}

func explainRequest(t *testing.T, g *harness.Genkan, n *harness.Tenant, r harness.Request) *inspect.Explanation {
	t.Helper()
	url := r.URL
	if !strings.Contains(url, "://") {
		url = "{host}" + url
	}
	request := inspect.Request{URL: n.Expand(url), Method: r.Method, Headers: r.Headers, Client: harness.ClientIP}
	if r.Body != nil {
		request.Headers = append(request.Headers, fmt.Sprint("Content-Length: ", len(r.Body)))
	}
	explanation, err := inspectorOf(g).Explain(t.Context(), request)
	harness.Check(t, err)
	return explanation
}

func explainedSteps(e *inspect.Explanation) string {
	var steps []string
	for _, step := range e.Steps {
		if step.Filter != "body-size" || step.Outcome != inspect.Passed {
			steps = append(steps, step.Filter+":"+string(step.Outcome))
		}
	}
	return strings.Join(steps, " ")
}

// wantAsExplained sends the request for real.
func wantAsExplained(t *testing.T, n *harness.Tenant, r harness.Request, e *inspect.Explanation) {
	t.Helper()
	response := n.Do(r)
	if e.Answer != nil {
		response.Want(e.Answer.Status).WantHeader("Location", e.Answer.Location)
		return
	}
	service, _, _ := strings.Cut(strings.TrimPrefix(e.Upstream.Backend, n.Namespace+"/"), ":")
	hit := response.Want(http.StatusOK).Hit(service)
	if hit.RequestURI != e.Upstream.URI || hit.Host != e.Upstream.Host || !slices.Contains(e.Upstream.Endpoints, n.PodIP(service, hit.Pod).String()+":9000") {
		t.Errorf("%s got %s%s, but the explanation is %+v", hit.Pod, hit.Host, hit.RequestURI, e.Upstream)
	}
}

func TestExplainAgreesWithTraffic(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-safe-snippets": "true"}).Start("--enable-metrics")
	hash, err := bcrypt.GenerateFromPassword([]byte("sesame"), bcrypt.MinCost)
	harness.Check(t, err)
	with := func(annotations harness.Map, more ...harness.Resource) []harness.Resource {
		return append([]harness.Resource{harness.Ingress{Annotations: annotations}}, more...)
	}
	basic := with(harness.Map{"auth-type": "basic", "auth-secret": "users"}, harness.Secret{Name: "users", Data: harness.Map{"auth": "ann:" + string(hash)}})
	canary := with(nil, harness.Ingress{Name: "next", Paths: []string{"Prefix / next"}, Annotations: harness.Map{"canary": "true", "canary-by-header": "X-Next"}})

	for name, c := range map[string]struct {
		objects     []harness.Resource
		request     harness.Request
		steps, lost string
	}{
		"plain":        {objects: with(nil), request: harness.Request{URL: "/a%20b?c=d"}},
		"unknown host": {steps: "no-access-log:passed backend:answered"},
		"rewrite": {steps: "rewrite:rewrote", request: harness.Request{URL: "/api/orders?id=1"}, lost: "web /", objects: with(nil, harness.Ingress{
			Name: "api", Paths: []string{"ImplementationSpecific /api(/|$)(.*) api"}, Annotations: harness.Map{"rewrite-target": "/$2"},
		})},
		"conflict": {request: harness.Request{URL: "/a/b"}, lost: "young /a, web /", objects: with(nil,
			harness.Ingress{Name: "old", Paths: []string{"Prefix /a old"}}, harness.Ingress{Name: "young", Paths: []string{"Prefix /a young"}})},
		"slash":          {steps: "backend:answered", request: harness.Request{URL: "/docs"}, objects: []harness.Resource{harness.Ingress{Paths: []string{"Prefix /docs/ app"}}}},
		"HTTPS redirect": {steps: "https-redirect:answered", objects: []harness.Resource{harness.Ingress{TLS: "tls"}}},
		"HTTPS":          {steps: "https-redirect:passed hsts:response", request: harness.Request{URL: "https://{host}/"}, objects: []harness.Resource{harness.Ingress{TLS: "tls"}}},
		"allowed":        {steps: "access:passed", objects: with(harness.Map{"whitelist-source-range": "192.0.2.0/24"})},
		"denied":         {steps: "access:answered", objects: with(harness.Map{"whitelist-source-range": "10.0.0.0/8"})},
		"closed":         {steps: "closed:answered", objects: with(harness.Map{"whitelist-source-range": "nonsense"})},
		"no password":    {steps: "access:answered", objects: basic},
		"password":       {steps: "access:passed", objects: basic, request: harness.Request{Headers: []string{"Authorization: Basic YW5uOnNlc2FtZQ=="}}},
		"large body":     {steps: "body-size:answered", objects: with(harness.Map{"proxy-body-size": "1k"}), request: harness.Request{Method: "POST", Body: make([]byte, 1025)}},
		"preflight":      {steps: "cors:answered cors:response", objects: with(harness.Map{"enable-cors": "true"}), request: harness.Request{Method: "OPTIONS"}},
		"no endpoints":   {steps: "backend:answered", objects: with(nil, harness.Service{Pods: []string{}})},
		"upstream vhost": {steps: "request:passed", objects: with(harness.Map{"upstream-vhost": "inner.test"})},
		"app root":       {steps: "rewrite:answered", objects: with(harness.Map{"app-root": "/start"})},
		"canary":         {objects: canary, request: harness.Request{Headers: []string{"X-Next: always"}}},
		"not the canary": {objects: canary},
		"method in a snippet": {steps: "rewrite:answered response-headers:response", request: harness.Request{Method: "HEAD"},
			objects: with(harness.Map{"configuration-snippet": "if ($request_method = HEAD) { return 418; } add_header X-A b;"})},
	} {
		t.Run(name, func(t *testing.T) {
			n := g.NewTenant(t)
			n.Apply(c.objects...)
			e := explainRequest(t, g, n, c.request)
			wantAsExplained(t, n, c.request, e)
			var lost []string
			for _, m := range e.Lost {
				lost = append(lost, strings.TrimPrefix(m.Ingress, n.Namespace+"/")+" "+m.Path)
			}
			if steps := explainedSteps(e); steps != c.steps || strings.Join(lost, ", ") != c.lost {
				t.Errorf("the steps are %q and the losers %q, want %q and %q", steps, lost, c.steps, c.lost)
			}
			if text, _ := json.Marshal(e); strings.Contains(string(text), string(hash)) {
				t.Errorf("the explanation has the password's hash: %s", text)
			}
		})
	}

	t.Run("nothing is counted or called", func(t *testing.T) {
		n := g.NewTenant(t)
		n.Outside("auth", "auth."+n.Host)
		n.Apply(harness.Ingress{Annotations: harness.Map{"limit-rpm": "1", "limit-burst-multiplier": "1", "auth-url": "http://auth.{host}/check"}})
		for range 10 {
			if steps := explainedSteps(explainRequest(t, g, n, harness.Request{})); steps != "rate-limit:skipped access:passed external-auth:skipped" {
				t.Fatalf("the steps are %q", steps)
			}
		}
		if hits := n.Hits(); len(hits) > 0 {
			t.Errorf("%s got a request", hits[0].Service)
		}
		n.Get("/").Want(http.StatusOK)
		awaitMetrics(t, g, n, totals{"requests namespace={ns}": 1})
	})
}
