package gateway

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// match is a route of the model that has no policy or backend yet.
type match struct {
	model.Route
	// specificity orders the matches that the router does not: those of one path, and regexes. The greater comes first.
	specificity [5]int
	// conditions is equal among matches that ask the same of a request besides its path.
	conditions string
	// ingressPath is the path within a regex that is written the way an Ingress matches.
	ingressPath string
}

// The places in a match's specificity.
const (
	byPattern = iota
	byMethodPattern
	byMethod
	byHeaders
	byQuery
)

const (
	typeExact = "Exact"
	typeRegex = "RegularExpression"
)

func (in *ruleReader) readMatches() {
	field := func(i int) string { return fmt.Sprintf("%s.matches[%d]", in.field(), i) }
	if in.isGRPC() {
		for i, spec := range in.route.GRPC[in.index].Matches {
			in.matches = append(in.matches, in.readGRPCMatch(field(i), spec))
		}
	}
	for i, spec := range in.spec.Matches {
		in.matches = append(in.matches, in.readHTTPMatch(field(i), spec))
	}
	if len(in.matches) == 0 {
		in.matches = []match{prefixMatch("/", "/")}
	}
}

func (in *ruleReader) readHTTPMatch(field string, spec gatewayv1.HTTPRouteMatch) match {
	m := in.readPath(field+".path", ptr.Deref(spec.Path, gatewayv1.HTTPPathMatch{}))
	when := model.Conditions{Method: string(ptr.Deref(spec.Method, ""))}
	if method := gatewayv1.HTTPMethod(when.Method); method == gatewayv1.HTTPMethodConnect || method == gatewayv1.HTTPMethodTrace {
		in.Warn(field+".method", diagnostic.NoEffect, "can never match, as NGINX answers every %s request with 405; remove the match.", when.Method)
	}
	for i, h := range spec.Headers {
		in.addHeaderMatch(&when, fmt.Sprintf("%s.headers[%d]", field, i), string(h.Name), string(ptr.Deref(h.Type, typeExact)), h.Value)
	}
	for i, q := range spec.QueryParams {
		when.Query = in.addValueMatch(when.Query, fmt.Sprintf("%s.queryParams[%d]", field, i), string(q.Name), string(ptr.Deref(q.Type, typeExact)), q.Value)
	}
	return m.with(when)
}

func (in *ruleReader) readPath(field string, spec gatewayv1.HTTPPathMatch) match {
	kind, text := ptr.Deref(spec.Type, gatewayv1.PathMatchPathPrefix), ptr.Deref(spec.Value, "/")
	if kind == typeRegex {
		return in.regexPath(field, text)
	}
	path, err := url.PathUnescape(text)
	if err != nil || !strings.HasPrefix(path, "/") || !utf8.ValidString(path) {
		in.refuse(field, "%s is not a path; start it with a slash, and use %% only to escape UTF-8.", value.Quote(text))
		path = "/" + strings.TrimPrefix(strings.ToValidUTF8(text, ""), "/")
	}
	if kind == typeExact {
		return match{Route: model.Route{Exact: path, Path: text}}
	} else if kind != gatewayv1.PathMatchPathPrefix {
		in.refuse(field, "the type %s is unknown; use Exact, PathPrefix or RegularExpression.", value.Quote(string(kind)))
	}
	return prefixMatch(path, text)
}

func prefixMatch(path, written string) match {
	stem := strings.TrimRight(path, "/")
	return match{Route: model.Route{Exact: stem, Prefix: stem + "/", Path: written}}
}

// ingressRegex is a path that matches in any case and with no end, as on an Ingress. An idle flag may pad it, for its order.
var ingressRegex = regexp.MustCompile(`^\(\?i-s:(.*)\)\.\*(?:\(\?s+\))?$`)

func (in *ruleReader) regexPath(field, text string) match {
	pattern, literal, inner := unanchored(text), "", ""
	if parts := ingressRegex.FindStringSubmatch(pattern); parts != nil && !value.HasAlternatives(parts[1]) && in.view.CheckRegex(parts[1]) == nil {
		inner = parts[1]
		literal, _ = value.LiteralPrefix(inner)
	} else if !value.HasAlternatives(pattern) {
		literal, _ = value.LiteralPrefix(strings.TrimPrefix(pattern, "(?i)")) // the router ignores its case anyway
	}
	m := match{Route: model.Route{Path: text, Regex: &model.Regex{Literal: lowerASCII(literal), CaseSensitive: true}}, ingressPath: inner}
	m.specificity[byPattern] = len(pattern)
	if inner != "" && in.out.ingressBackends { // for $location_path, metrics and the path of a cookie
		m.Path = inner
	}
	if in.checkRegex(field, text) {
		m.Regex.Pattern = whole(pattern)
	} else if len(literal) <= 1 { // as a regex it would take the whole host from every other rule
		return prefixMatch("/", text)
	}
	return m
}

