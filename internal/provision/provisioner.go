// Package provision gives Gateways of a dedicated class their addresses: ports of NGINX, a Service,
// and the EndpointSlices that lead from that Service to Genkan's pods. Only the leader changes these.
package provision

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/fair"
	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
)

const (
	workers        = 4
	requestTimeout = 30 * time.Second
	// gather lets the changes of one moment arrive, and paces a fight with another controller.
	gather = 20 * time.Millisecond
)

// Compiled is what the compiler has made of Gateways.
type Compiled interface {
	// Wanted returns a Gateway's status, which NGINX may not bear out yet. Unless complete is set, Gateways may be missing from the store.
	Wanted(store.Key) (status *gateway.Status, complete bool)
	// Applied reports whether NGINX has all changes to a Gateway and its ports.
	Applied(store.Key) bool
}

// Provisioner is ready once its exported fields are set, and Compiled is needed only by Lead and Confirm.
type Provisioner struct {
	Client *kube.Client
	Store  *store.Store
	Scope  *settings.Scope
	// Pod is this replica's, and Selector holds the labels that all replicas have.
	Pod      *corev1.Pod
	Selector labels.Set
	// Lease tells this installation from others in the namespace.
	Lease    string
	Compiled Compiled
	// IsShared reports whether an address is the one that Ingresses have.
	IsShared func(ctx context.Context, address string) (bool, error)
	// OnChange hears that Outcome has another answer for a Gateway.
	OnChange func(store.Key)

	replica   replica
	hasLedger atomic.Bool
	term      atomic.Pointer[term]
}

func (p *Provisioner) ledgerName() string { return p.Lease + "-gateway-ports" }

// instance is in a label of all that this installation makes.
func (p *Provisioner) instance() string { return model.Digest(p.Pod.Namespace, p.Lease) }

// Outcome is how far a Gateway has got with its Service.
type Outcome struct {
	// Service is nil if there is none.
	Service *corev1.Service
	// Reason is set, with a Message, if the Gateway must not count as programmed.
	Reason  gatewayv1.GatewayConditionReason
	Message string

	// wanted is what it is the outcome of.
	wanted *gateway.Status
}

// term is the state of one period of leading.
type term struct {
	*Provisioner
	queue workqueue.TypedRateLimitingInterface[store.Key]
	// services and slices hold only what this installation has made.
	services, slices, pods cache.Indexer

	mu       sync.Mutex
	plans    map[store.Key]plan
	outcomes map[store.Key]Outcome
}

// ledgerKey stands in the queue for handing out ports. All other keys are those of Gateways.
var ledgerKey = store.Key{Kind: store.KindGatewayPorts}

// Check has a Gateway's Service looked at, if this replica leads.
func (p *Provisioner) Check(key store.Key) {
	if t := p.term.Load(); t != nil {
		t.queue.AddAfter(key, gather)
	}
}

// CheckAll is Check for every Gateway that there is, or that has left something behind.
func (p *Provisioner) CheckAll() {
	t := p.term.Load()
	if t == nil {
		return
	}
	t.Check(ledgerKey)
	for _, key := range append(t.Store.Keys(store.KindGateway), t.owners()...) {
		t.Check(key)
	}
}

