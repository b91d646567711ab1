package gateway

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Parameters is the ConfigMap of a GatewayClass whose Gateways each get a Service. Its keys are named as a Service's fields are.
type Parameters struct {
	Type corev1.ServiceType
	// InControllerNamespace puts the Service beside Genkan's pods, where it can have a selector.
	InControllerNamespace bool
	ExternalTrafficPolicy corev1.ServiceExternalTrafficPolicy
	IPFamilyPolicy        corev1.IPFamilyPolicy
	LoadBalancerClass     string
	SourceRanges          []netip.Prefix
	NoNodePorts           bool
	// ClassLabels and ClassAnnotations are on every Service, and no Gateway may replace them.
	ClassLabels, ClassAnnotations map[string]string
	// AllowedAnnotations holds keys, each perhaps with a * at its end. It and AllowedAddresses are nil if the class does not say.
	AllowedAnnotations []string
	AllowedAddresses   []netip.Prefix
}

var parameterParsers = map[string]func(p *Parameters, text string) error{
	"type": func(p *Parameters, text string) error {
		return choose(&p.Type, text, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort, corev1.ServiceTypeClusterIP)
	},
	"namespace": func(p *Parameters, text string) error {
		p.InControllerNamespace = text == "Controller"
		return choose(&text, text, "Gateway", "Controller")
	},
	"externalTrafficPolicy": func(p *Parameters, text string) error {
		return choose(&p.ExternalTrafficPolicy, text, corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	},
	"ipFamilyPolicy": func(p *Parameters, text string) error {
		return choose(&p.IPFamilyPolicy, text, corev1.IPFamilyPolicySingleStack, corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack)
	},
	"allocateLoadBalancerNodePorts": func(p *Parameters, text string) error {
		p.NoNodePorts = text == "false"
		return choose(&text, text, "true", "false")
	},
	"loadBalancerClass": func(p *Parameters, text string) error {
		if p.LoadBalancerClass = text; len(validation.IsQualifiedName(text)) > 0 {
			return errors.New("write a name such as example.com/internal")
		}
		return nil
	},
	"loadBalancerSourceRanges": func(p *Parameters, text string) error { return parseRanges(&p.SourceRanges, text) },
	"allowedAddresses":         func(p *Parameters, text string) error { return parseRanges(&p.AllowedAddresses, text) },
	"allowedAnnotations": func(p *Parameters, text string) error {
		p.AllowedAnnotations = append([]string{}, listOf(text)...)
		if slices.ContainsFunc(p.AllowedAnnotations, func(key string) bool { return strings.Contains(strings.TrimSuffix(key, "*"), "*") }) {
			return errors.New("write a * only at the end of a key")
		}
		return nil
	},
	"labels": func(p *Parameters, text string) error {
		if yaml.UnmarshalStrict([]byte(text), &p.ClassLabels) != nil || len(metavalidation.ValidateLabels(p.ClassLabels, nil)) > 0 {
			return errors.New("write one label on each line, such as team: shop")
		}
		return nil
	},
	"annotations": func(p *Parameters, text string) error {
		if yaml.UnmarshalStrict([]byte(text), &p.ClassAnnotations) != nil || len(apivalidation.ValidateAnnotations(p.ClassAnnotations, nil)) > 0 {
			return errors.New("write one annotation on each line, such as example.com/scheme: internal")
		}
		return nil
	},
}

// parseParameters returns an error that names the key and the fix.
func parseParameters(data *store.Data) (Parameters, error) {
	p := Parameters{Type: corev1.ServiceTypeLoadBalancer}
	keys := slices.Sorted(maps.Keys(data.Values))
	for _, key := range keys {
		parse, text := parameterParsers[key], strings.TrimSpace(data.Values[key])
		if parse == nil {
			return p, fmt.Errorf("the key %s is unknown; use %s", key, strings.Join(slices.Sorted(maps.Keys(parameterParsers)), ", "))
		}
		if err := parse(&p, text); err != nil {
			return p, fmt.Errorf("the key %s cannot be %.100q; %w", key, text, err)
		}
	}
	for _, key := range keys {
		if strings.Contains(strings.ToLower(key), "loadbalancer") && p.Type != corev1.ServiceTypeLoadBalancer ||
			key == "externalTrafficPolicy" && p.Type == corev1.ServiceTypeClusterIP {
			return p, fmt.Errorf("the key %s has no effect on a Service of the type %s; remove it", key, p.Type)
		}
	}
	return p, nil
}

func choose[T ~string](into *T, text string, choices ...T) error {
	if *into = T(text); slices.Contains(choices, *into) {
		return nil
	}
	return fmt.Errorf("write one of %v", choices)
}

func listOf(text string) []string { return strings.Fields(strings.ReplaceAll(text, ",", " ")) }

func parseRanges(into *[]netip.Prefix, text string) error {
	ranges, err := value.Each(listOf(text), netip.ParsePrefix)
	if *into = append([]netip.Prefix{}, ranges...); err != nil {
		return errors.New("write ranges such as 203.0.113.0/24, with commas between them")
	}
	return nil
}
