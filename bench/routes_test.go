//go:build bench

package bench

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

const (
	gatewayFlag = "--enable-gateway-api"
	// mostRouteSlowdown is how many times as long a new HTTPRoute may take as a new Ingress.
	mostRouteSlowdown = 2
	mostStatusDelay   = time.Second
	// mostRateGap is how far apart two rates may be.
	mostRateGap = 0.03
)

func httpRoute(name string) harness.Route {
	return harness.Route{Name: name, Hostnames: []string{hostOf(name)}, Rules: "[{backendRefs: [{name: site-0, port: 80}]}]"}
}

// routes compares HTTPRoutes with Ingresses. The two always take turns, so that noise slows both alike.
func (r *run) routes() {
	r.replaceFleet(2)
	f := r.fleet
	f.WithGateways()
	f.Put(harness.Gateway{Listeners: "[{name: http, port: 80, protocol: HTTP}]"}, httpRoute("route-0"))
	r.compareRouteRates()

	var more []harness.Resource
	for i := 1; i < r.httpRoutes; i++ {
		more = append(more, httpRoute(fmt.Sprint("route-", i)))
	}
	f.CreateMany(more...)
	r.timeNewRoutes()
}

func (r *run) compareRouteRates() {
	ingress, route := []request{newRequest(hostOf("site-0"), "/")}, []request{newRequest(hostOf("route-0"), "/")}
	var switched, ingresses, routes []float64
	for round := range r.rounds {
		switched = append(switched, r.ratios(r.launchGenkan(1), launchAs(r.fleet.Replica(), 1, gatewayFlag+"=false"), ingress)...)
		sets, first := [][]request{ingress, route}, round%2 // neither is always the one that runs warmer
		both := r.ratios(r.launchGenkan(1), launchPlain(r.T, bareRoute), sets[first], sets[1-first])
		ingresses, routes = append(ingresses, both[first]), append(routes, both[1-first])
	}
	fmt.Printf("Of plain NGINX's requests per CPU-second: an Ingress %.2f, and an HTTPRoute %.2f\n", ingresses, routes)
	fmt.Printf("An Ingress with %s, against one without: %.2f\n", gatewayFlag, switched)
	r.add(routeEfficiency, "Genkan", "an Ingress, against plain NGINX", median(ingresses))
	r.add(routeEfficiency, "Genkan", "an HTTPRoute, against plain NGINX", median(routes))
	r.add(routeEfficiency, "Genkan", "an Ingress with Gateway API on, against off", median(switched))
	if gap := median(ingresses) - median(routes); gap > mostRateGap && !*quick {
		r.Errorf("an HTTPRoute is %.3f behind an Ingress; at most %v is allowed", gap, mostRateGap)
	}
	if gap := 1 - median(switched); gap > mostRateGap && !*quick {
		r.Errorf("%s costs an Ingress %.3f; at most %v is allowed", gatewayFlag, gap, mostRateGap)
	}
}

// ratios is one round of compare for each set of requests. It stops both proxies.
func (r *run) ratios(subject, reference *proxy, sets ...[]request) (ratios []float64) {
	defer subject.stop()
	defer reference.stop()
	pair := []*proxy{subject, reference}
	for _, p := range pair {
		for _, requests := range sets {
			p.await(r.T, requests[0], backendIP)
		}
	}
	defer r.shareOneCPU(pair)()
	r.loadTogether(pair, repeating(slices.Concat(sets...)), warmUp)
	for _, requests := range sets {
		_, rates := r.loadTogether(pair, repeating(requests), r.round)
		ratios = append(ratios, rates[0]/rates[1])
	}
	return ratios
}