// Outcome returns what came of a Gateway's status. It is not known until that very status has been acted on.
func (p *Provisioner) Outcome(key store.Key, wanted *gateway.Status) (outcome Outcome, known bool) {
	t := p.term.Load()
	if t == nil {
		return outcome, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	outcome, known = t.outcomes[key]
	return outcome, known && sameWish(outcome.wanted, wanted)
}

func sameWish(a, b *gateway.Status) bool {
	return a.UID == b.UID && a.Generation == b.Generation && reflect.DeepEqual(a.Service, b.Service)
}

// Lead keeps ports, Services and EndpointSlices right until ctx ends.
func (p *Provisioner) Lead(ctx context.Context) {
	t := &term{
		Provisioner: p, queue: fair.NewQueue(store.NamespaceOf, 50*time.Millisecond, 10*time.Second),
		plans: map[store.Key]plan{}, outcomes: map[store.Key]Outcome{},
	}
	synced := t.watch(ctx)
	p.term.Store(t)
	defer p.term.Store(nil)
	context.AfterFunc(ctx, t.queue.ShutDown)
	if !cache.WaitFor(ctx, "", synced...) {
		return
	}
	p.CheckAll()
	var running sync.WaitGroup
	for range workers {
		running.Go(func() { t.work(ctx) })
	}
	running.Wait()
	t.handOver(context.WithoutCancel(ctx))
}

func (t *term) work(ctx context.Context) {
	for ctx.Err() == nil {
		key, stopped := t.queue.Get()
		if stopped {
			return
		}
		timed, cancel := context.WithTimeout(ctx, requestTimeout)
		var err error
		if key == ledgerKey {
			err = t.allocate(timed)
		} else {
			err = t.reconcile(timed, key)
		}
		cancel()
		if err == nil {
			t.queue.Forget(key)
		} else {
			if !isStale(err) && ctx.Err() == nil && t.queue.NumRequeues(key)%100 == 3 { // a fault that lasts, and then seldom
				slog.Error("cannot give a Gateway its address; trying again", "object", key, "err", err)
			}
			t.queue.AddRateLimited(key)
		}
		t.queue.Done(key)
	}
}

// isStale reports whether a request failed only because a watch has yet to show something.
func isStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

const byGateway = "gateway"

func (t *term) watch(ctx context.Context) (synced []cache.DoneChecker) {
	open := func(client rest.Interface, resource, namespace string, selector labels.Set) *cache.ListWatch {
		return cache.NewFilteredListWatchFromClient(client, resource, namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = selector.String()
			if len(selector) == 0 { // a pod with no labels has no replicas
				options.FieldSelector = "metadata.name=" + t.Pod.Name
			}
		})
	}
	run := func(objects cache.Indexer, informer cache.Controller) cache.Indexer {
		go informer.RunWithContext(ctx)
		synced = append(synced, informer.HasSyncedChecker())
		return objects
	}
	index := cache.Indexers{byGateway: func(item any) ([]string, error) {
		if r, ours := t.recordOf(item.(metav1.Object)); ours {
			return []string{r.key(store.KindGateway).Path()}, nil
		}
		return nil, nil
	}}
	changed := func(object metav1.Object, _ bool) {
		if r, ours := t.recordOf(object); ours {
			t.Check(r.key(store.KindGateway))
		}
	}
	ours, core, namespace := labels.Set{instanceLabel: t.instance()}, t.Client.Core, t.Scope.WatchNamespace
	t.services = run(inform(open(core, "services", namespace, ours), &corev1.Service{}, index, changed))
	t.slices = run(inform(open(t.Client.Discovery, "endpointslices", namespace, ours), &discoveryv1.EndpointSlice{}, index, changed))
	t.pods = run(inform(open(core, "pods", t.Pod.Namespace, t.Selector), &corev1.Pod{}, nil, func(*corev1.Pod, bool) {
		for _, key := range t.owners() {
			t.Check(key)
		}
	}))
	return synced
}

// inform returns an informer that calls changed with each object that comes, changes or goes.
func inform[T metav1.Object](source *cache.ListWatch, example runtime.Object, index cache.Indexers, changed func(object T, gone bool)) (cache.Indexer, cache.Controller) {
	if index == nil {
		index = cache.Indexers{}
	}
	objects, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: source, ObjectType: example, Indexers: index,
		Transform: func(item any) (any, error) {
			item.(metav1.Object).SetManagedFields(nil)
			return item, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(item any) { changed(item.(T), false) },
			UpdateFunc: func(old, item any) {
				if len(index) > 0 { // it may have been another Gateway's
					changed(old.(T), false)
				}
				changed(item.(T), false)
			},
			DeleteFunc: func(item any) {
				if missed, ok := item.(cache.DeletedFinalStateUnknown); ok {
					item = missed.Obj
				}
				if object, ok := item.(T); ok {
					changed(object, true)
				}
			},
		},
	})
	return objects.(cache.Indexer), informer
}

// owners lists the Gateways that have a Service or an EndpointSlice, some of them twice.
func (t *term) owners() (keys []store.Key) {
	for _, path := range append(t.services.ListIndexFuncValues(byGateway), t.slices.ListIndexFuncValues(byGateway)...) {
		namespace, name, _ := cache.SplitMetaNamespaceKey(path) // at worst, it names no Gateway
		keys = append(keys, store.Key{Kind: store.KindGateway, Namespace: namespace, Name: name})
	}
	return keys
}

// madeFor lists a Gateway's objects of one kind. They are the cache's own, and must not be changed.
func madeFor[T any](objects cache.Indexer, key store.Key) []T {
	items, _ := objects.ByIndex(byGateway, key.Path()) // the index exists
	return typed[T](items)
}

func typed[T any](items []any) []T {
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects
}
