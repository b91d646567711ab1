package store

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Kind is a kind of object.
type Kind string

// The kinds that the store holds.
const (
	KindIngress   Kind = "Ingress"
	KindClass     Kind = "IngressClass"
	KindService   Kind = "Service"
	KindSlice     Kind = "EndpointSlice"
	KindSecret    Kind = "Secret"
	KindConfigMap Kind = "ConfigMap"
	KindNamespace Kind = "Namespace"
)

// Key names an object.
type Key struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// KeyOf returns the key of the object that a reference names.
func KeyOf(kind Kind, ref value.Ref) Key {
	return Key{Kind: kind, Namespace: ref.Namespace, Name: ref.Name}
}

// Path is NAMESPACE/NAME.
func (k Key) Path() string { return strings.TrimPrefix(k.Namespace+"/"+k.Name, "/") }

// KeyOfSource is the reverse of Source.
func KeyOfSource(s model.Source) Key { return Key{Kind(s.Kind), s.Namespace, s.Name} }

func (k Key) String() string { return string(k.Kind) + " " + k.Path() }

// Source names the object in the model.
func (k Key) Source() model.Source {
	return model.Source{Kind: string(k.Kind), Namespace: k.Namespace, Name: k.Name}
}

// Object is what the store holds: a Kubernetes object, cut down to the fields that
// Genkan reads. It never changes once stored.
type Object interface{ Meta() *Metadata }

// Metadata is common to all objects.
type Metadata struct {
	Key
	UID    types.UID
	Origin *Origin // only for objects from files
}

// Meta implements Object.
func (m *Metadata) Meta() *Metadata { return m }

// Annotated is the metadata of an object that has routes. Its age decides conflicts, and its annotations make a policy.
type Annotated struct {
	Metadata
	Created     time.Time
	Annotations map[string]string
}

// Ingress is an Ingress without its status.
type Ingress struct {
	Annotated
	Spec networkingv1.IngressSpec
}

// Class is an IngressClass.
type Class struct {
	Metadata
	Controller string
	Default    bool
}

// Namespace is a namespace that the namespace selector matches. Without a selector, only Gateway API needs them.
type Namespace struct {
	Metadata
	Labels map[string]string
}

// Service is a Service.
type Service struct {
	Metadata
	ClusterIP    string
	ExternalName string
	Ports        []ServicePort
	// Topology says that the Service asks to be reached within the zone.
	Topology bool
}

// ServicePort is one port of a Service.
type ServicePort struct {
	Name   string
	Port   int32
	Target intstr.IntOrString
	UDP    bool
	// AppProtocol is set only in a Service.
	AppProtocol string
}

// Slice is an EndpointSlice.
type Slice struct {
	Metadata
	Service   string
	Ports     []ServicePort
	Endpoints []Endpoint
}

// Endpoint is one pod of a Slice.
type Endpoint struct {
	Address string
	// A Terminating pod is Draining for as long as it serves.
	Ready, Draining, Terminating bool
	Zones                        []string
	// Pod is its name, if the slice has one that a pod can have.
	Pod string
}

// Data is a Secret or a ConfigMap. In a cluster, only those that something names
// have their content loaded.
type Data struct {
	Metadata
	// Version is the resource version; Loaded is that of Values, or empty.
	Version, Loaded string
	Values          map[string]string
	// Renewed says that cert-manager keeps the Secret's certificate.
	Renewed bool
}

