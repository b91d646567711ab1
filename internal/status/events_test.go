package status

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/typed/core/v1/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/store"
)

// A real API server cannot follow a clock that skips hours, so this one only records its calls.
func TestEventAboutCertificateIsRenewedUntilMended(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const eventLife = time.Hour
		api, key := &clienttesting.Fake{}, store.Key{Kind: store.KindIngress, Namespace: "shop", Name: "web"}
		events := func(namespace string) kube.Resource[*corev1.Event, *corev1.EventList] {
			return (&fake.FakeCoreV1{Fake: api}).Events(namespace)
		}
		reporter := NewReporter(&kube.Client{Events: events}, nil, store.New())
		var mended atomic.Bool
		go reporter.Run(t.Context(), func(store.Key) []diagnostic.Diagnostic {
			found := []diagnostic.Diagnostic{{Object: key, Severity: diagnostic.Warning, Reason: diagnostic.Unknown, Message: "is unknown."}}
			if !mended.Load() {
				found = append(found, diagnostic.Diagnostic{Object: key, Severity: diagnostic.Warning, Reason: diagnostic.Certificate, Message: "has expired."})
			}
			return found
		})
		raisedInAnEventsLife := func() map[diagnostic.Reason]int {
			<-time.After(eventLife)
			synctest.Wait()
			counts := map[diagnostic.Reason]int{}
			for _, action := range api.Actions() {
				counts[diagnostic.Reason(action.(clienttesting.CreateAction).GetObject().(*corev1.Event).Reason)]++
			}
			api.ClearActions()
			return counts
		}

		reporter.Check(key)
		if got := raisedInAnEventsLife(); got[diagnostic.Certificate] == 0 || got[diagnostic.Unknown] != 1 {
			t.Fatalf("raised %v at first, want both findings", got)
		}
		for hour := 2; hour <= 24; hour++ {
			if got := raisedInAnEventsLife(); len(got) != 1 || got[diagnostic.Certificate] < 1 || got[diagnostic.Certificate] > 2 {
				t.Fatalf("raised %v in hour %d, want only the certificate's Event, once or twice", got, hour)
			}
		}
		mended.Store(true)
		if got := raisedInAnEventsLife(); len(got) != 0 {
			t.Errorf("raised %v after the certificate was mended", got)
		}
	})
}
