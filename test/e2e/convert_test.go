package e2e

import (
	"bytes"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

func TestConvertedIngressesOfAClusterTakeOverWithNoFailedRequest(t *testing.T) {
	t.Parallel()
	g, api := harness.NewInCluster(t).WithGateways().Start(), harness.Cluster(t)
	n, neighbour, stranger := g.NewTenant(t), g.NewTenant(t), g.NewTenant(t)
	web := harness.Ingress{Hosts: []string{"{host}", "own.{host}"}, TLS: "site", Annotations: harness.Map{"ssl-redirect": "false"}}
	admin := harness.Ingress{Hosts: []string{n.Host}, Paths: []string{"Prefix /admin app:web"}, Annotations: harness.Map{"whitelist-source-range": "192.0.2.200"}}
	n.Apply(web)
	neighbour.Apply(admin)
	stranger.Apply(harness.Ingress{})

	kubeconfig, err := api.AddUser("converter")
	harness.Check(t, err)
	harness.Check(t, api.Grant("converter", "", harness.Allow("", "list", "services secrets"), harness.Allow("networking.k8s.io", "list", "ingresses ingressclasses")))
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), harness.Binary(), "convert", "--kubeconfig", kubeconfig, "-n", n.Namespace, "--controller-class", g.Controller)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil || !strings.Contains(stderr.String(), neighbour.Namespace+"/web: is converted too") || bytes.Contains(output, []byte(stranger.Namespace+"\n")) {
		t.Fatalf("want the two namespaces of the host, and no other: %v\n%s%s", err, &stderr, output)
	}
	var objects []harness.Resource
	output = bytes.ReplaceAll(output, []byte("gatewayClassName: genkan"), []byte("gatewayClassName: "+g.SharedClass))
	for document := range bytes.SplitSeq(output, []byte("\n---\n")) {
		object := &unstructured.Unstructured{}
		harness.Check(t, yaml.Unmarshal(document, &object.Object))
		objects = append(objects, harness.Object{Object: object})
	}
	g.Apply(objects...)

	loads := []*harness.Load{n.Load(harness.Request{URL: "http://own.{host}/"}), n.Load(harness.Request{URL: "https://own.{host}/"})}
	n.Delete(web)
	neighbour.Delete(admin)
	n.Get("https://{host}/admin").Want(http.StatusForbidden)
	n.Get("https://{host}/").WantPod("app-1")
	for _, load := range loads {
		load.StopClean()
	}
}
