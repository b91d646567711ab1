package ingress

import (
	"cmp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/model"
)

// variant is an Ingress's policy as some of its paths get it.
type variant struct {
	ingress *ingress
	// closed is a status that replaces everything else.
	closed int
	// exempt from authentication and from the HTTPS redirect.
	noAuth, noRedirect bool
	rewrites           bool
	// unmatched is for requests that match none of the host's paths.
	unmatched bool
}

func (b *hostBuilder) variantOf(e *entry) variant {
	under := func(prefixes []string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(e.text, prefix) })
	}
	return variant{
		ingress: e.ingress, closed: cmp.Or(b.closedHere[e.ingress], e.ingress.Policy.Closed),
		noAuth: under(b.Config().NoAuthLocations), noRedirect: under(b.Config().NoTLSRedirectLocations),
		rewrites: e.rewrites(), unmatched: e.unmatched,
	}
}

// policyFor returns the number of a variant's policy in the host, adding it at first use.
func (b *hostBuilder) policyFor(want variant) int {
	if want.closed != 0 {
		want = variant{ingress: want.ingress, closed: want.closed}
	}
	if b.policies[want] == 0 {
		b.policies[want] = b.addPolicy(b.buildPolicy(want))
	}
	return b.policies[want]
}

func (b *hostBuilder) buildPolicy(want variant) (*model.Policy, *model.Profile) {
	ing := want.ingress
	if want.closed != 0 {
		return &model.Policy{Source: ing.Source(), Closed: want.closed, GlobalErrors: true}, policy.BareProfile
	}
	p, profile := ing.Policy, ing.Profile
	for _, helper := range ing.Backends {
		b.use(helper)
	}
	policy.InheritServer(&p, b.serverBlock(), ing.Satisfy)
	profile = b.catchUnderRawServer(ing, &p, profile)
	profile = b.inheritBackendTLS(ing, &p, profile)
	if want.rewrites {
		ing.rewrite.ApplyTo(&p)
	}
	if want.noAuth && p.Access != nil {
		p.Access = policy.WithoutAuth(p.Access)
	}
	b.secureAuthCall(ing, &p)
	if ing.Relay != nil {
		b.need(ing.Relay)
	}
	if want.noRedirect || !b.host.TLS && !ing.AlwaysHTTPS {
		p.HTTPSRedirect = nil
	}
	if want.unmatched {
		profile = policy.ForDefaultBackend(b.View, &ing.Annotated, &p, profile)
	}
	return &p, profile
}

// ownPolicy adds a policy for routes that reach no backend.
func (b *hostBuilder) ownPolicy(p *model.Policy) int {
	p.GlobalErrors = true
	return b.addPolicy(p, policy.BareProfile)
}

func (b *hostBuilder) addPolicy(p *model.Policy, profile *model.Profile) int {
	p.Profile = profile.ID
	b.need(profile)
	b.host.Policies = append(b.host.Policies, p)
	return len(b.host.Policies)
}

func (b *hostBuilder) need(profile *model.Profile) {
	if !slices.ContainsFunc(b.host.Profiles, func(p *model.Profile) bool { return p.ID == profile.ID }) {
		b.host.Profiles = append(b.host.Profiles, profile)
	}
}
