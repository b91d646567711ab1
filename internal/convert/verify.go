package convert

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/store"
)

// verifier holds a draft to the CRDs' schemas, and to what the compiler makes of it once the Ingresses are gone.
type verifier struct {
	*draft
	after *compiled
	// closings say why paths have been closed in this round.
	closings []diagnostic.Diagnostic
}

// verify returns findings for the paths that the next draft must close, and adds the others to the converter's.
func (d *draft) verify(text []byte) (closings []diagnostic.Diagnostic, err error) {
	v, file := &verifier{draft: d}, manifest.Read("output", bytes.NewReader(text), "")
	for _, fault := range file.Faults {
		at := slices.IndexFunc(d.routes, func(r *routeDraft) bool { return r.Key == fault.Object })
		if at < 0 || !v.closeRoute(d.routes[at], fault) {
			return nil, fmt.Errorf("Kubernetes would refuse the output: %s: %s", fault.Object, fault.Detail())
		}
	}
	if v.closings == nil {
		v.after = compileAll(d.switched(file.Objects), d.before.options, ingress.New())
		if err := v.checkObjects(); err != nil {
			return nil, err
		}
		for _, h := range d.hosts {
			v.compareHost(h)
		}
		v.nameLeftovers()
	}
	for _, h := range d.hosts {
		for _, p := range h.paths {
			d.closed[p.id] = d.closed[p.id] || p.unsafe
		}
	}
	return v.closings, nil
}

// switched returns the objects that there are once the output is applied, and the Ingresses are deleted.
func (d *draft) switched(output []store.Object) []store.Object {
	all := map[store.Key]store.Object{}
	for _, o := range d.objects {
		if key := (store.Key{Kind: store.KindNamespace, Name: o.Namespace}); d.before.options.WatchNamespaceSelector == "" {
			all[key] = &store.Namespace{Metadata: store.Metadata{Key: key}, Labels: map[string]string{corev1.LabelMetadataName: key.Name}}
		}
	}
	for _, object := range slices.Concat(d.before.list, output) {
		if key := object.Meta().Key; d.ingresses[key] == nil {
			all[key] = object
		}
	}
	return slices.Collect(maps.Values(all))
}

// closePath reports whether the path was open.
func (v *verifier) closePath(p *path, field, why string) bool {
	if p.purpose == closedPurpose {
		return false
	}
	if !p.unsafe {
		p.unsafe, v.closings = true, append(v.closings, v.finding(p.owner, field, diagnostic.Error, "%s Its requests answer 503; keep the host on Ingresses, or change this.", why))
	}
	return true
}

// closeRoute closes the paths of a rule that has a fault, or all if the fault is in no rule. It reports whether one was open.
func (v *verifier) closeRoute(r *routeDraft, fault diagnostic.Diagnostic) (some bool) {
	var rule int
	_, err := fmt.Sscanf(fault.Field, "spec.rules[%d]", &rule)
	for _, p := range r.paths {
		if err != nil {
			some = v.closePath(p, fault.Field, "cannot be kept on a route: "+fault.Message) || some
		} else if p.firstRule <= rule && rule < p.firstRule+len(p.rules) {
			some = v.closePath(p, p.field, "cannot be written as a rule: "+fault.Message) || some
		}
	}
	return some
}

// checkObjects passes on what the compiler says of the output, and has not said of the Ingresses.
func (v *verifier) checkObjects() error {
	routes := map[store.Key]*routeDraft{}
	for _, r := range v.routes {
		routes[r.Key] = r
	}
	for _, o := range v.objects {
		if o.Kind == store.KindGateway && !v.after.compiler.Serves(o.Key) {
			return fmt.Errorf("the controller would not serve %s; it must watch that namespace, and the GatewayClass genkan must be its own", o.Key)
		}
		if o.Kind == store.KindReferenceGrant {
			continue
		}
		known := v.before.compiler.Diagnostics(o.from.Key)
		for _, d := range v.after.compiler.Diagnostics(o.Key) {
			said := func(old diagnostic.Diagnostic) bool {
				return old.Field == d.Field && old.Reason == d.Reason && old.Closes == d.Closes
			}
			switch {
			case slices.ContainsFunc(known, said):
			case d.Closes && routes[o.Key] != nil && v.closeRoute(routes[o.Key], d):
			case d.Closes || d.Reason == diagnostic.Conflict || d.Reason == diagnostic.Shadowed:
				v.fail(o.from, "", "its %s is not served as it is written: %s", o.Key, d.Detail())
			case d.Absent.Name == "" && d.Reason != diagnostic.Certificate && d.Reason != diagnostic.Missing && d.Severity != diagnostic.Note:
				v.warn(o.from, "", "Genkan will say of its %s: %s", o.Key, d.Detail())
			}
		}
	}
	return nil
}

// nameLeftovers finds the routes of an earlier conversion that this one does not replace.
func (v *verifier) nameLeftovers() {
	for _, object := range v.before.list {
		route, is := object.(*store.Route)
		if !is || v.taken[route.Key] {
			continue
		}
		if from := v.ingresses[store.Key{Kind: store.KindIngress, Namespace: route.Namespace, Name: route.Annotations[fromIngress]}]; from != nil {
			v.fail(from, "", "%s is left from an earlier conversion, and would still take requests; delete it.", route.Key)
		}
	}
}
