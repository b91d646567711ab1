// Package fair has namespaces take turns, in a work queue or on the CPUs, so that one's backlog delays no other's work.
package fair

import (
	"time"

	"k8s.io/client-go/util/workqueue"
)

// NewQueue returns a work queue whose pause before a retry doubles from first to longest.
func NewQueue[T comparable](namespaceOf func(T) string, first, longest time.Duration) workqueue.TypedRateLimitingInterface[T] {
	ordered := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[T]{Queue: &roundRobin[T]{namespaceOf: namespaceOf, items: map[string][]T{}}})
	return workqueue.NewTypedRateLimitingQueueWithConfig(workqueue.NewTypedItemExponentialFailureRateLimiter[T](first, longest),
		workqueue.TypedRateLimitingQueueConfig[T]{DelayingQueue: workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[T]{Queue: ordered})})
}

// roundRobin implements workqueue.Queue.
type roundRobin[T comparable] struct {
	namespaceOf func(T) string
	items       map[string][]T
	// order holds the namespaces that have items.
	order []string
	count int
}

func (q *roundRobin[T]) Touch(T) {}

func (q *roundRobin[T]) Len() int { return q.count }

func (q *roundRobin[T]) Push(item T) {
	namespace := q.namespaceOf(item)
	if len(q.items[namespace]) == 0 {
		q.order = append(q.order, namespace)
	}
	q.items[namespace] = append(q.items[namespace], item)
	q.count++
}

func (q *roundRobin[T]) Pop() T {
	namespace := q.order[0]
	items := q.items[namespace]
	q.order, q.count = q.order[1:], q.count-1
	if len(items) == 1 {
		delete(q.items, namespace)
	} else {
		q.items[namespace], q.order = items[1:], append(q.order, namespace)
	}
	return items[0]
}
