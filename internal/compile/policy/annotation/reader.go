package annotation

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// MaxLength is the longest value, in bytes. It has room for an allowlist of 3,000 ranges.
const MaxLength = 64 << 10

// defaultPrefix is what --annotations-prefix replaces.
const defaultPrefix = "nginx.ingress.kubernetes.io/"

// aboutIdentity matches the names for tokens and sign-in, and most slips in them. ingress-nginx has none of
// these, so nobody counts on one that is empty, misspelt or under its prefix being passed over.
var aboutIdentity = regexp.MustCompile(`^genkan\.io/.*(?i:jwt|jwks|oidc|issuer|claim|require)`)

// Reader reads the annotations of one object, and collects what is wrong with them.
type Reader struct {
	Config *settings.Config
	// Scope holds the variables that values may read.
	Scope       value.Scope
	Diagnostics []diagnostic.Diagnostic
	// Closed says that a protection cannot be applied.
	Closed bool

	object *store.Annotated
	prefix string
	values map[string]string
	read   map[string]bool
	// disputes holds the values that ingress-nginx and Genkan may not take alike.
	disputes map[string]*dispute
}

// NewReader checks the name, risk and length of each of an object's annotations. permitted names those that may be
// used whatever their risk.
func NewReader(object *store.Annotated, prefix string, config *settings.Config, permitted func(*Declaration) bool) *Reader {
	in := &Reader{Config: config, object: object, prefix: prefix + "/", values: map[string]string{}, read: map[string]bool{}}
	for _, key := range slices.Sorted(maps.Keys(object.Annotations)) {
		name, ours := strings.CutPrefix(key, in.prefix)
		switch {
		case ours || strings.HasPrefix(key, OwnPrefix):
			in.accept(name, object.Annotations[key], permitted)
		case strings.HasPrefix(key, defaultPrefix):
			in.Warn(key, diagnostic.NoEffect, "has no effect; this controller reads the prefix %s.", in.prefix)
		}
	}
	return in
}

// accept keeps an annotation for the features to read, or says why it cannot be used.
func (in *Reader) accept(name, written string, permitted func(*Declaration) bool) {
	d, text := declared[name], strings.TrimSpace(written)
	blocked := slices.IndexFunc(in.Config.WordBlocklist, func(word string) bool { return strings.Contains(text, word) })
	switch {
	case blocked >= 0:
		in.Close(name, diagnostic.Forbidden, "holds %q, which annotation-value-word-blocklist forbids; remove it.", in.Config.WordBlocklist[blocked])
	case d == nil && (aboutIdentity.MatchString(name) || declared[OwnPrefix+name] != nil && aboutIdentity.MatchString(OwnPrefix+name)):
		in.Close(name, diagnostic.Unknown, "unknown annotation, which may be meant as a guard; %s", suggest(name))
	case d == nil:
		in.Warn(name, diagnostic.Unknown, "unknown annotation; %s", suggest(name))
	case text == "" && in.mustListAddresses(d, written):
		in.Close(name, diagnostic.BadValue, "is empty; list the addresses, or remove it.")
	case text == "" && aboutIdentity.MatchString(name):
		in.Close(name, diagnostic.BadValue, "is empty; give it a value, or remove it.")
	case text == "":
	case d.IngressOnly && in.OnRoute():
		in.Warn(name, diagnostic.NoEffect, "has no effect on a route; %s.", cmp.Or(d.Instead, "remove it"))
	case len(text) > MaxLength:
		in.Close(name, diagnostic.BadValue, "is %d bytes long; the limit is %d.", len(text), MaxLength)
	case d.State == settings.NotNeeded:
		in.Warn(name, diagnostic.NoEffect, "has no effect. %s", d.Help)
	case d.State == settings.Unsupported:
		in.Warn(name, diagnostic.Unsupported, "is not supported. %s", d.Help)
	case int(d.Risk) > slices.Index(riskNames, in.Config.AnnotationsRiskLevel) && !permitted(d):
		in.Close(name, diagnostic.Forbidden, "is of %s risk, above the ConfigMap's annotations-risk-level of %s; remove it, or ask the administrator.",
			d.Risk, in.Config.AnnotationsRiskLevel)
	default:
		in.values[name] = text
		in.askOriginal(d, written)
	}
}

// OnRoute reports whether the object is a route of Gateway API.
func (in *Reader) OnRoute() bool { return slices.Contains(store.RouteKinds, in.object.Kind) }

// mustListAddresses reports whether a blank value closes the Ingress. As in ingress-nginx it does for an
// address list, but for an empty whitelist-source-range, which charts write for "everyone", and an empty name beside it.
func (in *Reader) mustListAddresses(d *Declaration, written string) bool {
	if d.Type != rangesType || !d.IsGuard() {
		return false
	}
	return written != "" || d.AliasOf == "" && (d.alias == "" || in.object.Annotations[in.prefix+d.alias] == "")
}

