package controller

import (
	"context"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/dataplane/tracing"
)

// startTracing passes the workers' spans on to whichever collector the ConfigMap names.
func (c *controller) startTracing(ctx context.Context) error {
	exporter := tracing.New()
	agent.Handle(c.agent, "/spans", exporter.Accept)
	c.observers = append(c.observers, observer{compiled: func(delta *compile.Delta) {
		if delta.Global != nil {
			exporter.Configure(ctx, delta.Config.Tracing)
		}
	}})
	return nil
}
