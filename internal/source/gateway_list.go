package source

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/genkan-ingress/genkan/internal/store"
)

// GatewayLister lists the objects of one kind of Gateway API in a namespace, or in all.
type GatewayLister func(namespace string, take func(store.Object)) error

// GatewayListers returns a lister for each kind that has a CRD. They are for reading a cluster once, without Start.
func (c *Cluster) GatewayListers(ctx context.Context) (map[store.Kind]GatewayLister, error) {
	served, err := c.discover(ctx)
	listers := map[store.Kind]GatewayLister{}
	for kind, version := range served {
		listers[kind] = func(namespace string, take func(store.Object)) error {
			resource, err := c.openGatewayKind(watchTarget{kind: kind, namespace: namespace}, version)
			if err != nil {
				return err
			}
			return pager.New(resource.ListWithContext).EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
				if item, is := object.(*gatewayItem); is {
					take(item.convert(kind))
				}
				return nil
			})
		}
	}
	return listers, err
}
