package store

import (
	"slices"
	"strings"
	"unique"
)

// Origin is where in a file an object is written.
type Origin struct {
	File string
	Line int
	// Fields is in the order of the names. As a map, it would take more memory than the object itself.
	Fields []FieldLine
}

// FieldLine is the line of a field. Most objects have fields of the same names, so they share those.
type FieldLine struct {
	Name unique.Handle[string]
	Line int
}

// NewOrigin takes the lines of annotations and data by their keys, and of other fields by paths such as spec.rules[0].host.
func NewOrigin(file string, line int, lines map[string]int) *Origin {
	fields := make([]FieldLine, 0, len(lines))
	for name, at := range lines {
		fields = append(fields, FieldLine{unique.Make(name), at})
	}
	slices.SortFunc(fields, func(a, b FieldLine) int { return byName(a, b.Name.Value()) })
	return &Origin{File: file, Line: line, Fields: fields}
}

func byName(field FieldLine, name string) int { return strings.Compare(field.Name.Value(), name) }

// LineOf returns the line of a field, or 0 if the file does not have it.
func (o *Origin) LineOf(field string) int {
	if i, found := slices.BinarySearchFunc(o.Fields, field, byName); found {
		return o.Fields[i].Line
	}
	return 0
}
