// Package annotation declares annotations and reads them from an Ingress or a route. The
// parser, the validation and the reference page all come from one declaration,
// which stands in the compiler beside the feature that uses it.
package annotation

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/value"
)

// OwnPrefix is the prefix of the annotations that ingress-nginx does not have.
const OwnPrefix = "genkan.io/"

// Risk is how much an annotation lets its author do; annotations-risk-level bounds it.
type Risk int

// The risks, as ingress-nginx assigns them.
const (
	Low Risk = iota
	Medium
	High
	Critical
)

var riskNames = []string{"Low", "Medium", "High", "Critical"}

func (r Risk) String() string { return riskNames[r] }

// Declaration describes an annotation.
type Declaration struct {
	// Name has no prefix, unless it is OwnPrefix.
	Name, Type, Help string
	Risk             Risk
	State            settings.State
	// Default is as a user would write it; Key is the ConfigMap key that replaces it.
	Default, Key string
	// Protects says that the route closes when the value cannot be applied.
	Protects bool
	// IngressOnly says that it has no meaning on an HTTPRoute or a GRPCRoute, and Instead what does the same there.
	IngressOnly bool
	Instead     string
	// AliasOf is set on an older name of another annotation.
	AliasOf string
	// Reload says when a change of the value costs a reload.
	Reload Reload
	// File and Line are where it is declared. The reference takes its sections and their order from them.
	File string
	Line int

	alias string
}

// IsGuard reports whether the annotation protects its routes, under this name or under its newer one.
func (d *Declaration) IsGuard() bool { return cmp.Or(declared[d.AliasOf], d).Protects }

// Reload is a condition under which a value reaches nginx.conf.
type Reload string

// The conditions.
const (
	Never      Reload = ""
	NewProfile Reload = "for a new profile"
	IfStreamed Reload = "for a new profile, if the body is streamed"
	IfNative   Reload = "for a new profile, which an annotation [seldom needs](../reloads.md#error-pages)"
	IfRaw      Reload = "if raw"
)

var declared = map[string]*Declaration{}

// All lists the declarations by name. Importing the compiler fills the list.
func All() []*Declaration {
	return slices.SortedFunc(maps.Values(declared), func(a, b *Declaration) int { return cmp.Compare(a.Name, b.Name) })
}

func register(d Declaration) *Declaration {
	if declared[d.Name] != nil {
		panic("annotation declared twice: " + d.Name)
	}
	file, line := declaringLine()
	// What the front end for Ingresses declares, nothing else reads.
	d.File, d.Line, d.IngressOnly = path.Base(file), line, path.Base(path.Dir(file)) == "ingress"
	declared[d.Name] = &d
	return &d
}

// declaringLine finds the package-level variable that is being initialised.
func declaringLine() (file string, line int) {
	callers := make([]uintptr, 16)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	for {
		if frame, more := frames.Next(); strings.HasSuffix(frame.Function, ".init") || !more {
			return frame.File, frame.Line
		}
	}
}

// Inert declares an annotation that does nothing here, and says why.
func Inert(name string, risk Risk, state settings.State, why string) *Declaration {
	return register(Declaration{Name: name, Risk: risk, State: state, Help: why})
}

// Annotation is a declaration with a value of type T.
type Annotation[T any] struct {
	*Declaration
	parse    func(value.Scope, string) (T, error)
	fallback func(*settings.Config) T
}

// Scoped declares an annotation whose value may hold variables.
func Scoped[T any](name, kind string, risk Risk, parse func(value.Scope, string) (T, error), help string) *Annotation[T] {
	return &Annotation[T]{
		Declaration: register(Declaration{Name: name, Type: kind, Risk: risk, State: settings.Works, Help: help}),
		parse:       parse,
		fallback:    func(*settings.Config) (zero T) { return zero },
	}
}

// New declares an annotation with a parser of its own; kind names its type in the reference.
func New[T any](name, kind string, risk Risk, parse func(string) (T, error), help string) *Annotation[T] {
	return Scoped(name, kind, risk, func(_ value.Scope, text string) (T, error) { return parse(text) }, help)
}

// Default sets the value that applies when the annotation is absent.
func (a *Annotation[T]) Default(text string) *Annotation[T] {
	parsed, err := a.parse(value.Scope{}, text)
	if err != nil {
		panic(fmt.Sprintf("the default of %s %v", a.Name, err))
	}
	a.Declaration.Default, a.fallback = text, func(*settings.Config) T { return parsed }
	return a
}

