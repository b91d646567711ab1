package nginx

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// HasWAF reports whether anything needs ModSecurity.
func (d *Data) HasWAF() bool { return len(d.wafs) > 0 }

// CommonWAF returns the ConfigMap's rule set, or nil.
func (d *Data) CommonWAF() *model.WAF {
	if !d.Config.EnableModSecurity {
		return nil
	}
	return waf.Rules(d.Config, waf.Local(), "", false)
}

// CoreRules returns the rules that load the Core Rule Set, if any rule set wants it.
func (d *Data) CoreRules() string {
	return when(slices.ContainsFunc(d.wafs, func(rules *model.WAF) bool { return rules.Core }), waf.CoreRules)
}

// WAFRules returns the location's own rules.
func (l Location) WAFRules() string {
	return l.WAF.Text + when(!l.WAF.Core && l.Root.CoreRules() != "", waf.SkipCore())
}
