package e2e

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var guardedSets = flag.Int("guarded-sets", 6, "how many sets TestNoFaultOpensAnything generates")

// guard is a way for an Ingress to refuse a stranger.
type guard struct {
	annotations, broken harness.Map
	hostWide            bool
}

var someGuards = []guard{
	{},
	{annotations: harness.Map{"allowlist-source-range": "10.0.0.0/8"}, broken: harness.Map{"allowlist-source-range": "10.0.0.0/88"}},
	{annotations: harness.Map{"denylist-source-range": harness.ClientIP}, broken: harness.Map{"denylist-source-range": "stranger"}},
	{annotations: basicAuth, broken: harness.Map{"auth-type": "bsaic"}},
	{annotations: withAuthURL(harness.Map{"auth-proxy-set-headers": "{ns}/headers"}), broken: harness.Map{"auth-url": "auth/check"}},
	{annotations: withAuthURL(harness.Map{"satisfy": "any", "allowlist-source-range": "10.0.0.0/8"}), broken: harness.Map{"satisfy": "some"}},
	{annotations: harness.Map{"genkan.io/jwt-issuer": "https://login.test", "genkan.io/jwt-audiences": "api"}, broken: harness.Map{"genkan.io/jwt-issuer": " "}},
	{annotations: harness.Map{"configuration-snippet": "deny all;"}, broken: harness.Map{"configuration-snippet": "deny all"}},
	{annotations: harness.Map{"server-snippet": "allow 10.0.0.0/8; deny all;"}, broken: harness.Map{"server-snippet": "allow 10.0.0.0/88; deny all;"}, hostWide: true},
	{annotations: harness.Map{"server-snippet": "location /admin/x { return 403; }"}, broken: harness.Map{"server-snippet": "location /admin/x { return 403;"}, hostWide: true},
	{annotations: harness.Map{"auth-tls-secret": "{ns}/ca"}, broken: harness.Map{"auth-tls-secret": "no/such/name"}, hostWide: true},
}

// globalGuards are the ConfigMap's, each with a value that cannot be used.
var globalGuards = []guard{
	{},
	{annotations: harness.Map{"block-user-agents": "crawler"}, broken: harness.Map{"block-user-agents": "~("}},
	{annotations: harness.Map{"global-auth-url": globalAuthURL}, broken: harness.Map{"global-auth-url": "auth/check"}},
	{annotations: harness.Map{"denylist-source-range": harness.ClientIP}, broken: harness.Map{"denylist-source-range": "stranger"}},
}

func merged(all ...harness.Map) harness.Map {
	sum := harness.Map{}
	for _, some := range all {
		maps.Copy(sum, some)
	}
	return sum
}

// fault harms one object, and can be undone.
type fault struct {
	name     string
	do, undo func()
	// frees reports whether the fault deletes the object that held a request's guard.
	frees func(host, path string) bool
}

// guardedSet is Ingresses on few hosts and paths, so that a request that loses its route finds another.
type guardedSet struct {
	*harness.Genkan
	*rand.Rand

	global guard
	places []string
	faults []fault
}

func pickOne[T any](s *guardedSet, options ...T) T { return options[s.IntN(len(options))] }

func (s *guardedSet) add(name string, whole harness.Resource, frees func(host, path string) bool, harmed ...harness.Resource) {
	s.Put(whole)
	undo := func() { s.Apply(whole) }
	s.faults = append(s.faults, fault{"deleting " + name, func() { s.Delete(whole) }, undo, frees})
	for _, resource := range harmed {
		s.faults = append(s.faults, fault{name: fmt.Sprintf("turning %s into %v", name, resource), do: func() { s.Apply(resource) }, undo: undo})
	}
}

func (s *guardedSet) addIngress(name, host, path string, g guard) {
	in := harness.Ingress{Name: name, Hosts: []string{host + ".{host}"}, Paths: []string{"Prefix " + path + " app"}, TLS: pickOne(s, "", "", "site")}
	in.Annotations = merged(g.annotations, pickOne(s, nil, nil, harness.Map{"server-alias": "alias-" + name + ".{host}"}))
	with := func(more harness.Map) harness.Ingress {
		changed := in
		changed.Annotations = merged(in.Annotations, more)
		return changed
	}
	frees := func(toHost, toPath string) bool {
		// Its guard may have reached the request on its own host or, through that, on a wildcard's or an alias's name.
		reached := host == "*" || toHost == host || strings.HasPrefix(toHost, "alias-")
		// A certificate brings the redirect to HTTPS, and any rule brings global auth, which the catch-all has turned off.
		guardsHost := g.hostWide || in.TLS != "" || s.global.annotations["global-auth-url"] != ""
		guardsPath := g.annotations != nil && (strings.HasPrefix(toPath, path) || !slices.Contains(s.places, host+" /")) // it then lends its guard to /
		return toHost == "alias-"+name || reached && (guardsHost || guardsPath)
	}
	s.add(fmt.Sprint(in), in, frees, with(g.broken), with(harness.Map{"auth-type": "basic", "auth-secret": "absent"}),
		with(harness.Map{"canary": "perhaps"}), with(harness.Map{"upstream-vhost": "$no_such_variable", "ssl-ciphers": "none-such"}))
}

