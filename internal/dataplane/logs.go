package dataplane

import (
	"context"
	"log/slog"
	"os"
	"time"

	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/dataplane/logpipe"
)

// guardLogs keeps NGINX from waiting for a reader of its logs that has stopped.
func (p *Proxy) guardLogs(ctx context.Context) {
	for name, pipe := range map[string]*os.File{"standard output": p.NGINX.Stdout(), "standard error": os.Stderr} {
		tell := rate.Sometimes{Interval: time.Minute}
		stalled := func() {
			tell.Do(func() {
				message := "Nothing reads " + name + ", so its oldest lines are dropped to keep traffic going. Look at the node's container runtime."
				p.raiseEvent(LogBlocked, message)
				slog.Error(message)
			})
		}
		go logpipe.Guard(ctx, pipe, stalled, func(bytes int) { p.droppedLog.Add(int64(bytes)) })
	}
}
