package gateway

import (
	"fmt"
	"slices"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// gateway is what a Gateway of ours decides for all of its listeners, also for those of its ListenerSets.
type gateway struct {
	*store.Gateway
	class *class
	// refused is why it is not accepted, whatever its listeners are. They are then closed.
	refused *problem
	// unresolved is why it has no certificate to show to backends.
	unresolved         *problem
	backendCertificate backendCertificate
	// validation holds the checks of client certificates by port, and under 0 the default.
	validation map[int]clientCheck
}

// parent is what a route can name: a Gateway or a ListenerSet.
type parent struct {
	*store.Versioned
	gateway *gateway
	// refused is why a ListenerSet is no part of its Gateway. It then has no listeners.
	refused     *problem
	listeners   []*listener
	diagnostics []diagnostic.Diagnostic
	// certificates are those that its listeners name.
	certificates    []*model.Certificate
	certificateUses []compile.CertificateUse
	// declared is what a merged parent is a copy of. loading says that a newer declaration waits for a Secret.
	declared *parent
	loading  bool
}

func mergeUnit(gateway store.Key) store.Key {
	gateway.Kind = kindMerge
	return gateway
}

func (f *FrontEnd) updateGateway(pass *compile.Pass, key store.Key) {
	v := f.view(pass, key)
	var current *parent
	if object := compile.Own[*store.Gateway](v.View); object != nil {
		current = v.parseGateway(object)
	}
	if !f.finishParent(pass, v, key, current) {
		return
	}
	delete(f.gateways, key)
	if current != nil {
		f.gateways[key] = current.gateway
	}
	pass.MarkReaders(compiled(key))
}

// finishParent keeps what a Gateway or a ListenerSet declares. One that waits for a Secret stays as it was.
func (f *FrontEnd) finishParent(pass *compile.Pass, v *view, key store.Key, current *parent) (changed bool) {
	if !pass.Finish(v.View) {
		if old := f.declared[key]; old != nil {
			old.loading = true
		}
		pass.SetResult(key, &compile.Result{Loading: true})
		return false
	}
	if old := compile.Replace(f.declared, key, current); old != nil {
		compile.ChangeList(f.sets, old.gateway.Key, compile.Removing(old))
		pass.Mark(mergeUnit(old.gateway.Key))
	}
	if current == nil {
		pass.HoldCertificates(key, nil)
		pass.SetResult(key, nil)
		return true
	}
	if key.Kind == store.KindListenerSet {
		compile.ChangeList(f.sets, current.gateway.Key, compile.Adding(current, func(a, b *parent) int { return byAge(&a.Annotated, &b.Annotated) }))
	}
	pass.HoldCertificates(key, current.certificates)
	pass.Mark(mergeUnit(current.gateway.Key))
	return true
}

// parseGateway returns nil for a Gateway that is not ours.
func (v *view) parseGateway(object *store.Gateway) *parent {
	c := v.classNamed(string(object.Spec.GatewayClassName))
	if c == nil || !v.Watches(object.Namespace) {
		return nil
	}
	g := &gateway{Gateway: object, class: c, refused: checkGateway(object, c), validation: v.readValidations(object)}
	g.backendCertificate, g.unresolved = v.readBackendCertificate(object)
	p := &parent{Versioned: &object.Versioned, gateway: g, diagnostics: aboutAll(&object.Metadata, g.refused, g.unresolved)}
	if infrastructure := object.Spec.Infrastructure; !c.dedicated && infrastructure != nil && len(infrastructure.Labels)+len(infrastructure.Annotations) > 0 {
		p.warn("spec.infrastructure", diagnostic.NoEffect, "has no effect, as the Gateway shares Genkan's own Service. For a Service of its own, use a class such as %s.", dedicatedClass)
	}
	if object.Spec.DefaultScope == gatewayv1.GatewayDefaultScopeAll {
		p.warn("spec.defaultScope", diagnostic.Unsupported, "is not supported; name the Gateway in each route's parentRefs.")
	}
	v.readListeners(p, object.Spec.Listeners)
	return p
}

// checkGateway returns why a Gateway cannot be accepted, or nil.
func checkGateway(object *store.Gateway, c *class) *problem {
	if p := unreadGuard(&object.Versioned, gatewayv1.GatewayReasonInvalid, " The Gateway's listeners are closed."); p != nil {
		return p
	}
	if infrastructure := object.Spec.Infrastructure; infrastructure != nil && infrastructure.ParametersRef != nil {
		return newProblem(gatewayv1.GatewayReasonInvalidParameters, "spec.infrastructure.parametersRef",
			"Genkan takes parameters only from the GatewayClass; remove this. The Gateway's listeners are closed.")
	}
	for i, address := range object.Spec.Addresses {
		// The shared address may be a name, but a Service can ask only for an IP address.
		kind := ptr.Deref(address.Type, gatewayv1.IPAddressType)
		if kind != gatewayv1.IPAddressType && (kind != gatewayv1.HostnameAddressType || c.dedicated) {
			return newProblem(gatewayv1.GatewayReasonUnsupportedAddress, fmt.Sprintf("spec.addresses[%d]", i),
				"the type %q is not supported; write IPAddress. The Gateway's listeners are closed.", kind)
		}
	}
	return nil
}

func (f *FrontEnd) updateListenerSet(pass *compile.Pass, key store.Key) {
	v := f.view(pass, key)
	var current *parent
	if object := compile.Own[*store.ListenerSet](v.View); object != nil {
		current = v.parseListenerSet(object)
	}
	f.finishParent(pass, v, key, current)
}

// parseListenerSet returns nil unless the set names a Gateway of ours.
func (v *view) parseListenerSet(object *store.ListenerSet) *parent {
	ref := object.Spec.ParentRef
	key, _ := parentKey(object.Namespace, gatewayv1.ParentReference{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name})
	v.Depend(compiled(key))
	g := v.all.gateways[key]
	if g == nil || !v.Watches(object.Namespace) {
		return nil
	}
	p := &parent{Versioned: &object.Versioned, gateway: g}
	allowed := ptr.Deref(ptr.Deref(g.Spec.AllowedListeners, gatewayv1.AllowedListeners{}).Namespaces, gatewayv1.ListenerNamespaces{})
	if !v.admits(namespaces{ptr.Deref(allowed.From, gatewayv1.NamespacesFromNone), allowed.Selector, g.Namespace}, object.Namespace) {
		p.refused = newProblem(gatewayv1.ListenerSetReasonNotAllowed, "spec.parentRef",
			"%s takes no ListenerSet from the namespace %s; ask for that in its spec.allowedListeners.", key, object.Namespace)
		p.diagnostics = aboutAll(&object.Metadata, p.refused)
		return p
	}
	listeners := make([]gatewayv1.Listener, len(object.Spec.Listeners))
	for i, entry := range object.Spec.Listeners {
		listeners[i] = gatewayv1.Listener(entry)
	}
	v.readListeners(p, listeners)
	return p
}

func (v *view) readListeners(p *parent, specs []gatewayv1.Listener) {
	for i := range specs {
		p.listeners = append(p.listeners, v.readListener(p, fmt.Sprintf("spec.listeners[%d]", i), &specs[i]))
	}
	p.diagnostics = slices.Concat(p.diagnostics, v.ignoreAnnotations(&p.Annotated).Diagnostics, aboutUnread(p.Versioned))
}

// ignoreAnnotations warns of each annotation on an object that has no HTTP requests of its own.
func (v *view) ignoreAnnotations(object *store.Annotated) *annotation.Reader {
	in := annotation.NewReader(object, v.Options().AnnotationsPrefix, v.Config(), func(*annotation.Declaration) bool { return true })
	if len(object.Annotations) > 0 {
		for _, d := range annotation.All() {
			if d.Name != FromIngress.Name { // which also tells readers where an object comes from
				in.Ignore("has no effect on a "+string(object.Kind)+"; annotations work on an HTTPRoute or a GRPCRoute.", d.Name)
			}
		}
	}
	return in
}

func (p *parent) warn(field string, reason diagnostic.Reason, format string, args ...any) {
	p.diagnostics = append(p.diagnostics, diagnostic.New(&p.Metadata, field, diagnostic.Warning, reason, format, args...))
}
