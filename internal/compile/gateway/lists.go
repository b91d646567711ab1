package gateway

import (
	"cmp"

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
