package publish_test

import (
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var lastPools atomic.Int32

// newPools returns two ports for each pool.
func newPools() model.Pools {
	first := 10000 + 10*int(lastPools.Add(1))
	return model.Pools{First: first, Last: first + 9}
}

func firstOf(pools model.Pools, pool model.Pool) int {
	first, _ := pools.Range(pool)
	return first
}

// route sets a host that sends a prefix to a Service. Its certificate is in the Secret of this name, if any.
func (r *rig) route(pass *compile.Pass, host model.Host, prefix, service, secret string) {
	host.Name, host.Policies = r.Expand(host.Name), []*model.Policy{{}}
	if service != "" {
		host.Routes = []model.Route{to(service, model.Route{Prefix: prefix})}
	}
	var certificate *model.Certificate
	if secret != "" {
		pair, _ := pass.View(store.Key{}).KeyPair(value.Ref{Namespace: r.Namespace, Name: secret})
		certificate, host.Certificate = pair.Certificate, pair.Certificate.Name
	}
	r.serve(pass, &host, certificate)
}

func secrets(names string) (all []harness.Resource) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, harness.Secret{Name: name, Cert: harness.CA.Issue(name)})
	}
	return all
}

func (r *rig) wantClosed(request harness.Request) {
	r.t.Helper()
	if answer, err := r.Send(request); err == nil {
		r.t.Errorf("%+v got an answer: %v", request, answer)
	}
}

func ingressTo(service, host string, annotations harness.Map) harness.Ingress {
	return harness.Ingress{Name: service, Hosts: []string{host}, Paths: []string{"Prefix / " + service}, Annotations: annotations}
}

func TestSharedPortsGoToTheMostSpecificHost(t *testing.T) {
	t.Parallel()
	front := &scripted{}
	r := newRig(t, 100, harness.Map{}, front)
	front.next = func(pass *compile.Pass) {
		pass.SetPorts(true, model.Pools{})
		for name, service := range map[string]string{"both.{host}": "exact", "b.x.{host}": "exact", "*.x.{host}": "wild", "*.y.{host}": "wild", "_": "any"} {
			r.route(pass, model.Host{Name: "http " + name, Scope: "_"}, "/", service, "")
		}
		r.route(pass, model.Host{Name: "http *.vacant.{host}", Scope: "vacant", Vacant: true}, "", "", "")
		r.route(pass, model.Host{Name: "https *.{host}", Scope: "vacant", Vacant: true}, "", "", "own")
		r.route(pass, model.Host{Name: "https secure.{host}", Scope: "vacant"}, "/", "exact", "own")
	}
	r.apply(slices.Concat(services("exact wild any ing-exact ing-wild ing-alias"), secrets("own"), []harness.Resource{
		ingressTo("ing-exact", "both.{host}", nil), ingressTo("ing-wild", "*.x.{host}", nil),
		ingressTo("ing-alias", "alias.{host}", harness.Map{"server-alias": `~^alias\..*\.test$`}),
	})...)

	for name, pod := range map[string]string{
		"both": "ing-exact", "b.x": "exact", "a.x": "ing-wild", "alias.y": "wild", "alias.deep.y": "ing-alias", "very.deep.y": "wild",
		"other": "any", "secure": "any", "alias.vacant": "ing-alias", "a.vacant": "", strings.Repeat("a.", 500) + "y": "wild",
	} {
		if got := r.Get("http://" + name + ".{host}/").Pod(); got != pod {
			t.Errorf("%.30s reached %q, want %q", name, got, pod)
		}
	}
	r.Get("http://other.{host}/healthz").Want(200).WantPod("")
	r.Get("http://other.{host}/nginx_status").Want(403)
	r.Get("http://b.x.{host}/healthz").WantPod("exact")

	r.Get("https://secure.{host}/").WantPod("exact")
	if got := r.Get("https://other.{host}/").Want(404).Certificate(); got != "own" {
		t.Errorf("a vacant host showed the certificate %q", got)
	}
	if r.Get("https://both.{host}/").WantPod("ing-exact").Certificate() == "own" {
		t.Error("a vacant host gave its certificate to an Ingress")
	}
	r.Do(harness.Request{URL: "https://both.{host}/", SNI: "secure.{host}"}).WantPod("ing-exact")
	r.Do(harness.Request{URL: "https://secure.{host}/", SNI: "other.{host}"}).WantPod("exact")
	r.Do(harness.Request{URL: "https://secure.{host}/", SNI: harness.None}).WantPod("exact")
	r.Do(harness.Request{URL: "https://secure.{host}/", SNI: "both.{host}"}).Want(421)
	byStoredName := func(config *tls.Config) { config.ServerName = "https secure." + r.Host }
	if r.Do(harness.Request{URL: "https://{host}/", TLS: byStoredName}).Certificate() == "own" {
		t.Error("a client reached a certificate by the name that its host is stored under")
	}
	r.wantReloads()
}

