package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"

	"github.com/genkan-ingress/genkan/internal/store"
)

const (
	// discoverEvery is how often to look for missing CRDs, and to try a forbidden kind again.
	discoverEvery = 5 * time.Second
	// Once all else is listed, the start waits this long to learn which CRDs there are, and this long for their objects.
	discoveryPatience, listPatience = 5 * time.Second, 20 * time.Second
)

// Gateways switches Gateway API on.
type Gateways struct {
	// OnStatus is called after an object has been stored, and with nil after it has been deleted.
	OnStatus func(store.Key, *Observed)
	// PortsListed is closed once the store has the GatewayPorts.
	PortsListed <-chan struct{}
}

// essentialKinds are those without which no route may be served, as they say who may use what, and how.
var essentialKinds = []store.Kind{store.KindGatewayClass, store.KindGateway, store.KindReferenceGrant, store.KindBackendTLSPolicy, store.KindNamespace}

// gatewayWatches keeps a watch on each kind of Gateway API that has a CRD. Nothing is ours without a GatewayClass, so it reads the
// classes only once it has all other kinds. No route is then served without its policies, and no status is written from half the facts.
type gatewayWatches struct {
	*Cluster
	watches map[store.Kind]*kindWatch
	wake    chan struct{}
	// recheck says that a kind lacks a CRD, or may have lost it.
	recheck atomic.Bool
	// discovered is closed once the CRDs are known, and settled once more waiting would bring nothing.
	discovered, settled chan struct{}
	// told holds the last message on each topic.
	told sync.Map
}

type kindWatch struct {
	target *reflectorStore
	// refused says that the last list failed for a reason that only an administrator can mend.
	refused atomic.Bool
	// stop returns once the watch has ended.
	stop func()
}

func (c *Cluster) watchGateways(ctx context.Context) *gatewayWatches {
	g := &gatewayWatches{
		Cluster: c, watches: map[store.Kind]*kindWatch{}, wake: make(chan struct{}, 1),
		discovered: make(chan struct{}), settled: make(chan struct{}),
	}
	found := make(chan servedVersions)
	go g.followCRDs(ctx, found)
	go g.run(ctx, found)
	return g
}

// await holds the start back until Gateway API is listed, but not for long: Ingresses do not depend on it.
func (g *gatewayWatches) await(ctx context.Context) {
	within := func(patience time.Duration, done <-chan struct{}) bool {
		select {
		case <-done:
		case <-ctx.Done():
		case <-time.After(patience):
			return false
		}
		return true
	}
	if !within(discoveryPatience, g.discovered) || !within(listPatience, g.settled) {
		slog.Warn("the API server is slow to answer about Gateway API; Ingresses are served now, and routes once it has answered")
	}
}

func (g *gatewayWatches) tellOnce(topic store.Kind, level slog.Level, message string, args ...any) {
	if last, _ := g.told.Swap(topic, message); last != message {
		slog.Log(context.Background(), level, message, args...)
	}
}

func (g *gatewayWatches) followCRDs(ctx context.Context, found chan<- servedVersions) {
	g.recheck.Store(true)
	for pause := time.Second; ctx.Err() == nil; sleep(ctx, pause) {
		if !g.recheck.Swap(false) {
			continue
		}
		served, err := g.discover(ctx)
		if err != nil {
			g.recheck.Store(true)
			if ctx.Err() == nil {
				g.tellOnce("discovery", slog.LevelWarn, "cannot find out which CRDs of Gateway API there are; trying again", "err", err)
			}
			continue
		}
		pause = discoverEvery
		if missing := served.missing(); missing == "" {
			g.tellOnce("CRDs", slog.LevelInfo, "the cluster has all CRDs of Gateway API")
		} else {
			g.recheck.Store(true)
			g.tellOnce("CRDs", slog.LevelWarn, "these kinds of Gateway API have no CRD, and are served once you install one: "+missing)
		}
		select {
		case found <- served:
		case <-ctx.Done():
		}
	}
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}

func (g *gatewayWatches) run(ctx context.Context, found <-chan servedVersions) {
	discovered, settled := sync.OnceFunc(func() { close(g.discovered) }), sync.OnceFunc(func() { close(g.settled) })
	var served servedVersions
	for ports := g.Gateways.PortsListed; ; {
		select {
		case served = <-found:
			discovered()
		case <-ports:
			ports = nil
		case <-g.wake:
		case <-ctx.Done():
			return
		}
		if served != nil && ports == nil && g.update(ctx, served) {
			settled()
		}
	}
}

