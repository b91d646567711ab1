package provision

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// sliceName has a part of the Gateway's UID, so that no one can hold the name in advance.
func sliceName(r record, family discoveryv1.AddressType) string {
	return r.Service + "-" + strings.ToLower(string(family)) + "-" + model.Digest(string(r.UID))[:5]
}

// syncSlices gives a Service with no selector one EndpointSlice for each of its address families. The ports and
// labels are those of want, as the Service may have been edited, or may have refused the last update.
func (t *term) syncSlices(ctx context.Context, service, want *corev1.Service, pods []*corev1.Pod) (failure error) {
	r, _ := t.recordOf(want)
	families := service.Spec.IPFamilies
	if want.Spec.Selector != nil {
		families = nil
	}
	for _, slice := range madeFor[*discoveryv1.EndpointSlice](t.slices, r.key(store.KindGateway)) {
		if slice.Namespace == service.Namespace && !slices.Contains(families, corev1.IPFamily(slice.AddressType)) {
			failure = cmp.Or(failure, t.Client.EndpointSlices(slice.Namespace).Delete(ctx, slice.Name, metav1.DeleteOptions{}))
		}
	}
	for _, family := range families {
		slice := &discoveryv1.EndpointSlice{AddressType: discoveryv1.AddressType(family)}
		slice.Namespace, slice.Name, slice.Annotations = service.Namespace, sliceName(r, slice.AddressType), want.Annotations
		slice.Labels = labels.Merge(want.Labels, labels.Set{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: "genkan.io"})
		slice.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID, Controller: new(true)}}
		slice.Endpoints = endpoints(pods, slice.AddressType)
		for _, port := range want.Spec.Ports {
			if port.TargetPort != nowhere {
				slice.Ports = append(slice.Ports, discoveryv1.EndpointPort{Name: &port.Name, Protocol: &port.Protocol, Port: &port.TargetPort.IntVal})
			}
		}
		failure = cmp.Or(failure, t.writeSlice(ctx, slice))
	}
	return failure
}

func (t *term) writeSlice(ctx context.Context, want *discoveryv1.EndpointSlice) error {
	client := t.Client.EndpointSlices(want.Namespace)
	item, found, _ := t.slices.Get(want)
	if !found {
		_, err := client.Create(ctx, want, metav1.CreateOptions{})
		if !apierrors.IsAlreadyExists(err) {
			return err
		}
		if item, err = client.Get(ctx, want.Name, metav1.GetOptions{}); err != nil { // the watch is behind, or the label is gone
			return err
		}
	}
	old := item.(*discoveryv1.EndpointSlice)
	mended := old.DeepCopy()
	mended.Labels, mended.Annotations, mended.OwnerReferences = want.Labels, want.Annotations, want.OwnerReferences
	if mended.Ports, mended.Endpoints = want.Ports, want.Endpoints; equality.Semantic.DeepEqual(old, mended) {
		return nil
	}
	_, err := client.Update(ctx, mended, metav1.UpdateOptions{})
	return err
}

// followPods is for EndpointSlices that cannot be worked out anew. It changes their endpoints, and drops the ports that they have lost.
func (t *term) followPods(ctx context.Context, key store.Key, pods []*corev1.Pod) (failure error) {
	for _, old := range madeFor[*discoveryv1.EndpointSlice](t.slices, key) {
		slice := old.DeepCopy()
		r, _ := t.recordOf(slice)
		slice.Ports = slices.DeleteFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool {
			return p.Port != nil && t.replica.hasLost(r.owner, int(*p.Port))
		})
		if slice.Endpoints = endpoints(pods, slice.AddressType); !equality.Semantic.DeepEqual(old, slice) {
			_, err := t.Client.EndpointSlices(slice.Namespace).Update(ctx, slice, metav1.UpdateOptions{})
			failure = cmp.Or(failure, err)
		}
	}
	return failure
}

// handOver takes a leader that is being deleted out of the EndpointSlices, as the next leader needs some seconds to begin.
func (t *term) handOver(ctx context.Context) {
	keys := t.owners()
	if len(keys) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	own, err := t.Client.Pods(t.Pod.Namespace).Get(ctx, t.Pod.Name, metav1.GetOptions{})
	if err != nil || own.DeletionTimestamp == nil {
		return
	}
	pods := slices.DeleteFunc(typed[*corev1.Pod](t.pods.List()), func(pod *corev1.Pod) bool { return pod.Name == own.Name })
	slices.SortFunc(keys, func(a, b store.Key) int { return cmp.Compare(a.Path(), b.Path()) })
	for _, key := range slices.Compact(keys) {
		_ = t.followPods(ctx, key, append(pods, own)) // the next leader does what is left
	}
}

// endpoints describes pods as Kubernetes would for a Service with a selector.
func endpoints(pods []*corev1.Pod, family discoveryv1.AddressType) (list []discoveryv1.Endpoint) {
	for _, pod := range pods {
		if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		serving, terminating := isReady(pod), pod.DeletionTimestamp != nil
		for _, ip := range pod.Status.PodIPs {
			if address, err := netip.ParseAddr(ip.IP); err != nil || address.Is6() != (family == discoveryv1.AddressTypeIPv6) {
				continue
			}
			endpoint := discoveryv1.Endpoint{
				Addresses:  []string{ip.IP},
				Conditions: discoveryv1.EndpointConditions{Ready: new(serving && !terminating), Serving: &serving, Terminating: &terminating},
				TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
			}
			if pod.Spec.NodeName != "" {
				endpoint.NodeName = &pod.Spec.NodeName
			}
			list = append(list, endpoint)
		}
	}
	slices.SortFunc(list, func(a, b discoveryv1.Endpoint) int { return cmp.Compare(a.TargetRef.Name, b.TargetRef.Name) })
	return list
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}
