package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/store"
)

// refusal is why a Gateway does not get the Service that it asks for. The cause may pass, so it is tried again.
type refusal struct {
	reason  gatewayv1.GatewayConditionReason
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(reason gatewayv1.GatewayConditionReason, format string, args ...any) error {
	return &refusal{reason, fmt.Sprintf(format, args...)}
}

// reconcile makes, mends or removes the Service of a Gateway, and its EndpointSlices.
func (t *term) reconcile(ctx context.Context, key store.Key) error {
	object := t.dedicated(key)
	status, complete := t.Compiled.Wanted(key)
	if !complete { // what there is still follows the pods
		return t.followPods(ctx, key, typed[*corev1.Pod](t.pods.List()))
	}
	if object == nil && status != nil && (status.Service != nil || status.KeepService) {
		t.Check(key) // the store and the compiler are about to agree
		return nil
	}
	t.mu.Lock()
	plan := t.plans[key]
	t.mu.Unlock()
	if object == nil || status == nil || status.Service == nil {
		t.setOutcome(key, t.kept(object, status))
		if store.Get[*store.GatewayPorts](t.Store, store.Key{Kind: store.KindGatewayPorts, Namespace: key.Namespace, Name: key.Name}) != nil {
			t.Check(ledgerKey)
		}
		return t.keepOrRemove(ctx, key, object)
	}
	if plan.owner != ownerOf(object) || status.UID != object.UID || !slices.Equal(plan.ports, status.Service.Ports) {
		t.Check(ledgerKey) // which leads back here
		return t.followPods(ctx, key, typed[*corev1.Pod](t.pods.List()))
	}

	service, err := t.provide(ctx, object, status, plan)
	if isStale(err) {
		return err
	}
	outcome := Outcome{Service: service, wanted: status}
	if refused, ok := errors.AsType[*refusal](err); ok {
		outcome.Reason, outcome.Message = refused.reason, refused.message
	} else if err != nil {
		outcome.Reason, outcome.Message = gatewayv1.GatewayReasonNoResources, fmt.Sprintf("Its Service cannot be written: %v.", err)
	} else if plan.shortage != "" {
		outcome.Reason, outcome.Message = gatewayv1.GatewayReasonNoResources, plan.shortage
	}
	if !errors.Is(err, context.Canceled) {
		t.setOutcome(key, outcome)
	}
	return err
}

func (t *term) setOutcome(key store.Key, outcome Outcome) {
	t.mu.Lock()
	old := t.outcomes[key]
	if old.wanted != nil && outcome.wanted != nil && sameWish(old.wanted, outcome.wanted) {
		old.wanted = outcome.wanted
	}
	changed := !reflect.DeepEqual(outcome, old)
	if t.outcomes[key] = outcome; outcome.wanted == nil {
		delete(t.outcomes, key)
	}
	t.mu.Unlock()
	if changed {
		t.OnChange(key)
	}
}

// kept returns the Service that a Gateway still has while it is not accepted.
func (t *term) kept(object *store.Gateway, status *gateway.Status) (outcome Outcome) {
	if object == nil {
		return outcome
	}
	outcome.wanted = status
	for _, service := range madeFor[*corev1.Service](t.services, object.Key) {
		if t.isFor(service, object) {
			outcome.Service = service
		}
	}
	return outcome
}

// keepOrRemove is for a Gateway whose Service cannot be worked out now. The object is nil if the Gateway is to have none.
func (t *term) keepOrRemove(ctx context.Context, key store.Key, object *store.Gateway) error {
	return cmp.Or(t.remove(ctx, key, func(r record, _ string) bool { return object == nil || r.UID != object.UID }),
		t.followPods(ctx, key, typed[*corev1.Pod](t.pods.List())), t.dropLostPorts(ctx, key))
}

// dropLostPorts is for a Service that otherwise stays as it is. No other Gateway gets a port while it leads there.
func (t *term) dropLostPorts(ctx context.Context, key store.Key) (failure error) {
	for _, old := range madeFor[*corev1.Service](t.services, key) {
		service := old.DeepCopy()
		r, _ := t.recordOf(service)
		for i, port := range service.Spec.Ports {
			if t.replica.hasLost(r.owner, port.TargetPort.IntValue()) {
				service.Spec.Ports[i].TargetPort = nowhere
			}
		}
		if !reflect.DeepEqual(old, service) {
			_, err := t.Client.Services(service.Namespace).Update(ctx, service, metav1.UpdateOptions{})
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

// provide returns the Service as it now is, also with an error.
func (t *term) provide(ctx context.Context, object *store.Gateway, status *gateway.Status, plan plan) (*corev1.Service, error) {
	want := t.describe(object, status, plan)
	if err := t.remove(ctx, object.Key, func(r record, namespace string) bool {
		return r.UID != object.UID || r.Service != want.Name || namespace != want.Namespace
	}); err != nil {
		return nil, err
	}
	var service *corev1.Service
	if item, found, _ := t.services.GetByKey(want.Namespace + "/" + want.Name); found && t.isFor(item.(*corev1.Service), object) {
		service = item.(*corev1.Service)
	}
	err := cmp.Or(checkAnnotations(status.Service), t.checkAddress(ctx, object, status))
	if t.Scope.WatchNamespace != "" && want.Namespace != t.Scope.WatchNamespace {
		err = refuse(gatewayv1.GatewayReasonNoResources, "Genkan does not watch its own namespace, so it cannot keep a Service there; remove the key namespace from the class's parameters.")
	}
	if err == nil && (service != nil || slices.Max(plan.targets) > 0) { // a load balancer that leads nowhere would still cost money
		service, err = t.apply(ctx, object, service, want)
	}
	if service == nil {
		return nil, cmp.Or(err, t.followPods(ctx, object.Key, typed[*corev1.Pod](t.pods.List())))
	}
	if err != nil && !isStale(err) {
		err = cmp.Or(t.dropLostPorts(ctx, object.Key), err)
	}
	return service, cmp.Or(t.syncSlices(ctx, service, want, typed[*corev1.Pod](t.pods.List())), err)
}

func (t *term) isFor(service *corev1.Service, object *store.Gateway) bool {
	r, ours := t.recordOf(service)
	return ours && r.UID == object.UID
}

// apply creates the Service if old is nil, and else mends it.
func (t *term) apply(ctx context.Context, object *store.Gateway, old, want *corev1.Service) (*corev1.Service, error) {
	services := t.Client.Services(want.Namespace)
	if old == nil {
		found, err := services.Get(ctx, want.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			created, err := services.Create(ctx, want, metav1.CreateOptions{})
			if err != nil {
				return nil, explain(err, want)
			}
			return created, nil
		case err != nil:
			return nil, err
		case t.isFor(found, object): // the watch is behind, or someone has removed the label that it goes by
			old = found
		case found.DeletionTimestamp == nil:
			return nil, refuse(gatewayv1.GatewayReasonNoResources,
				"The Service %s/%s exists and is not this Gateway's, so Genkan leaves it alone; delete it, or rename the Gateway.", want.Namespace, want.Name)
		default:
			old = found
		}
	}
	if old.DeletionTimestamp != nil {
		return nil, refuse(gatewayv1.GatewayReasonPending, "The Service %s/%s is being deleted, and is made anew once it is gone.", old.Namespace, old.Name)
	}
	if want.Spec.ClusterIP != "" && want.Spec.ClusterIP != old.Spec.ClusterIP { // that field cannot be changed
		return nil, cmp.Or(t.remove(ctx, object.Key, func(record, string) bool { return true }),
			refuse(gatewayv1.GatewayReasonPending, "The Service %s/%s is made anew, for its new address.", old.Namespace, old.Name))
	}
	mended := t.mend(old, want)
	if equality.Semantic.DeepEqual(old, mended) {
		return old, nil
	}
	updated, err := services.Update(ctx, mended, metav1.UpdateOptions{})
	if err != nil {
		return old, explain(err, want)
	}
	return updated, nil
}

// explain tells a static address that the API server refuses from other errors.
func explain(err error, want *corev1.Service) error {
	if refused, ok := errors.AsType[*apierrors.StatusError](err); ok && want.Spec.ClusterIP != "" && refused.ErrStatus.Details != nil &&
		slices.ContainsFunc(refused.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field == "spec.clusterIPs" }) {
		return refuse(gatewayv1.GatewayReasonAddressNotUsable, "spec.addresses: %v; choose a free address of the cluster's Service range.", err)
	}
	return err
}

// remove deletes those of a Gateway's EndpointSlices and Services that are unwanted.
func (t *term) remove(ctx context.Context, key store.Key, unwanted func(r record, namespace string) bool) (failure error) {
	remove := func(object metav1.Object, del func(context.Context, string, metav1.DeleteOptions) error) {
		if r, _ := t.recordOf(object); unwanted(r, object.GetNamespace()) && object.GetDeletionTimestamp() == nil {
			if err := del(ctx, object.GetName(), *metav1.NewPreconditionDeleteOptions(string(object.GetUID()))); !isStale(err) {
				failure = cmp.Or(failure, err)
			}
		}
	}
	for _, slice := range madeFor[*discoveryv1.EndpointSlice](t.slices, key) {
		remove(slice, t.Client.EndpointSlices(slice.Namespace).Delete)
	}
	for _, service := range madeFor[*corev1.Service](t.services, key) {
		remove(service, t.Client.Services(service.Namespace).Delete)
	}
	return failure
}
