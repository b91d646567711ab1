package controller

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/store"
)

// tellAfter is how long an edit may be on its way before its Ingress hears why.
const tellAfter = 5 * time.Second

// receipts holds what users have yet to be told. Nothing reports success before NGINX has the change.
type receipts struct {
	compiler *compile.Compiler
	// diagnosed holds the objects whose diagnostics have changed.
	diagnosed map[store.Key]struct{}
	// edited holds the Ingresses that users have changed since the last delta.
	edited []store.Key

	// mu guards pending against the status writer.
	mu      sync.Mutex
	pending map[store.Key]*change
}

// change is one to an Ingress that NGINX may not have yet.
type change struct {
	hosts []string
	// since is when a user made it, or zero if it only follows from another object's.
	since time.Time
	told  bool
}

func newReceipts(compiler *compile.Compiler) *receipts {
	return &receipts{compiler: compiler, diagnosed: map[store.Key]struct{}{}, pending: map[store.Key]*change{}}
}

func (r *receipts) noteEdits(changes []store.Key) { r.edited = changes }

func (r *receipts) absorb(delta *compile.Delta) {
	maps.Copy(r.diagnosed, delta.Diagnosed)
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, hosts := range delta.Touched {
		if r.pending[key] == nil {
			r.pending[key] = &change{}
		}
		r.pending[key].hosts = slices.Compact(slices.Sorted(slices.Values(append(hosts, r.pending[key].hosts...))))
	}
	for _, key := range r.edited {
		if pending := r.pending[key]; pending != nil && pending.since.IsZero() {
			pending.since = time.Now()
		}
	}
	r.edited = nil
}

// Serves implements status.Served. An Ingress gets its address only once it is served there.
func (r *receipts) Serves(key store.Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending[key] == nil && r.compiler.Serves(key)
}

// Served implements status.Served.
func (r *receipts) Served() []store.Key { return r.compiler.Served() }

// report tells what came of an Apply, and returns the time after which there may be more to tell.
func (c *controller) report(ctx context.Context, outcome publish.Outcome, err error) (again time.Duration) {
	r := c.receipts
	for key := range r.diagnosed {
		c.reporter.Check(key)
	}
	r.diagnosed = map[store.Key]struct{}{}

	r.mu.Lock()
	defer r.mu.Unlock()
	left := map[store.Key]*change{}
	for key, pending := range r.pending {
		why := c.whyPending(key, pending, outcome, err)
		if why == "" {
			c.confirm(key, pending)
			continue
		}
		left[key] = pending
		if pending.since.IsZero() || pending.told {
			continue
		}
		if wait := tellAfter - time.Since(pending.since); wait > 0 {
			again = tellAfter / 5
		} else if pending.told = true; c.compiler.Serves(key) {
			c.reporter.Waits(ctx, key, why)
		}
	}
	r.pending = left
	return again
}

// whyPending returns "" once NGINX has the change.
func (c *controller) whyPending(key store.Key, pending *change, outcome publish.Outcome, err error) string {
	switch {
	case c.compiler.Loading(pending.hosts):
		return "a Secret or ConfigMap that its host needs has not been fetched"
	case c.publisher.Has(key.Path(), pending.hosts):
		return ""
	case err == nil && outcome.Waits != "":
		return outcome.Waits
	}
	return "NGINX has not taken it, and the controller's log says why"
}

func (c *controller) confirm(key store.Key, applied *change) {
	if c.cluster == nil {
		return
	}
	c.cluster.status.Check(key)
	if !applied.since.IsZero() && !c.options.DisableSyncEvents && c.compiler.Serves(key) {
		c.reporter.Applied(key)
	}
}
