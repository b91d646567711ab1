package controller

import (
	"context"
	"log/slog"
	"os"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/genkan-ingress/genkan/internal/dataplane/logpipe"
)

// guardLogs keeps NGINX from waiting for a reader of its logs that has stopped.
func (c *controller) guardLogs(ctx context.Context) {
	for name, pipe := range map[string]*os.File{"standard output": c.nginx.Stdout(), "standard error": os.Stderr} {
		tell := rate.Sometimes{Interval: time.Minute}
		stalled := func() {
			tell.Do(func() {
				message := "Nothing reads " + name + ", so its oldest lines are dropped to keep traffic going. Look at the node's container runtime."
				c.reporter.OnPod(ctx, corev1.EventTypeWarning, "LogBlocked", message)
				slog.Error(message)
			})
		}
		go logpipe.Guard(ctx, pipe, stalled, func(bytes int) { c.droppedLog.Add(int64(bytes)) })
	}
}
