package compile

import (
	"cmp"
	"sync"
	"time"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Delta is what an Update changed.
type Delta struct {
	model.Delta
	// Generation counts the Updates, from 1. NGINX has an object's change once it has the delta that touched it.
	Generation uint64
	// Config is set whenever Global is.
	Config *settings.Config
	// Diagnosed holds the objects whose diagnostics may have changed.
	Diagnosed map[store.Key]struct{}
	// Touched holds the objects that front ends compiled, with the hosts that each named before or names now.
	Touched map[store.Key][]string
	// Wanted holds the Secrets and ConfigMaps to load; Released, those that nothing names.
	Wanted, Released []store.Key
}

// Compiler keeps the model in step with a store. It is safe for concurrent use.
type Compiler struct {
	mu        sync.Mutex
	store     *store.Store
	options   Options
	frontEnds []FrontEnd
	index     *index
	dirty     dirtySet
	delta     *Delta
	// spareReads is the list of a finished view, for the next to fill.
	spareReads []store.Key
	// generation is that of the last delta.
	generation uint64

	config, lastGood *settings.Config
	global           globalParts
	refusals         map[model.Subject]string
	// waiting holds the units that need something that is still loading.
	waiting map[store.Key]struct{}

	results   map[store.Key]*Result
	listeners map[int]*model.Listener
	hosts     map[string]*HostRecord
	// backends and certificates count their users.
	backends                  map[store.Key]int
	certificates              map[string]int
	held                      map[store.Key][]*model.Certificate
	affinity, offeredAffinity map[store.Key]*model.Sticky
	// common holds one copy of each profile that every nginx.conf has, and quotas room for the others, by kind of unit.
	common  map[string]*model.Profile
	quotas  map[store.Kind]*profileQuota
	secrets map[store.Key]SecretCache
	// soundPairs holds the last certificate that each TLS Secret had.
	soundPairs map[store.Key]*model.Certificate
	// restoredPairs stands in for soundPairs, by name, until every object has been compiled once.
	restoredPairs map[string]*model.Certificate
	// now is the last time that SetTime was given.
	now   time.Time
	dates calendar
	loops loopState
}

// New returns a compiler that has compiled nothing yet. A front end belongs to one compiler.
func New(objects *store.Store, options Options, frontEnds ...FrontEnd) *Compiler {
	c := &Compiler{
		store: objects, options: options, frontEnds: frontEnds, index: newIndex(), dirty: dirtySet{},
		refusals: map[model.Subject]string{}, waiting: map[store.Key]struct{}{},
		results: map[store.Key]*Result{}, listeners: map[int]*model.Listener{}, hosts: map[string]*HostRecord{},
		backends: map[store.Key]int{}, certificates: map[string]int{},
		affinity: map[store.Key]*model.Sticky{}, offeredAffinity: map[store.Key]*model.Sticky{},
		held: map[store.Key][]*model.Certificate{}, dates: calendar{byName: map[string]*appointment{}},
		quotas: map[store.Kind]*profileQuota{}, secrets: map[store.Key]SecretCache{}, soundPairs: map[store.Key]*model.Certificate{},
	}
	c.options.HealthPath = cmp.Or(options.HealthPath, "/healthz")
	c.loops = loopState{hosts: map[string]*model.Host{}, found: map[string][]diagnostic.Diagnostic{}}
	c.dirty.add(configUnit)
	return c
}

// Update compiles what these changed objects affect. The first call compiles everything.
func (c *Compiler) Update(changed []store.Key) *Delta {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.generation++
	c.delta = &Delta{
		Delta:      model.Delta{Hosts: map[string]*model.Host{}, Backends: map[string]*model.Backend{}, Certificates: map[string]*model.Certificate{}},
		Generation: c.generation, Diagnosed: map[store.Key]struct{}{}, Touched: map[store.Key][]string{},
	}
	for _, key := range changed {
		c.dirty.addReaders(c.index, key)
		c.index.abandoned = append(c.index.abandoned, key)
		delete(c.secrets, key)
	}
	if c.dirty.has(configUnit) {
		c.updateConfig()
	}
	if c.config != nil {
		for _, frontEnd := range c.frontEnds {
			frontEnd.Compile(&Pass{c}, changed)
		}
		if c.dirty.has(balancerUnit) {
			c.updateBalancer()
		}
		for _, frontEnd := range c.frontEnds {
			frontEnd.CompileHosts(&Pass{c})
		}
		for unit := range c.dirty[kindLoops] {
			c.updateLoops(unit)
		}
		c.updateGlobal()
		for key := range c.dirty[kindBackend] {
			c.updateBackend(key)
		}
	}
	c.reviewChanged()
	c.forgetAbandoned()
	if c.complete() {
		c.restoredPairs = nil
	}
	delta := c.delta
	c.dirty, c.delta = dirtySet{}, nil
	return delta
}

// finish records what a unit has read, and reports whether its result can be used.
func (c *Compiler) finish(v *View) (usable bool) {
	c.index.record(v.unit, v.reads)
	c.spareReads, v.reads = v.reads[:0], nil
	c.quota(v.unit.Kind).record(v.unit, v.asks)
	c.delta.Wanted = append(c.delta.Wanted, v.wanted...)
	c.delta.Unsure = append(c.delta.Unsure, v.unsure...)
	if v.waiting {
		c.waiting[v.unit] = struct{}{}
	} else {
		delete(c.waiting, v.unit)
	}
	return !v.waiting
}

func (c *Compiler) forgetAbandoned() {
	for _, key := range c.index.abandoned {
		if !c.index.readers[key].isEmpty() {
			continue
		}
		switch key.Kind {
		case store.KindSecret, store.KindConfigMap:
			delete(c.secrets, key)
			delete(c.soundPairs, key)
			c.delta.Released = append(c.delta.Released, key)
		case kindVerdict:
			delete(c.refusals, model.Subject{Kind: model.SubjectKind(key.Namespace), Text: key.Name})
		}
	}
	c.index.abandoned = nil
}

// Refuse notes NGINX's reasons for refusing subjects. The next Update closes what uses them.
func (c *Compiler) Refuse(reasons map[model.Subject]string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for subject, reason := range reasons {
		c.refusals[subject] = reason
		c.dirty.addReaders(c.index, verdictKey(subject))
	}
}

// RetryRefused forgets the refusals that match, so that the next Update tries their subjects again.
func (c *Compiler) RetryRefused(match func(subject model.Subject, reason string) bool) (some bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for subject, reason := range c.refusals {
		if match(subject, reason) {
			delete(c.refusals, subject)
			c.dirty.addReaders(c.index, verdictKey(subject))
			some = true
		}
	}
	return some
}

// Waiting reports whether something is left out until a Secret or ConfigMap has loaded.
func (c *Compiler) Waiting() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.waiting) > 0
}