// Convert cuts an API object down. It returns nil for other kinds.
func Convert(object runtime.Object) Object {
	switch o := object.(type) {
	case *networkingv1.Ingress:
		return &Ingress{annotated(KindIngress, o), o.Spec}
	case *networkingv1.IngressClass:
		return &Class{metadata(KindClass, o), o.Spec.Controller, o.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"}
	case *corev1.Namespace:
		return &Namespace{metadata(KindNamespace, o), o.Labels}
	case *corev1.Service:
		return convertService(o)
	case *discoveryv1.EndpointSlice:
		return convertSlice(o)
	case *corev1.ConfigMap:
		return loaded(KindConfigMap, o, o.Data)
	case *corev1.Secret:
		values := make(map[string]string, len(o.Data))
		for key, content := range o.Data {
			values[key] = string(content)
		}
		maps.Copy(values, o.StringData)
		data := loaded(KindSecret, o, values)
		data.Renewed = o.Annotations["cert-manager.io/certificate-name"] != ""
		return data
	}
	return convertGatewayAPI(object)
}

// Unloaded is a Secret or ConfigMap of which only the name is known.
func Unloaded(kind Kind, o metav1.Object) *Data {
	return &Data{Metadata: metadata(kind, o), Version: o.GetResourceVersion()}
}

func loaded(kind Kind, o metav1.Object, values map[string]string) *Data {
	data := Unloaded(kind, o)
	if data.Version == "" {
		data.Version = "file"
	}
	data.Loaded, data.Values = data.Version, values
	return data
}

func metadata(kind Kind, o metav1.Object) Metadata {
	return Metadata{Key: Key{kind, shared(o.GetNamespace()), o.GetName()}, UID: o.GetUID()}
}

// shared returns one copy of a text for all the objects that have it and arrive at about the same time.
func shared(text string) string { return unique.Make(text).Value() }

func convertService(o *corev1.Service) *Service {
	service := &Service{Metadata: metadata(KindService, o)}
	if o.Spec.Type == corev1.ServiceTypeExternalName {
		service.ExternalName = o.Spec.ExternalName
	} else if o.Spec.ClusterIP != corev1.ClusterIPNone {
		service.ClusterIP = o.Spec.ClusterIP
	}
	service.Topology = o.Spec.TrafficDistribution != nil ||
		strings.EqualFold(o.Annotations[corev1.AnnotationTopologyMode], "auto") ||
		strings.EqualFold(o.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints], "auto")
	for _, p := range o.Spec.Ports {
		if p.Protocol != corev1.ProtocolSCTP {
			service.Ports = append(service.Ports, ServicePort{p.Name, p.Port, p.TargetPort, p.Protocol == corev1.ProtocolUDP, ptr.Deref(p.AppProtocol, "")})
		}
	}
	return service
}

func convertSlice(o *discoveryv1.EndpointSlice) *Slice {
	slice := &Slice{Metadata: metadata(KindSlice, o), Service: o.Labels[discoveryv1.LabelServiceName]}
	if o.AddressType == discoveryv1.AddressTypeFQDN {
		return slice
	}
	for _, p := range o.Ports {
		if p.Port != nil {
			slice.Ports = append(slice.Ports, ServicePort{Name: ptr.Deref(p.Name, ""), Port: *p.Port, UDP: ptr.Deref(p.Protocol, "") == corev1.ProtocolUDP})
		}
	}
	for _, e := range o.Endpoints {
		ready := ptr.Deref(e.Conditions.Ready, true)
		terminating := ptr.Deref(e.Conditions.Terminating, false)
		endpoint := Endpoint{Ready: ready, Terminating: terminating, Draining: !ready && terminating && ptr.Deref(e.Conditions.Serving, false)}
		if ref := e.TargetRef; ref != nil && cmp.Or(ref.Kind, "Pod") == "Pod" && len(validation.IsDNS1123Subdomain(ref.Name)) == 0 { // the API server checks none of it
			endpoint.Pod = ref.Name
		}
		if e.Hints != nil {
			for _, zone := range e.Hints.ForZones {
				endpoint.Zones = append(endpoint.Zones, zone.Name)
			}
		}
		for _, endpoint.Address = range e.Addresses {
			slice.Endpoints = append(slice.Endpoints, endpoint)
		}
	}
	slice.Endpoints = slices.Clip(slice.Endpoints)
	return slice
}

// NamespaceOf returns a key's namespace.
func NamespaceOf(key Key) string { return key.Namespace }
