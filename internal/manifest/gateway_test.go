package manifest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/store"
)

const route = `apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: web
spec:
  parentRefs:
    - name: edge
  hostnames: [shop.example.com]
  rules:
    - backendRefs:
        - name: web
          port: 80
`

const gateway = `apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: genkan
  listeners:
    - {name: http, protocol: HTTP, port: 80}
`

func editedRoute(old, replacement string) string { return strings.Replace(route, old, replacement, 1) }

func TestRouteGetsTheSchemasDefaults(t *testing.T) {
	want := []gatewayv1.HTTPRouteRule{{
		Matches: []gatewayv1.HTTPRouteMatch{{Path: &gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchPathPrefix), Value: new("/")}}},
		BackendRefs: []gatewayv1.HTTPBackendRef{{BackendRef: gatewayv1.BackendRef{Weight: new(int32(1)), BackendObjectReference: gatewayv1.BackendObjectReference{
			Group: new(gatewayv1.Group("")), Kind: new(gatewayv1.Kind("Service")), Name: "web", Port: new(gatewayv1.PortNumber(80)),
		}}}},
	}}
	for name, text := range map[string]string{
		"v1": route, "v1beta1": editedRoute("/v1", "/v1beta1"), "null": route + "      matches:\n      filters: ~\n", "status": route + "status: {parents: [], other: 1}\n",
	} {
		file := read(text)
		if len(file.Faults) > 0 {
			t.Fatal(name, file.Faults)
		}
		got := file.Objects[0].(*store.Route)
		if diff := cmp.Diff(want, got.HTTP); diff != "" || got.Namespace != "default" || got.Origin.LineOf("spec.rules[0].backendRefs[0].port") != 12 {
			t.Errorf("%s reads as %+v: %s", name, got, diff)
		}
	}
}

