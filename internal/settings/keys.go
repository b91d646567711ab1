package settings

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Declaration describes a ConfigMap key or a flag.
type Declaration struct {
	Name, Default, Help, Group string
	State                      State
	// Field is the key's name in a template, under .Config.
	Field   string
	Reloads bool
	// Own marks what ingress-nginx does not have.
	Own bool

	index []int
	tag   reflect.StructTag
}

// Unset returns the value that applies where none is given.
func (d Declaration) Unset() string { return cmp.Or(d.tag.Get("raised"), d.Default) }

// Keys lists every ConfigMap key, in the order of declaration.
var Keys = sync.OnceValue(func() []Declaration {
	return declare(reflect.TypeFor[Config](), "key", slices.Concat(inertKeys, inertTracingKeys))
})

var keyByName = sync.OnceValue(func() map[string]Declaration {
	byName := map[string]Declaration{}
	for _, key := range Keys() {
		byName[key.Name] = key
	}
	return byName
})

func declare(table reflect.Type, nameTag string, inerts []inert) (all []Declaration) {
	for _, field := range reflect.VisibleFields(table) {
		if name := field.Tag.Get(nameTag); name != "" {
			group := table.Field(field.Index[0]).Tag
			all = append(all, Declaration{
				Name: name, Default: field.Tag.Get("default"), Help: field.Tag.Get("help"), Group: group.Get("group"),
				State: Works, Field: field.Name, Reloads: group.Get("reloads") != "", Own: field.Tag.Get("own") != "",
				index: field.Index, tag: field.Tag,
			})
		}
	}
	for _, group := range inerts {
		for name := range strings.FieldsSeq(group.names) {
			all = append(all, Declaration{Name: name, Help: group.why, Group: "Without effect", State: group.state})
		}
	}
	return all
}

// Reader returns a function that reads one key from a Config. It panics if there is no such key.
func Reader[T any](name string) func(*Config) T {
	key := keyByName()[name]
	if key.index == nil || key.kind() != reflect.TypeFor[T]() {
		panic(fmt.Sprintf("no ConfigMap key %s of type %v", name, reflect.TypeFor[T]()))
	}
	return func(c *Config) T { return *reflect.ValueOf(c).Elem().FieldByIndex(key.index).Addr().Interface().(*T) }
}

// Defaults returns the configuration of an empty ConfigMap.
func Defaults() *Config {
	config := &Config{Data: map[string]string{}}
	for _, key := range Keys() {
		if key.Default != "" {
			if err := key.set(config, key.Unset()); err != nil {
				panic(fmt.Sprintf("the default of %s %v", key.Name, err))
			}
		}
	}
	return config
}

// Parse reads a ConfigMap. rejected holds the keys that NGINX has refused, each with its reason.
// Such a key, and one that does not parse, keeps the value that it had in last. configMap and last may be nil.
func Parse(configMap *store.Data, last *Config, rejected map[string]string) (*Config, []diagnostic.Diagnostic) {
	config := Defaults()
	if configMap == nil {
		return config, nil
	}
	var found []diagnostic.Diagnostic
	report := func(name string, severity diagnostic.Severity, reason diagnostic.Reason, format string, args ...any) {
		found = append(found, diagnostic.New(&configMap.Metadata, name, severity, reason, format, args...))
	}
	for _, name := range slices.Sorted(maps.Keys(configMap.Values)) {
		text := strings.TrimSpace(configMap.Values[name])
		key, known := keyByName()[name]
		switch {
		case !known:
			names := slices.Sorted(maps.Keys(keyByName()))
			report(name, diagnostic.Warning, diagnostic.Unknown, "unknown key; did you mean %s?", value.Nearest(name, names))
		case key.State == NotNeeded:
			report(name, diagnostic.Warning, diagnostic.NoEffect, "has no effect. %s", key.Help)
		case key.State == Unsupported:
			report(name, diagnostic.Warning, diagnostic.Unsupported, "is not supported. %s", key.Help)
		case text != "" || key.blankable():
			if problem := key.apply(config, last, text, rejected[name]); problem != "" {
				report(name, diagnostic.Error, diagnostic.BadValue, "%s", problem)
				found[len(found)-1].Closes = config.BrokenGuard == name
			} else if change := key.difference(config, configMap.Values[name]); change != "" {
				report(name, diagnostic.Note, diagnostic.Differs, "%s", change)
			}
		case key.blankIsZero():
			report(name, diagnostic.Note, diagnostic.Differs, "ingress-nginx reads an empty value as %v. Genkan uses the default, %s.", reflect.Zero(key.kind()), key.Unset())
		}
	}
	// One key may need another, as a log format needs the snippet that declares its variable.
	for _, name := range slices.Sorted(maps.Keys(rejected)) {
		if last != nil && last.Data[name] != "" && config.Data[name] == "" {
			config = config.With(last, []string{name})
			report(name, diagnostic.Error, diagnostic.BadValue, "cannot be removed, as NGINX would refuse the rest: %s. The last good value stays.", rejected[name])
		}
	}
	return config, found
}

