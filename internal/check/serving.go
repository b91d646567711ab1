package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Serving is what one controller would serve, with what the input cannot say about it.
type Serving struct {
	Model *compile.Delta
	// Before is the model of the first input alone, if a later one replaces a part of it.
	Before *compile.Delta
	// Others holds the models of the input's other controllers.
	Others []*compile.Delta
	// Services holds those of the input, and no stand-in.
	Services map[store.Key]*store.Service
	// Whole says that what the input lacks does not exist.
	Whole bool
	// ListsPods says that the input has EndpointSlices, and HasSettings that it or the options have the controller's.
	ListsPods, HasSettings bool
	// Closed holds why objects are closed.
	Closed map[model.Source]diagnostic.Diagnostic
	// ClosedHosts holds, by the names of hosts, the same for one of their objects.
	ClosedHosts map[string]diagnostic.Diagnostic
	// Faults holds what kept objects from being read.
	Faults      []diagnostic.Diagnostic
	Assumptions []string
}

// Serve lays each input over those before it, and compiles them. Only the first may be a cluster.
// whole says that files hold every object. Otherwise, those that they name and lack are taken to exist.
func Serve(ctx context.Context, inputs []*Input, options Options, whole bool) (*Serving, error) {
	in, s := inputs[0], &Serving{Services: map[store.Key]*store.Service{}}
	options.Trusted = in.fromFiles()
	replaces := false
	for _, files := range inputs[1:] {
		both, replacesSome, converted := in.overlay(files)
		if in, replaces = both, replaces || replacesSome; len(converted) > 0 {
			s.assume("Routes name the hosts of these Ingresses, whose rules for those hosts are taken to be deleted: %s.", some(converted))
		}
	}
	seesCluster := !in.fromFiles() && in.namespace == "" && len(in.gaps) == 0 && in.unseen[store.KindService] == ""
	s.Whole, s.Faults, s.ListsPods = whole || seesCluster, in.faults, in.ListsPods()
	if whole && in.fromFiles() {
		s.assume("The files are taken to hold every object.")
	}
	if replaces {
		if before, err := inputs[0].Compile(ctx, options); err == nil { // the options may name what only a later input has
			s.Before = before.busiest(inputs[0]).model
		}
	}
	for key, object := range in.objects {
		if service, is := object.(*store.Service); is {
			s.Services[key] = service
		}
	}
	result, err := s.compile(ctx, in, options, inputs[len(inputs)-1])
	if err != nil {
		return nil, err
	}
	s.choose(result, result.busiest(inputs[len(inputs)-1]))
	return s, nil
}

// IsEmpty reports whether the input has nothing that Genkan reads.
func (in *Input) IsEmpty() bool { return len(in.objects)+len(in.controllers)+len(in.faults) == 0 }

// ListsPods reports whether the input has EndpointSlices.
func (in *Input) ListsPods() bool { return in.has(store.KindSlice) }

func (s *Serving) assume(format string, args ...any) {
	s.Assumptions = append(s.Assumptions, fmt.Sprintf(format, args...))
}

// compile makes up the Secrets and ConfigMaps for lack of which Ingresses would be closed, unless they are known not to exist.
func (s *Serving) compile(ctx context.Context, in *Input, options Options, last *Input) (*Result, error) {
	if in.fromFiles() && !s.Whole {
		for _, kind := range []store.Kind{store.KindService, store.KindSecret, store.KindConfigMap} {
			in.unseen[kind] = "The files need not have every " + string(kind)
		}
		s.leaveOutDetached(in)
	}
	for made := []string{}; ; {
		result, err := in.Compile(ctx, options)
		if err != nil {
			return nil, err
		}
		count := len(made)
		for _, d := range result.busiest(last).compiler.AllDiagnostics() {
			if key := d.Absent; d.Closes && in.unseen[key.Kind] != "" && in.objects[key] == nil && standIns[key.Kind] != nil {
				in.objects[key], made = standIns[key.Kind](key), append(made, key.String())
			}
		}
		if len(made) > count {
			continue
		} else if count > 0 {
			s.assume("These are not in the input, and are taken to exist: %s.", some(slices.Sorted(slices.Values(made))))
		}
		return result, nil
	}
}

