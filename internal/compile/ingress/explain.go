package ingress

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// inquiry answers a question about one request.
type inquiry struct {
	*compile.Inquiry
	view *view
}

// Explain implements compile.FrontEnd.
func (f *frontEnd) Explain(question *compile.Inquiry) {
	q := &inquiry{question, &view{View: question.View, all: f}}
	if q.Closed && isOfIngresses(q.Host) {
		q.explainClosed()
	}
	if q.Handshake != nil && isOfIngresses(q.Handshake.Host) {
		q.explainCertificate()
	}
	for _, object := range q.Sorted(store.KindIngress, func(object store.Object) bool { return q.concerns(object.(*store.Ingress)) }) {
		q.explainOther(object.(*store.Ingress))
	}
}

func isOfIngresses(host string) bool {
	listener, _ := model.SplitHostName(host)
	return listener == ""
}

// draft builds a host once more, for what its builder knows and its record does not keep.
func (q *inquiry) draft(host string) *hostBuilder {
	return draftHost(q.view, host, q.view.claimants(host), nil)
}

func (q *inquiry) explainClosed() {
	if ing := q.view.all.ingresses[q.Object]; ing != nil {
		q.Closers(q.Object, func(d diagnostic.Diagnostic) bool { return !ing.isAboutOtherPath(d, q.RoutePath) })
		return
	}
	var members []store.Key
	for _, ing := range q.draft(q.Host).members {
		members = append(members, ing.Key)
	}
	q.HostClosers(members)
}

func (ing *ingress) isAboutOtherPath(d diagnostic.Diagnostic, text string) bool {
	return strings.Contains(d.Field, ".http.paths[") && !slices.ContainsFunc(ing.rules, func(r rule) bool {
		return slices.ContainsFunc(r.paths, func(p path) bool { return p.text == text && p.field() == d.Field })
	})
}

// concerns is a quick test, which the Ingresses of other hosts fail.
func (q *inquiry) concerns(object *store.Ingress) bool {
	if object.Key == q.Object && !q.Unmatched {
		return false
	}
	fit, _ := q.fitOf(object)
	return fit != compile.NoFit || slices.ContainsFunc(object.Spec.Rules, func(r networkingv1.IngressRule) bool { return q.MissesHost(r.Host) != "" })
}

// fitOf returns how well an Ingress fits the request's name, and the host of the rules that would apply.
// It reads the object as it is written, since one of another class is never compiled.
func (q *inquiry) fitOf(object *store.Ingress) (best compile.Fit, ruleHost string) {
	if object.Spec.DefaultBackend != nil && len(object.Spec.Rules) == 0 {
		best = compile.AnyName
	}
	prefix := q.Options().AnnotationsPrefix + "/"
	for _, r := range object.Spec.Rules {
		host := cmp.Or(r.Host, model.DefaultHost)
		fit := compile.FitOf(host)
		if fit > best && (host == q.Name || host == wildcardOver(q.Name) || host == model.DefaultHost) {
			best, ruleHost = fit, r.Host
		}
		if best < compile.ByName && wwwCounterpart(host) == q.Name && object.Annotations[prefix+fromToWWW.Name] == "true" {
			best, ruleHost = compile.ByName, r.Host
		}
	}
	if text := object.Annotations[prefix+serverAlias.Name]; text != "" && len(object.Spec.Rules) > 0 {
		aliases, _ := parseAliases(text)
		for _, alias := range aliases {
			if fit := compile.FitOf(alias); fit > best && (alias == q.Name || aliasPattern(alias) != "" && matchesRegex(aliasPattern(alias), q.Name)) {
				best = fit
				ruleHost = slices.MinFunc(object.Spec.Rules, func(x, y networkingv1.IngressRule) int { return strings.Compare(x.Host, y.Host) }).Host
			}
		}
	}
	return best, ruleHost
}

// matchesRegex uses Go's regexes, which take linear time whoever wrote them.
func matchesRegex(pattern, text string) bool {
	if len(pattern) > compile.MaxRegexLength {
		return false
	}
	matches, _ := regexp.MatchString(pattern, text)
	return matches
}

