package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// numbered fills a format with 1 to count.
func numbered(format string, count int) []string {
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprintf(format, i+1)
	}
	return texts
}

// The figures are those of docs/limits.md.
var limitCases = map[string]func(t *testing.T, n *harness.Tenant){
	"paths of a host": func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Paths: append(numbered("Exact /%d app", 9998), "Prefix / app")})
		n.Apply(harness.Ingress{Name: "late", Paths: []string{"Prefix /last late", "Prefix /admin late"}})
		n.Get("/9998").WantPod("app-1")
		n.Get("/last").WantPod("late-1")
		n.Get("/admin").Want(503)
		n.AwaitStderr("{ns}/late", "paths[1]", "more than 10000 paths")
	},
	"aliases times paths": func(_ *testing.T, n *harness.Tenant) {
		aliased := func(aliases int) harness.Ingress {
			return harness.Ingress{Paths: numbered("Exact /%d app", 1000), Annotations: harness.Map{"server-alias": strings.Join(numbered("a%d.{host}", aliases), ",")}}
		}
		n.Apply(aliased(101))
		n.Get("/1000").WantPod("app-1")
		n.Get("http://a1.{host}/1000").Want(503)
		n.AwaitStderr("{ns}/web", "server-alias", "more than 100000 routes")
		n.Apply(aliased(3))
		n.Get("http://a1.{host}/1000").WantPod("app-1")
	},
	"length of a regex": func(_ *testing.T, n *harness.Tenant) {
		path := func(stem string, length int) string {
			return "ImplementationSpecific " + stem + "(?#" + strings.Repeat("x", length-len("^(?#)"+stem)) + ") app"
		}
		n.Apply(harness.Ingress{Annotations: harness.Map{"use-regex": "true"}, Paths: []string{path("/fits", 4096), path("/long", 4097), "Prefix / app"}})
		n.Get("/fits").WantPod("app-1")
		n.Get("/long").Want(503)
		n.AwaitStderr("{ns}/web", "longer than 4096 bytes")
	},
	"work of one regex": func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Annotations: harness.Map{"use-regex": "true"}, Paths: []string{"ImplementationSpecific /(a+)+$ guarded", "Prefix / app"}})
		n.Get("/" + strings.Repeat("a", 60) + "!").Want(503)
		n.AwaitStderr("a regex of the path /(a+)+$ of {host} failed")
		n.Get("/aaa").WantPod("guarded-1")
		n.Get("/aaa!").WantPod("app-1")
	},
	"work of a host's regexes": func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{
			Annotations: harness.Map{"use-regex": "true"},
			Paths:       append(numbered("ImplementationSpecific /x(a+)+(?:$|-%d) guarded", 2000), "Prefix / app"),
		})
		n.Get("/x" + strings.Repeat("a", 18) + "!").Want(503)
		n.AwaitStderr("{host}", "regexes together take too long")
		n.Await(harness.Request{URL: "/xa-1!"}, 200).WantPod("guarded-1")
	},
	"work of regex aliases": func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Annotations: harness.Map{"server-alias": strings.Join(numbered(`~^(b+)+-%d\.slow$`, 1500), ",")}})
		n.Get("http://" + strings.Repeat("b", 18) + "-.slow/").Want(503)
		n.AwaitStderr("{ns}", "regexes that take too long")
		n.Get("http://b-7.slow/").WantPod("app-1")
		n.Delete(harness.Ingress{})
	},
	"a long subject matches as a short one": func(t *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Annotations: harness.Map{
			"configuration-snippet": `if ($http_x_text ~ "(?<=a)(b+)c$|^z") { return 200 "[$1]"; }`,
		}})
		for _, padding := range []int{0, 61, 62, 63, 64, 127, 3000} {
			if got := n.Get("/", "X-Text: "+strings.Repeat("x", padding)+"abbc").Text; got != "[bb]" {
				t.Errorf("after %d bytes, got %q", padding, got)
			}
			n.Get("/", "X-Text: "+strings.Repeat("x", padding+1)+"zbc").WantPod("app-1")
		}
	},
	"growth of a variable": func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Annotations: harness.Map{"configuration-snippet": `set $a "$arg_a";` + strings.Repeat(`set $a "$a$a";`, 40)}})
		n.Get("/?a=x").Want(500)
		n.Get("/").Want(200)
		n.AwaitStderr("{ns}", "more than 256 KiB")
	},
	"users and address lists on many aliases": func(_ *testing.T, n *harness.Tenant) {
		users := strings.Join(numbered("user-%d:"+openSesameHash, 15000), "\n")
		n.Apply(harness.Secret{Name: "users", Data: harness.Map{"auth": users}}, harness.Ingress{Annotations: harness.Map{
			"auth-type": "basic", "auth-secret": "users", "denylist-source-range": strings.Join(numbered("2001:db8::%d", 3000), ","),
			"server-alias": strings.Join(numbered("a%d.{host}", 1000), ","),
		}})
		n.Get("http://a1000.{host}/", basicAuthHeader("user-15000:open-sesame")).Want(200)
		n.Get("http://a999.{host}/").Want(401)
		n.Do(harness.Request{URL: "http://a1.{host}/", From: "2001:db8::3000"}).Want(403)
	},
	"size of an Ingress": func(_ *testing.T, n *harness.Tenant) {
		large := func(hosts int) harness.Ingress {
			return harness.Ingress{Hosts: numbered("h%d.{host}", hosts), Annotations: harness.Map{"configuration-snippet": `set $a "` + strings.Repeat("x", 60000) + `";`}}
		}
		n.Apply(large(600))
		n.Get("http://h1.{host}/").Want(503)
		n.AwaitStderr("{ns}/web", "600 host names", "more than 32m")
		n.Apply(large(3))
		n.Get("http://h1.{host}/").Want(200)
	},
	"size of a ConfigMap of headers": func(_ *testing.T, n *harness.Tenant) {
		n.Apply(authService, harness.ConfigMap{Name: "large", Data: harness.Map{"X-A": strings.Repeat("x", 64<<10)}},
			harness.Ingress{Annotations: withAuthURL(harness.Map{"auth-proxy-set-headers": "{ns}/large"})})
		n.Get("/").Want(503)
		n.AwaitStderr("{ns}/web", "auth-proxy-set-headers", "the limit is 65536")
	},
	"length of an annotation": func(_ *testing.T, n *harness.Tenant) {
		ranges := func(length int) harness.Map {
			return harness.Map{"allowlist-source-range": "10.0.0.0/8," + strings.Repeat(" ", length-len("10.0.0.0/8,"+harness.ClientIP)) + harness.ClientIP}
		}
		n.Apply(harness.Ingress{Annotations: ranges(64 << 10)}, variantIngress("long", ranges(64<<10+1)))
		n.Get("/").Want(200)
		n.Get("http://long.{host}/").Want(503)
		n.AwaitStderr("{ns}/long", "allowlist-source-range", "the limit is 65536")
	},
	"size of a certificate": func(t *testing.T, n *harness.Tenant) {
		for hosts, want := range map[int]string{2000: "large", 6000: "Kubernetes Ingress Controller Fake Certificate"} {
			names := append(numbered("name-%d.example.test", hosts), n.Host)
			secret := fmt.Sprint("site-", hosts)
			n.Apply(harness.Ingress{TLS: secret}, harness.Secret{Name: secret, Cert: harness.CA.Issue("large", names...)})
			if got := n.Do(secureRoot).Want(200).Certificate(); got != want {
				t.Errorf("with %d names in its Secret, the host presents %q", hosts, got)
			}
		}
		n.AwaitStderr("{ns}/site-6000", "more than 128 KiB")
	},
	"FastCGI parameters": func(_ *testing.T, n *harness.Tenant) {
		for count, status := range map[int]int{64: 200, 65: 503} {
			params := harness.ConfigMap{Name: fmt.Sprint("params-", count), Data: harness.Map{}}
			for _, name := range numbered("P%d", count) {
				params.Data[name] = "x"
			}
			n.Apply(params, harness.Service{Speaks: harness.FastCGI},
				harness.Ingress{Annotations: harness.Map{"backend-protocol": "FCGI", "fastcgi-params-configmap": params.Name}})
			n.Await(harness.Request{}, status)
		}
		n.AwaitStderr("{ns}/web", "more than 64 parameters")
	},
	"depth of a snippet": func(_ *testing.T, n *harness.Tenant) {
		n.Apply(harness.Ingress{Annotations: harness.Map{"server-snippet": strings.Repeat("location /a {", 17) + strings.Repeat("}", 17)}})
		n.Get("/").Want(503)
		n.AwaitStderr("{ns}/web", "server-snippet", "deeper than 16")
	},
	"attempts at a backend": func(t *testing.T, n *harness.Tenant) {
		n.Handle("app", harness.Reply{Status: 503}.ServeHTTP)
		n.Apply(harness.Ingress{Annotations: harness.Map{"proxy-next-upstream": "error timeout http_503", "proxy-next-upstream-tries": "500"}})
		if attempts := len(n.Get("/").Want(503).Hits); attempts != 100 {
			t.Errorf("one request made %d attempts", attempts)
		}
	},
	"cost of a password hash": func(_ *testing.T, n *harness.Tenant) {
		users := "ann:" + openSesameHash + "\nbob:$2y$16$" + strings.Repeat("a", 53) + "\ncat:$6$rounds=20001$salt$hash\n"
		n.Apply(harness.Secret{Name: "users", Data: harness.Map{"auth": users}}, harness.Ingress{Annotations: harness.Map{"auth-type": "basic", "auth-secret": "users"}})
		n.Get("/", basicAuthHeader("ann:open-sesame")).Want(200)
		n.Get("/", basicAuthHeader("bob:anything")).Want(401)
		n.AwaitStderr("{ns}/web", "bob", "a cost above 15")
		n.AwaitStderr("{ns}/web", "cat", "more than 20000 rounds")
	},
}

