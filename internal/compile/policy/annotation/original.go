package annotation

import (
	"regexp"
	"strings"
	"sync"
)

// fate is what ingress-nginx v1.15.1 makes of a value.
type fate int

const (
	honoured fate = iota
	// ignored leaves the default in force. A garbled value is accepted, and then lost.
	ignored
	garbled
	dropsIngress
	closesPaths
	closesHost
	skipsAuth
)

// outcome is the fate of the values that match a pattern as they are written, with their spaces and line breaks.
type outcome struct {
	pattern string
	fate    fate
}

// rule says how ingress-nginx reads some annotations.
type rule struct {
	names string
	// The first of outcomes that matches counts, and with none, otherwise.
	outcomes  []outcome
	otherwise fate
	// byValidator says that nothing but the validator stands behind otherwise.
	byValidator bool
	// needs names an annotation without which ingress-nginx does not look at these.
	needs string
}

// The characters that ingress-nginx lets through, as parts of a class, and its kinds of value.
const (
	pathChars  = `\w.~/:\-`
	urlChars   = pathChars + `,?&=`
	regexChars = pathChars + `^$\[\](){}*+?|&=\\`

	aSwitch    = `[tTfF01]|[tT]rue|TRUE|[fF]alse|FALSE`
	aNumber    = `[+-]?\d+`
	aName      = `[ ` + pathChars + `]*`
	aFullName  = ` *[\w.-]+/[\w.-]+ *`
	aHost      = `\s*[` + regexChars + `]*\s*`
	aKey       = `[\w${} -]*`
	anySize    = `(?i)[\d ]+[bkmg]? *`
	addresses  = `\s*[\w.:/]+\s*(?:,\s*[\w.:/]+\s*)*`
	anOrigin   = ` *(?:[a-z]+://)?(?:\*\.)?[A-Za-z0-9.-]*(?::\d+)? *`
	aCacheTime = `[\w ]*\d(?:ms|[smhdwMy])\b[\w ]*`
)

func takes(pattern string, more ...outcome) []outcome {
	return append([]outcome{{pattern, honoured}}, more...)
}

func parsed(pattern string, otherwise fate, names string, more ...outcome) rule {
	return rule{names: names, outcomes: takes(pattern, more...), otherwise: otherwise}
}

func validated(pattern string, otherwise fate, names string, more ...outcome) rule {
	return rule{names: names, outcomes: takes(pattern, more...), otherwise: otherwise, byValidator: true}
}

func beside(needs string, r rule) rule {
	r.needs = needs
	return r
}

