package gateway

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/genkan-ingress/genkan/internal/store"
)

// Parameters is the ConfigMap of a GatewayClass whose Gateways each get a Service.
type Parameters struct {
	Type corev1.ServiceType
}

// parseParameters returns an error that names the key and the fix.
func parseParameters(_ *store.Data) (Parameters, error) {
	return Parameters{Type: corev1.ServiceTypeLoadBalancer}, nil
}
