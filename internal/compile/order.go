package compile

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/store"
)

// ByAge orders objects from the oldest. Ties go as in ingress-nginx, to the last
// name; files with no creation times go by their place.
func ByAge(a, b *store.Annotated) int {
	if order := ByCreation(a, b); order != 0 {
		return order
	}
	return cmp.Compare(b.Path(), a.Path())
}

// ByCreation is ByAge with ties left open.
func ByCreation(a, b *store.Annotated) int {
	if a.Created.IsZero() != b.Created.IsZero() {
		return b.Created.Compare(a.Created)
	}
	if a.Created.IsZero() && a.Origin != nil && b.Origin != nil {
		if order := cmp.Or(cmp.Compare(a.Origin.File, b.Origin.File), cmp.Compare(a.Origin.Line, b.Origin.Line)); order != 0 {
			return order
		}
	}
	return a.Created.Compare(b.Created)
}

// InFairOrder sorts claims on something scarce, which come oldest first. The next is always
// that of the namespace that would then have least, so the newest of the largest come last.
// The order depends on the objects alone, and so is the same on every replica.
func InFairOrder[T any](claims []T, weigh func(T) (namespace string, size int)) []T {
	type ranked struct {
		claim T
		level int
	}
	used, all := map[string]int{}, make([]ranked, len(claims))
	for i, claim := range claims {
		namespace, size := weigh(claim)
		used[namespace] += size
		all[i] = ranked{claim, used[namespace]}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Compare(a.level, b.level) })
	sorted := make([]T, len(all))
	for i := range all {
		sorted[i] = all[i].claim
	}
	return sorted
}
