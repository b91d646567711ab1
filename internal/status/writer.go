// Package status tells the cluster how things stand: each Ingress's address and the statuses of Gateway API,
// written by the elected leader, and diagnostics as Events. None of it is on the way to NGINX.
package status

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/genkan-ingress/genkan/internal/fair"
	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
)

type addressList = []networkingv1.IngressLoadBalancerIngress

// Served says which Ingresses NGINX serves.
type Served interface {
	Serves(store.Key) bool
	Served() []store.Key
}

// Writer keeps the addresses in the status of our Ingresses right.
type Writer struct {
	client  *kube.Client
	pod     *corev1.Pod
	options settings.Status
	// gateways is nil without Gateway API.
	gateways *Gateways
	// looked says that this term's first search for the addresses has ended.
	looked atomic.Bool

	mu sync.Mutex
	// seen holds each Ingress's addresses as the watch last showed them.
	seen map[store.Key]unique.Handle[string]
	// wanted is empty until the controller's address is known, and is never emptied again.
	wanted      addressList
	wantedPrint unique.Handle[string]
	// The queues take nothing unless this replica leads. Gateway API has its own, so that its trouble delays no Ingress.
	queue, gatewayQueue keyQueue
}

type keyQueue = workqueue.TypedRateLimitingInterface[store.Key]

const writers = 4

// NewWriter returns a writer that writes nothing until Run.
func NewWriter(client *kube.Client, pod *corev1.Pod, options settings.Status) *Writer {
	return &Writer{client: client, pod: pod, options: options, seen: map[store.Key]unique.Handle[string]{}}
}

func fingerprint(addresses addressList) unique.Handle[string] {
	text := ""
	for _, address := range addresses {
		text += fmt.Sprintln(address.IP, address.Hostname)
	}
	return unique.Make(text)
}

// Observe notes an Ingress's addresses, and mends them if another controller has changed or blanked them.
func (w *Writer) Observe(key store.Key, addresses addressList, gone bool) {
	w.mu.Lock()
	_, known := w.seen[key]
	w.seen[key] = fingerprint(addresses)
	if gone {
		delete(w.seen, key)
	}
	w.mu.Unlock()
	if known { // a new one is checked once it is served
		w.Check(key)
	}
}

// Check has an Ingress's status looked at.
func (w *Writer) Check(key store.Key) {
	w.mu.Lock()
	seen, known := w.seen[key]
	differs := known && len(w.wanted) > 0 && seen != w.wantedPrint
	w.mu.Unlock()
	if differs {
		w.enqueue(key)
	}
}

// enqueue pauses, which leaves the CPUs to the change that made the object ours.
func (w *Writer) enqueue(key store.Key) { w.enqueueAfter(key, 50*time.Millisecond) }

func (w *Writer) enqueueAfter(key store.Key, pause time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	queue := w.queue
	if key.Kind != store.KindIngress {
		queue = w.gatewayQueue
	}
	if queue != nil {
		queue.AddAfter(key, pause)
	}
}

// lead writes until ctx ends.
func (w *Writer) lead(ctx context.Context, served Served) {
	queue := fair.NewQueue(store.NamespaceOf, 50*time.Millisecond, 10*time.Second)
	w.mu.Lock()
	w.queue = queue
	w.mu.Unlock()
	var running sync.WaitGroup
	for range writers {
		running.Go(func() { work(ctx, queue, func(key store.Key) error { return w.update(ctx, key, served) }) })
	}
	if w.gateways != nil {
		running.Go(func() { w.gateways.lead(ctx) })
	}
	w.followAddresses(ctx, func(addresses addressList) {
		w.mu.Lock()
		w.wanted, w.wantedPrint = addresses, fingerprint(addresses)
		w.mu.Unlock()
		for _, key := range served.Served() {
			w.Check(key)
		}
		if w.gateways != nil {
			w.gateways.checkKinds(store.KindGateway)
		}
	})
	w.mu.Lock()
	w.queue = nil
	w.mu.Unlock()
	queue.ShutDown()
	running.Wait()
}

// work handles keys until ctx ends or the queue is shut down, and tries again those that fail.
func work(ctx context.Context, queue keyQueue, handle func(store.Key) error) {
	for ctx.Err() == nil {
		key, stopped := queue.Get()
		if stopped {
			return
		}
		if handle(key) == nil {
			queue.Forget(key)
		} else {
			queue.AddRateLimited(key)
		}
		queue.Done(key)
	}
}

func (w *Writer) update(ctx context.Context, key store.Key, served Served) error {
	if !served.Serves(key) {
		return nil
	}
	wanted, _ := w.knownAddresses()
	err := w.write(ctx, key, wanted)
	if err != nil && !apierrors.IsConflict(err) && ctx.Err() == nil {
		slog.Error("cannot write an Ingress's status; trying again", "ingress", key.Path(), "err", err)
	}
	return err
}

// write reads the Ingress first: a status update replaces the metadata too, which the store has cut down.
func (w *Writer) write(ctx context.Context, key store.Key, addresses addressList) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	ingress, err := w.client.Ingresses(key.Namespace).Get(ctx, key.Name, metav1.GetOptions{})
	if err == nil && fingerprint(ingress.Status.LoadBalancer.Ingress) != fingerprint(addresses) {
		ingress.Status.LoadBalancer.Ingress = addresses
		err = w.client.Networking.Put().Namespace(key.Namespace).Resource("ingresses").Name(key.Name).SubResource("status").Body(ingress).Do(ctx).Error()
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
