package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestClusterChangesApplyWithoutReload(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Start()
	g.Get("/").Want(404)
	secure := harness.Request{URL: "https://{host}/"}

	g.NoReload(func() {
		g.Apply(harness.Ingress{TLS: "first"})
		g.Do(secure).WantPod("app-1")
		g.Get("/").Want(308)

		g.Apply(harness.Ingress{TLS: "first", Paths: []string{"Prefix / other"}, Annotations: harness.Map{"upstream-vhost": "inner.test"}})
		g.Do(secure).WantPod("other-1").WantSeen("other", "Host", "inner.test")

		g.Apply(harness.Service{Name: "other", Pods: []string{"moved"}}, harness.Secret{Name: "first", Cert: harness.CA.Issue("renewed", g.Host)})
		if name := g.Do(secure).WantPod("moved").Certificate(); name != "renewed" {
			t.Errorf("the certificate is %q", name)
		}

		g.Delete(harness.Service{Name: "other"})
		g.Do(secure).Want(503)

		g.Delete(harness.Ingress{})
		if name := g.Do(secure).Want(404).Certificate(); name == "renewed" {
			t.Error("the deleted host's certificate is still presented")
		}
	})
}

func TestReadyMeansExistingIngressesAreServed(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t)
	hosts := harness.Pods("site", 40)
	for _, name := range hosts {
		g.Put(harness.Ingress{Name: name, Hosts: []string{name + ".{host}"}, TLS: name})
	}
	g.Start()
	for _, name := range slices.Backward(hosts) {
		if got := g.Get("https://" + name + ".{host}/").WantPod("app-1").Certificate(); got != name {
			t.Errorf("%s presents the certificate %q", name, got)
		}
	}
}

func TestClassesAreFollowedLive(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Start()
	class := func(controller string) harness.Resource {
		return harness.Object{Object: &networkingv1.IngressClass{
			ObjectMeta: metav1.ObjectMeta{Name: g.Namespace}, Spec: networkingv1.IngressClassSpec{Controller: controller},
		}}
	}
	g.Apply(harness.Ingress{Class: g.Namespace})
	g.Get("/").Want(404)

	g.Put(class(g.Controller))
	g.Await(harness.Request{}, 200)

	g.Delete(class(g.Controller))
	g.Put(class("example.com/rival"))
	g.Await(harness.Request{}, 404)

	g.Apply(harness.Ingress{})
	g.Get("/").Want(200)

	for legacy, status := range map[string]int{g.Class: 200, "rival": 404} {
		g.Apply(harness.Ingress{Class: harness.None, Annotations: harness.Map{"kubernetes.io/ingress.class": legacy}})
		g.Get("/").Want(status)
	}

	g.Apply(harness.Ingress{Class: harness.None})
	g.Get("/").Want(404)
}

func TestOwnPodIsRequiredInACluster(t *testing.T) {
	t.Parallel()
	for variable, complaint := range (harness.Map{
		"POD_NAME=": "POD_NAME", "POD_NAMESPACE=": "POD_NAMESPACE", "POD_NAME=no-such-pod": "no-such-pod",
	}) {
		t.Run(variable, func(t *testing.T) {
			g := harness.NewInCluster(t)
			g.Env = []string{variable}
			g.Launch()
			if code := g.Wait(); code <= 0 || !strings.Contains(g.Stderr(), complaint) {
				t.Errorf("Genkan exited with %d, and should have failed and named %s", code, complaint)
			}
			if left := g.Processes(""); len(left) > 0 {
				t.Errorf("it left the processes %v", left)
			}
		})
	}
}

// timesWarned adds up the Warning Events on an Ingress whose message holds all the texts.
func timesWarned(t *testing.T, n *harness.Tenant, ingress string, texts ...string) (times int32) {
	t.Helper()
	var events corev1.EventList
	harness.Check(t, harness.Cluster(t).List(t.Context(), &events, client.InNamespace(n.Namespace)))
	for _, event := range events.Items {
		lacks := func(text string) bool { return !strings.Contains(event.Message, text) }
		about := event.InvolvedObject
		if about.Kind == "Ingress" && about.Name == ingress && about.UID != "" &&
			event.Type == corev1.EventTypeWarning && !slices.ContainsFunc(texts, lacks) {
			times += max(event.Count, 1)
		}
	}
	return times
}

func awaitWarning(t *testing.T, n *harness.Tenant, ingress string, texts ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if timesWarned(t, n, ingress, texts...) == 0 {
			return fmt.Errorf("no Warning on Ingress %s holds %q", ingress, texts)
		}
		return nil
	})
}

func TestDiagnosticsBecomeEventsOnce(t *testing.T) {
	t.Parallel()
	g := harness.NewInCluster(t).Start("--publish-status-address=192.0.2.1")
	g.Apply(
		harness.Ingress{Annotations: harness.Map{"proxy-body-size": "ten", "ssl-redirekt": "false"}},
		variantIngress("closed", harness.Map{"allowlist-source-range": "the-office"}),
	)
	g.Get("/").Want(200)
	g.Get("http://closed.{host}/").Want(503)
	awaitWarning(t, g.Tenant, "web", "proxy-body-size", "ten")
	awaitWarning(t, g.Tenant, "web", "ssl-redirekt", "ssl-redirect")
	awaitWarning(t, g.Tenant, "closed", "allowlist-source-range", "the-office")

	// Each of these compiles the host again. Events go out in order, so the last one ends the wait.
	for i := range 5 {
		g.Apply(harness.Service{Pods: harness.Pods("app", i+1)}, harness.Ingress{Name: "sibling", Paths: []string{fmt.Sprintf("Prefix /%d app", i)}})
	}
	awaitAddresses(t, g.Tenant, "web", "192.0.2.1")
	g.Apply(variantIngress("last", harness.Map{"proxy-body-size": "eleven"}))
	awaitWarning(t, g.Tenant, "last", "eleven")
	if times := timesWarned(t, g.Tenant, "web", "proxy-body-size", "ten"); times != 1 {
		t.Errorf("the warning was given %d times", times)
	}
}
