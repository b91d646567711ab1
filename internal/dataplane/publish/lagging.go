package publish

import (
	"encoding/json"
	"fmt"
	"maps"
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
	// Sources holds the objects whose stream snippets or listeners lag.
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
		if p.shared && !p.serves(name) { // until it is gone, it may keep the name from a rival
			lagging.Hosts = append(lagging.Hosts, slices.DeleteFunc(rivals(name), func(rival string) bool { return !p.serves(rival) })...)
		}
	}
	for _, listener := range p.laggingListeners() {
		lagging.Hosts = slices.AppendSeq(lagging.Hosts, maps.Keys(p.streams.hostsOf[listener.Name]))
		if listener.Source.Name != "" {
			lagging.Sources = append(lagging.Sources, listener.Source)
		}
	}
	for name := range p.leaving {
		lagging.Hosts = append(lagging.Hosts, name)
	}
	for _, raw := range changed(p.global.StreamSnippets, p.loaded.StreamSnippets) {
		lagging.Sources = append(lagging.Sources, raw.Source)
	}
	slices.Sort(lagging.Hosts)
	lagging.Hosts = slices.Compact(lagging.Hosts)
	return lagging, lagging.size() <= limit
}

// size counts long names more than once. Those of a listener's hosts can be longer than DNS allows, and a report is bounded in bytes.
func (l Lagging) size() (count int) {
	const longestHostname = 256
	for _, host := range l.Hosts {
		count += 1 + len(host)/longestHostname
	}
	for _, source := range l.Sources {
		count += 1 + len(source.String())/longestHostname
	}
	return count
}

// laggingListeners lists those whose port is not open, or does not lead to them yet, or still does.
func (p *Publisher) laggingListeners() []model.Listener {
	wanted := p.global.Settings
	lagging := slices.DeleteFunc(slices.Clone(wanted.Listeners), func(listener model.Listener) bool {
		return p.loaded.Pools == p.global.Pools && !p.streams.lags(listener)
	})
	confirmed, dirty := p.tables.settings.dirty[settingsName]
	if !dirty {
		return lagging
	}
	var had, next struct {
		Listeners []model.Listener `json:"listeners"`
		Shared    bool             `json:"shared"`
	}
	_, _ = json.Unmarshal([]byte(confirmed), &had), json.Unmarshal([]byte(p.tables.settings.texts[settingsName]), &next) // they are our own
	if next.Shared && !had.Shared {
		lagging = append(lagging, model.Listener{Name: model.SharedHTTP}, model.Listener{Name: model.SharedHTTPS})
	}
	return append(lagging, changed(had.Listeners, next.Listeners)...)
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
