// Package publish brings NGINX in step with the compiler's output: by pushing data
// where that is enough, and by a reload where it is not.
package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/agent"
	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginx"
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

// Options adapts a Publisher.
type Options struct {
	// ReloadsPerSecond bounds the reloads that tenants can cause, after a burst.
	ReloadsPerSecond float64
	// Settle adds what the compiler does not know to the settings.
	Settle func(*model.Settings)
	// OnLoad hears of each start and reload, and whether it worked.
	OnLoad func(cause Cause, conf *nginx.Conf, err error)
	// OnBadTemplate hears why a new template is not used.
	OnBadTemplate func(err error)
}

// Publisher holds what NGINX should have, and knows what it has. It is not safe for concurrent use.
type Publisher struct {
	nginx   *nginx.NGINX
	options Options
	reloads *rate.Limiter

	global   *compile.Global
	template *nginx.Template
	tables   tables
	streams  streams
	// wanted and published hold what each host needs of nginx.conf, as compiled and as NGINX has it.
	wanted, published map[string]needs
	// unsure holds what NGINX has yet to judge, and sound some of what it has accepted.
	unsure, sound map[compile.Subject]struct{}

	// loaded is the plan that NGINX runs, and has what it holds.
	loaded *nginx.Plan
	has    contents
	// refused holds the profiles that NGINX has refused since the last reload.
	refused map[string]bool
	// reconsider says that something besides the hosts may have changed nginx.conf.
	reconsider bool
	// failed says that the last start or reload did; the next reload then waits for restUntil.
	failed    bool
	restUntil time.Time
	leastDict value.Size
	draining  bool
}

const reloadBurst = 10

// New returns a publisher that has nothing to publish yet.
func New(n *nginx.NGINX, targets *agent.Targets, template *nginx.Template, options Options) *Publisher {
	return &Publisher{
		nginx: n, options: options, template: template, reloads: rate.NewLimiter(rate.Limit(options.ReloadsPerSecond), reloadBurst),
		tables: newTables(), streams: newStreams(targets, n.Paths().Targets),
		wanted: map[string]needs{}, published: map[string]needs{},
		unsure: map[compile.Subject]struct{}{}, sound: map[compile.Subject]struct{}{},
	}
}

// Absorb notes what the compiler changed.
func (p *Publisher) Absorb(delta *compile.Delta) {
	p.tables.absorb(delta)
	for name := range delta.Backends {
		p.streams.backendChanged(name)
	}
	for name, host := range delta.Hosts {
		delete(p.wanted, name)
		passthrough := ""
		if host != nil {
			p.wanted[name], passthrough = needs{host.Profiles, host.Server}, host.Passthrough
		}
		p.streams.setHost(name, passthrough)
	}
	if delta.Global != nil {
		p.global, p.reconsider, p.restUntil = delta.Global, true, time.Time{}
		if keys := p.deferredKeys(); keys != nil {
			slog.Warn("open sockets cannot change, so some keys of the ConfigMap take effect at the next start", "keys", keys)
		}
		p.streams.setPorts(p.global.Streams)
		p.setSettings()
	}
	for _, subject := range delta.Unsure {
		if _, known := p.sound[subject]; !known {
			p.unsure[subject] = struct{}{}
		}
	}
}

func (p *Publisher) setSettings() {
	settings := p.global.Settings
	p.options.Settle(&settings)
	p.tables.setSettings(settings)
}

// Resettle asks Options.Settle again.
func (p *Publisher) Resettle() {
	if p.global != nil {
		p.setSettings()
	}
}

// SetTemplate has the next Apply try another template.
func (p *Publisher) SetTemplate(template *nginx.Template) {
	p.template, p.reconsider, p.restUntil = template, true, time.Time{}
}

// Outcome is what came of an Apply.
type Outcome struct {
	// Refusals is what NGINX will not take. Tell the compiler, absorb its answer and apply again.
	Refusals map[compile.Subject]string
	// Configured says that NGINX runs under the current ConfigMap.
	Configured bool
	// Retry is the time after which to apply again, if something had to wait.
	Retry time.Duration
}

// Apply brings NGINX in step, and starts it if it does not run. After an error, apply again later.
func (p *Publisher) Apply(ctx context.Context) (Outcome, error) {
	if refusals, err := p.judge(ctx); len(refusals) > 0 || err != nil {
		return Outcome{Refusals: refusals}, err
	}
	outcome, loadErr := p.load(ctx)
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
	return outcome, errors.Join(loadErr, err)
}

const maxSound = 50000

func (p *Publisher) judge(ctx context.Context) (map[compile.Subject]string, error) {
	if len(p.unsure) == 0 || !p.nginx.Running() {
		return nil, nil
	}
	var questions []nginx.Question
	for subject := range p.unsure {
		questions = append(questions, nginx.Question{Kind: string(subject.Kind), Text: subject.Text})
	}
	verdicts, err := p.nginx.Judge(ctx, questions)
	if err != nil {
		return nil, fmt.Errorf("have NGINX judge regexes: %w", err)
	}
	if clear(p.unsure); len(p.sound) > maxSound {
		clear(p.sound)
	}
	refusals := map[compile.Subject]string{}
	for i, verdict := range verdicts {
		subject := compile.Subject{Kind: compile.SubjectKind(questions[i].Kind), Text: questions[i].Text}
		if verdict == "" {
			p.sound[subject] = struct{}{}
		} else {
			refusals[subject] = verdict
		}
	}
	return refusals, nil
}

// push writes in an order in which no request finds a host without its backend or its certificate.
func (p *Publisher) push(ctx context.Context) error {
	t := &p.tables
	all := func(string) bool { return true }
	servable := func(name string) bool { return p.has.serves(name, p.wanted[name]) }
	notePublished := func(name string) {
		if delete(p.published, name); t.hosts.texts[name] != "" {
			p.published[name] = p.wanted[name]
		}
	}
	// Streams read files, so they need not wait for a push, and a passthrough host is never terminated first.
	err := p.streams.write(t.backends)
	for _, step := range []func() error{
		func() error { return t.backends.push(ctx, p.nginx, puts, all, nil) },
		func() error { return t.certificates.push(ctx, p.nginx, puts, all, nil) },
		func() error { return t.settings.push(ctx, p.nginx, puts, all, nil) },
		func() error { return t.hosts.push(ctx, p.nginx, puts, servable, notePublished) },
		func() error { return t.hosts.push(ctx, p.nginx, deletes, all, notePublished) },
	} {
		if failure := step(); failure != nil {
			return errors.Join(err, failure)
		}
	}
	if len(t.hosts.dirty) > 0 { // a host that waits for a reload still uses what it had
		return err
	}
	return errors.Join(err, t.backends.push(ctx, p.nginx, deletes, all, nil), t.certificates.push(ctx, p.nginx, deletes, all, nil))
}

// Drain closes the public ports. The channel is closed once the last connection has
// ended; until then, Apply goes on pushing changes, but reloads nothing.
func (p *Publisher) Drain(ctx context.Context) <-chan struct{} {
	p.draining = true
	if !p.nginx.Running() {
		done := make(chan struct{})
		close(done)
		return done
	}
	slog.Info("closing the ports and draining connections")
	return p.nginx.Drain(ctx, p.loaded)
}
