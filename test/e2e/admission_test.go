package e2e

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

// webhook is a Genkan that the shared API server consults about one test's namespaces.
type webhook struct {
	*harness.Genkan
	address, dir string
}

func (w *webhook) issue(t *testing.T, name string) {
	t.Helper()
	identity := harness.CA.Issue(name, "webhook.test")
	harness.Check(t, errors.Join(
		os.WriteFile(filepath.Join(w.dir, "cert"), []byte(identity.CertPEM()), 0o644),
		os.WriteFile(filepath.Join(w.dir, "key"), []byte(identity.KeyPEM()), 0o644)))
}

func (w *webhook) start(t *testing.T) {
	t.Helper()
	w.address, w.dir = fmt.Sprint(harness.ProxyIP, ":", harness.FreePort()), harness.TempDir(t)
	w.issue(t, "first")
	w.Start("--validating-webhook="+w.address,
		"--validating-webhook-certificate="+filepath.Join(w.dir, "cert"), "--validating-webhook-key="+filepath.Join(w.dir, "key"))
}

func (w *webhook) register(t *testing.T, namespaces ...string) {
	t.Helper()
	harness.DNS.Set("webhook.test", netip.MustParseAddr(harness.ProxyIP))
	configuration := &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.Class},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "validate.nginx.ingress.kubernetes.io", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			ClientConfig: registrationv1.WebhookClientConfig{
				URL:      new("https://" + strings.Replace(w.address, harness.ProxyIP, "webhook.test", 1) + "/networking/v1/ingresses"),
				CABundle: []byte(harness.CA.CertPEM()),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"networking.k8s.io"}, APIVersions: []string{"v1"}, Resources: []string{"ingresses"}},
			}, {
				Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
				Rule:       registrationv1.Rule{APIGroups: []string{"gateway.networking.k8s.io"}, APIVersions: []string{"v1"}, Resources: []string{"gateways", "httproutes", "grpcroutes"}},
			}},
			NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "kubernetes.io/metadata.name", Operator: metav1.LabelSelectorOpIn, Values: namespaces},
			}},
		}},
	}
	harness.Check(t, harness.Cluster(t).Create(t.Context(), configuration))
	t.Cleanup(func() { harness.Check(t, harness.Cluster(t).Delete(context.Background(), configuration)) })
}

type warningLog []string

func (l *warningLog) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*l = append(*l, text)
}

// dryRun is kubectl apply --dry-run=server.
func dryRun(t *testing.T, n *harness.Tenant, resource harness.Resource) (warnings string, err error) {
	t.Helper()
	var log warningLog
	config := rest.CopyConfig(harness.Cluster(t).Environment.Config)
	config.WarningHandlerWithContext = &log
	api, err := client.New(config, client.Options{})
	harness.Check(t, err)
	objects := n.Build(resource)
	object := objects[max(0, slices.IndexFunc(objects, func(o client.Object) bool { _, is := o.(*networkingv1.Ingress); return is }))]
	if _, isCustom := object.(*unstructured.Unstructured); isCustom { // a CRD takes no update without a resource version
		err = api.Patch(t.Context(), object, client.Merge, client.DryRunAll)
	} else {
		// With no resource version, an update cannot collide with the writing of the status.
		err = api.Update(t.Context(), object, client.DryRunAll)
	}
	if apierrors.IsNotFound(err) {
		err = api.Create(t.Context(), object, client.DryRunAll)
	}
	return strings.Join(log, "\n"), err
}

var (
	_ = coversFlags(TestAdmission, "validating-webhook", "validating-webhook-certificate", "validating-webhook-key")
	_ = coversKeys(TestAdmission, "strict-validate-path-type")
)

