//go:build bench

package bench

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// fleet is a cluster with Ingresses that both Genkan and Traefik take as theirs.
type fleet struct {
	*harness.Genkan
	server *harness.APIServer
	hosts  []string
}

func newFleet(t *testing.T) *fleet {
	server := harness.OwnCluster(t)
	return &fleet{Genkan: harness.NewInGivenCluster(t, server), server: server}
}

func hostOf(name string) string { return name + ".bench.test" }

// service has a pod at each address. Services share addresses, so that connections are kept alive as in plain NGINX.
func service(name string, addresses ...string) harness.Resource {
	return harness.Edited(harness.Service{Name: name, Pods: harness.Pods(name, len(addresses)), Speaks: backendPort}, func(object client.Object) {
		switch o := object.(type) {
		case *corev1.Service:
			o.Spec.ClusterIP = corev1.ClusterIPNone // allocating addresses is most of the API server's work
		case *discoveryv1.EndpointSlice:
			for i, address := range addresses {
				o.Endpoints[i].Addresses = []string{address}
			}
		}
	})
}

// ingress names its class by the annotation, which both controllers can be told to read.
func (f *fleet) ingress(name, serviceName string) harness.Ingress {
	return harness.Ingress{
		Name: name, Hosts: []string{hostOf(name)}, Paths: []string{"Prefix / " + serviceName},
		Class: harness.None, Annotations: harness.Map{"kubernetes.io/ingress.class": f.Class},
	}
}

// growTo adds Ingresses, each with a host and a Service of its own, and every tenth with a certificate.
func (f *fleet) growTo(size int) {
	var resources []harness.Resource
	for i := len(f.hosts); i < size; i++ {
		name := fmt.Sprint("site-", i)
		in := f.ingress(name, name)
		if i%10 == 9 {
			in.TLS, in.Annotations["ssl-redirect"] = name, "false"
		}
		resources, f.hosts = append(resources, service(name, backendIP), in), append(f.hosts, hostOf(name))
	}
	f.CreateMany(resources...)
}

func (f *fleet) requests() (all []request) {
	for _, host := range f.hosts {
		all = append(all, newRequest(host, "/"))
	}
	return all
}

// replaceFleet starts anew, for a part that needs fewer objects than the last one has left.
func (r *run) replaceFleet(size int) {
	r.fleet.server.Environment.Stop() //nolint:errcheck // it only frees the machine
	r.fleet = newFleet(r.T)
	r.fleet.growTo(size)
}

// fleetOf is replaceFleet, unless the fleet can grow to that size.
func (r *run) fleetOf(size int) {
	if len(r.fleet.hosts) > size {
		r.replaceFleet(size)
	}
	r.fleet.growTo(size)
}
