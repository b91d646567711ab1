package gateway

import (
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// kindBackendPolicies is what a unit depends on if it asks for the BackendTLSPolicy of a Service.
const kindBackendPolicies store.Kind = "backend policies"

// reasonInvalidPolicy is a route's, as Gateway API has none for this.
const reasonInvalidPolicy = "InvalidBackendTLSPolicy"

// backendPolicies is what is remembered of BackendTLSPolicies.
type backendPolicies struct {
	byKey map[store.Key]*backendPolicy
	// byPort holds the policies of each target, oldest first, and byService those of all a Service's ports.
	byPort    map[servicePort][]*backendPolicy
	byService map[store.Key][]*backendPolicy
	// stale holds the policies whose results are to be worked out anew.
	stale map[store.Key]struct{}
}

func newBackendPolicies() backendPolicies {
	return backendPolicies{
		byKey: map[store.Key]*backendPolicy{}, byPort: map[servicePort][]*backendPolicy{},
		byService: map[store.Key][]*backendPolicy{}, stale: map[store.Key]struct{}{},
	}
}

func policiesByAge(a, b *backendPolicy) int { return byAge(&a.Annotated, &b.Annotated) }

func policiesOf(service store.Key) store.Key {
	service.Kind = kindBackendPolicies
	return service
}

func (f *FrontEnd) updateBackendPolicy(pass *compile.Pass, key store.Key) {
	v := f.view(pass, key)
	var current *backendPolicy
	if object := compile.Own[*store.BackendTLSPolicy](v.View); object != nil && v.Watches(key.Namespace) {
		current = v.parseBackendPolicy(object)
	}
	pass.Finish(v.View)
	f.tls.stale[key] = struct{}{}
	if old := compile.Replace(f.tls.byKey, key, current); old != nil {
		for _, target := range old.targets {
			f.tls.beforeChange(pass, target.servicePort, old)
			compile.ChangeList(f.tls.byPort, target.servicePort, compile.Removing(old))
			compile.ChangeList(f.tls.byService, target.service, compile.Removing(old))
		}
	}
	if current != nil {
		for _, target := range current.targets {
			f.tls.beforeChange(pass, target.servicePort, current)
			compile.ChangeList(f.tls.byPort, target.servicePort, compile.Adding(current, policiesByAge))
			compile.ChangeList(f.tls.byService, target.service, compile.Adding(current, policiesByAge))
		}
	}
}

// beforeChange marks what rests on the oldest policy of a target, if the one that comes or goes is that.
func (all *backendPolicies) beforeChange(pass *compile.Pass, target servicePort, p *backendPolicy) {
	rivals := all.byPort[target]
	if len(rivals) > 0 && policiesByAge(rivals[0], p) < 0 {
		return
	}
	pass.MarkReaders(policiesOf(target.service))
	for _, rival := range rivals {
		all.stale[rival.Key] = struct{}{}
	}
}

// backendTLS returns what the BackendTLSPolicy of a Service's port asks for, or nil if there is none.
// With a problem, the backend must get no request.
func (v *view) backendTLS(field string, service store.Key, port store.ServicePort) (*model.BackendTLS, *problem) {
	v.Depend(policiesOf(service))
	policies := v.all.tls.byPort[servicePort{service, port.Name}]
	if len(policies) == 0 {
		policies = v.all.tls.byPort[servicePort{service: service}]
	}
	if len(policies) == 0 || port.UDP {
		return nil, nil
	}
	oldest := policies[0]
	if oldest.loading {
		v.Wait()
	}
	if oldest.tls != nil {
		return oldest.tls, nil
	}
	p := newProblem(reasonInvalidPolicy, field, "%s has %s, which is invalid; its status says why.", service, oldest.Key)
	if oldest.invalid != nil {
		p.absent = oldest.invalid.absent
	}
	return nil, p
}

// backendCertificate is a Gateway's spec.tls.backend.clientCertificateRef. It is comparable, and its zero value is none.
type backendCertificate struct {
	keyPair *model.Shared[model.KeyPair]
	broken  bool
}

// clientKeyPair is a Secret with a client certificate, parsed.
type clientKeyPair struct {
	model.Shared[model.KeyPair]
	err error
}

func parseClientKeyPair(secret *store.Data) *clientKeyPair {
	pair := compile.ParseKeyPair(secret)
	if pair.Err != nil {
		return &clientKeyPair{err: pair.Err}
	}
	return &clientKeyPair{Shared: model.Share(model.KeyPair{Chain: pair.Certificate.Chain, Key: pair.Certificate.Key})}
}

// readBackendCertificate returns, with a problem, a certificate that closes the backends which would need it.
func (v *view) readBackendCertificate(g *store.Gateway) (backendCertificate, *problem) {
	if g.Spec.TLS == nil || g.Spec.TLS.Backend == nil || g.Spec.TLS.Backend.ClientCertificateRef == nil {
		return backendCertificate{}, nil
	}
	keyPair, p := v.readClientKeyPair(g.Key, *g.Spec.TLS.Backend.ClientCertificateRef)
	if p != nil {
		p.message.Message += " No request is sent to a Service with a BackendTLSPolicy."
	}
	return backendCertificate{keyPair, p != nil}, p
}

func (v *view) readClientKeyPair(from store.Key, ref gatewayv1.SecretObjectReference) (*model.Shared[model.KeyPair], *problem) {
	const field, reason = "spec.tls.backend.clientCertificateRef", gatewayv1.GatewayReasonInvalidClientCertificateRef
	name, p := resolveSecret(v, from, field, ref, reason)
	if p != nil {
		return nil, p
	}
	key := store.KeyOf(store.KindSecret, name)
	secret, _ := v.Data(store.KindSecret, name)
	if secret == nil {
		return nil, missing(reason, field, key)
	}
	pair := compile.Cached(v.Cache(secret), secret, parseClientKeyPair)
	if pair.err != nil {
		return nil, newProblem(reason, field, "%s %v; replace it.", key, pair.err)
	}
	return &pair.Shared, nil
}

// presentedBy returns a policy as it is under a Gateway with this certificate. It does not change its argument.
func (c backendCertificate) presentedBy(p *model.Policy) *model.Policy {
	if c == (backendCertificate{}) || !p.BackendTLS.Verifies() {
		return p
	}
	presented := *p
	if c.broken {
		presented.NoBackend = 500
	} else {
		presented.BackendTLS = c.addTo(*p.BackendTLS)
	}
	return &presented
}

func (c backendCertificate) addTo(tls model.BackendTLS) *model.BackendTLS {
	tls.ID, tls.KeyPair = model.Digest(tls.ID, c.keyPair.Content.Chain), *c.keyPair
	return &tls
}
