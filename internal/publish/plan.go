package publish

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginx"
	"github.com/genkan-ingress/genkan/internal/value"
)

// MaxProfiles bounds the profiles that annotations add to the common ones. Raw snippets do not count.
const MaxProfiles = 256

// TooManyProfiles is the reason for refusing one more. It may pass, so try again from time to time.
var TooManyProfiles = fmt.Sprintf("%d other combinations of buffer, retry, error page and backend TLS settings are in use, which is the limit; use the values of another Ingress", MaxProfiles)

const firstDictSize = 32 * value.MiB

// needs is what one host needs of nginx.conf.
type needs struct {
	profiles []*model.Profile
	server   *model.Server
}

// contents is what an nginx.conf holds: the profiles by ID, and the hosts' own servers by host.
type contents struct {
	profiles map[string]bool
	servers  map[string]nginx.OwnServer
}

func contentsOf(plan *nginx.Plan) contents {
	c := contents{map[string]bool{}, map[string]nginx.OwnServer{}}
	for _, profile := range plan.Profiles {
		c.profiles[profile.ID] = true
	}
	for _, server := range plan.Servers {
		c.servers[server.Host] = server
	}
	return c
}

// lacks returns why a host cannot be served from these contents, or "".
func (c contents) lacks(host string, n needs) Cause {
	own, hasOwn := c.servers[host]
	if hasOwn != (n.server != nil) || hasOwn && own.ID != n.server.ID {
		return Snippet
	}
	for _, profile := range n.profiles {
		if c.profiles[profile.ID] && (!hasOwn || slices.ContainsFunc(own.Profiles, func(p *model.Profile) bool { return p.ID == profile.ID })) {
			continue
		}
		if profile.Snippet != "" {
			return Snippet
		}
		return Profile
	}
	return ""
}

func (c contents) serves(host string, n needs) bool { return c.lacks(host, n) == "" }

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
	// Without reuseport, which TCP services never have, the new socket cannot open beside the old one.
	exclusive := !running.ReusePort || slices.ContainsFunc(p.loaded.Streams, func(stream model.Stream) bool { return !stream.UDP })
	if exclusive && !slices.Equal(wanted.BindAddress, running.BindAddress) {
		keys = append(keys, "bind-address")
	}
	return keys
}

// frame returns the current plan but for what the hosts need.
func (p *Publisher) frame() *nginx.Plan {
	g := p.global
	plan := &nginx.Plan{Template: p.template, Config: g.Config, DHParam: g.DHParam, DictSize: p.dictSize(), Streams: g.Streams, StreamSnippets: g.StreamSnippets}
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
	plan := p.frame()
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
		return slices.DeleteFunc(slices.Clone(p.published[name].profiles), func(old *model.Profile) bool { return p.refused[old.ID] })
	}
	for name := range p.tables.hosts.dirty {
		add(profiles, lingering(name))
	}
	for name, wanted := range p.wanted {
		if add(profiles, wanted.profiles); wanted.server != nil {
			own := map[string]*model.Profile{}
			add(own, wanted.profiles, lingering(name), []*model.Profile{plan.Entry})
			plan.Servers = append(plan.Servers, nginx.OwnServer{Server: wanted.server, Profiles: sortedProfiles(own)})
		}
	}
	plan.Profiles = sortedProfiles(profiles)
	slices.SortFunc(plan.Servers, func(a, b nginx.OwnServer) int { return cmp.Compare(a.Host, b.Host) })
	return plan
}

func sortedProfiles(byID map[string]*model.Profile) []*model.Profile {
	return slices.SortedFunc(maps.Values(byID), func(a, b *model.Profile) int { return cmp.Compare(a.ID, b.ID) })
}

// excess refuses the new profiles that are over the limit.
func (p *Publisher) excess(plan *nginx.Plan) map[compile.Subject]string {
	common := contentsOf(&nginx.Plan{Profiles: append([]*model.Profile{plan.Entry}, p.global.Profiles...)}).profiles
	var fresh []*model.Profile
	room := MaxProfiles
	for _, profile := range plan.Profiles {
		switch {
		case common[profile.ID] || profile.Snippet != "":
		case p.has.profiles[profile.ID]:
			room--
		default:
			fresh = append(fresh, profile)
		}
	}
	refusals := map[compile.Subject]string{}
	for _, profile := range fresh[min(max(room, 0), len(fresh)):] {
		refusals[compile.Subject{Kind: compile.BlockSubject, Text: profile.ID}] = TooManyProfiles
	}
	return refusals
}
