package store_test

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/internal/store"
)

func wantChanges(t *testing.T, s *store.Store, want string) {
	t.Helper()
	var got []string
	for _, key := range s.TakeChanges() {
		got = append(got, key.String())
	}
	slices.Sort(got)
	if strings.Join(got, ", ") != want {
		t.Errorf("the changes are %q, want %q", got, want)
	}
}

func TestWhatGenkanDoesNotReadIsNoChange(t *testing.T) {
	s := store.New()
	ingress := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", Annotations: map[string]string{}}}
	s.Put(store.Convert(ingress))
	wantChanges(t, s, "Ingress shop/web")

	ingress.ResourceVersion, ingress.Annotations[corev1.LastAppliedConfigAnnotation] = "2", "{}"
	ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: "192.0.2.1"}}
	s.Put(store.Convert(ingress))
	s.Delete(store.Key{Kind: store.KindIngress, Namespace: "shop", Name: "absent"})
	wantChanges(t, s, "")

	ingress.Annotations["note"] = "new"
	s.Put(store.Convert(ingress))
	wantChanges(t, s, "Ingress shop/web")
}

func TestASliceChangesTheServicesThatItLeavesAndJoins(t *testing.T) {
	s, key := store.New(), store.Key{Kind: store.KindSlice, Namespace: "shop", Name: "pods"}
	count := func(service string) int { return len(s.Slices(store.Key{Namespace: "shop", Name: service})) }
	s.Put(&store.Slice{Metadata: store.Metadata{Key: key}, Service: "old"})
	wantChanges(t, s, "EndpointSlice shop/old")

	s.Put(&store.Slice{Metadata: store.Metadata{Key: key}, Service: "new"})
	wantChanges(t, s, "EndpointSlice shop/new, EndpointSlice shop/old")
	if count("old") != 0 || count("new") != 1 {
		t.Errorf("old has %d slices, and new %d", count("old"), count("new"))
	}
	s.Delete(key)
	wantChanges(t, s, "EndpointSlice shop/new")
	if count("new") != 0 {
		t.Error("the deleted slice is still listed")
	}
}