// contestant returns the field of a path that would compete for the request, or "".
func (q *inquiry) contestant(object *store.Ingress, fit compile.Fit, ruleHost string) string {
	for i, r := range object.Spec.Rules {
		if r.Host != ruleHost || r.HTTP == nil {
			continue
		}
		for j, p := range r.HTTP.Paths {
			exact := p.PathType != nil && *p.PathType == networkingv1.PathTypeExact
			if text := cmp.Or(p.Path, "/"); value.PathMayMatch(text, exact, q.Path) && q.Contests(fit, text, exact) {
				return path{rule: i, index: j}.field()
			}
		}
	}
	if object.Spec.DefaultBackend != nil && q.Contests(fit, "", false) {
		return path{rule: -1}.field()
	}
	return ""
}

// explainOther is for an Ingress that does not have the request's route.
func (q *inquiry) explainOther(object *store.Ingress) {
	fit, ruleHost := q.fitOf(object)
	if fit <= compile.AnyName {
		for i, r := range object.Spec.Rules {
			if how := q.MissesHost(r.Host); how != "" {
				q.Say(compile.NearHost, &object.Metadata, fmt.Sprintf("spec.rules[%d].host", i), "%s", how)
			}
		}
	}
	field := q.contestant(object, fit, ruleHost)
	if field == "" && fit <= compile.FitOf(q.Hostname()) {
		return
	}
	ing := q.view.all.ingresses[object.Key]
	if ing == nil {
		if !q.view.isOurs(object) { // else it is about to be compiled
			q.explainForeign(object)
		}
		return
	}
	q.Add(compile.Unserved, q.Diagnostics(ing.Key, func(d diagnostic.Diagnostic) bool { return q.leavesOut(d, field) }, q.Name, wildcardOver(q.Name), q.Hostname())...)
}

// leavesOut reports whether a diagnostic keeps an Ingress, or its path with this field, from the request.
func (q *inquiry) leavesOut(d diagnostic.Diagnostic, field string) bool {
	switch {
	case d.Field == field:
		return d.Closes || d.Reason == diagnostic.NoEffect || d.Reason == diagnostic.Unsupported || d.Reason == diagnostic.Conflict
	case strings.Contains(d.Field, ".http.paths["):
		return false
	case d.Field == serverAlias.Name && d.Reason == diagnostic.NoEffect:
		return true
	case d.Closes:
		return !q.Closed // else it is told as the cause of that
	}
	return d.Field == "spec.rules" && d.Reason == diagnostic.Conflict
}

// explainForeign says why isOurs is false.
func (q *inquiry) explainForeign(object *store.Ingress) {
	say := func(field, format string, args ...any) {
		q.Say(compile.Unserved, &object.Metadata, field, format, args...)
	}
	if why := q.WhyUnwatched(object.Namespace); why != "" {
		say("", "%s", why)
		return
	}
	const field = "spec.ingressClassName"
	legacy, hasLegacy := object.Annotations[LegacyClassAnnotation]
	switch name := object.Spec.IngressClassName; {
	case name != nil:
		key := store.Key{Kind: store.KindClass, Name: *name}
		if class := compile.Read[*store.Class](q.View, key); class != nil {
			say(field, "has the class %q, which belongs to the controller %s and not to %s; %s", *name, class.Controller, q.Options().ControllerClass, q.classAdvice())
		} else if o := q.Options(); o.NoClasses && !o.Folder {
			say(field, "has the class %q, which is not this controller's; %s", *name, q.classAdvice())
		} else {
			say(field, "has the class %q, and there is no such IngressClass; %s", *name, q.classAdvice())
		}
	case hasLegacy:
		say(LegacyClassAnnotation, "has the class %q, and --ingress-class is %q; remove the annotation, and %s", legacy, q.Options().IngressClass, q.classAdvice())
	default:
		say("", "has no class, and the controller runs without --watch-ingress-without-class; %s", q.classAdvice())
	}
}

func (q *inquiry) classAdvice() string {
	var names []string
	for _, class := range q.Sorted(store.KindClass, func(class store.Object) bool { return q.view.isOurClass(class.(*store.Class)) }) {
		names = append(names, class.Meta().Name)
	}
	if o := q.Options(); names == nil && !o.Folder && !o.NoClasses {
		return fmt.Sprintf("create an IngressClass with the controller %s, and name it in spec.ingressClassName.", o.ControllerClass)
	}
	return "set spec.ingressClassName to " + cmp.Or(strings.Join(names, " or "), q.Options().IngressClass) + "."
}
