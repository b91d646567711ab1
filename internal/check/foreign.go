package check

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

// foreignPrefix matches the annotations of other controllers, and those of ingress-nginx before 2018.
var foreignPrefix = regexp.MustCompile(`^(?:(?:[\w-]+\.)?ingress\.(?:kubernetes|k8s)\.io|traefik\.(?:containo\.us|io)|haproxy\.(?:org|com|router\.openshift\.io)|` +
	`haproxy-ingress\.github\.io|nginx\.(?:org|com)|appprotect(?:dos)?\.f5\.com|(?:configuration\.|plugins\.)?konghq\.com|k8s\.apisix\.apache\.org|` +
	`projectcontour\.io|higress\.io|zalando\.org|networking\.gke\.io|ingress\.(?:pomerium\.io|citrix\.com|appscode\.com|cilium\.io|bluemix\.net))/`)

// foreignGuards tells a guard by its name, with the annotations that do its job here. The first match counts.
var foreignGuards = []struct {
	name    *regexp.Regexp
	instead []string
}{
	{regexp.MustCompile(`auth-tls-secret|client-ca|mutual-auth|tls_client_secret|tls\.options`), []string{"auth-tls-secret"}},
	{regexp.MustCompile(`jwt-key`), []string{policy.JWTIssuer.Name, "auth-url"}},
	{regexp.MustCompile(`auth-idp`), []string{policy.OIDCIssuer.Name, "auth-url"}},
	{regexp.MustCompile(`auth-url|oauth$|forward-auth`), []string{"auth-url"}},
	{regexp.MustCompile(`auth-type|auth-secret$|basic-auth-secret`), []string{"auth-type", "auth-url"}},
	{regexp.MustCompile(`(?:black|deny|block)-?list`), []string{"denylist-source-range"}},
	{regexp.MustCompile(`(?:white|allow)-?list|inbound-cidrs|security-groups?$|prefix-lists`), []string{"allowlist-source-range", "whitelist-source-range"}},
	{regexp.MustCompile(`rate-?limit(?:-requests|-connections)?$|limit-(?:rp[sm]|connections|req-rate)$`), []string{"limit-rps", "limit-rpm", "limit-connections"}},
	{regexp.MustCompile(`waf|app-protect-(?:dos-)?(?:enable|resource)|enable-modsecurity`), []string{"enable-modsecurity"}},
	{regexp.MustCompile(`middlewares$|plugins$|plugin-config-name|skipper-filter|/policy$|/policies$|snippets?$|config-backend`), nil},
}

// findForeignGuards warns of protections that are written for another controller, so that nobody takes the Ingress to have them.
func (s *subject) findForeignGuards() {
	for _, key := range slices.Sorted(maps.Keys(s.Annotations)) {
		text := strings.ToLower(strings.TrimSpace(s.Annotations[key]))
		if strings.HasPrefix(key, s.prefix) || strings.HasPrefix(key, annotation.OwnPrefix) || s.has(key, diagnostic.NoEffect) ||
			!foreignPrefix.MatchString(key) || slices.Contains([]string{"", "false", "none"}, text) {
			continue
		}
		for _, guard := range foreignGuards {
			if !guard.name.MatchString(key) {
				continue
			}
			advice := "if it is meant to protect the Ingress, do that with this controller's annotations"
			if guard.instead != nil {
				advice = "to protect the Ingress, set " + annotation.Key(s.prefix, guard.instead[0])
			}
			if !slices.ContainsFunc(guard.instead, s.uses) {
				s.findings = append(s.findings, s.finding(key, diagnostic.Warning, diagnostic.NoEffect, "is for another controller, and does nothing here or in ingress-nginx; %s.", advice))
			}
			break
		}
	}
}
