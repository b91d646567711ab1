// Package admission is the validating webhook for Ingresses. It asks the compiler that
// serves traffic what it would make of an object; it runs no process and writes no file.
package admission

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Refuses reports whether a diagnostic keeps its object out of the cluster. A conflict
// within a namespace does not, as that is how a path moves to another Ingress with no gap.
func Refuses(d diagnostic.Diagnostic) bool {
	return d.Severity == diagnostic.Error ||
		d.Reason == diagnostic.Conflict && d.Other.Name != "" && d.Other.Namespace != d.Object.Namespace
}

// youngest is later than any creation time, whatever the clocks say.
var youngest = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// judge returns what there is to say about storing an Ingress. old is nil for a new one.
func judge(compiler *compile.Compiler, ingress, old *store.Ingress) []diagnostic.Diagnostic {
	if old == nil {
		return preview(compiler, ingress, youngest)
	}
	// A finalizer or a label must get through, even on a broken Ingress.
	if maps.Equal(ingress.Annotations, old.Annotations) && equality.Semantic.DeepEqual(ingress.Spec, old.Spec) {
		return nil
	}
	found := preview(compiler, ingress, old.Created)
	return append(found, takeovers(compiler, ingress, old, found)...)
}

// takeovers finds the paths and hosts that an update would take from younger Ingresses.
// It wins those by its age, so they show only when it is judged as the youngest.
func takeovers(compiler *compile.Compiler, ingress, old *store.Ingress, found []diagnostic.Diagnostic) (taken []diagnostic.Diagnostic) {
	// Not by field, as a path may have moved in its list.
	known := map[string]bool{}
	for _, d := range slices.Concat(found, preview(compiler, old, youngest)) {
		known[d.Message] = true
	}
	for _, d := range preview(compiler, ingress, youngest) {
		if d.Other.Name != "" && !known[d.Message] {
			d.Message = strings.Replace(d.Message, "the older Ingress", "Ingress", 1)
			taken = append(taken, d)
		}
	}
	return taken
}

func preview(compiler *compile.Compiler, ingress *store.Ingress, created time.Time) []diagnostic.Diagnostic {
	dated := *ingress
	dated.Created = created
	if result := compiler.Preview(&dated); result != nil {
		return result.Diagnostics
	}
	return nil
}