func TestAListenerOwnsItsPort(t *testing.T) {
	t.Parallel()
	front, pools := &scripted{}, newPools()
	r := newRig(t, 100, harness.Map{"use-forwarded-headers": "true", "proxy-real-ip-cidr": "203.0.113.0/24"}, front)
	plain, secure, mixed := firstOf(pools, model.HTTPPool), firstOf(pools, model.HTTPSPool), firstOf(pools, model.TLSPool)
	front.next = func(pass *compile.Pass) {
		pass.SetPorts(false, pools)
		for _, port := range []int{plain, secure, mixed} {
			pass.SetListener(port, &model.Listener{Name: "side", Port: port, PublicPort: 8443, Source: model.Source{Kind: "Gateway", Name: "side"}})
		}
		r.route(pass, model.Host{Name: "side {host}", Scope: "exact"}, "/", "exact", "own")
		r.route(pass, model.Host{Name: "side *.{host}", Scope: "wild", Certificates: harness.Map{"*.x." + r.Host: r.Namespace + "/own"}}, "/", "wild", "other")
		r.route(pass, model.Host{Name: "side *.b.{host}", Scope: "wild", FallsThrough: true}, "/b/", "exact", "other")
		r.route(pass, model.Host{Name: "side a.b.{host}", Scope: "wild", FallsThrough: true}, "/a/", "first", "other")
		r.route(pass, model.Host{Name: "side alone.{host}", Scope: "alone", FallsThrough: true}, "/a/", "first", "other")
	}
	r.step(slices.Concat(services("first exact wild"), secrets("own other"), []harness.Resource{harness.Ingress{Hosts: []string{"{host}", "ingress.test"}}})...)
	if lagging, _ := r.Lagging(100); len(lagging.Sources) == 0 || !slices.Contains(lagging.Hosts, "side "+r.Host) {
		t.Errorf("before the ports are open, only this lags: %v", lagging)
	}
	r.apply()
	if lagging, known := r.Lagging(100); !known || len(lagging.Hosts)+len(lagging.Sources) > 0 {
		t.Errorf("this still lags: %v", lagging)
	}

	for port, scheme := range map[int]string{plain: "http", secure: "https", mixed: "https"} {
		get := func(url string) *harness.Response {
			return r.Do(harness.Request{URL: scheme + "://" + url, Port: port})
		}
		get("{host}/").WantPod("exact").WantSeen("exact", "X-Forwarded-Port", "8443").
			WantSeen("exact", "X-Real-IP", harness.ClientIP).WantSeen("exact", "X-Forwarded-Proto", scheme)
		get("a.b.{host}/a/").WantPod("first")
		get("a.b.{host}/b/").WantPod("exact")
		get("a.b.{host}/c/").WantPod("wild")
		get("alone.{host}/c/").Want(404)
		r.Do(harness.Request{URL: scheme + "://ingress.test/", SNI: "{host}", Port: port}).Want(404)
		for from, client := range map[string]string{"203.0.113.1": "198.51.100.7", "2001:db8::5": "2001:db8::5"} {
			r.Do(harness.Request{URL: scheme + "://{host}/", Port: port, From: from, Headers: []string{"X-Forwarded-For: 198.51.100.7"}}).
				WantSeen("exact", "X-Real-IP", client)
		}
		r.wantClosed(harness.Request{URL: scheme + "://{host}/", Port: port + 1})
		if scheme == "https" {
			r.wantClosed(harness.Request{URL: "https://ingress.test/", Port: port})
			r.Do(harness.Request{URL: "https://{host}/", SNI: "a.{host}", Port: port, H2: true}).Want(421)
			r.Do(harness.Request{URL: "https://a.b.{host}/a/", SNI: "a.{host}", Port: port, H2: true}).WantPod("first")
			if got := get("a.x.{host}/").Certificate() + " " + get("a.a.x.{host}/").Certificate(); got != "own other" {
				t.Errorf("the port %d showed the certificates %s", port, got)
			}
		}
	}
	r.Get("/").WantPod("app-1").WantSeen("app", "X-Forwarded-Port", fmt.Sprint(r.HTTPPort))

	front.next = func(pass *compile.Pass) { pass.SetPorts(false, model.Pools{}) }
	r.apply()
	r.wantClosed(harness.Request{Port: plain})
	r.wantReloads("port --gateway-ports", "port --gateway-ports")
}

