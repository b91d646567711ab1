// Package loops finds redirects and sign-in pages that lead back to themselves, by following them through the model.
//
// The router that serves traffic is Lua, which the compiler cannot ask. This package knows as much of it as a loop needs,
// and stops wherever the answer rests on something that it cannot know, such as a header. So it may miss a loop, which
// `genkan explain --follow` then finds, but what it reports does happen. The end-to-end tests hold it to that.
package loops

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
)

const (
	// maxHops is where browsers give up.
	maxHops = 20
	// MaxWork bounds the search of one host. Trying one route or one step counts as one.
	MaxWork = 200_000
)

// Kind is a kind of loop.
type Kind int

// The kinds.
const (
	// Redirect leads back to itself, perhaps by way of others.
	Redirect Kind = iota
	// BehindBalancer is such a Redirect that loops only if a load balancer ends TLS.
	BehindBalancer
	// SignIn is a sign-in page behind the auth that sends clients there.
	SignIn
	// AuthCall is an auth-url that leads to a route which calls it again.
	AuthCall
)

// Loop is one object's part in a loop.
type Loop struct {
	Kind Kind
	Cause
	// From is a URL at which the object is asked, and To where that leads.
	From, To string
	// Other is another object on the way, if there is one.
	Other model.Source
}

// Cause is what has a request redirected or checked.
type Cause struct {
	Source model.Source
	// Fields holds the annotations that may have done it, the likeliest first.
	Fields []string
	// Rule counts into the rules of a route of Gateway API.
	Rule int
}

// Site is what surrounds the hosts.
type Site struct {
	// Host returns the host of a name from model.HostName, if it is one that Matters, and whether there is any.
	Host func(name string) (host *model.Host, exists bool)
	// BalancerEndsTLS says that HTTPS is known to arrive as plain HTTP.
	BalancerEndsTLS bool
	// DefaultCertificate says that a host needs no certificate of its own for HTTPS.
	DefaultCertificate bool
	// KnowsScheme says that a load balancer's word on the client's scheme is taken.
	KnowsScheme bool
}

// Matters reports whether a loop can pass through a host. Most have nothing but a redirect to their own HTTPS, which ends there.
func (s Site) Matters(host *model.Host) bool {
	matters := func(p *model.Policy) bool {
		return p != nil && (redirects(p.Script) || p.Redirect != nil || p.Access != nil && p.Access.External != nil ||
			p.HTTPSRedirect != nil && !s.KnowsScheme && s.mayBeBehindBalancer(host))
	}
	return host != nil && !strings.HasPrefix(host.Name, model.PatternHost) && (matters(host.Policy) || slices.ContainsFunc(host.Policies, matters))
}

func redirects(script []model.Step) bool {
	return slices.ContainsFunc(script, func(s model.Step) bool {
		return s.Return != nil && s.Return.Location != nil || s.Rewrite != nil && s.Rewrite.Redirect != 0 || s.If != nil && redirects(s.If.Steps)
	})
}

func (s Site) mayBeBehindBalancer(host *model.Host) bool {
	switch listener, hostname := model.SplitHostName(host.Name); listener {
	case "":
		return s.BalancerEndsTLS || !host.TLS && !s.DefaultCertificate
	case model.SharedHTTP: // a RequestRedirect alone is no sign of one: HTTPS may be served under other hostnames
		forced := slices.ContainsFunc(host.Policies, func(p *model.Policy) bool { return p.HTTPSRedirect != nil })
		return s.BalancerEndsTLS || forced && !strings.HasPrefix(shown(hostname), "*")
	}
	return false
}

// search looks for the loops of one host.
type search struct {
	Site
	host  *model.Host
	found []Loop
	// balancer says that HTTPS is taken to arrive as plain HTTP.
	balancer bool
	work     int
	regexes  map[string]*regexp.Regexp
}

// Find returns the loops in which the objects of a host take part, one for each cause.
func (s Site) Find(host *model.Host) []Loop {
	f := &search{Site: s, host: host, regexes: map[string]*regexp.Regexp{}}
	f.tryAll()
	if f.balancer = s.mayBeBehindBalancer(host); f.balancer {
		f.tryAll()
	}
	return f.found
}

