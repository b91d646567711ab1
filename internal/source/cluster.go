package source

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/genkan-ingress/genkan/internal/fair"
	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Cluster is an API server. It watches only the metadata of Secrets and ConfigMaps, and
// fetches the content of those passed to Load, so the rest cost next to nothing.
type Cluster struct {
	// OnStatus, if set before Start, is called with the addresses in each Ingress's status. gone says that the Ingress was deleted.
	OnStatus func(key store.Key, addresses []networkingv1.IngressLoadBalancerIngress, gone bool)
	// Gateways, if set before Start, has the kinds of Gateway API watched too.
	Gateways *Gateways

	config   *rest.Config
	client   *kube.Client
	names    metadata.Interface
	store    *store.Store
	scope    settings.Scope
	toLoad   workqueue.TypedRateLimitingInterface[store.Key]
	noAccess map[store.Kind]bool
}

// NewCluster returns a source for an API server.
func NewCluster(config *rest.Config, objects *store.Store, scope settings.Scope) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // the number of loaders limits the load on the API server
	names, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	client, err := kube.New(config)
	return &Cluster{
		config: config, client: client, names: names, store: objects, scope: scope,
		toLoad: fair.NewQueue(store.NamespaceOf, 100*time.Millisecond, 5*time.Second), noAccess: map[store.Kind]bool{},
	}, err
}

// ReadsClasses reports, after Start, whether IngressClasses may be read. With only namespaced RBAC they may not.
func (c *Cluster) ReadsClasses() bool { return !c.noAccess[store.KindClass] }

// watchTarget is one kind in one namespace, or in all.
type watchTarget struct {
	kind      store.Kind
	namespace string
	// optional says to skip the target if RBAC forbids listing it.
	optional bool
}

func (c *Cluster) watchTargets() []watchTarget {
	scope := c.scope.WatchNamespace
	targets := []watchTarget{{kind: store.KindClass, optional: true}}
	for _, kind := range []store.Kind{store.KindIngress, store.KindService, store.KindSlice, store.KindSecret, store.KindConfigMap} {
		targets = append(targets, watchTarget{kind: kind, namespace: scope})
	}
	if c.scope.WatchNamespaceSelector != "" {
		targets = append(targets, watchTarget{kind: store.KindNamespace})
	}
	// The objects that flags name may be outside the one watched namespace.
	for _, extra := range []watchTarget{
		{store.KindConfigMap, c.scope.ConfigMap.Namespace, true}, {store.KindSecret, c.scope.DefaultSSLCertificate.Namespace, true},
		{store.KindConfigMap, c.scope.TCPServices.Namespace, true}, {store.KindConfigMap, c.scope.UDPServices.Namespace, true},
		{store.KindService, c.scope.DefaultBackendService.Namespace, true}, {store.KindSlice, c.scope.DefaultBackendService.Namespace, true},
	} {
		if scope != "" && extra.namespace != "" && extra.namespace != scope && !slices.Contains(targets, extra) {
			targets = append(targets, extra)
		}
	}
	return targets
}

// Start implements Source.
func (c *Cluster) Start(ctx context.Context) error {
	var gateways *gatewayWatches
	if c.Gateways != nil {
		gateways = c.watchGateways(ctx)
	}
	var listed []chan struct{}
	for _, f := range c.watchTargets() {
		target := c.newTarget(f)
		source, example := target.open()
		if _, err := source.ListWithContext(ctx, metav1.ListOptions{Limit: 1}); apierrors.IsForbidden(err) && f.optional {
			c.noAccess[f.kind] = true
			slog.Warn("RBAC forbids listing this kind; going on without it", "kind", f.kind, "namespace", f.namespace)
			continue
		} else if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			return fmt.Errorf("%w; grant list and watch, or keep to one namespace with --watch-namespace", err)
		}
		listed = append(listed, target.listed)
		go newReflector(source, example, target).RunWithContext(ctx)
	}
	context.AfterFunc(ctx, c.toLoad.ShutDown)
	for range loaders {
		go c.runLoader(ctx)
	}
	for _, done := range listed {
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if gateways != nil {
		gateways.await(ctx)
	}
	return ctx.Err()
}

