package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// These would harm or slow the other tests' API server. They take turns at one of their own.
func TestOnAnAPIServerOfItsOwn(t *testing.T) {
	t.Parallel()
	server := harness.OwnCluster(t)
	t.Run("away and back after a compaction", func(t *testing.T) { testOutage(t, server) })
	t.Run("Secrets that no Ingress names are not fetched", func(t *testing.T) { testUnnamedSecrets(t, server) })
	t.Run("ready among thousands of Ingresses", func(t *testing.T) { testReadyAmongThousands(t, server) })
}

func testOutage(t *testing.T, server *harness.APIServer) {
	const address = "192.0.2.1"
	link, g := server.NewLink(t), harness.NewInGivenCluster(t, server)
	g.Put(harness.Ingress{TLS: "site"}, variantIngress("doomed", nil))
	g.Start(link.Flag, "--publish-status-address="+address, "--election-ttl=4s")
	awaitStatus := func(name string) (in networkingv1.Ingress) {
		harness.Eventually(t, func() error {
			err := server.Get(t.Context(), client.ObjectKey{Namespace: g.Namespace, Name: name}, &in)
			if got := statusAddresses(&in); !slices.Equal(got, []string{address}) {
				return errors.Join(fmt.Errorf("Ingress %s has the addresses %q", name, got), err)
			}
			return nil
		})
		return in
	}
	web := awaitStatus("web")
	load, workers := g.Load(secureRoot), g.Workers()

	link.Cut()
	g.AwaitStderr("this replica no longer leads")
	g.Put(harness.Service{Pods: []string{"successor"}}, harness.Secret{Name: "site", Cert: harness.CA.Issue("renewed", g.Host)}, variantIngress("new", nil))
	harness.Check(t, server.Delete(t.Context(), g.Build(variantIngress("doomed", nil))[0]))
	web.Status = networkingv1.IngressStatus{}
	missed := web.ResourceVersion
	harness.Check(t, server.Status().Update(t.Context(), &web))
	load.StopClean()
	server.ForgetHistory(t)
	wantWatchExpired(t, server, missed)

	load = g.Load(secureRoot)
	g.Get("http://doomed.{host}/").WantPod("app-1")
	for _, probe := range []string{"/healthz", "/livez"} {
		if status, body := g.Health(probe); status != http.StatusOK {
			t.Errorf("%s answers %d %s while the API server is away", probe, status, body)
		}
	}

	back := metav1.NowMicro()
	link.Mend()
	g.AwaitThat(secureRoot, func(r *harness.Response) bool { return r.Pod() == "successor" && r.Certificate() == "renewed" })
	g.Await(harness.Request{URL: "http://new.{host}/"}, 200)
	g.Await(harness.Request{URL: "http://doomed.{host}/"}, 404)
	load.StopClean()
	awaitStatus("web")
	awaitStatus("new")
	harness.Eventually(t, func() error {
		var lease coordinationv1.Lease
		harness.Check(t, server.Get(t.Context(), client.ObjectKey{Namespace: harness.Home, Name: g.Class}, &lease))
		if *lease.Spec.HolderIdentity != g.PodName || lease.Spec.RenewTime.Before(&back) {
			return fmt.Errorf("the Lease is %s", lease.Spec.String())
		}
		return nil
	})
	if now := g.Workers(); !slices.Equal(now, workers) {
		t.Errorf("NGINX's workers were %v and are now %v", workers, now)
	}
}

func wantWatchExpired(t *testing.T, server *harness.APIServer, version string) {
	t.Helper()
	ingresses := kubernetes.NewForConfigOrDie(server.Environment.Config).NetworkingV1().Ingresses("")
	harness.Eventually(t, func() error {
		watch, err := ingresses.Watch(t.Context(), metav1.ListOptions{ResourceVersion: version})
		if err == nil {
			defer watch.Stop()
			err = apierrors.FromObject(awaitValue(t, "an event", watch.ResultChan()).Object)
		}
		if !apierrors.IsResourceExpired(err) {
			return fmt.Errorf("a watch from before the outage has not expired: %w", err)
		}
		return nil
	})
}

func testUnnamedSecrets(t *testing.T, server *harness.APIServer) {
	const secrets, size = 8, 900_000
	link, g := server.NewLink(t), harness.NewInGivenCluster(t, server)
	putReleases := func() {
		for _, name := range harness.Pods("release", secrets) {
			content := make([]byte, size)
			_, _ = rand.Read(content) // so that compression hides nothing
			g.Put(harness.Secret{Name: name, Data: harness.Map{"release": string(content)}})
		}
	}
	putReleases()
	g.Start(link.Flag)
	putReleases()
	g.Apply(harness.Ingress{TLS: "site"})
	if received := link.Received(); received > size {
		t.Errorf("Genkan has received %d bytes", received)
	}

	g.Apply(harness.Ingress{TLS: "release-1"})
	g.AwaitStderr("release-1", "lacks tls.crt")
	if received := link.Received(); received < size || received > 3*size {
		t.Errorf("Genkan has received %d bytes, with one Secret of %d named", received, size)
	}
	if _, held := g.Control(http.MethodGet, "/configuration/certificates", ""); strings.Contains(held, g.Namespace+"/site") {
		t.Error("NGINX still holds a certificate that no Ingress names")
	}
}

func testReadyAmongThousands(t *testing.T, server *harness.APIServer) {
	g := harness.NewInGivenCluster(t, server)
	names := harness.Pods("site", 2000)
	secured := names[:100]
	var ingresses []harness.Resource
	for i, name := range names {
		in := variantIngress(name, harness.Map{"ssl-redirect": "false"})
		if i < len(secured) {
			in.TLS = name
		}
		ingresses = append(ingresses, in)
	}
	g.CreateMany(ingresses...)
	g.Start("--update-status=false")

	// With the controller stopped, nothing that was missing at that moment can be made up for.
	g.Signal(syscall.SIGSTOP)
	for _, name := range secured {
		if got := g.Get("https://" + name + ".{host}/").Certificate(); got != name {
			t.Fatalf("%s presents the certificate %q", name, got)
		}
	}
	for batch := range slices.Chunk(names, 500) {
		conn := g.Connect(harness.Request{})
		for _, name := range batch {
			if answer := conn.Get("/", "Host: "+name+".{host}"); answer.Pod() != "app-1" {
				t.Fatalf("got %s", answer)
			}
		}
	}
}
