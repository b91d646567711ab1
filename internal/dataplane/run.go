package dataplane

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/issuer"
	"github.com/genkan-ingress/genkan/internal/model"
)

const (
	firstRetry, longestRetry = 20 * time.Millisecond, 2 * time.Second
	// maxRounds bounds the refusals before the start. Each round closes something, so only a fault could reach it.
	maxRounds = 50
)

// Run serves until stop ends, and then drains. When ctx ends, it returns at once.
func (p *Proxy) Run(ctx, stop context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// Until NGINX runs there is nothing to drain.
	unhook := context.AfterFunc(stop, cancel)
	err := p.startGeoIP(ctx)
	if !unhook() {
		return nil
	}
	if err == nil {
		err = p.loop(ctx, stop)
	}
	if reloading := p.publisher.Reloaded(); reloading != nil { // it must not outlive the runtime folder
		cancel()
		<-reloading
	}
	if err == nil && p.started.Load() {
		p.NGINX.Quit(ctx)
	}
	return err
}

// loop applies each update at once. Those that arrive meanwhile are applied together.
func (p *Proxy) loop(ctx, stop context.Context) error {
	retry := time.NewTimer(0)
	stopped, pause := stop.Done(), firstRetry
	var graceOver <-chan time.Time
	var drained, exited, reloaded <-chan struct{}
	for {
		select {
		case <-p.updates.Changed():
			p.absorb(ctx, p.updates.Take())
		case <-retry.C:
		case <-reloaded:
		case <-p.issuers.Changed():
			p.publisher.Absorb(&model.Delta{Certificates: p.issuers.Take()}, nil)
		case template := <-p.templates:
			p.publisher.SetTemplate(template)
			p.changeSetup()
		case databases := <-p.geoIP2:
			p.publisher.SetGeoIP2(databases)
			p.changeSetup()
		case <-exited:
			if drained != nil {
				return nil
			}
		case <-stopped:
			if !p.started.Load() {
				return nil
			}
			stopped, graceOver = nil, time.After(p.beginStopping())
		case <-graceOver:
			drained = p.publisher.Drain(ctx)
		case <-drained:
			return nil
		case <-ctx.Done():
			return nil
		}

		// Whatever woke the loop, the master may have ended too.
		if drained == nil && !p.NGINX.Running() && p.ready.Swap(false) {
			slog.Error("NGINX's master process has ended; starting it again")
		}
		inStep, wait, err := p.apply(ctx)
		switch {
		case err == nil:
			pause = firstRetry
		case !p.started.Load() && !p.NGINX.Running():
			return err // what is wrong at the start will not mend by itself
		default:
			slog.Error("cannot bring NGINX in step; trying again", "err", err)
			wait, pause = pause, min(2*pause, longestRetry)
		}
		if wait > 0 {
			retry.Reset(wait)
		}
		exited, reloaded = nil, nil
		if !p.questions.open {
			reloaded = p.publisher.Reloaded()
		}
		endedJustNow := p.started.Load() && wait == 0 && drained == nil && reloaded == nil
		if p.NGINX.Running() || endedJustNow {
			exited = p.NGINX.Exited()
		}
		p.noteReadiness(ctx, inStep)
		p.Put(p.report)
	}
}

func (p *Proxy) beginStopping() (grace time.Duration) {
	grace = time.Duration(p.options.ShutdownGracePeriod) * time.Second
	slog.Info("stopping", "grace", grace)
	p.stopping.Store(true)
	p.report.Stopping = true
	p.Put(p.report)
	p.publisher.SetStopping()
	return grace
}

func (p *Proxy) noteReadiness(ctx context.Context, inStep bool) {
	// A restarted NGINX serves at least what the last one did, even if some change must wait.
	if !p.NGINX.Running() || !inStep && !p.started.Load() {
		return
	}
	p.ready.Store(true)
	if !p.started.Swap(true) {
		p.report.Ready = true
		go p.watchNGINX(ctx)
		if p.OnReady != nil {
			p.OnReady()
		}
	}
}

func (p *Proxy) absorb(ctx context.Context, update *Update) {
	if update == nil {
		return
	}
	delta := &update.Delta
	if update.Full { // another compiler may have made it, which counts from 1 again
		p.report.Connection, p.report.Applied = update.Connection, 0
	}
	p.generation = update.Generation
	p.noteAnswer(update)
	if delta.Global != nil { // a changed ConfigMap brings every certificate anew
		p.configure(ctx, update)
	}
	if p.behindSince.IsZero() && (delta.Global != nil || len(delta.Hosts)+len(delta.Backends) > 0) {
		p.behindSince = update.Since
	}
	p.issuers.Follow(delta.Certificates)
	p.publisher.Absorb(delta, p.config)
	if p.Observer != nil {
		p.Observer.Absorbed(delta)
	}
	if update.Full { // the whole model as Go values is garbage from here on, and NGINX is about to need the memory
		go debug.FreeOSMemory()
	}
}

func (p *Proxy) configure(ctx context.Context, update *Update) {
	// The publisher tells configurations apart by their addresses, and each one from a socket has a new address.
	if p.config != nil && ConfigID(p.config) == ConfigID(update.Config) {
		return
	}
	p.config = update.Config
	p.Agent.Configure(p.config)
	p.exporter.Configure(ctx, p.config.Tracing)
	p.issuers.Configure(issuer.Options{
		CompleteChains: p.options.SSLChainCompletion, Staple: p.config.EnableOCSP, AllowLocal: p.config.AllowLocalAddresses || p.options.Manifests != "",
	})
	if p.config.UseGeoIP2 && p.lacksGeoIP2 {
		p.lacksGeoIP2 = false
		slog.Warn("use-geoip2 has no effect until there is a database. Give --maxmind-license-key or --maxmind-mirror, or put one into --geoip-dir.", "folder", p.options.GeoIPDir)
	}
}

// apply brings NGINX in step as far as it can. If something has to wait, call it again after that time.
func (p *Proxy) apply(ctx context.Context) (inStep bool, wait time.Duration, err error) {
	if p.config == nil {
		return false, 0, nil
	}
	if p.questions.open { // the watcher may be away for long
		return false, 0, p.publisher.KeepRunning(ctx)
	}
	outcome, err := p.publisher.Apply(ctx)
	if len(outcome.Refusals) > 0 {
		p.refuse(outcome.Refusals)
		if p.questions.rounds > maxRounds && !p.started.Load() {
			return false, 0, errors.New("NGINX keeps refusing its configuration")
		}
		return false, 0, nil
	}
	p.questions.rounds = 0

	if configured := p.publisher.Configured(); configured != p.configured {
		p.configured, p.report.Config = configured, ConfigID(configured)
	}
	if err == nil && p.configured == p.config {
		p.noteBrokenGuard(p.config.BrokenGuard)
	}
	if lagging, known := p.publisher.Lagging(maxLagging); known {
		p.report.Applied, p.report.Lagging = p.generation, lagging
	}
	p.report.Waits = ""
	if err == nil {
		p.report.Waits = outcome.Waits
	}
	inStep = err == nil && outcome.Waits == ""
	if inStep {
		p.noteInStep()
	}
	return inStep, outcome.Retry, err
}

func (p *Proxy) noteInStep() {
	p.applied.Store(p.generation)
	if p.Observer != nil && !p.behindSince.IsZero() {
		p.Observer.Applied(time.Since(p.behindSince))
	}
	p.behindSince = time.Time{}
}
