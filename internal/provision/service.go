package provision

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

const (
	instanceLabel    = "genkan.io/instance"
	namespaceLabel   = "genkan.io/gateway-namespace"
	recordAnnotation = "genkan.io/gateway"
)

// nowhere is the target of a Service's port that has no port of NGINX. No pod has a port of that name.
var nowhere = intstr.FromString("unassigned")

// record is the annotation that makes a Service or an EndpointSlice ours.
type record struct {
	owner
	Instance string `json:"instance"`
	Service  string `json:"service"`
	// Labels and Annotations hold the keys that Genkan has set. Other controllers may add theirs.
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
}

// recordOf reports whether this installation has made an object. A copy under another name, or in a third namespace, is not ours.
func (p *Provisioner) recordOf(object metav1.Object) (r record, ours bool) {
	if json.Unmarshal([]byte(object.GetAnnotations()[recordAnnotation]), &r) != nil || r.Instance != p.instance() {
		return r, false
	}
	name := r.Service
	if slice, ok := object.(*discoveryv1.EndpointSlice); ok {
		name = sliceName(r, slice.AddressType)
	}
	return r, object.GetName() == name && (object.GetNamespace() == r.Namespace || object.GetNamespace() == p.Pod.Namespace)
}

// shorten makes a DNS label that begins as text does, and differs for each identity.
func shorten(text string, identity ...string) string {
	if text = strings.ReplaceAll(text, ".", "-"); text[0] < 'a' {
		text = "gateway-" + text
	}
	return strings.TrimRight(text[:min(len(text), 52)], "-") + "-" + model.Digest(identity...)[:10]
}

func labelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	return shorten(name, name)
}

// serviceName is GATEWAY-CLASS, as the specification suggests, unless that is no name for a Service or could be another Gateway's.
func (t *term) serviceName(object *store.Gateway, inControllerNamespace bool) (namespace, name string) {
	class := string(object.Spec.GatewayClassName)
	if inControllerNamespace {
		return t.Pod.Namespace, shorten(object.Namespace+"-"+object.Name, object.Namespace, object.Name, class)
	}
	plain := object.Name + "-" + class
	unique := shorten(plain, object.Name, class)
	_, hasUnique, _ := t.services.GetByKey(object.Namespace + "/" + unique)
	other, taken, _ := t.services.GetByKey(object.Namespace + "/" + plain)
	if taken {
		r, ours := t.recordOf(other.(metav1.Object))
		taken = ours && r.Name != object.Name
	}
	if hasUnique || taken || len(validation.IsDNS1035Label(plain)) > 0 {
		return object.Namespace, unique
	}
	return object.Namespace, plain
}

// describe returns the Service that a Gateway is to have.
func (t *term) describe(object *store.Gateway, status *gateway.Status, plan plan) *corev1.Service {
	wish, service := status.Service, &corev1.Service{}
	service.Namespace, service.Name = t.serviceName(object, wish.InControllerNamespace)
	service.Labels = labels.Merge(labels.Merge(wish.Labels, wish.ClassLabels), labels.Set{
		gatewayv1.GatewayNameLabelKey: labelValue(object.Name), gatewayv1.GatewayClassNameLabelKey: labelValue(string(object.Spec.GatewayClassName)),
		namespaceLabel: object.Namespace, instanceLabel: t.instance(),
	})
	service.Annotations = labels.Merge(wish.Annotations, wish.ClassAnnotations)
	text, _ := json.Marshal(record{ // it holds only strings
		ownerOf(object), t.instance(), service.Name, slices.Sorted(maps.Keys(service.Labels)), slices.Sorted(maps.Keys(service.Annotations)),
	})
	service.Annotations[recordAnnotation] = string(text)
	if service.Namespace == object.Namespace { // an owner cannot be in another namespace
		service.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: gatewayv1.GroupVersion.String(), Kind: string(object.Kind), Name: object.Name, UID: object.UID, Controller: new(true),
		}}
	}

	spec := &service.Spec
	spec.Type = wish.Type
	if wish.InControllerNamespace && len(t.Selector) > 0 {
		spec.Selector = t.Selector
	}
	for i, port := range plan.ports {
		protocol, target := protocolOf(port.Pool), nowhere
		if plan.targets[i] != 0 {
			target = intstr.FromInt(plan.targets[i])
		}
		spec.Ports = append(spec.Ports, corev1.ServicePort{
			Name: fmt.Sprint(strings.ToLower(string(protocol)), "-", port.Port), Protocol: protocol, Port: int32(port.Port), TargetPort: target,
		})
	}
	if wish.IPFamilyPolicy != "" {
		spec.IPFamilyPolicy = &wish.IPFamilyPolicy
	}
	if wish.Type != corev1.ServiceTypeClusterIP {
		spec.ExternalTrafficPolicy = cmp.Or(wish.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	// Only these two fields have someone who checks that an address is free. externalIPs would take any address's traffic.
	if wish.Type != corev1.ServiceTypeLoadBalancer {
		spec.ClusterIP = staticAddress(status)
		return service
	}
	spec.LoadBalancerIP, spec.AllocateLoadBalancerNodePorts = staticAddress(status), new(!wish.NoNodePorts)
	if wish.LoadBalancerClass != "" {
		spec.LoadBalancerClass = &wish.LoadBalancerClass
	}
	for _, source := range wish.SourceRanges {
		spec.LoadBalancerSourceRanges = append(spec.LoadBalancerSourceRanges, source.Masked().String())
	}
	return service
}

func protocolOf(pool model.Pool) corev1.Protocol {
	if pool == model.UDPPool {
		return corev1.ProtocolUDP
	}
	return corev1.ProtocolTCP
}

// staticAddress returns the first IP address that a Gateway asks for, as a Service can ask for only one.
func staticAddress(status *gateway.Status) string {
	for _, text := range status.Addresses {
		if address, err := netip.ParseAddr(text); err == nil {
			return address.String()
		}
	}
	return ""
}

// mend returns the old Service with the fields that are ours set right. It keeps what the API server and other controllers have chosen.
func (t *term) mend(old, want *corev1.Service) *corev1.Service {
	service := old.DeepCopy()
	r, _ := t.recordOf(old)
	maps.DeleteFunc(service.Labels, func(key, _ string) bool { return slices.Contains(r.Labels, key) })
	maps.DeleteFunc(service.Annotations, func(key, _ string) bool { return slices.Contains(r.Annotations, key) })
	service.Labels, service.Annotations = labels.Merge(service.Labels, want.Labels), labels.Merge(service.Annotations, want.Annotations)
	for _, owner := range want.OwnerReferences {
		if !slices.ContainsFunc(service.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
			service.OwnerReferences = append(service.OwnerReferences, owner)
		}
	}

	spec, w := &service.Spec, &want.Spec
	spec.Type, spec.Selector, spec.ExternalIPs, spec.ExternalName = w.Type, w.Selector, nil, ""
	spec.ExternalTrafficPolicy, spec.IPFamilyPolicy = w.ExternalTrafficPolicy, cmp.Or(w.IPFamilyPolicy, spec.IPFamilyPolicy)
	spec.LoadBalancerIP, spec.LoadBalancerSourceRanges = w.LoadBalancerIP, w.LoadBalancerSourceRanges
	spec.AllocateLoadBalancerNodePorts, spec.LoadBalancerClass = w.AllocateLoadBalancerNodePorts, cmp.Or(w.LoadBalancerClass, spec.LoadBalancerClass)
	spec.Ports = slices.Clone(w.Ports)
	for i, port := range spec.Ports {
		at := slices.IndexFunc(old.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == port.Port && p.Protocol == port.Protocol })
		if at >= 0 && w.Type != corev1.ServiceTypeClusterIP {
			spec.Ports[i].NodePort = old.Spec.Ports[at].NodePort
		}
	}
	return service
}

