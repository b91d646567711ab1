package accesslog

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
)

// A line of a JSON log that has been through jq or a log store has its keys in another order, other spaces
// and other escapes. Such a line is read as JSON, which is slower.

// token matches a string of JSON, or variables that stand in the place of a number.
var token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|(?:\$\{\w+\}|\$\w+)+`)

// compileMembers returns nil unless the format is a JSON object.
func (f *Format) compileMembers(text string) map[string]*pattern {
	members := map[string]*pattern{}
	quoted := token.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '$' {
			return `"` + found + `"`
		}
		return found
	})
	if !eachMember(quoted, func(path, value string) {
		if variable.MatchString(value) {
			p := f.compile(value, false)
			if len(p.parts) == 1 && p.parts[0].shape.length == 0 { // JSON says where it ends, however a log store has spelled it
				p.parts[0].shape = shape{}
			}
			members[path] = &p
		}
	}) {
		return nil
	}
	return members
}

// matchMembers wants every member of the format, as a missing one would pass for a variable with no value.
func (f *Format) matchMembers(line string, values []string) bool {
	matched := 0
	return len(f.members) > 0 && eachMember(line, func(path, value string) {
		if p := f.members[path]; p != nil && p.match(value, values) {
			matched++
		}
	}) && matched == len(f.members)
}

// eachMember visits the strings, numbers and nulls of an object, however deep. It reports whether the text is one.
func eachMember(text string, visit func(path, value string)) bool {
	var object map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !strings.HasPrefix(text, "{") || decoder.Decode(&object) != nil || int(decoder.InputOffset()) != len(text) {
		return false
	}
	walk("", object, visit)
	return true
}

func walk(path string, node any, visit func(path, value string)) {
	switch node := node.(type) {
	case map[string]any:
		for key, inner := range node {
			walk(path+"\x00"+key, inner, visit)
		}
	case []any:
		for i, inner := range node {
			walk(path+"\x00"+strconv.Itoa(i), inner, visit)
		}
	case string:
		visit(path, node)
	case json.Number:
		visit(path, strings.TrimSuffix(node.String(), ".0"))
	case nil:
		visit(path, "")
	}
}