func TestRereadGivesWhatReadDoes(t *testing.T) {
	last := read(gateway + "---\n" + route).Checked
	if len(last) != 2 {
		t.Fatalf("%d objects are kept", len(last))
	}
	for _, text := range []string{"# moved\n" + route + "---\n" + gateway, editedRoute("80", "81"), editedRoute("80", "0")} {
		want, got := read(text), Reread("f", strings.NewReader(text), "default", last)
		if diff := cmp.Diff(want.Objects, got.Objects, cmpopts.EquateComparable(store.FieldLine{})) + cmp.Diff(want.Faults, got.Faults); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestClusterWideKinds(t *testing.T) {
	file := read("apiVersion: gateway.networking.k8s.io/v1\nkind: GatewayClass\nmetadata: {name: a}\nspec: {controllerName: a.io/b}\n" +
		"---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {team: a}}\n")
	if len(file.Objects) != 2 || file.Objects[0].Meta().Namespace != "" {
		t.Fatal(file.Objects, file.Faults)
	}
	if diff := cmp.Diff(map[string]string{"team": "a", "kubernetes.io/metadata.name": "shop"}, file.Objects[1].(*store.Namespace).Labels); diff != "" {
		t.Error(diff)
	}
}

func TestOtherProjectsKindsAreSkipped(t *testing.T) {
	file := read("apiVersion: networking.istio.io/v1\nkind: Gateway\nmetadata: {name: a}\nspec: {servers: []}\n---\nkind: HTTP\n---\nkind: gateway\n" +
		"---\napiVersion: gateway.networking.k8s.io/v1alpha2\nkind: BackendLBPolicy\nmetadata: {name: a}\n")
	if len(file.Objects)+len(file.Faults) > 0 {
		t.Error(file.Objects, file.Faults)
	}
}

func TestSchemaFaultsNameTheirLineAndCause(t *testing.T) {
	const rule = "HTTPRoute default/web: spec.rules[0]"
	for name, c := range map[string]struct{ text, want string }{
		"type":          {editedRoute("80", `"80"`), "f:12: " + rule + `.backendRefs[0].port: "80" is written where a whole number`},
		"pattern":       {editedRoute("shop.", "Shop_"), `f:8: HTTPRoute default/web: spec.hostnames[0]: "Shop_example.com" must match '^`},
		"enum":          {route + "      matches:\n        - method: get\n", "f:14: " + rule + `.matches[0].method: "get" is not one of "GET", "HEAD"`},
		"maximum":       {editedRoute("80", "70000"), "f:12: " + rule + ".backendRefs[0].port: 70000 must be less than or equal to 65535."},
		"length":        {editedRoute("name: edge", `name: ""`), `f:7: HTTPRoute default/web: spec.parentRefs[0].name: "" must be at least 1 characters long.`},
		"items":         {route + strings.Repeat("    - {}\n", 16), "f:9: HTTPRoute default/web: spec.rules: must have at most 16 items."},
		"required":      {editedRoute("name: edge", "port: 80"), "f:7: HTTPRoute default/web: spec.parentRefs[0].name: is missing."},
		"no spec":       {strings.Split(route, "spec")[0], "f:1: HTTPRoute default/web: spec: is missing."},
		"null item":     {route + "    -\n", "f:13: HTTPRoute default/web: spec.rules[1]: must be of type object"},
		"unknown field": {editedRoute("hostnames", "hostNames"), "f:8: HTTPRoute default/web: spec.hostNames: is not a field of an HTTPRoute"},
		"list key": {
			route + "      matches:\n        - headers:\n            - {name: a, value: b}\n            - {name: a, value: c}\n",
			"f:16: " + rule + `.matches[0].headers[1]: repeats the name "a" of item 0`,
		},
		"set":           {route + "      filters:\n        - {type: RequestHeaderModifier, requestHeaderModifier: {remove: [a, a]}}\n", `remove[1]: repeats "a" of item 0`},
		"rule":          {editedRoute("          port: 80\n", ""), "f:11: " + rule + ".backendRefs[0]: Must have port for Service reference."},
		"reserved word": {editedRoute("- name: edge", "- {name: edge, namespace: a}\n    - {name: edge, namespace: a}"), "f:6: HTTPRoute default/web: spec.parentRefs: sectionName or port must be unique"},
		"durations":     {route + "      timeouts: {request: 1s, backendRequest: 1m}\n", "f:13: " + rule + ".timeouts: backendRequest timeout cannot be longer"},
		"one of":        {gateway + "  addresses: [{value: nowhere}]\n", "f:8: Gateway default/edge: spec.addresses[0]: has none of the forms"},
		"old version":   {editedRoute("/v1", "/v1alpha2"), "write gateway.networking.k8s.io/v1"},
		"misspelt kind": {editedRoute("HTTPRoute", "HttpRoute"), `f:1: kind: "HttpRoute" is not a kind; write HTTPRoute.`},
		"unknown kind":  {editedRoute("HTTPRoute", "Route"), `f:1: kind: "Route" is not a kind of gateway.networking.k8s.io/v1`},
		"annotation":    {editedRoute("  name: web\n", "  name: web\n  annotations: {a/b/c: d}\n"), "f:5: HTTPRoute default/web: metadata.annotations"},
	} {
		file := read(c.text)
		if len(file.Faults) == 0 || len(file.Objects) > 0 || !strings.Contains(file.Faults[0].String(), c.want) || !file.Faults[0].Object.Kind.IsGatewayAPI() {
			t.Errorf("%s: got %d objects and the faults %v\nwant %s", name, len(file.Objects), file.Faults, c.want)
		}
	}
}

func TestLargestGatewayIsWithinTheRulesCost(t *testing.T) {
	text := gateway
	for i := range 63 {
		text += fmt.Sprintf("    - {name: l%d, protocol: HTTP, port: 80, hostname: %s%[1]d.example}\n", i, strings.Repeat("long.", 45))
	}
	if file := read(text); len(file.Objects) != 1 {
		t.Error(file.Faults)
	}
}

// Gateway API tests its own CRDs with these files, on an API server.
func TestExamplesOfGatewayAPI(t *testing.T) {
	module := strings.TrimSpace(string(must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output())))
	for dir, valid := range map[string]bool{"examples": true, "hack/invalid-examples": false} {
		seen := 0
		err := filepath.WalkDir(filepath.Join(module, dir), func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) != ".yaml" {
				return err
			}
			seen++
			var faults []string
			for _, fault := range read(string(must(os.ReadFile(path)))).Faults {
				if fault.Object.Kind.IsGatewayAPI() {
					faults = append(faults, fault.String())
				}
			}
			if valid != (len(faults) == 0) {
				t.Errorf("%s has the faults %q", path, faults)
			}
			return nil
		})
		if err != nil || seen < 20 {
			t.Errorf("%s has %d files: %v", dir, seen, err)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	for name, text := range map[string]string{"Ingress": ingress, "HTTPRoute": route} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read(text)
			}
		})
	}
}