// rules covers every annotation that both controllers apply.
var rules = []rule{
	parsed(`(?s).*`, honoured, `configuration-snippet server-snippet auth-snippet stream-snippet modsecurity-snippet`),
	parsed(aSwitch, ignored, `canary disable-proxy-intercept-errors enable-access-log enable-cors cors-allow-credentials enable-global-auth
		enable-modsecurity enable-opentelemetry enable-owasp-core-rules enable-rewrite-log force-ssl-redirect opentelemetry-trust-incoming-span
		preserve-trailing-slash service-upstream session-cookie-change-on-failure session-cookie-conditional-samesite-none session-cookie-secure
		ssl-prefer-server-ciphers ssl-redirect use-port-in-redirects use-regex`),
	parsed(aSwitch, dropsIngress, `from-to-www-redirect relative-redirects ssl-passthrough upstream-hash-by-subset`),
	parsed(aNumber, ignored, `cors-max-age limit-burst-multiplier limit-rate limit-rate-after proxy-buffers-number proxy-connect-timeout
		proxy-next-upstream-timeout proxy-next-upstream-tries proxy-read-timeout proxy-send-timeout session-cookie-expires session-cookie-max-age`),
	parsed(`\+?\d+`, ignored, `auth-keepalive auth-keepalive-requests auth-keepalive-timeout auth-tls-verify-depth canary-weight canary-weight-total`),
	parsed(aNumber, dropsIngress, `limit-connections limit-rpm limit-rps`),

	// Routes and redirects.
	validated(`[$`+pathChars+`]*`, ignored, `rewrite-target`),
	validated(`/[$`+pathChars+`]*`, ignored, `app-root`),
	validated(`[$ `+pathChars+`]*`, dropsIngress, `x-forwarded-prefix`),
	validated(`[`+urlChars+`]*`, dropsIngress, `permanent-redirect`),
	validated(`(?i:https?):[`+urlChars+`]*`, dropsIngress, `temporal-redirect`, outcome{`[` + urlChars + `]*`, ignored}),
	parsed(`30[0-8]`, dropsIngress, `permanent-redirect-code`, outcome{aNumber, ignored}),
	beside("temporal-redirect", parsed(`30[0-7]`, dropsIngress, `temporal-redirect-code`, outcome{aNumber, ignored})),
	validated(aHost+`(?:,`+aHost+`)*`, dropsIngress, `server-alias`),
	parsed(` *(?:[45]\d\d *(?:, *[45]\d\d *)*,? *)`, dropsIngress, `custom-http-errors`, outcome{`(?:[45]\d\d[, ]*)+`, garbled}),
	validated(`[a-z](?:[a-z0-9-]{0,61}[a-z0-9])?`, dropsIngress, `default-backend`),
	validated(aName, ignored, `canary-by-cookie canary-by-header canary-by-header-value session-cookie-domain session-cookie-name`),
	validated(`[`+regexChars+`]*`, ignored, `canary-by-header-pattern`),

	// Backends.
	validated(`\s*(?i:https?|grpcs?|auto_http|fcgi)\s*`, ignored, `backend-protocol`),
	validated(`\s*1\.[01]\s*`, ignored, `proxy-http-version`),
	validated(`\s*(?:on|off)\s*`, ignored, `proxy-buffering proxy-request-buffering`),
	parsed(` *\d+[kKmMgG]? *`, ignored, `proxy-body-size proxy-max-temp-file-size`, outcome{anySize, garbled}),
	parsed(` *\d+[kKmM]? *`, ignored, `proxy-buffer-size proxy-busy-buffers-size`, outcome{anySize, garbled}),
	parsed(` *\d+[kKmM]? *`, dropsIngress, `client-body-buffer-size`, outcome{anySize, garbled}),
	validated(`(?:(?:error|timeout|invalid_header|non_idempotent|off|http_(?:50[0234]|40[34]|429))[ \t]?)+`, ignored, `proxy-next-upstream`),
	validated(`[ `+urlChars+`]*`, ignored, `proxy-cookie-path proxy-redirect-from proxy-redirect-to session-cookie-path`),
	validated(`off|[`+pathChars+`]+[ \t]+[`+pathChars+`]+`, ignored, `proxy-cookie-domain`),
	validated(aHost, dropsIngress, `upstream-vhost`),
	validated(` *(?:close|keep-alive) *`, dropsIngress, `connection-proxy-header`),
	parsed(aFullName, ignored, `custom-headers`, outcome{aName, closesPaths}),
	validated(`[\w. -]+`, dropsIngress, `fastcgi-index`),
	validated(aName, dropsIngress, `fastcgi-params-configmap`),
	validated(aHost, ignored, `mirror-host mirror-target`),
	parsed(` *(?:on|off) *`, ignored, `mirror-request-body`),

	// Balancing.
	parsed(`\s*(?:round_robin|ewma)\s*`, dropsIngress, `load-balance`, outcome{`\s*(?:chash|chashsubset|sticky_balanced|sticky_persistent)\s*`, garbled}),
	validated(aKey, dropsIngress, `upstream-hash-by`),
	parsed(`[1-9]\d*`, dropsIngress, `upstream-hash-by-subset-size`, outcome{aNumber, ignored}),
	parsed(`\s*cookie\s*`, ignored, `affinity`),
	parsed(`\s*(?:balanced|persistent)\s*`, ignored, `affinity-mode`),
	parsed(`\s*(?:sticky|legacy)\s*`, ignored, `affinity-canary-behavior`),
	parsed(` *(?:None|Lax|Strict) *`, ignored, `session-cookie-samesite`),

	// CORS. A star among the origins is refused, but the default is a star too.
	parsed(anOrigin+`(?:,`+anOrigin+`)*|(?s:.*,)?\s*\*\s*(?s:,.*)?`, ignored, `cors-allow-origin`, outcome{anOrigin + `(?:[, ]` + anOrigin + `)*`, garbled}),
	parsed(` *(?:[A-Za-z]+,? ?)+ *`, ignored, `cors-allow-methods`),
	parsed(`[\w, -]*`, ignored, `cors-allow-headers`),
	parsed(` *(?:(?:[\w-]+|\*),? ?)+ *`, ignored, `cors-expose-headers`),

	// Access.
	{names: `global-rate-limit`, otherwise: ignored},
	parsed(addresses, closesPaths, `allowlist-source-range denylist-source-range`),
	parsed(addresses, dropsIngress, `limit-allowlist`),
	parsed(`\s*(?:any|all)\s*`, ignored, `satisfy`),
	parsed(` *(?:basic|digest) *`, dropsIngress, `auth-type`),
	beside("auth-type", validated(aName, closesPaths, `auth-secret`)),
	beside("auth-type", parsed(` *auth-(?:file|map) *`, dropsIngress, `auth-secret-type`)),
	beside("auth-type", validated(aName, dropsIngress, `auth-realm`)),
	validated(` *[A-Za-z]+://[$ `+urlChars+`]*`, dropsIngress, `auth-url`, outcome{`[$ ` + urlChars + `]*`, closesPaths}),
	beside("auth-url", validated(` *(?:GET|HEAD|POST|PUT|PATCH|DELETE|CONNECT|OPTIONS|TRACE) *`, closesPaths, `auth-method`)),
	beside("auth-url", validated(`[$ `+urlChars+`]*`, ignored, `auth-signin`)),
	beside("auth-url", validated(`[ `+urlChars+`]*`, ignored, `auth-signin-redirect-param`)),
	beside("auth-url", validated(aKey, ignored, `auth-cache-key`)),
	beside("auth-url", parsed(aCacheTime+`(?:,`+aCacheTime+`)*,? *`, skipsAuth, `auth-cache-duration`, outcome{`[, ` + pathChars + `]*`, closesPaths})),
	beside("auth-url", parsed(` *[\w-]* *(?:, *[\w-]* *)*`, closesPaths, `auth-response-headers`)),
	beside("auth-url", parsed(aFullName, ignored, `auth-proxy-set-headers`, outcome{aName, closesPaths})),
	beside("auth-url", validated(`[ `+urlChars+`]*`, skipsAuth, `auth-request-redirect`)),
	beside("auth-url", parsed(aSwitch, skipsAuth, `auth-always-set-cookie`)),

	// TLS.
	validated(`(?:[\w!:+ -]|@STRENGTH|@SECLEVEL=[0-5])*`, dropsIngress, `ssl-ciphers`),
	validated(aFullName, dropsIngress, `auth-tls-secret`, outcome{aName, closesHost}),
	beside("auth-tls-secret", parsed(` *(?:on|off|optional|optional_no_ca) *`, ignored, `auth-tls-verify-client`)),
	beside("auth-tls-secret", validated(` *(?:@[\w-]+|(?:(?:https?://)?[A-Za-z0-9.-]+(?::\d+)?)?(?:/[\w.-]+)*/?) *`, dropsIngress, `auth-tls-error-page`)),
	beside("auth-tls-secret", parsed(aSwitch, dropsIngress, `auth-tls-pass-certificate-to-upstream`)),
	{
		names: `auth-tls-match-cn`, needs: "auth-tls-secret", otherwise: dropsIngress, byValidator: true,
		outcomes: []outcome{{`(?s).*(?:\(\?<?[=!]|\\[1-9]).*`, dropsIngress}, {`(?s)CN=.*`, honoured}}, // it reads the pattern as RE2
	},
	validated(aFullName, dropsIngress, `proxy-ssl-secret`, outcome{aName, closesPaths}),
	beside("proxy-ssl-secret", parsed(` *(?:on|off) *`, ignored, `proxy-ssl-server-name proxy-ssl-verify`)),
	beside("proxy-ssl-secret", parsed(`\+?\d+`, ignored, `proxy-ssl-verify-depth`)),
	beside("proxy-ssl-secret", validated(aHost, ignored, `proxy-ssl-name`)),
	beside("proxy-ssl-secret", parsed(`(?:TLSv1\.[23]| )*`, ignored, `proxy-ssl-protocols`)),
	beside("proxy-ssl-secret", validated(`[\w!:+ -]*`, ignored, `proxy-ssl-ciphers`)),

	// The WAF and tracing.
	validated(aKey, ignored, `modsecurity-transaction-id`),
	beside("enable-opentelemetry", validated(`[\w -]*`, dropsIngress, `opentelemetry-operation-name`)),
}

// compiledRule is a rule with a regex for each outcome.
type compiledRule struct {
	rule
	matchers []*regexp.Regexp
}

var ruleByName = sync.OnceValue(func() map[string]*compiledRule {
	byName := map[string]*compiledRule{}
	for _, r := range rules {
		compiled := &compiledRule{rule: r}
		for _, o := range r.outcomes {
			compiled.matchers = append(compiled.matchers, regexp.MustCompile(`^(?:`+o.pattern+`)$`))
		}
		for name := range strings.FieldsSeq(r.names) {
			byName[name] = compiled
		}
	}
	return byName
})

// ComparedWithOriginal reports whether it is known which of the annotation's values ingress-nginx takes.
func (d *Declaration) ComparedWithOriginal() bool {
	return ruleByName()[d.Name] != nil || ruleByName()[d.AliasOf] != nil
}

func (r *compiledRule) judge(written string) (_ fate, byValidator bool) {
	for i, matcher := range r.matchers {
		if matcher.MatchString(written) {
			return r.outcomes[i].fate, false
		}
	}
	return r.otherwise, r.byValidator
}
