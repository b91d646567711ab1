package policy

import (
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// ForDefaultBackend adapts a policy to the controller's default backend, which speaks plain HTTP, and returns its profile.
func ForDefaultBackend(engine Engine, owner *store.Annotated, p *model.Policy, profile *model.Profile) *model.Profile {
	p.Upstream.Scheme, p.BackendTLS, p.FastCGI, p.Balancing, p.Fallback = "", nil, nil, nil, ""
	if p.Errors != nil {
		p.Errors = new(*p.Errors)
		p.Errors.Backend = ""
	}
	if _, exists := engine.Options().DefaultBackend(); !exists || profile.Protocol == model.HTTP {
		return profile
	}
	plain := *BareProfile
	plain.WAF, p.Raw, p.Upstream.Bounded, p.Upstream.Streamed = profile.WAF, false, false, false
	if named, err := engine.Profile(plain, owner); err == nil {
		return named
	}
	p.Closed = 503
	return BareProfile
}
