package check

import (
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// subject is an Ingress that is being judged.
type subject struct {
	*store.Ingress
	// prefix is that of the annotations, with its slash.
	prefix   string
	config   *settings.Config
	findings []diagnostic.Diagnostic
}

func (s *subject) annotation(name string) string {
	return strings.TrimSpace(s.Annotations[annotation.Key(s.prefix, name)])
}

// enabled reports whether a switch is set, and on.
func (s *subject) enabled(name string) bool {
	on, _ := value.ParseBool(s.annotation(name))
	return on
}

// finding returns a diagnostic about an annotation, or about another field.
func (s *subject) finding(field string, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) diagnostic.Diagnostic {
	return annotation.Diagnostic(&s.Metadata, s.prefix, field, severity, reason, format, args...)
}

func (s *subject) differs(field, format string, args ...any) {
	s.findings = append(s.findings, s.finding(field, diagnostic.Note, diagnostic.Differs, format, args...))
}

func (s *subject) unverified(field, format string, args ...any) {
	s.findings = append(s.findings, s.finding(field, diagnostic.Note, diagnostic.Unverified, format, args...))
}

// has reports whether there is a finding about the field with this reason.
func (s *subject) has(field string, reason diagnostic.Reason) bool {
	for _, d := range s.findings {
		if d.Field == field && d.Reason == reason {
			return true
		}
	}
	return false
}

// uses reports whether an annotation is set, and not known to be without effect.
func (s *subject) uses(name string) bool {
	return s.annotation(name) != "" && !s.has(name, diagnostic.NoEffect) && !s.has(name, diagnostic.Forbidden)
}
