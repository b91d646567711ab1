package compile

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/store"
)

// Kinds of unit, and of what units read besides objects.
const (
	kindHost    store.Kind = "host"
	kindBackend store.Kind = "backend"
	kindGlobal  store.Kind = "global"
	kindClaims  store.Kind = "claims"
	kindVerdict store.Kind = "verdict"
)

type unit struct {
	key   store.Key
	reads []store.Key
}

// index knows which units have read each key.
type index struct {
	units   map[store.Key]*unit
	readers map[store.Key]map[*unit]struct{}
	// abandoned holds the keys that have lost their last reader.
	abandoned []store.Key
}

func newIndex() *index {
	return &index{units: map[store.Key]*unit{}, readers: map[store.Key]map[*unit]struct{}{}}
}

// record replaces what a unit has read.
func (x *index) record(key store.Key, reads []store.Key) {
	u := x.units[key]
	if u == nil {
		u = &unit{key: key}
		x.units[key] = u
	}
	for _, read := range u.reads {
		if delete(x.readers[read], u); len(x.readers[read]) == 0 {
			delete(x.readers, read)
			x.abandoned = append(x.abandoned, read)
		}
	}
	u.reads = slices.Clone(slices.Compact(reads))
	for _, read := range u.reads {
		if x.readers[read] == nil {
			x.readers[read] = map[*unit]struct{}{}
		}
		x.readers[read][u] = struct{}{}
	}
	if len(reads) == 0 {
		delete(x.units, key)
	}
}

// dirtySet holds the units to compile, by kind.
type dirtySet map[store.Kind]map[store.Key]struct{}

func (d dirtySet) add(key store.Key) {
	if d[key.Kind] == nil {
		d[key.Kind] = map[store.Key]struct{}{}
	}
	d[key.Kind][key] = struct{}{}
}

func (d dirtySet) has(key store.Key) bool {
	_, found := d[key.Kind][key]
	return found
}

func (d dirtySet) addReaders(x *index, key store.Key) {
	for u := range x.readers[key] {
		d.add(u.key)
	}
}
