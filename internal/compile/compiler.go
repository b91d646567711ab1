package compile

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// Options is what the compiler knows besides the objects.
type Options struct {
	settings.Scope
	HealthPath string
	// ReservedPorts cannot be TCP services.
	ReservedPorts []int
	// Zone is the controller's own.
	Zone string
	// Folder says that the objects come from files, which are trusted and may lack an IngressClass.
	Folder bool
	// NoClasses says that IngressClasses cannot be read, so only their names count.
	NoClasses bool
	// Disk is what is known of the files that ModSecurity uses, or nil.
	Disk *waf.Disk
	// GuessRegexes judges regexes in Go, for when there is no NGINX to ask.
	GuessRegexes bool
}

// Delta is what an Update changed.
type Delta struct {
	model.Delta
	// Generation counts the Updates, from 1. NGINX has an object's change once it has the delta that touched it.
	Generation uint64
	// Config is set whenever Global is.
	Config *settings.Config
	// Diagnosed holds the objects whose diagnostics may have changed.
	Diagnosed map[store.Key]struct{}
	// Touched holds the Ingresses that were compiled, with the hosts that each bore on before or bears on now.
	Touched map[store.Key][]string
	// Wanted holds the Secrets and ConfigMaps to load; Released, those that nothing names.
	Wanted, Released []store.Key
}

// Compiler keeps the model in step with a store. It is safe for concurrent use.
type Compiler struct {
	mu      sync.Mutex
	store   *store.Store
	options Options
	index   *index
	dirty   dirtySet
	delta   *Delta
	// generation is that of the last delta.
	generation uint64

	config, lastGood *settings.Config
	shared           shared
	global           globalParts
	refusals         map[model.Subject]string
	// waiting holds the units that need something that is still loading.
	waiting map[store.Key]struct{}

	ingresses map[store.Key]*ingress
	// claims holds the Ingresses that name each host in any way, oldest first.
	claims map[string][]*ingress
	// affinity holds the Ingresses that ask for it, by backend, oldest first.
	affinity            map[store.Key][]*ingress
	hosts               map[string]*hostRecord
	wildcards           map[string]wildcard
	backends            map[store.Key]int // by their number of users
	certificates        map[string]int
	ownQuota, hostQuota *profileQuota
	secrets             map[store.Key]*parsedSecret
	// soundPairs holds the last certificate that each TLS Secret had.
	soundPairs map[store.Key]*model.Certificate
	// restoredPairs stands in for soundPairs, by name, until every object has been compiled once.
	restoredPairs map[string]*model.Certificate
}

// New returns a compiler that has compiled nothing yet.
func New(objects *store.Store, options Options) *Compiler {
	c := &Compiler{
		store: objects, options: options, index: newIndex(), dirty: dirtySet{},
		refusals: map[model.Subject]string{}, waiting: map[store.Key]struct{}{},
		ingresses: map[store.Key]*ingress{}, claims: map[string][]*ingress{}, hosts: map[string]*hostRecord{},
		wildcards: map[string]wildcard{}, backends: map[store.Key]int{}, certificates: map[string]int{}, secrets: map[store.Key]*parsedSecret{},
		affinity: map[store.Key][]*ingress{}, soundPairs: map[store.Key]*model.Certificate{},
		ownQuota: newProfileQuota(), hostQuota: newProfileQuota(),
	}
	c.options.HealthPath = cmp.Or(options.HealthPath, "/healthz")
	c.dirty.add(configUnit)
	return c
}

