package gateway

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

// addHostWide applies the annotations that hold for the whole host, by the same rules as among Ingresses.
func (m *merger) addHostWide(members []member) {
	m.wide = policy.Host[*route]{Host: m.host, Label: m.label(), Rules: "spec.hostnames", Report: m.report, CloseHere: m.closeHere}
	for _, member := range members {
		m.wide.Members = append(m.wide.Members, member.route)
	}
	if m.https {
		m.wide.AddCiphers()
	}
	m.addClientAuth()
	if owner, found := m.wide.ChooseServerSnippet(func(*route) bool { return true }); found {
		m.wide.AddServerSnippet(owner)
		m.server, m.host.Guarded = owner, true
	}
	m.warnOfIdleRedirects()
	m.limitWildcard()
}

func (m *merger) closeHere(r *route, status int) {
	m.refusals[r] = []target{{handling: closedHandling(r.Route, status)}}
}

func (m *merger) addClientAuth() {
	if m.host.Policy == nil || m.host.Policy.ClientAuth == nil {
		if m.wide.AddClientAuth(func(r *route) bool { return m.https || m.httpsRedirect(r) != nil }) {
			m.host.Guarded = true
		}
		return
	}
	for _, r := range m.wide.Members {
		if r.annotated.ClientAuth != nil {
			m.report(r, policy.AuthTLSSecret.Name, diagnostic.Warning, diagnostic.Conflict,
				"cannot be applied on %s, where the Gateway's spec.tls.frontend already asks for client certificates; remove one of the two. The route is closed there.", m.label()).Closes = true
			m.closeHere(r, 403)
		}
	}
}

// addAppRoot needs the matches, as the longest path decides among several.
func (m *merger) addAppRoot(entries []*entry) {
	if !slices.ContainsFunc(m.wide.Members, func(r *route) bool { return r.annotated.HasAppRoot() }) {
		return
	}
	var longestFirst []*route
	for _, e := range slices.SortedStableFunc(slices.Values(entries), func(x, y *entry) int { return len(y.Path) - len(x.Path) }) {
		longestFirst = append(longestFirst, e.member.route)
	}
	m.wide.AddAppRoot(longestFirst, func(r *route) bool { return m.refusals[r] != nil })
}

// httpsRedirect returns the redirect that a route has on this host, or nil.
func (m *merger) httpsRedirect(r *route) *model.HTTPSRedirect {
	asksForCertificates := !m.https && m.host.Policy != nil && m.host.Policy.ClientAuth != nil && m.host.Policy.ClientAuth.Mode != "off"
	switch a := r.annotated; {
	case a.Closed():
		return nil
	case a.AlwaysHTTPS && !a.NamesHTTPSRedirect: // the ConfigMap's, under which a route behaves as with a RequestRedirect
		if m.https {
			return nil
		}
		return &model.HTTPSRedirect{KeepSlash: true}
	// Plain HTTP carries no client certificate, so the redirect is a part of that guard, and on by default as for an Ingress.
	case a.AlwaysHTTPS, asksForCertificates, m.hasHTTPS && r.wantsHTTPS():
		return r.toHTTPS
	}
	return nil
}

func (r *route) wantsHTTPS() bool { return r.toHTTPS != nil && r.namesSSLRedirect }

func (m *merger) warnOfIdleRedirects() {
	for _, r := range m.wide.Members {
		if r.wantsHTTPS() && !r.annotated.Closed() && m.httpsRedirect(r) == nil {
			m.report(r, policy.SSLRedirect.Name, diagnostic.Warning, diagnostic.NoEffect,
				"has no effect on %s, which no route serves on an HTTPS listener; attach the route to one, or set force-ssl-redirect.", m.label())
		}
	}
}

// serverBlock returns the host's server-snippet, which is empty if there is none.
func (m *merger) serverBlock() *snippet.Block {
	if m.server == nil {
		return &snippet.Block{}
	}
	return m.server.annotated.Snippets.Server
}

// inheritedSize is what the host's server-snippet adds to each policy of each route.
func (m *merger) inheritedSize() int {
	if m.server == nil {
		return 0
	}
	p, meter := &model.Policy{}, model.Meter{Limit: maxHostBytes}
	policy.InheritServer(p, m.serverBlock(), "")
	model.Measure(&meter, p)
	return meter.Bytes
}
