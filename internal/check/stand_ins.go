package check

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/preflight"
	"github.com/genkan-ingress/genkan/internal/store"
)

// Gateway API serves a route only if a chain of other objects is there. Files often hold one end
// of it, and a user may not list it all, so the check makes up what the input could not have shown.

// The classes of the chart.
const (
	// SharedClass has the address of the Ingresses.
	SharedClass    = "genkan"
	dedicatedClass = "genkan-dedicated"
)

func standInData(key store.Key) *store.Data {
	data, pair := emptyData(key), preflight.Certificate()
	if data.Values = map[string]string{"ca.crt": pair}; key.Kind == store.KindSecret {
		maps.Copy(data.Values, map[string]string{
			"auth": "user:{PLAIN}password", "tls.crt": pair, "tls.key": pair, "key.pem": pair, "client-id": "stand-in", "client-secret": pair,
		})
	}
	return data
}

func (run *run) standIn(object store.Object) {
	run.objects.Put(object)
	run.standIns = append(run.standIns, object.Meta().Key)
}

func (run *run) lacks(key store.Key) bool { return store.Get[store.Object](run.objects, key) == nil }

// addParents makes up what objects of Gateway API belong to, before anything is compiled.
func (r *Result) addParents(run *run, everyNamespace bool) {
	for key, object := range r.objects {
		if route, is := object.(*store.Route); is && r.unseen[store.KindGateway] != "" && run.isAnnotated(route) {
			run.addGatewaysOf(route)
		}
		namespace := store.Key{Kind: store.KindNamespace, Name: key.Namespace}
		if key.Kind.IsGatewayAPI() && key.Namespace != "" && r.objects[namespace] == nil && everyNamespace {
			run.objects.Put(&store.Namespace{Metadata: store.Metadata{Key: namespace}, Labels: map[string]string{corev1.LabelMetadataName: key.Namespace}})
		}
	}
	for _, key := range run.objects.Keys(store.KindGateway) {
		name := string(store.Get[*store.Gateway](run.objects, key).Spec.GatewayClassName)
		if (name == SharedClass || name == dedicatedClass) && (r.fromFiles() || r.unseen[store.KindGatewayClass] != "") {
			run.addClass(name)
		}
	}
}

func (run *run) addClass(name string) {
	class := &store.GatewayClass{Spec: gatewayv1.GatewayClassSpec{ControllerName: gatewayv1.GatewayController(run.GatewayController)}}
	if class.Key = (store.Key{Kind: store.KindGatewayClass, Name: name}); !run.lacks(class.Key) {
		return
	}
	if name == dedicatedClass {
		parameters := store.Key{Kind: store.KindConfigMap, Namespace: "(stand-in)", Name: name}
		class.Spec.ParametersRef = &gatewayv1.ParametersReference{Kind: "ConfigMap", Namespace: new(gatewayv1.Namespace(parameters.Namespace)), Name: name}
		run.objects.Put(emptyData(parameters))
	}
	run.objects.Put(class)
}

func emptyData(key store.Key) *store.Data {
	return &store.Data{Metadata: store.Metadata{Key: key}, Version: "stand-in", Loaded: "stand-in"}
}

// isAnnotated reports whether a route has annotations that only this controller would read.
func (run *run) isAnnotated(route *store.Route) bool {
	return (route.Kind == store.KindHTTPRoute || route.Kind == store.KindGRPCRoute) && slices.ContainsFunc(slices.Collect(maps.Keys(route.Annotations)), func(name string) bool {
		return strings.HasPrefix(name, run.AnnotationsPrefix+"/") || strings.HasPrefix(name, "genkan.io/")
	})
}

// addGatewaysOf attaches a route to shared Gateways that take any route. Nothing is known of their listeners.
func (run *run) addGatewaysOf(route *store.Route) {
	attached := new(*route)
	attached.Parents = slices.Clone(route.Parents)
	for i, ref := range route.Parents {
		key, isParent := parentOf(route.Namespace, ref)
		if !isParent || key.Kind != store.KindGateway {
			continue
		}
		attached.Parents[i].SectionName, attached.Parents[i].Port = nil, nil
		gateway := &store.Gateway{Spec: gatewayv1.GatewaySpec{GatewayClassName: SharedClass, Listeners: []gatewayv1.Listener{{
			Name: "http", Port: 80, Protocol: gatewayv1.HTTPProtocolType,
			AllowedRoutes: &gatewayv1.AllowedRoutes{Namespaces: &gatewayv1.RouteNamespaces{From: new(gatewayv1.NamespacesFromAll)}},
		}}}}
		gateway.Key = key
		run.standIn(gateway)
	}
	run.objects.Put(attached)
}

// parentOf returns the object that a route's reference names, and whether Genkan could serve it.
func parentOf(namespace string, ref gatewayv1.ParentReference) (key store.Key, isParent bool) {
	key = store.Key{Kind: store.Kind(ptr.Deref(ref.Kind, "Gateway")), Namespace: string(ptr.Deref(ref.Namespace, gatewayv1.Namespace(namespace))), Name: string(ref.Name)}
	return key, ptr.Deref(ref.Group, gatewayv1.GroupName) == gatewayv1.GroupName && (key.Kind == store.KindGateway || key.Kind == store.KindListenerSet)
}

// addReferenced makes up what objects of Gateway API have been found to lack. It reports whether it has added any.
func (r *Result) addReferenced(run *run) (added bool) {
	for _, key := range run.compiler.Served() {
		if key.Kind == store.KindIngress {
			continue
		}
		_, isRoute := r.objects[key].(*store.Route)
		for _, d := range run.compiler.Diagnostics(key) {
			switch absent := d.Absent; {
			case r.unseen[absent.Kind] == "" || !run.lacks(absent):
				continue
			case absent.Kind == store.KindService && isRoute && r.options.Trusted: // an Ingress may name a port that it lacks, which a check would tell
				run.standIn(&store.Service{Metadata: store.Metadata{Key: absent}, Ports: r.portsOf(absent)})
			case key.Kind == store.KindGatewayClass:
				run.standIn(emptyData(absent))
			case absent.Kind != store.KindService && !isRoute:
				run.standIn(standInData(absent))
			default:
				continue
			}
			added = true
		}
	}
	return added
}

// portsOf lists the ports that routes name of Services with this one's name.
func (r *Result) portsOf(service store.Key) (ports []store.ServicePort) {
	for _, object := range r.objects {
		route, is := object.(*store.Route)
		if !is {
			continue
		}
		for _, ref := range backendsOf(route) {
			if string(ref.Name) == service.Name && ref.Port != nil {
				ports = append(ports, store.ServicePort{Port: *ref.Port, UDP: route.Kind == store.KindUDPRoute})
			}
		}
	}
	return ports
}

func backendsOf(route *store.Route) (refs []gatewayv1.BackendObjectReference) {
	for _, rule := range route.HTTP {
		for _, backend := range rule.BackendRefs {
			refs = append(refs, backend.BackendObjectReference)
		}
		for _, filter := range rule.Filters {
			if filter.RequestMirror != nil {
				refs = append(refs, filter.RequestMirror.BackendRef)
			} else if filter.ExternalAuth != nil {
				refs = append(refs, filter.ExternalAuth.BackendRef)
			}
		}
	}
	for _, rule := range route.GRPC {
		for _, backend := range rule.BackendRefs {
			refs = append(refs, backend.BackendObjectReference)
		}
	}
	for _, backend := range slices.Concat(route.Streams...) {
		refs = append(refs, backend.BackendObjectReference)
	}
	return refs
}
