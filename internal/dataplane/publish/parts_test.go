package publish_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// many is enough routes for a host to be stored in parts.
const many = 600

func section(number int, service string, annotations harness.Map) harness.Ingress {
	return harness.Ingress{Name: fmt.Sprint("s", number), Paths: []string{fmt.Sprintf("Prefix /s%d %s", number, service)}, Annotations: annotations}
}

func (r *rig) applySections() {
	r.t.Helper()
	all := services("app other")
	for number := range many {
		all = append(all, section(number, "app", nil))
	}
	r.apply(all...)
}

func list[T any](r *rig, path string) (all []T) {
	r.t.Helper()
	_, body := r.Control(http.MethodGet, "/configuration/"+path, "")
	harness.Check(r.t, json.Unmarshal([]byte(body), &all))
	return all
}

func (r *rig) parts() []struct{ Name string } { return list[struct{ Name string }](r, "parts") }

// wantListedAsCompiled compares what the control endpoint says of the test's host with the compiler's last version of it.
func (r *rig) wantListedAsCompiled() {
	r.t.Helper()
	text, err := json.Marshal(r.compiled)
	harness.Check(r.t, err)
	decoded := func(text json.RawMessage) (host map[string]any) {
		harness.Check(r.t, json.Unmarshal(text, &host))
		return host
	}
	if diff := cmp.Diff(decoded(text), decoded(list[json.RawMessage](r, "hosts?name="+r.Host)[0])); diff != "" {
		r.t.Fatalf("(-compiled +listed):\n%s", diff)
	}
}

func TestAChangeToALargeHostSendsOnlyItsParts(t *testing.T) {
	t.Parallel()
	r := newRig(t, 100, harness.Map{})
	r.applySections()
	random, denied := rand.New(rand.NewPCG(1, 2)), harness.Map{"denylist-source-range": harness.ClientIP}
	for round := range 9 {
		before, number := r.parts(), random.IntN(2*many)
		path := fmt.Sprint("/s", number)
		if round%3 == 0 {
			r.apply(section(number, "app", denied))
			r.Get(path).Want(403)
		} else {
			r.apply(section(number, "other", nil))
			r.Get(path).WantPod("other")
		}
		r.Get("/s1/page").WantPod("app")
		sent := slices.DeleteFunc(r.parts(), func(part struct{ Name string }) bool { return slices.Contains(before, part) })
		if len(sent) == 0 || len(sent) > 4 {
			t.Errorf("the change to %s replaced %d of %d parts", path, len(sent), len(before))
		}
	}
	r.wantListedAsCompiled()

	r.apply(section(0, "other", harness.Map{"use-regex": "true"})) // which makes every path a regex
	r.Get("/S1x").WantPod("app")
	r.Get("/s0").WantPod("other")
	r.wantListedAsCompiled()
	r.wantReloads()
}

func TestALargeHostThatWaitsForAReloadKeepsItsParts(t *testing.T) {
	t.Parallel()
	r := newRig(t, 100, harness.Map{})
	r.applySections()
	r.apply(section(1, "other", nil))
	r.step(section(1, "app", harness.Map{"proxy-next-upstream-timeout": "7"}))
	r.Get("/s1").WantPod("other") // the first request for the host, so the worker needs every part
	r.apply()
	harness.Eventually(t, func() error {
		if pod := r.Get("/s1").Pod(); pod != "app" {
			return fmt.Errorf("the answer is from %q", pod)
		}
		return nil
	})
	if backends := r.Backends(); len(backends) != 1 {
		t.Errorf("NGINX has the backends %v", backends)
	}
}

func TestPartsKeepTheirRoutesPoliciesAndGoWithTheirHost(t *testing.T) {
	t.Parallel()
	front := &scripted{}
	r := newRig(t, 100, harness.Map{}, front)
	// Each further policy at the start moves the numbers of the others.
	serve := func(routes, unused int) {
		host := &model.Host{Name: r.Host}
		for range unused + 1 {
			host.Policies = append(host.Policies, &model.Policy{})
		}
		host.Policies = append(host.Policies, &model.Policy{Closed: 403})
		open, closed := unused+1, unused+2
		for i := range routes {
			prefix := fmt.Sprintf("/s%d/", i)
			host.Routes = append(host.Routes, model.Route{
				Prefix: prefix, Policy: open, When: header("X-Team", "red"), Backends: []model.WeightedBackend{{Service: "app", Policy: closed}},
			}, model.Route{
				Prefix: prefix, Policy: open, Backends: []model.WeightedBackend{{Service: "app"}}, Nested: []model.Route{{Exact: prefix + "in", Policy: closed}},
			})
		}
		front.next = func(pass *compile.Pass) { r.serve(pass, host, nil) }
		r.apply(services("app")...)
		r.Get("/s1/").WantPod("app")
		r.Get("/s1/", "X-Team: red").Want(403)
		r.Get("/s1/in").Want(403)
		r.wantListedAsCompiled()
	}
	serve(100, 0)
	serve(101, 2)
	serve(2, 0)
	if parts := r.parts(); len(parts) > 0 {
		t.Errorf("NGINX still has %v", parts)
	}
}
