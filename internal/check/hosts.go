package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// hostWide holds, by host, the findings that are about an annotation which applies to all of that host.
type hostWide map[string][]diagnostic.Diagnostic

func appliesToHost(annotation string) bool {
	return strings.HasPrefix(annotation, "auth-tls-") ||
		slices.Contains([]string{serverSnippet, "app-root", "server-alias", "ssl-ciphers", "ssl-prefer-server-ciphers", "ssl-passthrough"}, annotation)
}

func hostsOf(ingress *store.Ingress) (hosts []string) {
	for _, rule := range ingress.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}

// surveyHosts looks at every namespace, as the report on one must not overlook another's hold on a shared host.
func (w *reporter) surveyHosts(run *run) hostWide {
	found := hostWide{}
	for _, key := range slices.SortedFunc(slices.Values(run.ingresses()), func(a, b store.Key) int { return cmp.Compare(a.Path(), b.Path()) }) {
		ingress := store.Get[*store.Ingress](run.objects, key)
		hasAny := false
		for name := range ingress.Annotations {
			hasAny = hasAny || appliesToHost(strings.TrimPrefix(name, run.AnnotationsPrefix+"/"))
		}
		if !hasAny {
			continue
		}
		for _, d := range w.complete(run, ingress, w.compiled(run, key), run.trial) {
			if !appliesToHost(d.Field) || d.Reason != diagnostic.Differs && d.Reason != diagnostic.Unverified && d.Reason != diagnostic.Unsupported && d.Severity != diagnostic.Error {
				continue
			}
			for _, host := range hostsOf(ingress) {
				if !slices.ContainsFunc(found[host], func(told diagnostic.Diagnostic) bool {
					return told.Object == key && told.Field == d.Field && told.Reason == d.Reason
				}) {
					found[host] = append(found[host], d)
				}
			}
		}
	}
	return found
}

// bearOn returns a finding for each annotation of another Ingress that keeps this one from working as it is.
func (found hostWide) bearOn(ingress *store.Ingress) (findings []diagnostic.Diagnostic) {
	for _, host := range hostsOf(ingress) {
		for _, d := range found[host] {
			reason, state := diagnostic.Differs, "does not work as in ingress-nginx"
			if d.Reason == diagnostic.Unverified {
				reason, state = diagnostic.Unverified, "could not be verified"
			}
			finding := diagnostic.New(&ingress.Metadata, "spec.rules", diagnostic.Note, reason, "%s of Ingress %s applies to all of %s, and %s.",
				d.Field, d.Object.Path(), cmp.Or(host, "the default host"), state)
			if d.Object != ingress.Key && !slices.Contains(findings, finding) {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}
