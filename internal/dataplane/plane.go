// Package dataplane is all that runs beside NGINX. It takes changes to the model, and reports
// what NGINX has made of them. It knows no compiler and no cluster.
//
// The controller's loop sees only a [Plane]. In one process that is the [Proxy] itself. In two,
// package link carries the same updates and reports over a Unix socket.
package dataplane

import (
	"fmt"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/dataplane/publish"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// Plane is the data plane as the controller's loop sees it. No method waits for NGINX.
type Plane interface {
	// Send hands an update over. The caller must not touch it afterwards.
	Send(update *Update)
	// Changed receives when there may be a new report.
	Changed() <-chan struct{}
	// Report returns the latest report, with the Events since the last call.
	Report() Report
}

// Update is a change to the model.
type Update struct {
	// Connection is that of the report which the update follows.
	Connection uint64
	// Generation is the compiler's.
	Generation uint64
	Delta      model.Delta
	// Config is set whenever Delta.Global is.
	Config *settings.Config
	// Full says that Delta holds the whole model. The first update on each connection does.
	Full bool
	// Answered is the last Report.Question that the compiler has acted on.
	Answered uint64
	// Since is when the oldest of these changes was taken up.
	Since time.Time
}

// Report is the state of the data plane. A later one replaces an earlier one.
type Report struct {
	// Connection is 0 while there is no proxy. Whenever it changes, the proxy needs a full update.
	Connection uint64 `json:"-"`
	// Disk describes the proxy's files. It is nil in one process.
	Disk *waf.Disk `json:"-"`
	// Setup changes with what NGINX judges a configuration by: the template, the GeoIP2 databases
	// and the proxy's process. What NGINX has refused then deserves another try.
	Setup string
	// Ready says that everything has been served once; Stopping, that the proxy has been told to stop.
	Ready, Stopping bool

	// Applied is the generation up to which NGINX has every change, but for what is Lagging.
	Applied uint64
	Lagging publish.Lagging
	// Waits says why a reload that some change needs has not happened yet.
	Waits publish.Wait
	// Config is the [ConfigID] of the last configuration that NGINX has taken.
	Config string

	// Question rises when the proxy cannot go on until the compiler has acted on this report.
	Question uint64
	// Refusals holds what NGINX would not take, under the configuration with the ID RefusedUnder.
	Refusals     []model.Refusal
	RefusedUnder string

	Events []Event
}

// Event is something to be raised on the pod.
type Event struct {
	Reason  EventReason
	Message string
}

// EventReason is the reason of an Event.
type EventReason string

// The reasons. All but Reloaded are warnings.
const (
	Reloaded    EventReason = "RELOAD"
	BadTemplate EventReason = "BadTemplate"
	LogBlocked  EventReason = "LogBlocked"
	HTTP3Off    EventReason = "HTTP3Off"
)

// The bounds of a report. They keep it small enough for a watcher to read.
const (
	// MaxText bounds the message of an Event and the reason of a refusal.
	MaxText = 1024
	// maxRefusalBytes bounds the refusals of one question; the rest follow in the next.
	maxRefusalBytes = 64 << 10
	// maxLagging bounds the hosts that a report names. With more, it claims no progress.
	maxLagging = 5000
	maxEvents  = 16
)

// ConfigID names a configuration by its content.
func ConfigID(config *settings.Config) string {
	return model.Digest(fmt.Sprintf("%q", config.Data), config.BrokenGuard)
}

// DependsOnSetup reports whether NGINX may judge a subject otherwise once the template or the ConfigMap has changed.
func DependsOnSetup(subject model.Subject) bool {
	return subject.Kind != model.RegexSubject && subject.Kind != model.CiphersSubject
}

// Clip cuts a text down to MaxText bytes.
func Clip(text string) string {
	if len(text) <= MaxText {
		return text
	}
	return strings.ToValidUTF8(text[:MaxText], "")
}
