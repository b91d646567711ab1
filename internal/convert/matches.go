package convert

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// maxPathLength is the CRD's.
const maxPathLength = 1024

const everyPath = "(?i-s:/).*"

// match takes the requests that one route of the model does.
type match struct {
	gatewayv1.HTTPPathMatch
	// route counts into the host's routes.
	route int
	// literal is how the paths start that a regex matches, in lower case.
	literal string
	// tooLong says that it takes more, as the path does not fit.
	tooLong bool
}

// matches leaves out the routes that can get no request, as Gateway API would order them in another way.
func (h *host) matches() (all []match) {
	exact, prefixes, regexes := map[string]bool{}, map[string]bool{}, map[string]bool{}
	hasLocations := false
	for i, route := range h.model.Routes {
		if _, isPath := h.outline.Policies[route.Policy]; !isPath {
			hasLocations = true // those of snippets come first
			continue
		}
		m := match{route: i}
		switch regex := route.Regex; {
		case regex != nil:
			pattern := wholePattern(regex, route.Path)
			if regexes[pattern] || regexes[everyPath] {
				continue
			}
			regexes[pattern], m.literal, m.HTTPPathMatch = true, regex.Literal, regexMatch(pattern)
			if pattern == everyPath && !hasLocations { // as a regex it comes before their prefixes
				m.HTTPPathMatch = anyPath()
			}
		// A prefix of Gateway API takes its stem too. Where that is another's, the host has an exact route for it.
		case route.Prefix != "" && !prefixes[route.Prefix] && isNormal(route.Prefix):
			prefixes[route.Prefix], m.HTTPPathMatch = true, plainMatch(gatewayv1.PathMatchPathPrefix, route.Path)
			exact[route.Exact] = true
		case route.Exact != "" && !exact[route.Exact] && isNormal(route.Exact):
			exact[route.Exact], m.HTTPPathMatch = true, plainMatch(gatewayv1.PathMatchExact, route.Exact)
		default:
			continue
		}
		all = append(all, m.shortened())
	}
	keepOrder(all)
	return all
}

// isNormal reports whether a request can have the path once NGINX has normalised it.
func isNormal(path string) bool {
	return strings.HasPrefix(path, "/") && !strings.Contains(path, "//") && !strings.Contains(path+"/", "/./") && !strings.Contains(path+"/", "/../")
}

func plainMatch(kind gatewayv1.PathMatchType, path string) gatewayv1.HTTPPathMatch {
	return gatewayv1.HTTPPathMatch{Type: &kind, Value: new(escape(path))}
}

func anyPath() gatewayv1.HTTPPathMatch { return plainMatch(gatewayv1.PathMatchPathPrefix, "/") }

// ruleFor returns one rule that has only a match.
func ruleFor(path gatewayv1.HTTPPathMatch) []gatewayv1.HTTPRouteRule {
	return []gatewayv1.HTTPRouteRule{{Matches: []gatewayv1.HTTPRouteMatch{{Path: &path}}}}
}

func escape(path string) string { return (&url.URL{Path: path}).EscapedPath() }

func regexMatch(pattern string) gatewayv1.HTTPPathMatch {
	return gatewayv1.HTTPPathMatch{Type: new(gatewayv1.PathMatchRegularExpression), Value: &pattern}
}

func (m *match) isRegex() bool { return *m.Type == gatewayv1.PathMatchRegularExpression }

// spells reports whether a route will know the regex for an Ingress's path.
func (m *match) spells(path string) bool { return strings.HasPrefix(*m.Value, "(?i-s:"+path+").*") }

// wholePattern writes a regex that is searched for as one that matches the whole path, with the same captures.
// A route's dot matches a line break, which must not get into a rewrite.
func wholePattern(regex *model.Regex, written string) string {
	pattern, flags := cmp.Or(strings.TrimPrefix(regex.Pattern, "^"), regexp.QuoteMeta(regex.Literal)), "(?i-s:"
	if regex.Pattern == "" && strings.EqualFold(pattern, written) {
		pattern = written
	}
	if regex.CaseSensitive {
		flags = "(?-s:"
	}
	if strings.LastIndex(pattern, `\Q`) > strings.LastIndex(pattern, `\E`) { // or it would quote the rest too
		pattern += `\E`
	}
	switch {
	case pattern == "" || pattern == "/":
		return everyPath
	case value.HasAlternatives(pattern): // only the first of them is anchored
		return ".*?" + flags + "^" + pattern + ").*"
	}
	return flags + pattern + ").*"
}

// shortened replaces a match that is too long with a regex for its start.
func (m match) shortened() match {
	if len(*m.Value) <= maxPathLength {
		return m
	}
	start := m.literal
	if !m.isRegex() {
		start, _ = url.PathUnescape(*m.Value) // it was escaped here
	}
	start = strings.ToLower(strings.ToValidUTF8(start[:min(len(start), maxPathLength/4)], ""))
	return match{HTTPPathMatch: regexMatch("(?i-s:" + regexp.QuoteMeta(start) + ").*"), route: m.route, literal: start, tooLong: true}
}

// keepOrder makes each regex longer than the later ones that could match the same path, by adding a flag that does nothing.
// Of equal lengths, a route would prefer the one with a header match, and then the older object.
func keepOrder(all []match) {
	for i := range slices.Backward(all) {
		m, least := &all[i], 0
		if !m.isRegex() {
			continue
		}
		for j := i + 1; j < len(all); j++ {
			if later := &all[j]; later.isRegex() && (strings.HasPrefix(m.literal, later.literal) || strings.HasPrefix(later.literal, m.literal)) {
				least = max(least, len(*later.Value)+1)
			}
		}
		if missing := least - len(*m.Value); missing > 0 {
			m.Value = new(*m.Value + "(?" + strings.Repeat("s", max(1, missing-len("(?)"))) + ")")
		}
	}
}
