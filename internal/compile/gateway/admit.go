package gateway

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// admit returns the routes that the host serves, each once and oldest first, and tells the others why not.
func (b *hostBuilder) admit(at place) (admitted []claimant) {
	b.Depend(at.claim().key())
	all := b.claimants(at.claim())
	var rival *store.Annotated
	if at.isShared() && len(all) > 0 {
		b.Depend(compile.ClaimsKey(at.hostname))
		rival = b.Rival(b.all, at.hostname, oldest(all))
	}
	owner := b.ownerOf(all)
	b.hasHTTPS = slices.ContainsFunc(all, func(c claimant) bool {
		return c.through.isHTTP() && c.through.terminate && !c.isolated && owner.welcomes(c)
	})
	// A route that is attached in several ways counts by the best of them.
	here := slices.DeleteFunc(all, func(c claimant) bool { return c.place != at })
	slices.SortStableFunc(here, func(x, y claimant) int {
		if x.route != y.route {
			return routesByAge(x.route, y.route)
		}
		return cmp.Compare(x.handicap(), y.handicap())
	})
	for _, c := range slices.CompactFunc(here, func(x, y claimant) bool { return x.route == y.route }) {
		if c.waiting {
			b.Wait()
		}
		switch {
		case c.isolated:
			b.lose(c.route, diagnostic.Warning, diagnostic.Shadowed, "the more specific listener %s of %s gets the traffic for %s on port %d; attach the route to that one.",
				c.through.id.name, c.through.id.parent, b.label(), c.through.port)
		case rival != nil:
			d := b.lose(c.route, diagnostic.Warning, diagnostic.Conflict, "")
			b.Yield(d, b.hostname, rival)
			b.setVerdict(d, true)
		case !owner.welcomes(c):
			d := b.lose(c.route, diagnostic.Error, diagnostic.Forbidden,
				"%s belongs to the namespace %s; ask for %s in the annotation genkan.io/share-host-with of %s. Nothing of this route is served on it.",
				b.label(), owner.Namespace, c.Namespace, owner.Key)
			d.Closes, d.Other = true, owner.Key
		case len(admitted) == 0 || b.fitsBeside(c, admitted[0]):
			admitted = append(admitted, c)
		}
	}
	return admitted
}

func (c claimant) handicap() int {
	switch {
	case c.isolated:
		return 2
	case c.through.closed:
		return 1
	}
	return 0
}

// fitsBeside reports whether a route can share the host with the oldest one, and tells it if not.
func (b *hostBuilder) fitsBeside(c, first claimant) bool {
	x, y := c.through, first.through
	sameClients := x.clientAuth == y.clientAuth || x.clientAuth != nil && y.clientAuth != nil && x.clientAuth.ID == y.clientAuth.ID
	switch {
	case c.Kind != first.Kind:
		b.lose(c.route, diagnostic.Warning, diagnostic.Conflict, "%s is served by the older %s, and a host has routes of one kind only; use another hostname.", b.label(), first.Key).Other = first.Key
	case !sameClients || x.closed != y.closed || x.terminate != y.terminate:
		b.lose(c.route, diagnostic.Warning, diagnostic.Conflict, "%s is served by the older %s, through a listener that treats TLS or clients otherwise; use the same Gateway, or another hostname.",
			b.label(), first.Key).Other = first.Key
	default:
		return true
	}
	return false
}

// ownership says who may use a hostname. Its zero value welcomes all.
type ownership struct {
	*store.Annotated
	welcome []string
}

// ownerOf gives a hostname, under host-ownership, to the namespace of its oldest route.
func (b *hostBuilder) ownerOf(all []claimant) (owner ownership) {
	for _, c := range all {
		if !b.Config().HostOwnership || c.isolated || !c.hasHostnames() {
			continue
		}
		owner.Annotated = cmp.Or(owner.Annotated, &c.Annotated)
		if c.Namespace == owner.Namespace {
			owner.welcome = append(owner.welcome, c.sharedWith...)
		}
	}
	return owner
}

func (o ownership) welcomes(c claimant) bool {
	return o.Annotated == nil || !c.hasHostnames() || c.Namespace == o.Namespace || slices.Contains(o.welcome, c.Namespace) || slices.Contains(o.welcome, "*")
}

func (r *route) hasHostnames() bool {
	return r.Kind != store.KindTCPRoute && r.Kind != store.KindUDPRoute
}
