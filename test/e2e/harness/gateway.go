package harness

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// YAML is any object. Its apiVersion defaults to Gateway API's, and its namespace to the tenant's.
// {ns}, {host}, {class} and {controller} are filled in, and a tab counts as two spaces.
type YAML string

func (text YAML) build(n *Tenant) []client.Object {
	n.t.Helper()
	object := &unstructured.Unstructured{Object: parse[map[string]any](n, string(text))}
	object.SetAPIVersion(cmp.Or(object.GetAPIVersion(), gatewayv1.GroupVersion.String()))
	if kind := object.GetKind(); kind != "GatewayClass" && kind != "Namespace" {
		object.SetNamespace(cmp.Or(object.GetNamespace(), n.Namespace))
	}
	return []client.Object{object}
}

func parse[T any](n *Tenant, text string) (value T) {
	n.t.Helper()
	text = strings.NewReplacer("\t", "  ", "{class}", n.genkan.SharedClass, "{controller}", n.genkan.GatewayController).Replace(n.Expand(text))
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		n.t.Fatalf("%v in:\n%s", err, text)
	}
	return value
}

// gatewayObject makes an object of Gateway API whose spec has these fields, and those of more.
func (n *Tenant) gatewayObject(kind, name string, spec map[string]any, more string) client.Object {
	n.t.Helper()
	maps.Copy(spec, parse[map[string]any](n, more))
	object := YAML(fmt.Sprintf("{kind: %s, metadata: {name: %q}}", kind, name)).build(n)[0].(*unstructured.Unstructured)
	object.Object["spec"] = spec
	return object
}

// Gateway is of the Genkan's shared class unless told otherwise. Its default listeners take routes of its own namespace:
// "http" on 80 for {host} and its subdomains ("http-sub"), and "https" and "https-sub" on 443 with the Secret "gateway-tls",
// which is made with it.
type Gateway struct {
	Name      string // "gateway" if empty
	Dedicated bool   // of the Genkan's dedicated class
	Class     string // any other class
	Listeners string // a YAML list
	Spec      string // further fields of the spec, as YAML
}

// The default listeners have hostnames, so that the Gateways of several tenants can share one address.
const defaultListeners = `
- {name: http, port: 80, protocol: HTTP, hostname: "{host}"}
- {name: http-sub, port: 80, protocol: HTTP, hostname: "*.{host}"}
- {name: https, port: 443, protocol: HTTPS, hostname: "{host}", tls: {certificateRefs: [{name: gateway-tls}]}}
- {name: https-sub, port: 443, protocol: HTTPS, hostname: "*.{host}", tls: {certificateRefs: [{name: gateway-tls}]}}`

func (g Gateway) build(n *Tenant) []client.Object {
	n.t.Helper()
	class := n.genkan.SharedClass
	if g.Dedicated {
		class = n.genkan.DedicatedClass
	}
	spec := map[string]any{"gatewayClassName": cmp.Or(g.Class, class), "listeners": parse[[]any](n, cmp.Or(g.Listeners, defaultListeners))}
	return []client.Object{n.gatewayObject("Gateway", cmp.Or(g.Name, "gateway"), spec, g.Spec)}
}

func (g Gateway) implied(n *Tenant) []Resource {
	if g.Listeners != "" && !strings.Contains(g.Listeners, "gateway-tls") {
		return nil
	}
	return []Resource{Secret{Name: "gateway-tls", Cert: CA.Issue("gateway-tls", n.Host, "*."+n.Host)}}
}

// Route leads the tenant's host on its Gateway "gateway" to the Service "app" unless told otherwise. If the
// tenant has never declared them, that Gateway is made with a route that has no Parents, and that Service with one that names it.
type Route struct {
	Kind        string // "HTTPRoute" if empty
	Name        string // "web" if empty
	Annotations Map
	Hostnames   []string // "{host}" if nil, but none for a TCPRoute or a UDPRoute
	Parents     string   // a YAML list; "[{name: gateway}]" if empty
	Rules       string   // a YAML list; "[{backendRefs: [{name: app, port: 80}]}]" if empty
}

func (r Route) build(n *Tenant) []client.Object {
	n.t.Helper()
	spec := map[string]any{
		"parentRefs": parse[[]any](n, cmp.Or(r.Parents, "[{name: gateway}]")),
		"rules":      parse[[]any](n, cmp.Or(r.Rules, "[{backendRefs: [{name: app, port: 80}]}]")),
	}
	if r.Hostnames == nil && r.Kind != "TCPRoute" && r.Kind != "UDPRoute" {
		r.Hostnames = []string{n.Host}
	}
	var hostnames []any
	for _, name := range r.Hostnames {
		hostnames = append(hostnames, n.Expand(name))
		spec["hostnames"] = hostnames
	}
	object := n.gatewayObject(cmp.Or(r.Kind, "HTTPRoute"), cmp.Or(r.Name, "web"), spec, "")
	object.SetAnnotations(n.annotations(r.Annotations))
	return []client.Object{object}
}

var namesApp = regexp.MustCompile(`name: app(?:[,}\s]|$)`)

func (r Route) implied(*Tenant) (needed []Resource) {
	if r.Parents == "" {
		needed = append(needed, Gateway{})
	}
	if r.Rules == "" || namesApp.MatchString(r.Rules) {
		needed = append(needed, Service{})
	}
	return needed
}
