package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/status"
	"github.com/genkan-ingress/genkan/internal/store"
)

const kindEvent store.Kind = "Event"

// lister lists a kind in one namespace, or in all.
type lister func(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error)

func namespaced[L runtime.Object, C interface {
	List(context.Context, metav1.ListOptions) (L, error)
}](client func(namespace string) C) lister {
	return func(ctx context.Context, namespace string, options metav1.ListOptions) (runtime.Object, error) {
		return client(namespace).List(ctx, options)
	}
}

// ReadCluster only lists. It reads every namespace that it may, as Ingresses affect each other,
// and the report keeps to the given one, if any. Of Secrets and ConfigMaps it reads those that are named.
func ReadCluster(ctx context.Context, config *rest.Config, namespace string) (*Input, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // it asks one thing at a time
	client, err := kube.New(config)
	if err != nil {
		return nil, err
	}
	names, err := metadata.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	namesOf := func(resource string) lister {
		return namespaced(names.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace)
	}
	in := newInput()
	in.namespace, in.closings = namespace, map[store.Key]status.Closing{}
	whole := map[store.Kind]lister{store.KindSecret: namespaced(client.Secrets), store.KindConfigMap: namespaced(client.ConfigMaps)}
	in.fetch = func(ctx context.Context, key store.Key) (found store.Object, err error) {
		byName := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", key.Name).String()}
		if listed, is := in.objects[key].(*store.Data); is { // the API server can then answer from its cache
			byName.ResourceVersion, byName.ResourceVersionMatch = listed.Version, metav1.ResourceVersionMatchNotOlderThan
		}
		err = each(ctx, whole[key.Kind], key.Namespace, byName, func(object runtime.Object) { found = store.Convert(object) })
		return found, err
	}
	controllers := metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=controller"}
	for _, feed := range []struct {
		kind    store.Kind
		list    lister
		options metav1.ListOptions
	}{
		{kind: store.KindIngress, list: namespaced(client.Ingresses)},
		{kind: store.KindService, list: namespaced(client.Services)},
		{kind: store.KindSecret, list: namesOf("secrets")},
		{kind: store.KindConfigMap, list: namesOf("configmaps")},
		{kind: store.KindClass, list: func(ctx context.Context, _ string, options metav1.ListOptions) (runtime.Object, error) {
			return client.IngressClasses.List(ctx, options)
		}},
		{kind: store.KindNamespace, list: func(ctx context.Context, _ string, options metav1.ListOptions) (runtime.Object, error) {
			return client.Namespaces.List(ctx, options)
		}},
		{"Deployment", namespaced(client.Deployments), controllers},
		{"DaemonSet", namespaced(client.DaemonSets), controllers},
		{kindEvent, namespaced(client.Events), metav1.ListOptions{LabelSelector: status.ClosingSelector}},
	} {
		take := func(object runtime.Object) { in.take(feed.kind, object) }
		err := each(ctx, feed.list, "", feed.options, take)
		if apierrors.IsForbidden(err) && namespace != "" {
			err = each(ctx, feed.list, namespace, feed.options, take)
		}
		switch {
		case apierrors.IsForbidden(err) && feed.kind == store.KindIngress:
			return nil, fmt.Errorf("%w; name a namespace that you may read with --namespace", err)
		case apierrors.IsForbidden(err):
			in.unseen[feed.kind] = fmt.Sprintf("You may not list any %s", feed.kind)
		case err != nil:
			return nil, fmt.Errorf("cannot read the cluster: %w", err)
		}
	}
	return in, in.readGatewayAPI(ctx, config)
}

// ReadClusterWithPods is ReadCluster for all namespaces, with the EndpointSlices. It fails if it cannot see all that decides an answer.
func ReadClusterWithPods(ctx context.Context, config *rest.Config) (*Input, error) {
	in, err := ReadCluster(ctx, config, "")
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // --namespace would not help
	}
	for _, kind := range []store.Kind{store.KindClass, store.KindService, store.KindSecret, store.KindConfigMap} {
		if in.unseen[kind] != "" {
			return nil, fmt.Errorf("you may not list any %s", kind)
		}
	}
	return in, in.ReadPods(ctx, config)
}

// ReadPods adds the EndpointSlices of all namespaces.
func (in *Input) ReadPods(ctx context.Context, config *rest.Config) error {
	client, err := kube.New(config)
	if err != nil {
		return err
	}
	return each(ctx, namespaced(client.EndpointSlices), "", metav1.ListOptions{}, func(object runtime.Object) { in.take(store.KindSlice, object) })
}

// readGatewayAPI lets no trouble with Gateway API keep the Ingresses from being checked.
func (in *Input) readGatewayAPI(ctx context.Context, config *rest.Config) error {
	cluster, err := source.NewCluster(config, nil, settings.Scope{})
	if err != nil {
		return err
	}
	listers, err := cluster.GatewayListers(ctx)
	if err != nil {
		in.gaps = append(in.gaps, fmt.Sprintf("Gateway API is left out, as the cluster does not say which kinds it has: %v.", err))
	}
	take := func(object store.Object) { in.objects[object.Meta().Key] = object }
	var forbidden []string
	for _, kind := range store.GatewayKinds {
		list := listers[kind]
		if list == nil {
			continue
		}
		err := list("", take)
		if apierrors.IsForbidden(err) && in.namespace != "" && kind != store.KindGatewayClass {
			err = list(in.namespace, take)
		}
		if apierrors.IsForbidden(err) {
			in.unseen[kind], forbidden = fmt.Sprintf("You may not list any %s", kind), append(forbidden, string(kind))
		} else if err != nil {
			in.gaps = append(in.gaps, fmt.Sprintf("The check goes without the kind %s, which cannot be listed: %v.", kind, err))
		}
	}
	if len(forbidden) > 0 {
		in.gaps = append(in.gaps, "You may not list these kinds, so the check goes without them: "+strings.Join(forbidden, ", ")+".")
	}
	return ctx.Err()
}

func each(ctx context.Context, list lister, namespace string, options metav1.ListOptions, take func(runtime.Object)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, namespace, options)
	})
	return pages.EachListItemWithAlloc(ctx, options, func(object runtime.Object) error {
		take(object)
		return nil
	})
}

func (in *Input) take(kind store.Kind, object runtime.Object) {
	switch o := object.(type) {
	case *appsv1.Deployment:
		in.addWorkload(string(kind), &o.ObjectMeta, nil, &o.Spec.Template.Spec)
	case *appsv1.DaemonSet:
		in.addWorkload(string(kind), &o.ObjectMeta, nil, &o.Spec.Template.Spec)
	case *corev1.Event:
		if closing := status.ClosingOf(o); closing.Seen.After(in.closings[closing.Object].Seen) {
			in.closings[closing.Object] = closing
		}
	case *metav1.PartialObjectMetadata:
		data := store.Unloaded(kind, o)
		in.objects[data.Key] = data
	default:
		converted := store.Convert(object)
		in.objects[converted.Meta().Key] = converted
		if ingress, is := object.(*networkingv1.Ingress); is {
			in.labels[converted.Meta().Key] = ingress.Labels
		}
	}
}
