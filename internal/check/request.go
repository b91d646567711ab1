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
	if onGateway {
		compiled.Global.Settings.Listeners = listenersOf(compiled)
	}
	return compiled
}

// listenersOf stands in for the leader, which gives a port of NGINX to each port of a Gateway with an address of its own.
func listenersOf(compiled *compile.Delta) (listeners []model.Listener) {
	const unused = 1 << 16 // no URL has these ports
	seen := map[string]bool{}
	for _, host := range compiled.Hosts {
		if name := dedicatedListener(host); name != "" && !seen[name] {
			seen[name] = true
			listeners = append(listeners, model.Listener{Name: name, Port: unused + len(listeners), PublicPort: host.Listener.Port})
		}
	}
	return listeners
}

// dedicatedListener returns "" for a host on the shared address.
func dedicatedListener(host *model.Host) string {
	if host == nil || host.Listener == nil {
		return ""
	}
	if name, _ := model.SplitHostName(host.Name); name != model.SharedHTTP && name != model.SharedHTTPS {
		return name
	}
	return ""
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
			if winner.Name == "" {
				found = append(found, run.elsewhere(object.Meta())...)
			}
		}
	}
	slices.SortStableFunc(found, byPlace)
	return found
}

// elsewhere says how to ask about a route that is served on a Gateway's own address.
func (run *run) elsewhere(route *store.Metadata) []diagnostic.Diagnostic {
	for _, name := range run.compiler.Result(route.Key).Hosts {
		if host := run.model.Hosts[name]; dedicatedListener(host) != "" && run.model.Global.Settings.Listeners == nil {
			return []diagnostic.Diagnostic{diagnostic.New(route, "", diagnostic.Note, diagnostic.NoEffect,
				"is served on an address of its own; ask about that with --gateway %s and the port %d.", host.Listener.Gateway, host.Listener.Port)}
		}
	}
	return nil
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
