package value

import (
	"regexp"
	"strings"
)

// PathMayMatch guesses whether a path that no router holds would match a request's. One that
// looks like a regex is tried as that too, by Go, or by its literal start if Go cannot read it.
func PathMayMatch(written string, exact bool, path string) bool {
	if exact {
		return written == path
	}
	if strings.HasPrefix(path+"/", strings.TrimSuffix(written, "/")+"/") {
		return true
	}
	if !LooksLikeRegex(written) {
		return false
	}
	if regex, err := regexp.Compile("(?i)^" + strings.TrimPrefix(written, "^")); err == nil {
		return regex.MatchString(path)
	}
	literal, _ := LiteralPrefix(written)
	return strings.HasPrefix(path, literal)
}

// LooksLikeRegex reports whether a path has more of a regex than dots.
func LooksLikeRegex(path string) bool { return strings.ContainsAny(path, `\+*?()|[]{}^$`) }
