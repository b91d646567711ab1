package compile_test

import (
	"flag"
	"maps"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// TestMain fixes the seed. To search further, pass -rapid.seed=0 -rapid.checks=5000.
func TestMain(m *testing.M) {
	for name, text := range (pairs{"rapid.seed": "1", "rapid.checks": "150", "rapid.nofailfile": "true"}) {
		if err := flag.Set(name, text); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// The names are few, so that objects meet often.
var (
	someHosts = []string{"a.test", "www.a.test", "b.test", "*.test", ""}
	somePaths = []string{
		"Prefix / app", "Prefix / api", "Prefix /x app:http", "Exact /x api", "Prefix /x/ app:8080", "ImplementationSpecific /x(.*) api", "ImplementationSpecific /( app",
	}
	someAnnotations = []pairs{
		{"canary": "true", "canary-weight": "10"},
		{"canary": "true", "canary-by-header": "X-Env", "genkan.io/canary-order": "1"},
		{"server-alias": "b.test, c.test"},
		{"server-alias": "*.test, ~^x"},
		{"from-to-www-redirect": "true"},
		{"genkan.io/share-host-with": "blog"},
		{"use-regex": "true"},
		{"rewrite-target": "/$1"},
		{"app-root": "/home"},
		{"permanent-redirect": "https://b.test/x"},
		{"permanent-redirect": "https://a.test/"},
		{"auth-url": "http://auth.test/", "auth-signin": "https://b.test/x"},
		{"affinity": "cookie"},
		{"affinity": "cookie", "session-cookie-name": "other"},
		{"configuration-snippet": "location /x/n { root /srv; }"},
		{"service-upstream": "true"},
		{"default-backend": "api", "custom-http-errors": "503"},
		{"auth-type": "basic", "auth-secret": "one"},
		signInBy("one"),
		{"auth-url": "http://auth.test/", "auth-proxy-set-headers": "shop/headers"},
		{"auth-tls-secret": "one"},
		{"backend-protocol": "HTTPS"},
		{"backend-protocol": "HTTPS", "proxy-ssl-secret": "two", "proxy-ssl-verify": "on"},
		{"custom-headers": "headers"},
		{"ssl-ciphers": "HIGH"},
		{"ssl-passthrough": "true"},
		{"whitelist-source-range": "nobody"},
		{"server-snippet": "location /s { return 204; }"},
		{"server-snippet": "root /srv;"},
		{"stream-snippet": "server { listen 9000; }"},
		{"kubernetes.io/ingress.class": "nginx"},
	}
	rawSnippets = pairs{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"}
	// All are readable: a bad value keeps the last good one, so there the past is meant to count.
	someSettings = []pairs{
		{"host-ownership": "true"},
		{"strict-paths": "true"},
		{"allow-cross-namespace-resources": "true"},
		{"allow-local-addresses": "true"},
		rawSnippets,
		{"allow-safe-snippets": "true"},
		{"global-allowed-response-headers": "X-Team", "add-headers": "shop/headers"},
		{"global-auth-url": "http://auth.test/"},
		{"proxy-buffer-size": "16k", "service-upstream": "true"},
		{"no-such-key": "1"},
	}
	someSecrets = []pairs{
		union([]pairs{certificateFor("a.test", "www.a.test"), {"client-id": "shop", "client-secret": "sixteen bytes or more"}}),
		certificateFor("*.test"), {"auth": "ann:{PLAIN}x"}, {"tls.crt": "x", "tls.key": "x"},
	}
	someData = []pairs{{"X-Team": "a"}, {"X-Other": "b"}, {"9000": "shop/app:80", "9001": "blog/api:80"}, {"9000": "shop/api:80"}}
)

func pick[T any](t *rapid.T, label string, options ...T) T {
	return rapid.SampledFrom(options).Draw(t, label)
}

func pickSome[T any](t *rapid.T, label string, least, most int, options []T) []T {
	return rapid.SliceOfN(rapid.SampledFrom(options), least, most).Draw(t, label)
}

func union(all []pairs) pairs {
	merged := pairs{}
	for _, some := range all {
		maps.Copy(merged, some)
	}
	return merged
}

func drawPath(t *rapid.T, names ...string) string {
	return pick(t, "namespace", "shop/", "shop/", "blog/") + pick(t, "name", names...)
}

func drawIngress(t *rapid.T) *store.Ingress {
	in := spec{
		Name: drawPath(t, "p", "q", "r"), Class: new(pick(t, "class", "nginx", "nginx", "nginx", "other", "")),
		Hosts: pickSome(t, "hosts", 1, 2, someHosts), Paths: pickSome(t, "paths", 1, 2, somePaths),
		Annotations: union(pickSome(t, "annotations", 0, 3, someAnnotations)), DefaultBackend: pick(t, "default backend", "", "", "", "api"),
	}
	if in.DefaultBackend != "" && rapid.Bool().Draw(t, "catch-all") {
		in.Hosts = []string{}
	}
	if secret := pick(t, "secret", "", "one", "two"); secret != "" {
		in.TLS = []networkingv1.IngressTLS{{SecretName: secret, Hosts: pickSome(t, "tls hosts", 0, 1, someHosts)}}
	}
	return in.object(rapid.IntRange(0, 3).Draw(t, "created"))
}

func drawObject(t *rapid.T) store.Object {
	switch pick(t, "kind", "ingress", "ingress", "ingress", "ingress", "service", "slice", "secret", "secret", "configmap", "settings", "class", "namespace") {
	case "service":
		s := service(drawPath(t, "app", "api"))
		s.ExternalName = pick(t, "external name", "", "", "", "far.test", "localhost")
		s.Ports = append(s.Ports, pickSome(t, "ports", 0, 1, []store.ServicePort{{Name: "http", Port: 8080, Target: intstr.FromInt32(9090)}})...)
		return s
	case "slice":
		pods := []store.Endpoint{{Address: "10.0.0.1", Ready: true}, {Address: "10.0.0.2", Ready: true}, {Address: "10.0.0.3", Draining: true}}
		return slice(drawPath(t, "s1", "s2"), pick(t, "service", "app", "api"), pickSome(t, "pods", 0, 2, pods)...)
	case "secret":
		return data(store.KindSecret, drawPath(t, "one", "two"), pick(t, "content", someSecrets...))
	case "configmap":
		return data(store.KindConfigMap, drawPath(t, "headers", "tcp"), pick(t, "content", someData...))
	case "settings":
		return data(store.KindConfigMap, settingsPath, union(pickSome(t, "settings", 0, 4, someSettings)))
	case "class":
		c := class(pick(t, "name", "nginx", "other"), pick(t, "controller", "k8s.io/ingress-nginx", "k8s.io/ingress-nginx", "example.com/other"))
		c.Default = rapid.Bool().Draw(t, "default")
		return c
	case "namespace":
		return &store.Namespace{Metadata: store.Metadata{Key: store.Key{Kind: store.KindNamespace, Name: pick(t, "name", "shop", "blog")}}, Labels: pairs{"team": pick(t, "team", "a", "b")}}
	}
	return drawIngress(t)
}

func drawOptions(t *rapid.T) compile.Options {
	options := defaultOptions()
	options.EnableSSLPassthrough, options.Folder = true, pick(t, "folder", false, false, true)
	options.TCPServices = value.Ref{Namespace: "shop", Name: "tcp"}
	options.WatchNamespaceSelector = pick(t, "selector", "", "", "", "team")
	if rapid.Bool().Draw(t, "defaults") {
		options.DefaultBackendService, options.DefaultSSLCertificate = value.Ref{Namespace: "shop", Name: "api"}, value.Ref{Namespace: "shop", Name: "two"}
	}
	return options
}

// lazyCluster has the content of a Secret or ConfigMap only once the compiler has asked for it, as with an API server.
type lazyCluster struct {
	*cluster
	objects map[store.Key]store.Object
	wanted  []store.Key
}

func (c *lazyCluster) put(object store.Object) {
	c.objects[object.Meta().Key] = object
	if full, isData := object.(*store.Data); isData {
		known := store.Data{}
		if old := store.Get[*store.Data](c.Store, full.Key); old != nil {
			known = *old
		}
		known.Metadata, known.Version = full.Metadata, full.Version
		object = &known
	}
	c.Put(object)
}

func (c *lazyCluster) step() {
	delta := c.sync()
	c.wanted = append(c.wanted, delta.Wanted...)
	for _, key := range delta.Released {
		if known := store.Get[*store.Data](c.Store, key); known != nil {
			c.Put(&store.Data{Metadata: known.Metadata, Version: known.Version})
		}
	}
}

func (c *lazyCluster) finishLoading(t *rapid.T) {
	for range 10 {
		if c.step(); len(c.wanted) == 0 {
			return
		}
		for _, key := range c.wanted {
			if object := c.objects[key]; object != nil {
				c.Put(object)
			}
		}
		c.wanted = nil
	}
	t.Fatal("the compiler keeps asking for objects")
}

// mix is what a property is tried on.
type mix struct {
	name string
	// first draws the objects to begin with, object any further one, and candidate one to preview.
	first             func(*rapid.T) []store.Object
	object, candidate func(*rapid.T) store.Object
}

var mixes = []mix{
	{"Ingresses", func(*rapid.T) []store.Object { return nil }, drawObject, func(t *rapid.T) store.Object { return drawIngress(t) }},
	{
		"Ingresses beside Gateway API",
		func(t *rapid.T) []store.Object { return append(gatewayClasses(), drawGateway(t), drawGateway(t)) },
		func(t *rapid.T) store.Object {
			return pick(t, "API", drawGatewayObject, drawGatewayObject, drawObject)(t)
		},
		func(t *rapid.T) store.Object {
			if rapid.Bool().Draw(t, "route") {
				return drawRoute(t)
			}
			return drawIngress(t)
		},
	},
}

func checkMixes(t *testing.T, property func(*rapid.T, mix)) {
	for _, m := range mixes {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			rapid.Check(t, func(t *rapid.T) { property(t, m) })
		})
	}
}

func TestDeltasAddUpToABuildFromScratch(t *testing.T) {
	checkMixes(t, func(t *rapid.T, m mix) {
		options := drawOptions(t)
		c := &lazyCluster{cluster: emptyCluster(options), objects: map[store.Key]store.Object{}}
		shop := &store.Namespace{Metadata: store.Metadata{Key: store.Key{Kind: store.KindNamespace, Name: "shop"}}}
		for _, object := range append(m.first(t), ourClass(), shop, service("app"), data(store.KindSecret, "one", someSecrets[0])) {
			c.put(object)
		}
		c.put(data(store.KindConfigMap, settingsPath, pick(t, "first settings", nil, rawSnippets)))
		put := func(t *rapid.T) {
			for _, object := range rapid.SliceOfN(rapid.Custom(m.object), 1, 4).Draw(t, "objects") {
				if secret, ok := object.(*store.Data); ok && secret.Kind == store.KindSecret && len(secret.Values["tls.crt"]) < 10 {
					delete(c.objects, secret.Key) // or it would keep its last good certificate, as it is meant to
					c.Delete(secret.Key)
					c.step()
				}
				c.put(object)
			}
		}
		compare := func(t *rapid.T) {
			c.finishLoading(t)
			if c.compiler.Waiting() {
				t.Fatal("the compiler waits, though it has all that it asked for")
			}
			fresh := newCluster(options, slices.Collect(maps.Values(c.objects))...)
			if !reflect.DeepEqual(fresh.served, c.served) {
				t.Fatalf("(-from scratch +by deltas):\n%s", cmp.Diff(fresh.served, c.served))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"put": put,
			"delete": func(t *rapid.T) {
				key := m.object(t).Meta().Key
				if key == keyOf(store.KindConfigMap, settingsPath) {
					t.Skip("the last settings are meant to outlast their ConfigMap")
				}
				delete(c.objects, key)
				c.Delete(key)
			},
			"compile while objects load": func(*rapid.T) { c.step() },
			"preview":                    func(t *rapid.T) { c.compiler.Preview(m.candidate(t)) },
			"put and compare":            func(t *rapid.T) { put(t); compare(t) },
			"compare":                    compare,
		})
		compare(t)
	})
}

func TestPreviewSaysWhatStoringWould(t *testing.T) {
	checkMixes(t, func(t *rapid.T, m mix) {
		objects := append(append(m.first(t), ourClass(), service("app")), rapid.SliceOfN(rapid.Custom(m.object), 5, 25).Draw(t, "objects")...)
		c, candidate := newCluster(drawOptions(t), objects...), m.candidate(t)
		previewed := c.compiler.Preview(candidate)
		c.Put(candidate)
		c.sync()
		if diff := cmp.Diff(c.compiler.Result(candidate.Meta().Key), previewed, cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("(-stored +previewed):\n%s", diff)
		}
	})
}

func TestARefusalClosesItsIngressUntilItIsRetried(t *testing.T) {
	options := defaultOptions()
	options.GuessRegexes = false
	regex := spec{Name: "regex", Paths: []string{"ImplementationSpecific /a+ app"}, Annotations: pairs{"use-regex": "true"}}
	c := newCluster(options, ourClass(), service("app"), spec{Name: "plain"}.object(0))
	c.Put(regex.object(1))
	unsure := c.sync().Unsure
	if want := []model.Subject{{Kind: model.RegexSubject, Text: "^/a+"}}; !slices.Equal(unsure, want) {
		t.Fatalf("NGINX is asked about %v, want %v", unsure, want)
	}
	open := c.Hosts["regex.test"]

	c.compiler.Refuse(map[model.Subject]string{unsure[0]: "too deep"})
	if changed := slices.Collect(maps.Keys(c.sync().Hosts)); !slices.Equal(changed, []string{"regex.test"}) {
		t.Errorf("the refusal changed the hosts %v", changed)
	}
	if host := c.Hosts["regex.test"]; host.Policies[host.Routes[0].Policy-1].Closed != 503 || len(c.Diagnostics[keyOf(store.KindIngress, "regex")]) != 1 {
		t.Errorf("the path is not closed aloud: %v", c.Diagnostics)
	}

	c.compiler.RetryRefused(func(model.Subject, string) bool { return true })
	c.sync()
	if diff := cmp.Diff(open, c.Hosts["regex.test"]); diff != "" || len(c.Diagnostics) > 0 {
		t.Errorf("the retry left %v and:\n%s", c.Diagnostics, diff)
	}
}
