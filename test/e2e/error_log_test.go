package e2e

import (
	"net/http"
	"strings"
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestBackendErrorsNameTheRouteThePodAndTheRequest(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	down := harness.Service{Name: "down", Pods: []string{}, Refusing: []string{"down-1"}}
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, test := range map[string]func(*testing.T, *harness.Tenant){
		"502": func(t *testing.T, n *harness.Tenant) {
			n.Apply(harness.Ingress{Paths: []string{"Prefix /api app"}})
			n.Handle("app", hangUp)
			r := n.Get("/api/cart?a=b").Want(502)
			id := r.Hit("app").Header.Get("X-Request-ID")
			n.AwaitStderr("upstream prematurely closed", n.Expand(`/api/cart?a=b", route: "Ingress {ns}/web {host} /api", pod: "app-1", request_id: "`+id+`", host: "{host}`))
			n.AwaitStdout(" 502 ", id)
			if lines := strings.Count(g.Stderr(), id); lines > len(r.Hits) {
				t.Errorf("the error log has %d lines for %d attempts", lines, len(r.Hits))
			}
		},
		"504": func(_ *testing.T, n *harness.Tenant) {
			n.Apply(harness.Ingress{TLS: "site", Annotations: harness.Map{"proxy-read-timeout": "1"}})
			n.Handle("app", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
			id := n.Do(harness.Request{URL: "https://{host}/", H2: true}).Want(504).Hit("app").Header.Get("X-Request-ID")
			n.AwaitStderr("upstream timed out", `pod: "app-1", request_id: "`+id+`"`)
		},
		"each attempt has its own pod": func(_ *testing.T, n *harness.Tenant) {
			n.Apply(harness.Service{Pods: []string{}, Refusing: []string{"a", "b"}}, harness.Ingress{})
			n.Get("/", "X-Request-ID: twice").Want(502)
			for _, pod := range []string{"a", "b"} {
				n.AwaitStderr(n.PodIP("app", pod).String() + n.Expand(`:9009/", route: "Ingress {ns}/web {host} /", pod: "`+pod+`", request_id: "twice", host`))
			}
		},
		"canary": func(_ *testing.T, n *harness.Tenant) {
			n.Apply(down, harness.Ingress{}, harness.Ingress{Name: "next", Paths: []string{"Prefix / down"}, Annotations: harness.Map{"canary": "true", "canary-weight": "100"}})
			n.Get("/").Want(502)
			n.AwaitStderr(n.Expand(`route: "Ingress {ns}/next (canary of Ingress {ns}/web) {host} /", pod: "down-1"`))
		},
		"HTTPRoute": func(_ *testing.T, n *harness.Tenant) {
			n.Apply(down, harness.Route{Rules: "[{matches: [{path: {value: /shop}}], backendRefs: [{name: down, port: 80}]}]"})
			n.Get("/shop").Want(502)
			n.AwaitStderr(n.Expand(`route: "HTTPRoute {ns}/web {host} /shop", pod: "down-1"`))
		},
		"gRPC and FastCGI": func(_ *testing.T, n *harness.Tenant) {
			for _, protocol := range []string{"GRPC", "FCGI"} {
				n.Apply(down, harness.Ingress{Paths: []string{"Prefix / down"}, Annotations: harness.Map{"backend-protocol": protocol}})
				n.Get("/", "X-Request-ID: "+protocol).Want(502)
				n.AwaitStderr(n.Expand(`route: "Ingress {ns}/web {host} /", pod: "down-1", request_id: "` + protocol))
			}
		},
		"a long URL": func(_ *testing.T, n *harness.Tenant) {
			n.Apply(down, harness.Ingress{Paths: []string{"Prefix / down"}})
			target := "/callback?code=" + strings.Repeat("x", 4000)
			n.Get(target, "X-Request-ID: long").Want(502)
			n.AwaitStderr(`pod: "down-1", request_id: "long"`)
			n.AwaitStdout(target + ` HTTP/1.1" 502`)
		},
		"text stays text": func(_ *testing.T, n *harness.Tenant) {
			n.Apply(harness.Edited(down, func(object client.Object) {
				if slice, is := object.(*discoveryv1.EndpointSlice); is && len(slice.Endpoints) > 0 {
					slice.Endpoints[0].TargetRef.Name = "a\"\nb"
				}
			}), harness.Ingress{Paths: []string{"ImplementationSpecific /\"?%s?\t? down"}, Annotations: harness.Map{"use-regex": "true"}})
			n.Get("/%25s", "X-Request-ID: %s\", pod: \"other\\\tx").Want(502)
			n.AwaitStderr(n.Expand(`{host} /%22?%s?%09?", pod: "", request_id: "%s\", pod: \"other\\\tx", host`))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, g.NewTenant(t))
		})
	}
}
