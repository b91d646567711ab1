package ingress

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// share is what one Ingress, or the core, adds to a crowded host. Its routes count into its own policies.
type share struct {
	dropped bool
	// offset is how many policies come before its own in the host that is being merged, or -1 until that is known.
	offset   int
	policies []*model.Policy
	profiles []*model.Profile
	size     model.Meter
	uses     []compile.CertificateUse
	findings []diagnostic.Diagnostic
	// sticky holds the paths whose cookie is compared with that of Ingresses on other hosts, and so at every change.
	sticky []*entry
	// own is what it brings to the crowd's lists, until it is in them.
	own merged
}

// merged holds the routes of paths and the backends of shares, each in order.
type merged struct {
	routes   []sharedRoute
	backends []sharedBackend
}

type sharedRoute struct {
	*model.Route
	share *share
	// group is its place by the kind of match, and index that among its share's routes.
	group, index int32
}

type sharedBackend struct {
	store.Key
	share *share
}

// buildApart returns an Ingress's share of the host whose core the builder has built.
func (b *hostBuilder) buildApart(ing *ingress) *share {
	own := &hostBuilder{
		view: b.view, ruleHost: b.ruleHost, members: []*ingress{ing}, server: b.server, cause: b.cause, apart: true, policies: map[variant]int{},
		host:   &model.Host{Name: b.host.Name, TLS: b.host.TLS, Certificate: b.host.Certificate, Passthrough: b.host.Passthrough},
		record: &compile.HostRecord{Certificate: b.record.Certificate},
	}
	entries := ing.pathsOn(b.ruleHost)
	sortLongestFirst(entries)
	own.addRoutes(entries)
	own.noteCertificateUses()
	s := own.share()
	s.uses, s.findings = own.record.CertificateUses, slices.Clip(own.record.Diagnostics[ing.Key])
	if ing.sticky() != nil && !ing.Closed() {
		s.sticky = entries
	}
	return s
}

func (b *hostBuilder) share() *share {
	s := &share{policies: b.host.Policies, profiles: b.host.Profiles, size: model.Meter{Limit: int(compile.MaxHostSize)}}
	model.Measure(&s.size, &model.Host{Routes: b.host.Routes, Policies: b.host.Policies, Policy: b.host.Policy})
	for i := b.pathsFrom; i < b.pathsTo; i++ {
		route := &b.host.Routes[i]
		s.own.routes = append(s.own.routes, sharedRoute{route, s, int32(b.groupOf(route)), int32(i)}) //nolint:gosec // paths are bounded in length and number
	}
	for _, key := range b.record.Backends {
		s.own.backends = append(s.own.backends, sharedBackend{key, s})
	}
	return s
}

// groupOf gives the order in which addRoutes lists routes. Within a group, the longest path comes first.
func (b *hostBuilder) groupOf(route *model.Route) int {
	switch {
	case b.cause != nil && b.Config().StrictPaths:
		return -literalLength(route.Path, route.Regex != nil && !route.Regex.CaseSensitive)
	case b.cause != nil:
		return 0
	case route.Action == model.AddSlash:
		return 2
	case route.Prefix != "":
		return 1
	}
	return 0
}

// update takes the dropped shares out of the lists, and puts these in.
func (m *merged) update(added []*share) {
	var more merged
	for _, s := range added {
		more.routes, more.backends = append(more.routes, s.own.routes...), append(more.backends, s.own.backends...)
		s.own = merged{}
	}
	m.routes = insertAll(slices.DeleteFunc(m.routes, func(r sharedRoute) bool { return r.share.dropped }), more.routes, func(x, y sharedRoute) int {
		return cmp.Or(cmp.Compare(x.group, y.group), longestFirst(x.Path, y.Path), cmp.Compare(x.index, y.index))
	})
	m.backends = insertAll(slices.DeleteFunc(m.backends, func(b sharedBackend) bool { return b.share.dropped }), more.backends, func(x, y sharedBackend) int {
		return strings.Compare(x.Name, y.Name)
	})
}

// insertAll puts items into a sorted list. It compares little where they are few, and moves each of the others once.
func insertAll[T any](list, items []T, order func(x, y T) int) []T {
	slices.SortFunc(items, order)
	end := len(list)
	list = append(list, items...)
	for i, item := range slices.Backward(items) {
		at, _ := slices.BinarySearchFunc(list[:end], item, order)
		copy(list[at+i+1:], list[at:end])
		list[at+i], end = item, at
	}
	return list
}

// merge makes the whole host of the core that the builder has built, and reports whether it fits into so many bytes.
func (b *hostBuilder) merge(c *crowd, apart []*member, room int) (fits bool) {
	size, values := c.core.size.Bytes, map[string]*model.Value{}
	maps.Copy(values, c.core.size.Values)
	for _, m := range apart {
		s := m.share
		s.offset, size = -1, size+s.size.Bytes
		maps.Copy(values, s.size.Values)
		for _, profile := range s.profiles {
			b.need(profile)
		}
		b.record.CertificateUses = append(b.record.CertificateUses, s.uses...)
		if s.findings != nil {
			b.diagnostics()[m.Key] = s.findings
		}
		for _, e := range s.sticky {
			b.warnOfOtherCookie(e)
		}
	}
	b.host.Values = compile.SortedValues(values)

	// The core's policies keep their numbers, which its nested routes have too.
	policies := append(make([]*model.Policy, 0, len(b.host.Policies)+len(apart)), b.host.Policies...)
	routes := append(make([]model.Route, 0, len(b.host.Routes)+len(c.routes)), b.host.Routes[:b.pathsFrom]...)
	for _, r := range c.routes {
		if r.share.offset < 0 {
			r.share.offset, policies = len(policies), append(policies, r.share.policies...)
		}
		routes = append(routes, *r.Route)
		routes[len(routes)-1].Policy += r.share.offset
	}
	b.host.Routes, b.host.Policies = append(routes, b.host.Routes[b.pathsTo:]...), policies

	backends := make([]store.Key, len(c.backends))
	for i, backend := range c.backends {
		backends[i] = backend.Key
	}
	b.record.Backends = slices.Compact(backends)
	return size <= room
}
