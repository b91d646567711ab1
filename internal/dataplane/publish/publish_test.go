package publish_test

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// rig is a compiler and a Publisher with a real NGINX. Its test takes the place of the controller's loop.
type rig struct {
	*publish.Publisher
	*harness.Genkan

	t        *testing.T
	store    *store.Store
	compiler *compile.Compiler
	// reloads lists those that have worked, as "CAUSE OBJECT".
	reloads []string
	// compiled is the last version of the test's own host.
	compiled *model.Host
}

func newRig(t *testing.T, reloadsPerSecond float64, config harness.Map, frontEnds ...compile.FrontEnd) *rig {
	t.Helper()
	r := &rig{Genkan: harness.New(t), t: t, store: store.New()}
	scope := settings.DefaultOptions().Scope
	scope.ConfigMap = value.Ref{Namespace: r.Namespace, Name: "settings"}
	targets, err := agent.New().ListenForTargets(t.Context())
	harness.Check(t, err)
	n, err := nginx.New(t.Context(), nginx.Options{
		Binary: os.Getenv("GENKAN_NGINX"), RuntimeDir: r.RuntimeDir, HTTPPort: r.HTTPPort, HTTPSPort: r.HTTPSPort,
		StreamResolver: targets.Address(), Stderr: t.Output(),
	})
	harness.Check(t, err)
	t.Cleanup(n.Close)
	template, err := nginx.ParseTemplate("", "")
	harness.Check(t, err)
	r.compiler = compile.New(r.store, compile.Options{Scope: scope, Folder: true, NoClasses: true}, append(frontEnds, ingress.New())...)
	r.Publisher = publish.New(n, targets, template, publish.Options{
		Scope: scope, ReloadsPerSecond: reloadsPerSecond,
		OnLoad: func(reload publish.Reload, _ *nginx.Conf, err error) {
			if err == nil && reload.Cause != publish.Start {
				r.reloads = append(r.reloads, fmt.Sprint(reload.Cause, " ", reload.Object))
			}
		},
	})
	config["worker-processes"], config["disable-access-log"] = "1", "true"
	r.apply(harness.ConfigMap{Name: "settings", Data: config})
	return r
}

// step applies once, and so may leave a reload under way.
func (r *rig) step(resources ...harness.Resource) publish.Outcome {
	r.t.Helper()
	for _, object := range r.Build(resources...) {
		r.store.Put(store.Convert(object))
	}
	delta := r.compiler.Update(r.store.TakeChanges())
	r.compiled = cmp.Or(delta.Hosts[r.Host], r.compiled)
	r.Absorb(&delta.Delta, delta.Config)
	outcome, err := r.Apply(r.t.Context())
	harness.Check(r.t, err)
	return outcome
}

func (r *rig) apply(resources ...harness.Resource) publish.Outcome {
	r.t.Helper()
	outcome := r.step(resources...)
	for r.Reloaded() != nil {
		<-r.Reloaded()
		outcome = r.step()
	}
	return outcome
}

func (r *rig) wantReloads(want ...string) {
	r.t.Helper()
	if got := strings.Join(r.reloads, ", "); got != r.Expand(strings.Join(want, ", ")) {
		r.t.Errorf("the reloads were %q, want %q", r.reloads, want)
	}
}

func (r *rig) hasWeb() bool {
	lagging, known := r.Lagging(100)
	return known && !slices.Contains(lagging.Hosts, r.Host)
}

func tuned(seconds int, service string) harness.Ingress {
	return harness.Ingress{Paths: []string{"Prefix / " + service}, Annotations: harness.Map{"proxy-next-upstream-timeout": fmt.Sprint(seconds)}}
}

func TestOnlyWhatChangesNGINXConfReloads(t *testing.T) {
	t.Parallel()
	r := newRig(t, 100, harness.Map{})
	r.apply(harness.Ingress{TLS: "site"}, harness.Service{Pods: []string{"first"}})
	r.apply(harness.Service{Pods: []string{"second"}})
	r.Get("https://{host}/").WantPod("second")
	r.wantReloads()

	r.step(tuned(7, "next"))
	if r.hasWeb() {
		t.Error("NGINX is said to have a host whose reload is under way")
	}
	r.apply()
	if !r.hasWeb() {
		t.Error("NGINX is said to lack the host")
	}
	r.Get("/").WantPod("next-1")
	r.apply(harness.ConfigMap{Name: "settings", Data: harness.Map{"use-gzip": "true"}})
	r.wantReloads("profile Ingress {ns}/web", "configmap ConfigMap {ns}/settings")
}

