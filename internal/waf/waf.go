// Package waf puts ModSecurity's rule sets together.
//
// The OWASP Core Rule Set takes tens of megabytes each time that it is parsed. So
// nginx.conf loads it once, above every location, where all inherit the same copy after
// their own rules; a rule set that does not use it ends with rules that skip it.
package waf

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/settings"
)

//go:embed base.conf
var base string

// CoreRules loads the Core Rule Set from Debian's package modsecurity-crs. That is version 3,
// so the rules between its files give it the paranoia levels that were set under version 4's
// names, and have it judge HTTP/3, which it would refuse, as it does HTTP/2.
const CoreRules = `Include /etc/modsecurity/crs/crs-setup.conf
SecRule TX:blocking_paranoia_level "@ge 1" "id:2009011,phase:1,pass,nolog,setvar:tx.paranoia_level=%{tx.blocking_paranoia_level}"
SecRule TX:detection_paranoia_level "@ge 1" "id:2009012,phase:1,pass,nolog,setvar:tx.executing_paranoia_level=%{tx.detection_paranoia_level}"
SecRule &TX:allowed_http_versions "@eq 0" "id:2009013,phase:1,pass,nolog,setvar:'tx.allowed_http_versions=HTTP/1.0 HTTP/1.1 HTTP/2 HTTP/2.0 HTTP/3 HTTP/3.0'"
SecRule REQUEST_PROTOCOL "@beginsWith HTTP/3" "id:2009014,phase:1,pass,nolog,ctl:ruleRemoveById=920180"
Include /usr/share/modsecurity-crs/rules/*.conf
SecMarker GENKAN-AFTER-CORE-RULES
`

// Snippets name these files of ingress-nginx's image.
var (
	includeBase = regexp.MustCompile(`(?im)^[ \t]*Include[ \t]+"?/etc/nginx/modsecurity/modsecurity\.conf"?[ \t\r]*$`)
	includeCore = regexp.MustCompile(`(?im)^[ \t]*Include[ \t]+"?/etc/nginx/owasp-modsecurity-crs/(?:nginx-modsecurity\.conf|crs-setup\.conf|rules/\*\.conf)"?[ \t\r]*$`)
)

// formerIDs translates the IDs that Genkan once gave the base rules, so that exclusions which name them still work.
var formerIDs = strings.NewReplacer("ById 2009001", "ById 200000", "ById=2009001", "ById=200000", "ById 2009002", "ById 200001", "ById=2009002", "ById=200001",
	"ById 2009003", "ById 200002-200003", "ById=2009003", "ById=200002-200003")

// Rules returns the rule set of a route with this snippet of its own, which may be empty.
// As in ingress-nginx, a snippet at the level that switches the WAF on replaces the base settings.
func Rules(config *settings.Config, disk *Disk, own string, coreRules bool) *model.WAF {
	first, second := own, ""
	if config.EnableModSecurity {
		first, second = config.ModSecuritySnippet, own
	}
	text := formerIDs.Replace(unquote(first) + "\n" + unquote(second) + "\n")
	if first == "" || includeBase.MatchString(text) {
		text = disk.base() + includeBase.ReplaceAllString(text, "")
	}
	rules := &model.WAF{Core: coreRules || config.EnableCoreRules || includeCore.MatchString(text)}
	rules.Text = includeCore.ReplaceAllString(text, "")
	return rules
}

// SkipCore returns rules that end each phase before the Core Rule Set.
func SkipCore() string {
	var rules strings.Builder
	for phase := 1; phase <= 5; phase++ {
		fmt.Fprintf(&rules, "SecAction \"id:%d,phase:%d,pass,nolog,skipAfter:GENKAN-AFTER-CORE-RULES\"\n", 2009100+phase, phase)
	}
	return rules.String()
}

// unquote undoes the escapes that a snippet needed in ingress-nginx, which put it between single quotes.
func unquote(snippet string) string {
	if list, err := nginxconf.Parse("rules '" + snippet + "';"); err == nil && len(list) == 1 && len(list[0].Args) == 1 {
		return list[0].Args[0]
	}
	return snippet
}