func newReflector(source *cache.ListWatch, example runtime.Object, target *reflectorStore) *cache.Reflector {
	// client-go's default backoff grows to a minute, which is too long to go without endpoints.
	backoff := &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 5, Cap: 3 * time.Second}
	return cache.NewReflectorWithOptions(source, example, target, cache.ReflectorOptions{Name: string(target.kind), Backoff: backoff})
}

// reflectorStore puts what a reflector sees straight into the store, so that no second copy is kept.
type reflectorStore struct {
	*Cluster
	watchTarget
	// version is set only where it depends on the CRD.
	version string
	listed  chan struct{}
	once    sync.Once
}

func (c *Cluster) newTarget(target watchTarget) *reflectorStore {
	return &reflectorStore{Cluster: c, watchTarget: target, listed: make(chan struct{})}
}

func (s *reflectorStore) isListed() bool {
	select {
	case <-s.listed:
		return true
	default:
		return false
	}
}

// trimmed is an object reduced to the fields that Genkan reads. The reflector holds these during a list.
type trimmed struct {
	object    store.Object
	addresses []networkingv1.IngressLoadBalancerIngress
	observed  *Observed
}

// GetObjectKind implements runtime.Object.
func (t *trimmed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject implements runtime.Object. A trimmed object never changes.
func (t *trimmed) DeepCopyObject() runtime.Object { return t }

// GetObjectMeta lets the reflector make a key.
func (t *trimmed) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: t.object.Meta().Namespace, Name: t.object.Meta().Name}
}

func (s *reflectorStore) trim(item any) *trimmed {
	switch o := item.(type) {
	case *trimmed:
		return o
	case *metav1.PartialObjectMetadata:
		return &trimmed{object: store.Unloaded(s.kind, o)}
	case *networkingv1.Ingress:
		// The decoded map is kept. One that is dropped for a copy leaves a hole beside that, and so costs as much again.
		bare := *o
		bare.Annotations = nil
		ingress := store.Convert(&bare).(*store.Ingress)
		ingress.Annotations = store.TrimAnnotations(o.Annotations)
		return &trimmed{object: ingress, addresses: o.Status.LoadBalancer.Ingress}
	case *gatewayItem:
		return o.trim(s.kind, s.version)
	}
	return &trimmed{object: store.Convert(item.(runtime.Object))}
}

// Transformer implements cache.TransformingStore.
func (s *reflectorStore) Transformer() cache.TransformFunc {
	return func(item any) (any, error) { return s.trim(item), nil }
}

// Add implements cache.ReflectorStore, as do the methods below.
func (s *reflectorStore) Add(item any) error {
	t := s.trim(item)
	key := t.object.Meta().Key
	s.store.Update(key, func(old store.Object) store.Object {
		if known, isData := old.(*store.Data); isData && known.UID == t.object.Meta().UID {
			newer := *known // the old content is served until the new content is loaded
			newer.Version = t.object.(*store.Data).Version
			return &newer
		}
		return t.object
	})
	if s.kind == store.KindIngress && s.OnStatus != nil {
		s.OnStatus(key, t.addresses, false)
	} else if t.observed != nil {
		s.Gateways.OnStatus(key, t.observed)
	}
	return nil
}

func (s *reflectorStore) Update(item any) error { return s.Add(item) }

func (s *reflectorStore) Delete(item any) error {
	s.remove(s.trim(item).object.Meta().Key)
	return nil
}

func (s *reflectorStore) remove(key store.Key) {
	s.store.Delete(key)
	if s.kind == store.KindIngress && s.OnStatus != nil {
		s.OnStatus(key, nil, true)
	} else if s.kind.IsGatewayAPI() {
		s.Gateways.OnStatus(key, nil)
	}
}

func (s *reflectorStore) Replace(items []any, _ string) error {
	present := make(map[store.Key]bool, len(items))
	for _, item := range items {
		t := s.trim(item)
		present[t.object.Meta().Key] = true
		_ = s.Add(t)
	}
	for _, key := range s.store.Keys(s.kind) {
		if !present[key] && (s.namespace == "" || key.Namespace == s.namespace) {
			s.remove(key)
		}
	}
	s.once.Do(func() { close(s.listed) })
	return nil
}

func (s *reflectorStore) Resync() error { return nil }