func TestAdmission(t *testing.T) {
	t.Parallel()
	w := &webhook{Genkan: harness.NewInCluster(t)}
	home, other := w.NewTenant(t), w.NewTenant(t)
	broken := harness.Map{"whitelist-source-range": "10.0.0.0/33"}
	home.Put(harness.Ingress{}, harness.Ingress{Name: "stuck", Hosts: []string{"stuck.{host}"}, Annotations: broken})
	other.Put(harness.Ingress{})
	w.start(t)
	w.register(t, home.Namespace, other.Namespace)
	harness.Eventually(t, func() error {
		if _, err := dryRun(t, home, harness.Ingress{Name: "probe", Annotations: broken}); err == nil {
			return errors.New("the API server does not ask the webhook yet")
		}
		return nil
	})

	spare := []string{"spare.{host}"}
	for name, c := range map[string]struct {
		tenant           *harness.Tenant
		ingress          harness.Ingress
		refusal, warning string
	}{
		"sound":               {tenant: home, ingress: harness.Ingress{Name: "new", Hosts: spare}},
		"sound update":        {tenant: home, ingress: harness.Ingress{Annotations: harness.Map{"enable-cors": "true"}}},
		"mended":              {tenant: home, ingress: harness.Ingress{Name: "stuck", Hosts: spare}},
		"another class":       {tenant: home, ingress: harness.Ingress{Name: "new", Class: "foreign", Annotations: broken}},
		"broken protection":   {tenant: home, ingress: harness.Ingress{Name: "new", Hosts: spare, Annotations: broken}, refusal: "10.0.0.0/33"},
		"broken by an update": {tenant: home, ingress: harness.Ingress{Annotations: broken}, refusal: "whitelist-source-range"},
		"bad regex": {tenant: home, refusal: "is not a regex", ingress: harness.Ingress{
			Name: "new", Hosts: spare, Paths: []string{"ImplementationSpecific /a(b app"}, Annotations: harness.Map{"use-regex": "true"},
		}},
		"regex as a prefix": {tenant: home, refusal: "strict-validate-path-type", ingress: harness.Ingress{
			Name: "new", Hosts: spare, Paths: []string{"Prefix /a(.*) app"},
		}},
		"harmless value": {tenant: home, ingress: harness.Ingress{Annotations: harness.Map{"proxy-body-size": "ten"}}, warning: `"ten" is not a size`},
		"differs":        {tenant: home, ingress: harness.Ingress{Annotations: harness.Map{"proxy-read-timeout": "5m"}}, warning: "Genkan waits 300 s"},
		"missing Secret": {tenant: home, warning: "does not exist", ingress: harness.Ingress{
			Annotations: harness.Map{"auth-type": "basic", "auth-secret": "later"},
		}},
		"same path, same namespace":  {tenant: home, ingress: harness.Ingress{Name: "zzz"}, warning: home.Namespace + "/web"},
		"same path, other namespace": {tenant: other, ingress: harness.Ingress{Name: "zzz", Hosts: []string{home.Host}}, refusal: home.Namespace + "/web"},
		"other path of that host":    {tenant: other, ingress: harness.Ingress{Name: "zzz", Hosts: []string{home.Host}, Paths: []string{"Prefix /z app"}}},
		// One of these two is the older, and would win the path.
		"update onto their path": {tenant: home, ingress: harness.Ingress{Hosts: []string{other.Host}}, refusal: other.Namespace + "/web"},
		"update onto our path":   {tenant: other, ingress: harness.Ingress{Hosts: []string{home.Host}}, refusal: home.Namespace + "/web"},
	} {
		t.Run(name, func(t *testing.T) {
			warnings, err := dryRun(t, c.tenant, c.ingress)
			if (err != nil) != (c.refusal != "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("the refusal is %v, want %q", err, c.refusal)
			}
			if (warnings != "") != (c.warning != "") || !strings.Contains(warnings, c.warning) {
				t.Errorf("the warnings are %q, want %q", warnings, c.warning)
			}
		})
	}

	t.Run("a broken Ingress can be finalized", func(t *testing.T) {
		api, stuck := harness.Cluster(t), &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: home.Namespace, Name: "stuck"}}
		patch := func(text string) {
			harness.Check(t, api.Patch(t.Context(), stuck, client.RawPatch(types.MergePatchType, []byte(text))))
		}
		patch(`{"metadata":{"labels":{"team":"shop"},"finalizers":["example.com/keep"]}}`)
		harness.Check(t, api.Delete(t.Context(), stuck))
		patch(`{"metadata":{"annotations":{"example.com/cleaned":"yes"},"finalizers":null}}`)
		if err := api.Get(t.Context(), client.ObjectKeyFromObject(stuck), stuck); !apierrors.IsNotFound(err) {
			t.Errorf("the Ingress is still there: %v", err)
		}
	})

	// The second Ingress is admitted though its path is taken, and takes over when the first goes.
	t.Run("a path moves to another Ingress with no gap", func(*testing.T) {
		load := home.Load(harness.Request{})
		home.Apply(harness.Ingress{Name: "next", Paths: []string{"Prefix / next"}})
		home.Delete(harness.Ingress{})
		home.Get("/").WantPod("next-1")
		load.StopClean()
	})
}

func TestAdmissionReloadsItsCertificate(t *testing.T) {
	t.Parallel()
	w := &webhook{Genkan: harness.New(t)}
	w.start(t)
	want := func(name string) {
		t.Helper()
		conn, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext(t.Context(), "tcp", w.address)
		harness.Check(t, err)
		defer conn.Close()
		if got := conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName; got != name {
			t.Errorf("the certificate is %q, want %q", got, name)
		}
	}
	want("first")
	harness.Check(t, os.WriteFile(filepath.Join(w.dir, "cert"), []byte("-----BEGIN CERT"), 0o644))
	want("first")
	w.issue(t, "second")
	want("second")
}

func TestStoppingPodAnswersTheWebhookCallsThatItHasTaken(t *testing.T) {
	t.Parallel()
	w := &webhook{Genkan: harness.NewInCluster(t)}
	w.start(t)
	conn, err := tls.Dial("tcp", w.address, &tls.Config{InsecureSkipVerify: true})
	harness.Check(t, err)
	defer conn.Close()
	const review = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "CREATE",
		"kind": {"group": "networking.k8s.io", "version": "v1", "kind": "Ingress"}, "object": {"metadata": {"name": "web"}}}}`
	fmt.Fprintf(conn, "POST /networking/v1/ingresses HTTP/1.1\r\nHost: webhook\r\nContent-Type: application/json\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(review))
	answers := bufio.NewReader(conn)
	for i, want := range []int{http.StatusContinue, http.StatusOK} {
		answer, err := http.ReadResponse(answers, nil)
		harness.Check(t, err)
		if answer.Body.Close(); answer.StatusCode != want {
			t.Fatalf("got %s, want %d", answer.Status, want)
		}
		if i == 0 {
			w.Signal(syscall.SIGTERM)
			w.AwaitStderr("NGINX has stopped")
			fmt.Fprint(conn, review)
		}
	}
	if code := w.Wait(); code != 0 {
		t.Errorf("Genkan exited with %d", code)
	}
}
