package gateway

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// clientDepth is the most intermediate certificates in a client's chain. Gateway API has no field for it.
const clientDepth = 5

// The keys of an HTTPS listener's tls.options, which make it behave as the HTTPS port does for Ingresses.
const (
	// DefaultCertificateOption lets the controller's default certificate stand in.
	DefaultCertificateOption = annotation.OwnPrefix + "default-certificate"
	// AnySNIOption serves a request whichever listener the SNI of its connection chose.
	AnySNIOption = annotation.OwnPrefix + "any-sni"
)

func readTLSOptions(p *parent, l *listener, options map[gatewayv1.AnnotationKey]gatewayv1.AnnotationValue) {
	field, switches := l.field+".tls.options", map[gatewayv1.AnnotationKey]*bool{DefaultCertificateOption: &l.usesDefault, AnySNIOption: &l.anySNI}
	for _, key := range slices.Sorted(maps.Keys(options)) {
		switch on, err := value.ParseBool(string(options[key])); {
		case switches[key] == nil:
			p.warn(field, diagnostic.NoEffect, "%s has no effect; TLS versions and ciphers come from Genkan's ConfigMap.", value.Quote(string(key)))
		case err != nil:
			p.warn(field, diagnostic.BadValue, "%s: %s. It is ignored.", key, value.Explain(string(options[key]), err))
		case !l.isHTTP():
			p.warn(field, diagnostic.NoEffect, "%s applies to HTTPS listeners only; remove it.", key)
		default:
			*switches[key] = on
		}
	}
}

func (v *view) readTLS(p *parent, l *listener, spec gatewayv1.ListenerTLSConfig) {
	readTLSOptions(p, l, spec.Options)
	l.terminate = l.isHTTP() || ptr.Deref(spec.Mode, gatewayv1.TLSModeTerminate) == gatewayv1.TLSModeTerminate
	if !l.terminate {
		return
	}
	v.readCertificates(p, l, spec.CertificateRefs)
	checks, found := p.gateway.validation[l.port]
	if !found {
		checks = p.gateway.validation[0]
	}
	switch {
	case checks == clientCheck{}:
	case !l.isHTTP():
		p.warn(l.field, diagnostic.NoEffect, "asks for no client certificate: the Gateway's spec.tls.frontend applies to HTTPS listeners only.")
	case checks.clientAuth == nil:
		l.unresolved, l.closed, l.lacksCA = checks.unresolved, true, true
		l.refused = cmp.Or(l.refused, newProblem(gatewayv1.ListenerReasonNoValidCACertificate, l.field,
			"has no CA to check clients with; fix the Gateway's spec.tls.frontend. The listener is closed."))
	default:
		l.clientAuth, l.unresolved = checks.clientAuth, cmp.Or(l.unresolved, checks.unresolved)
	}
}

func (v *view) readCertificates(p *parent, l *listener, refs []gatewayv1.SecretObjectReference) {
	if len(refs) > 1 || l.usesDefault {
		l.byName = map[string]string{}
	}
	for i, ref := range refs {
		field := fmt.Sprintf("%s.tls.certificateRefs[%d]", l.field, i)
		certificate, failure := v.readCertificate(p.Key, field, ref)
		l.unresolved = cmp.Or(l.unresolved, failure)
		if certificate == nil {
			continue
		}
		p.certificateUses = append(p.certificateUses, v.UseCertificate(&p.Metadata, field, certificate))
		p.certificates, l.certificate = append(p.certificates, certificate), cmp.Or(l.certificate, certificate.Name)
		for _, name := range certificate.Hosts {
			if name = strings.ToLower(name); l.byName != nil && l.byName[name] == "" {
				l.byName[name] = certificate.Name
			}
		}
	}
	switch {
	case l.usesDefault:
		l.certificate = "" // for the names that none of its own has
		if l.unresolved != nil && len(l.byName) == 0 {
			l.unresolved.message.Message += " The default certificate is used."
		}
	case l.certificate == "":
		l.closed = true
		l.unresolved = cmp.Or(l.unresolved, newProblem(gatewayv1.ListenerReasonInvalidCertificateRef, l.field+".tls", "has no certificateRefs; name a TLS Secret."))
		l.unresolved.message.Message += " The listener is closed."
	}
}

