package manifest

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

type report func(field, message string)

// validate makes the API server's checks that matter here: those that tell a
// half-saved object, and those that the compiler relies on.
func validate(kind store.Kind, object Object, fault report) {
	checkName := func(field, name string, problems []string) {
		if name == "" {
			fault(field, "is missing.")
		} else if len(problems) > 0 {
			fault(field, value.Quote(name)+" is not a name of lower-case letters, digits and hyphens.")
		}
	}
	checkName("metadata.name", object.GetName(), validation.IsDNS1123Subdomain(object.GetName()))
	if namespace := object.GetNamespace(); namespace != "" {
		checkName("metadata.namespace", namespace, validation.IsDNS1123Label(namespace))
	}
	if kind == store.KindIngress || kind.IsGatewayAPI() {
		for _, name := range slices.Sorted(maps.Keys(object.GetAnnotations())) {
			if len(validation.IsQualifiedName(strings.ToLower(name))) > 0 {
				fault("metadata.annotations", value.Quote(name)+" is not a name such as example.com/some-name, so Kubernetes refuses it.")
			}
		}
	}
	switch o := object.(type) {
	case *networkingv1.Ingress:
		validateIngress(&o.Spec, fault)
	case *corev1.Service:
		validateService(&o.Spec, fault)
	case *discoveryv1.EndpointSlice:
		validateSlice(o, fault)
	}
}

func validateIngress(spec *networkingv1.IngressSpec, fault report) {
	if class := spec.IngressClassName; class != nil && len(validation.IsDNS1123Subdomain(*class)) > 0 {
		fault("spec.ingressClassName", value.Quote(*class)+" is not the name of a class, such as nginx.")
	}
	if spec.DefaultBackend != nil {
		validateBackend("spec.defaultBackend", *spec.DefaultBackend, fault)
	} else if len(spec.Rules) == 0 {
		fault("spec", "needs rules or a defaultBackend.")
	}
	types := []networkingv1.PathType{networkingv1.PathTypeExact, networkingv1.PathTypePrefix, networkingv1.PathTypeImplementationSpecific}
	for i, rule := range spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		if len(rule.HTTP.Paths) == 0 {
			fault(fmt.Sprintf("spec.rules[%d].http", i), "needs paths.")
		}
		for j, path := range rule.HTTP.Paths {
			field := fmt.Sprintf("spec.rules[%d].http.paths[%d]", i, j)
			if path.PathType == nil || !slices.Contains(types, *path.PathType) {
				fault(field+".pathType", "must be Prefix, Exact or ImplementationSpecific.")
			} else if !strings.HasPrefix(path.Path, "/") && (path.Path != "" || *path.PathType != networkingv1.PathTypeImplementationSpecific) {
				fault(field+".path", value.Quote(path.Path)+" must start with a slash.")
			}
			validateBackend(field+".backend", path.Backend, fault)
		}
	}
}

func validateBackend(field string, backend networkingv1.IngressBackend, fault report) {
	switch service := backend.Service; {
	case backend.Resource != nil:
	case service == nil || len(validation.IsDNS1123Label(service.Name)) > 0:
		fault(field, "needs service.name, the name of a Service.")
	case (service.Port.Name == "") == (service.Port.Number == 0):
		fault(field+".service", "needs port.number or port.name.")
	case service.Port.Name != "" && len(validation.IsDNS1123Label(service.Port.Name)) > 0, service.Port.Number < 0 || service.Port.Number > 65535:
		fault(field+".service.port", "is not a port's name, or a number from 1 to 65535.")
	}
}

func validateService(spec *corev1.ServiceSpec, fault report) {
	if spec.Type == corev1.ServiceTypeExternalName && spec.ExternalName == "" {
		fault("spec.externalName", "is missing.")
	} else if spec.Type != corev1.ServiceTypeExternalName && spec.ClusterIP != corev1.ClusterIPNone && len(spec.Ports) == 0 {
		fault("spec.ports", "is missing.")
	}
	if _, err := netip.ParseAddr(spec.ClusterIP); err != nil && spec.ClusterIP != "" && spec.ClusterIP != corev1.ClusterIPNone {
		fault("spec.clusterIP", value.Quote(spec.ClusterIP)+" is not an IP address.")
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		if port.Port < 1 || port.Port > 65535 || port.TargetPort.IntVal < 0 || port.TargetPort.IntVal > 65535 {
			fault(fmt.Sprintf("spec.ports[%d]", i), "needs a port from 1 to 65535.")
		} else if port.TargetPort.IntVal == 0 && port.TargetPort.StrVal == "" {
			port.TargetPort.IntVal = port.Port
		}
	}
}

func validateSlice(slice *discoveryv1.EndpointSlice, fault report) {
	if slice.AddressType == "" {
		fault("addressType", "is missing; write IPv4 or IPv6.")
	}
	for i, port := range slice.Ports {
		if port.Port != nil && (*port.Port < 1 || *port.Port > 65535) {
			fault(fmt.Sprintf("ports[%d]", i), "needs a port from 1 to 65535.")
		}
	}
	for i, endpoint := range slice.Endpoints {
		field := fmt.Sprintf("endpoints[%d].addresses", i)
		if len(endpoint.Addresses) == 0 {
			fault(field, "is missing.")
		}
		for _, address := range endpoint.Addresses {
			if addr, err := netip.ParseAddr(address); (err != nil || addr.Zone() != "") && slice.AddressType != discoveryv1.AddressTypeFQDN {
				fault(field, value.Quote(address)+" is not an IP address.")
			}
		}
	}
}
