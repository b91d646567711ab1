package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/fair"
	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// reportDelay lets what belongs together arrive: an Ingress often comes a moment before its Service.
const reportDelay = time.Second

// reminder is how often an Event about a certificate is renewed. The API server deletes an Event after an hour, and
// this one comes when nobody has changed anything, and so nobody is looking.
const reminder = 45 * time.Minute

// maxMessage is the API server's limit for an Event's note.
const maxMessage = 1024

// maxFindings is how many of one object's diagnostics are logged and raised.
const maxFindings = 50

// Reporter logs each new diagnostic, and raises it as an Event if there is a cluster.
type Reporter struct {
	client *kube.Client
	pod    *corev1.Pod
	store  *store.Store
	queue  workqueue.TypedRateLimitingInterface[store.Key]
	// told holds the digests of what has been said of each object and still holds.
	told map[store.Key][]string
	// reminded holds when the Events about an object's certificates were last raised.
	reminded map[store.Key]time.Time
	// closings holds the Event that says that an object is closed.
	closings map[store.Key]standingEvent

	mu sync.Mutex
	// applied holds the objects that are owed a Sync Event.
	applied map[store.Key]bool
}

// NewReporter returns a reporter. With a nil client it only logs.
func NewReporter(client *kube.Client, pod *corev1.Pod, objects *store.Store) *Reporter {
	return &Reporter{
		client: client, pod: pod, store: objects, queue: fair.NewQueue(store.NamespaceOf, time.Second, time.Minute),
		told: map[store.Key][]string{}, reminded: map[store.Key]time.Time{}, closings: map[store.Key]standingEvent{}, applied: map[store.Key]bool{},
	}
}

// Check has an object's diagnostics looked at.
func (r *Reporter) Check(key store.Key) {
	if r.client == nil { // files arrive whole
		r.queue.Add(key)
	} else {
		r.queue.AddAfter(key, reportDelay)
	}
}

// Applied owes the object a Sync Event.
func (r *Reporter) Applied(key store.Key) {
	r.mu.Lock()
	r.applied[key] = true
	r.mu.Unlock()
	r.Check(key)
}

// Run reports until ctx ends.
func (r *Reporter) Run(ctx context.Context, diagnose func(store.Key) []diagnostic.Diagnostic) {
	context.AfterFunc(ctx, r.queue.ShutDown)
	for {
		key, stopped := r.queue.Get()
		if stopped || ctx.Err() != nil {
			return
		}
		if err := r.report(ctx, key, diagnose(key)); err != nil && r.queue.NumRequeues(key) < 10 {
			r.queue.AddRateLimited(key)
		} else {
			r.queue.Forget(key)
		}
		r.queue.Done(key)
	}
}

func (r *Reporter) report(ctx context.Context, key store.Key, found []diagnostic.Diagnostic) (failure error) {
	subject := r.reference(key)
	var told []string
	found = mostImportant(found)
	remind := r.timeToRemind(key, found)
	for _, d := range found {
		digest := model.Digest(string(subject.UID), d.Detail())
		if isNew := !slices.Contains(r.told[key], digest); isNew || remind && d.Reason == diagnostic.Certificate {
			if isNew && r.queue.NumRequeues(key) == 0 {
				logFinding(d)
			}
			if err := r.raise(ctx, subject, corev1.EventTypeWarning, string(d.Reason), d.Detail()); err != nil {
				failure = err
				continue
			}
		}
		told = append(told, digest)
	}
	r.told[key] = told
	if told == nil {
		delete(r.told, key)
	}
	if failure == nil {
		failure = r.markClosing(ctx, key, subject, found)
	}
	r.mu.Lock()
	applied := r.applied[key]
	delete(r.applied, key)
	r.mu.Unlock()
	if applied && subject.Kind == string(key.Kind) {
		_ = r.raise(ctx, subject, corev1.EventTypeNormal, "Sync", "Applied to NGINX.") // it is only a courtesy
	}
	return failure
}