var standIns = map[store.Kind]func(store.Key) *store.Data{store.KindSecret: standInData, store.KindConfigMap: emptyData}

// leaveOutDetached drops the routes of an input with no Gateway, as nothing says which listeners they have.
func (s *Serving) leaveOutDetached(in *Input) {
	var names []string
	for key, object := range in.objects {
		if route, is := object.(*store.Route); is && in.unseen[store.KindGateway] != "" {
			names = append(names, key.String())
			delete(in.objects, key)
			for _, ref := range backendsOf(route) { // or they would seem to have lost their last route
				delete(s.Services, store.Key{Kind: store.KindService, Namespace: key.Namespace, Name: string(ref.Name)})
			}
		}
	}
	if len(names) > 0 {
		s.assume("The input has no Gateway, so these are left out; add it with another -f: %s.", some(slices.Sorted(slices.Values(names))))
	}
}

// busiest returns the controller that serves most objects of an input, and then most of all.
func (r *Result) busiest(in *Input) *run {
	count := func(run *run, in *Input) int {
		return len(slices.DeleteFunc(run.routers(), func(key store.Key) bool { return in.objects[key] == nil }))
	}
	return slices.MaxFunc(r.runs, func(a, b *run) int {
		return cmp.Or(count(a, in)-count(b, in), count(a, r.Input)-count(b, r.Input))
	})
}

// routers lists the Ingresses and routes that the controller serves.
func (run *run) routers() []store.Key {
	return slices.DeleteFunc(run.compiler.Served(), func(key store.Key) bool {
		return key.Kind != store.KindIngress && key.Kind != store.KindHTTPRoute && key.Kind != store.KindGRPCRoute
	})
}

func (s *Serving) choose(r *Result, chosen *run) {
	s.Model = chosen.model
	s.Model.Global.Settings.Listeners = listenersOf(s.Model)
	s.noteClosings(chosen.compiler)
	for _, other := range r.runs {
		if slices.ContainsFunc(other.routers(), func(key store.Key) bool { return !chosen.compiler.Serves(key) }) {
			s.Others = append(s.Others, other.model)
		}
	}
	if len(s.Others) > 0 {
		s.assume("The input has several controllers. The log is taken to be that of the class %q; choose another with --ingress-class.", chosen.IngressClass)
	}
	s.assumeOf(r, chosen)
}

func (s *Serving) noteClosings(compiler *compile.Compiler) {
	s.Closed, s.ClosedHosts = map[model.Source]diagnostic.Diagnostic{}, map[string]diagnostic.Diagnostic{}
	for _, d := range slices.Backward(slices.SortedStableFunc(slices.Values(compiler.AllDiagnostics()), byPlace)) {
		if !d.Closes || !compiler.Serves(d.Object) {
			continue
		}
		s.Closed[d.Object.Source()] = d
		for _, host := range compiler.Result(d.Object).Hosts {
			s.ClosedHosts[host] = d
		}
	}
}

// assumeOf says which controller the replay is for.
func (s *Serving) assumeOf(r *Result, chosen *run) {
	var skipped []string
	for key := range r.objects {
		if key.Kind == store.KindIngress && r.runOf(key) == nil {
			skipped = append(skipped, key.Path())
		}
	}
	if len(skipped) > 0 {
		s.assume("These Ingresses are not served, as their class or their namespace is not the controller's: %s.", some(slices.Sorted(slices.Values(skipped))))
	}
	if chosen.workload.Name != "" {
		s.assume("The flags are those of %s.", chosen.workload.Key)
	}
	hasConfigMap := r.objects[chosen.configMap] != nil
	switch s.HasSettings = hasConfigMap || len(r.options.Keys) > 0; {
	case hasConfigMap:
		s.assume("The settings are those of ConfigMap %s.", chosen.ConfigMap)
	case s.HasSettings:
		s.assume("The settings are the defaults, but for %s.", some(slices.Sorted(maps.Keys(r.options.Keys))))
	default:
		s.assume("The settings are the defaults; give yours with --configmap or --set.")
	}
	s.Assumptions = append(s.Assumptions, r.gaps...)
}
