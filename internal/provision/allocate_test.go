package provision

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/model"
)

// threePorts has 2000 to 2002 for HTTP.
var threePorts = model.Pools{First: 2000, Last: 2014}

func httpClaim(namespace, name string) claim {
	return claim{owner{Namespace: namespace, Name: name, UID: "uid"}, 80, model.HTTPPool}
}

func newAllocation() *allocation {
	return &allocation{ledger: parseLedger(nil), pools: threePorts, now: time.Unix(1e9, 0)}
}

func (a *allocation) after(pause time.Duration, wanted ...claim) map[claim]int {
	a.ledger, a.now, a.wanted = parseLedger(a.data()), a.now.Add(pause), wanted
	a.run()
	return a.held(a.pools)
}

func TestThePortThatHasRestedLongestGoesFirst(t *testing.T) {
	a, x, y, z, next := newAllocation(), httpClaim("n", "x"), httpClaim("n", "y"), httpClaim("n", "z"), httpClaim("n", "next")
	first := a.after(0, x, y, z)
	a.after(time.Second, x, z)
	a.after(time.Second, z)
	if held := a.after(time.Second, z, next); held[next] != 0 || !strings.Contains(a.refused[next], "rests") {
		t.Fatalf("at once, the ports are %v and the refusals %v", held, a.refused)
	}
	if held := a.after(restTime, z, next); held[next] != first[y] {
		t.Errorf("the port is %d, want %d", held[next], first[y])
	}
}

func TestAPortRestsWhileAnythingCouldStillUseIt(t *testing.T) {
	old, next := httpClaim("n", "old"), httpClaim("n", "next")
	for why, hinder := range map[string]func(*allocation){
		"still leads there": func(a *allocation) { a.targeted = map[int][]claim{2000: {old}} },
		"pod slow":          func(a *allocation) { a.pods, a.confirmed["slow"] = []string{"slow"}, a.lastFreed()-1 },
	} {
		a := newAllocation()
		a.pools.Last = 2004
		a.after(0, old)
		a.after(0)
		hinder(a)
		if held := a.after(time.Hour, next); held[next] != 0 || !strings.Contains(a.refused[next], why) {
			t.Errorf("%s: the ports are %v and the refusals %v", why, held, a.refused)
		}
	}
}

func TestAContestedPortGoesToNeitherGateway(t *testing.T) {
	a, victim, thief, honest := newAllocation(), httpClaim("a", "victim"), httpClaim("b", "thief"), httpClaim("c", "honest")
	a.targeted = map[int][]claim{2000: {thief, victim}, 2002: {honest}}
	a.rebuild()
	if held := a.after(0, victim, thief, honest); !maps.Equal(held, map[claim]int{victim: 2001, honest: 2002}) {
		t.Errorf("the ports are %v", held)
	}
}

func TestPortsNeverCrossAndEndUpSharedFairly(t *testing.T) {
	claims := rapid.SliceOfDistinct(rapid.Custom(func(t *rapid.T) claim {
		return httpClaim(fmt.Sprint(rapid.IntRange(0, 2).Draw(t, "namespace")), fmt.Sprint(rapid.IntRange(0, 3).Draw(t, "name")))
	}), rapid.ID)
	rapid.Check(t, func(t *rapid.T) {
		a, lastHolder, lastHeld := newAllocation(), map[int]claim{}, map[int]time.Time{}
		for range 20 {
			before := a.held(a.pools)
			held := a.after(time.Duration(rapid.IntRange(0, 70).Draw(t, "seconds"))*time.Second, claims.Draw(t, "wanted")...)
			for _, port := range before {
				lastHeld[port] = a.now
			}
			for c, port := range held {
				if last, used := lastHolder[port]; used && last != c && a.now.Sub(lastHeld[port]) < restTime {
					t.Fatalf("%d went from %v to %v with no rest", port, last, c)
				}
				if lastHolder[port] = c; before[c] != 0 && before[c] != port {
					t.Fatalf("%v moved from %d to %d", c, before[c], port)
				}
			}
		}
		held, has := a.after(2*restTime, a.wanted...), map[string]int{}
		for c := range held {
			has[c.Namespace]++
		}
		if len(held) != min(len(a.wanted), 3) {
			t.Fatalf("of %v, only %v have ports", a.wanted, held)
		}
		for c := range a.refused {
			if slices.Max(slices.Collect(maps.Values(has))) > has[c.Namespace]+1 {
				t.Fatalf("%v is refused, while the namespaces have %v", c, has)
			}
		}
	})
}

func TestAnnotationsThatCouldTakeOthersTrafficNeedTheClassesConsent(t *testing.T) {
	passes := func(key string, allowed ...string) bool {
		return checkAnnotations(&gateway.Service{
			Annotations: map[string]string{key: "x"},
			Parameters:  gateway.Parameters{AllowedAnnotations: allowed, ClassAnnotations: map[string]string{"fixed": "y"}},
		}) == nil
	}
	for _, key := range strings.Fields(`metallb.io/allow-shared-ip metallb.io/loadBalancerIPs lbipam.cilium.io/sharing-key lbipam.cilium.io/ips
		external-dns.alpha.kubernetes.io/hostname service.beta.kubernetes.io/aws-load-balancer-name service.beta.kubernetes.io/aws-load-balancer-eip-allocations
		service.beta.kubernetes.io/azure-pip-name service.beta.kubernetes.io/azure-load-balancer-ipv4 networking.gke.io/load-balancer-ip-addresses
		loadbalancer.openstack.org/load-balancer-id load-balancer.hetzner.cloud/name kubernetes.io/elb.id`) {
		if passes(key) || !passes(key, key[:5]+"*") {
			t.Errorf("%s: passes by default: %t; once allowed: %t", key, passes(key), passes(key, key[:5]+"*"))
		}
	}
	for _, key := range strings.Fields(`note example.com/shared-by service.beta.kubernetes.io/aws-load-balancer-scheme service.beta.kubernetes.io/aws-load-balancer-ip-address-type
		service.beta.kubernetes.io/azure-load-balancer-internal service.beta.kubernetes.io/do-loadbalancer-http-idle-timeout-seconds
		service.beta.kubernetes.io/oci-load-balancer-idle-timeout networking.gke.io/load-balancer-type metallb.io/address-pool`) {
		if !passes(key) || passes(key, "other") {
			t.Errorf("%s: passes by default: %t; beside a list that lacks it: %t", key, passes(key), passes(key, "other"))
		}
	}
	if passes("fixed", "*") {
		t.Error("a Gateway may replace an annotation of its class")
	}
}