func TestPastALimitOnlyTheExcessIsRefused(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"}).Start()
	g.Apply(harness.Ingress{})
	for name, run := range limitCases {
		t.Run(name, func(t *testing.T) {
			run(t, g.NewTenant(t))
			bystander := g.NewTenant(t)
			bystander.Apply(harness.Ingress{})
			bystander.Get("/").WantPod("app-1")
		})
		g.Get("/").WantPod("app-1")
	}
}

func TestHostPastItsSizeLosesOnlyItsNewestIngresses(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Configure(harness.Map{"allow-safe-snippets": "true"}).Start()
	bystander := g.NewTenant(t)
	for i, path := range numbered("Prefix /%d app", 300) {
		g.Put(harness.Ingress{
			Name: fmt.Sprint("web-", i+1), Paths: []string{path}, Annotations: harness.Map{"configuration-snippet": `set $a "` + strings.Repeat("x", 60000) + `";`},
		})
		if i%60 == 59 { // on a busy machine, all 18 MB take longer than one wait allows
			g.Sync()
		}
	}
	g.Await(harness.Request{URL: "/300"}, 503)
	g.Get("/1").Want(200)
	g.AwaitStderr("{ns}/web-300", "more than 16m")
	bystander.Put(harness.Ingress{Annotations: harness.Map{"allowlist-source-range": "10.0.0.0/8"}})
	bystander.Await(harness.Request{}, 403)
}

