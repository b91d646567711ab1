package e2e

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// restartWatcher replaces the watcher's container, and waits until the new one is in step.
func restartWatcher(g *harness.Genkan, meanwhile func()) {
	g.KillWatcher()
	meanwhile()
	g.LaunchWatcher()
	g.Sync()
}

func withRawSnippets(more harness.Map) harness.Map {
	all := maps.Clone(rawSnippets)
	maps.Copy(all, more)
	return all
}

func TestRestartedWatcherKeepsTheLastGoodSettings(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.NewInCluster(t)).Configure(harness.Map{"block-cidrs": "198.51.100.0/24", "log-format-upstream": "good $uri"})
	g.Put(harness.Ingress{})
	g.Start()
	g.Configure(harness.Map{"block-cidrs": "the-office", "log-format-upstream": "bad $no_such_variable"})
	awaitEvent(t, "ConfigMap", harness.Home, g.Class, "no_such_variable", "last good value")
	g.Sync()

	attempts, load := reloadAttempts(g), g.Load(harness.Request{})
	wantGuarded := func(path string) {
		t.Helper()
		wantHealthy(t, g)
		g.Do(harness.Request{From: "198.51.100.7"}).Want(403)
		g.Get(path).Want(200)
		g.AwaitStdout("good " + path)
	}
	g.NoReload(func() {
		restartWatcher(g, func() {})
		wantGuarded("/bad-values")
		restartWatcher(g, func() {
			g.Remove(harness.Object{Object: &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: harness.Home, Name: g.Class}}})
		})
		wantGuarded("/deleted")
		restartWatcher(g, func() {})
		wantGuarded("/still-deleted")
	})
	load.StopClean()
	if now := reloadAttempts(g); now != attempts {
		t.Errorf("NGINX was asked to reload %d more times", now-attempts)
	}

	restartWatcher(g, func() { g.Configure(harness.Map{"log-format-upstream": "mended $uri"}) })
	harness.Eventually(t, func() error {
		if g.Do(harness.Request{From: "198.51.100.7"}); !strings.Contains(g.Stdout(), "mended /") {
			return errors.New("the mended ConfigMap is not in force")
		}
		return nil
	})
}

func TestRestartedWatcherKeepsRefusals(t *testing.T) {
	t.Parallel()
	g, port := inTwo(harness.New(t)).Configure(rawSnippets), harness.FreePort()
	taken, err := net.Listen("tcp", fmt.Sprint(":", port))
	harness.Check(t, err)
	defer taken.Close()
	g.Put(harness.Ingress{}, tcpPods("db-1"), harness.ConfigMap{Name: "tcp", Data: harness.Map{fmt.Sprint(port): "{ns}/db:80"}},
		harness.Ingress{Name: "raw", Paths: []string{"Prefix /raw app"}, Annotations: harness.Map{"configuration-snippet": "limit_req zone=later;"}},
		harness.Ingress{Name: "regex", Hosts: []string{"regex.{host}"}, Paths: []string{"ImplementationSpecific /(a app"}, Annotations: harness.Map{"use-regex": "true"}})
	g.Start("--tcp-services-configmap={ns}/tcp")
	g.Get("/raw").Want(503)
	closed := g.Get("http://regex.{host}/a").StatusCode

	g.NoReload(func() { restartWatcher(g, func() {}) })
	g.Get("/raw").Want(503)
	g.Get("http://regex.{host}/a").Want(closed)
	if count := reloadAttempts(g); count > 0 {
		t.Errorf("NGINX was asked to reload %d times", count)
	}

	// What mends a refusal counts even if no watcher has seen it happen.
	restartWatcher(g, func() {
		g.Configure(withRawSnippets(harness.Map{"http-snippet": "limit_req_zone $binary_remote_addr zone=later:1m rate=1000r/s;"}))
	})
	g.Await(harness.Request{URL: "/raw"}, 200)
}

