package controller

import (
	"context"
	"log/slog"

	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/statuspage"
)

// startStatusPage never keeps Genkan from serving: two controllers on a node's network would both want the port.
func (c *controller) startStatusPage(ctx context.Context) error {
	if port := c.options.StatusPort; port != 0 {
		if err := serve(ctx, "127.0.0.1", port, statuspage.Handler(c.compiler, inspect.New(c.nginx.Client))); err != nil {
			slog.Warn("going on without the status page; choose another --status-port", "err", err)
		}
	}
	return nil
}
