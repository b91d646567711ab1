package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// runFor returns the controller that serves a host, or with onGateway the Gateways.
func (r *Result) runFor(host string, onGateway bool) *run {
	_, parent, _ := strings.Cut(host, ".")
	at := slices.IndexFunc(r.runs, func(run *run) bool {
		return (run.model.Hosts[host] != nil || run.model.Hosts["*."+parent] != nil) && !r.isMistake(run.guessed)
	})
	if at < 0 || onGateway {
		at = slices.IndexFunc(r.runs, func(run *run) bool { return run.gateways })
	}
	return r.runs[at]
}

// isMistake reports whether a class that the input does not define is more likely a slip than another controller's.
func (r *Result) isMistake(guessed string) bool {
	const slips = 2 // as in two letters that have changed places
	return guessed != "" && (r.has(store.KindClass) || levenshtein.ComputeDistance(guessed, r.runs[0].IngressClass) <= slips)
}

// CloseRefused has NGINX judge the raw snippets, if there are any, so that Model has closed what a controller would.
func (r *Result) CloseRefused(ctx context.Context, binary string) error {
	if !slices.ContainsFunc(r.runs, (*run).hasRawSnippets) {
		return nil
	}
	if err := r.Verify(ctx, binary); err != nil {
		return err
	}
	for _, run := range r.runs {
		run.compiler.CompileAll(nil)
		run.model = run.compiler.Update(nil)
	}
	return nil
}

func (run *run) hasRawSnippets() bool {
	for _, host := range run.model.Hosts {
		if host != nil && (host.Server != nil || slices.ContainsFunc(host.Profiles, func(p *model.Profile) bool { return p.Snippet != "" })) {
			return true
		}
	}
	return false
}

// Model returns all that NGINX would hold for the controller that serves a host, or with onGateway the Gateways.
// A backend gets the stand-in as its endpoint if the input cannot show that it has none.
func (r *Result) Model(host string, onGateway bool, standIn model.Endpoint) *compile.Delta {
	run := r.runFor(host, onGateway)
	if !r.has(store.KindSlice) {
		for _, backend := range run.model.Backends {
			if backend != nil && len(backend.Endpoints) == 0 && backend.External == nil && r.isUnknown(run.compiler.CheckBackend(backend.Name)) {
				backend.Endpoints, backend.Unready = []model.Endpoint{standIn}, ""
			}
		}
	}
	for _, key := range run.standIns {
		if made := run.model.Certificates[key.Path()]; made != nil && key.Kind == store.KindSecret { // its names and dates mean nothing
			run.model.Certificates[made.Name] = &model.Certificate{Name: made.Name, Chain: made.Chain, Key: made.Key}
		}
	}
	if onGateway {
		run.model.Global.Settings.Listeners = listenersOf(run.model)
	}
	return run.model
}

func (r *Result) isUnknown(problem *compile.BackendProblem) bool {
	return problem == nil || r.unseen[problem.Absent.Kind] != ""
}

// listenersOf stands in for the leader, which gives a port of NGINX to each port of a Gateway with an address of its own.
func listenersOf(compiled *compile.Delta) (listeners []model.Listener) {
	const unused = 1 << 16 // no URL has these ports
	seen := map[string]bool{}
	for _, host := range compiled.Hosts {
		if name := dedicatedListener(host); name != "" && !seen[name] {
			seen[name] = true
			listeners = append(listeners, model.Listener{Name: name, Port: unused + len(listeners), PublicPort: host.Listener.Port})
		}
	}
	return listeners
}

// dedicatedListener returns "" for a host on the shared address.
func dedicatedListener(host *model.Host) string {
	if host == nil || host.Listener == nil {
		return ""
	}
	if name, _ := model.SplitHostName(host.Name); name != model.SharedHTTP && name != model.SharedHTTPS {
		return name
	}
	return ""
}

// Compiler answers questions about the Model of the same arguments, and says what the answers take for granted.
func (r *Result) Compiler(host string, onGateway bool) func(context.Context, compile.Question) ([]compile.Cause, error) {
	run := r.runFor(host, onGateway)
	return func(_ context.Context, question compile.Question) (causes []compile.Cause, _ error) {
		for _, cause := range run.compiler.Explain(question) {
			switch kind, other := cause.Absent.Kind, r.runOf(cause.Object); {
			case r.unseen[kind] != "":
				cause.Message += fmt.Sprintf(" %s at all; add it to the files if the cluster has it.", r.unseen[kind])
			case cause.Topic == compile.Unserved && other != nil && other != run && !r.isMistake(other.guessed):
				cause.Message += " If that class is meant, ask with --ingress-class."
			}
			causes = append(causes, cause)
		}
		for _, d := range r.assumedFor(run, question) {
			causes = append(causes, compile.Cause{Diagnostic: d, Topic: compile.Scope})
		}
		return causes, nil
	}
}

// assumedFor lists what was made up or guessed for a request to get its route.
func (r *Result) assumedFor(run *run, question compile.Question) (assumed []diagnostic.Diagnostic) {
	say := func(object *store.Metadata, format string, args ...any) {
		assumed = append(assumed, diagnostic.New(object, "", diagnostic.Note, diagnostic.Unverified, format, args...))
	}
	standIn := func(key store.Key) {
		if slices.Contains(run.standIns, key) {
			say(&store.Metadata{Key: key}, "is not in the input, and is taken to exist.")
		}
	}
	switch object := r.objects[question.Object].(type) {
	case *store.Ingress:
		if run.guessed != "" {
			say(&object.Metadata, "has the class %q, whose IngressClass is not in the input. It is taken to be this controller's; one of the class %s would not serve it.", run.guessed, r.runs[0].IngressClass)
		} else if classOf(object) == "" && r.fromFiles() && !r.has(store.KindClass) && !run.WatchIngressWithoutClass {
			say(&object.Metadata, "has no class, and is taken to get this controller's. In a cluster with no default IngressClass it is not served; set spec.ingressClassName to %s.", run.IngressClass)
		}
	case *store.Route:
		for _, ref := range object.Parents {
			key, _ := parentOf(object.Namespace, ref)
			standIn(key)
		}
	}
	namespace, name, _ := strings.Cut(cmp.Or(question.Handshake, &compile.Handshake{}).Secret, "/")
	standIn(store.Key{Kind: store.KindSecret, Namespace: namespace, Name: name})
	return assumed
}
