package kube

import (
	"context"
	"reflect"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
)

// Object is a pointer to an object of Kubernetes' API.
type Object interface {
	runtime.Object
	GetName() string
}

// Resource reads and writes objects of the type T, which are listed as L. Its methods are those of client-go's typed clients.
type Resource[T Object, L runtime.Object] interface {
	Get(ctx context.Context, name string, options metav1.GetOptions) (T, error)
	List(ctx context.Context, options metav1.ListOptions) (L, error)
	Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
	Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error)
	Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error)
	Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (T, error)
	Delete(ctx context.Context, name string, options metav1.DeleteOptions) error
}

// Namespaced returns a resource in one namespace, or in all for "".
type Namespaced[T Object, L runtime.Object] func(namespace string) Resource[T, L]

func (n *Namespaced[T, L]) bind(group rest.Interface, plural string) {
	*n = func(namespace string) Resource[T, L] { return &resource[T, L]{location{group, plural, namespace}} }
}

func bindGlobal[T Object, L runtime.Object](r *Resource[T, L], group rest.Interface, plural string) {
	*r = &resource[T, L]{location{group: group, plural: plural}}
}

// location is where the API server has a resource.
type location struct {
	group             rest.Interface
	plural, namespace string
}

func (l *location) request(verb string, options runtime.Object) *rest.Request {
	request := l.group.Verb(verb).UseProtobufAsDefault().NamespaceIfScoped(l.namespace, l.namespace != "").Resource(l.plural)
	if options != nil {
		request.VersionedParams(options, runtime.NewParameterCodec(scheme()))
	}
	return request
}

func (l *location) listing(options metav1.ListOptions) *rest.Request {
	return l.request("GET", &options).Timeout(time.Duration(ptr.Deref(options.TimeoutSeconds, 0)) * time.Second)
}

func answer[T runtime.Object](ctx context.Context, request *rest.Request) (T, error) {
	object := reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
	return object, request.Do(ctx).Into(object)
}

type resource[T Object, L runtime.Object] struct{ at location }

func (r *resource[T, L]) Get(ctx context.Context, name string, options metav1.GetOptions) (T, error) {
	return answer[T](ctx, r.at.request("GET", &options).Name(name))
}

func (r *resource[T, L]) List(ctx context.Context, options metav1.ListOptions) (L, error) {
	return answer[L](ctx, r.at.listing(options))
}

func (r *resource[T, L]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return r.at.listing(options).Watch(ctx)
}

func (r *resource[T, L]) Create(ctx context.Context, object T, options metav1.CreateOptions) (T, error) {
	return answer[T](ctx, r.at.request("POST", &options).Body(object))
}

func (r *resource[T, L]) Update(ctx context.Context, object T, options metav1.UpdateOptions) (T, error) {
	return answer[T](ctx, r.at.request("PUT", &options).Name(object.GetName()).Body(object))
}

func (r *resource[T, L]) Patch(ctx context.Context, name string, kind types.PatchType, patch []byte, options metav1.PatchOptions, subresources ...string) (T, error) {
	return answer[T](ctx, r.at.request("PATCH", &options).SetHeader("Content-Type", string(kind)).Name(name).SubResource(subresources...).Body(patch))
}

func (r *resource[T, L]) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return r.at.request("DELETE", nil).Name(name).Body(&options).Do(ctx).Error()
}
