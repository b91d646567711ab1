package controller

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/store"
)

// tellAfter is how long a change may be on its way before users hear of it all the same.
const tellAfter = 5 * time.Second

// receipts holds what users have yet to be told. Nothing reports success before NGINX has the change.
type receipts struct {
	compiler *compile.Compiler
	// diagnosed holds the objects whose diagnostics have changed. They wait too, as NGINX may add to them.
	diagnosed map[store.Key]change

	// compiling is held from taking the store's changes until they are pending, so that a reader finds each in one place or the other.
	compiling sync.RWMutex
	// gatewaysCompiled says that the compiler has had all objects of Gateway API.
	gatewaysCompiled bool

	// mu guards pending against the status writer.
	mu sync.Mutex
	// pending holds the changes to objects that NGINX may not have yet.
	pending map[store.Key]*change
}

type change struct {
	// generation is that of the delta which has the change.
	generation uint64
	hosts      []string
	// loading says that a host waits for a Secret or a ConfigMap, so that a later delta will have the change.
	loading bool
	// since is when a user made it, or zero if it only follows from another object's.
	since time.Time
	told  bool
}

func newReceipts(compiler *compile.Compiler) *receipts {
	return &receipts{compiler: compiler, diagnosed: map[store.Key]change{}, pending: map[store.Key]*change{}}
}

// absorb takes a delta, and the keys that led to it. edited says that users have changed those.
func (r *receipts) absorb(delta *compile.Delta, changed []store.Key, edited bool) {
	now := time.Now()
	for key := range delta.Diagnosed {
		r.diagnosed[key] = change{generation: delta.Generation, since: cmp.Or(r.diagnosed[key].since, now)}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, hosts := range delta.Touched {
		pending := cmp.Or(r.pending[key], &change{})
		pending.hosts, pending.loading = slices.Compact(slices.Sorted(slices.Values(append(hosts, pending.hosts...)))), true
		r.pending[key] = pending
		if !key.Kind.IsGatewayAPI() && !r.compiler.Serves(key) { // it is owed nothing
			delete(r.pending, key)
		}
	}
	for _, key := range changed {
		if pending := r.pending[key]; edited && pending != nil && pending.since.IsZero() && r.compiler.Serves(key) {
			pending.since = now
		}
		if key.Kind == store.KindGatewayPorts {
			key.Kind = store.KindGateway
		}
		if key.Kind.IsGatewayAPI() { // even one that is not ours may have a status or a Service to lose
			r.pending[key] = cmp.Or(r.pending[key], &change{})
			r.pending[key].loading = true
		}
	}
	for _, pending := range r.pending {
		if pending.loading {
			pending.generation, pending.loading = delta.Generation, r.compiler.Loading(pending.hosts)
		}
	}
}

// Serves implements status.Served. An Ingress gets its address only once it is served there.
func (r *receipts) Serves(key store.Key) bool {
	r.compiling.RLock()
	defer r.compiling.RUnlock()
	return !r.isPending(key) && r.compiler.Serves(key)
}

func (r *receipts) isPending(key store.Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pending[key] != nil
}

// Served implements status.Served.
func (r *receipts) Served() []store.Key {
	return slices.DeleteFunc(r.compiler.Served(), func(key store.Key) bool { return key.Kind != store.KindIngress })
}

// tell passes on what a report confirms, and returns the time after which there may be more to tell.
func (w *watcher) tell(ctx context.Context, report dataplane.Report) (again time.Duration) {
	r := w.receipts
	for key, diagnosed := range r.diagnosed {
		if diagnosed.generation > report.Applied && time.Since(diagnosed.since) < tellAfter {
			again = tellAfter / 5
			continue
		}
		w.reporter.Check(key)
		delete(r.diagnosed, key)
	}
	if len(r.diagnosed) == 0 { // walking a map costs what it once held
		r.diagnosed = map[store.Key]change{}
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	hostLags, objectLags := sets.New(report.Lagging.Hosts...), sets.New(report.Lagging.Sources...)
	for key, pending := range r.pending {
		lags := objectLags.Has(key.Source()) || hostLags.HasAny(pending.hosts...)
		switch {
		case !pending.loading && !lags && pending.generation <= report.Applied:
			delete(r.pending, key)
			w.confirm(key, pending)
		case pending.since.IsZero() || pending.told:
		case time.Since(pending.since) < tellAfter:
			again = tellAfter / 5
		default:
			pending.told = true
			w.reporter.Waits(ctx, key, whyPending(pending, report))
		}
	}
	if len(r.pending) == 0 {
		r.pending = map[store.Key]*change{}
	}
	return again
}

func whyPending(pending *change, report dataplane.Report) string {
	switch {
	case pending.loading:
		return "a Secret or ConfigMap that its host needs has not been fetched"
	case report.Connection == 0:
		return "the proxy's container is not connected to the watcher"
	case report.Waits != "":
		return string(report.Waits)
	}
	return "NGINX has not taken it, and the controller's log says why"
}

func (w *watcher) confirm(key store.Key, applied *change) {
	if w.cluster == nil {
		return
	}
	if key.Kind.IsGatewayAPI() {
		w.cluster.gateways.Check(key)
	} else {
		w.cluster.status.Check(key)
	}
	if !applied.since.IsZero() && !w.options.DisableSyncEvents {
		w.reporter.Applied(key)
	}
}
