package gateway

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// filters is what a rule's filters come to, perhaps with those of one of its backends after them.
type filters struct {
	request, response model.HeaderChanges
	path              *model.PathChange
	// redirect has no scheme and no port where those are the listener's.
	redirect *model.Redirect
	cors     *model.CrossOrigin
	copies   model.Copies
	auth     *model.ForwardAuth
	rewrites bool
}

// applyTo puts the filters into a policy, in place of the annotations that do the same.
func (f *filters) applyTo(d *draft) {
	d.RequestChanges, d.ResponseChanges, d.PathChange, d.Redirect, d.ForwardAuth = f.request, f.response, f.path, f.redirect, f.auth
	if f.cors != nil {
		d.CrossOrigin, d.CORS = f.cors, nil
	}
	if f.copies != nil {
		d.Copies, d.Mirror, d.profile.Mirror, d.profile.MirrorNoBody = f.copies, nil, false, false
	}
}

// readFilters returns the filters of a rule, or those of a backend after the rule's.
func (in *ruleReader) readFilters(owner string, list []gatewayv1.HTTPRouteFilter, ofRule *filters) *filters {
	f := *cmp.Or(ofRule, &filters{})
	f.request, f.response, f.copies = slices.Clip(f.request), slices.Clip(f.response), slices.Clip(f.copies)
	for i, spec := range list {
		in.readFilter(fmt.Sprintf("%s.filters[%d]", owner, i), spec, &f)
	}
	if len(list) > 0 && f.redirect != nil && f.rewrites {
		in.refuseFor(gatewayv1.RouteReasonIncompatibleFilters, owner+".filters", "a RequestRedirect and a URLRewrite cannot both apply; remove one.")
	}
	return &f
}

func (in *ruleReader) readFilter(field string, spec gatewayv1.HTTPRouteFilter, f *filters) {
	switch kind := spec.Type; {
	case kind == gatewayv1.HTTPRouteFilterRequestHeaderModifier && spec.RequestHeaderModifier != nil:
		f.request = append(f.request, in.readHeaderChanges(field, spec.RequestHeaderModifier, mayChangeInRequest)...)
	case kind == gatewayv1.HTTPRouteFilterResponseHeaderModifier && spec.ResponseHeaderModifier != nil:
		f.response = append(f.response, in.readHeaderChanges(field, spec.ResponseHeaderModifier, mayChangeInResponse)...)
	case kind == gatewayv1.HTTPRouteFilterRequestRedirect && spec.RequestRedirect != nil:
		f.redirect = in.readRedirect(field, spec.RequestRedirect)
	case kind == gatewayv1.HTTPRouteFilterURLRewrite && spec.URLRewrite != nil:
		if host := in.readHostname(field, spec.URLRewrite.Hostname); host != "" {
			f.request = append(f.request, model.HeaderChange{Name: "Host", Value: host})
		}
		f.path, f.rewrites = cmp.Or(in.readPathChange(field, spec.URLRewrite.Path), f.path), true
	case kind == gatewayv1.HTTPRouteFilterRequestMirror && spec.RequestMirror != nil:
		f.copies = append(f.copies, in.readMirror(field, spec.RequestMirror)...)
	case kind == gatewayv1.HTTPRouteFilterCORS && spec.CORS != nil:
		f.cors = in.readCORS(field, spec.CORS)
	case kind == gatewayv1.HTTPRouteFilterExternalAuth && spec.ExternalAuth != nil && f.auth != nil:
		in.refuseFor(gatewayv1.RouteReasonIncompatibleFilters, field, "only one ExternalAuth can apply to a request; remove one.")
	case kind == gatewayv1.HTTPRouteFilterExternalAuth && spec.ExternalAuth != nil:
		f.auth = in.readExternalAuth(field, spec.ExternalAuth)
	case kind == gatewayv1.HTTPRouteFilterExtensionRef && spec.ExtensionRef != nil:
		const format = "Genkan has no filter of the kind %s; remove it, or use an annotation."
		kind := value.Quote(string(spec.ExtensionRef.Kind))
		in.refuse(field, format, kind)
		in.out.unresolved = cmp.Or(in.out.unresolved, newProblem(gatewayv1.RouteReasonInvalidKind, field, format, kind))
	default:
		in.refuse(field, "the type %s is unknown, or the field of that name is missing; correct the filter, or remove it.", value.Quote(string(kind)))
	}
}

// mayChangeInRequest is false for the headers that belong to the connection, and for those that NGINX copies from others.
func mayChangeInRequest(c model.HeaderChange) bool {
	switch strings.ToLower(c.Name) {
	case "upgrade", "x-original-forwarded-for", "x-original-forwarded-host":
		return false
	case "te", "expect", "keep-alive", "proxy": // NGINX removes these anyway
		return c.Value == ""
	case "host":
		return c.Value != "" && !c.Add
	}
	return true
}

func mayChangeInResponse(c model.HeaderChange) bool {
	name := strings.ToLower(c.Name)
	return name != "connection" && name != "keep-alive" && name != "upgrade" && (name != "date" || c.Value != "")
}

