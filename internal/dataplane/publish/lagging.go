package publish

import (
	"fmt"
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
)

// Wait says why a reload that some change needs has not happened yet.
type Wait string

const (
	waitsForReload  Wait = "NGINX is reloading"
	waitsAfterError Wait = "it needs a reload, and the last one has failed"
	waitsForSerial  Wait = "it needs a reload, and under enable-serial-reloads the workers of the last one must end first"
	waitsForRate    Wait = "it needs a reload, and --sync-rate-limit spaces those out"
)

var waitsForWorkers = Wait(fmt.Sprintf("it needs a reload, and old workers of earlier ones must end first (see worker-shutdown-timeout); "+
	"%d reloads may have some, and half of those may be one namespace's", MaxOldGenerations))

// Known reports whether a Publisher gives this reason.
func (w Wait) Known() bool {
	return slices.Contains([]Wait{waitsForReload, waitsAfterError, waitsForSerial, waitsForRate, waitsForWorkers}, w)
}

// Lagging is what was absorbed, and what NGINX does not have yet.
type Lagging struct {
	Hosts []string
	// Sources holds the objects whose stream snippets lag.
	Sources []model.Source
}

// Lagging lists what NGINX lacks. It is not known if NGINX does not run, if it lacks
// something that any host may use, or if the list would be longer than the limit.
func (p *Publisher) Lagging(limit int) (lagging Lagging, known bool) {
	t := &p.tables
	if !p.nginx.Running() || len(t.hosts.dirty)+len(p.leaving) > limit || t.backends.lacksEntries() || t.certificates.lacksEntries() || t.values.lacksEntries() {
		return Lagging{}, false
	}
	lagging.Hosts = p.streams.laggingHosts()
	for name := range t.hosts.dirty {
		lagging.Hosts = append(lagging.Hosts, name)
	}
	for name := range p.leaving {
		lagging.Hosts = append(lagging.Hosts, name)
	}
	for _, raw := range changed(p.global.StreamSnippets, p.loaded.StreamSnippets) {
		lagging.Sources = append(lagging.Sources, raw.Source)
	}
	return lagging, len(lagging.Hosts)+len(lagging.Sources) <= limit
}

// lacksEntries reports whether anything but deletions has yet to be pushed.
func (t *table) lacksEntries() bool {
	for name := range t.dirty {
		if t.texts[name] != "" {
			return true
		}
	}
	return false
}