// unanchored drops the anchors of a pattern that is matched as a whole anyway.
func unanchored(pattern string) string {
	pattern = strings.TrimPrefix(pattern, "^")
	if body, anchored := strings.CutSuffix(pattern, "$"); anchored && !strings.HasSuffix(body, `\`) {
		return body
	}
	return pattern
}

// whole lets a dot match a line break, with which a client could otherwise step around a rule.
func whole(pattern string) string { return `^(?s:` + pattern + `)\z` }

// checkRegex judges the pattern by itself too, or a stray parenthesis could undo the anchors.
func (in *ruleReader) checkRegex(field, text string) bool {
	err := cmp.Or(in.view.CheckRegex(text), in.view.CheckRegex(whole(unanchored(text))))
	if err != nil {
		in.refuse(field, "%s is not a regex: %v; correct it.", value.Quote(text), err)
	}
	return err == nil
}

// lowerASCII lowers what Lua's string.lower does, and no more.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

var usualHeaderName = regexp.MustCompile(`^[\w-]+$`)

func (in *ruleReader) addHeaderMatch(when *model.Conditions, field, name, kind, text string) {
	const format = "can never match, as NGINX drops a header with a name like %s; use hyphens, or have the administrator set %s."
	switch {
	case !in.Config.IgnoreInvalidHeaders:
	case !usualHeaderName.MatchString(name):
		in.Warn(field, diagnostic.NoEffect, format, value.Quote(name), "ignore-invalid-headers to false")
	case strings.Contains(name, "_") && !in.Config.EnableUnderscoresInHeaders:
		in.Warn(field, diagnostic.NoEffect, format, value.Quote(name), "enable-underscores-in-headers")
	}
	when.Headers = in.addValueMatch(when.Headers, field, strings.ToLower(name), kind, text)
}

// addValueMatch keeps only the first match of a name. One that cannot be read takes every value, for its rule to refuse.
func (in *ruleReader) addValueMatch(list []model.ValueMatch, field, name, kind, text string) []model.ValueMatch {
	switch {
	case slices.ContainsFunc(list, func(m model.ValueMatch) bool { return m.Name == name }):
		return list
	case kind == typeExact:
		return append(list, model.ValueMatch{Name: name, Value: text})
	case kind != typeRegex:
		in.refuse(field, "the type %s is unknown; use Exact or RegularExpression.", value.Quote(kind))
	case in.checkRegex(field, text):
		return append(list, model.ValueMatch{Name: name, Regex: whole(unanchored(text))})
	}
	return append(list, model.ValueMatch{Name: name, Regex: "^"})
}

func (m match) with(when model.Conditions) match {
	if when.Method == "" && when.Headers == nil && when.Query == nil {
		return m
	}
	byName := func(x, y model.ValueMatch) int { return cmp.Compare(x.Name, y.Name) }
	slices.SortFunc(when.Headers, byName)
	slices.SortFunc(when.Query, byName)
	m.specificity[byMethod], m.specificity[byHeaders], m.specificity[byQuery] = min(1, len(when.Method)), len(when.Headers), len(when.Query)
	m.When, m.conditions = &when, model.Digest(fmt.Sprintf("%q", when))
	return m
}

func (in *ruleReader) readGRPCMatch(field string, spec gatewayv1.GRPCRouteMatch) match {
	var when model.Conditions
	for i, h := range spec.Headers {
		in.addHeaderMatch(&when, fmt.Sprintf("%s.headers[%d]", field, i), string(h.Name), string(ptr.Deref(h.Type, typeExact)), h.Value)
	}
	return in.readMethod(field+".method", ptr.Deref(spec.Method, gatewayv1.GRPCMethodMatch{})).with(when)
}

// readMethod matches the path of a call, which is /SERVICE/METHOD.
func (in *ruleReader) readMethod(field string, spec gatewayv1.GRPCMethodMatch) match {
	kind, service, method := ptr.Deref(spec.Type, typeExact), ptr.Deref(spec.Service, ""), ptr.Deref(spec.Method, "")
	written := "/" + cmp.Or(service, "*") + "/" + cmp.Or(method, "*")
	var parts [2]string
	switch {
	case service == "" && method == "":
		return prefixMatch("/", "/")
	case kind == typeRegex:
		if service != "" && !in.checkRegex(field+".service", service) || method != "" && !in.checkRegex(field+".method", method) {
			return prefixMatch("/", written)
		}
		parts = [2]string{unanchored(service), unanchored(method)}
	case kind != typeExact:
		in.refuse(field, "the type %s is unknown; use Exact or RegularExpression.", value.Quote(string(kind)))
		return prefixMatch("/", written)
	case service == "":
		parts[1] = regexp.QuoteMeta(method)
	case method == "": // a service counts for more than a method does
		return match{Route: model.Route{Prefix: "/" + service + "/", Final: true, Path: written}}
	default:
		return match{Route: model.Route{Exact: written, Path: written}}
	}
	pattern := whole(fmt.Sprintf("/(?:%s)/(?:%s)", cmp.Or(parts[0], "[^/]+"), cmp.Or(parts[1], "[^/]+")))
	if err := in.view.CheckRegex(pattern); err != nil {
		in.refuse(field, "the service and the method together are not a regex: %v; correct them.", err)
		return prefixMatch("/", written)
	}
	m := match{Route: model.Route{Path: written, Regex: &model.Regex{Pattern: pattern, CaseSensitive: true}}}
	m.specificity[byPattern], m.specificity[byMethodPattern] = len(service), len(method)
	return m
}