// update starts and stops watches, and reports whether each has its list or has been refused.
func (g *gatewayWatches) update(ctx context.Context, served servedVersions) (settled bool) {
	versions := maps.Clone(served)
	if served[store.KindGatewayClass] == "" || served[store.KindGateway] == "" {
		g.store.Delete(store.GatewaysListed)
		clear(versions)
	} else if g.scope.WatchNamespaceSelector == "" { // with a selector, Ingresses need them too
		versions[store.KindNamespace] = "v1"
	}
	var pending, blocked bool
	for _, kind := range append([]store.Kind{store.KindNamespace}, store.GatewayKinds...) {
		if kind == store.KindGatewayClass {
			continue
		}
		if w := g.setWatch(ctx, kind, versions[kind]); w != nil && !w.target.isListed() {
			refused := w.refused.Load()
			pending, blocked = pending || !refused, blocked || refused && slices.Contains(essentialKinds, kind)
		}
	}
	switch {
	case blocked || len(versions) == 0:
		g.store.Delete(store.GatewaysListed)
		g.setWatch(ctx, store.KindGatewayClass, "")
		return true
	case pending && g.watches[store.KindGatewayClass] == nil:
		return false
	}
	classes := g.setWatch(ctx, store.KindGatewayClass, versions[store.KindGatewayClass])
	if !classes.target.isListed() {
		return classes.refused.Load()
	}
	g.store.Put(&store.Metadata{Key: store.GatewaysListed})
	return true
}

// setWatch watches a kind in this version. With no version, it ends the watch and forgets the objects.
func (g *gatewayWatches) setWatch(ctx context.Context, kind store.Kind, version string) *kindWatch {
	old := g.watches[kind]
	if old != nil && old.target.version == version {
		return old
	}
	if old != nil {
		old.stop()
		delete(g.watches, kind)
	}
	if version == "" {
		if old != nil {
			_ = old.target.Replace(nil, "")
		}
		return nil
	}
	target := watchTarget{kind: kind, namespace: g.scope.WatchNamespace}
	if kind == store.KindGatewayClass || kind == store.KindNamespace {
		target.namespace = ""
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	w := &kindWatch{target: g.newTarget(target), stop: func() { cancel(); running.Wait() }}
	w.target.version = version
	running.Go(func() { g.follow(ctx, w) })
	running.Go(func() {
		select {
		case <-w.target.listed:
			g.notify()
		case <-ctx.Done():
		}
	})
	g.watches[kind] = w
	return w
}

func (g *gatewayWatches) notify() {
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

var errUnknownVersion = errors.New("its CRD serves no version that this Genkan knows")

// follow runs a reflector by hand, which by itself would log a lasting fault again and again.
func (g *gatewayWatches) follow(ctx context.Context, w *kindWatch) {
	kind := w.target.kind
	for ctx.Err() == nil {
		err := g.listAndWatch(ctx, w)
		refused := apierrors.IsForbidden(err) || errors.Is(err, errUnknownVersion)
		w.refused.Store(refused)
		g.notify()
		pause := time.Second
		switch {
		case err == nil || ctx.Err() != nil:
		case apierrors.IsNotFound(err):
			g.recheck.Store(true)
		case refused:
			effect, fix := "Genkan goes on without them", "grant list and watch"
			if w.target.isListed() {
				effect = "their changes come late or never"
			} else if slices.Contains(essentialKinds, kind) {
				effect = "no Gateway is served"
			}
			if pause = discoverEvery; !apierrors.IsForbidden(err) {
				fix = "upgrade Genkan"
				g.recheck.Store(true)
			}
			g.tellOnce(kind, slog.LevelError, fmt.Sprintf("cannot read the objects of the kind %s, so %s; %s", kind, effect, fix), "err", err)
		default:
			g.tellOnce(kind, slog.LevelWarn, fmt.Sprintf("cannot watch the objects of the kind %s; trying again", kind), "err", err)
		}
		sleep(ctx, pause)
	}
}

func (g *gatewayWatches) listAndWatch(ctx context.Context, w *kindWatch) (err error) {
	var source *cache.ListWatch
	var example runtime.Object = &gatewayItem{}
	if !slices.Contains(knownVersions, w.target.version) {
		return errUnknownVersion
	} else if w.target.kind == store.KindNamespace {
		source, example = w.target.open()
	} else if source, err = g.openGatewayKind(w.target.watchTarget, w.target.version); err != nil {
		return err
	}
	return newReflector(source, example, w.target).ListAndWatchWithContext(ctx)
}
