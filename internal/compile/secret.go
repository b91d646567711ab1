package compile

import (
	"reflect"

	"github.com/genkan-ingress/genkan/internal/store"
)

// SecretCache holds what has been read from one Secret. A Secret may be a megabyte, and any number of objects may name it.
type SecretCache map[reflect.Type]any

// Cache returns the cache of a Secret, which lasts until the Secret changes. A preview adds none, as nothing would drop it again.
func (v *View) Cache(secret *store.Data) SecretCache {
	cache := v.c.secrets[secret.Key]
	if cache == nil {
		cache = SecretCache{}
		if !v.preview {
			v.c.secrets[secret.Key] = cache
		}
	}
	return cache
}

// Cached returns the cache's value of type T. It calls parse only the first time.
func Cached[T any](cache SecretCache, secret *store.Data, parse func(*store.Data) *T) *T {
	parsed, found := cache[reflect.TypeFor[T]()].(*T)
	if !found {
		parsed = parse(secret)
		cache[reflect.TypeFor[T]()] = parsed
	}
	return parsed
}
