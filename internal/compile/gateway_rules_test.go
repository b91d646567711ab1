package compile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

const oneHost = "http one.test"

// routeOnOneHost has a match for each of so many paths of its own.
func routeOnOneHost(name string, created, matches int) store.Object {
	list := make([]string, matches)
	for i := range list {
		list[i] = fmt.Sprintf("{path: {value: /%s/%d}}", name, i)
	}
	return gatewayObject(store.KindHTTPRoute, name, created,
		`{parentRefs: [{name: edge, namespace: shop}], rules: [{matches: [%s], backendRefs: [{name: app, port: 80}]}]}`, strings.Join(list, ", "))
}

func clusterWithOneHost(routes []store.Object) *cluster {
	gateway := gatewayObject(store.KindGateway, "edge", 0,
		`{gatewayClassName: genkan, listeners: [{name: http, port: 80, protocol: HTTP, hostname: one.test, allowedRoutes: {namespaces: {from: All}}}]}`)
	return newCluster(defaultOptions(), slices.Concat(gatewayClasses(), []store.Object{gateway, service("app"), service("small/app")}, routes)...)
}

func TestAFullHostClosesTheNewestRoutesOfTheLargestNamespace(t *testing.T) {
	const matches = 100
	var routes []store.Object
	for i := range compile.MaxPathsPerHost/matches + 1 {
		routes = append(routes, routeOnOneHost(fmt.Sprint("r", i), i, matches))
	}
	host := clusterWithOneHost(append(routes, routeOnOneHost("small/newest", 1000, matches))).Hosts[oneHost]
	closed := map[string]int{}
	for _, route := range host.Routes {
		if p := host.Policies[route.Policy-1]; p.Closed != 0 && route.Backends == nil {
			closed[p.Source.Name]++
		}
	}
	if want := map[string]int{"r99": matches, "r100": matches}; fmt.Sprint(closed) != fmt.Sprint(want) {
		t.Errorf("the closed matches are %v, want %v", closed, want)
	}
}

// Lua serves a policy with no filter from the entry location, which is the quickest way.
func TestAPlainRouteHasThePolicyOfAPlainIngress(t *testing.T) {
	c := clusterWithOneHost([]store.Object{ourClass(), spec{Name: "web"}.object(0), routeOnOneHost("web", 0, 3)})
	route, ingress := c.Hosts[oneHost].Policies, *c.Hosts["web.test"].Policies[0]
	ingress.Source = model.Source{Kind: "HTTPRoute", Namespace: "shop", Name: "web"}
	if len(route) != 1 || fmt.Sprint(*route[0]) != fmt.Sprint(ingress) {
		t.Errorf("the route has %d policies, the first %+v; want only %+v", len(route), *route[0], ingress)
	}
}

func BenchmarkAChangeAmong5000RoutesOnOneHost(b *testing.B) {
	var routes []store.Object
	for i := range 5000 {
		routes = append(routes, routeOnOneHost(fmt.Sprint("r", i), i, 1))
	}
	c := clusterWithOneHost(routes)
	for round := 0; b.Loop(); round++ {
		c.Put(routeOnOneHost("r0", 0, 1+round%2))
		c.sync()
	}
}
