package ingress

import (
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// explainCertificate says which tls entry has decided the handshake, or that there is none.
func (q *inquiry) explainCertificate() {
	host := q.Handshake.Host
	if host == model.DefaultHost {
		q.explainNoHost()
		return
	}
	b := q.draft(host)
	if b.host == nil { // it has gone since NGINX answered
		return
	}
	isWWW := len(b.members) == 0 // a redirect, which has the certificate of its target or none
	if isWWW {
		b = q.draft(wwwCounterpart(host))
	}
	if q.explainEntries(b) {
		return
	}
	if over := wildcardOver(host); over != "" && !isWWW && b.fromWildcard().tls {
		q.Say(compile.OfCertificate, &store.Metadata{}, "", "%s has no tls entry of its own, so it gets the certificate of the wildcard host %s.", host, over)
		q.explainEntries(q.draft(over))
	} else if len(b.members) > 0 {
		q.Say(compile.OfCertificate, &b.members[0].Metadata, "", "has no tls entry for %s; add one to spec.tls, with a Secret for that name.", host)
	}
}

func (q *inquiry) explainNoHost() {
	if q.Handshake.Name == "" {
		q.Say(compile.OfCertificate, &store.Metadata{}, "", "a client sends no name (SNI) to an IP address, so no host's certificate is chosen; use the host's name in the URL.")
	} else {
		q.Say(compile.OfCertificate, &store.Metadata{}, "", "no rule that is served has the host %s, so no tls entry applies.", q.Handshake.Name)
	}
}

// explainEntries reports whether one of a host's Ingresses has a tls section.
func (q *inquiry) explainEntries(b *hostBuilder) bool {
	at := slices.IndexFunc(b.members, func(ing *ingress) bool { return len(ing.Spec.TLS) > 0 })
	if at < 0 {
		return false
	}
	var faults []diagnostic.Diagnostic
	for _, ing := range b.members {
		// Those of the draft say nothing of dates, which the explanation has by itself.
		faults = append(faults, slices.DeleteFunc(b.record.Diagnostics[ing.Key], func(d diagnostic.Diagnostic) bool { return !strings.HasPrefix(d.Field, "spec.tls") })...)
	}
	owner, name := b.members[at], q.Handshake.Host
	if b.aliasOwner != nil && tlsEntryFor(b.aliasOwner, name) >= 0 {
		owner = b.aliasOwner
	}
	say := func(entry int, format string, args ...any) {
		q.Say(compile.OfCertificate, &owner.Metadata, fmt.Sprintf("spec.tls[%d]", entry), format, args...)
	}
	listed := tlsEntryFor(owner, name)
	if listed < 0 {
		listed = tlsEntryFor(owner, b.ruleHost)
	}
	served := slices.IndexFunc(owner.Spec.TLS, func(entry networkingv1.IngressTLS) bool {
		return owner.Namespace+"/"+entry.SecretName == q.Handshake.Secret
	})
	switch {
	case served >= 0 && listed >= 0 && owner.Spec.TLS[listed].SecretName == owner.Spec.TLS[served].SecretName:
		say(listed, "names this Secret for %s.", strings.Join(owner.Spec.TLS[listed].Hosts, ", "))
	case served >= 0:
		say(served, "does not list %s, but its certificate covers that name.", name)
	case q.Handshake.Secret != "":
		return false // it is the wildcard's
	case listed >= 0 && owner.Spec.TLS[listed].SecretName == "":
		say(listed, "has no secretName, which asks for the default certificate.")
	case len(faults) == 0 && name != b.ruleHost && !strings.HasPrefix(b.ruleHost, "*."):
		q.explainOtherName(b, owner)
	case len(faults) == 0 || listed < 0 && q.Options().DefaultSSLCertificate.Name != "":
		q.Say(compile.OfCertificate, &owner.Metadata, "spec.tls", "has no certificate for %s; add the host to an entry, with a Secret for that name.", name)
	}
	q.Add(compile.OfCertificate, faults...)
	return true
}

// explainOtherName is for an alias or a www name that has no certificate.
func (q *inquiry) explainOtherName(b *hostBuilder, owner *ingress) {
	main := b.peek(b.ruleHost)
	main.findCertificate()
	q.Add(compile.OfCertificate, main.record.Diagnostics[owner.Key]...)
	q.Say(compile.OfCertificate, &owner.Metadata, "spec.tls", "has no certificate that covers %s, which is another name of %s; issue that of %[2]s for both names.", q.Handshake.Host, b.ruleHost)
}
