package status

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// An Event outlives its cause, and expires while the cause lasts. So that `genkan check` can tell what is closed now,
// one Event of each closed object has a label, is renewed for as long as it holds, and then loses the label.
const (
	// ClosingSelector is that label. Its value is the severity.
	ClosingSelector = "genkan.io/closes"
	renewal         = 5 * time.Minute
	// closingLife ends a closing whose controller has gone. It allows for one lost renewal, and for clocks that differ.
	closingLife = 2*renewal + 2*time.Minute
)

// Closing is a controller's word that an object's routes answer an error.
type Closing struct {
	Object   store.Key
	Severity diagnostic.Severity
	Reason   diagnostic.Reason
	Message  string
	Seen     time.Time

	uid types.UID
}

// ClosingOf reads an Event that ClosingSelector has selected.
func ClosingOf(event *corev1.Event) Closing {
	object, severity := event.InvolvedObject, diagnostic.Warning
	if event.Labels[ClosingSelector] == string(diagnostic.Error) {
		severity = diagnostic.Error
	}
	return Closing{
		Object: store.Key{Kind: store.Kind(object.Kind), Namespace: object.Namespace, Name: object.Name}, uid: object.UID,
		Severity: severity, Reason: diagnostic.Reason(event.Reason), Message: event.Message, Seen: event.LastTimestamp.Time,
	}
}

// Holds reports whether the closing is about this very object, and recent.
func (c Closing) Holds(uid types.UID, now time.Time) bool {
	return c.uid == uid && now.Sub(c.Seen) < closingLife
}

// standingEvent is an Event with the label.
type standingEvent struct {
	namespace, name string
	renewed         time.Time
}

// markClosing keeps the label on the Event of the first diagnostic that closes the object, and on no other.
func (r *Reporter) markClosing(ctx context.Context, key store.Key, subject corev1.ObjectReference, found []diagnostic.Diagnostic) error {
	if r.client == nil {
		return nil
	}
	var wanted standingEvent
	at := slices.IndexFunc(found, func(d diagnostic.Diagnostic) bool { return d.Closes })
	if at >= 0 {
		wanted = standingEvent{namespace: eventNamespace(subject), name: eventName(subject, string(found[at].Reason), found[at].Detail())}
	}
	if old, had := r.closings[key]; had && old.name == wanted.name {
		wanted = old
	} else if had {
		if err := r.label(ctx, old, "null"); err != nil && !apierrors.IsNotFound(err) {
			return err
		}
		delete(r.closings, key)
	}
	if at < 0 {
		return nil
	}
	if d := found[at]; time.Since(wanted.renewed) >= renewal {
		severity := fmt.Sprintf("%q", d.Severity)
		err := r.label(ctx, wanted, severity)
		if apierrors.IsNotFound(err) { // someone has deleted it
			if err = r.raise(ctx, subject, corev1.EventTypeWarning, string(d.Reason), d.Detail()); err == nil {
				err = r.label(ctx, wanted, severity)
			}
		}
		if err != nil && !apierrors.IsNotFound(err) {
			r.queue.AddAfter(key, renewal) // the retries may run out first
			return err
		}
		wanted.renewed = time.Now()
	}
	r.closings[key] = wanted
	r.queue.AddAfter(key, time.Until(wanted.renewed.Add(renewal)))
	return nil
}

// label sets the label to a JSON value, and renews the Event.
func (r *Reporter) label(ctx context.Context, event standingEvent, value string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}},"lastTimestamp":%q}`, ClosingSelector, value, time.Now().UTC().Format(time.RFC3339))
	_, err := r.client.Events(event.namespace).Patch(ctx, event.name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
