package status

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/fair"
	"github.com/genkan-ingress/genkan/internal/provision"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Gateways is the part of a Writer that is for Gateway API.
type Gateways struct {
	// Status returns what NGINX bears out, which is nil for an object that is not ours. If that is not known, a Check follows.
	Status      func(store.Key) (status *gateway.Status, known bool)
	Provisioner *provision.Provisioner
	Metadata    metadata.Interface

	writer *Writer
	mu     sync.Mutex
	seen   map[store.Key]*source.Observed
	// written holds the Gateways whose status this process has made.
	written map[store.Key]bool
}

// AddGateways has the writer see to Gateway API too. Call it before Run.
func (w *Writer) AddGateways(g *Gateways) {
	g.writer, g.seen, g.written = w, map[store.Key]*source.Observed{}, map[store.Key]bool{}
	w.gateways = g
}

// Observe notes an object's status, or with nil that the object is gone, and mends it if someone else has changed it.
func (g *Gateways) Observe(key store.Key, observed *source.Observed) {
	g.mu.Lock()
	old := g.seen[key]
	if g.seen[key] = observed; observed == nil {
		delete(g.seen, key)
		delete(g.written, key)
	}
	g.mu.Unlock()
	if old != nil && observed != nil && old.ResourceVersion != observed.ResourceVersion {
		g.writer.enqueue(key)
	}
}

// Check has an object's status looked at, and a Gateway's Service.
func (g *Gateways) Check(key store.Key) {
	if key.Kind == store.KindGateway {
		g.Provisioner.Check(key)
	}
	g.writer.enqueue(key)
}

// CheckAll is Check for every object.
func (g *Gateways) CheckAll() {
	g.Provisioner.CheckAll()
	g.checkKinds(store.GatewayKinds...)
}

func (g *Gateways) checkKinds(kinds ...store.Kind) {
	for _, kind := range kinds {
		for _, key := range g.Provisioner.Store.Keys(kind) {
			g.writer.enqueue(key)
		}
	}
}

// ServiceChanged has the status looked at of all that depends on a Gateway's Service.
func (g *Gateways) ServiceChanged(key store.Key) {
	g.writer.enqueue(key)
	for _, set := range g.Provisioner.Store.Keys(store.KindListenerSet) {
		if g.parentOf(set) == key {
			g.writer.enqueue(set)
		}
	}
}

// lead writes until ctx ends. Each kind of each namespace has its turn, so a Gateway does not wait for its routes.
func (g *Gateways) lead(ctx context.Context) {
	queue := fair.NewQueue(func(key store.Key) string { return key.Namespace + "/" + string(key.Kind) }, 50*time.Millisecond, time.Minute)
	context.AfterFunc(ctx, queue.ShutDown)
	g.writer.mu.Lock()
	g.writer.gatewayQueue = queue
	g.writer.mu.Unlock()
	g.checkKinds(store.GatewayKinds...)
	var forbidden sync.Map // the kinds for which that has been told
	write := func(key store.Key) error {
		err := g.write(ctx, key)
		if apierrors.IsForbidden(err) {
			if _, told := forbidden.Swap(key.Kind, true); !told {
				slog.Error("cannot write the status of this kind; grant patch on it", "kind", key.Kind, "err", err)
			}
		} else if err != nil && ctx.Err() == nil && queue.NumRequeues(key) == 0 {
			slog.Error("cannot write a status; trying again", "object", key, "err", err)
		}
		return err
	}
	var running sync.WaitGroup
	for range writers {
		running.Go(func() { work(ctx, queue, write) })
	}
	running.Wait()
}

// write needs one request, and none if nothing differs.
func (g *Gateways) write(ctx context.Context, key store.Key) error {
	g.mu.Lock()
	seen := g.seen[key]
	g.mu.Unlock()
	if seen == nil || key.Kind == store.KindReferenceGrant || !provision.Watched(g.Provisioner.Store, g.Provisioner.Scope, key) {
		return nil
	}
	wanted, known := g.Status(key)
	if !known || wanted != nil && (wanted.UID != seen.UID || wanted.Generation != seen.Generation) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var old anyStatus
	_ = json.Unmarshal(seen.Status, &old) // what cannot be read is written anew
	status, known := g.compose(ctx, key, wanted, old)
	if !known {
		return nil
	}
	err := g.patch(ctx, key, seen, status.changesFrom(old))
	if apierrors.IsInvalid(err) && key.Kind == store.KindGatewayClass { // CRDs before v1.2 have features in another form
		status.SupportedFeatures = old.SupportedFeatures
		err = g.patch(ctx, key, seen, status.changesFrom(old))
	}
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) { // the watch brings the newer object
		return nil
	}
	return err
}

// compose returns the whole status that an object is to have. If that is not known, a Check follows.
func (g *Gateways) compose(ctx context.Context, key store.Key, wanted *gateway.Status, old anyStatus) (_ anyStatus, known bool) {
	var own anyStatus
	controller, known := g.Provisioner.Scope.GatewayController, true
	switch {
	case wanted == nil && g.isAbandoned(key):
		own = abandoned()
	case wanted == nil:
		return old.withEntries(own, controller), true
	case wanted.Class != nil:
		own = asAnyStatus(wanted.Class)
		own.Conditions = append(own.Conditions, g.supportedVersion(ctx, wanted.Generation)...)
		g.writer.enqueueAfter(key, recheckVersions)
	case wanted.Gateway != nil:
		own, known = g.gatewayStatus(key, wanted, old)
	case wanted.ListenerSet != nil:
		own, known = g.listenerSetStatus(key, wanted)
	case wanted.Route != nil:
		own = asAnyStatus(wanted.Route)
	case wanted.Policy != nil:
		own = asAnyStatus(wanted.Policy)
	}
	return old.with(own, controller), known
}

// patch holds only for the version that was seen, so it loses no one's entry and is never about another generation.
func (g *Gateways) patch(ctx context.Context, key store.Key, seen *source.Observed, changes map[string]json.RawMessage) error {
	if len(changes) == 0 {
		return nil
	}
	body, err := json.Marshal(map[string]any{"metadata": map[string]string{"resourceVersion": seen.ResourceVersion}, "status": changes})
	if err != nil {
		return err
	}
	return g.writer.client.Core.Patch(types.MergePatchType).AbsPath("/apis", gatewayv1.GroupName, seen.Version).
		NamespaceIfScoped(key.Namespace, key.Namespace != "").Resource(key.Kind.Resource()).Name(key.Name).SubResource("status").
		SetHeader("Accept", "application/json").Param("fieldValidation", "Ignore"). // older CRDs lack some fields
		Body(body).Do(ctx).Error()
}
