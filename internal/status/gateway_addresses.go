package status

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/store"
)

const programmed = string(gatewayv1.GatewayConditionProgrammed)

// gatewayStatus adds what the compiler cannot know: a Gateway's addresses, and whether they are enough.
func (g *Gateways) gatewayStatus(key store.Key, wanted *gateway.Status, old anyStatus) (own anyStatus, known bool) {
	own = asAnyStatus(wanted.Gateway)
	g.mu.Lock()
	g.written[key] = true
	g.mu.Unlock()
	whyNone, fix := "The Gateway has no Service.", ""
	switch {
	case wanted.Service != nil || wanted.KeepService:
		outcome, known := g.Provisioner.Outcome(key, wanted)
		if !known {
			return own, false
		}
		if outcome.Service != nil {
			own.Addresses = gatewayAddresses(serviceAddresses(outcome.Service))
			name := outcome.Service.Namespace + "/" + outcome.Service.Name
			whyNone = "The Service " + name + " has no address yet; its Events may say why."
			fix = "The Service " + name + " can ask for one IP address, and its Events may say why it does not get that."
		}
		own.notProgrammed(outcome.Reason, outcome.Message)
	default:
		addresses, looked := g.writer.knownAddresses()
		if !looked {
			return own, false
		}
		own.Addresses = gatewayAddresses(addresses)
		if was := meta.FindStatusCondition(old.Conditions, programmed); own.Addresses == nil && was != nil && was.ObservedGeneration == wanted.Generation {
			own.Addresses = old.Addresses // an earlier leader knew them
		}
		whyNone = "Genkan's own address is not known yet; see the Service of --publish-service, and the controller's log."
		fix = "Gateways of this class have the address that Ingresses have; remove the field, or use a class that gives each Gateway a Service."
	}
	missing := slices.DeleteFunc(slices.Clone(wanted.Addresses), func(text string) bool {
		if address, err := netip.ParseAddr(text); err == nil {
			text = address.String()
		}
		return slices.ContainsFunc(own.Addresses, func(a gatewayv1.GatewayStatusAddress) bool { return a.Value == text })
	})
	if len(missing) > 0 {
		own.notProgrammed(gatewayv1.GatewayReasonAddressNotUsable, fmt.Sprintf("spec.addresses: the Gateway does not have %s. %s", strings.Join(missing, ", "), fix))
	} else if own.Addresses == nil {
		own.notProgrammed(gatewayv1.GatewayReasonAddressNotAssigned, whyNone)
	}
	return own, true
}

// listenerSetStatus holds a ListenerSet back until its Gateway's Service has its ports.
func (g *Gateways) listenerSetStatus(key store.Key, wanted *gateway.Status) (own anyStatus, known bool) {
	own, parent := asAnyStatus(wanted.ListenerSet), g.parentOf(key)
	status, _ := g.Provisioner.Compiled.Wanted(parent)
	if status == nil || status.Service == nil {
		return own, true
	}
	outcome, known := g.Provisioner.Outcome(parent, status)
	if outcome.Reason != "" {
		own.notProgrammed(gatewayv1.GatewayConditionReason(gatewayv1.ListenerSetReasonPending), parent.String()+" is not programmed; its status says why.")
	}
	return own, known
}

func (g *Gateways) parentOf(key store.Key) store.Key {
	set := store.Get[*store.ListenerSet](g.Provisioner.Store, key)
	if set == nil {
		return store.Key{}
	}
	ref := set.Spec.ParentRef
	return store.Key{Kind: store.KindGateway, Namespace: cmp.Or(string(ptr.Deref(ref.Namespace, "")), key.Namespace), Name: string(ref.Name)}
}

// notProgrammed makes that condition false, unless the reason is empty or it has a better one.
func (s anyStatus) notProgrammed(reason gatewayv1.GatewayConditionReason, message string) {
	c := meta.FindStatusCondition(s.Conditions, programmed)
	if reason != "" && c != nil && (c.Status == metav1.ConditionTrue || c.Reason == string(gatewayv1.GatewayReasonPending)) {
		c.Status, c.Reason, c.Message = metav1.ConditionFalse, string(reason), message
	}
}

func gatewayAddresses(list addressList) (addresses []gatewayv1.GatewayStatusAddress) {
	for _, address := range list {
		if address.IP != "" {
			addresses = append(addresses, gatewayv1.GatewayStatusAddress{Type: new(gatewayv1.IPAddressType), Value: address.IP})
		}
		if address.Hostname != "" {
			addresses = append(addresses, gatewayv1.GatewayStatusAddress{Type: new(gatewayv1.HostnameAddressType), Value: address.Hostname})
		}
	}
	return addresses[:min(len(addresses), maxAddresses)]
}

// isAbandoned reports whether a Gateway was ours and now has no class, so that no other controller will put its status right.
func (g *Gateways) isAbandoned(key store.Key) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	objects := g.Provisioner.Store
	object := store.Get[*store.Gateway](objects, key)
	if object != nil && store.Get[*store.GatewayClass](objects, store.Key{Kind: store.KindGatewayClass, Name: string(object.Spec.GatewayClassName)}) == nil {
		return g.written[key]
	}
	delete(g.written, key)
	return false
}

// abandoned is the status that a new Gateway has.
func abandoned() (s anyStatus) {
	for _, kind := range []string{string(gatewayv1.GatewayConditionAccepted), programmed} {
		s.Conditions = append(s.Conditions, metav1.Condition{
			Type: kind, Status: metav1.ConditionUnknown, Reason: string(gatewayv1.GatewayReasonPending), Message: "Its GatewayClass does not exist, so Genkan no longer serves it.",
		})
	}
	return s
}
