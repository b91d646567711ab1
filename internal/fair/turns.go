package fair

import (
	"context"
	"runtime"
	"sync"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/lru"
)

// Turns shares half of the CPUs among namespaces. A namespace has no more work waiting
// for those than they can take at once, so its backlog delays another's work by one turn.
type Turns struct {
	// Width is how much work runs at once.
	Width int64
	cpus  *semaphore.Weighted
	lanes *Cache[*semaphore.Weighted]
}

// MaxNamespaces bounds what is kept by namespace.
const MaxNamespaces = 4096

// NewTurns returns turns that nobody has taken.
func NewTurns() *Turns {
	width := int64(max(1, runtime.GOMAXPROCS(0)/2))
	return &Turns{Width: width, cpus: semaphore.NewWeighted(width), lanes: NewCache[*semaphore.Weighted](MaxNamespaces)}
}

// Do runs work in the namespace's turn. It fails if ctx ends before that.
func (t *Turns) Do(ctx context.Context, namespace string, work func()) error {
	lane := t.lanes.Get(namespace, func() *semaphore.Weighted { return semaphore.NewWeighted(t.Width) })
	for _, queue := range []*semaphore.Weighted{lane, t.cpus} {
		if err := queue.Acquire(ctx, 1); err != nil {
			return err
		}
		defer queue.Release(1)
	}
	work()
	return nil
}

// Cache keeps the values that were last used. It is safe for concurrent use.
type Cache[V any] struct {
	mu     sync.Mutex
	values *lru.Cache
}

// NewCache returns a cache of so many values.
func NewCache[V any](size int) *Cache[V] { return &Cache[V]{values: lru.New(size)} }

// Get returns a key's value. All who ask for one that is not there get the same new one.
func (c *Cache[V]) Get(key string, create func() V) V {
	c.mu.Lock()
	defer c.mu.Unlock()
	if value, known := c.values.Get(key); known {
		return value.(V)
	}
	value := create()
	c.values.Add(key, value)
	return value
}
