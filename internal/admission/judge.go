// Package admission is the validating webhook for Ingresses and Gateway API. It asks the compiler that
// serves traffic what it would make of an object; it runs no process and writes no file.
package admission

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Refuses reports whether a diagnostic keeps its object out of the cluster. A conflict
// within a namespace does not, as that is how a path moves to another Ingress with no gap. Nor does being closed by another object.
func Refuses(d diagnostic.Diagnostic) bool {
	return d.Severity == diagnostic.Error ||
		d.Reason == diagnostic.Conflict && !d.Closes && d.Other.Name != "" && d.Other.Namespace != d.Object.Namespace
}

// youngest is later than any creation time, whatever the clocks say.
var youngest = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// semantic takes an empty map or list for a missing one.
var semantic = conversion.EqualitiesOrDie(time.Time.Equal)

// judge returns what there is to say about storing an object. old is nil for a new one.
func judge(compiler *compile.Compiler, object, old manifest.Object) []diagnostic.Diagnostic {
	if old == nil {
		return preview(compiler, dated(object, youngest))
	}
	created := old.GetCreationTimestamp().Time
	after, before := dated(object, youngest), dated(old, youngest)
	// A finalizer or a label must get through, even on a broken object.
	if semantic.DeepEqual(after, before) {
		return nil
	}
	found := preview(compiler, dated(object, created))
	return append(found, takeovers(compiler, after, before, found)...)
}

// takeovers finds the paths and hosts that an update would take from younger objects. It wins
// those by its age, so they show only when it is judged as the youngest, as after and before are.
func takeovers(compiler *compile.Compiler, after, before store.Object, found []diagnostic.Diagnostic) (taken []diagnostic.Diagnostic) {
	// Not by field, as a path may have moved in its list.
	known := map[string]bool{}
	for _, d := range slices.Concat(found, preview(compiler, before)) {
		known[d.Message] = true
	}
	for _, d := range preview(compiler, after) {
		if d.Other.Name != "" && d.Reason != diagnostic.Shadowed && !known[d.Message] {
			d.Message = strings.Replace(d.Message, "the older "+string(d.Other.Kind), string(d.Other.Kind), 1)
			taken = append(taken, d)
		}
	}
	return taken
}

// dated returns an object as the store would hold it, had it been created at this time.
func dated(object manifest.Object, created time.Time) store.Object {
	object, _ = object.DeepCopyObject().(manifest.Object)
	object.SetCreationTimestamp(metav1.NewTime(created))
	object.SetGeneration(0)
	return store.Convert(object)
}

func preview(compiler *compile.Compiler, object store.Object) []diagnostic.Diagnostic {
	if result := compiler.Preview(object); result != nil {
		return result.Diagnostics
	}
	return nil
}
