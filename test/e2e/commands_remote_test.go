package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// laptop runs commands with a kubeconfig, and with no controller on its machine.
type laptop struct{ program, kubeconfig, temp string }

// await runs the command until it ends with the status and prints all of the patterns, as a grant takes a moment.
func (l laptop) await(t *testing.T, args string, status int, patterns ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		command := exec.CommandContext(t.Context(), l.program, strings.Fields(args)...)
		command.Env = append(os.Environ(), "KUBECONFIG="+l.kubeconfig, "TMPDIR="+l.temp)
		output, _ := command.CombinedOutput()
		for _, pattern := range patterns {
			if command.ProcessState.ExitCode() != status || !regexp.MustCompile("(?m)"+pattern).Match(output) {
				return fmt.Errorf("%s: want exit %d and %q, got exit %d and:\n%s", args, status, pattern, command.ProcessState.ExitCode(), output)
			}
		}
		return nil
	})
}

func TestCommandsThroughAKubeconfig(t *testing.T) {
	t.Parallel()
	port := fmt.Sprint(harness.FreePort())
	g, api := harness.NewInCluster(t).Start("--status-port="+port), harness.Cluster(t)
	n, home := g.NamedTenant(t, "far"), g.NamedTenant(t, "far-home").Namespace
	n.Apply(
		harness.Secret{Name: "star", Cert: harness.CA.Issue("star", "*.far.test")},
		harness.Secret{Name: "other", Cert: harness.CA.Issue("other", "other.test")},
		harness.Ingress{Hosts: []string{"shop.far.test"}, TLS: "star"},
		harness.Ingress{Name: "other", Hosts: []string{"other.test"}, TLS: "other"},
	)
	n.Await(harness.Request{URL: "https://shop.far.test/"}, 200)
	genkan := func(args ...string) corev1.Container {
		return corev1.Container{Name: "controller", Image: "genkan:1", Args: args}
	}
	api.AddForwardedPod(t, home, "far-genkan", genkan("--status-port", port, "--controller-class="+g.Controller))
	api.AddForwardedPod(t, home, "far-old", corev1.Container{Name: "controller", Image: "ingress-nginx/controller:v1.15.1"})

	user := func(name string) laptop {
		kubeconfig, err := api.AddUser(name)
		harness.Check(t, err)
		return laptop{harness.Binary(), kubeconfig, harness.TempDir(t)}
	}
	// It may not exec, nor read any Ingress or Secret.
	operator := user("operator")
	harness.Check(t, api.Grant("operator", "", harness.Allow("", "get list", "pods")))
	harness.Check(t, api.Grant("operator", home, harness.Allow("", "get create", "pods/portforward")))

	t.Run("finds the pod and asks it", func(t *testing.T) {
		operator.await(t, "routes shop", 0, "^Asking the pod far-home/far-genkan", `^shop.far.test +/ +prefix +far/web +far/app:80 +far/star`)
		operator.await(t, "backends far/app -o json", 0, `"[\d.]+:9000"`)
		operator.await(t, "explain https://shop.far.test/cart", 0, `^Sent as +http://shop.far.test/cart$`, "Secret far/star")
		operator.await(t, "explain https://shop.far.test/ --gateway far/none", 2, "Gateway far/none serves no")
	})
	t.Run("certs finds the wildcard", func(t *testing.T) {
		operator.await(t, "certs shop.far.test", 0, "^shop.far.test gets the Secret far/star", `HOSTS\nfar/star .*\*.far.test\n\z`)
		operator.await(t, "certs https://Shop.far.test/cart", 0, `^far/star `)
		operator.await(t, "certs new.far.test", 0, "^new.far.test gets the default certificate", `^far/star `)
	})
	t.Run("as a plugin of kubectl", func(t *testing.T) {
		plugin := operator
		plugin.program = filepath.Join(harness.TempDir(t), "kubectl-genkan")
		harness.Check(t, os.Symlink(harness.Binary(), plugin.program))
		plugin.await(t, "routes -n "+home, 0, "^shop.far.test")
		plugin.await(t, "", 0, `kubectl genkan \[command\]`)
		plugin.await(t, "routes --colour", 2, `See 'kubectl genkan routes --help'`)
	})
	t.Run("names what is wrong", func(t *testing.T) {
		operator.await(t, "routes -n far", 1, "no pod of Genkan runs in the namespace far")
		operator.await(t, "routes --pod gone", 1, "the pod gone is not running")
		operator.await(t, "routes --pod far-genkan --runtime-dir /run", 2, "not both")
		operator.await(t, fmt.Sprint("routes --server https://127.0.0.1:", harness.FreePort()), 1, "cannot read the cluster")
	})
	t.Run("does not choose among controllers", func(t *testing.T) {
		api.AddForwardedPod(t, n.Namespace, "far-lookalike", genkan())
		operator.await(t, "routes", 1, "several controllers", "-n far --pod far-lookalike", "-n far-home --pod far-genkan")
		operator.await(t, "routes -n far-home --pod far-genkan", 0, "^shop.far.test")
	})
	t.Run("compiles the cluster for one who may not forward ports", func(t *testing.T) {
		reader := user("reader")
		harness.Check(t, api.Grant("reader", "", harness.Allow("", "list", "pods services secrets configmaps namespaces"),
			harness.Allow("networking.k8s.io", "list", "ingresses ingressclasses"), harness.Allow("discovery.k8s.io", "list", "endpointslices")))
		const told = `(?s)portforward.*not what NGINX holds`
		reader.await(t, "explain https://shop.far.test/cart", 0, told, `^Sent as +http://shop.far.test/cart$`, `^Endpoints +[\d.]+:9000$`)
		reader.await(t, "certs shop.far.test", 0, told, `^far/star `)
	})
}
