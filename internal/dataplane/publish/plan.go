package publish

import (
	"cmp"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

const firstDictSize = 32 * value.MiB

// needs is what one host needs of nginx.conf.
type needs struct {
	profiles  []*model.Profile
	server    *model.Server
	locations []*model.Location
	// users holds, for each profile that not every nginx.conf has, an object that needs it.
	users map[string]model.Source
	// takesRequests is unset for a host that is vacant, or takes connections.
	takesRequests, vacant bool
}

// needsByHost holds needs that must not be changed, as many hosts share them.
type needsByHost map[string]*needs

// of returns no needs for a host that is not there.
func (all needsByHost) of(host string) needs { return *cmp.Or(all[host], &needs{}) }

// usualNeeds names the needs of a host that has one or two common profiles, and nothing of its own in nginx.conf.
type usualNeeds struct {
	profiles              string
	takesRequests, vacant bool
}

// share returns one copy of the needs that most hosts have.
func (p *Publisher) share(n needs) *needs {
	isRare := func(profile *model.Profile) bool { return !p.common[profile.ID] }
	if n.server != nil || n.locations != nil || len(n.profiles) > 2 || slices.ContainsFunc(n.profiles, isRare) {
		return &n
	}
	key := usualNeeds{takesRequests: n.takesRequests, vacant: n.vacant}
	for _, profile := range n.profiles {
		key.profiles += profile.ID
	}
	if p.usual[key] == nil {
		p.usual[key] = &n
	}
	return p.usual[key]
}

func (p *Publisher) needsOf(host *model.Host) needs {
	n := needs{profiles: host.Profiles, server: host.Server, locations: host.Locations, vacant: host.Vacant}
	n.takesRequests = !host.Vacant && host.Stream == nil
	note := func(profile string, policy *model.Policy) {
		if profile == "" || policy.Source.Name == "" || host.Server == nil && p.common[profile] {
			return
		}
		if n.users == nil {
			n.users = map[string]model.Source{}
		}
		n.users[profile] = policy.Source
	}
	for _, policy := range host.Policies {
		note(policy.Profile, policy)
		if policy.Access != nil && policy.Access.External != nil {
			note(policy.Access.External.Relay, policy)
		}
	}
	return n
}

// contents is what an nginx.conf holds: the profiles by ID, and the hosts' own servers by host.
type contents struct {
	profiles map[string]bool
	servers  map[string]nginx.OwnServer
	// locations holds the IDs of each host's own, in their order.
	locations map[string][]string
	claims    map[string]bool
}

func contentsOf(plan *nginx.Plan) contents {
	c := contents{map[string]bool{}, map[string]nginx.OwnServer{}, map[string][]string{}, map[string]bool{}}
	for _, host := range plan.Claims {
		c.claims[host] = true
	}
	for _, profile := range plan.Profiles {
		c.profiles[profile.ID] = true
	}
	for _, server := range plan.Servers {
		c.servers[server.Host] = server
	}
	for _, location := range plan.Locations {
		c.locations[location.Host] = append(c.locations[location.Host], location.ID)
	}
	return c
}

// lacks returns why a host cannot be served from these contents, or "", and the
// object that is the reason. That is empty if the ConfigMap's defaults are.
func (c contents) lacks(host string, n needs) (cause Cause, source model.Source) {
	if c.needsClaim(host, n) != c.claims[host] {
		return Snippet, cmp.Or(c.servers[wildcardOver(host)].Server, &model.Server{}).Source
	}
	own, hasOwn := c.servers[host]
	if n.server != nil && (!hasOwn || own.ID != n.server.ID) {
		return Snippet, n.server.Source
	} else if n.server == nil && hasOwn {
		return Snippet, own.Source
	}
	if has := c.locations[host]; hasOwn {
		for i, location := range n.locations {
			if i >= len(has) || has[i] != location.ID {
				return Snippet, location.Source
			}
		}
		if len(has) > len(n.locations) {
			return Snippet, n.server.Source
		}
	}
	for _, profile := range n.profiles {
		if c.profiles[profile.ID] && (!hasOwn || hasProfile(own.Profiles, profile)) {
			continue
		}
		if profile.Snippet != "" {
			return Snippet, n.users[profile.ID]
		}
		return Profile, n.users[profile.ID]
	}
	return "", model.Source{}
}

func hasProfile(profiles []*model.Profile, profile *model.Profile) bool {
	return slices.ContainsFunc(profiles, func(p *model.Profile) bool { return p.ID == profile.ID })
}

// takes reports whether a host may be pushed under these contents. One that gives up its
// server block goes first, so that its new guards are there before the block's are gone.
func (c contents) takes(host string, n needs) bool {
	if c.needsClaim(host, n) && !c.claims[host] {
		return false
	}
	if n.server == nil {
		c.servers, c.claims = nil, nil
	}
	cause, _ := c.lacks(host, n)
	return cause == ""
}

// dictSize leaves a quarter free, for entries that are being replaced. It never shrinks.
func (p *Publisher) dictSize() value.Size {
	size := max(cmp.Or(p.global.Config.LuaSharedDicts["configuration_data"], firstDictSize), p.leastDict, 64*value.KiB)
	if p.loaded != nil {
		size = max(size, p.loaded.DictSize)
	}
	for p.tables.footprint()+32*value.KiB > size*3/4 {
		size *= 2
	}
	return size
}

// deferredKeys lists the changed keys that the open sockets keep a reload from applying.
func (p *Publisher) deferredKeys() (keys []string) {
	if p.loaded == nil || !p.nginx.Running() {
		return nil
	}
	wanted, running := p.global.Config, p.loaded.Config
	if wanted.ReusePort != running.ReusePort {
		keys = append(keys, "reuse-port")
	}
	// Without reuseport, which TCP services and the pools never have, the new socket cannot open beside the old one.
	exclusive := !running.ReusePort || p.loaded.Pools != (model.Pools{}) ||
		slices.ContainsFunc(p.loaded.Streams, func(stream model.Stream) bool { return !stream.UDP })
	if exclusive && !slices.Equal(wanted.BindAddress, running.BindAddress) {
		keys = append(keys, "bind-address")
	}
	return keys
}

// globalPlan returns the current plan but for what the hosts need.
func (p *Publisher) globalPlan() *nginx.Plan {
	g := p.global
	plan := &nginx.Plan{Template: p.template, Config: g.Config, DHParam: g.DHParam, GeoIP2: p.geoIP2, DictSize: p.dictSize(), Streams: g.Streams, StreamSnippets: g.StreamSnippets}
	plan.Pools, plan.AddsHeaders = g.Pools, g.Config.AddHeaders.Name != ""
	if p.loaded != nil {
		// The entry stays for as long as Genkan runs, so that a new default for routes costs no reload.
		plan.Entry = p.loaded.Entry
		if keys := p.deferredKeys(); keys != nil {
			plan.Config = g.Config.With(p.loaded.Config, keys)
		}
		return plan
	}
	// Its limit would bind every route, and its error pages would be those of routes that have none.
	plan.Entry = g.Profiles[slices.IndexFunc(g.Profiles, func(profile *model.Profile) bool { return profile.MaxBody == 0 && profile.Catch == nil })]
	return plan
}

// plan holds what the hosts need as compiled, and as NGINX still has them. Other profiles are dropped.
func (p *Publisher) plan() *nginx.Plan {
	plan := p.globalPlan()
	profiles := map[string]*model.Profile{}
	add := func(into map[string]*model.Profile, lists ...[]*model.Profile) {
		for _, list := range lists {
			for _, profile := range list {
				into[profile.ID] = profile
			}
		}
	}
	add(profiles, p.global.Profiles, []*model.Profile{plan.Entry})
	// Once a host's raw snippet is refused, its old text must not be tried again with it.
	lingering := func(name string) []*model.Profile {
		if !p.nginx.Running() {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(p.published.of(name).profiles), func(old *model.Profile) bool { return p.refused[old.ID] })
	}
	for name := range p.tables.hosts.dirty {
		add(profiles, lingering(name))
	}
	for name, wanted := range p.wanted {
		add(profiles, wanted.profiles)
		if wanted.server != nil {
			own := map[string]*model.Profile{}
			add(own, wanted.profiles, lingering(name), []*model.Profile{plan.Entry})
			for _, rival := range rivals(name) { // it serves in the block until this host is pushed
				add(own, lingering(rival))
			}
			plan.Servers = append(plan.Servers, nginx.OwnServer{Server: wanted.server, Profiles: sortedProfiles(own)})
			plan.Locations = append(plan.Locations, wanted.locations...)
		}
	}
	plan.Profiles, plan.Claims = sortedProfiles(profiles), p.claims(contentsOf(plan))
	slices.SortFunc(plan.Servers, func(a, b nginx.OwnServer) int { return cmp.Compare(a.Host, b.Host) })
	slices.SortStableFunc(plan.Locations, func(a, b *model.Location) int { return cmp.Compare(a.Host, b.Host) })
	return plan
}

func sortedProfiles(byID map[string]*model.Profile) []*model.Profile {
	return slices.SortedFunc(maps.Values(byID), func(a, b *model.Profile) int { return cmp.Compare(a.ID, b.ID) })
}
