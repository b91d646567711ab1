// Package convert turns Ingresses into objects of Gateway API that Genkan serves alike.
//
// It starts from the hosts that the compiler has made of the Ingresses, and so knows none of their quirks at first
// hand. It then compiles its own output, and closes each path whose guards have come out differently.
package convert

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// DefaultGateway is the name of the Gateways, unless Options has another.
const DefaultGateway = "genkan"

// Options shapes the output.
type Options struct {
	// Gateway names the Gateway. With no namespace, each namespace gets one of its own.
	Gateway value.Ref
}

// Output is the result of a conversion.
type Output struct {
	YAML []byte
	// Findings are in the order of the files. An error says that requests which are served today would not be.
	Findings []diagnostic.Diagnostic
	// Ingresses counts those that were read, and Objects those that were written, by kind.
	Ingresses int
	Objects   map[store.Kind]int
}

// ErrUnreadable comes with an Output that has only findings.
var ErrUnreadable = errors.New("nothing is converted, as what cannot be read may be an Ingress that guards a path")

// converter holds what one conversion knows.
type converter struct {
	options Options
	input   *check.Result
	// before is the Ingresses, compiled.
	before   *compiled
	outlines map[string]*ingress.Outline
	// prefix is that of the annotations, with its slash.
	prefix string
	// ingresses are those to convert, and names their hosts in order.
	ingresses map[store.Key]*store.Ingress
	names     []string
	// idle holds the annotations that Genkan never acts on, and awaited those that name a Secret or ConfigMap which is missing.
	idle, awaited map[store.Key]family
	// closed holds the paths that a draft has not served safely.
	closed   map[pathID]bool
	findings []diagnostic.Diagnostic
}

// Convert converts the Ingresses of one controller.
func Convert(input *check.Result, options Options) (*Output, error) {
	options.Gateway.Name = cmp.Or(options.Gateway.Name, DefaultGateway)
	c := &converter{
		options: options, input: input, findings: slices.Clone(input.Faults()),
		idle: map[store.Key]family{}, awaited: map[store.Key]family{}, closed: map[pathID]bool{},
	}
	if slices.ContainsFunc(c.findings, mayHideGuard) {
		return &Output{Findings: c.sortedFindings()}, ErrUnreadable
	}
	c.read()
	// Each round closes at least one more path, or is the last.
	for known := len(c.findings); ; {
		d := c.newDraft()
		text, err := marshal(d.objects)
		if err != nil {
			return &Output{}, err
		}
		closings, err := d.verify(text)
		if err != nil {
			return &Output{}, err
		}
		if len(closings) == 0 {
			return &Output{YAML: text, Findings: c.sortedFindings(), Ingresses: len(c.ingresses), Objects: d.count()}, nil
		}
		c.findings = append(c.findings[:known], closings...)
		known = len(c.findings)
	}
}

// mayHideGuard reports whether a fault is in something whose absence could open a path.
func mayHideGuard(fault diagnostic.Diagnostic) bool {
	return slices.Contains([]store.Kind{"", store.KindIngress, store.KindClass, store.KindConfigMap}, fault.Object.Kind)
}

func (c *converter) finding(about *store.Ingress, field string, severity diagnostic.Severity, format string, args ...any) diagnostic.Diagnostic {
	return annotation.Diagnostic(&about.Metadata, c.prefix, field, severity, diagnostic.Differs, format, args...)
}

// fail names something that traffic depends on, and that is left out.
func (c *converter) fail(about *store.Ingress, field, format string, args ...any) {
	c.findings = append(c.findings, c.finding(about, field, diagnostic.Error, format, args...))
}

// warn names something that works in another way afterwards, or needs the user's hand.
func (c *converter) warn(about *store.Ingress, field, format string, args ...any) {
	c.findings = append(c.findings, c.finding(about, field, diagnostic.Warning, format, args...))
}

func (c *converter) sortedFindings() []diagnostic.Diagnostic {
	slices.SortFunc(c.findings, func(a, b diagnostic.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.String(), b.String()))
	})
	return slices.Compact(c.findings)
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// distinct sorts a list, and keeps each item once.
func distinct(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
