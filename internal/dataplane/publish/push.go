package publish

import (
	"context"
	"errors"
)

// awaitsConfig reports whether hosts and settings must wait for NGINX to take the ConfigMap
// that they come from: a guard may have moved from them into one of its snippets.
func (p *Publisher) awaitsConfig() bool {
	return p.configured != p.global.Config && (p.attempt != nil || p.loaded.Config.BrokenGuard != "")
}

// push writes in an order in which no request finds a host without what it names, and no name is without a host.
func (p *Publisher) push(ctx context.Context) error {
	p.endOverlaps()
	// Streams read files, so they need not wait for a push, and a passthrough host is never terminated first.
	err := p.streams.write(&p.tables)
	return errors.Join(err, p.pushTables(ctx), p.streams.remove(&p.tables, p.awaitsRival))
}

func (p *Publisher) pushTables(ctx context.Context) error {
	t := &p.tables
	all := func(string) bool { return true }
	holdsNew := p.newHostsWait() > 0
	servable := func(name string) bool {
		if _, served := p.published[name]; holdsNew && !served || p.mustStay(name) {
			return false
		}
		return p.has.takes(name, p.wanted.of(name)) && (p.attempt == nil || p.attempt.has.takes(name, p.wanted.of(name)))
	}
	mayGo := func(name string) bool { return !p.mustStay(name) }
	unlisted := func(part string) bool { return !t.hosts.stillNames(part) }
	unused := func(name string) bool { return !t.hosts.stillNames(name) && !t.parts.stillNames(name) }
	steps := []struct {
		table    *table
		deleting bool
		ready    func(name string) bool
		sent     func(name string)
	}{
		{t.backends, puts, all, nil}, {t.certificates, puts, all, nil}, {t.values, puts, all, nil}, {t.parts, puts, all, nil}, {t.settings, puts, all, nil},
		// The second turn is for the hosts that have waited for a rival.
		{t.hosts, puts, servable, p.notePublished}, {t.hosts, puts, servable, p.notePublished}, {t.hosts, deletes, mayGo, p.notePublished},
		{t.parts, deletes, unlisted, nil}, {t.backends, deletes, unused, nil}, {t.certificates, deletes, unused, nil}, {t.values, deletes, unused, nil},
	}
	for _, step := range steps {
		if step.table == t.settings && p.awaitsConfig() {
			return nil
		}
		if err := step.table.push(ctx, p.nginx, step.deleting, step.ready, step.sent); err != nil {
			return err
		}
	}
	if p.shared != p.global.Settings.Shared { // the last host of a shared listener may have gone by now
		p.setSettings()
	}
	return t.settings.push(ctx, p.nginx, puts, all, nil)
}

func (p *Publisher) notePublished(name string) {
	delete(p.published, name)
	if p.wanted[name] != nil {
		p.published[name] = p.wanted[name]
	}
	wanted := p.wanted.of(name)
	_, hasBlock := p.has.servers[name]
	if p.attempt != nil && !hasBlock {
		_, hasBlock = p.attempt.has.servers[name]
	}
	isClaimed := p.has.claims[name] || p.attempt != nil && p.attempt.has.claims[name]
	if hasBlock && wanted.server == nil || isClaimed && !wanted.takesRequests {
		p.leaving[name] = struct{}{}
	}
}
