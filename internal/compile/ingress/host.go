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
	// affinities holds what affinityOf has said, by backend.
	affinities map[string]affinity
	// cause is the Ingress with the first regex path, if there is one.
	cause *ingress
	// The routes of paths are those from pathsFrom up to pathsTo.
	pathsFrom, pathsTo int
	// apart says that only the share of one Ingress in a crowded host is being built.
	apart bool
}

// buildHost returns nil for a name that nothing serves, and no record if there is nothing to say of it either.
func buildHost(v *view, name string) (*model.Host, *compile.HostRecord) {
	claimants := v.claimants(name)
	b := buildCrowded(v, name, claimants)
	if len(claimants) == 0 && name != model.DefaultHost {
		return nil, nil
	}
	v.beginOutline(name)
	if b == nil {
		b = buildWhole(v, name, claimants)
	}
	if rival := v.Rival(v.all, name, oldestOf(claimants)); rival != nil {
		b = yieldHost(v, name, claimants, rival)
	}
	b.finishOutline()
	return b.host, b.record
}

func buildWhole(v *view, name string, claimants []*ingress) *hostBuilder {
	b := draftHost(v, name, claimants, nil)
	if b.host != nil {
		if over := b.measure(); over != nil {
			b = draftHost(v, name, claimants, over)
			b.measure()
		}
	}
	return b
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
	b.wide().AddCiphers()
	b.addClientAuth()
	b.addServerSnippet()
	if b.Config().BrokenGuard != "" { // also for what no Ingress serves: the default backend, snippets' locations and the health check
		b.wide().OwnPolicy().Closed = 503
	}
	entries := b.mergePaths()
	b.addAppRoot(entries)
	b.addCanaries(entries)
	b.addSnippetLocations()
	if at := slices.IndexFunc(entries, (*entry).isRegex); at >= 0 {
		b.cause = entries[at].ingress
	}
	b.addRoutes(entries)
	b.addLocations()
	b.warnOfDeepAlias()
	b.addPassthrough(entries)
	b.noteCertificateUses()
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

// wide returns the host for the annotations that hold on all of it.
func (b *hostBuilder) wide() policy.Host[*ingress] {
	return policy.Host[*ingress]{
		Host: b.host, Members: b.members, Label: b.label(), Rules: "spec.rules", Report: b.report, CloseHere: b.closeHere, Won: b.noteWinner,
		Reported: func(ing *ingress) []diagnostic.Diagnostic { return b.record.Diagnostics[ing.Key] },
	}
}

func (b *hostBuilder) addClientAuth() {
	// An alias would lose its redirect with a certificate that does not cover it, and plain HTTP carries no client certificate.
	hasTLS := func() bool { return b.host.TLS || b.host.Name != b.ruleHost && b.peek(b.ruleHost).tls() }
	if b.wide().AddClientAuth(func(ing *ingress) bool { return ing.Policy.HTTPSRedirect != nil && (ing.AlwaysHTTPS || hasTLS()) }) {
		b.host.TLS = hasTLS()
	}
}

func (b *hostBuilder) addAppRoot(entries []*entry) {
	owners := make([]*ingress, len(entries))
	for i, e := range entries {
		owners[i] = e.ingress
	}
	b.wide().AddAppRoot(owners, func(ing *ingress) bool { return b.closedHere[ing] != 0 })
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
	all := b.diagnostics()
	all[ing.Key] = append(all[ing.Key], d)
	return &all[ing.Key][len(all[ing.Key])-1]
}

// diagnostics returns those of the record, for writing.
func (b *hostBuilder) diagnostics() map[store.Key][]diagnostic.Diagnostic {
	if b.record.Diagnostics == nil {
		b.record.Diagnostics = map[store.Key][]diagnostic.Diagnostic{}
	}
	return b.record.Diagnostics
}

// closeHere closes an Ingress on this host alone.
func (b *hostBuilder) closeHere(ing *ingress, status int) {
	if b.closedHere == nil {
		b.closedHere = map[*ingress]int{}
	}
	b.closedHere[ing] = status
}

// peek gathers another host's Ingresses, and keeps no diagnostics about it.
func (b *hostBuilder) peek(name string) *hostBuilder {
	other := &hostBuilder{view: b.view, host: &model.Host{Name: name}, record: &compile.HostRecord{}}
	if name != "" {
		other.gather(name, other.admitted(name, b.claimantsOfOther(name)))
	}
	return other
}
