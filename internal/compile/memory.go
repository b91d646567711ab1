package compile

import (
	"cmp"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// Memory is what a compiler knows that the store cannot tell it again. A watcher keeps it across restarts.
type Memory struct {
	// ConfigMap is the last one that existed.
	ConfigMap *store.Data
	// Good holds the values that bad ones fall back to. It is nil until NGINX has taken a configuration.
	Good        map[string]string
	BrokenGuard string
	Refusals    []model.Refusal
}

// Memory returns what a later compiler should be given with Restore.
func (c *Compiler) Memory() Memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	memory := Memory{ConfigMap: c.global.parsed}
	unconfirmed := map[string]string{} // NGINX may yet refuse the current values of these keys
	for _, key := range settings.Keys() {
		if key.Reloads {
			unconfirmed[key.Name] = ""
		}
	}
	if good := c.fallback(unconfirmed); good != nil {
		memory.Good, memory.BrokenGuard = good.Data, good.BrokenGuard
	}
	for subject, reason := range c.refusals {
		if c.inUse(subject) || !c.complete() {
			memory.Refusals = append(memory.Refusals, model.Refusal{Subject: subject, Reason: reason})
		}
	}
	return memory
}

// Restore gives a new compiler an earlier one's memory, and the certificates that it served, by name.
// One of those is used if its Secret turns out to be broken.
func (c *Compiler) Restore(memory Memory, certificates map[string]*model.Certificate) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.global.parsed, c.restoredPairs = memory.ConfigMap, certificates
	if memory.Good != nil {
		c.lastGood, _ = settings.Parse(&store.Data{Values: memory.Good}, nil, nil)
		c.lastGood.BrokenGuard = memory.BrokenGuard
	}
	for _, refusal := range memory.Refusals {
		c.refusals[refusal.Subject] = refusal.Reason
	}
}

// CompileAll makes the next Update return the whole model, for a proxy that has these files.
func (c *Compiler) CompileAll(disk *waf.Disk) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.options.Disk = cmp.Or(disk, c.options.Disk)
	if c.config == nil {
		return
	}
	c.configure(c.config)
	for name := range c.hosts {
		c.dirty.add(HostUnit(name))
	}
}

// AwaitsVerdict reports whether something depends on a subject that has not been refused.
func (c *Compiler) AwaitsVerdict(subject model.Subject) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, refused := c.refusals[subject]
	return !refused && c.inUse(subject)
}

func (c *Compiler) inUse(subject model.Subject) bool {
	return !c.index.readers[verdictKey(subject)].isEmpty()
}

// complete reports whether every object has been compiled.
func (c *Compiler) complete() bool { return c.config != nil && len(c.waiting) == 0 }
