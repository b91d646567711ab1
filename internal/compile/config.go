package compile

import (
	"cmp"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
)

var (
	configUnit   = store.Key{Kind: kindGlobal, Name: "config"}
	settingsUnit = store.Key{Kind: kindGlobal, Name: "settings"}
	streamsUnit  = store.Key{Kind: kindGlobal, Name: "streams"}
)

// globalParts is the model's Global with what the compiler remembers of it.
type globalParts struct {
	model.Global
	configFindings, settingsFindings, streamFindings []diagnostic.Diagnostic
	settingsBackends, streamBackends                 []store.Key
	// parsed is the ConfigMap that the config comes from.
	parsed *store.Data
}

func (g *globalParts) findings() []diagnostic.Diagnostic {
	return slices.Concat(g.configFindings, g.settingsFindings, g.streamFindings)
}

// KeepConfig notes that NGINX has taken a configuration, so that the values that it refuses later fall back to this one's.
func (c *Compiler) KeepConfig(config *settings.Config) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastGood = config
}

// fallback holds what bad values fall back to: the last that could be read, unless NGINX has refused it.
func (c *Compiler) fallback(rejected map[string]string) *settings.Config {
	if c.lastGood == nil {
		return nil
	}
	current := cmp.Or(c.config, c.lastGood) // after Restore, there is no current one yet
	last := current.With(c.lastGood, slices.Collect(maps.Keys(rejected)))
	last.BrokenGuard = cmp.Or(c.lastGood.BrokenGuard, current.BrokenGuard)
	return last
}

func (c *Compiler) updateConfig() {
	v := c.view(configUnit)
	var configMap *store.Data
	rejected := map[string]string{}
	if c.options.ConfigMap.Name != "" {
		configMap, _ = v.Data(store.KindConfigMap, c.options.ConfigMap)
	}
	// `kubectl replace --force` deletes it for a moment, and its guards must not go with it.
	deleted := configMap == nil && !v.waiting && c.global.parsed != nil
	if deleted {
		configMap = c.global.parsed
	}
	if configMap != nil {
		// NGINX judged the text that was parsed last, and the store may be ahead of that.
		if c.global.parsed != nil && !maps.Equal(configMap.Values, c.global.parsed.Values) {
			maps.DeleteFunc(c.refusals, func(subject model.Subject, _ string) bool { return subject.Kind == model.KeySubject })
		}
		c.global.parsed = configMap
		for _, key := range settings.Keys() { // the removal of a key can be refused too
			if err := v.Refusal(model.KeySubject, key.Name); err != nil {
				rejected[key.Name] = err.Error()
			}
		}
	}
	if !c.finish(v) {
		return
	}
	config, findings := settings.Parse(configMap, c.fallback(rejected), rejected)
	if deleted {
		findings = append(findings, diagnostic.New(&store.Metadata{Key: configMap.Key}, "", diagnostic.Warning, diagnostic.Missing,
			"the ConfigMap %s was deleted; create it again. Its last settings stay in this pod, but a new pod would start with the defaults.", configMap.Path()))
	}
	c.replaceFindings(&c.global.configFindings, findings)
	if c.config != nil && len(config.Diff(c.config)) == 0 && config.BrokenGuard == c.config.BrokenGuard {
		return
	}
	c.configure(config)
}

// configure makes everything dirty, as any unit may read the config.
func (c *Compiler) configure(config *settings.Config) {
	c.config, c.common, c.global.Profiles = config, map[string]*model.Profile{}, nil
	for _, frontEnd := range c.frontEnds {
		for _, profile := range frontEnd.Configure(&Pass{c}) {
			c.addCommon(profile)
			c.addCommon(profile.ForUpgrades()) // nginx.conf has it anyway
		}
	}
	for key := range c.backends {
		c.dirty.add(key)
	}
	c.dirty.add(balancerUnit)
	c.dirty.add(settingsUnit)
	c.dirty.add(streamsUnit)
}

func (c *Compiler) addCommon(profile *model.Profile) {
	if profile != nil && c.common[profile.ID] == nil {
		c.common[profile.ID] = profile
		c.global.Profiles = append(c.global.Profiles, profile)
	}
}

func (c *Compiler) replaceFindings(kept *[]diagnostic.Diagnostic, findings []diagnostic.Diagnostic) {
	for _, d := range slices.Concat(*kept, findings) {
		c.delta.Diagnosed[d.Object] = struct{}{}
	}
	*kept = findings
}

func (c *Compiler) updateGlobal() {
	if c.dirty.has(settingsUnit) {
		c.updateSettings()
	}
	if c.dirty.has(streamsUnit) {
		c.updateStreams()
	}
	if len(c.dirty[kindGlobal]) > 0 {
		c.delta.Global, c.delta.Config = new(c.global.Global), c.config
	}
}
