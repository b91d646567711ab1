package dataplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/agent"
	"github.com/genkan-ingress/genkan/internal/dataplane/identity"
	"github.com/genkan-ingress/genkan/internal/dataplane/issuer"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/dataplane/tracing"
	"github.com/genkan-ingress/genkan/internal/dataplane/tunnel"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// Observer hears what a proxy does, and must not hold it up.
type Observer interface {
	// Absorbed gets each change to the model, before NGINX does.
	Absorbed(delta *model.Delta)
	// Applied gets the time from taking up changes to NGINX having them.
	Applied(took time.Duration)
	// Loaded hears of each start and reload.
	Loaded(cause publish.Cause, conf *nginx.Conf, err error)
}

// Proxy runs NGINX and keeps it in step with the updates that it is sent. It is a [Plane].
type Proxy struct {
	*Reports
	NGINX *nginx.NGINX
	Agent *agent.Agent
	// Observer and OnReady may be set before Run.
	Observer Observer
	OnReady  func()

	options   *settings.Options
	updates   *Updates
	issuers   *issuer.Keeper
	exporter  *tracing.Exporter
	templates chan *nginx.Template
	geoIP2    chan []nginx.GeoIP2Database

	// What follows, up to the atomic fields, belongs to Run's goroutine.
	publisher *publish.Publisher
	report    Report
	// generation and config are the last ones that were absorbed; configured is what report.Config names.
	generation         uint64
	config, configured *settings.Config
	questions          questions
	// behindSince is when the oldest change that NGINX lacks was taken up.
	behindSince time.Time
	// lacksGeoIP2 is set while there is no database and nobody has been warned of that.
	lacksGeoIP2 bool
	// http3 is what has last been said about HTTP/3.
	http3 *model.HTTP3

	// started stays set once everything has been served; ready is unset while NGINX is down.
	started, ready, stopping atomic.Bool
	// brokenGuard names the ConfigMap's key because of which every route is closed, or is nil.
	brokenGuard atomic.Pointer[string]
	droppedLog  atomic.Int64
	applied     atomic.Uint64
	// answeredAt is when NGINX last answered, in Unix nanoseconds, or 0 before the start.
	answeredAt atomic.Int64
}

// New prepares NGINX's folder and the agent. NGINX starts in Run, once the first update has come.
// counting is nil if requests are not counted.
func New(ctx context.Context, options *settings.Options, counting *model.Counting) (*Proxy, error) {
	p := &Proxy{
		Agent: agent.New(), options: options, updates: NewUpdates(), exporter: tracing.New(), report: Report{Setup: rand.Text()},
		templates: make(chan *nginx.Template, 1), geoIP2: make(chan []nginx.GeoIP2Database),
	}
	if options.Role == settings.RoleAll {
		p.report.Connection = 1
	}
	p.Reports = NewReports(p.report)
	p.issuers = issuer.Start(ctx, p.Agent.Resolver.Dial)
	identity.New(p.Agent.Resolver.Dial).Register(p.Agent)
	agent.Handle(p.Agent, "/spans", p.exporter.Accept)
	template, err := p.watchTemplate(ctx)
	if err != nil {
		return nil, err
	}
	targets, err := p.Agent.ListenForTargets(ctx)
	if err != nil {
		return nil, err
	}
	p.NGINX, err = nginx.New(ctx, nginx.Options{
		Binary: options.NGINX, RuntimeDir: options.RuntimeDir, HTTPPort: options.HTTPPort, HTTPSPort: options.HTTPSPort,
		Passthrough: options.EnableSSLPassthrough, HTTP3: options.EnableHTTP3, StreamResolver: targets.Address(), Counting: counting,
	})
	if err != nil {
		return nil, err
	}
	p.guardLogs(ctx)
	agent.Handle(p.Agent, "/tunnels", tunnel.Start(ctx, p.NGINX.Paths().Work).Lease)
	p.publisher = publish.New(p.NGINX, targets, template, publish.Options{
		Scope: options.Scope, ReloadsPerSecond: options.SyncRateLimit, OnLoad: p.onLoad, OnBadTemplate: p.refuseTemplate,
	})
	if err := p.Agent.Listen(ctx, p.NGINX.Paths().Agent); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Close ends NGINX at once if it still runs, and clears its folder.
func (p *Proxy) Close() { p.NGINX.Close() }

// Send implements Plane.
func (p *Proxy) Send(update *Update) { p.updates.Put(update) }

// Started reports whether everything has been served once.
func (p *Proxy) Started() bool { return p.started.Load() }

// Generation is the last one of which NGINX has had every change.
func (p *Proxy) Generation() uint64 { return p.applied.Load() }

// DroppedLog is the number of bytes of log that nobody has read.
func (p *Proxy) DroppedLog() int64 { return p.droppedLog.Load() }

func (p *Proxy) onLoad(reload publish.Reload, conf *nginx.Conf, err error) {
	if p.Observer != nil {
		p.Observer.Loaded(reload.Cause, conf, err)
	}
	if err == nil {
		p.noteHTTP3(conf)
	}
	if err == nil && reload.Cause != publish.Start {
		p.raiseEvent(Reloaded, fmt.Sprintf("NGINX reloaded; the cause is %s, from %s.", reload.Cause, reload.Object))
	}
}

func (p *Proxy) raiseEvent(reason EventReason, message string) {
	p.raise(Event{reason, Clip(message)})
}
