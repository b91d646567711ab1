package dataplane

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// silentTooLong is how long NGINX may fail to answer before the pod should be restarted.
	silentTooLong = time.Minute
	askEvery      = 5 * time.Second
)

// Readiness returns why the pod should get no traffic, or nil.
func (p *Proxy) Readiness(ctx context.Context) error {
	switch {
	case p.stopping.Load():
		return errors.New("stopping")
	case !p.ready.Load() || !p.NGINX.Running():
		return errors.New("not every Ingress is served yet")
	}
	if key := p.brokenGuard.Load(); key != nil {
		return errors.New(brokenGuardMessage(*key))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(p.options.HealthCheckTimeout)*time.Second)
	defer cancel()
	if _, err := p.NGINX.Status(ctx); err != nil {
		return errors.New("NGINX does not answer")
	}
	return nil
}

func brokenGuardMessage(key string) string {
	return "every route is closed, because the ConfigMap's " + key + " protects routes and cannot be applied; the log says why"
}

// noteBrokenGuard keeps the pod from being ready while it closes every route, so that a rollout stops at it.
func (p *Proxy) noteBrokenGuard(key string) {
	if key == "" {
		p.brokenGuard.Store(nil)
	} else if p.brokenGuard.Swap(&key) == nil {
		slog.Error("not ready: " + brokenGuardMessage(key))
	}
}

// watchNGINX asks NGINX from time to time, until ctx ends.
func (p *Proxy) watchNGINX(ctx context.Context) {
	p.answeredAt.Store(time.Now().UnixNano())
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := p.NGINX.Status(ctx); err == nil {
			p.answeredAt.Store(time.Now().UnixNano())
		}
	}, askEvery)
}

// Liveness returns why the container should be restarted, or nil. A restart would not help
// with a slow start, a broken guard, a drain, or the absence of the API server or the watcher.
func (p *Proxy) Liveness(context.Context) error {
	if at := p.answeredAt.Load(); at != 0 && !p.stopping.Load() && time.Since(time.Unix(0, at)) > silentTooLong {
		return fmt.Errorf("NGINX has not answered for %s", silentTooLong)
	}
	return nil
}
