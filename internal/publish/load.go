package publish

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"reflect"
	"slices"
	"time"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginx"
)

// load starts or reloads NGINX if it must.
func (p *Publisher) load(ctx context.Context) (Outcome, error) {
	if p.draining {
		return Outcome{}, nil
	}
	cause := p.cause()
	if cause == "" {
		p.reconsider = false
		return Outcome{Configured: true}, nil
	}
	if wait := p.delay(cause); wait > 0 {
		return Outcome{Retry: wait}, nil
	}
	began := time.Now()
	outcome, err := p.loadPlan(ctx, cause)
	if p.failed = err != nil; p.failed {
		p.restUntil = time.Now().Add(restFactor * time.Since(began))
		if cause == Start && p.loaded != nil && !p.nginx.Running() {
			p.revive(ctx)
		}
	}
	return outcome, err
}

// restFactor keeps reloads that fail slowly to a third of the time, so that pushes go on between them.
const restFactor = 2

// revive brings NGINX back as it last was, for when it cannot start as it should be.
func (p *Publisher) revive(ctx context.Context) {
	if p.nginx.Revive(ctx, p.tables.writeConfirmed) == nil {
		slog.Warn("NGINX started on its last configuration, as the current one cannot be loaded")
	}
}

func (p *Publisher) loadPlan(ctx context.Context, cause Cause) (Outcome, error) {
	plan := p.plan()
	if refusals := p.excess(plan); len(refusals) > 0 {
		return Outcome{Refusals: refusals}, nil
	}
	if refusals := p.busyPorts(ctx, plan); len(refusals) > 0 {
		return Outcome{Refusals: refusals}, nil
	}
	conf, err := p.test(ctx, plan)
	if refusal, refused := errors.AsType[*nginx.Refusal](err); refused {
		p.options.OnLoad(cause, nil, err)
		return p.blame(ctx, plan, refusal)
	}
	if err == nil {
		err = p.run(ctx, cause, plan, conf)
	}
	p.options.OnLoad(cause, conf, err)
	return Outcome{Configured: err == nil}, err
}

// cause returns why nginx.conf must change, or "". It looks only at what has changed.
func (p *Publisher) cause() Cause {
	if !p.nginx.Running() {
		return Start
	}
	if p.dictSize() != p.loaded.DictSize {
		return Growth
	}
	if p.reconsider {
		frame := p.frame()
		frame.Profiles, frame.Servers = p.loaded.Profiles, p.loaded.Servers
		switch conf, err := p.nginx.Render(frame); {
		case err == nil && p.nginx.Runs(conf):
			p.loaded, p.reconsider = frame, false
		case frame.Template != p.loaded.Template:
			return Template
		case frame.Config != p.loaded.Config && len(frame.Config.Diff(p.loaded.Config)) > 0 || frame.DHParam != p.loaded.DHParam:
			return Config
		case !reflect.DeepEqual(frame.StreamSnippets, p.loaded.StreamSnippets):
			return Snippet
		default:
			return Port
		}
	}
	for name := range p.tables.hosts.dirty {
		if cause := p.has.lacks(name, p.wanted[name]); cause != "" {
			return cause
		}
	}
	return ""
}

// delay returns how long a reload must wait. Those that tenants cause are spaced out.
func (p *Publisher) delay(cause Cause) time.Duration {
	switch {
	case cause == Start:
	case p.failed && time.Now().Before(p.restUntil):
		return time.Until(p.restUntil) + time.Millisecond
	case cause == Growth:
	case p.global.Config.EnableSerialReloads && p.nginx.Retiring():
		return 250 * time.Millisecond
	case cause == Profile || cause == Snippet:
		if missing := 1 - p.reloads.Tokens(); missing > 0 {
			return time.Duration(missing/p.options.ReloadsPerSecond*float64(time.Second)) + time.Millisecond
		}
		p.reloads.Allow()
	}
	return 0
}

func (p *Publisher) test(ctx context.Context, plan *nginx.Plan) (*nginx.Conf, error) {
	conf, err := p.nginx.Render(plan)
	// What NGINX once took it may now refuse, as when a name in a snippet no longer resolves.
	if err == nil && (p.failed || !p.nginx.Runs(conf)) {
		err = p.nginx.Test(ctx, conf)
	}
	return conf, err
}

func (p *Publisher) run(ctx context.Context, cause Cause, plan *nginx.Plan, conf *nginx.Conf) error {
	// A new dict starts empty, so it is filled before any worker accepts.
	var snapshot func(io.Writer) error
	if cause == Start || plan.DictSize != p.loaded.DictSize {
		snapshot = p.tables.writeSnapshot
	}
	if cause == Growth {
		slog.Info("the shared dict grows, to hold more routes and certificates", "from", p.loaded.DictSize, "to", plan.DictSize)
	}
	if err := p.streams.write(p.tables.backends); err != nil { // a new port must find its file
		slog.Error("cannot write a TCP, UDP or passthrough target", "err", err)
	}
	began := time.Now()
	if err := p.nginx.Load(ctx, conf, snapshot); err != nil {
		return err
	}
	message := map[bool]string{true: "NGINX started", false: "NGINX reloaded"}[cause == Start]
	slog.Info(message, "cause", cause, "profiles", len(plan.Profiles), "took", time.Since(began).Round(time.Millisecond))
	p.loaded, p.has, p.reconsider, p.refused = plan, contentsOf(plan), false, nil
	if snapshot != nil {
		for _, table := range p.tables.all() {
			table.dirty = map[string]string{}
		}
		clear(p.published)
		for name, wanted := range p.wanted {
			p.published[name] = wanted
		}
	}
	return nil
}

// isOpen reports whether NGINX listens on the stream's port already. A killed master's workers
// may hold a port for a moment, so it counts as NGINX's until a start has failed.
func (p *Publisher) isOpen(stream model.Stream) bool {
	ours := p.nginx.Running() || p.loaded != nil && !p.failed
	return ours && slices.ContainsFunc(p.loaded.Streams, func(open model.Stream) bool { return open.Address() == stream.Address() })
}
