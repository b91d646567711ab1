package policy

import (
	"cmp"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Who may pass. lua/genkan/filters/access.lua puts the checks together.
var (
	allowlist = annotation.Ranges("allowlist-source-range", annotation.Medium, "Allow only clients with these addresses.").Protects().Alias("whitelist-source-range").Inherits()
	denylist  = annotation.Ranges("denylist-source-range", annotation.Medium, "Deny clients with these addresses.").Protects().Inherits()
	satisfy   = annotation.Enum("satisfy", annotation.Low, []string{"all", "any"}, "Whether a client must pass all of the allowlist, basic authentication, a token or sign-in, and external authentication, or any one of these.")
)

func init() { register(normal, readAccess) }

func readAccess(in *Reader) {
	own := in.out.Snippets.Location()
	var rules []model.AddressRule
	if ranges := readRanges(in, denylist, in.defaults.denylist); ranges.Content != nil {
		rules = append(rules, model.AddressRule{Ranges: ranges})
	}
	if ranges := readRanges(in, allowlist, in.defaults.allowlist); ranges.Content != nil {
		rules = append(rules, model.AddressRule{Allow: true, Ranges: ranges}, model.AddressRule{Ranges: everyone})
	}
	in.out.Satisfy = cmp.Or(satisfy.Get(in.Reader), own.Satisfy)
	access := model.Access{Any: in.out.Satisfy == "any", Rules: append(rules, own.Rules...), Basic: readBasicAuth(in), External: readExternalAuth(in)}
	readIdentity(in, &access)
	in.policy.Access = AccessOrNil(access)
}

var everyone = model.Share(model.Everyone)

// readRanges returns an annotation's list, or else the ConfigMap's, which all Ingresses share.
func readRanges(in *Reader, list *annotation.Annotation[value.Ranges], otherwise model.Ranges) model.Ranges {
	if ranges, set := list.Lookup(in.Reader); set {
		return model.Share([]string(ranges))
	}
	return otherwise
}

// AccessOrNil returns nil if there is nothing to check, so that the route does without the filter.
func AccessOrNil(access model.Access) *model.Access {
	if access.Rules == nil && access.Basic == nil && access.External == nil && access.Identity.Content == nil && access.ClaimHeaders == nil {
		return nil
	}
	return &access
}

// WithoutAuth returns the checks of a path under the ConfigMap's no-auth-locations.
func WithoutAuth(access *model.Access) *model.Access {
	return AccessOrNil(model.Access{Rules: access.Rules, ClaimHeaders: access.ClaimHeaders})
}
