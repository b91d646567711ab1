// Package store holds the objects that the compiler reads, and records which have changed.
// A cluster and a folder of manifests fill it alike.
package store

import (
	"maps"
	"reflect"
	"slices"
	"sync"
)

// Store is safe for concurrent use.
type Store struct {
	mu      sync.RWMutex
	objects map[Kind]map[name]Object
	slices  map[name][]*Slice // by their Service
	changed map[Key]struct{}
	wake    chan struct{}
}

type name struct{ namespace, name string }

// New returns an empty store.
func New() *Store {
	return &Store{
		objects: map[Kind]map[name]Object{},
		slices:  map[name][]*Slice{},
		changed: map[Key]struct{}{},
		wake:    make(chan struct{}, 1),
	}
}

// Get returns an object, or nil.
func Get[T Object](s *Store, key Key) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	object, _ := s.objects[key.Kind][name{key.Namespace, key.Name}].(T)
	return object
}

// Keys lists the objects of one kind, in no order.
func (s *Store) Keys(kind Kind) []Key {
	s.mu.RLock()
	defer s.mu.RUnlock()
	keys := make([]Key, 0, len(s.objects[kind]))
	for n := range s.objects[kind] {
		keys = append(keys, Key{kind, n.namespace, n.name})
	}
	return keys
}

// Slices returns a Service's EndpointSlices. Changes to them are recorded under the Service's name.
func (s *Store) Slices(service Key) []*Slice {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Clone(s.slices[name{service.Namespace, service.Name}])
}

// Put adds or replaces an object.
func (s *Store) Put(object Object) { s.Apply([]Object{object}, nil) }

// Delete removes an object.
func (s *Store) Delete(key Key) { s.Apply(nil, []Key{key}) }

// Apply makes several changes at once.
func (s *Store) Apply(put []Object, gone []Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range put {
		s.set(object.Meta().Key, object)
	}
	for _, key := range gone {
		s.set(key, nil)
	}
}

// Update replaces an object with the result of change. The old and the new object may each be nil.
func (s *Store) Update(key Key, change func(Object) Object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.set(key, change(s.objects[key.Kind][name{key.Namespace, key.Name}]))
}

func (s *Store) set(key Key, object Object) {
	n := name{key.Namespace, key.Name}
	old := s.objects[key.Kind][n]
	if reflect.DeepEqual(old, object) {
		return
	}
	if s.objects[key.Kind] == nil {
		s.objects[key.Kind] = map[name]Object{}
	}
	if object == nil {
		delete(s.objects[key.Kind], n)
	} else {
		s.objects[key.Kind][n] = object
	}
	if key.Kind != KindSlice {
		s.markChanged(key)
		return
	}
	if slice, ok := old.(*Slice); ok {
		owner := name{key.Namespace, slice.Service}
		s.slices[owner] = slices.DeleteFunc(s.slices[owner], func(o *Slice) bool { return o == slice })
		if len(s.slices[owner]) == 0 {
			delete(s.slices, owner)
		}
		s.markChanged(Key{KindSlice, key.Namespace, slice.Service})
	}
	if slice, ok := object.(*Slice); ok {
		owner := name{key.Namespace, slice.Service}
		s.slices[owner] = append(s.slices[owner], slice)
		s.markChanged(Key{KindSlice, key.Namespace, slice.Service})
	}
}

func (s *Store) markChanged(key Key) {
	s.changed[key] = struct{}{}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Changed receives a value when TakeChanges may have something to return.
func (s *Store) Changed() <-chan struct{} { return s.wake }

// HasChange reports whether TakeChanges would return the key.
func (s *Store) HasChange(key Key) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, changed := s.changed[key]
	return changed
}

// TakeChanges returns the keys that changed since the last call.
func (s *Store) TakeChanges() []Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := slices.AppendSeq(make([]Key, 0, len(s.changed)), maps.Keys(s.changed))
	s.changed = map[Key]struct{}{} // a cleared map would keep the size of the first listing
	return keys
}
