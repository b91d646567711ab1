package gateway

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// problem is why a condition is false.
type problem struct {
	// reason is the condition's.
	reason string
	// field is a path such as spec.rules[0].backendRefs[1], and message has the value and the fix.
	field   string
	message diagnostic.Text
	// absent is the object that is named but does not exist.
	absent store.Key
	// kind is the reason of its Event, if that does not follow from the rest.
	kind diagnostic.Reason
}

func newProblem[R ~string](reason R, field, format string, args ...any) *problem {
	return &problem{reason: string(reason), field: field, message: diagnostic.Textf(format, args...)}
}

func (p *problem) String() string {
	return diagnostic.Diagnostic{Field: p.field, Message: p.message.Message}.Detail()
}

// about returns the problem as a warning.
func (p *problem) about(object *store.Metadata) diagnostic.Diagnostic {
	reason := diagnostic.BadValue
	switch p.reason {
	case "RefNotPermitted", "NotAllowedByListeners", "NotAllowed":
		reason = diagnostic.Forbidden
	case "HostnameConflict", "ProtocolConflict", "Conflicted":
		reason = diagnostic.Conflict
	}
	if p.absent.Name != "" {
		reason = diagnostic.Missing
	}
	d := diagnostic.New(object, p.field, diagnostic.Warning, cmp.Or(p.kind, reason), "%s", p.message)
	d.Absent = p.absent
	return d
}

// aboutAll returns as warnings those of the problems that are not nil.
func aboutAll(object *store.Metadata, problems ...*problem) (all []diagnostic.Diagnostic) {
	for _, p := range problems {
		if p != nil {
			all = append(all, p.about(object))
		}
	}
	return all
}

// missing is the problem of an object that does not exist.
func missing[R ~string](reason R, field string, key store.Key) *problem {
	p := newProblem(reason, field, "%s %s.", key, diagnostic.DoesNotExist)
	p.absent = key
	return p
}

// resolveSecret returns the Secret that a Gateway or a ListenerSet names, or why it may not. invalid is the reason for a wrong kind.
func resolveSecret[R ~string](v *view, from store.Key, field string, ref gatewayv1.SecretObjectReference, invalid R) (value.Ref, *problem) {
	name := value.Ref{Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(from.Namespace))), Name: string(ref.Name)}
	if group, kind := ptr.Deref(ref.Group, ""), ptr.Deref(ref.Kind, "Secret"); group != "" || kind != "Secret" {
		return name, newProblem(invalid, field, "the kind %q of the group %q holds no certificate for Genkan; name a Secret.", kind, group)
	}
	return name, v.checkGrant(from, field, store.KeyOf(store.KindSecret, name))
}

// resolveBackend returns the port of a Service that a route names, or why it cannot be used.
func (v *view) resolveBackend(from store.Key, field string, ref gatewayv1.BackendObjectReference) (compile.BackendRef, store.ServicePort, *problem) {
	backend := compile.BackendRef{
		Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(from.Namespace))), Service: string(ref.Name),
		Port: strconv.Itoa(int(ptr.Deref(ref.Port, 0))), UDP: from.Kind == store.KindUDPRoute,
	}
	fail := func(p *problem) (compile.BackendRef, store.ServicePort, *problem) {
		return backend, store.ServicePort{}, p
	}
	if group, kind := ptr.Deref(ref.Group, ""), ptr.Deref(ref.Kind, "Service"); group != "" || kind != "Service" {
		return fail(newProblem(gatewayv1.RouteReasonInvalidKind, field, "the kind %q of the group %q is no backend for Genkan; name a Service.", kind, group))
	}
	key := backend.ServiceKey()
	if p := v.checkGrant(from, field, key); p != nil {
		return fail(p)
	}
	if found := v.CheckBackend(backend); found != nil {
		p := newProblem(gatewayv1.RouteReasonBackendNotFound, field, "%s", found.Message)
		p.absent = found.Absent
		return fail(p)
	}
	service := compile.Read[*store.Service](v.View, key)
	// An Ingress may name a target port, but a route may not.
	at := -1
	if service != nil {
		at = slices.IndexFunc(service.Ports, func(p store.ServicePort) bool { return p.UDP == backend.UDP && p.Port == ptr.Deref(ref.Port, 0) })
	}
	switch {
	case at >= 0:
		return backend, service.Ports[at], nil
	case service != nil && service.ExternalName != "" && ref.Port != nil:
		return backend, store.ServicePort{Port: *ref.Port, UDP: backend.UDP}, nil
	}
	return fail(newProblem(gatewayv1.RouteReasonBackendNotFound, field, "%s", backend.NoSuchPort(cmp.Or(service, &store.Service{Metadata: store.Metadata{Key: key}}))))
}
