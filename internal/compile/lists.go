package compile

import "slices"

// ListChange adds an item to an ordered list, or removes it. It may reuse the list's memory.
type ListChange[T any] func(list []T) []T

// Adding puts the item in its place.
func Adding[T any](item T, order func(a, b T) int) ListChange[T] {
	return func(list []T) []T {
		at, _ := slices.BinarySearchFunc(list, item, order)
		return slices.Insert(list, at, item)
	}
}

// Removing takes the item out, if it is there.
func Removing[T comparable](item T) ListChange[T] {
	return func(list []T) []T { return slices.DeleteFunc(list, func(other T) bool { return other == item }) }
}

// ChangeList changes one of several lists, and drops it once it is empty.
func ChangeList[K comparable, T any](lists map[K][]T, key K, change ListChange[T]) {
	if lists[key] = change(lists[key]); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// Replace stores a value, or removes the key if the value is nil. It returns the value that was there.
func Replace[K comparable, V any](m map[K]*V, key K, value *V) (old *V) {
	old = m[key]
	if value == nil {
		delete(m, key)
	} else {
		m[key] = value
	}
	return old
}
