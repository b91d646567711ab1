package convert

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// The CRDs' limits.
const (
	maxListeners    = 64
	maxCertificates = 64
	maxGranted      = 16
)

// gatewayDraft is a Gateway that may still get listeners. Each host has its own, so
// that it keeps its certificate, admits only its namespaces, and passes no request on to a wildcard.
type gatewayDraft struct {
	*object
	spec      *gatewayv1.GatewaySpec
	ingresses []string
}

func (d *draft) addGateways() {
	open := map[string]*gatewayDraft{}
	var all []*gatewayDraft
	for _, h := range d.hosts {
		// Beside its Secret, a Gateway needs no grant.
		home := h.owner.Namespace
		if len(h.secrets) > 0 {
			home = h.secrets[0].Namespace
		}
		home = cmp.Or(d.options.Gateway.Namespace, home)
		shared := h.gatewayAnnotations(home)
		group := fmt.Sprintf("%s %q", home, shared)
		if g := open[group]; g == nil || len(g.spec.Listeners) >= maxListeners {
			spec := &gatewayv1.GatewaySpec{GatewayClassName: check.SharedClass}
			key := d.freeName(store.KindGateway, home, d.options.Gateway.Name)
			open[group] = &gatewayDraft{object: &object{Key: key, annotations: shared, spec: spec, from: h.owner}, spec: spec}
			all = append(all, open[group])
		}
		h.gateway = open[group]
		d.addListeners(h)
	}
	for _, g := range all {
		g.annotations[fromIngress] = strings.Join(distinct(g.ingresses), ", ")
		d.objects = append(d.objects, g.object)
	}
}

func (d *draft) addListeners(h *host) {
	g := h.gateway
	var namespaces []string
	for _, p := range h.paths {
		namespaces, g.ingresses = append(namespaces, p.owner.Namespace), append(g.ingresses, nameIn(g.Namespace, p.owner))
	}
	plain := h.listener(gatewayv1.HTTPProtocolType, 80, namespaces)
	if h.passthrough != nil {
		passed := h.listener(gatewayv1.TLSProtocolType, 443, []string{h.passedBy.Namespace})
		passed.TLS = &gatewayv1.ListenerTLSConfig{Mode: new(gatewayv1.TLSModePassthrough)}
		g.spec.Listeners = append(g.spec.Listeners, plain, passed)
		return
	}
	secure := h.listener(gatewayv1.HTTPSProtocolType, 443, namespaces)
	secure.TLS = &gatewayv1.ListenerTLSConfig{Options: map[gatewayv1.AnnotationKey]gatewayv1.AnnotationValue{
		gateway.DefaultCertificateOption: "true", gateway.AnySNIOption: "true",
	}}
	for _, secret := range h.secrets {
		ref := gatewayv1.SecretObjectReference{Name: gatewayv1.ObjectName(secret.Name)}
		if secret.Namespace != g.Namespace {
			ref.Namespace = new(gatewayv1.Namespace(secret.Namespace))
			d.grant(g.Key, store.KeyOf(store.KindSecret, secret), h.owner)
		}
		secure.TLS.CertificateRefs = append(secure.TLS.CertificateRefs, ref)
	}
	g.spec.Listeners = append(g.spec.Listeners, plain, secure)
}

func (h *host) listener(protocol gatewayv1.ProtocolType, port gatewayv1.PortNumber, namespaces []string) gatewayv1.Listener {
	l := gatewayv1.Listener{Name: h.listenerName(protocol), Port: port, Protocol: protocol}
	if h.name != model.DefaultHost {
		l.Hostname = new(gatewayv1.Hostname(h.name))
	}
	if namespaces = distinct(slices.Clone(namespaces)); len(namespaces) > 0 && !slices.Equal(namespaces, []string{h.gateway.Namespace}) {
		l.AllowedRoutes = &gatewayv1.AllowedRoutes{Namespaces: &gatewayv1.RouteNamespaces{
			From: new(gatewayv1.NamespacesFromSelector),
			Selector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces},
			}},
		}}
	}
	return l
}

func (h *host) listenerName(protocol gatewayv1.ProtocolType) gatewayv1.SectionName {
	name := strings.ToLower(string(protocol))
	if parent, isWildcard := strings.CutPrefix(h.name, "*"); isWildcard {
		name += "-wildcard" + parent
	} else if h.name != model.DefaultHost {
		name += "." + h.name
	}
	return gatewayv1.SectionName(fit(name))
}

func (h *host) parentRef(namespace string, protocol gatewayv1.ProtocolType) gatewayv1.ParentReference {
	ref := gatewayv1.ParentReference{Name: gatewayv1.ObjectName(h.gateway.Name), SectionName: new(h.listenerName(protocol))}
	if h.gateway.Namespace != namespace {
		ref.Namespace = new(gatewayv1.Namespace(h.gateway.Namespace))
	}
	return ref
}

// grantID is who may refer to what. Neither key has a name.
type grantID struct{ from, to store.Key }

func (d *draft) grant(from, to store.Key, need *store.Ingress) {
	id := grantID{store.Key{Kind: from.Kind, Namespace: from.Namespace}, store.Key{Kind: to.Kind, Namespace: to.Namespace}}
	if d.grants[id] == nil {
		d.grants[id] = map[string][]string{}
	}
	d.grants[id][to.Name] = append(d.grants[id][to.Name], nameIn(to.Namespace, need))
}

// addGrants names each Secret and Service singly.
func (d *draft) addGrants() {
	for _, id := range slices.SortedFunc(maps.Keys(d.grants), func(a, b grantID) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		for names := range slices.Chunk(sortedKeys(d.grants[id]), maxGranted) {
			spec := gatewayv1.ReferenceGrantSpec{From: []gatewayv1.ReferenceGrantFrom{
				{Group: gatewayv1.GroupName, Kind: gatewayv1.Kind(id.from.Kind), Namespace: gatewayv1.Namespace(id.from.Namespace)},
			}}
			var needs []string
			for _, name := range names {
				spec.To = append(spec.To, gatewayv1.ReferenceGrantTo{Kind: gatewayv1.Kind(id.to.Kind), Name: new(gatewayv1.ObjectName(name))})
				needs = append(needs, d.grants[id][name]...)
			}
			name := strings.ToLower(fmt.Sprintf("%s-%ss-for-%s", d.options.Gateway.Name, id.to.Kind, id.from.Namespace))
			d.objects = append(d.objects, &object{
				Key: d.freeName(store.KindReferenceGrant, id.to.Namespace, name), spec: spec, annotations: annotations{fromIngress: strings.Join(distinct(needs), ", ")},
			})
		}
	}
}
