// Package publish brings NGINX in step with the compiler's output: by pushing data
// where that is enough, and by a reload where it is not.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Cause is why NGINX was started or reloaded.
type Cause string

// The causes.
const (
	Start    Cause = "start"
	Config   Cause = "configmap"
	Template Cause = "template"
	Profile  Cause = "profile"
	Snippet  Cause = "snippet"
	Port     Cause = "port"
	Growth   Cause = "dict"
)

// Reload is a start or a reload.
type Reload struct {
	Cause Cause
	// Object names what has caused a reload, as in "Ingress shop/web".
	Object string
	// namespace is that of a tenant's object, and empty for the administrator's.
	namespace string
}

// Options adapts a Publisher.
type Options struct {
	// Scope names the ConfigMaps.
	Scope settings.Scope
	// ReloadsPerSecond bounds the reloads that tenants can cause, after a burst.
	ReloadsPerSecond float64
	// OnLoad hears of each start and reload, and whether it worked.
	OnLoad func(reload Reload, conf *nginx.Conf, err error)
	// OnBadTemplate hears why a new template is not used.
	OnBadTemplate func(err error)
}

// Publisher holds what NGINX should have, and knows what it has. It is not safe for concurrent use.
type Publisher struct {
	nginx   *nginx.NGINX
	options Options
	pace    pace

	global *global
	// common holds the IDs of the global's profiles.
	common   map[string]bool
	template *nginx.Template
	geoIP2   []nginx.GeoIP2Database
	tables   tables
	streams  streams
	// shared says that the workers are to look at the hosts of the shared listeners.
	shared bool
	// wanted and published hold what each host needs of nginx.conf, as compiled and as NGINX has it.
	wanted, published needsByHost
	usual             map[usualNeeds]*needs
	// leaving holds the hosts that have been pushed without the server block that nginx.conf still has.
	leaving map[string]struct{}
	// handedOver holds the hosts that only old workers still need.
	handedOver map[string]overlap
	// unsure holds what NGINX has yet to judge, and sound some of what it has accepted.
	unsure, sound map[model.Subject]struct{}

	// loaded is the plan that NGINX runs, and has what it holds.
	loaded *nginx.Plan
	has    contents
	// configured is the last ConfigMap that NGINX has run under.
	configured *settings.Config
	// attempt is the reload that is under way, or whose result has not been looked at.
	attempt *attempt
	// reloadingSince is when the first of the attempts that have followed each other began, or zero.
	reloadingSince time.Time
	// refused holds the profiles that NGINX has refused since the last reload.
	refused map[string]bool
	// refusedConfig is the configuration of the last attempt, if NGINX refused that.
	refusedConfig *settings.Config
	// reconsider says that something besides the hosts may have changed nginx.conf.
	reconsider bool
	// failed says that the last start or reload did; the next reload then waits for restUntil.
	failed    bool
	restUntil time.Time
	// rest is the last pause after a failure, and 0 once NGINX has taken a configuration.
	rest      time.Duration
	leastDict value.Size
	// stopping is set from the signal on, and draining once the ports are closed.
	stopping, draining bool
}

// New returns a publisher that has nothing to publish yet.
func New(n *nginx.NGINX, targets *agent.Targets, template *nginx.Template, options Options) *Publisher {
	return &Publisher{
		nginx: n, options: options, template: template, pace: pace{reloads: rate.NewLimiter(rate.Limit(options.ReloadsPerSecond), reloadBurst)},
		tables: newTables(), streams: newStreams(targets, n.Paths().Targets),
		wanted: needsByHost{}, published: needsByHost{}, leaving: map[string]struct{}{}, refused: map[string]bool{},
		unsure: map[model.Subject]struct{}{}, sound: map[model.Subject]struct{}{}, handedOver: map[string]overlap{},
		usual: map[usualNeeds]*needs{},
	}
}

// global is the part of the model that belongs to no host, with the ConfigMap that it comes from.
type global struct {
	*model.Global
	Config *settings.Config
}

// Absorb notes a change to the model. The config counts only if the delta has a Global.
func (p *Publisher) Absorb(delta *model.Delta, config *settings.Config) {
	p.tables.absorb(delta)
	if delta.Global != nil {
		p.common = contentsOf(&nginx.Plan{Profiles: delta.Global.Profiles}).profiles
		clear(p.usual)
	}
	p.streams.absorb(delta)
	for name, host := range delta.Hosts {
		delete(p.wanted, name)
		if host != nil {
			p.wanted[name] = p.share(p.needsOf(host))
		}
		p.streams.setHost(name, host)
	}
	if delta.Global != nil {
		p.global, p.reconsider, p.restUntil = &global{delta.Global, config}, true, time.Time{}
		if keys := p.deferredKeys(); keys != nil {
			slog.Warn("open sockets cannot change, so some keys of the ConfigMap take effect at the next start", "keys", keys)
		}
		p.streams.setPorts(p.global.Global)
		p.setSettings()
	}
	for _, subject := range delta.Unsure {
		if _, known := p.sound[subject]; !known {
			p.unsure[subject] = struct{}{}
		}
	}
}

