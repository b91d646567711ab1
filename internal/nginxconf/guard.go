package nginxconf

import (
	"regexp"
	"slices"
)

var refusingDirective = regexp.MustCompile(`(?:^|[\s;{}"'])(?:allow|deny|return|rewrite|internal|include|auth_\w+|limit_(?:except|req|conn)|` +
	`(?:access|(?:server_)?rewrite)_by_lua\w*|ssl_verify_client|modsecurity\w*|more_(?:set|clear)_input_headers)(?:[\s;{"']|$)`)

// MayRefuse reports whether a snippet may have been meant to keep requests from a backend.
// It looks only for keywords, because it is also called on snippets that do not parse.
func MayRefuse(text string) bool { return refusingDirective.MatchString(text) }

var errorDirective = regexp.MustCompile(`error_page|_intercept_errors$|_cache$|_by_lua|^(?:deny|include|limit_req|limit_conn)$|^auth_|^modsecurity`)

// ShapesErrors reports whether the locations that inherit these directives may make or handle errors in their own way.
func ShapesErrors(directives []Directive) bool {
	return slices.ContainsFunc(directives, func(d Directive) bool { return errorDirective.MatchString(d.Name) })
}
