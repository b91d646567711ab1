package model

import (
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Filter is a field of Policy as `genkan explain`, `genkan routes` and the status page show it.
// It comes from the field's tags, so a new filter needs no change in those:
//
//	filter:"rate-limit"          its name for people; "-" marks a field that is no filter
//	filter:"body-size,unlisted"  a filter that lists of routes leave out
//	describe:"..."               what it does, if that never varies
//
// A field whose type is a Describer says what it is set to do.
type Filter struct {
	// ID is the filter's name in JSON and in Lua.
	ID, Name string
	Unlisted bool

	field reflect.StructField
}

// Describer puts a filter's configuration into a few words. They never include a header's value, which may be a token.
type Describer interface{ Describe() string }

// Filters lists the filters in the order of Policy's fields.
var Filters = sync.OnceValue(func() (filters []Filter) {
	for field := range reflect.TypeFor[Policy]().Fields() {
		id, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name, unlisted := strings.CutSuffix(field.Tag.Get("filter"), ",unlisted"); name != "" && name != "-" {
			filters = append(filters, Filter{ID: id, Name: name, Unlisted: unlisted, field: field})
		}
	}
	return filters
})

// FindFilter returns the filter with this ID.
func FindFilter(id string) (filter Filter, found bool) {
	at := slices.IndexFunc(Filters(), func(f Filter) bool { return f.ID == id })
	if at < 0 {
		return Filter{}, false
	}
	return Filters()[at], true
}

func (f Filter) config(p *Policy) reflect.Value {
	return reflect.ValueOf(p).Elem().FieldByIndex(f.field.Index)
}

// UsedBy reports whether the policy has the filter.
func (f Filter) UsedBy(p *Policy) bool { return !f.config(p).IsZero() }

// Describe says what the filter does under the policy. It may say nothing.
func (f Filter) Describe(p *Policy) string {
	if f.UsedBy(p) {
		switch config := f.config(p).Interface().(type) {
		case Describer:
			return config.Describe()
		case []Header:
			return describeHeaders(config)
		case []Step:
			return describeScript(config)
		}
	}
	if f.ID == "maxBody" { // a plain number has no method
		return "at most " + FormatSize(p.MaxBody)
	}
	if strings.HasSuffix(p.Source.Kind, "Route") && f.ID == "closed" {
		return "the rule or its route is broken; the route's status and genkan check say why"
	}
	return f.field.Tag.Get("describe")
}