func (in *ruleReader) readHeaderChanges(field string, spec *gatewayv1.HTTPHeaderFilter, mayChange func(model.HeaderChange) bool) (changes model.HeaderChanges) {
	add := func(c model.HeaderChange) {
		_, badName := value.ParseHeaderName(strings.ReplaceAll(c.Name, "$", "_")) // here a dollar sign starts no variable
		_, badValue := value.ParseLine(c.Value)
		switch {
		case badName != nil:
			in.refuse(field, "it %v.", badName)
		case badValue != nil:
			in.refuse(field, "the value of %s %v.", c.Name, badValue)
		case !mayChange(c):
			in.refuse(field, "NGINX does not allow this change to the header %s; leave it out.", c.Name)
		case !slices.ContainsFunc(changes, func(earlier model.HeaderChange) bool {
			return strings.EqualFold(earlier.Name, c.Name) && earlier.Add == c.Add && (earlier.Value == "") == (c.Value == "")
		}):
			changes = append(changes, c)
		}
	}
	for _, h := range spec.Set {
		add(model.HeaderChange{Name: string(h.Name), Value: h.Value})
	}
	for _, h := range spec.Add {
		add(model.HeaderChange{Name: string(h.Name), Value: h.Value, Add: true})
	}
	for _, name := range spec.Remove {
		add(model.HeaderChange{Name: name})
	}
	return changes
}

func (in *ruleReader) readHostname(field string, name *gatewayv1.PreciseHostname) string {
	host := string(ptr.Deref(name, ""))
	if host != "" && len(validation.IsDNS1123Subdomain(host)) > 0 {
		in.refuse(field, "%s is not a lower-case DNS name; write for example shop.example.com.", value.Quote(host))
	}
	return host
}

func (in *ruleReader) readRedirect(field string, spec *gatewayv1.HTTPRequestRedirectFilter) *model.Redirect {
	r := &model.Redirect{
		Code: ptr.Deref(spec.StatusCode, 302), Scheme: ptr.Deref(spec.Scheme, ""), Port: int(ptr.Deref(spec.Port, 0)),
		Host: in.readHostname(field, spec.Hostname), Path: in.readPathChange(field, spec.Path),
	}
	if !slices.Contains([]int{301, 302, 303, 307, 308}, r.Code) {
		in.refuse(field, "%d is not the status of a redirect; use 301, 302, 303, 307 or 308.", r.Code)
	}
	if r.Scheme != "" && usualPorts[r.Scheme] == 0 {
		in.refuse(field, "the scheme %s is unknown; use http or https.", value.Quote(r.Scheme))
	}
	return r
}

var usualPorts = map[string]int{"http": 80, "https": 443}

// redirectOn fills in what a redirect leaves to the listener.
func redirectOn(r model.Redirect, port int, https bool) *model.Redirect {
	if r.Scheme == "" {
		if r.Scheme, r.Port = "http", cmp.Or(r.Port, port); https {
			r.Scheme = "https"
		}
	}
	if r.Port == usualPorts[r.Scheme] {
		r.Port = 0
	}
	return &r
}

func (in *ruleReader) readPathChange(field string, spec *gatewayv1.HTTPPathModifier) *model.PathChange {
	switch {
	case spec == nil:
	case spec.Type == gatewayv1.FullPathHTTPPathModifier && spec.ReplaceFullPath != nil:
		return &model.PathChange{To: escapePath(*spec.ReplaceFullPath)}
	case spec.Type != gatewayv1.PrefixMatchHTTPPathModifier || spec.ReplacePrefixMatch == nil:
		in.refuse(field, "the path's type %s is unknown, or the field of that name is missing; use ReplaceFullPath or ReplacePrefixMatch.", value.Quote(string(spec.Type)))
	case len(in.matches) != 1 || in.matches[0].Prefix == "":
		in.refuse(field, "ReplacePrefixMatch needs a rule with exactly one match, of the type PathPrefix; split the rule.")
	default:
		return &model.PathChange{To: strings.TrimRight(escapePath(*spec.ReplacePrefixMatch), "/"), Prefix: new(in.matches[0].Exact)}
	}
	return nil
}

var escapeOrUnsafe = regexp.MustCompile(`%[[:xdigit:]]{2}|[^\w/.~!$&'()*+,;=:@-]`)

// escapePath makes a URL's path of any text. It keeps the escapes that the text has.
func escapePath(text string) string {
	return escapeOrUnsafe.ReplaceAllStringFunc("/"+strings.TrimPrefix(text, "/"), func(found string) string {
		if len(found) > 1 && found[0] == '%' {
			return found
		}
		return "%" + strings.ReplaceAll(fmt.Sprintf("% X", found), " ", "%")
	})
}

var originSyntax = regexp.MustCompile(`^(https?)://(\*|(?:\*\.)?[a-z0-9.-]+)(:\d+)?$`)

func (in *ruleReader) readCORS(field string, spec *gatewayv1.HTTPCORSFilter) *model.CrossOrigin {
	cors := &model.CrossOrigin{
		Credentials: ptr.Deref(spec.AllowCredentials, false), MaxAge: int(cmp.Or(spec.MaxAge, 5)),
		Methods: nameList(spec.AllowMethods), Headers: nameList(spec.AllowHeaders), Expose: nameList(spec.ExposeHeaders),
	}
	if _, err := value.ParseLine(cors.Methods + cors.Headers + cors.Expose); err != nil {
		in.refuse(field, "a name %v.", err)
	}
	for _, origin := range spec.AllowOrigins {
		switch parts := originSyntax.FindStringSubmatch(strings.ToLower(string(origin))); {
		case origin == "*":
			cors.Origins = append(cors.Origins, "*")
		case parts == nil:
			in.refuse(field, "%s is not an origin; write for example https://example.com.", value.Quote(string(origin)))
		default:
			cors.Origins = append(cors.Origins, parts[1]+"://"+parts[2]+cmp.Or(parts[3], fmt.Sprint(":", usualPorts[parts[1]])))
		}
	}
	return cors
}

// nameList returns a header's value, which is a star alone if the list has one.
func nameList[T ~string](names []T) string {
	var all []string
	for _, name := range names {
		if name == "*" {
			return "*"
		}
		all = append(all, string(name))
	}
	return strings.Join(all, ", ")
}
