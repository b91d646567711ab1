//go:build conformance

package conformance

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// className is the chart's class that gives each Gateway an address, as the suite's Gateways share ports and hostnames.
const className = "genkan-dedicated"

// startGenkan runs Genkan as the chart's pod would: with its arguments and its permissions.
func startGenkan(t *testing.T, server *harness.APIServer) {
	template := installChart(t, server)
	kubeconfig, err := server.AddUser("system:serviceaccount:" + harness.Home + ":" + template.Spec.ServiceAccountName)
	harness.Check(t, err)

	g := harness.NewInGivenCluster(t, server)
	g.HTTPPort, g.HTTPSPort, g.HealthPort = 8080, 8443, 10254 // the harness's own lie among --gateway-ports
	// Stock NGINX logs these for a client certificate with a wrong signature, and for a client that writes as it is turned away.
	g.AllowLog(`ignoring stale global SSL error .*rsa routines|application data after close notify`)
	pod := &corev1.Pod{}
	harness.Check(t, server.Get(t.Context(), client.ObjectKey{Namespace: harness.Home, Name: g.PodName}, pod))
	pod.Labels = template.Labels
	harness.Check(t, server.Update(t.Context(), pod))
	pod.Status.PodIP, pod.Status.PodIPs = nodeAddress, []corev1.PodIP{{IP: nodeAddress}}
	harness.Check(t, server.Status().Update(t.Context(), pod))

	flags := []string{"--kubeconfig=" + kubeconfig}
	for _, argument := range template.Spec.Containers[0].Args {
		flags = append(flags, strings.ReplaceAll(argument, "$(POD_NAMESPACE)", harness.Home))
	}
	g.Start(flags...)
	awaitFeatures(t, server)
}

// installChart creates the chart's objects but for its Deployment, whose pod template it returns.
func installChart(t *testing.T, server *harness.APIServer) corev1.PodTemplateSpec {
	manifests := output(t, "helm", "template", "genkan", filepath.Join(harness.Root(), "charts/genkan"), "--namespace", harness.Home,
		"--api-versions", gatewayv1.GroupVersion.String(), "--api-versions", gatewayv1.GroupVersion.String()+"/GatewayClass",
		"--set", "gateway.enabled=true,controller.admissionWebhooks.enabled=false")
	var deployment appsv1.Deployment
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var object unstructured.Unstructured
		switch err := decoder.Decode(&object.Object); {
		case errors.Is(err, io.EOF):
			return deployment.Spec.Template
		case err != nil:
			t.Fatal(err)
		case object.GetKind() == "Deployment":
			harness.Check(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment))
		case object.Object != nil:
			harness.Check(t, server.Create(t.Context(), &object))
		}
	}
}

// awaitFeatures is needed because the suite reads the class's features once, without waiting.
func awaitFeatures(t *testing.T, server *harness.APIServer) {
	harness.Eventually(t, func() error {
		var class gatewayv1.GatewayClass
		if err := server.Get(t.Context(), client.ObjectKey{Name: className}, &class); err != nil {
			return err
		}
		if len(class.Status.SupportedFeatures) == 0 {
			return fmt.Errorf("GatewayClass %s lists no supported features: %v", className, class.Status.Conditions)
		}
		return nil
	})
}
