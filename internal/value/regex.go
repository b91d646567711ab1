package value

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

var (
	pcreOnly   = regexp.MustCompile(`\\.|[*+?}]\+|\(\?(?:P<|\||R\)|\d+\))|\(\?P=\w+\)|\(\*[A-Z_]+\)`)
	lookBehind = regexp.MustCompile(`\(\?<[=!](?:[^()\\\[]|\\.|\[[^\]]*\])*?(?:[*+?]|\{\d+,)`)
)

// GuessRegex validates a PCRE pattern when there is no NGINX to ask. It is right
// about common patterns, and may be wrong about PCRE's rarest syntax.
func GuessRegex(pattern string) error {
	if _, err := regexp.Compile(pattern); err == nil {
		return nil
	}
	if lookBehind.MatchString(pattern) {
		return errors.New("lookbehind assertion is not fixed length")
	}
	dialect := pcreOnly.ReplaceAllStringFunc(pattern, func(found string) string {
		switch {
		case found[0] == '\\' && strings.Contains("KhHRNXQE_", found[1:]):
			return "x"
		case found[0] == '\\':
			return found
		case found[1] == '+':
			return found[:1]
		case found == "(?P<":
			return "(?<"
		case found == "(?|":
			return "(?:"
		}
		return "x"
	})
	if _, err := regexp2.Compile(dialect); err != nil {
		reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
		return errors.New(reason)
	}
	return nil
}

// quantifier matches a quantifier that allows zero repetitions. Things that are not atoms may come
// before it: an empty quote, a comment, options or a plus.
var quantifier = regexp.MustCompile(`^(?:\\Q\\E|\\E|\(\?#[^)]*\)|\(\?[A-Za-z-]*\)|\+\??)*[*?{]`)

// LiteralPrefix returns the plain text that a pattern starts with, and whether that is all of it.
func LiteralPrefix(pattern string) (prefix string, whole bool) {
	end := strings.IndexAny(pattern, `\.+*?()|[]{}^$`)
	if end < 0 {
		return pattern, true
	}
	if quantifier.MatchString(pattern[end:]) {
		_, size := utf8.DecodeLastRuneInString(pattern[:end])
		end -= size // the last character is optional
	}
	return pattern[:end], false
}

// HasAlternatives reports whether a pattern has a | outside every group, so that
// a match need not start with its literal prefix. When in doubt, it reports true.
func HasAlternatives(pattern string) bool {
	if !strings.Contains(pattern, "|") {
		return false
	}
	if strings.Contains(pattern, `\Q`) || strings.Contains(pattern, "(?#") || strings.Contains(pattern, "[]") ||
		strings.Contains(pattern, "[^]") || strings.Contains(pattern, "[:") {
		return true
	}
	depth, inClass := 0, false
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '\\':
			i++
		case inClass:
			inClass = c != ']'
		case c == '[':
			inClass = true
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '|' && depth <= 0:
			return true
		}
	}
	return false
}

// CutRegex reads NGINX's ~REGEX and ~*REGEX, of which the second ignores case.
func CutRegex(text string) (regex string, isRegex bool) {
	if regex, found := strings.CutPrefix(text, "~*"); found {
		return "(?i)" + regex, true
	}
	return strings.CutPrefix(text, "~")
}
