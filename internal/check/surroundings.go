package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/preflight"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/waf"
)

// surroundings is what affects a controller's Ingresses from outside them.
type surroundings struct {
	*run
	// keys holds the ConfigMap as it is written.
	keys map[string]string
	// configMap holds the findings about the ConfigMap, and remarks those that change no verdict, as they hold for any Ingress.
	configMap, remarks []diagnostic.Diagnostic
	backends           backendUsers
	hosts              hostWide
}

const coreRulesDifference = "ingress-nginx has version 4 of the OWASP Core Rule Set. Genkan has 3.3, which flags other requests."

func (w *reporter) survey(run *run) *surroundings {
	around := &surroundings{run: run, configMap: w.compiled(run, run.configMap), backends: findBackendUsers(run)}
	configMap := store.Get[*store.Data](run.objects, run.configMap)
	if configMap == nil {
		return around
	}
	around.keys = configMap.Values
	add := func(key string, severity diagnostic.Severity, reason diagnostic.Reason, message string) {
		around.configMap = append(around.configMap, diagnostic.New(&configMap.Metadata, key, severity, reason, "%s", message))
	}
	if strings.TrimSpace(configMap.Values[pluginsKey]) != "" {
		around.configMap = slices.DeleteFunc(around.configMap, func(d diagnostic.Diagnostic) bool { return d.Field == pluginsKey })
		add(pluginsKey, diagnostic.Error, diagnostic.Unsupported, pluginsFault)
	}
	written, config := run.model.Config.Data, run.trial.config
	for _, field := range snippetKeys {
		if written[field.name] == "" {
			continue
		}
		blank := diagnostic.New(&configMap.Metadata, field.name, "", "", "")
		around.configMap = append(around.configMap, run.trial.inspect(configMap.Values[field.name], field.place, blank, around.configMap)...)
		if field.place == preflight.Location || field.place == preflight.Server {
			for _, difference := range snippetDifferences(field.name, written[field.name], true) {
				add(field.name, diagnostic.Note, diagnostic.Differs, difference)
			}
		}
	}
	if config.EnableModSecurity && config.ModSecuritySnippet != "" {
		if why := run.trial.doubtRules(""); why != "" {
			add(wafSnippet, diagnostic.Note, diagnostic.Unverified, why)
		}
	}
	if config.EnableModSecurity && (config.EnableCoreRules || strings.Contains(config.ModSecuritySnippet, waf.CoreDir)) {
		add("enable-owasp-modsecurity-crs", diagnostic.Note, diagnostic.Differs, coreRulesDifference)
	}
	if config.UseProxyProtocol && config.UseForwardedHeaders {
		around.remarks = append(around.remarks, diagnostic.New(&configMap.Metadata, "use-proxy-protocol", diagnostic.Note, diagnostic.Differs,
			"beside use-forwarded-headers, ingress-nginx sends backends a header of its own, X-Forwarded-For-Proxy-Protocol. Genkan does not; read X-Real-IP."))
	}
	return around
}

// bearOn gives an Ingress one finding for each thing around it that keeps it from working as it is. The details are told once, where they belong.
func (around *surroundings) bearOn(s *subject) {
	around.backends.compare(s)
	if s.uses("from-to-www-redirect") && s.enabled("from-to-www-redirect") && (around.HTTPPort != 80 || around.HTTPSPort != 443) {
		s.differs("from-to-www-redirect", "ingress-nginx redirects to the pod's own port, %d or %d. Genkan names no port.", around.HTTPPort, around.HTTPSPort)
	}
	if s.closeUnderBrokenGuard() {
		return
	}
	differing, doubtful := map[string]bool{}, map[string]bool{}
	for _, d := range around.configMap {
		isSnippet := strings.HasSuffix(d.Field, "-snippet") && d.Field != streamSnippet
		switch {
		case strings.HasPrefix(d.Field, "global-auth-") && !s.underGlobalAuth():
		case d.Reason == diagnostic.Unverified && isSnippet || d.Field == pluginsKey:
			doubtful[d.Field] = true
		case d.Severity == diagnostic.Error && isSnippet, d.Reason == diagnostic.Differs && (isSnippet || s.isUnder(d.Field)):
			differing[d.Field] = true
		case d.Severity == diagnostic.Error && s.isUnder(d.Field) && !settings.OriginalIgnores(d.Field, around.keys[d.Field]):
			differing[d.Field] = true
		}
	}
	for _, key := range slices.Sorted(maps.Keys(differing)) {
		s.differs("", "the ConfigMap's %s applies to it, and does not work as in ingress-nginx.", key)
	}
	for _, key := range slices.Sorted(maps.Keys(doubtful)) {
		if !differing[key] {
			s.unverified("", "the ConfigMap's %s applies to it, and could not be verified.", key)
		}
	}
	if around.workload.changesNGINX(around.Template) {
		s.unverified("", "%s changes NGINX's files, and what that does to this Ingress is not known.", around.workload.Key)
	} else if around.Template != "" && slices.ContainsFunc(s.findings, func(d diagnostic.Diagnostic) bool { return d.Reason == diagnostic.Raw }) {
		s.unverified("", "its raw snippets were tried under the built-in template, not under that of --template.")
	}
}

func (s *subject) closeUnderBrokenGuard() (closed bool) {
	if s.config.BrokenGuard == "" {
		return false
	}
	d := s.finding("", diagnostic.Warning, diagnostic.BadValue, "is closed until the ConfigMap's %s has a good value.", s.config.BrokenGuard)
	d.Closes = true
	s.findings = append(s.findings, d)
	return true
}

func (s *subject) underGlobalAuth() bool {
	return s.annotation("auth-url") == "" && (s.annotation("enable-global-auth") == "" || s.enabled("enable-global-auth"))
}

// isUnder reports whether a key shapes the answers of the Ingress, which no annotation of its own overrides.
func (s *subject) isUnder(key string) bool {
	if strings.HasPrefix(key, "hsts") && s.Spec.TLS == nil || !settings.ShapesAnswers(key) {
		return false
	}
	return !slices.ContainsFunc(annotation.All(), func(d *annotation.Declaration) bool { return d.Key == key && s.annotation(d.Name) != "" })
}
