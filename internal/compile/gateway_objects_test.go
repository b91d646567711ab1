package compile_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/internal/compile/gateway"
	"github.com/genkan-ingress/genkan/internal/store"
)

var gatewayScheme = runtime.NewScheme()

func init() {
	if err := gatewayv1.Install(gatewayScheme); err != nil {
		panic(err)
	}
}

// gatewaySpec is an object of Gateway API in short; testdata/golden/README.md describes the fields.
type gatewaySpec struct {
	Kind        store.Kind
	Name        string
	Created     *int
	Annotations pairs
	Spec        json.RawMessage
}

func (s gatewaySpec) object(created int) store.Object {
	key := keyOf(s.Kind, s.Name)
	if s.Kind == store.KindGatewayClass {
		key.Namespace = ""
	}
	if s.Created != nil {
		created = *s.Created
	}
	typed, err := gatewayScheme.New(schema.GroupVersion(gatewayv1.GroupVersion).WithKind(string(s.Kind)))
	if err == nil {
		err = yaml.UnmarshalStrict(fmt.Appendf(nil, "spec: %s", s.Spec), typed)
	}
	if err != nil {
		panic(fmt.Sprint(key, ": ", err))
	}
	metadata := typed.(metav1.Object)
	metadata.SetNamespace(key.Namespace)
	metadata.SetName(key.Name)
	metadata.SetCreationTimestamp(metav1.NewTime(time.Unix(int64(created), 0)))
	metadata.SetAnnotations(withPrefix(s.Annotations))
	return store.Convert(typed)
}

// gatewayObject takes the spec as YAML on one line.
func gatewayObject(kind store.Kind, name string, created int, format string, args ...any) store.Object {
	return gatewaySpec{Kind: kind, Name: name, Spec: fmt.Appendf(nil, format, args...)}.object(created)
}

// gatewayClasses are those of the chart.
func gatewayClasses() []store.Object {
	return []store.Object{
		gatewayObject(store.KindGatewayClass, "genkan", 0, `{controllerName: genkan.io/gateway}`),
		gatewayObject(store.KindGatewayClass, "genkan-dedicated", 0,
			`{controllerName: genkan.io/gateway, parametersRef: {group: "", kind: ConfigMap, namespace: ingress, name: dedicated}}`),
		data(store.KindConfigMap, "ingress/dedicated", nil),
	}
}

// givePorts does what the leader does for Gateways with an address of their own.
func (c *cluster) givePorts(pools func(gateway.ServicePort) int) {
	for _, key := range sortedKeys(c.Statuses) {
		if service := c.Statuses[key].Service; service != nil {
			key.Kind = store.KindGatewayPorts
			given := &store.GatewayPorts{Metadata: store.Metadata{Key: key}}
			for _, port := range service.Ports {
				given.Ports = append(given.Ports, store.GatewayPort{Port: port.Port, Pool: port.Pool, Target: pools(port)})
			}
			c.Put(given)
		}
	}
	c.sync()
}

func sortedKeys[T any](m map[store.Key]T) []store.Key {
	return slices.SortedFunc(maps.Keys(m), func(a, b store.Key) int { return strings.Compare(a.String(), b.String()) })
}

// describeStatus writes a line for the object and for each of its listeners, parents or ancestors.
func describeStatus(s *gateway.Status) (lines []string) {
	add := func(label string, conditions []metav1.Condition) {
		for _, c := range conditions {
			switch c.Reason {
			case "NoConflicts":
			case c.Type:
				label += " " + c.Type
			default:
				label += fmt.Sprintf(" %s=%s(%s)", c.Type, c.Status, c.Reason)
			}
		}
		lines = append(lines, label)
	}
	listener := func(l gatewayv1.ListenerStatus) {
		add(fmt.Sprintf("listener %s, %d kinds, %d routes:", l.Name, len(l.SupportedKinds), l.AttachedRoutes), l.Conditions)
	}
	switch {
	case s.Class != nil:
		add(fmt.Sprintf("%d features:", len(s.Class.SupportedFeatures)), s.Class.Conditions)
	case s.Gateway != nil:
		add(fmt.Sprintf("%d sets:", *s.Gateway.AttachedListenerSets), s.Gateway.Conditions)
		for _, l := range s.Gateway.Listeners {
			listener(l)
		}
	case s.ListenerSet != nil:
		add("set:", s.ListenerSet.Conditions)
		for _, l := range s.ListenerSet.Listeners {
			listener(gatewayv1.ListenerStatus(l))
		}
	case s.Route != nil:
		for _, parent := range s.Route.Parents {
			add(fmt.Sprintf("parent %s:", parent.ParentRef.Name), parent.Conditions)
		}
	case s.Policy != nil:
		for _, ancestor := range s.Policy.Ancestors {
			add(fmt.Sprintf("ancestor %s:", ancestor.AncestorRef.Name), ancestor.Conditions)
		}
	}
	if s.Service != nil {
		lines = append(lines, fmt.Sprint("needs a Service with ", s.Service.Ports))
	} else if s.KeepService {
		lines = append(lines, "keeps its Service")
	}
	return lines
}
