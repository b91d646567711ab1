package compile_test

import (
	"fmt"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/genkan-ingress/genkan/internal/store"
)

// tenant is an Ingress with a host, a Service and a Secret of its own, and a certificate that all share.
func tenant(name string, annotations pairs) *store.Ingress {
	annotations = union([]pairs{{"auth-type": "basic", "auth-secret": name}, annotations})
	return spec{Name: name, Paths: []string{"Prefix / " + name}, Annotations: annotations, TLS: []networkingv1.IngressTLS{{SecretName: "wild"}}}.object(0)
}

func users(name, password string) *store.Data {
	return data(store.KindSecret, name, pairs{"auth": "ann:{PLAIN}" + password})
}

func tenants(count int) []store.Object {
	objects := []store.Object{ourClass(), data(store.KindSecret, "wild", certificateFor("*.test"))}
	for i := range count {
		name := fmt.Sprint("t", i)
		objects = append(objects, tenant(name, nil), service(name), slice(name, name, store.Endpoint{Address: "10.0.0.1", Ready: true}), users(name, "x"))
	}
	return objects
}

// work counts the units that an Update compiled.
type work struct{ ingresses, hosts, backends int }

// changes can each be made again and again, as round counts up.
var changes = []struct {
	name string
	make func(c *cluster, round int)
	want work
}{
	{"annotation", func(c *cluster, round int) { c.Put(tenant("t1", pairs{"proxy-body-size": fmt.Sprint(round)})) }, work{1, 1, 0}},
	{"host", func(c *cluster, round int) {
		if round%2 == 0 {
			c.Put(spec{Name: "new", Paths: []string{"Prefix / t1"}}.object(0))
		} else {
			c.Delete(keyOf(store.KindIngress, "new"))
		}
	}, work{1, 1, 0}},
	{"endpoints", func(c *cluster, round int) {
		c.Put(slice("t1", "t1", store.Endpoint{Address: fmt.Sprint("10.0.1.", round%2), Ready: true}))
	}, work{0, 0, 1}},
	{"service", func(c *cluster, round int) {
		changed := service("t1")
		changed.ClusterIP = fmt.Sprint("10.96.1.", round%2)
		c.Put(changed)
	}, work{1, 1, 1}},
	{"secret", func(c *cluster, round int) { c.Put(users("t1", fmt.Sprint(round))) }, work{1, 1, 0}},
	{"unused secret", func(c *cluster, round int) { c.Put(users("helm-release", fmt.Sprint(round))) }, work{}},
	{"other class", func(c *cluster, round int) { c.Put(spec{Name: "theirs", Class: new("traefik")}.object(round)) }, work{}},
}

func TestAChangeCostsWhatItTouches(t *testing.T) {
	few, many := newCluster(defaultOptions(), tenants(10)...), newCluster(defaultOptions(), tenants(2000)...)
	for _, change := range changes {
		t.Run(change.name, func(t *testing.T) {
			allocations := func(c *cluster) float64 {
				round := 0
				return testing.AllocsPerRun(19, func() {
					change.make(c, round)
					round++
					delta := c.sync()
					if got := (work{len(delta.Diagnosed), len(delta.Hosts), len(delta.Backends)}); got != change.want || delta.Global != nil {
						t.Fatalf("compiled %+v, want %+v; the global part too: %v", got, change.want, delta.Global != nil)
					}
				})
			}
			// Allocations catch work that leaves no mark in the delta.
			if amongFew, amongMany := allocations(few), allocations(many); amongMany > amongFew*1.25+2 {
				t.Errorf("it allocates %v times among 2,000 Ingresses, and %v times among 10", amongMany, amongFew)
			}
		})
	}
}

func TestAChangeUnderAWildcardHostCostsWhatItTouches(t *testing.T) {
	wildcard := func(name string, round int) *store.Ingress {
		return spec{Name: name, Hosts: []string{"*.test"}, Paths: []string{"Prefix /" + name + " t1"}, Annotations: pairs{"proxy-body-size": fmt.Sprint(round)}}.object(0)
	}
	allocations := func(count int) float64 {
		objects := tenants(count)
		for i := range count {
			objects = append(objects, wildcard(fmt.Sprint("w", i), 0))
		}
		c, round := newCluster(defaultOptions(), objects...), 0
		return testing.AllocsPerRun(3, func() {
			round++
			c.Put(wildcard("w0", round))
			c.sync()
		})
	}
	if few, many := allocations(50), allocations(500); many > 12*few {
		t.Errorf("it allocates %v times with 500 Ingresses on the wildcard and 500 under it, and %v times with 50", many, few)
	}
}

func BenchmarkChange(b *testing.B) {
	for _, count := range []int{10, 10000} {
		c := newCluster(defaultOptions(), tenants(count)...)
		for _, change := range changes {
			b.Run(fmt.Sprintf("%s/ingresses=%d", change.name, count), func(b *testing.B) {
				b.ReportAllocs()
				for round := 0; b.Loop(); round++ {
					change.make(c, round)
					c.sync()
				}
			})
		}
	}
}

func BenchmarkPreview(b *testing.B) {
	for _, count := range []int{10, 10000} {
		c, candidate := newCluster(defaultOptions(), tenants(count)...), tenant("t1", pairs{"enable-cors": "true"})
		b.Run(fmt.Sprint("ingresses=", count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				c.compiler.Preview(candidate)
			}
		})
	}
}

func BenchmarkBuildFromScratch(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		objects := tenants(count)
		b.Run(fmt.Sprint("ingresses=", count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				newCluster(defaultOptions(), objects...)
			}
		})
	}
}
