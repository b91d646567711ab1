// Package diagnostic holds the errors, warnings and notes about an object. The same
// values become Events, admission answers and the report of `genkan check`.
package diagnostic

import (
	"cmp"
	"fmt"

	"github.com/genkan-ingress/genkan/internal/store"
)

// Severity says how much a diagnostic matters.
type Severity string

// The severities. An Error is a fault in the object itself that closes its routes;
// the admission webhook refuses it. A missing Secret may close routes too, but it
// can still arrive, so it is a Warning.
const (
	Note    Severity = "note"
	Warning Severity = "warning"
	Error   Severity = "error"
)

// Reason is the kind of a diagnostic, and the reason of its Event.
type Reason string

// The reasons.
const (
	BadValue    Reason = "BadValue"
	Unknown     Reason = "UnknownSetting"
	NoEffect    Reason = "NoEffect"
	Unsupported Reason = "Unsupported"
	Forbidden   Reason = "Forbidden"
	Missing     Reason = "MissingObject"
	Conflict    Reason = "Conflict"
	Certificate Reason = "Certificate"
	RegexSpread Reason = "RegexSpreads"
	// Shadowed marks a rule that can never match, because another takes all of its requests.
	Shadowed Reason = "Shadowed"
	// Loop marks a redirect, a sign-in page or an auth-url that leads back to itself.
	Loop Reason = "Loop"
	// Raw marks a snippet that works, but through nginx.conf.
	Raw Reason = "RawSnippet"
	// Differs marks what works, but not as in ingress-nginx.
	Differs Reason = "Differs"
	// Issuer marks what tokens or a sign-in need of a service outside the cluster.
	Issuer Reason = "Issuer"
	// Unverified marks what `genkan check` could not make sure of.
	Unverified Reason = "Unverified"
)

// DoesNotExist is the phrase that a message uses for its Absent object.
const DoesNotExist = "does not exist; create it"

// Diagnostic is one finding.
type Diagnostic struct {
	Object store.Key `json:"object"`
	// Field is an annotation's short name, a ConfigMap key, or a path such as spec.rules[0].host.
	Field    string   `json:"field,omitempty"`
	Severity Severity `json:"severity"`
	Reason   Reason   `json:"reason"`
	// Message names the value and the fix, in whole sentences.
	Message string `json:"message"`
	// Cause is the same for all messages that differ only in names and values. See Textf.
	Cause string `json:"-"`
	// Closes says that routes answer an error because of this.
	Closes bool `json:"closes,omitempty"`
	// Other is the object that won a conflict, that closes this one, or that a loop passes through.
	Other store.Key `json:"other,omitzero"`
	// Absent is the object that is named but does not exist.
	Absent store.Key `json:"-"`
	// ByValidator marks a difference that is gone where ingress-nginx runs with --enable-annotation-validation=false.
	ByValidator bool `json:"-"`
	// File and Line are set for objects from files.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// New returns a diagnostic about a field of an object.
func New(object *store.Metadata, field string, severity Severity, reason Reason, format string, args ...any) Diagnostic {
	d := Diagnostic{Object: object.Key, Field: field, Severity: severity, Reason: reason}
	d.SetMessage(format, args...)
	if origin := object.Origin; origin != nil {
		d.File, d.Line = origin.File, cmp.Or(origin.LineOf(field), origin.Line)
	}
	return d
}

// SetMessage replaces the message, and with it the cause.
func (d *Diagnostic) SetMessage(format string, args ...any) {
	text := Textf(format, args...)
	d.Message, d.Cause = text.Message, text.Cause
}

// Detail is the field and the message, for a reader who knows the object.
func (d Diagnostic) Detail() string {
	if d.Field == "" {
		return d.Message
	}
	return d.Field + ": " + d.Message
}

func (d Diagnostic) String() string {
	text := d.Detail()
	if d.Object.Name != "" {
		text = d.Object.String() + ": " + text
	}
	return Place(d.File, d.Line) + text
}

// Place returns the FILE:LINE prefix that editors recognise. It is empty if there is no file.
func Place(file string, line int) string {
	switch {
	case line > 0:
		return fmt.Sprintf("%s:%d: ", file, line)
	case file != "":
		return file + ": "
	}
	return ""
}
