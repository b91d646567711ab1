package status

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// followAddresses reports the controller's addresses until ctx ends. It never reports
// none: an Ingress that lost its address even briefly would lose its DNS records.
func (w *Writer) followAddresses(ctx context.Context, report func(addressList)) {
	defer w.looked.Store(false)
	changed := make(chan struct{}, 1)
	w.watchService(ctx, changed)
	for {
		pause := time.Duration(w.options.StatusUpdateInterval) * time.Second
		addresses, err := w.addresses(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot find the address to put into Ingresses; trying again", "err", err)
			pause = min(pause, 5*time.Second)
		} else if len(addresses) > 0 {
			report(addresses)
		}
		if !w.looked.Swap(true) && w.gateways != nil {
			w.gateways.checkKinds(store.KindGateway)
		}
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(pause):
		}
	}
}

// knownAddresses returns the controller's addresses, and whether this leader has looked for them yet.
func (w *Writer) knownAddresses() (addresses addressList, looked bool) {
	looked = w.looked.Load()
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.wanted, looked
}

// HasAddress reports whether an IP address is one of the controller's own.
func (w *Writer) HasAddress(ctx context.Context, ip string) (has bool, err error) {
	addresses, _ := w.knownAddresses()
	if addresses == nil {
		addresses, err = w.addresses(ctx)
	}
	return slices.ContainsFunc(addresses, func(a networkingv1.IngressLoadBalancerIngress) bool { return a.IP == ip }), err
}

// watchService notices at once when a load balancer gets its address.
func (w *Writer) watchService(ctx context.Context, changed chan<- struct{}) {
	ref := w.options.PublishService
	if ref.Name == "" {
		return
	}
	notify := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(w.client.Core, "services", ref.Namespace, fields.OneTermEqualSelector("metadata.name", ref.Name)),
		ObjectType:    &corev1.Service{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: func(any) { notify() }, UpdateFunc: func(_, _ any) { notify() }},
	})
	go informer.RunWithContext(ctx)
}

func toList(names []string) (list addressList) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if _, err := netip.ParseAddr(name); err == nil {
			list = append(list, networkingv1.IngressLoadBalancerIngress{IP: name})
		} else {
			list = append(list, networkingv1.IngressLoadBalancerIngress{Hostname: name})
		}
	}
	return list
}

func (w *Writer) addresses(ctx context.Context) (addressList, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	switch ref := w.options.PublishService; {
	case w.options.PublishStatusAddress != "":
		return toList(value.List(w.options.PublishStatusAddress)), nil
	case ref.Name != "":
		service, err := w.client.Services(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("--publish-service: %w", err)
		}
		return serviceAddresses(service), nil
	}
	names, err := w.nodeAddresses(ctx)
	return toList(names), err
}

func serviceAddresses(service *corev1.Service) addressList {
	var names []string
	var both addressList
	spec := service.Spec
	switch {
	case spec.Type == corev1.ServiceTypeExternalName:
		names = []string{spec.ExternalName}
	case spec.Type == corev1.ServiceTypeLoadBalancer:
		names = slices.Clone(spec.ExternalIPs)
		for _, balancer := range service.Status.LoadBalancer.Ingress {
			if balancer.IP != "" && balancer.Hostname != "" {
				both = append(both, networkingv1.IngressLoadBalancerIngress{IP: balancer.IP, Hostname: balancer.Hostname})
			} else {
				names = append(names, cmp.Or(balancer.IP, balancer.Hostname))
			}
		}
	case spec.Type == corev1.ServiceTypeNodePort && len(spec.ExternalIPs) > 0:
		names = spec.ExternalIPs
	default:
		names = []string{spec.ClusterIP}
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return name == "" || name == corev1.ClusterIPNone || slices.ContainsFunc(both, func(a networkingv1.IngressLoadBalancerIngress) bool { return a.IP == name })
	})
	return append(both, toList(names)...)
}

// ReplicaLabels returns those of a pod's labels that its replicas of every revision have too.
func ReplicaLabels(pod *corev1.Pod) labels.Set {
	common := maps.Clone(pod.Labels)
	for _, varying := range []string{
		"pod-template-hash", "controller-revision-hash", "pod-template-generation", "helm.sh/chart", "app.kubernetes.io/version",
		"app.kubernetes.io/part-of", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index",
		corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
	} {
		delete(common, varying)
	}
	// Charts select by these, and their pods of another release or make may differ in all the rest.
	selecting := []string{"app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component"}
	if !slices.ContainsFunc(selecting, func(label string) bool { return common[label] == "" }) {
		maps.DeleteFunc(common, func(label, _ string) bool { return !slices.Contains(selecting, label) })
	}
	return common
}

// replicas lists the controller's pods.
func (w *Writer) replicas(ctx context.Context) ([]corev1.Pod, error) {
	common := ReplicaLabels(w.pod)
	if len(common) == 0 {
		return []corev1.Pod{*w.pod}, nil
	}
	pods, err := w.client.Pods(w.pod.Namespace).List(ctx, metav1.ListOptions{LabelSelector: common.String()})
	if err != nil {
		return nil, err
	}
	return pods.Items, nil
}

func (w *Writer) nodeAddresses(ctx context.Context) (names []string, err error) {
	pods, err := w.replicas(ctx)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		if pod.Spec.NodeName == "" || !ready && pod.Name != w.pod.Name { // the leader knows that it serves
			continue
		}
		node, err := w.client.Nodes.Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("%w; without access to nodes, give --publish-service or --publish-status-address", err)
		}
		byType := map[corev1.NodeAddressType][]string{}
		for _, address := range node.Status.Addresses {
			byType[address.Type] = append(byType[address.Type], address.Address)
		}
		if w.options.ReportNodeInternalIP || byType[corev1.NodeExternalIP] == nil {
			names = append(names, byType[corev1.NodeInternalIP]...)
		} else {
			names = append(names, byType[corev1.NodeExternalIP]...)
		}
	}
	return names, nil
}