// Inherits takes the default from the ConfigMap key of the same name, or of its alias.
func (a *Annotation[T]) Inherits() *Annotation[T] {
	a.Key = cmp.Or(a.alias, a.Name)
	a.fallback = settings.Reader[T](a.Key)
	return a
}

// Protects closes the route when the value is unreadable, rather than use the default.
func (a *Annotation[T]) Protects() *Annotation[T] {
	a.Declaration.Protects = true
	return a
}

// Reloads notes that the value can shape nginx.conf.
func (a *Annotation[T]) Reloads(when Reload) *Annotation[T] {
	a.Reload = when
	return a
}

// NotOnRoutes notes that only an Ingress can have the annotation, and what a route has in its place.
func (a *Annotation[T]) NotOnRoutes(instead string) *Annotation[T] {
	a.IngressOnly, a.Instead = true, instead
	return a
}

// Alias adds an older name.
func (a *Annotation[T]) Alias(name string) *Annotation[T] {
	a.alias = name
	register(Declaration{Name: name, Type: a.Type, Risk: a.Risk, State: settings.Works, AliasOf: a.Name})
	return a
}

// Bool declares a switch that is written true or false.
func Bool(name string, risk Risk, help string) *Annotation[bool] {
	return New(name, "bool", risk, value.ParseBool, help)
}

// OnOff declares a switch that is written on or off.
func OnOff(name string, risk Risk, help string) *Annotation[bool] {
	return New(name, "on or off", risk, value.ParseBool, help)
}

// Int declares a whole number.
func Int(name string, risk Risk, least, most int, help string) *Annotation[int] {
	return New(name, "number", risk, value.IntIn(least, most), help)
}

// Size declares a number of bytes.
func Size(name string, risk Risk, help string) *Annotation[value.Size] {
	return New(name, "size", risk, value.ParseSize, help)
}

// Seconds declares a time.
func Seconds(name string, risk Risk, help string) *Annotation[value.Duration] {
	return New(name, "time", risk, value.ParseDuration, help)
}

// Age declares the life of something that a browser keeps. Below zero, it has already ended.
func Age(name string, risk Risk, help string) *Annotation[value.Duration] {
	return New(name, "time", risk, value.ParseSignedDuration, help)
}

// Limit declares a number of which 0, or less, is no limit.
func Limit(name string, risk Risk, help string) *Annotation[int] {
	return New(name, "number", risk, value.ParseLimit, help)
}

// Timeout declares a time above zero.
func Timeout(name string, risk Risk, help string) *Annotation[value.Duration] {
	return New(name, "time", risk, value.ParseTimeout, help)
}

// Enum declares one of several words.
func Enum(name string, risk Risk, words []string, help string) *Annotation[string] {
	return New(name, listOf(words), risk, value.OneOf(words...), help)
}

func listOf(words []string) (list string) {
	for i, word := range words {
		switch {
		case i == len(words)-1 && i > 0:
			list += " or "
		case i > 0:
			list += ", "
		}
		list += word
	}
	return list
}

// Text declares a line of plain text.
func Text(name string, risk Risk, help string) *Annotation[string] {
	return New(name, "text", risk, value.ParseLine, help)
}

// Template declares a line of text with variables.
func Template(name string, risk Risk, help string) *Annotation[model.Template] {
	return Scoped(name, "text with variables", risk, value.Scope.Line, help)
}

// Link declares a place to send clients to.
func Link(name string, risk Risk, help string) *Annotation[model.Template] {
	return Scoped(name, "URL with variables", risk, value.Scope.Link, help)
}

// URL declares a URL that NGINX calls.
func URL(name string, risk Risk, help string) *Annotation[value.URL] {
	return Scoped(name, "URL with variables", risk, value.Scope.URL, help)
}

const rangesType = "address ranges"

// Ranges declares a list of addresses.
func Ranges(name string, risk Risk, help string) *Annotation[value.Ranges] {
	return New(name, rangesType, risk, value.ParseRanges, help)
}

// Ref declares the name of another object, of this kind.
func Ref(name, kind string, risk Risk, help string) *Annotation[value.Ref] {
	return New(name, kind+" name", risk, value.ParseRef, help)
}
