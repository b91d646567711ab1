package ingress

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Most Ingresses of a crowded host only add routes of their own. Each of these is built apart, once, and its share is kept.
// The others are the host's core, which is built as a whole host is, at every change. The host is the core with the shares merged in.
//
// So whatever lets one Ingress bear on another must keep both in the core, or be part of the context.

// leastCrowd is how many Ingresses make a host crowded. Among fewer, the memory would buy little time.
const leastCrowd = 16

// crowd is what is kept of a crowded host.
type crowd struct {
	members map[*ingress]*member
	// list holds the members oldest first.
	list []*member
	// stems counts the paths by their text without a last slash, and contested is how many have more than one.
	stems     map[string]int
	contested int

	context context
	core    *share
	merged
}

// context is all that a share takes from the core.
type context struct {
	tls, passthrough bool
	certificate      *model.Certificate
	server           *ingress
	regexes          bool
	// cause names the Ingress whose regexes spread, if a share says so.
	cause string
}

// member holds what decides whether an Ingress can be built apart, so that a change need not read thousands of Ingresses.
type member struct {
	*ingress
	// share is nil while it is in the core.
	share *share
	// alone says that nothing in the Ingress itself keeps it in the core.
	alone bool
	// firstRegex is the first of its paths in the order of routes, if they are regexes. literal says that none would need PCRE as one.
	firstRegex string
	literal    bool
	// mayBeRegex and lendsTLS are what it may do to the others, and borrowsTLS says that it would take their proxy-ssl settings.
	mayBeRegex, lendsTLS, borrowsTLS bool
	// hasTLS says that it has a tls section. secret is that which it names for the host, if any.
	hasTLS bool
	secret unique.Handle[string]
	// weight is at least what its paths count for, and room is how large it lets the host be.
	weight, room int
	// leaving is for follow.
	leaving bool
}

func stem(text string) string { return strings.TrimSuffix(text, "/") }

func newMember(ing *ingress, host string) *member {
	m := &member{
		ingress: ing, literal: true, room: ing.partPerHost(), hasTLS: len(ing.Spec.TLS) > 0,
		mayBeRegex: ing.useRegex || ing.rewrite != nil, lendsTLS: ing.BackendTLS != nil,
		borrowsTLS: policy.SpeaksTLS(&ing.Policy) || policy.CallsAuthOverTLS(&ing.Policy),
	}
	m.alone = ing.canary == nil && ing.hostWide == nothingHostWide && !ing.waiting && !ing.isCatchAll() &&
		!ing.ReachesHost() && !ing.isRaw() && ing.Snippets.Location().Locations == nil
	if at := tlsEntryFor(ing, host); at >= 0 {
		m.secret = unique.Make(ing.Namespace + "/" + ing.Spec.TLS[at].SecretName)
	}
	entries := ing.pathsOn(host)
	for _, e := range entries {
		_, weight := e.weight()
		_, whole := value.LiteralPrefix(e.text)
		m.weight, m.literal = m.weight+weight, m.literal && whole
		m.alone = m.alone && stem(e.text) != "" && e.isRegex() == entries[0].isRegex() && (e.regex == nil || e.regex.err == nil)
		if e.isRegex() && longestFirst(e.text, m.firstRegex) < 0 {
			m.firstRegex = e.text
		}
	}
	m.alone = m.alone && entries != nil
	return m
}

// follow brings the members in step with the host's claimants.
func (c *crowd) follow(host string, claimants []*ingress) {
	from, oldTo, to := 0, len(c.list), len(claimants)
	for from < min(oldTo, to) && c.list[from].ingress == claimants[from] {
		from++
	}
	for from < min(oldTo, to) && c.list[oldTo-1].ingress == claimants[to-1] {
		oldTo, to = oldTo-1, to-1
	}
	for _, m := range c.list[from:oldTo] {
		m.leaving = true
	}
	current := make([]*member, 0, to-from)
	for _, ing := range claimants[from:to] {
		m := c.members[ing]
		if m == nil {
			m = newMember(ing, host)
			c.members[ing] = m
			c.countStems(ing, host, 1)
		}
		m.leaving, current = false, append(current, m)
	}
	for _, m := range c.list[from:oldTo] {
		if m.leaving {
			m.dropShare()
			delete(c.members, m.ingress)
			c.countStems(m.ingress, host, -1)
		}
	}
	c.list = slices.Replace(c.list, from, oldTo, current...)
}

func (c *crowd) countStems(ing *ingress, host string, step int) {
	for _, e := range ing.pathsOn(host) {
		text := stem(e.text)
		before := c.stems[text]
		if min(before, before+step) == 1 {
			c.contested += step
		}
		if c.stems[text] += step; c.stems[text] == 0 {
			delete(c.stems, text)
		}
	}
}