func (r *run) timeNewRoutes() {
	f := r.fleet
	p := r.launchGenkan(scaleWorkers, "--update-status=true")
	defer p.stop()
	p.await(r.T, newRequest(hostOf(fmt.Sprint("route-", r.httpRoutes-1)), "/"), backendIP)
	r.awaitAllAccepted()
	processes, stopTraffic := pids(p.leader), r.keepAsking(p, newRequest(hostOf("route-0"), "/"), newRequest(hostOf("site-0"), "/"))

	c := caller{port: p.port}
	defer c.hangUp()
	// Times count from the API server's answer.
	create := func(resource harness.Resource, name string) (object client.Object, created time.Time, milliseconds float64) {
		object = f.Build(resource)[0]
		time.Sleep(200 * time.Millisecond) // the last change has then been told, too
		c.await(r.T, newRequest(hostOf("site-0"), "/"), backendIP)
		harness.Check(r, f.server.Create(r.Context(), object))
		return object, time.Now(), c.await(r.T, newRequest(hostOf(name), "/"), backendIP).Seconds() * 1000
	}
	var ingresses, routes, statuses []float64
	for i := range r.changes {
		name := fmt.Sprint("added-ingress-", i)
		_, _, took := create(f.ingress(name, "site-0"), name)
		ingresses = append(ingresses, took)

		name = fmt.Sprint("added-route-", i)
		object, created, took := create(httpRoute(name), name)
		r.awaitAccepted(object)
		routes, statuses = append(routes, took), append(statuses, time.Since(created).Seconds()*1000)
	}
	answered := stopTraffic()
	if now := pids(p.leader); !slices.Equal(now, processes) {
		r.Errorf("Genkan's processes were %v and are now %v", processes, now)
	}
	fmt.Printf("%s requests were answered meanwhile, with no failure\n", count(answered))
	r.judgeNewRoutes(median(ingresses), median(routes), statuses)
}

func (r *run) judgeNewRoutes(ingress, route float64, statuses []float64) {
	label, slowest := " among "+count(r.httpRoutes)+" HTTPRoutes", slices.Max(statuses)
	r.add(newRoute, "Genkan", "an Ingress"+label, ingress)
	r.add(newRoute, "Genkan", "an HTTPRoute"+label, route)
	r.add(routeStatus, "Genkan", "the median"+label, median(statuses))
	r.add(routeStatus, "Genkan", "the slowest"+label, slowest)
	if route > mostRouteSlowdown*ingress && !*quick {
		r.Errorf("a new HTTPRoute takes %.2f times as long as a new Ingress; at most %v is allowed", route/ingress, mostRouteSlowdown)
	}
	if slowest > float64(mostStatusDelay.Milliseconds()) && !*quick {
		r.Errorf("a new HTTPRoute had its status after %.0f ms; at most %v is allowed", slowest, mostStatusDelay)
	}
}

// keepAsking sends light traffic until it is stopped, and fails the run if a request fails.
func (r *run) keepAsking(p *proxy, requests ...request) (stop func() (answered int)) {
	var group errgroup.Group
	var stopped atomic.Bool
	var total int
	group.Go(func() (err error) {
		total, err = p.load(requests, 2, func(int) bool {
			time.Sleep(5 * time.Millisecond)
			return !stopped.Load() && r.Context().Err() == nil
		})
		return err
	})
	return func() int {
		stopped.Store(true)
		harness.Check(r, group.Wait())
		return total
	}
}

func isAccepted(route gatewayv1.HTTPRoute) bool {
	return slices.ContainsFunc(route.Status.Parents, func(parent gatewayv1.RouteParentStatus) bool {
		return meta.IsStatusConditionTrue(parent.Conditions, string(gatewayv1.RouteConditionAccepted))
	})
}

func (r *run) awaitAccepted(object client.Object) {
	r.poll(5*time.Millisecond, object.GetName()+" is accepted", func() bool {
		var route gatewayv1.HTTPRoute
		harness.Check(r, r.fleet.server.Get(r.Context(), client.ObjectKeyFromObject(object), &route))
		return isAccepted(route)
	})
}

func (r *run) awaitAllAccepted() {
	r.poll(2*time.Second, "every route is accepted", func() bool {
		var list gatewayv1.HTTPRouteList
		harness.Check(r, r.fleet.server.List(r.Context(), &list))
		return len(slices.DeleteFunc(list.Items, isAccepted)) == 0
	})
}

func (r *run) poll(pause time.Duration, what string, holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(pause) {
		if time.Since(began) > 2*patience {
			r.Fatalf("after %s it is still not true that %s", 2*patience, what)
		}
	}
}
