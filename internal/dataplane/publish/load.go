package publish

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

const (
	// restFactor keeps reloads that fail slowly to a third of the time.
	restFactor = 2
	// The pause after a failed reload doubles between these while the failures go on, as on a full disk.
	firstRest, longestRest = 100 * time.Millisecond, 2 * time.Second
	// longestHold bounds how long new hosts wait for the reloads that are under way.
	longestHold = 3 * time.Second
	// restAfterRepeat is the pause between attempts with a key that NGINX keeps refusing.
	restAfterRepeat = 5 * time.Second
)

// load starts NGINX if it must, and begins or ends a reload.
func (p *Publisher) load(ctx context.Context) (Outcome, error) {
	for {
		if a := p.attempt; a != nil {
			if !a.isOver() {
				return Outcome{Waits: waitsForReload, Retry: p.newHostsWait()}, nil
			}
			if outcome, err := p.conclude(ctx); err != nil || outcome.Refusals != nil {
				return outcome, err
			}
		}
		if p.draining {
			return Outcome{}, nil
		}
		wanted := p.wantedReloads()
		if wanted == nil {
			p.reconsider, p.configured = false, p.global.Config
			return Outcome{}, nil
		}
		reload, wait, why := p.choose(wanted)
		if wait > 0 {
			return Outcome{Retry: wait, Waits: why}, nil
		}
		plan := p.plan()
		if refusals := p.busyPorts(ctx, plan); len(refusals) > 0 {
			return Outcome{Refusals: refusals}, nil
		}
		p.begin(ctx, reload, plan)
	}
}

// newHostsWait returns how much longer new hosts are held back. Scripts apply their objects and
// wait for the last host to answer, so it should not overtake the others' reload.
func (p *Publisher) newHostsWait() time.Duration {
	if p.attempt == nil {
		return 0
	}
	return max(0, longestHold-time.Since(p.reloadingSince))
}

func (p *Publisher) choose(wanted []Reload) (chosen Reload, wait time.Duration, why Wait) {
	switch cause := wanted[0].Cause; {
	case cause != Start && p.failed && time.Now().Before(p.restUntil):
		return chosen, time.Until(p.restUntil) + time.Millisecond, waitsAfterError
	case cause == Start || cause == Growth:
		return wanted[0], 0, ""
	}
	return p.pace.choose(wanted, p.global.Config.EnableSerialReloads)
}

func (p *Publisher) begin(ctx context.Context, reload Reload, plan *nginx.Plan) {
	a := &attempt{
		Reload: reload, nginx: p.nginx, global: p.global, plan: plan, loaded: p.loaded, has: contentsOf(plan), had: p.has,
		retest: p.failed, done: make(chan struct{}),
	}
	p.attempt = a
	if p.reloadingSince.IsZero() {
		p.reloadingSince = time.Now()
	}
	if reload.Cause != Start {
		slog.Info("reloading NGINX", "cause", reload.Cause, "object", reload.Object)
	}
	if reload.Cause == Growth {
		slog.Info("the shared dict grows, to hold more routes and certificates", "from", p.loaded.DictSize, "to", plan.DictSize)
	}
	if err := p.streams.write(&p.tables); err != nil { // a new port must find its file
		slog.Error("cannot write the target of a TCP, UDP or TLS stream", "err", err)
	}
	// A new dict starts empty, so it is filled before any worker accepts.
	if reload.Cause == Start || reload.Cause == Growth {
		a.snapshot = p.tables.writeSnapshot
		a.run(ctx)
		return
	}
	// A host that gives up its server block must be there before the block goes. Apply pushes again, and tells of an error.
	_ = p.push(ctx)
	go a.run(ctx)
}

// conclude takes over the result of the attempt that has ended.
func (p *Publisher) conclude(ctx context.Context) (Outcome, error) {
	a := p.attempt
	p.attempt, p.failed = nil, a.err != nil
	failure := cmp.Or(a.refused, a.err)
	p.options.OnLoad(a.Reload, a.conf, failure)
	if failure != nil && a.Cause != Start {
		slog.Info("NGINX has not reloaded", "cause", a.Cause, "object", a.Object)
	}
	switch {
	case a.err != nil:
		p.rest = min(max(2*p.rest, firstRest), longestRest)
		p.restUntil = time.Now().Add(max(p.rest, restFactor*a.took))
		if a.Cause == Start && p.loaded != nil && !p.nginx.Running() {
			_ = p.revive(ctx) // the first error says more
		}
		return Outcome{}, a.err
	case a.refused == nil:
		p.adopt(a)
	case a.global.Config != p.global.Config || a.plan.Template != p.template || len(a.plan.GeoIP2) != len(p.geoIP2):
		// What it was judged beside has changed meanwhile, so it is tried again.
	case a.badTemplate != nil:
		p.options.OnBadTemplate(a.badTemplate)
		p.template = a.loaded.Template
	default:
		for subject := range a.refusals {
			p.refused[subject.Text] = true
		}
		p.restIfRepeated(a)
		return Outcome{Refusals: a.refusals}, nil
	}
	return Outcome{}, nil
}

