package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// The bounds on what hosts cost to compile, to push and to decode.
const (
	// MaxPathsPerHost are served. As many again are kept, closed, so that their
	// requests do not reach a route that is guarded less.
	MaxPathsPerHost = 10000
	// PathUnit is how many bytes of a path count as one path.
	PathUnit = 256
	// MaxHostSize bounds the routes and policies of one host.
	MaxHostSize = 16 * value.MiB
	// MaxObjectSize bounds those of one object, of which each of its hosts has an equal part.
	MaxObjectSize = 32 * value.MiB
)

// SortedValues returns a host's Values.
func SortedValues(values map[string]*model.Value) []*model.Value {
	return slices.SortedFunc(maps.Values(values), func(x, y *model.Value) int { return cmp.Compare(x.Name, y.Name) })
}