func TestNewHostDoesNotOvertakeAReload(t *testing.T) {
	t.Parallel()
	r := newRig(t, 100, harness.Map{})
	r.step(tuned(7, "app"), harness.Ingress{Name: "later", Hosts: []string{"later.{host}"}})
	r.Get("http://later.{host}/").Want(404)
	r.apply()
	r.Get("/").Want(200)
	r.Get("http://later.{host}/").Want(200)
}

func TestHostThatWaitsForAReloadKeepsWhatItNames(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0.001, harness.Map{})
	last := 0
	for ; r.apply(tuned(last+1, fmt.Sprint("app", last+1))).Retry == 0; last++ {
		if last > 10 {
			t.Fatal("the reloads are not spaced out")
		}
	}
	if r.hasWeb() {
		t.Error("NGINX is said to have a host that waits")
	}
	r.apply(harness.Ingress{Name: "other", Hosts: []string{"other.{host}"}})
	r.Get("http://other.{host}/").WantPod("app-1")
	r.Get("/").WantPod(fmt.Sprint("app", last, "-1"))
}

func TestRefusalNamesOnlyWhatNGINXRefuses(t *testing.T) {
	t.Parallel()
	r := newRig(t, 100, harness.Map{"allow-snippet-annotations": "true", "annotations-risk-level": "Critical"})
	raw := func(name, snippet string) harness.Ingress {
		return harness.Ingress{Name: name, Hosts: []string{name + ".{host}"}, Annotations: harness.Map{"configuration-snippet": snippet}}
	}
	outcome := r.apply(raw("a", "chunked_transfer_encoding on;"), raw("b", "chunked_transfer_encoding maybe;"), raw("c", "chunked_transfer_encoding off;"))
	if len(outcome.Refusals) != 1 {
		t.Fatalf("the refusals are %v", outcome.Refusals)
	}
	r.compiler.Refuse(outcome.Refusals)
	r.apply()
	for name, want := range map[string]int{"a": 200, "b": 503, "c": 200} {
		r.Get("http://" + name + ".{host}/").Want(want)
	}
}

func TestDictGrowsAndLosesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t, 100, harness.Map{"lua-shared-dicts": "configuration_data: 256k"})
	r.apply(harness.Ingress{})
	r.apply(harness.Service{Name: "large", Pods: harness.Pods("large", 5000)}, harness.Ingress{Name: "large", Paths: []string{"Prefix /large large"}})
	r.Get("/").WantPod("app-1")
	r.Get("/large").Want(200)
	if len(r.reloads) == 0 || slices.ContainsFunc(r.reloads, func(reload string) bool { return !strings.HasPrefix(reload, "dict backend "+r.Namespace) }) {
		t.Errorf("the reloads were %q", r.reloads)
	}
}

func TestSharedValueIsKeptOnceAndGoesWithItsLastHost(t *testing.T) {
	t.Parallel()
	r := newRig(t, 100, harness.Map{})
	denying := func(name, ranges string) harness.Ingress {
		return harness.Ingress{Name: name, Hosts: []string{name + ".{host}"}, Annotations: harness.Map{"denylist-source-range": ranges}}
	}
	long := harness.ClientIP
	for i := range 100 {
		long += fmt.Sprint(",10.0.0.", i)
	}
	wantKept := func(want int) {
		t.Helper()
		if _, body := r.Control(http.MethodGet, "/configuration/values", ""); strings.Count(body, `"name"`) != want {
			t.Errorf("want %d values in %.200s", want, body)
		}
	}
	r.apply(denying("a", long), denying("b", long))
	wantKept(1)
	r.apply(denying("a", "10.0.0.1"))
	r.Get("http://b.{host}/").Want(403)
	r.apply(denying("b", "10.0.0.1"))
	wantKept(0)
}
