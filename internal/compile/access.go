package compile

import (
	"cmp"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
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
	if ranges := readRanges(in, denylist, in.view.shared.denylist); ranges.Content != nil {
		rules = append(rules, model.AddressRule{Ranges: ranges})
	}
	if ranges := readRanges(in, allowlist, in.view.shared.allowlist); ranges.Content != nil {
		rules = append(rules, model.AddressRule{Allow: true, Ranges: ranges}, model.AddressRule{Ranges: everyone})
	}
	in.out.satisfy = cmp.Or(satisfy.Get(in.Reader), own.Satisfy)
	in.policy.Access = accessOrNil(model.Access{
		Any: in.out.satisfy == "any", Rules: append(rules, own.Rules...), Basic: readBasicAuth(in), External: readExternalAuth(in),
	})
}

var everyone = model.Share(model.Everyone)

// readRanges returns an annotation's list, or else the ConfigMap's, which all Ingresses share.
func readRanges(in *reader, list *annotation.Annotation[value.Ranges], otherwise model.Ranges) model.Ranges {
	if ranges, set := list.Lookup(in.Reader); set {
		return model.Share([]string(ranges))
	}
	return otherwise
}

func accessOrNil(access model.Access) *model.Access {
	if access.Rules == nil && access.Basic == nil && access.External == nil {
		return nil
	}
	return &access
}