// Diagnostic is diagnostic.New for a field that may be the name of an annotation without its prefix.
func Diagnostic(object *store.Metadata, prefix, field string, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) diagnostic.Diagnostic {
	d := diagnostic.New(object, field, severity, reason, format, args...)
	if object.Origin != nil {
		d.Line = cmp.Or(object.Origin.LineOf(prefix+field), d.Line)
	}
	return d
}

// Report adds a diagnostic about an annotation or another field.
func (in *Reader) Report(field string, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) *diagnostic.Diagnostic {
	d := Diagnostic(&in.object.Metadata, in.prefix, field, severity, reason, format, args...)
	if in.OnRoute() { // the parsers of values do not know whose they read
		d.Message = strings.Replace(d.Message, "that an Ingress may read", "that a route may read", 1)
	}
	if at := slices.Index(in.Diagnostics, d); at >= 0 {
		return &in.Diagnostics[at]
	}
	in.Diagnostics = append(in.Diagnostics, d)
	return &in.Diagnostics[len(in.Diagnostics)-1]
}

// Warn reports something that leaves the routes open.
func (in *Reader) Warn(field string, reason diagnostic.Reason, format string, args ...any) {
	in.Report(field, diagnostic.Warning, reason, format, args...)
}

// Differs reports something that works, but not as in ingress-nginx.
func (in *Reader) Differs(field, format string, args ...any) *diagnostic.Diagnostic {
	return in.Report(field, diagnostic.Note, diagnostic.Differs, format, args...)
}

// Close reports something that makes the Ingress's paths answer 503. What may
// pass by itself, such as a missing Secret, is only a warning.
func (in *Reader) Close(field string, reason diagnostic.Reason, format string, args ...any) *diagnostic.Diagnostic {
	severity := diagnostic.Error
	if reason == diagnostic.Missing {
		severity = diagnostic.Warning
	}
	d := in.Report(field, severity, reason, format+" The "+string(in.object.Kind)+" is closed.", args...)
	d.Closes, in.Closed = true, true
	return d
}

// Ignore warns of those of the annotations that the Ingress has, with this message.
func (in *Reader) Ignore(message string, names ...string) {
	for _, name := range names {
		if in.values[name] != "" {
			in.read[name] = true
			in.Warn(name, diagnostic.NoEffect, "%s", message)
		}
	}
}

// WarnOfUnread says what differs from ingress-nginx, warns of the annotations that no feature read, and says why.
func (in *Reader) WarnOfUnread(why string) {
	if !in.OnRoute() { // which ingress-nginx never served
		in.reportDisputes()
	}
	if in.Closed {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(in.values)) {
		if !in.read[name] {
			in.Warn(name, diagnostic.NoEffect, "has no effect, because %s.", why)
		}
	}
}

// Has reports whether the Ingress sets the annotation, readable or not.
func (a *Annotation[T]) Has(in *Reader) bool {
	return in.values[a.Name] != "" || in.values[a.alias] != ""
}

// Get returns the annotation's value, or its default.
func (a *Annotation[T]) Get(in *Reader) T {
	if parsed, ok := a.Lookup(in); ok {
		return parsed
	}
	return a.fallback(in.Config)
}

// Lookup returns the annotation's value, if it has a readable one.
func (a *Annotation[T]) Lookup(in *Reader) (parsed T, ok bool) {
	name := a.Name
	if in.values[name] == "" {
		name = a.alias
	} else if in.values[a.alias] != "" {
		in.read[a.alias] = true
		in.Warn(a.alias, diagnostic.NoEffect, "has no effect beside %s; remove it.", a.Name)
	}
	text := in.values[name]
	if text == "" {
		return parsed, false
	}
	in.read[name] = true
	parsed, err := a.parse(in.Scope, text)
	switch {
	case err != nil && a.Declaration.Protects:
		in.Close(name, diagnostic.BadValue, "%s.", value.Explain(text, err))
	case err != nil:
		in.Warn(name, diagnostic.BadValue, "%s. %s", value.Explain(text, err), a.consequence(in))
	}
	a.noteResult(in, name, parsed, err)
	return parsed, err == nil
}

func (a *Annotation[T]) consequence(in *Reader) string {
	text := a.Declaration.Default
	for _, key := range settings.Keys() {
		if key.Name == a.Key {
			text = cmp.Or(in.Config.Data[key.Name], key.Default)
		}
	}
	if text == "" {
		return "It is ignored."
	}
	return fmt.Sprintf("The default, %s, applies.", text)
}

// ClosedBy reports whether one of these annotations has closed the Ingress.
func (in *Reader) ClosedBy(names ...string) bool {
	return slices.ContainsFunc(in.Diagnostics, func(d diagnostic.Diagnostic) bool { return d.Closes && slices.Contains(names, d.Field) })
}

// Written returns an annotation's text, even if the Ingress may not use it.
func (in *Reader) Written(name string) string {
	return strings.TrimSpace(in.object.Annotations[Key(in.prefix, name)])
}

// Key returns a declared name as an object has it. prefix ends in a slash.
func Key(prefix, name string) string {
	if strings.HasPrefix(name, OwnPrefix) {
		return name
	}
	return prefix + name
}