func (f *search) tryAll() {
	listener, hostname := model.SplitHostName(f.host.Name)
	schemes := []string{"https", "http"}
	if listener != "" && f.host.TLS {
		schemes = schemes[:1]
	} else if listener != "" {
		schemes = schemes[1:]
	}
	for _, scheme := range schemes {
		root := request{host: f.host, scheme: scheme, hostname: shown(hostname), path: "/"}
		f.try(root)
		for i := range f.host.Routes {
			route, r := &f.host.Routes[i], root
			r.path = cmp.Or(route.Exact, route.Prefix, cmp.Or(route.Regex, &model.Regex{}).Literal, "/")
			if r.route = route; route.When == nil && strings.HasPrefix(r.path, "/") && f.work < MaxWork {
				f.try(r)
			}
		}
	}
}

// shown is the host in the URLs of requests to a name. A wildcard stands for itself.
func shown(hostname string) string {
	if hostname == model.DefaultHost {
		return "*"
	}
	return hostname
}

func (f *search) try(start request) {
	hops := f.follow(start)
	if len(hops) > maxHops {
		f.noteRedirects(hops)
	} else if first := hops[0]; first.auth != nil && !f.balancer {
		f.trySignIn(first)
		f.tryAuthCall(first)
	}
}

// follow goes from redirect to redirect, as a browser that passes every check. It returns more than maxHops if there is no end.
func (f *search) follow(r request) (hops []hop) {
	for more := true; more && len(hops) <= maxHops; {
		h := f.decide(r)
		hops = append(hops, h)
		r, more = f.resolve(h.request, h.location)
	}
	return hops
}

func (f *search) noteRedirects(hops []hop) {
	kind, circle := Redirect, hops[maxHops/2:] // what comes before may only lead into it
	if f.balancer {
		kind = BehindBalancer
	}
	inCircle := func(h hop) bool {
		return slices.ContainsFunc(circle, func(c hop) bool { return c.same(h.Cause) && c.host == h.host })
	}
	for i, h := range hops[:maxHops] {
		if h.host != f.host || !inCircle(h) || !inCircle(hops[i+1]) {
			continue
		}
		// The first request may be one that only leads into the loop too, unless the URL grows with each turn.
		from, to := h.url(), hops[i+1].url()
		if !slices.ContainsFunc(circle, func(c hop) bool { return c.url() == from }) && slices.ContainsFunc(circle[1:], func(c hop) bool { return c.url() == circle[0].url() }) {
			continue
		}
		loop := Loop{Kind: kind, Cause: h.Cause, From: from, To: to}
		if at := slices.IndexFunc(circle, func(c hop) bool { return c.Source != h.Source }); at >= 0 {
			loop.Other = circle[at].Source
		}
		f.note(loop)
	}
}

func (f *search) trySignIn(guarded hop) {
	page, ours := f.resolve(guarded.request, guarded.expand(guarded.auth.SignIn))
	if !ours {
		return
	}
	service, _, _ := strings.Cut(guarded.expand(guarded.auth.URL), "?")
	for _, h := range f.follow(page) {
		if h.auth == nil {
			continue
		}
		if theirs, _, _ := strings.Cut(h.expand(h.auth.URL), "?"); theirs == service && !strings.Contains(service, unknown) || slices.Equal(h.auth.URL, guarded.auth.URL) {
			f.note(Loop{SignIn, Cause{guarded.guard, []string{"auth-signin"}, guarded.Rule}, guarded.url(), h.page(), h.guard})
		}
		return
	}
}

func (f *search) tryAuthCall(guarded hop) {
	var first hop
	for h, calls := guarded, 0; calls < maxHops; calls++ {
		call, ours := f.resolve(h.request, h.expand(h.auth.URL))
		if !ours {
			return
		}
		if h = f.decide(call); h.auth == nil {
			return
		} else if calls == 0 {
			first = h
		}
	}
	f.note(Loop{AuthCall, Cause{guarded.guard, []string{"auth-url"}, guarded.Rule}, guarded.url(), first.page(), first.guard})
}

func (c Cause) same(other Cause) bool {
	return c.Source == other.Source && c.Rule == other.Rule && slices.Equal(c.Fields, other.Fields)
}

func (f *search) note(loop Loop) {
	if loop.Source.Name != "" && !slices.ContainsFunc(f.found, func(known Loop) bool { return known.same(loop.Cause) }) {
		f.found = append(f.found, loop)
	}
}
