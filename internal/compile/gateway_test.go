package compile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

func httpRoute(name string, round int) store.Object {
	return gatewayObject(store.KindHTTPRoute, name, 0,
		`{parentRefs: [{name: edge}], hostnames: [%[1]s.test], rules: [{matches: [{path: {value: /%[2]d}}], backendRefs: [{name: app, port: 80}]}]}`, name, round)
}

func edge(round int, more string) store.Object {
	const text = `{gatewayClassName: genkan, allowedListeners: {namespaces: {from: All}}, listeners: [{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: wild}]}}, %s]}`
	return gatewaySpec{Kind: store.KindGateway, Name: "edge", Annotations: pairs{"example.com/round": fmt.Sprint(round)}, Spec: fmt.Appendf(nil, text, more)}.object(0)
}

func routesOnOneGateway(count int) *cluster {
	objects := append(gatewayClasses(), edge(0, ""), service("app"), data(store.KindSecret, "wild", certificateFor("*.test")))
	for i := range count {
		objects = append(objects, httpRoute(fmt.Sprint("t", i), 0))
	}
	return newCluster(defaultOptions(), objects...)
}

func TestAChangeAmongRoutesCostsWhatItTouches(t *testing.T) {
	few, many := routesOnOneGateway(10), routesOnOneGateway(2000)
	certificates := []pairs{certificateFor("*.test", "a.example"), certificateFor("*.test", "b.example")}
	comeAndGo := func(object store.Object) func(*cluster, int) {
		return func(c *cluster, round int) {
			if round%2 == 0 {
				c.Put(object)
			} else {
				c.Delete(object.Meta().Key)
			}
		}
	}
	for name, change := range map[string]func(c *cluster, round int){
		"rule":                func(c *cluster, round int) { c.Put(httpRoute("t1", round+1)) },
		"route":               comeAndGo(httpRoute("new", 0)),
		"renewed certificate": func(c *cluster, round int) { c.Put(data(store.KindSecret, "wild", certificates[round%2])) },
		"Gateway's metadata":  func(c *cluster, round int) { c.Put(edge(round+1, "")) },
		"ListenerSet": comeAndGo(gatewayObject(store.KindListenerSet, "more", 0,
			`{parentRef: {name: edge}, listeners: [{name: own, port: 443, protocol: HTTPS, hostname: own.example, tls: {certificateRefs: [{name: wild}]}}]}`)),
		"grant": comeAndGo(gatewayObject(store.KindReferenceGrant, "open", 0,
			`{from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: blog}], to: [{group: "", kind: Service}]}`)),
	} {
		t.Run(name, func(t *testing.T) {
			allocations := func(c *cluster) float64 {
				round := 0
				return testing.AllocsPerRun(19, func() {
					change(c, round)
					round++
					if hosts := len(c.sync().Hosts); hosts > 2 {
						t.Fatalf("it compiled %d hosts", hosts)
					}
				})
			}
			if amongFew, amongMany := allocations(few), allocations(many); amongMany > amongFew*1.25+2 {
				t.Errorf("it allocates %v times among 2,000 routes, and %v times among 10", amongMany, amongFew)
			}
		})
	}
}

// A route with no hostnames gets those of its listeners, and with them a claim as old as itself.
func TestAListenerThatWouldTakeAnotherNamespacesHostIsAnError(t *testing.T) {
	hostless := gatewayObject(store.KindHTTPRoute, "web", 1, `{parentRefs: [{name: edge}], rules: [{backendRefs: [{name: app, port: 80}]}]}`)
	c := newCluster(defaultOptions(), append(gatewayClasses(), ourClass(), hostless,
		spec{Name: "blog/older"}.object(0), spec{Name: "blog/younger"}.object(2), spec{Name: "own"}.object(2))...)
	for hostname, takes := range map[string]bool{"younger.test": true, "older.test": false, "own.test": false, "free.test": false} {
		found := c.compiler.Preview(edge(0, "{name: http, port: 80, protocol: HTTP, hostname: "+hostname+"}")).Diagnostics
		if got := slices.ContainsFunc(found, func(d diagnostic.Diagnostic) bool {
			return d.Severity == diagnostic.Error && strings.Contains(d.Message, hostname)
		}); got != takes {
			t.Errorf("a listener for %s is an error: %t, want %t: %v", hostname, got, takes, found)
		}
	}
}
