package controller

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"time"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/issuer"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

const (
	firstRetry, longestRetry = 20 * time.Millisecond, 2 * time.Second
	// pardonEvery is how often to try a port again that another process had.
	pardonEvery = 15 * time.Second
	// maxRounds bounds one sync. Each round closes something, so only a fault could reach it.
	maxRounds = 50
)

// loop applies each change at once. Changes that arrive meanwhile are applied together.
func (c *controller) loop(ctx, stop context.Context, onStart func()) error {
	retry, pardon := time.NewTimer(0), time.NewTicker(pardonEvery)
	defer pardon.Stop()
	stopped, pause := stop.Done(), firstRetry
	var graceOver <-chan time.Time
	var drained, exited <-chan struct{}
	for {
		select {
		case <-c.store.Changed():
		case <-retry.C:
		case <-c.publisher.Reloaded():
		case <-c.issuers.Changed():
			c.publisher.Absorb(&model.Delta{Certificates: c.issuers.Take()}, nil)
		case template := <-c.templates:
			c.publisher.SetTemplate(template)
			c.pardonConfiguration()
		case databases := <-c.geoIP2:
			c.publisher.SetGeoIP2(databases)
			c.pardonConfiguration()
		case <-pardon.C:
			c.compiler.RetryRefused(func(_ model.Subject, reason string) bool { return reason == publish.PortInUse })
		case <-exited:
			if drained != nil {
				return nil
			}
		case <-stopped:
			if !c.started.Load() {
				return nil
			}
			grace := time.Duration(c.options.ShutdownGracePeriod) * time.Second
			slog.Info("stopping", "grace", grace)
			c.stopping.Store(true)
			c.publisher.SetStopping()
			stopped, graceOver = nil, time.After(grace)
		case <-graceOver:
			drained = c.publisher.Drain(ctx)
		case <-drained:
			return nil
		case <-ctx.Done():
			return nil
		}

		// Whatever woke the loop, the master may have ended too.
		if drained == nil && !c.nginx.Running() && c.ready.Swap(false) {
			slog.Error("NGINX's master process has ended; starting it again")
		}
		wait, err := c.sync(ctx)
		switch {
		case err == nil:
			pause = firstRetry
		case !c.started.Load() && !c.nginx.Running():
			return err // what is wrong at the start will not mend by itself
		default:
			slog.Error("cannot bring NGINX in step; trying again", "err", err)
			wait, pause = pause, min(2*pause, longestRetry)
		}
		if wait > 0 {
			retry.Reset(wait)
		}
		if exited = nil; c.nginx.Running() {
			exited = c.nginx.Exited()
		} else if c.started.Load() && wait == 0 && drained == nil && c.publisher.Reloaded() == nil {
			exited = c.nginx.Exited() // it has ended just now
		}
		// A restarted NGINX serves at least what the last one did, even if some change must wait.
		if (c.inStep || c.started.Load()) && c.nginx.Running() && !c.ready.Swap(true) && !c.started.Swap(true) {
			if c.brokenGuard.Load() == nil {
				slog.Info("ready", "ingresses", len(c.compiler.Served()))
			}
			debug.FreeOSMemory() // the first listing needs far more than what follows
			onStart()
		}
	}
}

// pardonConfiguration gives what `nginx -t` refused another chance, as what surrounds it has changed.
func (c *controller) pardonConfiguration() {
	c.compiler.RetryRefused(func(subject model.Subject, _ string) bool {
		return subject.Kind != model.RegexSubject && subject.Kind != model.CiphersSubject
	})
}

// sync returns the time after which to call it again, if something had to wait.
func (c *controller) sync(ctx context.Context) (wait time.Duration, err error) {
	began, changes := time.Now(), c.store.TakeChanges()
	if slices.ContainsFunc(changes, c.isConfiguration) {
		c.pardonConfiguration()
	}
	if c.started.Load() {
		c.receipts.noteEdits(changes)
	}
	c.inStep = false
	for range maxRounds {
		delta := c.compiler.Update(changes)
		c.absorb(delta)
		changes = nil
		if c.behindSince.IsZero() && (delta.Global != nil || len(delta.Hosts)+len(delta.Backends) > 0) {
			c.behindSince = began
		}
		if c.config == nil || !c.started.Load() && c.compiler.Waiting() { // ready must mean that everything is served
			return 0, nil
		}
		outcome, err := c.publisher.Apply(ctx)
		if len(outcome.Refusals) == 0 {
			return c.afterApply(ctx, outcome, err), err
		}
		c.compiler.Refuse(outcome.Refusals)
	}
	return 0, errors.New("NGINX keeps refusing its configuration")
}

func (c *controller) afterApply(ctx context.Context, outcome publish.Outcome, err error) (wait time.Duration) {
	configured := c.publisher.Configured()
	if configured != nil {
		c.compiler.KeepConfig(configured)
	}
	if err == nil && configured == c.config {
		c.noteBrokenGuard(configured.BrokenGuard)
	}
	if c.inStep = err == nil && outcome.Waits == ""; c.inStep && !c.behindSince.IsZero() {
		c.observers.applied(time.Since(c.behindSince))
		c.behindSince = time.Time{}
	}
	// Reporting comes after publishing, so that it never delays a route.
	if c.nginx.Running() {
		if tell := c.report(ctx, outcome, err); tell > 0 && (outcome.Retry == 0 || tell < outcome.Retry) {
			return tell
		}
	}
	return outcome.Retry
}

func (c *controller) isConfiguration(key store.Key) bool {
	ref := value.Ref{Namespace: key.Namespace, Name: key.Name}
	return key.Kind == store.KindConfigMap && (ref == c.options.ConfigMap || ref == c.options.TCPServices || ref == c.options.UDPServices)
}

func (c *controller) absorb(delta *compile.Delta) {
	c.source.Load(delta.Wanted)
	c.source.Release(delta.Released)
	if delta.Global != nil { // a changed ConfigMap brings every certificate anew
		c.config = delta.Config
		c.agent.Configure(c.config)
		c.issuers.Configure(issuer.Options{
			CompleteChains: c.options.SSLChainCompletion, Staple: c.config.EnableOCSP, AllowLocal: c.config.AllowLocalAddresses || c.cluster == nil,
		})
	}
	c.issuers.Follow(delta.Certificates)
	c.publisher.Absorb(&delta.Delta, delta.Config)
	c.observers.compiled(delta)
	c.receipts.absorb(delta)
}
