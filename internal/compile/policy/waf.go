package policy

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// The web application firewall, which NGINX's ModSecurity module runs in the profile's location.
var (
	enableWAF       = annotation.Bool("enable-modsecurity", annotation.Low, "Pass requests through ModSecurity, which only logs until a snippet says SecRuleEngine On.").Protects().Inherits().Reloads(annotation.NewProfile)
	enableCoreRules = annotation.Bool("enable-owasp-core-rules", annotation.Low, "Add the OWASP Core Rule Set to ModSecurity.").Protects().Reloads(annotation.NewProfile)
	wafSnippet      = annotation.New("modsecurity-snippet", "snippet", annotation.Critical, func(text string) (string, error) { return text, nil },
		"ModSecurity directives for the Ingress. They always count as a raw snippet.").Protects().Reloads(annotation.IfRaw)
	wafTransactionID = annotation.Template("modsecurity-transaction-id", annotation.High, "The ID of a request in ModSecurity's logs. By default, the request ID.")
)

func init() { register(normal, readWAF) }

func readWAF(in *Reader) {
	if !enableWAF.Get(in.Reader) {
		return
	}
	own := wafSnippet.Get(in.Reader)
	if own != "" && !AllowsRaw(in.Config) {
		in.Close(wafSnippet.Name, diagnostic.Forbidden, "can only run raw; have the administrator set allow-snippet-annotations with annotations-risk-level: Critical.")
	}
	in.profile.WAF = waf.Rules(in.Config, in.engine.Options().Disk, own, enableCoreRules.Get(in.Reader))
	field := enableWAF.Name
	if own != "" {
		field = wafSnippet.Name
	}
	for _, problem := range waf.Problems(in.profile.WAF, in.engine.Options().Disk) {
		if !slices.Contains(in.defaults.wafProblems, problem) { // those are told once, of the ConfigMap
			in.Warn(field, diagnostic.Unsupported, "%s", problem)
		}
	}
	in.policy.Firewalled, in.policy.WAFName = true, wafTransactionID.Get(in.Reader)
}
