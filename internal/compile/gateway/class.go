package gateway

import (
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// The chart's classes, which files may name without holding them.
const (
	sharedClass    = "genkan"
	dedicatedClass = "genkan-dedicated"
)

// class is a GatewayClass of ours.
type class struct {
	store.Versioned
	// dedicated says that each Gateway has an address of its own.
	dedicated  bool
	parameters Parameters
	// refused is why the parameters cannot be used.
	refused *problem
	// passthrough says that the shared HTTPS port can serve TLS streams.
	passthrough bool
}

var portsUnit = store.Key{Kind: kindPorts}

func (f *FrontEnd) updateClass(pass *compile.Pass, key store.Key) {
	v := f.view(pass, key)
	var current *class
	var result *compile.Result
	if object := compile.Own[*store.GatewayClass](v.View); object != nil && string(object.Spec.ControllerName) == f.controller {
		current = &class{Versioned: object.Versioned, passthrough: v.Options().EnableSSLPassthrough}
		if ref := object.Spec.ParametersRef; ref != nil {
			current.dedicated = true
			current.parameters, current.refused = v.readParameters(ref)
		}
		result = &compile.Result{Loading: v.Waiting(), Diagnostics: aboutAll(&object.Metadata, current.refused)}
	}
	pass.SetResult(key, result)
	if pass.Finish(v.View) {
		compile.Replace(f.classes, key.Name, current)
		pass.MarkReaders(compiled(key))
		pass.Mark(portsUnit)
	}
}

func (v *view) readParameters(ref *gatewayv1.ParametersReference) (parameters Parameters, p *problem) {
	const field, reason = "spec.parametersRef", gatewayv1.GatewayClassReasonInvalidParameters
	name := value.Ref{Namespace: string(ptr.Deref(ref.Namespace, "")), Name: ref.Name}
	if ref.Group != "" || ref.Kind != "ConfigMap" || name.Namespace == "" {
		return parameters, newProblem(reason, field, `does not name a ConfigMap; write group: "", kind: ConfigMap, and its name and namespace.`)
	}
	configMap, _ := v.Data(store.KindConfigMap, name)
	if configMap == nil {
		return parameters, missing(reason, field, store.KeyOf(store.KindConfigMap, name))
	}
	parameters, err := parseParameters(configMap)
	if err != nil {
		return parameters, newProblem(reason, field, "%s: %v.", configMap.Key, err)
	}
	return parameters, nil
}

// classNamed returns nil for a class that is not ours.
func (v *view) classNamed(name string) *class {
	key := store.Key{Kind: store.KindGatewayClass, Name: name}
	v.Depend(compiled(key))
	if v.Options().Folder && (name == sharedClass || name == dedicatedClass) && compile.Read[*store.GatewayClass](v.View, key) == nil {
		return &class{dedicated: name == dedicatedClass}
	}
	return v.all.classes[name]
}

// updatePorts opens the pools for the class and not for its first Gateway, so that no Gateway costs a reload.
func (f *FrontEnd) updatePorts(pass *compile.Pass, key store.Key) {
	v, pools := f.view(pass, key), model.Pools{}
	for _, c := range f.classes {
		if c.dedicated && v.checkPools() == nil {
			pools = v.Options().GatewayPorts
		}
	}
	pass.Finish(v.View)
	pass.SetPorts(f.sharedPlaces > 0, pools)
}

// checkPools returns why no Gateway can have an address of its own, or nil.
func (v *view) checkPools() *problem {
	const field, reason = "spec.gatewayClassName", gatewayv1.GatewayReasonNoResources
	if v.Options().Folder {
		p := newProblem(reason, field, "the class gives each Gateway a Service, which takes a cluster. To serve it with --manifests, use a class with no parameters, such as %s.", sharedClass)
		p.kind = diagnostic.Unverified
		return p
	}
	if err := v.Refusal(model.PortSubject, model.PoolsPort); err != nil {
		return newProblem(reason, field, "NGINX cannot open the ports of --gateway-ports: %v. Tell the administrator.", err)
	}
	return nil
}
