package gateway

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/store"
)

// byAge orders objects from the oldest. Gateway API gives a tie to the first name.
func byAge(a, b *store.Annotated) int {
	if order := compile.ByCreation(a, b); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Path(), b.Path()), cmp.Compare(a.Kind, b.Kind))
}

// insert adds an item to one of several ordered lists.
func insert[K comparable, T any](lists map[K][]T, key K, item T, order func(a, b T) int) {
	at, _ := slices.BinarySearchFunc(lists[key], item, order)
	lists[key] = slices.Insert(lists[key], at, item)
}

// remove takes an item out of one of several lists.
func remove[K, T comparable](lists map[K][]T, key K, item T) {
	lists[key] = slices.DeleteFunc(lists[key], func(other T) bool { return other == item })
	if len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// replace stores a value, or removes the key if the value is nil. It returns the value that was there.
func replace[K comparable, V any](m map[K]*V, key K, value *V) (old *V) {
	old = m[key]
	if value == nil {
		delete(m, key)
	} else {
		m[key] = value
	}
	return old
}

// count adds to a counter, and drops it at 0. It returns the sum.
func count[K comparable](counters map[K]int, key K, n int) int {
	sum := counters[key] + n
	if sum == 0 {
		delete(counters, key)
	} else {
		counters[key] = sum
	}
	return sum
}
