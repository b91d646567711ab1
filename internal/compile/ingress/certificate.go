package ingress

import (
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

func covers(certificate *model.Certificate, host string) bool {
	return certificate != nil && slices.ContainsFunc(certificate.Hosts, func(name string) bool {
		name = strings.TrimSuffix(strings.ToLower(name), ".")
		return name == host || name == wildcardOver(host)
	})
}

func (b *hostBuilder) addCertificate() {
	name := b.host.Name
	switch name {
	case model.DefaultHost:
		if ref := b.Options().DefaultSSLCertificate; ref.Name != "" {
			if pair, _ := b.KeyPair(ref); pair != nil {
				b.record.Certificate = pair.Certificate
			}
		}
	case b.ruleHost:
		b.host.TLS, b.record.Certificate = b.findCertificate()
	default:
		b.addAliasCertificate()
	}
	if !b.host.TLS && name != model.DefaultHost {
		inherited := b.fromWildcard()
		b.host.TLS, b.record.Certificate = inherited.tls, inherited.certificate
	}
	if b.record.Certificate != nil {
		b.host.Certificate = b.record.Certificate.Name
	}
}

// noteCertificateUses has every Ingress told of the certificate's dates whose clients get it, also if another has named it.
func (b *hostBuilder) noteCertificateUses() {
	certificate, users := b.record.Certificate, b.members
	if b.aliasOwner != nil {
		users = []*ingress{b.aliasOwner}
	}
	if b.host.Name == model.DefaultHost {
		certificate = nil
	}
	if b.host.Passthrough != "" || certificate == nil && b.Options().DefaultSSLCertificate.Name == "" {
		return
	}
	for _, ing := range users {
		if b.host.TLS || len(ing.Spec.TLS) > 0 {
			b.record.CertificateUses = append(b.record.CertificateUses, b.UseCertificate(&ing.Metadata, b.tlsField(ing), certificate))
		}
	}
}

// tlsField returns the field of an Ingress that has most to do with the host's certificate.
func (b *hostBuilder) tlsField(ing *ingress) string {
	entry := slices.IndexFunc(ing.Spec.TLS, func(entry networkingv1.IngressTLS) bool {
		return ing.Namespace+"/"+entry.SecretName == b.host.Certificate
	})
	if entry < 0 {
		entry = tlsEntryFor(ing, b.host.Name)
	}
	if entry < 0 {
		return "spec.rules"
	}
	return fmt.Sprintf("spec.tls[%d]", entry)
}

// addAliasCertificate gives an alias TLS if a certificate covers it, or may have before it broke:
// that of the tls entry that names the alias, or else that of its host.
func (b *hostBuilder) addAliasCertificate() {
	if entry := tlsEntryFor(b.aliasOwner, b.host.Name); entry >= 0 {
		b.record.Certificate = b.namedCertificate(b.aliasOwner, entry, b.host.Name)
	}
	own := b.peek(b.ruleHost)
	if _, certificate := own.findCertificate(); b.record.Certificate == nil && covers(certificate, b.host.Name) {
		b.record.Certificate = certificate
	}
	b.host.TLS = b.record.Certificate != nil || b.brokenCertificate || own.brokenCertificate
}

// tls reports whether the host expects its clients on HTTPS, by its own Ingresses or by a wildcard's.
func (b *hostBuilder) tls() bool {
	own, _ := b.findCertificate()
	return own || b.fromWildcard().tls
}

// findCertificate asks the oldest Ingress that has a tls section at all.
func (b *hostBuilder) findCertificate() (hasTLS bool, certificate *model.Certificate) {
	owner, _ := b.wide().First("spec.tls", func(ing *ingress) bool { return len(ing.Spec.TLS) > 0 }, func(older, ing *ingress) bool {
		ours, theirs := tlsEntryFor(ing, b.ruleHost), tlsEntryFor(older, b.ruleHost)
		return ours < 0 || theirs >= 0 && ing.Namespace == older.Namespace && ing.Spec.TLS[ours].SecretName == older.Spec.TLS[theirs].SecretName
	})
	if owner == nil {
		return false, nil
	}
	if i := tlsEntryFor(owner, b.ruleHost); i >= 0 {
		return true, b.namedCertificate(owner, i, b.ruleHost)
	}
	for _, entry := range owner.Spec.TLS {
		if pair, _ := b.KeyPair(value.Ref{Namespace: owner.Namespace, Name: entry.SecretName}); pair != nil && covers(pair.Certificate, b.ruleHost) {
			return true, pair.Certificate
		}
	}
	if b.Options().DefaultSSLCertificate.Name == "" {
		b.report(owner, "spec.tls", diagnostic.Warning, diagnostic.Certificate,
			"has no certificate for %s; add the host to an entry. The default certificate is used.", b.ruleHost)
	}
	return true, nil
}

func tlsEntryFor(ing *ingress, host string) int {
	return slices.IndexFunc(ing.Spec.TLS, func(entry networkingv1.IngressTLS) bool {
		return slices.ContainsFunc(entry.Hosts, func(name string) bool { return strings.EqualFold(name, host) })
	})
}

func (b *hostBuilder) namedCertificate(ing *ingress, entry int, host string) *model.Certificate {
	ref := value.Ref{Namespace: ing.Namespace, Name: ing.Spec.TLS[entry].SecretName}
	if ref.Name == "" {
		return nil
	}
	pair, loading := b.KeyPair(ref)
	warn := func(reason diagnostic.Reason, problem string) *diagnostic.Diagnostic {
		return b.report(ing, fmt.Sprintf("spec.tls[%d]", entry), diagnostic.Warning, reason, "Secret %s %s. The default certificate is used.", ref, problem)
	}
	switch {
	case loading:
	case pair == nil:
		warn(diagnostic.Missing, diagnostic.DoesNotExist).Absent = store.KeyOf(store.KindSecret, ref)
	case pair.Err != nil:
		b.brokenCertificate = true
		b.report(ing, fmt.Sprintf("spec.tls[%d]", entry), diagnostic.Warning, diagnostic.Certificate, "Secret %s %v; replace it. %s", ref, pair.Err, pair.Consequence("the default certificate"))
		if covers(pair.Certificate, host) {
			return pair.Certificate
		}
	case !covers(pair.Certificate, host):
		warn(diagnostic.Certificate, fmt.Sprintf("is for %s, not for %s; issue it for that name", value.Quote(strings.Join(pair.Certificate.Hosts, ", ")), host))
	default:
		return pair.Certificate
	}
	return nil
}
