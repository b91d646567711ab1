package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AnnotationPrefix is added to every annotation name that has no slash.
const AnnotationPrefix = "nginx.ingress.kubernetes.io/"

// None as an Ingress's Class leaves the class out; as its TLS, it leaves the Secret's name out.
const None = "-"

// Map holds annotations, settings or data.
type Map = map[string]string

// Resource is a short description of Kubernetes objects: an [Ingress], [Service], [Secret],
// [ConfigMap], [Gateway], [Route], [YAML] or [Object].
type Resource interface {
	// build returns the objects, the main one first.
	build(n *Tenant) []client.Object
}

// Ingress routes the tenant's host to the Service "app" unless told otherwise. A Service or a TLS
// Secret that it names and that the tenant has never declared is made with it.
type Ingress struct {
	Name           string // "web" if empty
	Annotations    Map
	Hosts          []string // "{host}" if nil; "" is a rule with no host
	Paths          []string // "TYPE PATH SERVICE[:PORT]"; "Prefix / app" if nil
	TLS            string   // the name of the Secret for all Hosts
	Class          string   // the Genkan's own if empty
	DefaultBackend string   // "SERVICE[:PORT]"
}

func (in Ingress) hosts(n *Tenant) []string {
	if in.Hosts == nil {
		return []string{n.Host}
	}
	return n.expandAll(in.Hosts)
}

func (in Ingress) paths() (paths []networkingv1.HTTPIngressPath) {
	if in.Paths == nil {
		in.Paths = []string{"Prefix / app"}
	}
	for _, text := range in.Paths {
		first, last := strings.Index(text, " "), strings.LastIndex(text, " ")
		paths = append(paths, networkingv1.HTTPIngressPath{
			PathType: new(networkingv1.PathType(text[:first])), Path: text[first+1 : last], Backend: backend(text[last+1:]),
		})
	}
	return paths
}

func backend(reference string) networkingv1.IngressBackend {
	name, port, _ := strings.Cut(reference, ":")
	service := &networkingv1.IngressServiceBackend{Name: name}
	if number, err := strconv.ParseInt(cmp.Or(port, "80"), 10, 32); err == nil {
		service.Port.Number = int32(number)
	} else {
		service.Port.Name = port
	}
	return networkingv1.IngressBackend{Service: service}
}

// implied lists what the Ingress needs in order to work.
func (in Ingress) implied(n *Tenant) (needed []Resource) {
	for _, path := range in.paths() {
		needed = append(needed, Service{Name: path.Backend.Service.Name})
	}
	if in.DefaultBackend != "" {
		needed = append(needed, Service{Name: backend(in.DefaultBackend).Service.Name})
	}
	if in.TLS != "" && in.TLS != None {
		needed = append(needed, Secret{Name: in.TLS, Cert: CA.Issue(in.TLS, in.hosts(n)...)})
	}
	return needed
}

func (n *Tenant) annotations(short Map) Map {
	var meta metav1.ObjectMeta
	for name, value := range short {
		if !strings.Contains(name, "/") {
			name = AnnotationPrefix + name
		}
		metav1.SetMetaDataAnnotation(&meta, name, n.Expand(value))
	}
	return meta.Annotations
}

func (in Ingress) build(n *Tenant) []client.Object {
	object := &networkingv1.Ingress{ObjectMeta: n.meta(cmp.Or(in.Name, "web"))}
	object.Annotations = n.annotations(in.Annotations)
	if in.Class != None {
		object.Spec.IngressClassName = new(cmp.Or(in.Class, n.genkan.Class))
	}
	for _, host := range in.hosts(n) {
		rule := networkingv1.IngressRule{Host: host}
		if paths := in.paths(); paths != nil {
			rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: paths}
		}
		object.Spec.Rules = append(object.Spec.Rules, rule)
	}
	if in.DefaultBackend != "" {
		object.Spec.DefaultBackend = new(backend(in.DefaultBackend))
	}
	if in.TLS != "" {
		object.Spec.TLS = []networkingv1.IngressTLS{{Hosts: in.hosts(n), SecretName: strings.TrimPrefix(in.TLS, None)}}
	}
	return []client.Object{object}
}

// Service is a Service with one port and its EndpointSlice, of the same name. A pod keeps its
// address for as long as it keeps its name. The cluster IP answers as the pod "NAME-cluster-ip".
type Service struct {
	Name         string   // "app" if empty
	Pods         []string // the ready ones; "NAME-1" if nil
	Unready      []string // not ready and not serving
	Terminating  []string // not ready, but still serving
	Refusing     []string // ready, but their port is closed; in the slice "NAME-refusing"
	Speaks       Protocol // HTTP if zero
	Port         int32    // 80 if zero
	PortName     string   // "web" if empty
	IPv6         bool     // the pods have IPv6 addresses
	ExternalName string
}

// Pods returns the names PREFIX-1 to PREFIX-count.
func Pods(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%d", prefix, i+1)
	}
	return names
}

