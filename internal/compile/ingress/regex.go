package ingress

import (
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// pathRegex is a path as a regex. One that cannot be used matches by its literal start alone.
type pathRegex struct {
	model.Regex
	err error
}

// readRegexes reads the paths that are regexes on any host, so that NGINX's verdict on each concerns its own Ingress.
func readRegexes(in *reader) {
	for _, r := range in.out.rules {
		for i := range r.paths {
			if e := (entry{path: &r.paths[i], ingress: in.out}); e.isRegex() {
				e.regex = in.view.readRegex(e.text)
			}
		}
	}
}

func (v *view) readRegex(pattern string) *pathRegex {
	literal, whole := value.LiteralPrefix(pattern)
	regex := &pathRegex{Regex: model.Regex{Literal: lowerASCII(literal)}}
	if whole {
		return regex
	}
	anchored := "^" + pattern
	if regex.err = v.CheckRegex(anchored); regex.err != nil {
		return regex
	}
	if regex.Pattern = anchored; value.HasAlternatives(pattern) {
		regex.Literal = ""
	}
	return regex
}

// literalLength is the length of the text that each match of a path starts with, without a last slash.
func literalLength(text string, isRegex bool) int {
	if isRegex && value.HasAlternatives(text) {
		return 0
	} else if isRegex {
		text, _ = value.LiteralPrefix(text)
	}
	return len(stem(text))
}

// lowerASCII lowers what Lua's string.lower does, and no more.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.ToValidUTF8(text, ""))
}
