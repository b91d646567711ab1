package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
)

// plan is the ports that the ledger has for a Gateway.
type plan struct {
	owner
	ports []gateway.ServicePort
	// targets holds NGINX's port for each of the ports, or 0. Then shortage says why.
	targets  []int
	shortage string
}

// dedicated returns a Gateway if it is of a dedicated class of ours. Such a one keeps its Service and its ports
// even while it is not accepted, so that a slip in its spec or in the class's parameters does not cost its address.
func (t *term) dedicated(key store.Key) *store.Gateway {
	object := store.Get[*store.Gateway](t.Store, key)
	if object == nil || !Watched(t.Store, t.Scope, key) {
		return nil
	}
	class := store.Get[*store.GatewayClass](t.Store, store.Key{Kind: store.KindGatewayClass, Name: string(object.Spec.GatewayClassName)})
	if class == nil || string(class.Spec.ControllerName) != t.Scope.GatewayController || class.Spec.ParametersRef == nil {
		return nil
	}
	return object
}

// Watched reports whether --watch-namespace-selector admits an object. Others may be the business of another Genkan.
func Watched(objects *store.Store, scope *settings.Scope, key store.Key) bool {
	return scope.WatchNamespaceSelector == "" || key.Namespace == "" ||
		store.Get[*store.Namespace](objects, store.Key{Kind: store.KindNamespace, Name: key.Namespace}) != nil
}

func ownerOf(object *store.Gateway) owner { return owner{object.Namespace, object.Name, object.UID} }

// complete reports whether the absence of a Gateway or a class from the store means that it is gone. Ask after looking.
func (t *term) complete() bool {
	_, complete := t.Compiled.Wanted(store.Key{})
	return complete
}

// allocate brings the ledger in line with what the Gateways need, and then their plans in line with the ledger.
func (t *term) allocate(ctx context.Context) error {
	old, meta := t.replica.read()
	if !t.complete() {
		return nil
	}
	a := &allocation{ledger: old.clone(), pools: t.Scope.GatewayPorts, now: time.Now(), targeted: t.targeted()}
	if len(a.ports) == 0 {
		a.rebuild()
	}
	var plans map[store.Key]plan
	plans, a.wanted = t.wishes(a.ledger)
	if !t.complete() {
		return nil
	}
	pods := typed[*corev1.Pod](t.pods.List())
	for _, pod := range pods {
		if isReady(pod) {
			a.pods = append(a.pods, pod.Name)
		}
	}
	slices.Sort(a.pods)
	a.run()

	var err error
	if !t.hasLedger.Load() {
		err = errors.New("Genkan may not read it")
	} else if !maps.Equal(old.ports, a.ports) || meta == nil && len(a.ports) > 0 {
		maps.DeleteFunc(a.confirmed, func(name string, _ int64) bool {
			return !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == name })
		})
		if err = t.writeLedger(ctx, a.ledger, meta); err == nil || isStale(err) {
			return err // the watch brings the next turn
		}
	}
	t.setPlans(plans, old.held(t.Scope.GatewayPorts), a.refused, err)
	for port, claims := range a.targeted {
		for _, c := range claims {
			if t.replica.hasLost(c.owner, port) {
				t.Check(c.key(store.KindGateway))
			}
		}
	}
	if len(a.refused) > 0 {
		t.queue.AddAfter(ledgerKey, confirmEvery)
	}
	return err
}

// wishes returns a plan with no targets for each accepted Gateway, and all claims in the order of their Gateways' age.
func (t *term) wishes(l ledger) (plans map[store.Key]plan, wanted []claim) {
	var gateways []*store.Gateway
	for _, key := range t.Store.Keys(store.KindGateway) {
		if object := t.dedicated(key); object != nil {
			gateways = append(gateways, object)
		}
	}
	slices.SortFunc(gateways, func(a, b *store.Gateway) int {
		return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Path(), b.Path()))
	})
	held := map[owner][]claim{}
	for _, port := range slices.Sorted(maps.Values(l.held(t.Scope.GatewayPorts))) {
		e := l.ports[port]
		held[e.owner] = append(held[e.owner], e.claim)
	}
	plans = map[store.Key]plan{}
	for _, object := range gateways {
		status, _ := t.Compiled.Wanted(object.Key)
		if status == nil || status.Service == nil || status.UID != object.UID {
			wanted = append(wanted, held[ownerOf(object)]...)
			continue
		}
		plans[object.Key] = plan{owner: ownerOf(object), ports: status.Service.Ports}
		for _, port := range status.Service.Ports {
			wanted = append(wanted, claim{ownerOf(object), port.Port, port.Pool})
		}
	}
	return plans, wanted
}

// targeted returns where Services lead. One that a tenant's finalizer keeps does not count, as it has lost its EndpointSlices.
func (t *term) targeted() map[int][]claim {
	targeted := map[int][]claim{}
	for _, service := range typed[*corev1.Service](t.services.List()) {
		if r, ours := t.recordOf(service); ours && (service.DeletionTimestamp == nil || service.Namespace == t.Pod.Namespace) {
			for _, port := range service.Spec.Ports {
				if target := port.TargetPort.IntValue(); target != 0 {
					targeted[target] = append(targeted[target], claim{owner: r.owner, Port: int(port.Port)})
				}
			}
		}
	}
	return targeted
}

// setPlans fills in the targets, and has the Gateways looked at whose plan has changed.
func (t *term) setPlans(plans map[store.Key]plan, held map[claim]int, refused map[claim]string, failure error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key, p := range plans {
		for _, port := range p.ports {
			c := claim{p.owner, port.Port, port.Pool}
			p.targets = append(p.targets, held[c])
			if held[c] == 0 && failure != nil {
				p.shortage = fmt.Sprintf("Its ports cannot be recorded in the ConfigMap %s/%s: %v.", t.Pod.Namespace, t.ledgerName(), failure)
			} else if held[c] == 0 {
				p.shortage = cmp.Or(p.shortage, refused[c])
			}
		}
		if plans[key] = p; !reflect.DeepEqual(p, t.plans[key]) {
			t.queue.Add(key)
		}
	}
	t.plans = plans
}
