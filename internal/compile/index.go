package compile

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/store"
)

// Kinds of unit, and of what units read besides objects.
const (
	KindHost     store.Kind = "host"
	kindBackend  store.Kind = "backend"
	kindBalancer store.Kind = "balancer"
	kindClaims   store.Kind = "claims"
	kindGlobal   store.Kind = "global"
	kindLoops    store.Kind = "loops"
	kindRoom     store.Kind = "room"
	kindVerdict  store.Kind = "verdict"
	kindValidity store.Kind = "validity"
)

type unit struct {
	key   store.Key
	reads []store.Key
}

// readers is a set of units. Most keys have one or two, for which a map would take ten times the memory.
type readers struct {
	few  [2]*unit
	more map[*unit]struct{}
}

func (r readers) isEmpty() bool { return r.few == [2]*unit{} && len(r.more) == 0 }

func (r readers) with(u *unit) readers {
	_, known := r.more[u]
	switch free := slices.Index(r.few[:], nil); {
	case known || slices.Contains(r.few[:], u):
	case free >= 0:
		r.few[free] = u
	case r.more == nil:
		r.more = map[*unit]struct{}{u: {}}
	default:
		r.more[u] = struct{}{}
	}
	return r
}

func (r readers) without(u *unit) readers {
	if at := slices.Index(r.few[:], u); at >= 0 {
		r.few[at] = nil
	}
	delete(r.more, u)
	return r
}

// index knows which units have read each key.
type index struct {
	units   map[store.Key]*unit
	readers map[store.Key]readers
	// abandoned holds the keys that have lost their last reader.
	abandoned []store.Key
}

func newIndex() *index {
	return &index{units: map[store.Key]*unit{}, readers: map[store.Key]readers{}}
}

// record replaces what a unit has read.
func (x *index) record(key store.Key, reads []store.Key) {
	u := x.units[key]
	if u == nil {
		u = &unit{key: key}
		x.units[key] = u
	}
	for _, read := range u.reads {
		if x.readers[read] = x.readers[read].without(u); x.readers[read].isEmpty() {
			delete(x.readers, read)
			x.abandoned = append(x.abandoned, read)
		}
	}
	u.reads = slices.Clone(slices.Compact(reads))
	for _, read := range u.reads {
		x.readers[read] = x.readers[read].with(u)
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
	for _, u := range x.readers[key].few {
		if u != nil {
			d.add(u.key)
		}
	}
	for u := range x.readers[key].more {
		d.add(u.key)
	}
}
