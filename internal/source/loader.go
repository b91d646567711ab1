package source

import (
	"context"
	"log/slog"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/genkan-ingress/genkan/internal/store"
)

const loaders = 8

// Load implements Source.
func (c *Cluster) Load(keys []store.Key) {
	for _, key := range keys {
		c.toLoad.Add(key)
	}
}

// Release implements Source.
func (c *Cluster) Release(keys []store.Key) {
	for _, key := range keys {
		c.store.Update(key, func(old store.Object) store.Object {
			if known, isData := old.(*store.Data); isData && known.Loaded != "" {
				return &store.Data{Metadata: known.Metadata, Version: known.Version}
			}
			return old
		})
	}
}

func (c *Cluster) runLoader(ctx context.Context) {
	for {
		key, stopped := c.toLoad.Get()
		if stopped {
			return
		}
		if err := c.load(ctx, key); err != nil && ctx.Err() == nil {
			slog.Error("cannot load an object; trying again", "object", key, "err", err)
			c.toLoad.AddRateLimited(key)
		} else {
			c.toLoad.Forget(key)
		}
		c.toLoad.Done(key)
	}
}

func (c *Cluster) load(ctx context.Context, key store.Key) error {
	before := store.Get[*store.Data](c.store, key)
	if before == nil || before.Loaded == before.Version {
		return nil
	}
	object, err := c.fetch(ctx, key, before.Version)
	if object == nil { // if the object was deleted, the watch will report that
		return err
	}
	fetched := store.Convert(object).(*store.Data)
	c.store.Update(key, func(old store.Object) store.Object {
		known, isData := old.(*store.Data)
		if !isData {
			return old
		}
		if known.Version != before.Version { // the watch may be ahead of this answer
			fetched.Version = known.Version
		}
		return fetched
	})
	return nil
}

// fetch lists by name, as ingress-nginx's RBAC allows no get in other namespaces. Given the version
// that the watch has shown, the API server answers from its cache, and need not wait for etcd.
func (c *Cluster) fetch(ctx context.Context, key store.Key, version string) (runtime.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	byName := metav1.ListOptions{
		FieldSelector:   fields.OneTermEqualSelector("metadata.name", key.Name).String(),
		ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}
	if key.Kind == store.KindSecret {
		list, err := c.client.Secrets(key.Namespace).List(ctx, byName)
		if err != nil || len(list.Items) == 0 {
			return nil, err
		}
		return &list.Items[0], nil
	}
	list, err := c.client.ConfigMaps(key.Namespace).List(ctx, byName)
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	return &list.Items[0], nil
}
