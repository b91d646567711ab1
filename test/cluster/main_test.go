//go:build cluster

// Package cluster installs the chart on a real one-node cluster and sends traffic through
// it. `make test-cluster` runs it, inside the namespaces that node.sh makes.
package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

const (
	backendImage  = "test.invalid/backend:1"
	backendBinary = ".tools/cluster/backend"
	nodeIP        = "10.95.0.1"
	balancerIP    = "192.0.2.80"
	// secondBalancerIP is for the release that the migration guide installs beside the old one.
	secondBalancerIP = "192.0.2.81"
	// gatewayIP is for a Gateway with an address of its own.
	gatewayIP = "192.0.2.82"
)

var (
	image   = flag.String("image", "", "the name of Genkan's image")
	archive = flag.String("archive", "", "the file that holds it")
	tool    = flag.String("tool", "", "Genkan's binary, for use as a plugin of kubectl")

	client kubernetes.Interface
)

func TestMain(m *testing.M) {
	flag.Parse()
	if host, _ := os.Hostname(); host != "node" || os.Getenv("KUBECONFIG") != "/run/kubeconfig" {
		log.Fatal("These tests install and delete things, so they run only under `make test-cluster`.")
	}
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	config.QPS = -1
	client = kubernetes.NewForConfigOrDie(config)
	if err := errors.Join(importImage(*archive), importBackendImage()); err != nil {
		log.Fatal(err)
	}
	go actAsCloud()
	m.Run()
}

func importImage(path string) error {
	_, err := try("", "ctr", "--namespace=k8s.io", "images", "import", path)
	return err
}

func importBackendImage() error {
	const layerFile, imageFile = "/run/backend-layer.tar", "/run/backend-image.tar"
	if _, err := try("", "tar", "-cf", layerFile, "-C", filepath.Dir(backendBinary), "backend"); err != nil {
		return err
	}
	layer, err := tarball.LayerFromFile(layerFile)
	if err != nil {
		return err
	}
	blank, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{User: "65534", Entrypoint: []string{"/backend"}},
	})
	if err != nil {
		return err
	}
	backend, err := mutate.AppendLayers(blank, layer)
	if err != nil {
		return err
	}
	if err := tarball.WriteToFile(imageFile, name.MustParseReference(backendImage), backend); err != nil {
		return err
	}
	return importImage(imageFile)
}

// actAsCloud gives every LoadBalancer Service an address, which kube-proxy then routes.
// A call that fails is made again on the next round.
func actAsCloud() {
	for range time.Tick(500 * time.Millisecond) {
		services, err := client.CoreV1().Services("").List(context.Background(), metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer"})
		if err != nil {
			continue
		}
		for _, service := range services.Items {
			if len(service.Status.LoadBalancer.Ingress) == 0 {
				address := balancerIP
				if service.Namespace == "genkan" {
					address = secondBalancerIP
				} else if service.Labels[gatewayv1.GatewayNameLabelKey] != "" {
					address = gatewayIP
				}
				service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address}}
				_, _ = client.CoreV1().Services(service.Namespace).UpdateStatus(context.Background(), &service, metav1.UpdateOptions{})
			}
		}
	}
}

// try runs a command and returns its output; an error includes what it said.
func try(stdin string, command ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(command, " "), err, out, &stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func run(t *testing.T, command ...string) string {
	t.Helper()
	out, err := try("", command...)
	must(t, err)
	return out
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	deadline, tick := time.After(2*time.Minute), time.Tick(250*time.Millisecond)
	for err := check(); err != nil; err = check() {
		select {
		case <-deadline:
			t.Fatal(err)
		case <-tick:
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
