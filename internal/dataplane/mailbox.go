package dataplane

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
)

// Merge returns one update with the effect of both. The first may be nil, and is changed.
// It goes by the kinds of Delta's fields, so a new field needs no line here.
func Merge(first, next *Update) *Update {
	if first == nil {
		return next
	}
	into, from := reflect.ValueOf(&first.Delta).Elem(), reflect.ValueOf(next.Delta)
	for i := range into.NumField() {
		old, added := into.Field(i), from.Field(i)
		switch {
		case added.IsZero():
		case old.Kind() == reflect.Map && !old.IsNil():
			for name, entry := range added.Seq2() {
				old.SetMapIndex(name, entry)
			}
		case old.Kind() == reflect.Slice:
			old.Set(reflect.AppendSlice(old, added))
		default:
			old.Set(added)
		}
	}
	first.Connection, first.Generation, first.Answered = next.Connection, next.Generation, next.Answered
	first.Config, first.Full = cmp.Or(next.Config, first.Config), first.Full || next.Full
	return first
}

// signal wakes one waiter, however often it is raised.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Updates holds the updates that have not been taken, merged into one. So a slow reader
// never makes a writer wait, and an entry that changes again and again is held once.
type Updates struct {
	changed signal
	mu      sync.Mutex
	pending *Update
}

// NewUpdates returns an empty mailbox.
func NewUpdates() *Updates { return &Updates{changed: make(signal, 1)} }

// Put adds an update.
func (u *Updates) Put(update *Update) {
	u.mu.Lock()
	u.pending = Merge(u.pending, update)
	u.mu.Unlock()
	u.changed.raise()
}

// Changed receives when Take may have something.
func (u *Updates) Changed() <-chan struct{} { return u.changed }

// Take empties the mailbox. It returns nil if there is nothing.
func (u *Updates) Take() *Update {
	u.mu.Lock()
	defer u.mu.Unlock()
	pending := u.pending
	u.pending = nil
	return pending
}

// Reports holds the latest report, and the Events that have not been taken.
type Reports struct {
	changed signal
	mu      sync.Mutex
	latest  Report
	events  []Event
}

// NewReports returns a mailbox that holds a first report.
func NewReports(first Report) *Reports {
	r := &Reports{changed: make(signal, 1)}
	r.Put(first)
	return r
}

// Put replaces the report, and adds its Events.
func (r *Reports) Put(report Report) {
	events := report.Events
	report.Events = nil
	r.mu.Lock()
	r.latest = report
	r.mu.Unlock()
	r.raise(events...)
}

func (r *Reports) raise(events ...Event) {
	r.mu.Lock()
	r.events = append(r.events, events...)
	r.events = slices.Delete(r.events, 0, max(0, len(r.events)-maxEvents))
	r.mu.Unlock()
	r.changed.raise()
}

// Changed receives when there may be a new report.
func (r *Reports) Changed() <-chan struct{} { return r.changed }

// Latest returns the report without its Events.
func (r *Reports) Latest() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.latest
}

// Report returns the report, and takes its Events.
func (r *Reports) Report() Report {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := r.latest
	report.Events, r.events = r.events, nil
	return report
}
