package link

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/time/rate"

	"github.com/genkan-ingress/genkan/internal/dataplane"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/waf"
)

const (
	eventEvery, eventBurst = 10 * time.Second, 20
	// A new setup lets every refusal be made again, and with it the Events on the objects that it closes.
	setupEvery, setupBurst = time.Minute, 10
	maxSetup               = 64
)

// guard cuts what a proxy says down to what an honest one could say, at a rate that does no harm.
// Whether a refusal names something in use is for the compiler to say.
type guard struct {
	messages, bytes, events, setups *rate.Limiter
	// sent is the last generation that the proxy was sent.
	sent atomic.Uint64
	// last is the last report that was passed on, and summary what its Disk was made from.
	last    dataplane.Report
	summary *waf.Summary
}

func newGuard() *guard {
	return &guard{
		messages: rate.NewLimiter(messagesPerSecond, 2*messageBurst), bytes: rate.NewLimiter(bytesPerSecond, maxLine),
		events: rate.NewLimiter(rate.Every(eventEvery), eventBurst), setups: rate.NewLimiter(rate.Every(setupEvery), setupBurst),
	}
}

// pace waits until the next message may be read.
func (g *guard) pace(ctx context.Context, length int) error {
	if err := g.messages.Wait(ctx); err != nil {
		return err
	}
	return g.bytes.WaitN(ctx, length)
}

// begin returns the first report of a connection.
func (g *guard) begin(connection uint64, greeting hello) dataplane.Report {
	g.sent.Store(0)
	g.last = dataplane.Report{Connection: connection, Setup: g.setup(greeting.Setup), Disk: g.last.Disk}
	if summary := greeting.Disk; summary != nil && !reflect.DeepEqual(summary, g.summary) && g.setups.Allow() {
		g.summary, g.last.Disk = summary, summary.Disk()
		for i, path := range g.last.Disk.CoreFiles { // a diagnostic may name one
			g.last.Disk.CoreFiles[i] = printable(path)
		}
	}
	return g.last
}

func (g *guard) setup(claimed string) string {
	if claimed != g.last.Setup && len(claimed) <= maxSetup && g.setups.Allow() {
		return claimed
	}
	return g.last.Setup
}

// check returns the part of a report that counts. After an error, the connection must end.
func (g *guard) check(report dataplane.Report) (dataplane.Report, error) {
	if sent := g.sent.Load(); report.Applied > sent {
		return report, fmt.Errorf("the proxy claims generation %d, but was sent only %d", report.Applied, sent)
	}
	report.Connection, report.Disk, report.Setup = g.last.Connection, g.last.Disk, g.setup(report.Setup)
	// These decide who holds the Lease, so each changes once on a connection.
	report.Ready, report.Stopping = report.Ready || g.last.Ready, report.Stopping || g.last.Stopping
	if !report.Waits.Known() {
		report.Waits = ""
	}
	report.Refusals = slices.DeleteFunc(report.Refusals, func(r model.Refusal) bool {
		return r.Subject.Kind == model.KeySubject && !refusableKeys()[r.Subject.Text]
	})
	for i, refusal := range report.Refusals {
		report.Refusals[i].Reason = printable(refusal.Reason)
	}
	report.Events = slices.DeleteFunc(report.Events, func(e dataplane.Event) bool {
		known := e.Reason == dataplane.Reloaded || e.Reason == dataplane.BadTemplate || e.Reason == dataplane.LogBlocked || e.Reason == dataplane.HTTP3Off
		return !known || !g.events.Allow()
	})
	for i, event := range report.Events {
		report.Events[i].Message = printable(event.Message)
	}
	g.last = report
	return report, nil
}

// refusableKeys holds the ConfigMap's keys that shape nginx.conf and name no object. A refused key goes back
// to its last value, which for any other key could be a laxer rule, or a Secret that is no longer named.
var refusableKeys = sync.OnceValue(func() map[string]bool {
	keys := map[string]bool{}
	for _, key := range settings.Keys() {
		keys[key.Name] = key.Reloads && !key.NamesObject()
	}
	return keys
})

// printable makes a text fit for a line of the log and for an Event.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, dataplane.Clip(text))
}
