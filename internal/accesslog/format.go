// Package accesslog reads NGINX's access log back into variables, by the log_format that wrote it.
package accesslog

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Format is a log_format.
type Format struct {
	// Names lists its variables, in lower case and with no dollar sign.
	Names []string

	line    pattern
	escaped bool
	// members is set if the format is a JSON object. It has a pattern for each value, by its path.
	members map[string]*pattern
}

// pattern is a literal text, and then variables that are each followed by one.
type pattern struct {
	start string
	parts []part
}

type part struct {
	// slot is the variable's place in Names.
	slot  int
	shape shape
	after string
}

var (
	variable = regexp.MustCompile(`\$(?:\{(\w+)\}|(\w+))`)
	// The controller puts the format between single quotes, so NGINX reads these in it. Some people close and reopen the quotes.
	seam       = regexp.MustCompile(`([^\\])'\s+'`)
	confEscape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")
)

// ParseFormat takes a format as the ConfigMap has it. escaped is false under escape=none. The two other kinds of escape need not be told apart.
func ParseFormat(text string, escaped bool) (*Format, error) {
	text = strings.TrimSpace(confEscape.Replace(seam.ReplaceAllString(text, "$1")))
	if strings.Contains(text, "\n") {
		return nil, errors.New("has a line break, and only a log with a line for each request can be read")
	}
	f := &Format{escaped: escaped}
	f.line = f.compile(text, escaped)
	f.members = f.compileMembers(text)
	return f, nil
}

func (f *Format) compile(text string, escaped bool) (p pattern) {
	literals := variable.Split(text, -1)
	p.start = literals[0]
	for i, m := range variable.FindAllStringSubmatch(text, -1) {
		name := strings.ToLower(m[1] + m[2])
		if !slices.Contains(f.Names, name) {
			f.Names = append(f.Names, name)
		}
		runsOn := literals[i+1] == "" && i+2 < len(literals)
		p.parts = append(p.parts, part{slot: slices.Index(f.Names, name), shape: shapeOf(name, escaped, runsOn), after: literals[i+1]})
	}
	return p
}

// Match reads a line into values, which has a place for each of Names. A variable that had no value is empty.
func (f *Format) Match(line string, values []string) bool {
	escaped := f.escaped && strings.Contains(line, `\`)
	if !f.line.match(line, values) {
		if escaped = false; !f.matchMembers(line, values) {
			return false
		}
	}
	for i, value := range values {
		if value == "-" {
			values[i] = ""
		} else if escaped {
			values[i] = unescape(value)
		}
	}
	return true
}

// maxTries bounds the work on a line that has its separators in many places.
const maxTries = 500

func (p *pattern) match(text string, values []string) bool {
	rest, found := strings.CutPrefix(text, p.start)
	tries := maxTries
	return found && matchParts(p.parts, rest, values, &tries)
}

// matchParts gives each variable the shortest text after which the others still fit.
func matchParts(parts []part, text string, values []string, tries *int) bool {
	if len(parts) == 0 {
		return text == ""
	}
	p := &parts[0]
	for from := 0; *tries > 0 && from <= len(text); {
		end := p.nextEnd(text, from, len(parts) == 1)
		if end < 0 {
			return false
		}
		value := text[:end]
		fit := p.shape.fit(value)
		if fit == whole && p.shape.list && p.after == " " && strings.HasPrefix(text[end:], " : ") {
			fit = partial
		}
		if fit == whole && matchParts(parts[1:], text[end+len(p.after):], values, tries) {
			values[p.slot] = value
			return true
		} else if fit == never {
			return false
		}
		from = end + 1
		*tries--
	}
	return false
}

// nextEnd returns the first place, no sooner than from, at which the variable may end, or -1.
func (p *part) nextEnd(text string, from int, isLast bool) int {
	end := -1
	switch {
	case isLast && strings.HasSuffix(text, p.after):
		end = len(text) - len(p.after)
	case isLast:
	case p.after == "": // the next variable follows at once, so this one takes all that it can
		end = p.shape.span(text)
	default:
		end = from + strings.Index(text[from:], p.after)
	}
	if end < from {
		return -1
	}
	return end
}

// unescape undoes both of NGINX's kinds of escape: \x22, and JSON's. Bytes that are no UTF-8 stay as they are.
func unescape(text string) string {
	var plain []byte
	for {
		before, rest, found := strings.Cut(text, `\`)
		if !found || rest == "" {
			if plain == nil {
				return text
			}
			return string(append(plain, text...))
		}
		plain = append(plain, before...)
		r, isRune, tail, err := strconv.UnquoteChar(text[len(before):], '"')
		switch {
		case err != nil: // such as \/
			plain, text = append(plain, rest[0]), rest[1:]
		case isRune:
			plain, text = append(plain, string(r)...), tail
		default:
			plain, text = append(plain, byte(r)), tail
		}
	}
}