func (s Service) build(n *Tenant) []client.Object {
	s.Name, s.Speaks, s.PortName = cmp.Or(s.Name, "app"), cmp.Or(s.Speaks, HTTP), cmp.Or(s.PortName, "web")
	service := &corev1.Service{ObjectMeta: n.meta(s.Name)}
	service.Spec.Ports = []corev1.ServicePort{{
		Name: s.PortName, Port: cmp.Or(s.Port, 80), TargetPort: intstr.FromInt32(int32(s.Speaks)), Protocol: s.transport(),
	}}
	if s.ExternalName != "" {
		service.Spec.Type, service.Spec.ExternalName = corev1.ServiceTypeExternalName, n.Expand(s.ExternalName)
		return []client.Object{service}
	}
	clusterIP := n.clusterIP(s.Name)
	service.Spec.ClusterIP = clusterIP.String()
	DNS.Set(s.Name+"."+n.Namespace+".svc.cluster.local", clusterIP)

	if s.Pods == nil {
		s.Pods = Pods(s.Name, 1)
	}
	ready := discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)}
	unready := discoveryv1.EndpointConditions{Ready: new(false), Serving: new(false), Terminating: new(false)}
	terminating := discoveryv1.EndpointConditions{Ready: new(false), Serving: new(true), Terminating: new(true)}
	objects := []client.Object{service, s.slice(n, s.Name, s.Speaks, slices.Concat(
		s.endpoints(n, s.Pods, ready), s.endpoints(n, s.Unready, unready), s.endpoints(n, s.Terminating, terminating)))}
	if s.Refusing != nil {
		objects = append(objects, s.slice(n, s.Name+"-refusing", Refusing, s.endpoints(n, s.Refusing, ready)))
	}
	return objects
}

func (s Service) transport() corev1.Protocol {
	if s.Speaks == UDP {
		return corev1.ProtocolUDP
	}
	return corev1.ProtocolTCP
}

func (s Service) endpoints(n *Tenant, pods []string, conditions discoveryv1.EndpointConditions) (list []discoveryv1.Endpoint) {
	for _, name := range pods {
		address := n.PodIP(s.Name, name)
		if s.IPv6 {
			address = n.address(podRange6, s.Name, name)
		}
		if s.Speaks == UDP {
			n.listenUDP(address, name)
		}
		list = append(list, discoveryv1.Endpoint{
			Addresses: []string{address.String()}, Conditions: conditions,
			TargetRef: &corev1.ObjectReference{Kind: "Pod", Namespace: n.Namespace, Name: name},
		})
	}
	return list
}

func (s Service) slice(n *Tenant, name string, port Protocol, endpoints []discoveryv1.Endpoint) client.Object {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: n.meta(name), AddressType: discoveryv1.AddressTypeIPv4, Endpoints: endpoints,
		Ports: []discoveryv1.EndpointPort{{Name: &s.PortName, Port: new(int32(port)), Protocol: new(s.transport())}},
	}
	slice.Labels = Map{discoveryv1.LabelServiceName: s.Name}
	if s.IPv6 {
		slice.AddressType = discoveryv1.AddressTypeIPv6
	}
	return slice
}

// Secret holds a key pair, further data, or both.
type Secret struct {
	Name string
	Cert *Identity // tls.crt and tls.key
	CA   *Identity // ca.crt
	Data Map
}

func (s Secret) build(n *Tenant) []client.Object {
	secret := &corev1.Secret{ObjectMeta: n.meta(s.Name), Data: map[string][]byte{}}
	for key, value := range s.Data {
		secret.Data[key] = []byte(value)
	}
	if s.Cert != nil {
		secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey] = []byte(s.Cert.CertPEM()), []byte(s.Cert.KeyPEM())
	}
	if s.CA != nil {
		secret.Data["ca.crt"] = []byte(s.CA.CertPEM())
	}
	if secret.Data[corev1.TLSCertKey] != nil {
		secret.Type = corev1.SecretTypeTLS
	}
	return []client.Object{secret}
}

// ConfigMap is one that an annotation, a setting or a flag names. See also [Genkan.Configure].
type ConfigMap struct {
	Name string
	Data Map
}

func (c ConfigMap) build(n *Tenant) []client.Object {
	configMap := &corev1.ConfigMap{ObjectMeta: n.meta(c.Name), Data: Map{}}
	for key, value := range c.Data {
		configMap.Data[key] = n.Expand(value)
	}
	return []client.Object{configMap}
}

// Object is any object, as it is; the test sets its namespace.
type Object struct{ client.Object }

func (o Object) build(*Tenant) []client.Object {
	duplicate, _ := o.DeepCopyObject().(client.Object)
	return []client.Object{duplicate}
}

// Edited is a resource whose objects pass through edit, for fields that it has no name for.
func Edited(resource Resource, edit func(client.Object)) Resource { return edited{resource, edit} }

type edited struct {
	Resource

	edit func(client.Object)
}

func (e edited) build(n *Tenant) []client.Object {
	objects := e.Resource.build(n)
	for _, object := range objects {
		e.edit(object)
	}
	return objects
}

// Absent declares a resource without making it, so that an Ingress that names it does not either.
func Absent(resource Resource) Resource { return absent{resource} }

type absent struct{ Resource }
