package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// maxCASize bounds the CAs of one policy, in bytes. The bundle of a Linux distribution takes less than half.
const maxCASize = 512 << 10

// backendPolicy is a BackendTLSPolicy, compiled.
type backendPolicy struct {
	*store.BackendTLSPolicy
	// targets holds the references to Services, also those that lead nowhere.
	targets []policyTarget
	// tls is nil if the policy is invalid, or loading.
	tls                 *model.BackendTLS
	invalid, unresolved *problem
	loading             bool
	// unattached is about the targets, and holds whichever controller serves them. diagnostics holds the rest.
	unattached, diagnostics []diagnostic.Diagnostic
}

// servicePort is a Service's port by its name, or with no name all of its ports.
type servicePort struct {
	service store.Key
	name    string
}

type policyTarget struct {
	servicePort
	field    string
	notFound *problem
}

func (v *view) parseBackendPolicy(object *store.BackendTLSPolicy) *backendPolicy {
	p := &backendPolicy{BackendTLSPolicy: object}
	v.readPolicyTargets(p)
	verify := model.Verification{Policy: object.Path()}
	unread := unreadGuard(&object.Versioned, gatewayv1.PolicyReasonInvalid, " No request is sent to the policy's Services.")
	p.invalid = cmp.Or(unread, v.readTrust(p, &verify), readNames(object.Spec.Validation, &verify))
	p.diagnostics = slices.Concat(p.diagnostics, aboutAll(&object.Metadata, p.invalid), aboutUnread(&object.Versioned))
	if len(object.Spec.Options) > 0 {
		p.diagnostics = append(p.diagnostics, diagnostic.New(&object.Metadata, "spec.options", diagnostic.Warning, diagnostic.NoEffect, "has no effect, as Genkan has no options; remove it."))
	}
	if p.loading = v.Waiting(); p.invalid == nil && !p.loading {
		p.tls = &model.BackendTLS{ID: model.Digest(fmt.Sprintf("%#v", verify)), Verify: model.Share(verify)}
	}
	return p
}

func (v *view) readPolicyTargets(p *backendPolicy) {
	for i, ref := range p.Spec.TargetRefs {
		field := fmt.Sprintf("spec.targetRefs[%d]", i)
		if ref.Group != "" || ref.Kind != "Service" {
			p.diagnostics = append(p.diagnostics, diagnostic.New(&p.Metadata, field, diagnostic.Warning, diagnostic.Unsupported,
				"the kind %q of the group %q is no backend for Genkan; name a Service.", ref.Kind, ref.Group))
			continue
		}
		key := store.KeyOf(store.KindService, value.Ref{Namespace: p.Namespace, Name: string(ref.Name)})
		target := policyTarget{servicePort: servicePort{key, string(ptr.Deref(ref.SectionName, ""))}, field: field}
		switch service := compile.Read[*store.Service](v.View, key); {
		case service == nil:
			target.notFound = missing(gatewayv1.PolicyReasonTargetNotFound, field, key)
		case !slices.ContainsFunc(service.Ports, target.covers) && (target.name != "" || service.ExternalName == ""):
			target.notFound = newProblem(gatewayv1.PolicyReasonTargetNotFound, field,
				"matches no TCP port of %s, so the policy secures nothing there; write the name of one as sectionName.", key)
		}
		p.targets, p.unattached = append(p.targets, target), append(p.unattached, aboutAll(&p.Metadata, target.notFound)...)
	}
}

func (t servicePort) covers(port store.ServicePort) bool {
	return !port.UDP && (t.name == "" || t.name == port.Name)
}

// readTrust fills in the CAs. Of several, those that can be read are enough.
func (v *view) readTrust(p *backendPolicy, verify *model.Verification) *problem {
	const field, closed = "spec.validation", "No request is sent to the policy's Services."
	refs, wellKnown := p.Spec.Validation.CACertificateRefs, ptr.Deref(p.Spec.Validation.WellKnownCACertificates, "")
	if wellKnown != "" {
		if verify.SystemCA = wellKnown == gatewayv1.WellKnownCACertificatesSystem && len(refs) == 0; verify.SystemCA {
			return nil
		}
		return newProblem(gatewayv1.PolicyReasonInvalid, field+".wellKnownCACertificates", "must be System, with no caCertificateRefs beside it. %s", closed)
	}
	for i, ref := range refs {
		ca, failure := v.readCA(p.Key, fmt.Sprintf("%s.caCertificateRefs[%d]", field, i), gatewayv1.ObjectReference{Group: ref.Group, Kind: ref.Kind, Name: ref.Name})
		if failure != nil && failure.reason == string(gatewayv1.ListenerReasonInvalidCACertificateKind) {
			failure.reason = string(gatewayv1.BackendTLSPolicyReasonInvalidKind)
		}
		verify.CA += ca
		p.unresolved, p.diagnostics = cmp.Or(p.unresolved, failure), append(p.diagnostics, aboutAll(&p.Metadata, failure)...)
	}
	switch {
	case verify.CA == "":
		none := newProblem(gatewayv1.BackendTLSPolicyReasonNoValidCACertificate, field, "names no CA that can be read; name a ConfigMap with a ca.crt. %s", closed)
		if p.unresolved != nil {
			none.absent = p.unresolved.absent
		}
		return none
	case len(verify.CA) > maxCASize:
		return newProblem(gatewayv1.PolicyReasonInvalid, field+".caCertificateRefs", "holds more than %d KiB of certificates; name fewer. %s", maxCASize>>10, closed)
	}
	return nil
}

func readNames(spec gatewayv1.BackendTLSPolicyValidation, verify *model.Verification) *problem {
	if verify.Hostname = string(spec.Hostname); verify.Hostname == "" {
		return newProblem(gatewayv1.PolicyReasonInvalid, "spec.validation.hostname", "is empty; write the name in the backend's certificate.")
	}
	for i, name := range spec.SubjectAltNames {
		switch {
		case name.Type == gatewayv1.HostnameSubjectAltNameType && name.Hostname != "":
			verify.DNSNames = append(verify.DNSNames, string(name.Hostname))
		case name.Type == gatewayv1.URISubjectAltNameType && name.URI != "":
			verify.URIs = append(verify.URIs, string(name.URI))
		default:
			return newProblem(gatewayv1.PolicyReasonInvalid, fmt.Sprintf("spec.validation.subjectAltNames[%d]", i),
				"needs the type Hostname with a hostname, or URI with a uri.")
		}
	}
	return nil
}