// restIfRepeated spaces the attempts out if a key is refused again under the same configuration.
// A watcher in another process lets only some keys fall back.
func (p *Publisher) restIfRepeated(a *attempt) {
	for subject, reason := range a.refusals {
		if subject.Kind == model.KeySubject && p.refusedConfig == a.global.Config {
			slog.Error("NGINX keeps refusing its configuration; mend this key of the ConfigMap, or the template", "key", subject.Text, "reason", reason)
			p.failed, p.restUntil = true, time.Now().Add(restAfterRepeat)
		}
	}
	p.refusedConfig = a.global.Config
}

// adopt notes that NGINX runs the attempt's plan.
func (p *Publisher) adopt(a *attempt) {
	took := a.took.Round(time.Millisecond)
	if a.Cause == Start {
		slog.Info("NGINX started", "cause", a.Cause, "profiles", len(a.plan.Profiles), "took", took)
	} else {
		slog.Info("NGINX reloaded", "cause", a.Cause, "object", a.Object, "profiles", len(a.plan.Profiles), "took", took)
		p.pace.old = append(p.pace.old, generation{a.namespace, a.retired})
		p.beginOverlaps(a.retired)
	}
	p.loaded, p.has, p.configured, p.refused = a.plan, a.has, a.global.Config, map[string]bool{}
	p.refusedConfig, p.rest = nil, 0
	if a.snapshot != nil {
		for _, table := range p.tables.all() {
			table.dirty = map[string]string{}
		}
		p.published = maps.Clone(p.wanted)
	}
}

// revive brings NGINX back as it last was, for when it cannot start as it should be.
func (p *Publisher) revive(ctx context.Context) error {
	err := p.nginx.Restart(ctx, p.tables.writeConfirmed)
	if err == nil {
		slog.Warn("NGINX started on its last configuration, as the current one cannot be loaded")
	}
	return err
}

// wantedReloads returns the reasons why nginx.conf must change. It looks only at what has changed.
func (p *Publisher) wantedReloads() (wanted []Reload) {
	if !p.nginx.Running() {
		return []Reload{{Cause: Start}}
	}
	if p.dictSize() != p.loaded.DictSize {
		return []Reload{{Cause: Growth, Object: p.tables.largest()}}
	}
	if p.reconsider {
		wanted = p.globalChanges()
	}
	var byHosts []Reload
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(p.tables.hosts.dirty)), maps.Keys(p.leaving)) {
		if cause, source := p.has.lacks(name, p.wanted.of(name)); cause != "" {
			byHosts = append(byHosts, p.reloadFor(cause, source))
		} else {
			delete(p.leaving, name)
		}
	}
	slices.SortFunc(byHosts, func(a, b Reload) int { return cmp.Compare(a.Object, b.Object) })
	return append(wanted, byHosts...)
}

func (p *Publisher) reloadFor(cause Cause, source model.Source) Reload {
	if source.Name == "" {
		return Reload{Cause: cause, Object: "ConfigMap " + p.options.Scope.ConfigMap.String()}
	}
	return Reload{Cause: cause, Object: source.String(), namespace: source.Namespace}
}

// globalChanges is wantedReloads for all but the hosts.
func (p *Publisher) globalChanges() (wanted []Reload) {
	plan, loaded := p.globalPlan(), p.loaded
	plan.Profiles, plan.Servers, plan.Locations, plan.Claims = loaded.Profiles, loaded.Servers, loaded.Locations, loaded.Claims
	plan.AddsHeaders = loaded.AddsHeaders // not worth a reload of its own
	switch conf, err := p.nginx.Render(plan); {
	case err == nil && p.nginx.Runs(conf):
		p.loaded, p.reconsider, p.configured = plan, false, p.global.Config
		return nil
	case plan.Template != loaded.Template:
		return []Reload{{Cause: Template, Object: "template " + plan.Template.Name}}
	case len(plan.Config.Diff(loaded.Config)) > 0 || plan.DHParam != loaded.DHParam || len(plan.GeoIP2) != len(loaded.GeoIP2):
		return []Reload{p.reloadFor(Config, model.Source{})}
	}
	if plan.Pools != loaded.Pools {
		wanted = append(wanted, Reload{Cause: Port, Object: "--gateway-ports"})
	}
	if ports := changed(plan.Streams, loaded.Streams); len(ports) > 0 {
		services := p.options.Scope.TCPServices
		if ports[0].UDP {
			services = p.options.Scope.UDPServices
		}
		wanted = append(wanted, Reload{Cause: Port, Object: "ConfigMap " + services.String()})
	}
	for _, raw := range changed(plan.StreamSnippets, loaded.StreamSnippets) {
		wanted = append(wanted, p.reloadFor(Snippet, raw.Source))
	}
	if wanted == nil { // as when a module has been installed
		return []Reload{p.reloadFor(Config, model.Source{})}
	}
	return wanted
}

// changed returns the items that only one of two lists has.
func changed[T comparable](a, b []T) []T {
	return slices.DeleteFunc(slices.Concat(a, b), func(item T) bool { return slices.Contains(a, item) && slices.Contains(b, item) })
}