// readCertificate may return both: the last good certificate of a Secret, and what is now wrong with it.
func (v *view) readCertificate(from store.Key, field string, ref gatewayv1.SecretObjectReference) (*model.Certificate, *problem) {
	const reason = gatewayv1.ListenerReasonInvalidCertificateRef
	name, p := resolveSecret(v, from, field, ref, reason)
	if p != nil {
		return nil, p
	}
	key := store.KeyOf(store.KindSecret, name)
	pair, _ := v.KeyPair(name)
	if pair == nil {
		return nil, missing(reason, field, key)
	}
	if pair.Err == nil {
		return pair.Certificate, nil
	}
	p = newProblem(reason, field, "%s %v; replace it.", key, pair.Err)
	if p.kind = diagnostic.Certificate; pair.Certificate != nil {
		p.message.Message += " Its last good certificate stays in this pod, but a new pod would have none."
	}
	return pair.Certificate, p
}

// certificateFor returns the certificates of a host of the listener.
func (s *serving) certificateFor(hostname string) (first string, byName map[string]string) {
	if isWildcard(hostname) {
		return s.certificate, s.byName
	}
	_, parent, _ := strings.Cut(hostname, ".")
	return cmp.Or(s.byName[hostname], s.byName["*."+parent], s.certificate), nil
}

// clientCheck is how the HTTPS listeners of a port check client certificates. Its zero value checks none.
type clientCheck struct {
	// clientAuth is nil if none of the references leads to a CA.
	clientAuth *model.ClientAuth
	unresolved *problem
	insecure   bool
}

func (v *view) readValidations(object *store.Gateway) map[int]clientCheck {
	if object.Spec.TLS == nil || object.Spec.TLS.Frontend == nil {
		return nil
	}
	frontend := object.Spec.TLS.Frontend
	all := map[int]clientCheck{0: v.readValidation(object.Key, "spec.tls.frontend.default.validation", frontend.Default.Validation)}
	for i, entry := range frontend.PerPort {
		all[int(entry.Port)] = v.readValidation(object.Key, fmt.Sprintf("spec.tls.frontend.perPort[%d].tls.validation", i), entry.TLS.Validation)
	}
	return all
}

func (v *view) readValidation(from store.Key, field string, spec *gatewayv1.FrontendTLSValidation) (checks clientCheck) {
	if spec == nil {
		return checks
	}
	checks.insecure = spec.Mode == gatewayv1.AllowInsecureFallback
	bundle := ""
	for i, ref := range spec.CACertificateRefs {
		ca, failure := v.readCA(from, fmt.Sprintf("%s.caCertificateRefs[%d]", field, i), ref)
		bundle, checks.unresolved = bundle+ca, cmp.Or(checks.unresolved, failure)
	}
	if bundle == "" {
		checks.unresolved = cmp.Or(checks.unresolved, newProblem(gatewayv1.ListenerReasonInvalidCACertificateRef, field, "has no caCertificateRefs; name a ConfigMap."))
		return checks
	}
	mode := "on"
	if checks.insecure {
		mode = "any"
	}
	checks.clientAuth = &model.ClientAuth{
		ID: model.Digest(bundle, mode, strconv.Itoa(clientDepth)), Authority: model.Share(model.Authority{CA: bundle}),
		Mode: mode, Depth: clientDepth, Abort: true,
		Forward: checks.insecure, // the backend must then judge the client itself
	}
	return checks
}

// readCA returns the certificates in the ca.crt of a ConfigMap or a Secret.
func (v *view) readCA(from store.Key, field string, ref gatewayv1.ObjectReference) (string, *problem) {
	kind, name := store.Kind(ref.Kind), value.Ref{Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(from.Namespace))), Name: string(ref.Name)}
	if ref.Group != "" || kind != store.KindConfigMap && kind != store.KindSecret {
		return "", newProblem(gatewayv1.ListenerReasonInvalidCACertificateKind, field, "the kind %q of the group %q holds no CA for Genkan; name a ConfigMap or a Secret.", kind, ref.Group)
	}
	key := store.KeyOf(kind, name)
	if p := v.checkGrant(from, field, key); p != nil {
		return "", p
	}
	data, _ := v.Data(kind, name)
	if data == nil {
		return "", missing(gatewayv1.ListenerReasonInvalidCACertificateRef, field, key)
	}
	if ca := compile.Authorities(data.Values["ca.crt"]); ca != "" {
		return ca, nil
	}
	return "", newProblem(gatewayv1.ListenerReasonInvalidCACertificateRef, field, "%s has no certificate as ca.crt; add the CA's.", key)
}
