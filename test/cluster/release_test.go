//go:build cluster

package cluster

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	chart          = "charts/genkan"
	controllerPods = "app.kubernetes.io/component=controller"
)

// release is an installation of the controller, alone in a namespace of its own name.
type release string

// newRelease makes the namespace at a Pod Security level, and removes everything afterwards.
func newRelease(t *testing.T, name, podSecurity string) release {
	r := release(name)
	run(t, "kubectl", "create", "namespace", name)
	run(t, "kubectl", "label", "namespace", name, "pod-security.kubernetes.io/enforce="+podSecurity)
	t.Cleanup(func() {
		if t.Failed() {
			state, _ := try("", "kubectl", "-n", name, "get", "pods,events")
			logs, _ := try("", "kubectl", "-n", name, "logs", "--prefix", "--all-containers", "--tail=30", "-l", "app.kubernetes.io/instance="+name)
			t.Logf("\n%s\n%s", state, logs)
		}
		run(t, "kubectl", "delete", "ingressclass,validatingwebhookconfiguration", "--all")
		run(t, "kubectl", "-n", name, "delete", "service,deployment,daemonset", "--all")
		run(t, "kubectl", "-n", name, "delete", "pods", "--all", "--force", "--grace-period=0")
		run(t, "kubectl", "delete", "clusterrole,clusterrolebinding", "--ignore-not-found", name, r.object("admission"))
		run(t, "kubectl", "delete", "namespace", name)
	})
	return r
}

func (r release) helm(verb string, args ...string) []string {
	return append([]string{"helm", verb, string(r), "--namespace=" + string(r), "--wait", "--timeout=4m"}, args...)
}

func (r release) kubectl(args ...string) []string {
	return append([]string{"kubectl", "--namespace=" + string(r)}, args...)
}

// object names one of the release's objects, such as its "controller".
func (r release) object(suffix string) string {
	if strings.Contains(string(r), "ingress-nginx") {
		return string(r) + "-" + suffix
	}
	return string(r) + "-ingress-nginx-" + suffix
}

func genkanImage() string {
	colon := strings.LastIndex(*image, ":")
	return fmt.Sprintf("--set-string=controller.image.repository=%s,controller.image.tag=%s", (*image)[:colon], (*image)[colon+1:])
}

// settled waits for a rollout to end and its last old pod to be gone, and returns the pods.
func settled(t *testing.T, namespace, workload, selector string) []corev1.Pod {
	t.Helper()
	run(t, "kubectl", "-n", namespace, "rollout", "status", "--timeout=4m", workload)
	var pods *corev1.PodList
	eventually(t, func() (err error) {
		if pods, err = client.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{LabelSelector: selector}); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if pod.DeletionTimestamp != nil {
				return fmt.Errorf("pod %s is still stopping", pod.Name)
			}
		}
		return nil
	})
	return pods.Items
}

// settled is for the controller, which is the only workload in its namespace.
func (r release) settled(t *testing.T) []corev1.Pod {
	t.Helper()
	workload := run(t, r.kubectl("get", "deployment,daemonset", "--output=name")...)
	return settled(t, string(r), workload, controllerPods)
}

func (r release) leader() (string, error) {
	return try("", r.kubectl("get", "lease", r.object("leader"), "-o", "jsonpath={.spec.holderIdentity}")...)
}

// wantHealthyPods fails if a pod has restarted, or was refused something by the chart's RBAC.
func (r release) wantHealthyPods(t *testing.T, pods []corev1.Pod) {
	t.Helper()
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			if container.RestartCount > 0 {
				t.Errorf("%s of %s restarted %d times", container.Name, pod.Name, container.RestartCount)
			}
		}
		for line := range strings.Lines(run(t, r.kubectl("logs", "--all-containers", pod.Name)...)) {
			if strings.Contains(line, "is forbidden") || strings.Contains(line, "[emerg]") || strings.Contains(line, "[alert]") {
				t.Errorf("%s: %s", pod.Name, line)
			}
		}
	}
}
