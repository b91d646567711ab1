package check

import (
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/ingress"
	"github.com/genkan-ingress/genkan/internal/store"
)

// overlay returns the input as it would be once the files were applied, and whether they replace anything in it.
// Their routes replace the Ingresses' rules for the same hosts, which are older and would otherwise keep serving them.
func (in *Input) overlay(files *Input) (both *Input, replaces bool, converted []string) {
	both = new(*in)
	both.objects, both.unseen = maps.Clone(in.objects), maps.Clone(in.unseen)
	both.faults = slices.Concat(in.faults, files.faults)
	both.controllers = append(slices.DeleteFunc(slices.Clone(in.controllers), func(old controller) bool {
		return slices.ContainsFunc(files.controllers, func(c controller) bool { return c.Key == old.Key })
	}), files.controllers...)
	if in.fromFiles() {
		maps.DeleteFunc(both.unseen, func(kind store.Kind, _ string) bool { return files.has(kind) })
	} else if files.has(store.KindGateway) { // the chart may yet have to install its classes
		both.unseen[store.KindGatewayClass] = "The files have Gateways"
	}
	converted = both.removeHosts(files.routeHostnames())
	for key, object := range files.objects {
		replaces = replaces || in.objects[key] != nil
		both.objects[key] = in.applied(object)
	}
	return both, replaces || len(converted) > 0, converted
}

// applied gives an object what the API server would: the age of the one that it replaces, and a class.
func (in *Input) applied(object store.Object) store.Object {
	switch o := object.(type) {
	case *store.Route:
		if old, replaces := in.objects[o.Key].(*store.Route); replaces {
			o.Created, o.Origin = old.Created, placeOf(&old.Annotated, o.Origin)
		}
	case *store.Ingress:
		old, replaces := in.objects[o.Key].(*store.Ingress)
		if replaces {
			o.Created, o.Origin = old.Created, placeOf(&old.Annotated, o.Origin)
		}
		if o.Spec.IngressClassName == nil && o.Annotations[ingress.LegacyClassAnnotation] == "" && !in.fromFiles() {
			o.Spec.IngressClassName = in.defaultClass()
			if replaces && old.Spec.IngressClassName != nil {
				o.Spec.IngressClassName = old.Spec.IngressClassName
			}
		}
	}
	return object
}

// placeOf keeps the old place of an object whose age is its place in the files.
func placeOf(old *store.Annotated, current *store.Origin) *store.Origin {
	if old.Created.IsZero() {
		return old.Origin
	}
	return current
}

func (in *Input) defaultClass() *string {
	for _, object := range in.objects {
		if class, is := object.(*store.Class); is && class.Default {
			return &class.Name
		}
	}
	return nil
}

// routeHostnames returns the hosts that the routes name. One with none stands for the rules with no host.
func (in *Input) routeHostnames() map[string]bool {
	names := map[string]bool{}
	for _, object := range in.objects {
		route, is := object.(*store.Route)
		if !is || route.Kind != store.KindHTTPRoute && route.Kind != store.KindGRPCRoute {
			continue
		}
		for _, name := range route.Hostnames {
			names[string(name)] = true
		}
		for _, ref := range route.Parents {
			key, _ := parentOf(route.Namespace, ref)
			if gateway, is := in.objects[key].(*store.Gateway); is && len(route.Hostnames) == 0 {
				addListenerNames(names, gateway, ref.SectionName)
			}
		}
	}
	return names
}

func addListenerNames(names map[string]bool, gateway *store.Gateway, section *gatewayv1.SectionName) {
	for _, listener := range gateway.Spec.Listeners {
		if section != nil && *section != listener.Name {
			continue
		}
		names[string(ptr.Deref(listener.Hostname, ""))] = true
	}
}

// removeHosts takes the rules for these hosts from the Ingresses, and names those that had any.
func (in *Input) removeHosts(names map[string]bool) (changed []string) {
	for key, object := range in.objects {
		old, is := object.(*store.Ingress)
		if !is {
			continue
		}
		rest := new(*old)
		rest.Spec.Rules = slices.DeleteFunc(slices.Clone(old.Spec.Rules), func(rule networkingv1.IngressRule) bool { return names[rule.Host] })
		if len(rest.Spec.Rules) == len(old.Spec.Rules) && (len(old.Spec.Rules) > 0 || !names[""]) {
			continue
		}
		changed, in.objects[key] = append(changed, key.Path()), rest
		if len(rest.Spec.Rules) == 0 {
			delete(in.objects, key)
		}
	}
	slices.Sort(changed)
	return changed
}