func (c *crowd) isContested(m *member, host string) bool {
	return c.contested > 0 && slices.ContainsFunc(m.rules, func(r rule) bool {
		return r.host == host && slices.ContainsFunc(r.paths, func(p path) bool { return c.stems[stem(p.text)] > 1 })
	})
}

func (m *member) dropShare() {
	if m.share != nil {
		m.share.dropped, m.share = true, nil
	}
}

// divide returns the core and the members to build apart, both oldest first. The core gets the first of each kind among those
// that could be apart, which stands for them all: the oldest, the oldest with a tls section or plain paths, and the first regex.
func (c *crowd) divide(host, onlyNamespace string) (core []*ingress, apart []*member) {
	var mayBeRegex, lendsTLS bool
	for _, m := range c.list {
		mayBeRegex, lendsTLS = mayBeRegex || m.mayBeRegex, lendsTLS || m.lendsTLS
	}
	var oldest, plain, regex, secure *member
	// The host's certificate is that of one of the Ingresses up to secure. Unless those agree, any later one may be warned.
	var secret, none unique.Handle[string]
	anyTLS, agreed := false, true
	could := make([]bool, len(c.list))
	for i, m := range c.list {
		if m.hasTLS && secure == nil {
			agreed, secret, anyTLS = agreed && (!anyTLS || m.secret == secret), m.secret, true
		}
		could[i] = m.alone && (m.firstRegex != "" || m.literal || !mayBeRegex) && (!m.borrowsTLS || !lendsTLS) &&
			(m.secret == none || agreed && m.secret == secret) && (onlyNamespace == "" || m.Namespace == onlyNamespace) && !c.isContested(m, host)
		if !could[i] {
			continue
		}
		oldest = cmp.Or(oldest, m)
		if m.hasTLS {
			secure = cmp.Or(secure, m)
		}
		if m.firstRegex == "" {
			plain = cmp.Or(plain, m)
		} else if regex == nil || longestFirst(m.firstRegex, regex.firstRegex) < 0 {
			regex = m
		}
	}
	apart = make([]*member, 0, len(c.list))
	for i, m := range c.list {
		if could[i] && m != oldest && m != secure && m != plain && m != regex {
			apart = append(apart, m)
		} else {
			m.dropShare()
			core = append(core, m.ingress)
		}
	}
	return core, apart
}

// buildCrowded returns nil if the host must be built as a whole.
func buildCrowded(v *view, name string, claimants []*ingress) *hostBuilder {
	if v.candidate != nil || v.all.outlines != nil {
		return nil
	}
	if len(claimants) < leastCrowd || name == model.PatternHost {
		delete(v.all.crowds, name)
		return nil
	}
	c := v.all.crowds[name]
	if c == nil {
		c = &crowd{members: map[*ingress]*member{}, stems: map[string]int{}}
		v.all.crowds[name] = c
	}
	c.follow(name, claimants)
	b := c.build(v, name, claimants)
	if b == nil {
		for _, m := range c.list {
			m.dropShare()
		}
		c.core, c.merged = nil, merged{}
	}
	return b
}

func (c *crowd) build(v *view, name string, claimants []*ingress) *hostBuilder {
	weight, room, onlyNamespace := 0, int(compile.MaxHostSize), ""
	for _, m := range c.list {
		weight, room = weight+m.weight, min(room, m.room)
	}
	if owner := oldestOf(claimants); owner != nil && v.Config().HostOwnership {
		onlyNamespace = owner.Namespace
	}
	core, apart := c.divide(name, onlyNamespace)
	if weight > compile.MaxPathsPerHost || len(apart) == 0 {
		return nil
	}
	b := draftHost(v, name, core, nil)
	if b.bearsOnAll() {
		return nil
	}
	now := context{tls: b.host.TLS, passthrough: b.host.Passthrough != "", certificate: b.record.Certificate, server: b.server, regexes: b.cause != nil}
	if b.cause != nil && slices.ContainsFunc(apart, func(m *member) bool { return m.firstRegex == "" }) {
		now.cause = b.cause.Path()
	}
	var added []*share
	for _, m := range apart {
		if m.share == nil || now != c.context {
			m.dropShare()
			m.share = b.buildApart(m.ingress)
			added = append(added, m.share)
		}
	}
	if c.core != nil {
		c.core.dropped = true
	}
	c.context, c.core = now, b.share()
	c.update(append(added, c.core))
	if !b.merge(c, apart, room) {
		return nil
	}
	return b
}

// bearsOnAll reports whether the host has something that tells, closes or places each of its Ingresses.
func (b *hostBuilder) bearsOnAll() bool {
	own := b.host.Policy
	return own != nil && (own.Closed != 0 || own.ClientAuth != nil) || b.host.Server != nil ||
		slices.ContainsFunc(b.host.Profiles, func(p *model.Profile) bool { return p.Snippet != "" })
}
