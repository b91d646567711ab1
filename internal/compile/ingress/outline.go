package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Outline holds the decisions behind a host that its model does not show.
type Outline struct {
	// RuleHost is the host of the rules: the host's own name, unless it is an alias. It is empty for a www redirect.
	RuleHost string
	// Members have rules for the host, and are oldest first.
	Members []*store.Ingress
	// Winners holds, by annotation or field, the Ingress whose setting applies to the whole host.
	Winners map[string]*store.Ingress
	// Secrets are those in which the host's certificate was looked for.
	Secrets []value.Ref
	// Policies holds, by their numbers, the policies of paths. The others are of snippets' locations, or Genkan's own.
	Policies map[int]PolicyOutline
	// Affinity holds, by backend, the Ingress whose cookie settings apply.
	Affinity map[string]*store.Ingress
}

// PolicyOutline says how some paths get the annotations of their Ingress.
type PolicyOutline struct {
	// Rewrites says that rewrite-target applies, and NoAuth that no-auth-locations does.
	Rewrites, NoAuth bool
	// Unmatched is for the requests that match no path, and go to the controller's default backend.
	Unmatched bool
	// BackendTLS is the Ingress from which the paths inherit proxy-ssl settings, or nil.
	BackendTLS *store.Ingress
}

// NewWithOutlines is New for a front end that also writes each host's outline into the map.
func NewWithOutlines(outlines map[string]*Outline) compile.FrontEnd {
	f := New().(*frontEnd)
	f.outlines = outlines
	return f
}

// KeyPair notes the Secret in the outline.
func (v *view) KeyPair(ref value.Ref) (pair *compile.KeyPair, loading bool) {
	if v.outline != nil && ref.Name != "" && !slices.Contains(v.outline.Secrets, ref) {
		v.outline.Secrets = append(v.outline.Secrets, ref)
	}
	return v.View.KeyPair(ref)
}

func (v *view) beginOutline(name string) {
	if v.all.outlines != nil && v.candidate == nil {
		v.outline = &Outline{Winners: map[string]*store.Ingress{}, Policies: map[int]PolicyOutline{}, Affinity: map[string]*store.Ingress{}}
		v.all.outlines[name] = v.outline
	}
}

func (v *view) noteWinner(field string, winner *ingress) {
	if v.outline != nil {
		v.outline.Winners[field] = winner.Ingress
	}
}

func (b *hostBuilder) finishOutline() {
	o := b.outline
	if o == nil || b.host == nil || len(b.members) == 0 {
		return
	}
	o.RuleHost = b.ruleHost
	for _, ing := range b.members {
		o.Members = append(o.Members, ing.Ingress)
	}
	for v, number := range b.policies {
		paths, p := PolicyOutline{Rewrites: v.rewrites, NoAuth: v.noAuth, Unmatched: v.unmatched}, &v.ingress.Policy
		if owner := b.hostTLS(v.ingress); owner != nil && v.ingress.BackendTLS == nil && (policy.SpeaksTLS(p) || policy.CallsAuthOverTLS(p)) {
			paths.BackendTLS = owner.Ingress
		}
		o.Policies[number] = paths
	}
	for _, backend := range b.record.Backends {
		if _, owner := b.affinityOf(backend.Name); owner != nil {
			o.Affinity[backend.Name] = owner.Ingress
		}
	}
}
