package compile_test

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	networkingv1 "k8s.io/api/networking/v1"
	"pgregory.net/rapid"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// crowd is a host that many Ingresses share, each with a path and a Service of its own.
type crowd struct {
	name string
	// path has a verb for the Ingress's name.
	path        string
	annotations pairs
	tls         []networkingv1.IngressTLS
	// oldest holds further annotations of the oldest Ingress.
	oldest pairs
}

var crowds = []crowd{
	{name: "plain", path: "Prefix /%s"},
	{
		name: "annotated", path: "ImplementationSpecific /%s(/|$)(.*)", tls: []networkingv1.IngressTLS{{SecretName: "wild"}},
		annotations: pairs{"rewrite-target": "/$2", "enable-cors": "true", "whitelist-source-range": "10.0.0.0/8"},
	},
	{name: "auth", path: "Prefix /%s", annotations: pairs{"auth-url": "https://auth.test/", "affinity": "cookie"}},
	{name: "one regex", path: "Prefix /%s", oldest: pairs{"use-regex": "true"}},
}

func (c crowd) member(i int, more pairs) *store.Ingress {
	name := fmt.Sprint("t", i)
	return spec{
		Name: name, Hosts: []string{"shop.test"}, Paths: []string{fmt.Sprintf(c.path, name) + " " + name}, Annotations: union([]pairs{c.annotations, more}), TLS: c.tls,
	}.object(i)
}

func (c crowd) cluster(count int) *cluster {
	objects := []store.Object{ourClass(), data(store.KindSecret, "wild", certificateFor("*.test")), service("t0"), c.member(0, c.oldest)}
	for i := 1; i < count; i++ {
		objects = append(objects, c.member(i, nil), service(fmt.Sprint("t", i)))
	}
	options := defaultOptions()
	options.GuessRegexes = false // as in a controller
	cluster := emptyCluster(options)
	cluster.Apply(objects, nil)
	cluster.sync()
	return cluster
}

func TestAChangeOnACrowdedHostBuildsOnlyItsOwnRoutes(t *testing.T) {
	for _, crowd := range crowds {
		t.Run(crowd.name, func(t *testing.T) {
			c := crowd.cluster(200)
			for _, change := range []func(){
				func() { c.Put(crowd.member(0, union([]pairs{crowd.oldest, {"proxy-body-size": "5m"}}))) },
				func() { c.Put(crowd.member(50, pairs{"proxy-body-size": "5m"})) },
				func() { c.Put(crowd.member(200, nil)) },
				func() { c.Delete(keyOf(store.KindIngress, "t60")) },
			} {
				before := c.Hosts["shop.test"].Policies
				change()
				delta := c.sync()
				built := slices.DeleteFunc(slices.Clone(c.Hosts["shop.test"].Policies), func(p *model.Policy) bool { return slices.Contains(before, p) })
				if len(built) > 6 || len(delta.Diagnosed) > 2 {
					t.Errorf("it built %d policies, and has %d objects looked at again", len(built), len(delta.Diagnosed))
				}
			}
		})
	}
}

func TestACrowdedHostIsHeldToItsSize(t *testing.T) {
	c := crowds[0].cluster(20)
	for i := 10; i < 15; i++ {
		large := crowds[0].member(i, nil)
		large.Spec.Rules[0].HTTP.Paths[0].Backend.Service.Name = strings.Repeat("a", int(compile.MaxHostSize)/10) // a route has it twice
		c.Put(large)
	}
	closed := func() (names []string) {
		c.sync()
		for _, p := range c.Hosts["shop.test"].Policies {
			if p.Closed != 0 {
				names = append(names, p.Source.Name)
			}
		}
		return names
	}
	if got := closed(); !slices.Equal(got, []string{"t14"}) {
		t.Errorf("%v are closed, want the newest of the large ones", got)
	}
	c.Delete(keyOf(store.KindIngress, "t10"))
	if got := closed(); got != nil {
		t.Errorf("%v are closed, though the host fits", got)
	}
}

// drawMember draws an Ingress of a crowded host. Most keep to themselves, and a few are like any of the other tests'.
func drawMember(t *rapid.T, host string, usual pairs, number int) *store.Ingress {
	in := spec{Name: drawPath(t, fmt.Sprint("m", number)), Hosts: []string{host}, Annotations: usual}
	for i := range pick(t, "paths", 1, 1, 2) {
		form := pick(t, "form", "Prefix /%d app", "Prefix /%d app", "Prefix /%d/ api", "Exact /%d app", "Prefix /%d.x api", "ImplementationSpecific /%d/(a|b) app")
		in.Paths = append(in.Paths, fmt.Sprintf(form, number+100*i))
	}
	switch rapid.IntRange(0, 40).Draw(t, "oddity") {
	case 20, 21, 22, 23:
		in.Annotations = union(pickSome(t, "annotations", 1, 2, someAnnotations))
	case 24, 25:
		in.Paths = append(in.Paths, pick(t, "path", append([]string{"Prefix /1/ app", "Exact /2 api", "Prefix /3 api"}, somePaths...)...))
	case 26, 27, 28, 29:
		in.TLS = []networkingv1.IngressTLS{{SecretName: pick(t, "secret", "one", "one", "two"), Hosts: pick(t, "tls hosts", []string{host}, nil)}}
	case 30:
		in.DefaultBackend = "api"
	}
	return in.object(rapid.IntRange(0, 5).Draw(t, "created"))
}

