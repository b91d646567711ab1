package check

import (
	"fmt"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// addGatewayAPI judges an object of Gateway API. A ReferenceGrant shows only in what it permits.
func (w *reporter) addGatewayAPI(object store.Object) {
	meta := object.Meta()
	run := w.runOf(meta.Key)
	switch {
	case meta.Kind == store.KindReferenceGrant:
		return
	case run == nil:
		w.judge(meta, []diagnostic.Diagnostic{w.whyLeftOut(object)}).Verdict = Skipped
		return
	}
	// ingress-nginx serves no routes, so none can differ from it.
	findings := slices.DeleteFunc(w.compiled(run, meta.Key), func(d diagnostic.Diagnostic) bool { return d.Reason == diagnostic.Differs })
	if route, is := object.(*store.Route); is {
		findings = w.completeRoute(run, route, findings)
	}
	w.judge(meta, append(findings, w.closedByController(run, meta, findings)...))
}

// completeRoute is complete for a route, which has no raw snippets.
func (w *reporter) completeRoute(run *run, route *store.Route, findings []diagnostic.Diagnostic) []diagnostic.Diagnostic {
	if route.Kind != store.KindHTTPRoute && route.Kind != store.KindGRPCRoute {
		return findings
	}
	s := &subject{Ingress: &store.Ingress{Annotated: route.Annotated}, prefix: run.AnnotationsPrefix + "/", config: run.trial.config, findings: findings}
	s.inspectRules(run.trial)
	s.closeUnderBrokenGuard()
	s.noteIssuers()
	return s.findings
}

// gatewayVerdictOf is verdictOf for an object of Gateway API.
func gatewayVerdictOf(findings []diagnostic.Diagnostic) Verdict {
	verdict := verdictOf(findings)
	leavesOut := func(d diagnostic.Diagnostic) bool {
		return d.Severity == diagnostic.Warning && strings.HasPrefix(d.Field, "spec") &&
			!slices.Contains([]diagnostic.Reason{diagnostic.Certificate, diagnostic.Loop, diagnostic.Unverified}, d.Reason)
	}
	if verdict == Differs || (verdict == Works || verdict == Unverified) && slices.ContainsFunc(findings, leavesOut) {
		return Incomplete
	}
	return verdict
}

// whyLeftOut says why no controller of the check serves an object.
func (r *Result) whyLeftOut(object store.Object) diagnostic.Diagnostic {
	var why string
	switch o := object.(type) {
	case *store.GatewayClass:
		why = fmt.Sprintf("is of another controller; check it with --gateway-controller-name=%s.", o.Spec.ControllerName)
	case *store.Gateway:
		why = r.whyNotOfClass(string(o.Spec.GatewayClassName))
	case *store.ListenerSet:
		ref := o.Spec.ParentRef
		why = r.whyNoParent(o.Namespace, []gatewayv1.ParentReference{{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name}})
	case *store.Route:
		why = r.whyNoParent(o.Namespace, o.Parents)
	default:
		why = "names no Service that a route of this controller leads to."
	}
	return diagnostic.New(object.Meta(), "", diagnostic.Note, diagnostic.NoEffect, "%s", why)
}

const unwatched = "is in a namespace that the controller does not watch."

func (r *Result) whyNotOfClass(name string) string {
	key := store.Key{Kind: store.KindGatewayClass, Name: name}
	switch class, _ := r.objects[key].(*store.GatewayClass); {
	case r.runOf(key) != nil:
		return unwatched
	case class != nil:
		return fmt.Sprintf("has the class %q of another controller; check it with --gateway-controller-name=%s.", name, class.Spec.ControllerName)
	case r.fromFiles():
		return fmt.Sprintf("has the class %q, which is not in the input; if that is Genkan's, add its GatewayClass.", name)
	case r.unseen[key.Kind] != "":
		return fmt.Sprintf("has the class %q, and you may not list any GatewayClass.", name)
	}
	return fmt.Sprintf("has the class %q, and there is no such GatewayClass.", name)
}

func (r *Result) whyNoParent(namespace string, refs []gatewayv1.ParentReference) string {
	why := "names no Gateway in spec.parentRefs."
	for _, ref := range refs {
		switch key, isParent := parentOf(namespace, ref); {
		case !isParent:
		case r.runOf(key) != nil:
			return unwatched
		case r.objects[key] != nil:
			why = fmt.Sprintf("belongs to %s, which is skipped.", key)
		case r.fromFiles():
			return fmt.Sprintf("names %s, which is not in the input; add that to check it.", key)
		default:
			return fmt.Sprintf("names %s, which does not exist, or which you may not list.", key)
		}
	}
	return why
}

// assumeForGatewayAPI says what the verdicts on objects of Gateway API rest on.
func (w *reporter) assumeForGatewayAPI() {
	w.Assumptions = append(w.Assumptions, w.gaps...)
	for _, run := range w.runs {
		servesSome := slices.ContainsFunc(run.compiler.Served(), func(key store.Key) bool { return key.Kind.IsGatewayAPI() })
		if servesSome && run.workload.Name != "" && !run.EnableGatewayAPI {
			w.assume("%s serves no Gateway until it has --enable-gateway-api.", run.workload.Key)
		}
	}
}
