package fair

import (
	"container/heap"
	"time"
)

type delay[T comparable] struct {
	item  T
	due   time.Time
	index int
}

// schedule is a heap of items by the time when they are due.
type schedule[T comparable] struct {
	order  []*delay[T]
	byItem map[T]*delay[T]
}

// set adds an item, or moves it to an earlier time.
func (s *schedule[T]) set(item T, due time.Time) *delay[T] {
	d := s.byItem[item]
	if d == nil {
		d = &delay[T]{item: item, due: due}
		heap.Push(s, d)
	} else if due.Before(d.due) {
		d.due = due
		heap.Fix(s, d.index)
	}
	return d
}

func (s *schedule[T]) Len() int { return len(s.order) }

func (s *schedule[T]) Less(i, j int) bool { return s.order[i].due.Before(s.order[j].due) }

func (s *schedule[T]) Swap(i, j int) {
	s.order[i], s.order[j] = s.order[j], s.order[i]
	s.order[i].index, s.order[j].index = i, j
}

func (s *schedule[T]) Push(added any) {
	d := added.(*delay[T])
	d.index, s.byItem[d.item] = len(s.order), d
	s.order = append(s.order, d)
}

func (s *schedule[T]) Pop() any {
	last := len(s.order) - 1
	d := s.order[last]
	s.order[last], s.order = nil, s.order[:last]
	delete(s.byItem, d.item)
	if last <= cap(s.order)/8 { // a few items with long pauses must not hold on to the room of a backlog
		rest := s.order
		s.order, s.byItem = nil, map[T]*delay[T]{}
		for _, kept := range rest {
			s.Push(kept)
		}
	}
	return d
}
