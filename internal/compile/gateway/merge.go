package gateway

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/model"
)

// entry is a match on a host.
type entry struct {
	*match
	rule   *rule
	member *member
	tier   int
	// shadows lists the routes whose matches lose all their requests to this one.
	shadows []model.Source
}

// variant is a handling as some of a host's matches get it.
type variant struct {
	*handling
	certificate     backendCertificate
	noAuth, toHTTPS bool
}

// merger numbers the policies of one host.
type merger struct {
	*hostBuilder
	numbers  map[variant]int
	profiles map[string]bool
	// refusals holds the answers of the routes that are closed on this host.
	refusals map[*route][]target
	wide     policy.Host[*route]
	// server is the route whose server-snippet applies.
	server *route
}

// addRules fills in the host's routes, policies, profiles and values, and its record's backends.
// The members are HTTPRoutes or else GRPCRoutes, oldest first.
func (b *hostBuilder) addRules(members []member) {
	m := &merger{hostBuilder: b, numbers: make(map[variant]int, len(members)), profiles: map[string]bool{}, refusals: map[*route][]target{}}
	m.addHostWide(members)
	entries := b.dropShadowed(m.gather(members))
	m.addAppRoot(entries)
	if b.host.Guarded {
		m.addValuesOf(b.host.Policy)
	}
	hasRegex := slices.ContainsFunc(entries, func(e *entry) bool { return e.Regex != nil })
	m.addSnippetLocations()
	b.host.Routes = slices.Grow(b.host.Routes, len(entries))
	for _, e := range entries {
		route := m.routeFor(e)
		route.Yields = hasRegex && route.Exact != "" && route.Prefix != ""
		b.host.Routes = append(b.host.Routes, route)
	}
	b.record.Backends = slices.Clone(sortedKeys(b.record.Backends))
}

// gather returns the members' matches in the order of their precedence.
func (m *merger) gather(members []member) (entries []*entry) {
	fates, values := m.fitMembers(members, m.inheritedSize()), map[string]*model.Value{}
	for i := range members {
		member := &members[i]
		if member.loading {
			m.Wait()
		}
		switch fates[member.route] {
		case leftOut:
			continue
		case refused:
			m.closeHere(member.route, 503)
		case served:
			m.record.Backends = append(m.record.Backends, member.backends...)
			maps.Copy(values, member.cost.values)
			m.need(member.relay)
		}
		for _, r := range member.list {
			for j := range r.matches {
				entries = append(entries, &entry{match: &r.matches[j], rule: r, member: member})
			}
		}
	}
	m.host.Values = append(m.host.Values, compile.SortedValues(values)...)
	// The router goes by the path first. The sort is stable, which leaves ties to age and to the order of the rules.
	slices.SortStableFunc(entries, func(x, y *entry) int {
		return cmp.Or(y.member.rank-x.member.rank, cmp.Compare(min(1, len(x.Prefix)), min(1, len(y.Prefix))), slices.Compare(y.specificity[:], x.specificity[:]))
	})
	for i := 1; i < len(entries); i++ {
		if entries[i].tier = entries[i-1].tier; entries[i].member.rank != entries[i-1].member.rank {
			entries[i].tier++
		}
	}
	return entries
}

