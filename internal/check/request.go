package check

import (
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Model returns all that NGINX would hold for the controller that serves a host, or with onGateway the Gateways.
// If the input lists no pods at all, each backend gets the stand-in as its endpoint.
func (r *Result) Model(host string, onGateway bool, standIn model.Endpoint) *compile.Delta {
	_, parent, _ := strings.Cut(host, ".")
	at := slices.IndexFunc(r.runs, func(run *run) bool { return run.model.Hosts[host] != nil || run.model.Hosts["*."+parent] != nil })
	if at < 0 || onGateway {
		at = slices.IndexFunc(r.runs, func(run *run) bool { return run.gateways })
	}
	compiled, listsPods := r.runs[at].model, r.has(store.KindSlice)
	for _, backend := range compiled.Backends {
		if backend != nil && !listsPods && len(backend.Endpoints) == 0 && backend.External == nil {
			backend.Endpoints = []model.Endpoint{standIn}
		}
	}
	return compiled
}

// Concerning returns what affects a request: why the object that gets it is closed, and why others that name its host are not served.
func (r *Result) Concerning(host string, winner store.Key) (found []diagnostic.Diagnostic) {
	for key, object := range r.objects {
		if key != winner && !namesHost(object, host) {
			continue
		}
		run := r.runOf(key)
		if ingress, is := object.(*store.Ingress); is && run == nil {
			found = append(found, r.whySkipped(ingress))
		} else if run == nil {
			found = append(found, r.whyLeftOut(object))
		} else {
			found = append(found, slices.DeleteFunc(run.compiler.Diagnostics(key), func(d diagnostic.Diagnostic) bool { return !bearsOnRequest(d, winner) })...)
		}
	}
	slices.SortStableFunc(found, byPlace)
	return found
}

func bearsOnRequest(d diagnostic.Diagnostic, winner store.Key) bool {
	switch {
	case d.Object == winner && d.Closes:
		return true
	case d.Object.Kind == store.KindIngress || d.Severity == diagnostic.Note:
		return false
	case d.Object == winner:
		return strings.HasPrefix(d.Field, "spec")
	}
	return d.Reason == diagnostic.Conflict || strings.HasPrefix(d.Field, "spec.parentRefs")
}

func namesHost(object store.Object, host string) bool {
	switch o := object.(type) {
	case *store.Ingress:
		return slices.ContainsFunc(o.Spec.Rules, func(rule networkingv1.IngressRule) bool { return rule.Host == host })
	case *store.Route:
		return o.Kind == store.KindHTTPRoute && len(o.Hostnames) == 0 || slices.ContainsFunc(o.Hostnames, func(name gatewayv1.Hostname) bool {
			suffix, isWildcard := strings.CutPrefix(string(name), "*")
			return suffix == host || isWildcard && strings.HasSuffix(host, suffix)
		})
	}
	return false
}