// inAnyOrder is what is served, without the orders that mean nothing: those of policies, profiles and diagnostics.
func inAnyOrder(s served) served {
	hosts, diagnostics := map[string]*model.Host{}, map[store.Key][]diagnostic.Diagnostic{}
	for name, host := range s.Hosts {
		own := *host
		own.Policies, own.Profiles = nil, slices.SortedFunc(slices.Values(host.Profiles), func(x, y *model.Profile) int { return strings.Compare(x.ID, y.ID) })
		var withOwnPolicies func([]model.Route) []model.Route
		withOwnPolicies = func(routes []model.Route) (all []model.Route) {
			for _, route := range routes {
				own.Policies = append(own.Policies, host.Policies[route.Policy-1])
				route.Policy = len(own.Policies)
				route.Nested = withOwnPolicies(route.Nested)
				all = append(all, route)
			}
			return all
		}
		own.Routes = withOwnPolicies(host.Routes)
		hosts[name] = &own
	}
	for key, found := range s.Diagnostics {
		diagnostics[key] = slices.SortedFunc(slices.Values(found), func(x, y diagnostic.Diagnostic) int { return strings.Compare(x.String(), y.String()) })
	}
	s.Hosts, s.Diagnostics = hosts, diagnostics
	return s
}

func TestACrowdedHostIsAsIfBuiltWhole(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		options, host := drawOptions(t), pick(t, "host", "a.test", "a.test", "*.test", "")
		usual := pick(t, "usual", nil, nil, pairs{"rewrite-target": "/$1"}, pairs{"affinity": "cookie"}, pairs{"backend-protocol": "HTTPS"}, pairs{"auth-url": "https://auth.test/"},
			signInBy("one"))
		objects := map[store.Key]store.Object{}
		options.WatchNamespaceSelector = ""
		c := emptyCluster(options)
		put := func(all ...store.Object) {
			for _, object := range all {
				objects[object.Meta().Key] = object
				c.Put(object)
			}
		}
		put(ourClass(), service("app"), service("blog/api"), data(store.KindSecret, "one", someSecrets[0]), data(store.KindSecret, "two", someSecrets[1]))
		put(data(store.KindConfigMap, settingsPath, union(pickSome(t, "settings", 0, 3, someSettings))))
		for number := range 18 {
			put(drawMember(t, host, usual, number))
		}
		for range 4 {
			c.sync()
			member := drawMember(t, host, usual, rapid.IntRange(0, 20).Draw(t, "number"))
			switch pick(t, "change", "put", "put", "put", "delete", "other", "secret") {
			case "put":
				put(member)
			case "delete":
				delete(objects, member.Key)
				c.Delete(member.Key)
			case "other":
				put(drawIngress(t))
			case "secret":
				put(data(store.KindSecret, "one", someSecrets[1]))
			}
		}
		c.sync()
		all := slices.Collect(maps.Values(objects))
		if fresh := newCluster(options, all...); !reflect.DeepEqual(fresh.served, c.served) {
			t.Fatalf("(-from scratch +by deltas):\n%s", cmp.Diff(fresh.served, c.served))
		}
		whole := emptyCluster(options)
		whole.compiler = compile.New(whole.Store, options, ingress.NewWithOutlines(map[string]*ingress.Outline{}), whole.gateways) // which builds every host whole
		whole.Apply(all, nil)
		whole.sync()
		if want, got := inAnyOrder(whole.served), inAnyOrder(c.served); !reflect.DeepEqual(want, got) {
			t.Fatalf("(-whole +in shares):\n%s", cmp.Diff(want, got))
		}
	})
}

func BenchmarkChangeOnOneHost(b *testing.B) {
	for _, crowd := range crowds {
		b.Run(crowd.name, func(b *testing.B) {
			c := crowd.cluster(5000)
			b.ReportAllocs()
			for round := 0; b.Loop(); round++ {
				c.Put(crowd.member(77, pairs{"proxy-body-size": fmt.Sprint(round)}))
				c.sync()
			}
		})
	}
}