func (m *merger) routeFor(e *entry) model.Route {
	route, targets := e.Route, e.rule.targets
	route.Tier, route.Shadows, route.Rule, route.Canaries = e.tier, e.shadows, e.rule.index, e.rule.canaries
	refusal := m.refusals[e.member.route]
	if refusal != nil {
		targets, route.Canaries = refusal, nil
	}
	under := func(prefixes []string) bool { // where any other regex starts says little of what it matches
		start := cmp.Or(e.Prefix, e.Exact, e.ingressPath)
		return start != "" && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(start, prefix) })
	}
	for _, t := range targets {
		number := m.policyFor(e.member.route, variant{
			handling: t.handling, certificate: e.member.backendCertificate,
			noAuth:  t.policy.Access != nil && under(m.Config().NoAuthLocations),
			toHTTPS: t.policy.Closed == 0 && m.httpsRedirect(e.member.route) != nil && !under(m.Config().NoTLSRedirectLocations),
		})
		if route.Policy = cmp.Or(route.Policy, number); number != route.Policy {
			t.backend.Policy = number
		}
		if t.backend != (model.WeightedBackend{}) {
			route.Backends = append(route.Backends, t.backend)
		}
	}
	if first := m.host.Policies[route.Policy-1]; first.Closed == 0 {
		route.Nested = e.member.nestedRoutes(first, m.ownPolicy)
	}
	return route
}

// nestedRoutes returns the locations of the route's configuration-snippet, behind the guards of a rule.
func (r *rules) nestedRoutes(outer *model.Policy, add func(*model.Policy) int) []model.Route {
	return policy.LocationRoutes(r.locations, outer, model.Nested, func(p *model.Policy) int {
		p.ForwardAuth = outer.ForwardAuth
		return add(p)
	})
}

// policyFor returns the number of a variant's policy in the host, adding it at first use.
func (m *merger) policyFor(r *route, want variant) int {
	if number := m.numbers[want]; number != 0 {
		return number
	}
	p := &want.policy // which every host shares, unless it must differ here
	inherits := (m.server != nil || r.annotated.Snippets != nil) && p.Closed == 0
	if want.noAuth || want.toHTTPS || inherits || p.Redirect != nil {
		p = new(*p)
	}
	if inherits {
		policy.InheritServer(p, m.serverBlock(), r.annotated.Satisfy)
		m.addValuesOf(p)
	}
	if want.noAuth {
		p.Access = policy.WithoutAuth(p.Access)
	}
	if want.toHTTPS {
		p.HTTPSRedirect = m.httpsRedirect(r)
	}
	if p.Redirect != nil {
		p.Redirect = redirectOn(*p.Redirect, m.port, m.https)
	}
	if presented := want.certificate.presentedToCallees(want.certificate.presentedBy(p)); presented != p {
		p = presented
		m.addValuesOf(p)
	}
	m.need(want.profile)
	m.host.Policies = append(m.host.Policies, p)
	m.numbers[want] = len(m.host.Policies)
	return len(m.host.Policies)
}

func (m *merger) addValuesOf(p *model.Policy) {
	meter := model.Meter{Limit: maxHostBytes}
	model.Measure(&meter, p)
	for _, found := range compile.SortedValues(meter.Values) {
		if !slices.ContainsFunc(m.host.Values, func(v *model.Value) bool { return v.Name == found.Name }) {
			m.host.Values = append(m.host.Values, found)
		}
	}
}

// ownPolicy adds a policy for routes that reach no backend.
func (m *merger) ownPolicy(p *model.Policy) int {
	p.Profile, p.GlobalErrors = policy.BareProfile.ID, true
	m.need(policy.BareProfile)
	m.host.Policies = append(m.host.Policies, p)
	return len(m.host.Policies)
}

func (m *merger) need(profile *model.Profile) {
	if profile != nil && !m.profiles[profile.ID] {
		m.profiles[profile.ID] = true
		m.host.Profiles = append(m.host.Profiles, profile)
	}
}

// addSnippetLocations lets the locations of the server-snippets keep their requests, as they may be what guards them.
func (m *merger) addSnippetLocations() {
	if m.server != nil {
		m.host.Routes = policy.ServerRoutes(m.serverBlock(), m.server.Source(), func(p *model.Policy) int {
			m.addValuesOf(p)
			return m.ownPolicy(p)
		})
	}
	if native := m.all.defaults.Locations; native != nil {
		number := m.ownPolicy(&model.Policy{})
		for _, route := range native {
			route.Policy = number
			m.host.Routes = append(m.host.Routes, route)
		}
	}
}