// tuned is an Ingress on NAME.{host} that needs a profile, which is another for each number.
func tuned(name string, number int) harness.Ingress {
	return variantIngress(name, harness.Map{"proxy-next-upstream-tries": "0", "proxy-next-upstream-timeout": fmt.Sprint(number)})
}

func TestProfilesPastTheLimitWaitForRoom(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	var first []harness.Resource
	for i, name := range harness.Pods("tuned", 255) {
		first = append(first, tuned(name, i+1))
	}
	g.Put(append(first, harness.Ingress{}, tuned("last", 256))...)
	g.Start()
	load := g.Load(harness.Request{})

	g.NoReload(func() {
		g.Apply(tuned("excess", 257), tuned("alike", 1))
		g.AwaitStderr("{ns}/excess", "256 other combinations")
		g.Get("http://excess.{host}/").Want(503)
		for _, name := range []string{"tuned-1", "tuned-255", "last", "alike"} {
			g.Get("http://" + name + ".{host}/").WantPod("app-1")
		}
	})
	load.StopClean()

	g.Delete(tuned("last", 256))
	g.Await(harness.Request{URL: "http://excess.{host}/"}, 200)
}

func TestProfilesAtTheLimitServeTheSameIngressesWhateverHappens(t *testing.T) {
	t.Parallel()
	g := harness.New(t)
	late, names := g.NewTenant(t), harness.Pods("tuned", 257)
	for i, name := range names {
		g.Put(tuned(name, i+1))
	}
	check := func(served int) {
		t.Helper()
		g.Await(harness.Request{URL: "http://" + names[served] + ".{host}/"}, 503)
		for _, name := range names[:served] {
			g.Get("http://" + name + ".{host}/").Want(200)
		}
	}
	g.Start()
	check(256)
	workers := g.Workers()
	g.Configure(harness.Map{"proxy-buffer-size": "8k"}).AwaitReload(workers)
	g.Sync()
	check(256)

	late.Apply(tuned("late", 1000)) // a namespace that has none gets room from the one that has most
	late.Await(harness.Request{URL: "http://late.{host}/"}, 200)
	check(255)
	g.Stop()
	g.Start()
	check(255)
}
