package controller

import (
	"context"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/metrics"
)

func (c *controller) startMetrics(context.Context) error {
	registry, handler := metrics.NewRegistry()
	defer c.mux.Handle("GET /metrics", handler)
	if c.layout == nil {
		return nil
	}
	sources := metrics.Sources{Compiler: c.compiler, Store: c.store, NGINX: c.nginx, Class: c.options.ControllerClass, DroppedLog: c.droppedLog.Load}
	if c.cluster != nil {
		sources.Lease = c.options.ElectionID
	}
	c.metrics = metrics.New(registry, c.layout, sources)
	agent.Handle(c.agent, "/metrics", c.metrics.Receive)
	c.observers = append(c.observers, observer{compiled: c.metrics.Compiled, applied: c.metrics.Applied, loaded: c.metrics.Loaded, leads: c.metrics.Leads})
	return nil
}
