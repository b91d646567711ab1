package check

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Result is the input, compiled.
type Result struct {
	*Input
	options Options
	runs    []*run
}

// run is what one controller makes of the input.
type run struct {
	*setup
	compiler *compile.Compiler
	objects  *store.Store
	// options and keys are what the compiler was given.
	options compile.Options
	keys    []store.Key
	// configMap holds the keys in force, which may be those of --set alone.
	configMap store.Key
	// model is the compiler's first result.
	model *compile.Delta
	// trial is what Verify has found out.
	trial trial
	// standIns holds the objects that were made up, as the input could not have shown them.
	standIns []store.Key
}

// ingresses lists the Ingresses that the controller serves, in no order.
func (run *run) ingresses() []store.Key {
	return slices.DeleteFunc(run.compiler.Served(), func(key store.Key) bool { return key.Kind != store.KindIngress })
}

// setKeys names the ConfigMap that holds Options.Keys when there is no other.
var setKeys = value.Ref{Name: "--set"}

// Compile compiles the input once for each controller. Its error is in the options, or in reading the cluster.
func (in *Input) Compile(ctx context.Context, options Options) (*Result, error) {
	setups, err := in.setups(options)
	if err != nil {
		return nil, err
	}
	// Of several controllers, the routes are of those that have the switch.
	anyHasSwitch := slices.ContainsFunc(setups, func(s *setup) bool { return s.EnableGatewayAPI })
	for i, s := range setups {
		s.gateways = s.EnableGatewayAPI || i == 0 && !anyHasSwitch
	}
	result := &Result{Input: in, options: options}
	if err := result.add(ctx, setups); err != nil || options.namesClass() || !in.guessesClasses() {
		return result, err
	}
	return result, result.add(ctx, in.guessClasses(setups[0], func(key store.Key) bool { return result.runOf(key) != nil }))
}

// guessesClasses reports whether an IngressClass that the input lacks may exist all the same.
func (in *Input) guessesClasses() bool { return in.fromFiles() || in.unseen[store.KindClass] != "" }

func (r *Result) runOf(object store.Key) *run {
	if at := slices.IndexFunc(r.runs, func(run *run) bool { return run.compiler.Serves(object) }); at >= 0 {
		return r.runs[at]
	}
	return nil
}

func (r *Result) add(ctx context.Context, setups []*setup) error {
	for _, s := range setups {
		if ref := s.ConfigMap; r.options.Flags["configmap"] != "" && r.objects[configMapKey(ref)] == nil {
			return fmt.Errorf("--configmap: there is no ConfigMap %s among what was read", ref)
		}
		// Each round loads what the last one asked for.
		for wanted := []store.Key{configMapKey(s.ConfigMap)}; ; {
			if err := r.load(ctx, wanted); err != nil {
				return err
			}
			run := r.compile(s)
			if wanted = run.model.Wanted; len(wanted) == 0 {
				r.runs = append(r.runs, run)
				break
			}
		}
	}
	return nil
}

func configMapKey(ref value.Ref) store.Key { return store.KeyOf(store.KindConfigMap, ref) }

func (in *Input) load(ctx context.Context, keys []store.Key) error {
	for _, key := range keys {
		if data, is := in.objects[key].(*store.Data); !is || data.Loaded != "" {
			continue
		}
		object, err := in.fetch(ctx, key)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", key, err)
		}
		delete(in.objects, key)
		if object != nil {
			in.objects[key] = object
		}
	}
	return nil
}

func (r *Result) compile(s *setup) *run {
	options := compile.Options{
		Scope: s.Scope, HealthPath: s.HealthCheckPath, ReservedPorts: []int{s.HTTPPort, s.HTTPSPort, s.HealthzPort},
		Folder: r.options.Trusted, NoClasses: r.guessesClasses(), GuessRegexes: true, Disk: s.disk,
		PublishService: s.PublishService, HTTPPort: s.HTTPPort, HTTPSPort: s.HTTPSPort, OwnTemplate: s.Template != "",
	}
	selector, _ := labels.Parse(s.WatchNamespaceSelector) // newSetup has checked it
	if !r.has(store.KindNamespace) {
		options.WatchNamespaceSelector = "" // their labels are unknown, so all are checked
	}
	objects := store.New()
	for _, object := range r.objects {
		if ingress, is := object.(*store.Ingress); is && s.guessed != "" && classOf(ingress) != s.guessed || !source.Selects(selector, object) ||
			!s.gateways && object.Meta().Kind.IsGatewayAPI() {
			continue
		}
		objects.Put(object)
		// An API server gives the default class to an Ingress that has none.
		if class, is := object.(*store.Class); is && r.fromFiles() && class.Default && class.Controller == s.ControllerClass {
			options.WatchIngressWithoutClass = true
		}
	}
	options.WatchIngressWithoutClass = options.WatchIngressWithoutClass || r.fromFiles() && !r.has(store.KindClass)
	if len(r.options.Keys) > 0 {
		options.ConfigMap = cmp.Or(options.ConfigMap, setKeys)
		objects.Put(withKeys(configMapKey(options.ConfigMap), objects, r.options.Keys))
	}
	run := &run{setup: s, objects: objects, configMap: configMapKey(options.ConfigMap)}
	if s.gateways {
		r.addParents(run, options.WatchNamespaceSelector == "")
	}
	// Each round compiles it all, with the stand-ins that the last one has called for.
	for changed := objects.TakeChanges(); ; changed = append(changed, objects.TakeChanges()...) {
		run.options, run.keys = options, changed
		run.compiler = compile.New(objects, options, ingress.New(), gateway.New())
		if run.model = run.compiler.Update(changed); !r.addReferenced(run) {
			return run
		}
	}
}

func withKeys(key store.Key, objects *store.Store, keys map[string]string) *store.Data {
	data := &store.Data{Metadata: store.Metadata{Key: key}, Version: "set", Loaded: "set", Values: map[string]string{}}
	if old := store.Get[*store.Data](objects, key); old != nil {
		data.Metadata = old.Metadata
		maps.Copy(data.Values, old.Values)
	}
	maps.Copy(data.Values, keys)
	return data
}
