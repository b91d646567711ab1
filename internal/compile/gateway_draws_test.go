package compile_test

import (
	"fmt"
	"strings"

	"pgregory.net/rapid"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// The names are those that the Ingresses use, so that the two front ends meet often.
var (
	someListeners = []string{
		`port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}`,
		`port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}`,
		`port: 80, protocol: HTTP, hostname: a.test`,
		`port: 80, protocol: HTTP, hostname: "*.test", allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {team: a}}}}`,
		`port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: one}]}, allowedRoutes: {namespaces: {from: All}}`,
		`port: 443, protocol: HTTPS, hostname: "*.a.test", tls: {certificateRefs: [{name: two, namespace: blog}, {name: one}]}`,
		`port: 443, protocol: TLS, hostname: b.test, tls: {mode: Passthrough}`,
		`port: 443, protocol: TLS, hostname: "*.test", tls: {certificateRefs: [{name: one}]}`,
		`port: 80, protocol: TCP`,
		`port: 53, protocol: TCP, allowedRoutes: {namespaces: {from: All}}`,
		`port: 53, protocol: UDP`,
	}
	someGatewayFields = []string{
		``, `allowedListeners: {namespaces: {from: All}}`, `allowedListeners: {namespaces: {from: All}}`, `allowedListeners: {namespaces: {from: Same}}`,
		`tls: {frontend: {default: {validation: {caCertificateRefs: [{group: "", kind: Secret, name: two}]}}}}`,
		`tls: {backend: {clientCertificateRef: {name: two}}}`,
		`addresses: [{type: NamedAddress, value: x}]`,
	}
	someParents = []string{
		`{name: g, namespace: shop}`, `{name: g, namespace: shop}`, `{name: h, namespace: shop}`, `{name: g}`, `{name: g, namespace: shop, sectionName: l0}`,
		`{name: h, namespace: shop, port: 443}`, `{kind: ListenerSet, name: s}`,
	}
	someBackends  = []string{`{name: app, port: 80}`, `{name: app, port: 80, weight: 3}`, `{name: api, port: 80}`, `{name: app, namespace: blog, port: 80}`}
	someHTTPRules = []string{
		``, `matches: [{path: {type: PathPrefix, value: /x}}],`, `matches: [{path: {type: Exact, value: /x}, method: GET}],`,
		`matches: [{path: {type: RegularExpression, value: "/("}}],`,
		`filters: [{type: RequestMirror, requestMirror: {backendRef: {name: api, port: 80}}}],`,
		`filters: [{type: URLRewrite, urlRewrite: {hostname: inner.test}}],`, `retry: {codes: [503]},`,
	}
)

func drawListeners(t *rapid.T) string {
	var entries []string
	for i, text := range pickSome(t, "listeners", 1, 3, someListeners) {
		entries = append(entries, fmt.Sprintf("{name: l%d, %s}", i, text))
	}
	return strings.Join(entries, ", ")
}

func drawAge(t *rapid.T) int { return rapid.IntRange(0, 3).Draw(t, "created") }

func drawRoute(t *rapid.T) store.Object {
	kind := pick(t, "route kind", append([]store.Kind{store.KindHTTPRoute, store.KindHTTPRoute, store.KindHTTPRoute}, store.RouteKinds...)...)
	hostnames, rule := "", ""
	if kind != store.KindTCPRoute && kind != store.KindUDPRoute {
		hostnames = "hostnames: [" + strings.Join(pickSome(t, "hostnames", 0, 2, []string{"a.test", "www.a.test", "b.test", `"*.test"`}), ", ") + "],"
	}
	if kind == store.KindHTTPRoute {
		rule = pick(t, "rule", someHTTPRules...)
	}
	return gatewaySpec{
		Kind: kind, Name: drawPath(t, "p", "q"), Annotations: union(pickSome(t, "annotations", 0, 1, someAnnotations)),
		Spec: fmt.Appendf(nil, "{parentRefs: [%s], %s rules: [{%s backendRefs: [%s]}]}",
			strings.Join(pickSome(t, "parents", 1, 2, someParents), ", "), hostnames, rule, strings.Join(pickSome(t, "backends", 1, 2, someBackends), ", ")),
	}.object(drawAge(t))
}

func drawGateway(t *rapid.T) store.Object {
	return gatewayObject(store.KindGateway, pick(t, "name", "g", "g", "h", "blog/g"), drawAge(t), "{gatewayClassName: %s, listeners: [%s], %s}",
		pick(t, "class", "genkan", "genkan", "genkan", "genkan-dedicated", "genkan-dedicated", "other"), drawListeners(t), pick(t, "fields", someGatewayFields...))
}

// drawPorts gives each Gateway ports that no other has, as the leader does.
func drawPorts(t *rapid.T) store.Object {
	name := pick(t, "name", "g", "h")
	given := &store.GatewayPorts{Metadata: meta(store.KindGatewayPorts, name)}
	for pool, port := range [...]int{80, 443, 443, 53, 53} {
		first, _ := defaultOptions().GatewayPorts.Range(model.AllPools[pool])
		given.Ports = append(given.Ports, store.GatewayPort{Port: port, Pool: model.AllPools[pool], Target: first + int(name[0]-'g') + 2*rapid.IntRange(0, 1).Draw(t, "target")})
	}
	return given
}

func drawGatewayObject(t *rapid.T) store.Object {
	switch pick(t, "kind", "route", "route", "route", "route", "route", "gateway", "gateway", "set", "grant", "policy", "ports", "class") {
	case "gateway":
		return drawGateway(t)
	case "set":
		return gatewayObject(store.KindListenerSet, drawPath(t, "s", "t"), drawAge(t), "{parentRef: {namespace: shop, name: %s}, listeners: [%s]}", pick(t, "parent", "g", "h"), drawListeners(t))
	case "grant":
		return gatewayObject(store.KindReferenceGrant, "blog/"+pick(t, "name", "u", "v"), 0, `{from: [{group: gateway.networking.k8s.io, kind: %s, namespace: shop}], to: [{group: "", kind: %s}]}`,
			pick(t, "from", "HTTPRoute", "TCPRoute", "Gateway", "ListenerSet"), pick(t, "to", "Service", "Secret"))
	case "policy":
		return gatewayObject(store.KindBackendTLSPolicy, drawPath(t, "u", "v"), drawAge(t), `{targetRefs: [{group: "", kind: Service, name: %s}], validation: {hostname: a.test, %s}}`,
			pick(t, "target", "app", "api"), pick(t, "trust", `wellKnownCACertificates: System`, `caCertificateRefs: [{group: "", kind: ConfigMap, name: headers}]`))
	case "ports":
		return drawPorts(t)
	case "class":
		return pick(t, "class", append(gatewayClasses(), gatewayObject(store.KindGatewayClass, "genkan", 0, "{controllerName: example.com/other}"))...)
	}
	return drawRoute(t)
}