// capturing matches the annotations with which load balancers and external-dns let
// a Service take or share an address, a load balancer or a DNS name that exists already.
var capturing = regexp.MustCompile(`(?i)^external-dns\.|shared?-(ip|vip)|sharing-|[-/]pip-name$|[-/]eip-|` +
	`(load-?balancer[-.]?|elb\.|[-/]private-|cilium\.io/(lb-ipam-)?|hetzner\.cloud/)(id|name|ips?|ipv[46](-address(es)?)?|ip-addresses)$`)

// checkAnnotations refuses the whole Service rather than drop one annotation, which may be the one that keeps it private.
func checkAnnotations(wish *gateway.Service) error {
	for _, key := range slices.Sorted(maps.Keys(wish.Annotations)) {
		allowed := slices.ContainsFunc(wish.AllowedAnnotations, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, "*")
			return key == pattern || open && strings.HasPrefix(key, prefix)
		})
		switch fixed, isFixed := wish.ClassAnnotations[key]; {
		case isFixed && fixed != wish.Annotations[key]:
			return refuse(gatewayv1.GatewayReasonInvalid, "spec.infrastructure.annotations: the class sets %s to %q, so the Service is not written; remove the annotation.", key, fixed)
		case !isFixed && !allowed && (wish.AllowedAnnotations != nil || capturing.MatchString(key)):
			return refuse(gatewayv1.GatewayReasonInvalid,
				"spec.infrastructure.annotations: the class does not allow %s, so the Service is not written; remove it, or ask for it in the class's allowedAnnotations.", key)
		}
	}
	return nil
}

// checkAddress refuses a static address that the class does not allow, or that leads elsewhere in Genkan already.
func (t *term) checkAddress(ctx context.Context, object *store.Gateway, status *gateway.Status) error {
	text := staticAddress(status)
	if text == "" {
		return nil
	}
	allowed, address := status.Service.AllowedAddresses, netip.MustParseAddr(text)
	if allowed != nil && !slices.ContainsFunc(allowed, func(p netip.Prefix) bool { return p.Contains(address) }) {
		return refuse(gatewayv1.GatewayReasonAddressNotUsable, "spec.addresses: %s is not in the class's allowedAddresses, so the Service is not written; choose one of %v.", text, allowed)
	}
	taken, err := t.IsShared(ctx, text)
	for _, other := range typed[*corev1.Service](t.services.List()) {
		if slices.ContainsFunc(other.Status.LoadBalancer.Ingress, func(in corev1.LoadBalancerIngress) bool { return in.IP == text }) {
			if t.isFor(other, object) {
				return nil
			}
			taken = true
		}
	}
	if taken {
		return refuse(gatewayv1.GatewayReasonAddressNotUsable, "spec.addresses: %s is in use, so the Service is not written; choose another address.", text)
	}
	return err
}