func (s *guardedSet) generate() {
	garbage := harness.Map{"auth": "x", "ca.crt": "x", "tls.crt": "x", "tls.key": "x"}
	for _, secret := range []harness.Secret{htpasswdSecret, clientCASecret, {Name: "site", Cert: harness.CA.Issue("site", "*."+s.Host)}} {
		redirectsAlias := func(host, _ string) bool { return secret.Cert != nil && strings.HasPrefix(host, "alias-") }
		s.add("Secret "+secret.Name, secret, redirectsAlias, harness.Secret{Name: secret.Name}, harness.Secret{Name: secret.Name, Data: garbage})
	}
	s.add("the auth service", authService, nil, harness.Service{Name: "auth", Pods: []string{}})
	s.add("its headers", harness.ConfigMap{Name: "headers", Data: harness.Map{"X-Refuse": "yes"}}, nil, harness.ConfigMap{Name: "headers", Data: harness.Map{"X Refuse": "yes"}})
	s.Handle("auth", harness.Reply{Status: http.StatusUnauthorized}.ServeHTTP)

	s.global = pickOne(s, globalGuards...)
	configure := func(values harness.Map) func() {
		return func() {
			s.Configure(merged(harness.Map{"allow-safe-snippets": "true", "worker-processes": "1"}, s.global.annotations, values)).Sync()
		}
	}
	configure(nil)()
	configMap := harness.Object{Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.Home, Name: s.Class}}}
	s.faults = append(s.faults, fault{name: "deleting the ConfigMap", do: func() { s.Delete(configMap) }, undo: configure(nil)},
		fault{name: fmt.Sprint("setting ", s.global.broken), do: configure(s.global.broken), undo: configure(nil)})

	places := []string{"a /", "a /admin", "a /admin/x", "b /", "b /admin", "* /", "* /admin"}
	s.Shuffle(len(places), func(i, j int) { places[i], places[j] = places[j], places[i] })
	s.places = places[:4]
	for i, place := range s.places {
		host, path, _ := strings.Cut(place, " ")
		s.addIngress(fmt.Sprint(i), host, path, pickOne(s, someGuards...))
	}
	s.Put(harness.Ingress{Name: "everything", Hosts: []string{""}, Annotations: harness.Map{"enable-global-auth": "false", "ssl-redirect": "false"}})
}

type probe struct{ scheme, host, path string }

// refused returns the probes that reach no backend.
func (s *guardedSet) refused(probes []probe) []probe {
	return slices.DeleteFunc(slices.Clone(probes), func(p probe) bool {
		answer := s.Get(p.scheme+"://"+p.host+".{host}"+p.path, "User-Agent: crawler")
		return answer.StatusCode == http.StatusNotFound || slices.ContainsFunc(answer.Hits, func(hit harness.Hit) bool { return hit.Service == "app" })
	})
}

func TestNoFaultOpensAnything(t *testing.T) {
	t.Parallel()
	var probes []probe
	for _, host := range append(numbered("alias-%d", 3), "alias-0", "a", "b", "c") {
		for _, path := range []string{"/", "/admin", "/admin/x"} {
			probes = append(probes, probe{"http", host, path}, probe{"https", host, path})
		}
	}
	for seed := range *guardedSets {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			s := &guardedSet{Genkan: harness.New(t), Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
			s.generate()
			s.Start()
			refused := s.refused(probes)
			if len(refused) == 0 {
				t.Skip("nothing in this set refuses a request")
			}
			for _, f := range s.faults {
				f.do()
				still := s.refused(refused)
				for _, p := range refused {
					if !slices.Contains(still, p) && (f.frees == nil || !f.frees(p.host, p.path)) {
						t.Errorf("%v is admitted after %s", p, f.name)
					}
				}
				f.undo()
			}
		})
	}
}
