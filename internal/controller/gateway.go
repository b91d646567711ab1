package controller

import (
	"context"
	"log/slog"
	"slices"

	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/provision"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/source"
	"github.com/genkan-ingress/genkan/internal/status"
	"github.com/genkan-ingress/genkan/internal/store"
)

// addGateways has the cluster's source, status writer and provisioner see to Gateway API.
func (c *cluster) addGateways(ctx context.Context, config *rest.Config, options *settings.Options, objects *store.Store) error {
	names, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	c.gateways = &status.Gateways{Metadata: names}
	c.gateways.Provisioner = &provision.Provisioner{
		Client: c.client, Store: objects, Scope: &options.Scope, Pod: c.pod, Selector: status.ReplicaLabels(c.pod),
		Lease: options.ElectionID, IsShared: c.status.HasAddress, OnChange: c.gateways.ServiceChanged,
	}
	c.status.AddGateways(c.gateways)
	c.source.Gateways = &source.Gateways{OnStatus: c.gateways.Observe, PortsListed: c.gateways.Provisioner.Follow(ctx)}
	if !options.UpdateStatus {
		slog.Warn("--update-status=false also leaves Gateways and routes without a status; they are served all the same")
	}
	return nil
}

// gatewayReceipts tells the status writer and the provisioner what has been compiled, and what NGINX has of that.
type gatewayReceipts struct {
	*receipts
	store    *store.Store
	frontEnd *gateway.FrontEnd
}

// Wanted implements provision.Compiled.
func (g gatewayReceipts) Wanted(key store.Key) (status *gateway.Status, complete bool) {
	g.compiling.RLock()
	defer g.compiling.RUnlock()
	return g.frontEnd.Status(g.compiler, key), g.complete()
}

func (g gatewayReceipts) complete() bool { return g.gatewaysCompiled && isListed(g.store) }

// isListed reports whether the store has all of Gateway API, and has had since its changes were last taken.
func isListed(objects *store.Store) bool {
	return store.Get[store.Object](objects, store.GatewaysListed) != nil && !objects.HasChange(store.GatewaysListed)
}

// Applied implements provision.Compiled.
func (g gatewayReceipts) Applied(key store.Key) bool {
	g.compiling.RLock()
	defer g.compiling.RUnlock()
	return g.applied(key)
}

func (g gatewayReceipts) applied(key store.Key) bool {
	ports := store.Key{Kind: store.KindGatewayPorts, Namespace: key.Namespace, Name: key.Name}
	return !g.isPending(key) && !g.store.HasChange(key) && (key.Kind != store.KindGateway || !g.store.HasChange(ports))
}

// status returns an object's status, unless NGINX may not bear it out yet.
func (g gatewayReceipts) status(key store.Key) (status *gateway.Status, known bool) {
	g.compiling.RLock()
	defer g.compiling.RUnlock()
	if !g.applied(key) || !g.complete() {
		return nil, false
	}
	return g.frontEnd.Status(g.compiler, key), true
}

// noteListing follows whether all objects of Gateway API have been compiled, with the Secrets and ConfigMaps that they name.
func (l *loop) noteListing(changes []store.Key) {
	if l.cluster == nil || l.cluster.gateways == nil {
		return
	}
	r := l.receipts
	if slices.Contains(changes, store.GatewaysListed) {
		r.gatewaysCompiled = false
	}
	if !r.gatewaysCompiled && isListed(l.store) && l.configID != "" && !l.compiler.Waiting() {
		r.gatewaysCompiled = true
		l.cluster.gateways.CheckAll()
	}
}