// NamesObject reports whether a ConfigMap key's value is the name of a Secret or a ConfigMap.
func (d Declaration) NamesObject() bool {
	return d.index != nil && d.kind() == reflect.TypeFor[value.Ref]()
}

// blankable reports whether an empty value means "none" rather than the default.
func (d Declaration) blankable() bool {
	return d.tag.Get("is") == "" && d.kind() == reflect.TypeFor[[]string]()
}

func (d Declaration) kind() reflect.Type { return reflect.TypeFor[Config]().FieldByIndex(d.index).Type }

// apply sets a key, or else falls back and says what is wrong.
func (d Declaration) apply(config, last *Config, text, rejection string) (problem string) {
	err := fmt.Errorf("is refused by NGINX: %s", rejection)
	if rejection == "" {
		if err = d.set(config, text); err == nil {
			config.Data[d.Name] = text
			return ""
		}
	}
	fault := value.Explain(text, err)
	if d.tag.Get("secret") != "" {
		fault = "the value " + err.Error()
	}
	if last != nil {
		if good, had := last.Data[d.Name]; had && d.set(config, good) == nil {
			config.Data[d.Name] = good
			return fmt.Sprintf("%s. The last good value stays.", fault)
		}
	}
	// With no good value to go back to, a mistyped guard would leave every route open.
	if d.guards(text) && (last == nil || last.BrokenGuard != "") {
		config.BrokenGuard = d.Name
		return fmt.Sprintf("%s. It protects routes and has no last good value, so they answer 503 and the pod is not ready.", fault)
	}
	if d.Default == "" {
		return fmt.Sprintf("%s. It stays unset.", fault)
	}
	return fmt.Sprintf("%s. The default, %s, applies.", fault, value.Quote(d.Unset()))
}

// guards reports whether this value of the key was meant to turn requests away.
func (d Declaration) guards(text string) bool {
	return d.tag.Get("guards") != "" || d.tag.Get("is") == "snippet" && nginxconf.MayRefuse(text)
}

func (d Declaration) set(config *Config, text string) error {
	syntax := d.tag.Get("is")
	if kind := d.kind().Kind(); kind == reflect.Int || kind == reflect.Int64 {
		text = value.WithoutExponent(text)
	}
	switch field := reflect.ValueOf(config).Elem().FieldByIndex(d.index).Addr().Interface().(type) {
	case *bool:
		return assign(field, text, value.ParseBool)
	case *int:
		least, most := 0, math.MaxInt32
		if from, to, isRange := strings.Cut(syntax, ".."); isRange {
			least, _ = strconv.Atoi(from)
			most, _ = strconv.Atoi(to)
		}
		return assign(field, text, value.IntIn(least, most))
	case *float64:
		return assign(field, text, value.ParseFraction)
	case *string:
		return assign(field, text, stringSyntax[syntax])
	case *[]string:
		return assign(field, text, listSyntax[syntax])
	case *[]int:
		return assign(field, text, value.ParseStatusCodes)
	case *value.Size:
		return assign(field, text, value.ParseSize)
	case *value.Duration:
		if syntax == "timeout" {
			return assign(field, text, value.ParseTimeout)
		}
		return assign(field, text, value.ParseDuration)
	case *value.Ranges:
		return assign(field, text, value.ParseRanges)
	case *value.Ref:
		return assign(field, text, value.ParseFullRef)
	case *[]model.Pattern:
		return assign(field, text, parsePatterns)
	case *map[string]value.Size:
		return assign(field, text, parseDicts)
	}
	panic("no parser for the type of " + d.Name)
}

func assign[T any](field *T, text string, parse func(string) (T, error)) error {
	parsed, err := parse(text)
	if err == nil {
		*field = parsed
	}
	return err
}

// With returns a copy of the configuration in which these keys are as in other.
func (c *Config) With(other *Config, names []string) *Config {
	mixed := *c
	mixed.Data = maps.Clone(c.Data)
	for _, name := range names {
		index := keyByName()[name].index
		reflect.ValueOf(&mixed).Elem().FieldByIndex(index).Set(reflect.ValueOf(other).Elem().FieldByIndex(index))
		if text, set := other.Data[name]; set {
			mixed.Data[name] = text
		} else {
			delete(mixed.Data, name)
		}
	}
	return &mixed
}

// Diff lists the keys whose values differ between the two, by name.
func (c *Config) Diff(other *Config) (names []string) {
	for _, key := range Keys() {
		ours, weHave := c.Data[key.Name]
		theirs, theyHave := other.Data[key.Name]
		if ours != theirs || weHave != theyHave {
			names = append(names, key.Name)
		}
	}
	slices.SortFunc(names, cmp.Compare)
	return names
}