// timeToRemind reports whether the Events about an object's certificates are due, and has it looked at when they next are.
func (r *Reporter) timeToRemind(key store.Key, found []diagnostic.Diagnostic) (due bool) {
	if r.client == nil || !slices.ContainsFunc(found, func(d diagnostic.Diagnostic) bool { return d.Reason == diagnostic.Certificate }) {
		delete(r.reminded, key)
		return false
	}
	if due = time.Since(r.reminded[key]) >= reminder; due {
		r.reminded[key] = time.Now()
	}
	r.queue.AddAfter(key, time.Until(r.reminded[key].Add(reminder)))
	return due
}

// mostImportant keeps what closes routes, and as much else as maxFindings allows.
func mostImportant(found []diagnostic.Diagnostic) []diagnostic.Diagnostic {
	found = slices.DeleteFunc(found, func(d diagnostic.Diagnostic) bool { return d.Severity == diagnostic.Note })
	if len(found) <= maxFindings {
		return found
	}
	var closing, others []diagnostic.Diagnostic
	for _, d := range found {
		if d.Closes {
			closing = append(closing, d)
		} else {
			others = append(others, d)
		}
	}
	found = slices.Concat(closing, others)
	rest := found[maxFindings]
	rest.Field, rest.Message = "", fmt.Sprintf("has %d more problems; genkan check lists them all.", len(found)-maxFindings)
	return append(found[:maxFindings], rest)
}

// logFinding writes plain text, as a structured line would escape every quoted value.
func logFinding(d diagnostic.Diagnostic) {
	if line := strings.ReplaceAll(d.String(), "\n", " "); d.Closes || d.Severity == diagnostic.Error {
		klog.Error(line)
	} else {
		klog.Warning(line)
	}
}

// Waits tells an object why NGINX does not have its last change yet.
func (r *Reporter) Waits(ctx context.Context, key store.Key, why string) {
	message := "The change is not applied yet: " + why + "."
	klog.Warning(key.String() + ": " + message)
	go r.raise(ctx, r.reference(key), corev1.EventTypeWarning, "Waiting", message) //nolint:errcheck // the log has it too
}

// OnPod raises an Event on the controller's own pod.
func (r *Reporter) OnPod(ctx context.Context, eventType, reason, message string) {
	go r.raise(ctx, r.reference(store.Key{}), eventType, reason, message) //nolint:errcheck // the log has it too
}

// reference names an object, or in its absence the controller's pod.
func (r *Reporter) reference(key store.Key) corev1.ObjectReference {
	if object := store.Get[store.Object](r.store, key); object != nil {
		version := "v1"
		if key.Kind == store.KindIngress {
			version = "networking.k8s.io/v1"
		} else if key.Kind.IsGatewayAPI() {
			version = gatewayv1.GroupVersion.String()
		}
		return corev1.ObjectReference{APIVersion: version, Kind: string(key.Kind), Namespace: key.Namespace, Name: key.Name, UID: object.Meta().UID}
	}
	if r.pod == nil {
		return corev1.ObjectReference{}
	}
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: r.pod.Namespace, Name: r.pod.Name, UID: r.pod.UID}
}

// eventNamespace is the default one for an object that has none, as the API server demands.
func eventNamespace(subject corev1.ObjectReference) string {
	return cmp.Or(subject.Namespace, metav1.NamespaceDefault)
}

// eventName comes from what an Event says, so that all replicas and restarts together raise it once.
func eventName(subject corev1.ObjectReference, reason, message string) string {
	return strings.TrimRight(subject.Name[:min(len(subject.Name), 200)], ".-") + "." + model.Digest(string(subject.UID), reason, message)
}

func (r *Reporter) raise(ctx context.Context, subject corev1.ObjectReference, eventType, reason, message string) error {
	if r.client == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	now, events := metav1.Now(), r.client.Events(eventNamespace(subject))
	name := eventName(subject, reason, message)
	_, err := events.Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Name: name}, InvolvedObject: subject, Source: corev1.EventSource{Component: "genkan"},
		Type: eventType, Reason: reason, Message: strings.ToValidUTF8(message[:min(len(message), maxMessage)], ""),
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		_, err = events.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"lastTimestamp":%q}`, now.UTC().Format(time.RFC3339)), metav1.PatchOptions{})
	}
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) { // as when the namespace is being deleted
		return nil
	}
	return err
}
