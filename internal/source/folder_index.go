package source

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"sort"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// index knows which files define each object, and gives the store the definition that counts.
type index struct {
	store    *store.Store
	selector labels.Selector
	// definitions are in the order of their files, and then of their places in a file.
	definitions map[store.Key][]store.Object

	mu         sync.Mutex
	duplicates map[store.Key][]duplicate
	rejected   map[string][]diagnostic.Diagnostic
}

// edit replaces the objects and the faults of a file.
type edit struct {
	path         string
	old, objects []store.Object
	faults       []diagnostic.Diagnostic
}

// duplicate is a definition that an earlier one hides.
type duplicate struct{ at, first place }

type place struct {
	file string
	line int
}

func placeOf(object store.Object) place {
	origin := object.Meta().Origin
	return place{origin.File, origin.Line}
}

func (d duplicate) fault(key store.Key) diagnostic.Diagnostic {
	fault := fileFault(d.at.file, d.at.line, fmt.Sprintf("%s is already defined at %s:%d, and that one counts.", key, d.first.file, d.first.line))
	fault.Severity, fault.Reason = diagnostic.Warning, diagnostic.Conflict
	return fault
}

func newIndex(objects *store.Store, selector labels.Selector) *index {
	return &index{
		store: objects, selector: selector, definitions: map[store.Key][]store.Object{},
		duplicates: map[store.Key][]duplicate{}, rejected: map[string][]diagnostic.Diagnostic{},
	}
}

// Selects reports whether an object belongs in the store, which holds only the namespaces that the selector matches.
func Selects(selector labels.Selector, object store.Object) bool {
	namespace, isNamespace := object.(*store.Namespace)
	return !isNamespace || selector.Matches(labels.Set(namespace.Labels))
}

// apply makes the edits reach the store at once.
func (x *index) apply(edits []edit) {
	x.mu.Lock()
	defer x.mu.Unlock()
	var touched []store.Key
	for _, e := range edits {
		for _, object := range e.old {
			key := object.Meta().Key
			first, end := span(x.definitions[key], e.path)
			x.definitions[key], touched = slices.Delete(x.definitions[key], first, end), append(touched, key)
		}
		for _, object := range e.objects {
			key := object.Meta().Key
			_, end := span(x.definitions[key], e.path)
			x.definitions[key], touched = slices.Insert(x.definitions[key], end, object), append(touched, key)
		}
		setOrDelete(x.rejected, e.path, e.faults)
	}

	var put []store.Object
	var gone []store.Key
	seen := sets.New[store.Key]()
	for _, key := range touched {
		if seen.Has(key) {
			continue
		}
		seen.Insert(key)
		if object := x.resolve(key); object != nil {
			put = append(put, object)
		} else {
			gone = append(gone, key)
		}
	}
	x.store.Apply(put, gone)
}

// span returns where a file's definitions are, or would be.
func span(definitions []store.Object, path string) (first, end int) {
	compare := func(i int) int { return comparePaths(placeOf(definitions[i]).file, path) }
	return sort.Search(len(definitions), func(i int) bool { return compare(i) >= 0 }), sort.Search(len(definitions), func(i int) bool { return compare(i) > 0 })
}

func setOrDelete[K comparable, V any](lists map[K][]V, key K, list []V) {
	if len(list) == 0 {
		delete(lists, key)
	} else {
		lists[key] = list
	}
}

// resolve returns the definition that counts, if any, and logs the duplicates that are new.
func (x *index) resolve(key store.Key) (first store.Object) {
	definitions, logged := x.definitions[key], sets.New(x.duplicates[key]...)
	var duplicates []duplicate
	for _, object := range definitions {
		if first != nil {
			d := duplicate{at: placeOf(object), first: placeOf(first)}
			duplicates = append(duplicates, d)
			if !logged.Has(d) {
				slog.Warn(d.fault(key).String())
			}
		} else if Selects(x.selector, object) {
			first = object
		}
	}
	setOrDelete(x.definitions, key, definitions)
	setOrDelete(x.duplicates, key, duplicates)
	return first
}

// faults lists those of each file together, its duplicates first.
func (x *index) faults() (all []diagnostic.Diagnostic) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for key, duplicates := range x.duplicates {
		for _, d := range duplicates {
			all = append(all, d.fault(key))
		}
	}
	slices.SortFunc(all, func(a, b diagnostic.Diagnostic) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Message, b.Message)) })
	for _, faults := range x.rejected {
		all = append(all, faults...)
	}
	slices.SortStableFunc(all, func(a, b diagnostic.Diagnostic) int { return comparePaths(a.File, b.File) })
	return all
}
