package compile

import (
	"cmp"

	"github.com/genkan-ingress/genkan/internal/annotation"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Who may pass. lua/genkan/filters/access.lua puts the checks together.
var (
	allowlist = annotation.Ranges("allowlist-source-range", annotation.Medium, "Admit only these addresses.").Protects().Alias("whitelist-source-range").Inherits()
	denylist  = annotation.Ranges("denylist-source-range", annotation.Medium, "Refuse these addresses.").Protects().Inherits()
	satisfy   = annotation.Enum("satisfy", annotation.Low, []string{"all", "any"}, "Whether a client must pass all of the allowlist, basic and external authentication, or any one.")
)

func readAccess(in *reader) {
	own := in.out.snippets.locationBlock()
	var rules []model.AddressRule
	if ranges := denylist.Get(in.Reader); ranges != nil {
		rules = append(rules, model.AddressRule{Ranges: ranges})
	}
	if ranges := allowlist.Get(in.Reader); ranges != nil {
		rules = append(rules, model.AddressRule{Allow: true, Ranges: ranges}, model.AddressRule{Ranges: model.Everyone})
	}
	in.out.satisfy = cmp.Or(satisfy.Get(in.Reader), own.Satisfy)
	in.policy.Access = accessOrNil(model.Access{
		Any: in.out.satisfy == "any", Rules: append(rules, own.Rules...), Basic: readBasicAuth(in), External: readExternalAuth(in),
	})
}

func accessOrNil(access model.Access) *model.Access {
	if access.Rules == nil && access.Basic == nil && access.External == nil {
		return nil
	}
	return &access
}