func TestRestartedWatcherKeepsCertificatesAndStaples(t *testing.T) {
	t.Parallel()
	g, ca := inTwo(harness.NewInCluster(t)).Configure(harness.Map{"enable-ocsp": "true", "allow-local-addresses": "true"}), newAuthority(t)
	g.Put(slices.Concat(ca.site(g.Tenant, "good", true), ca.site(g.Tenant, "early", true), ca.site(g.Tenant, "late", true))...)
	g.Start()
	sites := []string{"good", "early", "late"}
	for _, site := range sites {
		g.AwaitThat(siteRequest(site), isStapled)
	}
	generated := func() string { return g.Get("https://unknown.{host}/").TLS.PeerCertificates[0].SerialNumber.String() }
	serial := generated()
	ca.down.Store(true)
	breakSecret := func(name string) {
		g.Put(harness.Secret{Name: name, Data: harness.Map{"tls.crt": "none", "tls.key": "none"}})
	}
	breakSecret("early")
	g.AwaitStderr("{ns}/early", "last good certificate stays")

	for _, meanwhile := range []func(){func() { breakSecret("late") }, func() {}} {
		restartWatcher(g, meanwhile)
		for _, site := range sites {
			if answer := g.Do(siteRequest(site)).Want(200); answer.Certificate() != site || !isStapled(answer) {
				t.Errorf("%s has the certificate %q, stapled: %t", site, answer.Certificate(), isStapled(answer))
			}
		}
	}
	if generated() != serial {
		t.Error("the generated default certificate has changed")
	}
	if journal, err := os.ReadFile(g.WatcherSocket + ".journal"); err != nil || strings.Contains(string(journal), "PRIVATE KEY") {
		t.Errorf("the journal is unreadable or holds a key (%v)", err)
	}
}

func TestNGINXComesBackWithoutAWatcher(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.New(t))
	g.Put(harness.Ingress{})
	g.Start()
	g.KillWatcher()
	killMaster(t, g)
	g.Get("/").WantPod("app-1")
}

// The refusals do not fit into one report.
func TestManyRefusalsReachTheWatcher(t *testing.T) {
	t.Parallel()
	g := inTwo(harness.New(t))
	for i := range 40 {
		g.Put(harness.Ingress{
			Name: fmt.Sprint("bad-", i), Hosts: []string{fmt.Sprintf("bad-%d.{host}", i)}, Annotations: harness.Map{"use-regex": "true"},
			Paths: []string{fmt.Sprintf("ImplementationSpecific /(%d%s app", i, strings.Repeat("a", 4000))},
		})
	}
	g.Put(harness.Ingress{})
	g.Start("--enable-metrics").Get("/").Want(200)
	awaitMetrics(t, g, g.Tenant, totals{"genkan_ingresses_refused": 40})
}

func TestNewTemplateMendsARefusalInOneReload(t *testing.T) {
	t.Parallel()
	g, template := inTwo(harness.New(t)).Configure(rawSnippets), newOwnTemplate(t)
	template.write("")
	g.Put(harness.Ingress{Annotations: harness.Map{"configuration-snippet": "limit_req zone=later;"}})
	g.Start("--template=" + template.path).Get("/").Want(503)
	template.write("limit_req_zone $binary_remote_addr zone=later:1m rate=1000r/s;")
	g.Await(harness.Request{}, 200)
	if count := reloadAttempts(g); count != 1 {
		t.Errorf("NGINX was asked to reload %d times", count)
	}
}

// The watcher ignores the refusal of such a key, so the two must not go round in circles.
func TestRoutesChangeWhileATemplateBreaksOnAKeyThatCannotFallBack(t *testing.T) {
	t.Parallel()
	g, template := inTwo(harness.New(t)), newOwnTemplate(t)
	template.write("{{ if .Config.StrictPaths }}no_such_directive on;{{ end }}")
	g.Put(harness.Ingress{})
	g.Start("--template=" + template.path)
	g.Configure(harness.Map{"strict-paths": "true"})
	g.AwaitStderr("NGINX keeps refusing its configuration", "strict-paths")
	g.Put(harness.Ingress{Paths: []string{"Prefix / next"}})
	g.AwaitThat(harness.Request{}, func(r *harness.Response) bool { return r.Pod() == "next-1" })
	wantHealthy(t, g)
}
