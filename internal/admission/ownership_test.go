package admission

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/manifest"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// claimOn is a namespace's only Ingress, made in the given year. Its one path is the namespace's name.
func claimOn(host, namespace string, year int, shareWith string) *networkingv1.Ingress {
	object := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{
		Namespace: namespace, Name: "web", CreationTimestamp: metav1.Date(year, 1, 1, 0, 0, 0, 0, time.UTC),
		Annotations: map[string]string{"kubernetes.io/ingress.class": "nginx", "genkan.io/share-host-with": shareWith},
	}}
	service := &networkingv1.IngressServiceBackend{Name: "app", Port: networkingv1.ServiceBackendPort{Number: 80}}
	object.Spec.Rules = []networkingv1.IngressRule{{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
		Paths: []networkingv1.HTTPIngressPath{{Path: "/" + namespace, Backend: networkingv1.IngressBackend{Service: service}}},
	}}}}
	return object
}

func TestAnOlderIngressCannotTakeAnOwnedHost(t *testing.T) {
	t.Parallel()
	elder, owner, guest := claimOn("elder.test", "elder", 2001, ""), claimOn("shop.test", "shop", 2002, "blog"), claimOn("shop.test", "blog", 2003, "")
	objects := store.New()
	objects.Apply([]store.Object{store.Convert(elder), store.Convert(owner), store.Convert(guest), store.Convert(&corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "ingress", Name: "genkan"}, Data: map[string]string{"host-ownership": "true"},
	})}, nil)
	options := compile.Options{Scope: settings.DefaultOptions().Scope}
	options.ConfigMap = value.Ref{Namespace: "ingress", Name: "genkan"}
	compiler := compile.New(objects, options, ingress.New())
	compiler.Update(objects.TakeChanges())

	for name, c := range map[string]struct {
		ingress, old manifest.Object
		refused      bool
	}{
		"a stranger's new Ingress":        {claimOn("shop.test", "stranger", 2004, ""), nil, true},
		"an older Ingress, edited":        {claimOn("shop.test", "elder", 2001, "*"), elder, true},
		"the same, onto a free host":      {claimOn("free.test", "elder", 2001, ""), elder, false},
		"an edit by the owner":            {claimOn("shop.test", "shop", 2002, "blog, search"), owner, false},
		"the owner sends its guest away":  {claimOn("shop.test", "shop", 2002, ""), owner, false},
		"an edit by a guest that it asks": {claimOn("shop.test", "blog", 2003, "search"), guest, false},
	} {
		if found := judge(compiler, c.ingress, c.old); slices.ContainsFunc(found, Refuses) != c.refused {
			t.Errorf("%s should be refused: %t; the findings are %v", name, c.refused, found)
		}
	}
}
