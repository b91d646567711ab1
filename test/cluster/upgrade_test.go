//go:build cluster

package cluster

import (
	"encoding/base64"
	"flag"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
)

// The cluster can pull nothing, so the old release runs Genkan's image under the old name.
// That also shows that the image works under ingress-nginx's pod spec.
const oldImage = "registry.k8s.io/ingress-nginx/controller:v1.15.1"

var oldChart = flag.String("old-chart", "test/cluster/testdata/ingress-nginx", "the chart to upgrade from")

func TestUpgradeInPlace(t *testing.T) {
	r := newRelease(t, "front", "restricted")
	installOldRelease(t, r)
	deployApp(t, "default", "shop", balancerIP)
	before := r.identity(t)

	wantRunning := func(t *testing.T, image string) {
		t.Helper()
		pods := r.settled(t)
		for _, pod := range pods {
			if got := pod.Spec.Containers[0].Image; got != image {
				t.Errorf("%s runs %s, want %s", pod.Name, got, image)
			}
		}
		if after := r.identity(t); after != before || len(pods) != 2 {
			t.Errorf("got %d pods and\n%s\nwant 2 and\n%s", len(pods), after, before)
		}
		r.wantHealthyPods(t, pods)
		wantBadIngressRefused(t)
	}

	t.Run("refuses --reuse-values", func(t *testing.T) {
		_, err := try("", r.helm("upgrade", chart, "--reuse-values")...)
		if err == nil || !strings.Contains(err.Error(), "--reset-then-reuse-values") {
			t.Errorf("got %v, want a refusal that names --reset-then-reuse-values", err)
		}
	})

	// Even when told to clear the status, Genkan's last pod must see in the rollback that the old ones are back.
	t.Run("upgrades", func(t *testing.T) {
		undisturbed(t, "shop", func() {
			run(t, r.helm("upgrade", chart, "--reset-then-reuse-values", genkanImage(),
				"--set=controller.admissionWebhooks.patch.enabled=true,controller.extraArgs.update-status-on-shutdown=true")...)
			wantRunning(t, *image)
		})
	})

	t.Run("rolls back", func(t *testing.T) {
		undisturbed(t, "shop", func() {
			run(t, r.helm("rollback")...)
			wantRunning(t, oldImage)
		})
	})
}

// TestSideBySide follows the steps of docs/migrate.md.
func TestSideBySide(t *testing.T) {
	const oldIP = "192.0.2.81"
	old, r := newRelease(t, "old", "restricted"), newRelease(t, "genkan", "restricted")
	installOldRelease(t, old, "--set=controller.service.loadBalancerIP="+oldIP)
	deployApp(t, "default", "shop", oldIP)

	run(t, r.helm("install", chart, genkanImage(), "--set=fullnameOverride=genkan,controller.extraArgs.update-status=false",
		"--set=controller.ingressClassResource.enabled=false,controller.admissionWebhooks.enabled=false")...)
	eventually(t, func() error { return get(newClient(false), "http://"+balancerIP, "shop") })
	wantStatus(t, "default", "shop", oldIP)

	run(t, old.helm("upgrade", *oldChart, "--reuse-values", "--set-string=controller.extraArgs.update-status=false",
		`--set=controller.ingressClassResource.annotations.helm\.sh/resource-policy=keep`)...)
	run(t, r.helm("upgrade", chart, "--reuse-values", "--set=controller.extraArgs.update-status=true")...)
	undisturbed(t, "shop", func() {
		run(t, old.helm("uninstall")...)
		run(t, r.helm("upgrade", chart, "--reuse-values", "--take-ownership",
			"--set=controller.ingressClassResource.enabled=true,controller.admissionWebhooks.enabled=true")...)
		r.wantHealthyPods(t, settled(t, string(r), "deployment/genkan-controller", controllerPods))
	})
	wantBadIngressRefused(t)
}

// installOldRelease sets the values that the migration guide asks for, and does the work
// of the old chart's certificate Jobs.
func installOldRelease(t *testing.T, r release, args ...string) {
	run(t, "ctr", "--namespace=k8s.io", "images", "tag", "--force", *image, oldImage)
	chain, key, err := certutil.GenerateSelfSignedCertKey(r.object("controller-admission")+"."+string(r)+".svc", nil, nil)
	must(t, err)
	ca := chain[strings.LastIndex(string(chain), "-----BEGIN"):]
	_, err = client.CoreV1().Secrets(string(r)).Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: r.object("admission")},
		Data:       map[string][]byte{"ca": ca, "cert": chain, "key": key},
	}, metav1.CreateOptions{})
	must(t, err)

	run(t, r.helm("install", append(args, *oldChart,
		"--set=controller.replicaCount=2,controller.image.tag=v1.15.1,controller.image.digest=,controller.admissionWebhooks.patch.enabled=false",
		"--set=controller.extraArgs.shutdown-grace-period=10,controller.extraArgs.update-status-on-shutdown=false")...)...)
	patch := fmt.Sprintf(`[{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": %q}]`, base64.StdEncoding.EncodeToString(ca))
	run(t, "kubectl", "patch", "validatingwebhookconfiguration", r.object("admission"), "--type=json", "--patch", patch)
}

// identity is what must survive an upgrade: a new Service would get a new load balancer.
func (r release) identity(t *testing.T) string {
	t.Helper()
	service := run(t, r.kubectl("get", "service", r.object("controller"), "-o",
		"jsonpath=Service {.metadata.uid} {.spec.clusterIP}, node ports {.spec.ports[*].nodePort}")...)
	secret := run(t, r.kubectl("get", "secret", r.object("admission"), "-o",
		"jsonpath=Secret {.metadata.uid}, version {.metadata.resourceVersion}")...)
	return service + "\n" + secret
}
