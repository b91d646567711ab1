package controller

import (
	"context"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/dataplane/link"
	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

const (
	// retryPortsEvery is how often to try a port again that another process had.
	retryPortsEvery = 15 * time.Second
	// maxUnconfirmed bounds the configurations that are kept until NGINX has taken one.
	maxUnconfirmed = 16
)

// loop is the state of the watcher's loop, and belongs to its goroutine.
type loop struct {
	*watcher
	plane dataplane.Plane
	// report is the latest, and setup the last Report.Setup of any proxy.
	report dataplane.Report
	setup  string
	// unsent gathers changes until they may be sent.
	unsent *dataplane.Update
	// sentOnce says that some proxy has been sent everything.
	sentOnce bool
	// stale says that the compiler has work although the store may have none.
	stale bool
	// configID names the compiler's configuration, and is empty until the ConfigMap has loaded.
	configID    string
	unconfirmed []*settings.Config
	endServing  context.CancelFunc
}

// loop compiles each change at once, until ctx ends. Changes that arrive meanwhile are
// compiled together. It never waits for the plane, and calls beat, which may be nil, each second.
func (w *watcher) loop(ctx context.Context, plane dataplane.Plane, beat func()) {
	l := &loop{watcher: w, plane: plane, stale: true, setup: w.journal.setup(), endServing: func() {}}
	retryPorts, tell, date := time.Tick(retryPortsEvery), time.NewTimer(0), time.NewTimer(0)
	var beats <-chan time.Time
	if beat != nil {
		beats = time.Tick(link.BeatEvery)
	}
	for {
		select {
		case <-w.store.Changed():
			l.stale = true
		case <-plane.Changed():
		case <-tell.C:
		case <-date.C:
		case <-retryPorts:
			l.retryRefused(func(_ model.Subject, reason string) bool { return publish.PortMayOpen(reason) })
		case <-beats:
			beat()
			continue
		case <-ctx.Done():
			return
		}
		// The report comes first: a bad value must fall back to the configuration that NGINX has just taken.
		l.takeReport(ctx)
		for _, key := range l.compiler.SetTime(time.Now()) {
			l.reporter.Check(key)
		}
		if l.stale {
			l.compile()
		}
		if next := l.compiler.NextDate(); !next.IsZero() { // if the clock is set meanwhile, retryPorts makes up for it
			date.Reset(time.Until(next))
		}
		if again := w.tell(ctx, l.report); again > 0 {
			tell.Reset(again)
		}
	}
}

func (l *loop) takeReport(ctx context.Context) {
	last, report := l.report, l.plane.Report()
	l.report = report
	l.proxyStops.Store(report.Stopping)
	if report.Connection != last.Connection {
		l.changeProxy()
		last = dataplane.Report{}
	}
	if report.Connection != 0 && report.Setup != l.setup {
		l.setup = report.Setup
		l.retryConfiguration()
		l.remember()
	}
	if report.Config != last.Config {
		l.confirmConfig(report.Config)
	}
	if report.Question != last.Question {
		l.refuse(report)
	}
	for _, event := range report.Events {
		eventType := corev1.EventTypeWarning
		if event.Reason == dataplane.Reloaded {
			eventType = corev1.EventTypeNormal
		}
		l.reporter.OnPod(ctx, eventType, string(event.Reason), event.Message)
	}
	if report.Stopping {
		l.endServing()
	} else if report.Ready && !last.Ready {
		l.beginServing(ctx)
	}
}

// changeProxy forgets the last proxy, and compiles everything for the next, if there is one.
func (l *loop) changeProxy() {
	l.endServing()
	l.unsent = nil
	if l.report.Connection != 0 {
		l.compiler.CompileAll(l.report.Disk)
		l.unsent, l.stale = &dataplane.Update{Full: true, Since: time.Now()}, true
	}
}

func (l *loop) beginServing(ctx context.Context) {
	l.served.Store(true)
	if l.compiler.Memory().BrokenGuard == "" {
		slog.Info("ready", l.counts()...)
	}
	select {
	case <-l.serving: // it has ended unused
	default:
	}
	ctx, l.endServing = context.WithCancel(ctx)
	l.serving <- ctx
}

// counts says, for the log, how many Ingresses are served, and how many routes if there are any.
func (l *loop) counts() []any {
	counts := []any{"ingresses", len(l.receipts.Served())}
	if routes := slices.DeleteFunc(l.compiler.Served(), func(key store.Key) bool { return !slices.Contains(store.RouteKinds, key.Kind) }); len(routes) > 0 {
		counts = append(counts, "routes", len(routes))
	}
	return counts
}

// confirmConfig makes a configuration that NGINX has taken the one that refused values fall back to.
func (l *loop) confirmConfig(id string) {
	at := slices.IndexFunc(l.unconfirmed, func(config *settings.Config) bool { return dataplane.ConfigID(config) == id })
	if at >= 0 {
		l.compiler.KeepConfig(l.unconfirmed[at])
		l.unconfirmed = slices.Delete(l.unconfirmed, 0, at+1)
		l.remember()
	}
}

// refuse passes on the refusals that still bear on the model. The next update is the answer.
func (l *loop) refuse(report dataplane.Report) {
	l.stale = true
	reasons := map[model.Subject]string{}
	for _, refusal := range report.Refusals {
		outdated := dataplane.DependsOnSetup(refusal.Subject) && report.RefusedUnder != l.configID
		if !outdated && l.compiler.AwaitsVerdict(refusal.Subject) {
			reasons[refusal.Subject] = refusal.Reason
		}
	}
	if len(reasons) > 0 {
		l.compiler.Refuse(reasons)
		l.remember()
	}
}

func (l *loop) retryRefused(match func(model.Subject, string) bool) {
	if l.compiler.RetryRefused(match) {
		l.stale = true
		l.remember()
	}
}

// retryConfiguration gives what `nginx -t` refused another chance, as what surrounds it has changed.
func (l *loop) retryConfiguration() {
	l.retryRefused(func(subject model.Subject, _ string) bool { return dataplane.DependsOnSetup(subject) })
}

func (l *loop) remember() {
	if l.journal != nil {
		l.journal.noteState(state{Memory: l.compiler.Memory(), Setup: l.setup})
	}
}

func (l *loop) compile() {
	l.receipts.compiling.Lock()
	defer l.receipts.compiling.Unlock()
	began, changes := time.Now(), l.store.TakeChanges()
	// The first listing brings the ConfigMaps without their having changed.
	if l.sentOnce && slices.ContainsFunc(changes, l.isConfiguration) {
		l.retryConfiguration()
	}
	l.retryRefused(func(_ model.Subject, reason string) bool {
		rival := publish.Rival(reason)
		return rival != "" && slices.ContainsFunc(changes, func(key store.Key) bool { return key.String() == rival })
	})
	l.absorb(l.compiler.Update(changes), began, changes)
	if l.configID != "" && l.journal.missedChange() {
		l.retryConfiguration()
		l.absorb(l.compiler.Update(nil), began, nil)
	}
	l.stale = false
	l.noteListing(changes)

	// A full update deletes what it lacks, and ready must mean that everything is served.
	if l.unsent == nil || l.configID == "" || (l.unsent.Full || !l.report.Ready) && l.compiler.Waiting() {
		return
	}
	if l.unsent.Full && l.journal != nil {
		l.journal.keepOnly(l.unsent.Delta.Certificates)
	}
	l.plane.Send(l.unsent)
	l.unsent, l.sentOnce = nil, true
}

func (l *loop) isConfiguration(key store.Key) bool {
	ref := value.Ref{Namespace: key.Namespace, Name: key.Name}
	return key.Kind == store.KindConfigMap && (ref == l.options.ConfigMap || ref == l.options.TCPServices || ref == l.options.UDPServices)
}

// absorb passes a delta to all that follow the model. changes holds the keys that led to it.
func (l *loop) absorb(delta *compile.Delta, began time.Time, changes []store.Key) {
	l.source.Load(delta.Wanted)
	l.source.Release(delta.Released)
	if delta.Global != nil {
		l.noteConfig(delta.Config)
	}
	if l.journal != nil {
		l.journal.noteCertificates(delta.Certificates)
	}
	if l.metrics != nil {
		l.metrics.Compiled(delta)
	}
	l.receipts.absorb(delta, changes, l.served.Load())
	if l.report.Connection != 0 {
		l.unsent = dataplane.Merge(l.unsent, &dataplane.Update{
			Connection: l.report.Connection, Generation: delta.Generation, Delta: delta.Delta, Config: delta.Config, Answered: l.report.Question, Since: began,
		})
	}
}

func (l *loop) noteConfig(config *settings.Config) {
	if l.configID == "" {
		close(l.compiled)
	}
	if id := dataplane.ConfigID(config); id != l.configID {
		l.configID = id
		l.unconfirmed = append(l.unconfirmed[max(0, len(l.unconfirmed)-maxUnconfirmed):], config)
		l.confirmConfig(l.report.Config) // NGINX may have it already, as after a refusal
	}
	l.remember()
}