func (p *Publisher) setSettings() {
	current := p.global.Settings
	p.shared = current.Shared || p.hasSharedHosts()
	current.Draining, current.Shared, current.Listeners = p.stopping, p.shared, slices.Clone(current.Listeners)
	current.Streams = p.global.Streams
	for i := range current.Listeners { // the leader's clock may be ahead of ours
		current.Listeners[i].Since = min(current.Listeners[i].Since, time.Now().Unix())
	}
	if p.global.Pools != (model.Pools{}) {
		current.ForwardedBehindHop = p.global.Config.ClientAddress(true).Forwarded
	}
	p.tables.setSettings(current)
}

// SetStopping has the next Apply tell the workers that the pod is stopping.
func (p *Publisher) SetStopping() {
	p.stopping = true
	if p.global != nil {
		p.setSettings()
	}
}

// SetTemplate has the next Apply try another template.
func (p *Publisher) SetTemplate(template *nginx.Template) {
	p.template, p.reconsider, p.restUntil = template, true, time.Time{}
}

// SetGeoIP2 has the next Apply use these databases.
func (p *Publisher) SetGeoIP2(databases []nginx.GeoIP2Database) {
	p.geoIP2, p.reconsider, p.restUntil = databases, true, time.Time{}
}

// Configured returns the last ConfigMap that NGINX has taken, or nil.
func (p *Publisher) Configured() *settings.Config { return p.configured }

// Reloaded returns a channel that is closed when the reload that is under way has ended, or nil. Apply again then.
func (p *Publisher) Reloaded() <-chan struct{} {
	if p.attempt == nil {
		return nil
	}
	return p.attempt.done
}

// Outcome is what came of an Apply.
type Outcome struct {
	// Refusals is what NGINX will not take. Tell the compiler, absorb its answer and apply again.
	Refusals map[model.Subject]string
	// Waits says why a reload that some change needs has not happened yet.
	Waits Wait
	// Retry is the time after which to apply again, if something had to wait.
	Retry time.Duration
}

// Apply brings NGINX in step, and starts it if it does not run. It does not wait for a
// reload: see Reloaded. After an error, apply again later.
func (p *Publisher) Apply(ctx context.Context) (Outcome, error) {
	if refusals, err := p.judge(ctx); len(refusals) > 0 || err != nil {
		return Outcome{Refusals: refusals}, err
	}
	// A service's file must not lead an open port of the pools to its backend, even while the reload has to wait.
	if p.loaded != nil && p.loaded.Pools == p.global.Pools {
		if refusals := portsInPools(p.global.Pools, p.global.Streams); len(refusals) > 0 {
			return Outcome{Refusals: refusals}, nil
		}
	}
	outcome, loadErr := p.load(ctx)
	if p.attempt == nil && len(outcome.Refusals) == 0 {
		p.reloadingSince = time.Time{}
	}
	if len(outcome.Refusals) > 0 || !p.nginx.Running() {
		return outcome, loadErr
	}
	if refusals, err := p.judge(ctx); len(refusals) > 0 || err != nil { // there may have been no NGINX to ask before
		return Outcome{Refusals: refusals}, err
	}
	// What needs no reload goes out even if one has failed or must wait.
	err := p.push(ctx)
	if errors.Is(err, nginx.ErrFull) && loadErr == nil && !p.draining && p.leastDict <= p.loaded.DictSize {
		p.leastDict, p.reconsider = 2*p.loaded.DictSize, true
		return p.Apply(ctx)
	}
	if len(p.handedOver) > 0 {
		outcome.Retry = min(cmp.Or(outcome.Retry, lookAgain), lookAgain)
	}
	return outcome, errors.Join(loadErr, err)
}

// KeepRunning starts NGINX again as it last was, if it has ended. It is for when Apply must not be called.
func (p *Publisher) KeepRunning(ctx context.Context) error {
	if p.loaded == nil || p.draining || p.nginx.Running() {
		return nil
	}
	if p.attempt != nil {
		<-p.attempt.done
		_, _ = p.conclude(ctx) // the next Apply meets the same fault
	}
	return p.revive(ctx)
}

const maxSound = 50000

func (p *Publisher) judge(ctx context.Context) (map[model.Subject]string, error) {
	if len(p.unsure) == 0 || !p.nginx.Running() {
		return nil, nil
	}
	var questions []nginx.Question
	for subject := range p.unsure {
		questions = append(questions, nginx.Question{Kind: string(subject.Kind), Text: subject.Text})
	}
	verdicts, err := p.nginx.Validate(ctx, questions)
	if err != nil {
		return nil, fmt.Errorf("have NGINX judge regexes: %w", err)
	}
	clear(p.unsure)
	if len(p.sound) > maxSound {
		clear(p.sound)
	}
	refusals := map[model.Subject]string{}
	for i, verdict := range verdicts {
		subject := model.Subject{Kind: model.SubjectKind(questions[i].Kind), Text: questions[i].Text}
		if verdict == "" {
			p.sound[subject] = struct{}{}
		} else {
			refusals[subject] = verdict
		}
	}
	return refusals, nil
}

// Drain closes the public ports. The channel is closed once the last connection has
// ended; until then, Apply goes on pushing changes, but reloads nothing.
func (p *Publisher) Drain(ctx context.Context) <-chan struct{} {
	p.draining = true
	if p.attempt != nil { // only one may speak to NGINX's master at a time
		<-p.attempt.done
		_, _ = p.conclude(ctx) // nothing will be tried again
	}
	if !p.nginx.Running() {
		done := make(chan struct{})
		close(done)
		return done
	}
	slog.Info("closing the ports and draining connections")
	return p.nginx.Drain(ctx, p.loaded)
}
