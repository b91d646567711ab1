package source

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/store"
)

const (
	wholeObjects = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	asMetadata   = ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	metadataOnly = runtime.ContentTypeProtobuf + asMetadata + "," + runtime.ContentTypeJSON + asMetadata + "," + runtime.ContentTypeJSON
)

// builtinKind says how to list and watch a kind of Kubernetes' own.
type builtinKind struct {
	group          rest.Interface
	plural, accept string
	empty          kube.Item
	watch          func(context.Context, metav1.ListOptions) (watch.Interface, error)
}

func (c *Cluster) builtin(f watchTarget) builtinKind {
	client := c.client
	switch f.kind {
	case store.KindIngress:
		return builtinKind{client.Networking, "ingresses", wholeObjects, &networkingv1.Ingress{}, client.Ingresses(f.namespace).Watch}
	case store.KindClass:
		return builtinKind{client.Networking, "ingressclasses", wholeObjects, &networkingv1.IngressClass{}, client.IngressClasses.Watch}
	case store.KindService:
		return builtinKind{client.Core, "services", wholeObjects, &corev1.Service{}, client.Services(f.namespace).Watch}
	case store.KindSlice:
		return builtinKind{client.Discovery, "endpointslices", wholeObjects, &discoveryv1.EndpointSlice{}, client.EndpointSlices(f.namespace).Watch}
	case store.KindNamespace:
		return builtinKind{client.Core, "namespaces", wholeObjects, &corev1.Namespace{}, client.Namespaces.Watch}
	}
	plural := map[store.Kind]string{store.KindSecret: "secrets", store.KindConfigMap: "configmaps"}[f.kind]
	names := c.names.Resource(corev1.SchemeGroupVersion.WithResource(plural)).Namespace(f.namespace)
	return builtinKind{client.Core, plural, metadataOnly, &metav1.PartialObjectMetadata{}, names.Watch}
}

// open returns the target's list and watch, and an example of its objects. The list trims each object as it arrives.
func (s *reflectorStore) open() (*cache.ListWatch, runtime.Object) {
	kind, selector := s.builtin(s.watchTarget), ""
	if s.kind == store.KindNamespace {
		selector = s.scope.WatchNamespaceSelector
	}
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector = selector
			answer, err := kind.group.Get().NamespaceIfScoped(s.namespace, s.namespace != "").Resource(kind.plural).
				VersionedParams(&options, metav1.ParameterCodec).SetHeader("Accept", kind.accept).Stream(ctx)
			if err != nil {
				return nil, err
			}
			defer answer.Close()
			list := &internalversion.List{}
			list.ListMeta, err = kube.ReadList(answer, kind.empty, func(item runtime.Object) { list.Items = append(list.Items, s.trim(item)) })
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = selector
			return kind.watch(ctx, options)
		},
	}, kind.empty
}