func TestOldConnectionsDoNotReachAPortsNextListener(t *testing.T) {
	t.Parallel()
	front, pools := &scripted{}, newPools()
	r := newRig(t, 100, harness.Map{}, front)
	requests := []harness.Request{
		{Port: firstOf(pools, model.HTTPPool)},
		{URL: "https://{host}/", Port: firstOf(pools, model.HTTPSPool), H2: true},
		{URL: "https://{host}/", Port: firstOf(pools, model.TLSPool)},
	}
	give := func(name string, since int64) {
		front.next = func(pass *compile.Pass) {
			pass.SetPorts(false, pools)
			r.route(pass, model.Host{Name: name + " _", Scope: "_"}, "/", name, "")
			for _, request := range requests {
				pass.SetListener(request.Port, &model.Listener{Name: name, Port: request.Port, Since: since})
			}
		}
		r.apply(services(name)...)
	}
	give("old", time.Now().Unix()+3600) // as from a leader whose clock is ahead
	var conns []*harness.Conn
	for i, request := range requests {
		conns = append(conns, r.Connect(request))
		conns[i].Get(request.URL).WantPod("old")
	}
	since := time.Now().Unix() + 2
	harness.Eventually(t, func() error {
		if time.Now().Unix() < since {
			return fmt.Errorf("it is not yet %d", since)
		}
		return nil
	})
	give("new", since)
	for i, request := range requests {
		if answer, err := conns[i].Send(request); err == nil {
			t.Errorf("an old connection to the port %d got an answer: %v", request.Port, answer)
		}
		r.Do(request).WantPod("new")
	}
	r.wantReloads("port --gateway-ports")
}

func TestPoolsThatCannotOpenAreRefused(t *testing.T) {
	t.Parallel()
	front, pools := &scripted{}, newPools()
	r := newRig(t, 100, harness.Map{}, front)
	taken, err := net.ListenUDP("udp", &net.UDPAddr{Port: pools.Last})
	harness.Check(t, err)
	front.next = func(pass *compile.Pass) { pass.SetPorts(false, pools) }
	reason := r.apply().Refusals[model.Subject{Kind: model.PortSubject, Text: model.PoolsPort}]
	if !strings.Contains(reason, fmt.Sprint(pools.Last, "/udp")) || !publish.PortMayOpen(reason) {
		t.Errorf("the reason is %q", reason)
	}
	harness.Check(t, taken.Close())
	r.apply()
	r.wantReloads("port --gateway-ports")
}

// The reloads are spaced so far apart that only those of the burst happen.
func TestANameChangesHandsOnlyOnceItsNextHostIsThere(t *testing.T) {
	t.Parallel()
	front := &scripted{}
	r := newRig(t, 0.001, harness.Map{}, front)
	for seconds := 1; r.apply(ingressTo("spender", "spender.{host}", harness.Map{"proxy-next-upstream-timeout": fmt.Sprint(seconds)})).Retry == 0; seconds++ {
		if seconds > 11 {
			t.Fatal("the reloads are not spaced out")
		}
	}
	front.next = func(pass *compile.Pass) {
		pass.SetPorts(true, model.Pools{})
		r.route(pass, model.Host{Name: "http {host}", Scope: "_"}, "/", "route", "")
		r.route(pass, model.Host{Name: "https {host}", Scope: "_"}, "/", "route", "")
	}
	r.apply(services("route")...)
	front.next = func(pass *compile.Pass) {
		pass.SetPorts(false, model.Pools{})
		pass.SetHost("http "+r.Host, nil, nil)
		r.route(pass, model.Host{Name: "https {host}", Scope: "_", Vacant: true}, "", "", "")
	}
	r.apply(tuned(99, "app"))
	r.Get("http://{host}/").WantPod("route")
	r.Get("https://{host}/").WantPod("route")

	r.apply(harness.Ingress{})
	r.Get("http://{host}/").WantPod("app-1")
	r.Get("https://{host}/").WantPod("app-1")
}
