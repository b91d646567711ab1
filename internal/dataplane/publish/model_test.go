package publish_test

import (
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// These tests serve the parts of the model that no Ingress can ask for, through a second front end.

// scripted is a front end that does once what its test has set.
type scripted struct{ next func(*compile.Pass) }

func (*scripted) Configure(*compile.Pass) []*model.Profile                            { return nil }
func (*scripted) Preview(store.Object, func(store.Key) *compile.View) *compile.Result { return nil }
func (*scripted) Search(string, func(string) bool) bool                               { return false }

func (*scripted) CompileHosts(*compile.Pass)                    {}
func (*scripted) Explain(*compile.Inquiry)                      {}
func (*scripted) Oldest(*compile.View, string) *store.Annotated { return nil }

func (s *scripted) Compile(pass *compile.Pass, _ []store.Key) {
	if next := s.next; next != nil {
		s.next = nil
		next(pass)
	}
}

// serve sets a host. Its routes name backends by their Services, and all its policies get the bare profile.
func (r *rig) serve(pass *compile.Pass, host *model.Host, certificate *model.Certificate) {
	record := &compile.HostRecord{Certificate: certificate}
	for _, route := range host.Routes {
		for i, backend := range route.Backends {
			if backend.Service != "" {
				key := compile.BackendRef{Namespace: r.Namespace, Service: backend.Service, Port: "80"}.Key()
				route.Backends[i].Name, record.Backends = key.Name, append(record.Backends, key)
			}
		}
	}
	for _, p := range host.Policies {
		p.Source, p.Profile = model.Source{Kind: "Script", Namespace: r.Namespace, Name: "web"}, policy.BareProfile.ID
	}
	host.Profiles = []*model.Profile{policy.BareProfile}
	pass.SetHost(host.Name, host, record)
}

func services(names string) (all []harness.Resource) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, harness.Service{Name: name, Pods: []string{name}})
	}
	return all
}

func to(service string, route model.Route) model.Route {
	route.Policy, route.Backends = 1, []model.WeightedBackend{{Service: service}}
	return route
}

func header(name, value string) *model.Conditions {
	return &model.Conditions{Headers: []model.ValueMatch{{Name: name, Value: value}}}
}

func TestAFailedMatchGoesOnToTheNext(t *testing.T) {
	t.Parallel()
	front := &scripted{}
	r := newRig(t, 100, harness.Map{}, front)
	front.next = func(pass *compile.Pass) {
		r.serve(pass, &model.Host{Name: r.Host, Policies: []*model.Policy{{}}, Routes: []model.Route{
			to("exact", model.Route{Exact: "/a/b", When: &model.Conditions{Method: "POST"}}),
			to("both", model.Route{Exact: "/a/b", Prefix: "/a/b/", When: &model.Conditions{
				Headers: []model.ValueMatch{{Name: "X-Team", Value: "red"}}, Query: []model.ValueMatch{{Name: "v", Regex: `^\d+$`}},
			}}),
			to("header", model.Route{Exact: "/a/b", Prefix: "/a/b/", When: header("X-Team", "red")}),
			to("joined", model.Route{Prefix: "/a/b/", When: header("X-Team", "red,blue")}),
			to("regex", model.Route{Regex: &model.Regex{Pattern: `\.png$`}, When: &model.Conditions{Query: []model.ValueMatch{{Name: "raw"}}}}),
			to("underscore", model.Route{Prefix: "/a/", When: header("X_Team", "green")}),
			to("shorter", model.Route{Prefix: "/a/"}),
			to("hidden", model.Route{Prefix: "/a/", When: header("X-Team", "green")}),
			to("slow", model.Route{Prefix: "/slow/", When: &model.Conditions{Headers: []model.ValueMatch{{Name: "X-Text", Regex: `^(a+)+$`}}}}),
			to("root", model.Route{Prefix: "/", When: &model.Conditions{Method: "GET"}}),
		}}, nil)
	}
	r.apply(services("exact both header joined regex underscore shorter hidden slow root")...)

	for _, c := range []struct{ method, path, headers, pod string }{
		{"POST", "/a/b", "X-Team: red", "exact"},
		{"GET", "/a/b?v=12", "x-team: red", "both"},
		{"GET", "/a/b/c?v=%31&v=x", "X-Team: red", "both"},
		{"GET", "/a/b?v=x&v=1", "X-Team: red", "header"},
		{"GET", "/a/b/c", "X-Team: red", "header"},
		{"GET", "/a/b/c", "X-Team: red;X-Team: blue", "joined"},
		{"GET", "/a/b/c", "X-Team: RED", "shorter"},
		{"GET", "/a/b", "X-Team: green", "shorter"},
		{"GET", "/a/b/c.png?raw", "X-Team: red", "regex"},
		{"GET", "/a/b/c.png", "X-Team: red", "header"},
		{"GET", "/slow/", "X-Text: aaa", "slow"},
		{"GET", "/slow/", "X-Text: b", "root"},
	} {
		request := harness.Request{Method: c.method, URL: "http://{host}" + c.path, Headers: strings.Split(c.headers, ";")}
		if got := r.Do(request).Pod(); got != c.pod {
			t.Errorf("%s %s with %s reached %q, want %s", c.method, c.path, c.headers, got, c.pod)
		}
	}
	r.Do(harness.Request{Method: "DELETE", URL: "http://{host}/other"}).Want(404)
	// A regex that gives up may have been meant to match, so the request must not reach another route.
	r.Get("http://{host}/slow/", "X-Text: "+strings.Repeat("a", 60)+"!").Want(503)
	r.wantReloads()
}

func TestWeightedBackendsHaveTheirOwnPolicies(t *testing.T) {
	t.Parallel()
	front := &scripted{}
	r := newRig(t, 100, harness.Map{}, front)
	front.next = func(pass *compile.Pass) {
		secure := &model.Policy{
			Upstream: model.Upstream{Scheme: "https"},
			Request:  &model.Request{Headers: []model.Header{{Name: "X-Way", Value: model.Literal("secure")}}},
		}
		r.serve(pass, &model.Host{Name: r.Host, Policies: []*model.Policy{{}, secure, {Closed: 500}}, Routes: []model.Route{{
			Prefix: "/", Policy: 1,
			Backends: []model.WeightedBackend{{Service: "idle"}, {Service: "plain", Weight: 6}, {Service: "secure", Weight: 3, Policy: 2}, {Weight: 1, Policy: 3}},
		}}}, nil)
	}
	r.apply(append(services("idle plain"), harness.Service{Name: "secure", Pods: []string{"secure"}, Speaks: harness.TLS})...)

	counts := map[string]int{}
	for range 100 {
		switch answer := r.Get("http://{host}/"); answer.Pod() {
		case "":
			answer.Want(500)
			counts["invalid"]++
		case "secure":
			answer.WantSeen("secure", "X-Way", "secure")
			counts["secure"]++
		default:
			answer.WantPod("plain").WantSeen("plain", "X-Way", "")
			counts["plain"]++
		}
	}
	for name, want := range map[string]int{"plain": 60, "secure": 30, "invalid": 10} {
		if counts[name] < want-3 || counts[name] > want+3 {
			t.Errorf("%s got %d of 100 requests, want about %d", name, counts[name], want)
		}
	}
	r.wantReloads()
}