// Update compiles what these changed objects affect. The first call compiles everything.
func (c *Compiler) Update(changed []store.Key) *Delta {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.generation++
	c.delta = &Delta{
		Generation: c.generation,
		Delta:      model.Delta{Hosts: map[string]*model.Host{}, Backends: map[string]*model.Backend{}, Certificates: map[string]*model.Certificate{}},
		Diagnosed:  map[store.Key]struct{}{}, Touched: map[store.Key][]string{},
	}
	for _, key := range changed {
		c.dirty.addReaders(c.index, key)
		c.index.abandoned = append(c.index.abandoned, key)
		delete(c.secrets, key)
		switch {
		case key.Kind == store.KindIngress:
			c.dirty.add(key)
		case key.Kind == store.KindClass && c.options.Folder: // any class changes what a class-less Ingress means
			c.dirtyAll()
		}
	}
	if c.dirty.has(configUnit) {
		c.updateConfig()
	}
	if c.config != nil {
		for key := range c.dirty[store.KindIngress] {
			c.updateIngress(key)
		}
		for key := range c.ownQuota.rebalance(c.index)[store.KindIngress] {
			c.updateIngress(key)
		}
		for key := range c.dirty[kindWildcard] {
			c.updateWildcard(key)
		}
		for key := range c.dirty[kindHost] {
			c.updateHost(key.Name)
		}
		for key := range c.hostQuota.rebalance(c.index)[kindHost] {
			c.updateHost(key.Name)
		}
		c.updateGlobal()
		for key := range c.dirty[kindBackend] {
			c.updateBackend(key)
		}
	}
	c.forgetAbandoned()
	if c.complete() {
		c.restoredPairs = nil
	}
	delta := c.delta
	c.dirty, c.delta = dirtySet{}, nil
	return delta
}

func (c *Compiler) dirtyAll() {
	for _, key := range c.store.Keys(store.KindIngress) {
		c.dirty.add(key)
	}
	for key := range c.backends {
		c.dirty.add(key)
	}
	c.dirty.add(hostKey(model.DefaultHost))
	c.dirty.add(settingsUnit)
	c.dirty.add(streamsUnit)
}

// finish records what a unit read, and reports whether its result can be used.
func (c *Compiler) finish(key store.Key, v *view) (usable bool) {
	c.index.record(key, v.reads)
	c.delta.Wanted = append(c.delta.Wanted, v.wanted...)
	c.delta.Unsure = append(c.delta.Unsure, v.unsure...)
	if v.waiting {
		c.waiting[key] = struct{}{}
	} else {
		delete(c.waiting, key)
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

// Loading reports whether one of these hosts stays as it was until a Secret or ConfigMap has loaded.
func (c *Compiler) Loading(hosts []string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(hosts, func(name string) bool {
		_, waits := c.waiting[hostKey(name)]
		return waits
	})
}

// Serves reports whether the Ingress is of our class.
func (c *Compiler) Serves(key store.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ingresses[key] != nil
}

// Served lists the Ingresses of our class, in no order.
func (c *Compiler) Served() []store.Key {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.ingresses))
}

// Diagnostics returns what there is to say about an object.
func (c *Compiler) Diagnostics(key store.Key) []diagnostic.Diagnostic {
	c.mu.Lock()
	defer c.mu.Unlock()
	ing := c.ingresses[key]
	if ing == nil {
		return about(key, slices.Concat(c.global.configFindings, c.global.settingsFindings, c.global.streamFindings))
	}
	if ing.waiting {
		return nil
	}
	found := slices.Clone(ing.findings)
	for _, name := range ing.claimed {
		if record := c.hosts[name]; record != nil {
			found = append(found, record.findings[key]...)
		}
	}
	return about(key, found)
}

// about keeps the diagnostics of one object, each once.
func about(key store.Key, all []diagnostic.Diagnostic) []diagnostic.Diagnostic {
	seen := map[diagnostic.Diagnostic]bool{}
	return slices.DeleteFunc(all, func(d diagnostic.Diagnostic) bool {
		drop := d.Object != key || seen[d]
		seen[d] = true
		return drop
	})
}

// Preview returns what there would be to say about an Ingress if it were stored, and
// whether it is of our class. It changes nothing, and compiles only the hosts that
// the Ingress names. Secrets and ConfigMaps that are not loaded are taken to be sound.
func (c *Compiler) Preview(object *store.Ingress) (found []diagnostic.Diagnostic, ours bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := &view{Compiler: c, candidate: &ingress{}}
	if c.config == nil || !v.isOurs(object) {
		return nil, false
	}
	v.candidate = parseIngress(v, object)
	found = v.candidate.findings
	for _, name := range v.candidate.claimed {
		if _, record := buildHost(v, name); record != nil {
			found = append(found, record.findings[object.Key]...)
		}
	}
	return about(object.Key, found), true
}
