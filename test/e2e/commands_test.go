package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestCommandsOfARunningController(t *testing.T) {
	t.Parallel()
	g := harness.New(t).Start()
	n := g.NamedTenant(t, "commands")
	n.Apply(
		harness.Secret{Name: "users", Data: harness.Map{"auth": "ann:$apr1$kW2mg0rf$p.peT6CplUW5QkD5AsM8w/"}},
		harness.Secret{Name: "identity", Cert: harness.CA.Issue("client"), CA: harness.CA},
		harness.Service{Pods: harness.Pods("app", 2), Terminating: []string{"old"}},
		harness.Ingress{TLS: "site", Annotations: harness.Map{
			"auth-type": "basic", "auth-secret": "users", "backend-protocol": "HTTPS", "proxy-ssl-secret": "{ns}/identity",
		}},
		harness.Ingress{Name: "broken", Paths: []string{"Exact /admin app"}, Annotations: harness.Map{"whitelist-source-range": "office"}},
	)
	n.Await(harness.Request{URL: "https://{host}/"}, 401)
	testscript.Run(t, testscript.Params{Files: []string{"testdata/commands.txtar"}, Setup: func(env *testscript.Env) error {
		env.Setenv("PATH", filepath.Dir(harness.Binary()))
		env.Setenv("DIR", "--runtime-dir="+g.RuntimeDir)
		return nil
	}})
}

func TestCheckOfACluster(t *testing.T) {
	t.Parallel()
	g, api := harness.NewInCluster(t).Configure(harness.Map{"allow-safe-snippets": "true"}), harness.Cluster(t)
	n := g.NewTenant(t)
	n.Put(
		harness.Ingress{Name: "snippet", TLS: "site", Annotations: harness.Map{"configuration-snippet": "add_header X-A b;"}},
		harness.Ingress{Name: "broken", Hosts: []string{"b.{host}"}, Annotations: harness.Map{"whitelist-source-range": "office"}},
		harness.Ingress{Name: "private", Hosts: []string{"p.{host}"}, Annotations: harness.Map{"auth-type": "basic", "auth-secret": "later"}},
		harness.Ingress{Name: "theirs", Class: "foreign"},
	)
	run := func(kubeconfig string, flags ...string) (verdicts, output string) {
		t.Helper()
		command := exec.CommandContext(t.Context(), harness.Binary(), append([]string{"check", "-o", "json", "--kubeconfig", kubeconfig}, flags...)...)
		text, _ := command.CombinedOutput()
		var report check.Report
		_ = json.Unmarshal(text, &report) // the output then shows what went wrong
		for _, ingress := range report.Ingresses {
			verdicts += fmt.Sprint(ingress.Name, ":", ingress.Verdict, " ")
		}
		return fmt.Sprint(verdicts, "exit ", command.ProcessState.ExitCode()), string(text)
	}
	user := func(name string) string {
		kubeconfig, err := api.AddUser(name)
		harness.Check(t, err)
		return kubeconfig
	}

	// It may only list, so it cannot have changed anything.
	auditor := user("auditor")
	harness.Check(t, api.Grant("auditor", "", harness.Allow("", "list", "services secrets configmaps namespaces"),
		harness.Allow("networking.k8s.io", "list", "ingresses ingressclasses"), harness.Allow("apps", "list", "deployments daemonsets")))
	workload := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: harness.Home, Name: g.Class, Labels: harness.Map{"app.kubernetes.io/component": "controller"}}}
	workload.Spec.Selector, workload.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: workload.Labels}, workload.Labels
	workload.Spec.Template.Spec.Containers = []corev1.Container{{Name: "controller", Image: "controller", Args: []string{
		"/nginx-ingress-controller", "--controller-class=" + g.Controller, "--configmap=$(POD_NAMESPACE)/" + g.Class,
	}}}
	harness.Check(t, api.Create(t.Context(), workload))
	// As kubectl's view role, in one namespace.
	viewer := user("viewer")
	harness.Check(t, api.Grant("viewer", n.Namespace, harness.Allow("", "list", "services configmaps"), harness.Allow("networking.k8s.io", "list", "ingresses")))

	for name, c := range map[string]struct {
		kubeconfig     string
		flags          []string
		verdicts, says string
	}{
		"auditor":     {auditor, []string{"-n", n.Namespace}, "broken:refused private:closed snippet:works theirs:skipped exit 1", "flags are those of Deployment"},
		"viewer":      {viewer, []string{"-n", n.Namespace, "--ingress-class", g.Class}, "broken:refused private:works snippet:refused theirs:skipped exit 1", "may not list any Secret"},
		"everywhere":  {viewer, nil, "exit 2", "--namespace"},
		"unreachable": {auditor, []string{"--server", fmt.Sprint("https://127.0.0.1:", harness.FreePort())}, "exit 2", "cannot read the cluster"},
	} {
		harness.Eventually(t, func() error { // a grant takes a moment
			if verdicts, output := run(c.kubeconfig, c.flags...); verdicts != c.verdicts || !strings.Contains(output, c.says) || strings.Contains(output, "PRIVATE") {
				return fmt.Errorf("%s: got %q, want %q and %q, in:\n%s", name, verdicts, c.verdicts, c.says, output)
			}
			return nil
		})
	}
}
