package ingress

import (
	"cmp"
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// hostBuilder merges the Ingresses of one host.
type hostBuilder struct {
	*view
	host   *model.Host
	record *compile.HostRecord
	// ruleHost is the host of the rules: the host's own name, unless it is an alias.
	ruleHost string
	// members have rules for it; canaries only borrow from theirs. Both are oldest first.
	members, canaries []*ingress
	// tlsOwners are the members whose proxy-ssl settings spread; hostTLS finds them at first use.
	tlsOwners []*ingress
	// server is the Ingress whose server-snippet applies.
	server *ingress
	// rawServer is that snippet, if it runs raw on this host.
	rawServer *policy.RawServer
	// aliasOwner is the Ingress whose alias the host is, if it is one.
	aliasOwner *ingress
	// brokenCertificate says that the Secret that is named for the host cannot be read.
	brokenCertificate bool
	// over is what made a first draft of the host too large.
	over *oversize
	// closedHere holds the statuses of the Ingresses that are closed on this host only.
	closedHere map[*ingress]int
	policies   map[variant]int
	nested     map[int][]model.Route
}

// buildHost returns nil for a name that nothing serves, and no record if there is nothing to say of it either.
func buildHost(v *view, name string) (*model.Host, *compile.HostRecord) {
	claimants := v.claimants(name)
	if len(claimants) == 0 && name != model.DefaultHost {
		return nil, nil
	}
	v.beginOutline(name)
	b := draftHost(v, name, claimants, nil)
	if b.host != nil {
		if over := b.measure(); over != nil {
			b = draftHost(v, name, claimants, over)
			b.measure()
		}
	}
	if rival := v.Rival(v.all, name, oldestOf(claimants)); rival != nil {
		b = yieldHost(v, name, claimants, rival)
	}
	b.finishOutline()
	return b.host, b.record
}

// yieldHost leaves a name to an older route. The draft before it has read the
// Ingresses' Secrets, which so stay loaded for when the name comes back.
func yieldHost(v *view, name string, claimants []*ingress, rival *store.Annotated) *hostBuilder {
	b := draftHost(v, name, nil, nil)
	if b.host != nil { // the default host, which has the health check
		b.measure()
	}
	for _, ing := range claimants {
		d := b.report(ing, "spec.rules", diagnostic.Warning, diagnostic.Conflict, "")
		v.Yield(d, name, rival)
	}
	return b
}

func draftHost(v *view, name string, claimants []*ingress, over *oversize) *hostBuilder {
	b := &hostBuilder{view: v, host: &model.Host{Name: name}, record: &compile.HostRecord{}, policies: map[variant]int{}, over: over}
	if name == model.PatternHost {
		b.addPatterns(claimants)
		return b
	}
	claimants = b.admitted(name, claimants)
	b.gather(name, claimants)
	switch {
	case len(b.members) > 0 || name == model.DefaultHost:
		b.warnOfTakenAlias(claimants)
		b.build()
	case b.gatherForAlias(claimants):
		b.build()
	case !b.buildWWWRedirect(claimants):
		b.addCanaries(nil)
		b.host = nil
	}
	return b
}

// gather finds the Ingresses with rules for a host.
func (b *hostBuilder) gather(ruleHost string, claimants []*ingress) {
	b.ruleHost, b.members, b.canaries = ruleHost, nil, nil
	for _, ing := range claimants {
		if ing.waiting {
			b.Wait()
		}
		switch {
		case !ing.rulesFor(ruleHost):
		case ing.canary != nil:
			b.canaries = append(b.canaries, ing)
		default:
			b.members = append(b.members, ing)
		}
	}
}

func (b *hostBuilder) build() {
	b.closeOversize()
	b.addCertificate()
	b.addCiphers()
	b.addClientAuth()
	b.addServerSnippet()
	if b.Config().BrokenGuard != "" { // also for what no Ingress serves: the default backend, snippets' locations and the health check
		b.hostPolicy().Closed = 503
	}
	entries := b.mergePaths()
	b.addAppRoot(entries)
	b.addCanaries(entries)
	b.addSnippetLocations()
	b.addRoutes(entries)
	b.addLocations()
	b.warnOfDeepAlias()
	b.addPassthrough(entries)
	if b.host.Name == model.DefaultHost {
		// No error page may turn a failing health check into a passing one.
		health := b.addPolicy(&model.Policy{Quiet: true}, policy.BareProfile)
		b.host.Routes = append(b.host.Routes,
			model.Route{Prefix: b.Options().HealthPath, Final: true, Policy: health, Action: model.Health},
			model.Route{Prefix: "/nginx_status", Policy: b.ownPolicy(&model.Policy{Quiet: true}), Action: model.Status})
	}
	slices.SortFunc(b.record.Backends, func(x, y store.Key) int { return cmp.Compare(x.Name, y.Name) })
	b.record.Backends = slices.Clone(slices.Compact(b.record.Backends))
}

// first returns the oldest member that has a host-wide setting, and warns the later ones that differ.
func (b *hostBuilder) first(field string, has func(*ingress) bool, same func(a, b *ingress) bool) (winner *ingress) {
	for _, ing := range b.members {
		switch {
		case !has(ing):
		case winner == nil:
			winner = ing
		case !same(winner, ing):
			b.report(ing, field, diagnostic.Warning, diagnostic.NoEffect,
				"has no effect on %s, where the older Ingress %s has set it for the whole host.", b.label(), winner.Path())
		}
	}
	b.noteWinner(field, winner)
	return winner
}

// hostPolicy returns the policy that runs before a route is chosen, for writing.
func (b *hostBuilder) hostPolicy() *model.Policy {
	if b.host.Policy == nil {
		b.host.Policy = &model.Policy{GlobalErrors: b.host.Name != model.DefaultHost} // which has the health check
	}
	return b.host.Policy
}

func (b *hostBuilder) use(backend store.Key) string {
	if backend.Name != "" {
		b.record.Backends = append(b.record.Backends, backend)
	}
	return backend.Name
}

func (b *hostBuilder) note(text string) {
	if !slices.Contains(b.host.Notes, text) {
		b.host.Notes = append(b.host.Notes, text)
	}
}

// label names the host in messages.
func (b *hostBuilder) label() string { return compile.HostLabel(b.ruleHost) }

func (b *hostBuilder) report(ing *ingress, field string, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) *diagnostic.Diagnostic {
	d := annotation.Diagnostic(&ing.Metadata, b.Options().AnnotationsPrefix+"/", field, severity, reason, format, args...)
	if b.record.Diagnostics == nil {
		b.record.Diagnostics = map[store.Key][]diagnostic.Diagnostic{}
	}
	b.record.Diagnostics[ing.Key] = append(b.record.Diagnostics[ing.Key], d)
	findings := b.record.Diagnostics[ing.Key]
	return &findings[len(findings)-1]
}

// closeHere closes an Ingress on this host alone.
func (b *hostBuilder) closeHere(ing *ingress, status int) {
	if b.closedHere == nil {
		b.closedHere = map[*ingress]int{}
	}
	b.closedHere[ing] = status
}

// closeHost closes every route, because an annotation that guards the whole host cannot be applied.
func (b *hostBuilder) closeHost(status int, owner *ingress, field string) {
	if b.hostPolicy().Closed != 0 {
		return
	}
	b.hostPolicy().Closed = status
	for _, ing := range b.members {
		if ing != owner {
			b.report(ing, "spec.rules", diagnostic.Warning, diagnostic.Conflict,
				"%s of Ingress %s guards all of %s, and cannot be applied; have that Ingress fixed. The host answers %d.", field, owner.Path(), b.label(), status).Closes = true
		}
	}
}

// peek gathers another host's Ingresses, and keeps no diagnostics about it.
func (b *hostBuilder) peek(name string) *hostBuilder {
	other := &hostBuilder{view: b.view, host: &model.Host{Name: name}, record: &compile.HostRecord{}}
	if name != "" {
		other.gather(name, other.admitted(name, b.claimantsOfOther(name)))
	}
	return other
}
