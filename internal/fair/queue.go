// Package fair has a work queue in which namespaces take turns, so that one's backlog delays no other's work.
package fair

import (
	"container/heap"
	"sync"
	"time"
)

// Queue has the methods of client-go's work queue: an item is queued once however often it is added, and no two
// workers have it at once. Unlike that queue, it gives back the memory of a backlog, such as every object at the start.
type Queue[T comparable] struct {
	first, longest time.Duration

	mu      sync.Mutex
	changed sync.Cond
	stopped bool
	ready   roundRobin[T]
	// queued holds the items that are ready, or will be once their worker is done. working holds those that workers have.
	queued, working map[T]bool
	failures        map[T]int
	// delayed holds the items that are not due yet, and timer fires when the first of them is.
	delayed schedule[T]
	timer   *time.Timer
}

// NewQueue returns a work queue whose pause before a retry doubles from first to longest.
func NewQueue[T comparable](namespaceOf func(T) string, first, longest time.Duration) *Queue[T] {
	q := &Queue[T]{
		first: first, longest: longest, ready: roundRobin[T]{namespaceOf: namespaceOf, items: map[string][]T{}},
		queued: map[T]bool{}, working: map[T]bool{}, failures: map[T]int{}, delayed: schedule[T]{byItem: map[T]*delay[T]{}},
	}
	q.changed.L = &q.mu
	return q
}

// Add queues an item.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(item)
}

func (q *Queue[T]) add(item T) {
	if q.stopped || q.queued[item] {
		return
	}
	q.queued[item] = true
	if !q.working[item] {
		q.ready.push(item)
		q.changed.Signal()
	}
}

// AddAfter queues an item after a pause. Of two pauses for one item, that which ends first counts.
func (q *Queue[T]) AddAfter(item T, pause time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if pause <= 0 || q.stopped {
		q.add(item)
		return
	}
	d := q.delayed.set(item, time.Now().Add(pause))
	if q.timer == nil {
		q.timer = time.AfterFunc(pause, q.addDue)
	} else if d.index == 0 {
		q.timer.Reset(time.Until(d.due))
	}
}

func (q *Queue[T]) addDue() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for now := time.Now(); q.delayed.Len() > 0; {
		if due := q.delayed.order[0].due; due.After(now) {
			q.timer.Reset(time.Until(due))
			return
		}
		q.add(heap.Pop(&q.delayed).(*delay[T]).item)
	}
}

// AddRateLimited queues an item whose work has failed, after the pause that its failures call for.
func (q *Queue[T]) AddRateLimited(item T) {
	q.mu.Lock()
	pause := q.first
	for n := q.failures[item]; n > 0 && pause < q.longest; n-- {
		pause *= 2
	}
	q.failures[item]++
	q.mu.Unlock()
	q.AddAfter(item, min(pause, q.longest))
}

// NumRequeues counts an item's failures.
func (q *Queue[T]) NumRequeues(item T) int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.failures[item]
}

// Forget clears an item's failures.
func (q *Queue[T]) Forget(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failures[item] > 0 {
		q.failures = without(q.failures, item)
	}
}

// Len counts the items that are ready.
func (q *Queue[T]) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.ready.count
}

// Get waits for an item, which the caller must pass to Done. stopped says that the queue is shut down and empty.
func (q *Queue[T]) Get() (item T, stopped bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.ready.count == 0 {
		if q.stopped {
			return item, true
		}
		q.changed.Wait()
	}
	item = q.ready.pop()
	q.working[item], q.queued = true, without(q.queued, item)
	return item, false
}

// Done ends the work on an item. If it was added meanwhile, it is ready again.
func (q *Queue[T]) Done(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.working[item] && q.queued[item] {
		q.ready.push(item)
		q.changed.Signal()
	}
	delete(q.working, item)
}

// ShutDown makes the queue take no more items, and drops those that are not due.
func (q *Queue[T]) ShutDown() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stopped, q.delayed = true, schedule[T]{}
	if q.timer != nil {
		q.timer.Stop()
	}
	q.changed.Broadcast()
}

// without deletes a key. It replaces a map that is left empty, as a map never shrinks.
func without[K comparable, V any](m map[K]V, key K) map[K]V {
	delete(m, key)
	if len(m) == 0 {
		return map[K]V{}
	}
	return m
}

// roundRobin holds the items that are ready, and hands them out by namespace in turn.
type roundRobin[T comparable] struct {
	namespaceOf func(T) string
	items       map[string][]T
	// order holds the namespaces that have items.
	order []string
	count int
}

func (q *roundRobin[T]) push(item T) {
	namespace := q.namespaceOf(item)
	if len(q.items[namespace]) == 0 {
		q.order = append(q.order, namespace)
	}
	q.items[namespace] = append(q.items[namespace], item)
	q.count++
}

func (q *roundRobin[T]) pop() T {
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
