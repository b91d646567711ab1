package certgen

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	k8stesting "k8s.io/client-go/testing"
	certutil "k8s.io/client-go/util/cert"

	"github.com/genkan-ingress/genkan/internal/kube"
)

const host = "hook.edge.svc"

type data = map[string][]byte

func newJob(objects ...runtime.Object) (*job, *fake.Clientset) {
	client := fake.NewClientset(objects...)
	resources := &kube.Client{
		Secrets: func(namespace string) kube.Resource[*corev1.Secret, *corev1.SecretList] {
			return client.CoreV1().Secrets(namespace)
		},
		Webhooks: client.AdmissionregistrationV1().ValidatingWebhookConfigurations(),
	}
	return &job{client: resources, out: io.Discard, namespace: "edge", secret: "cert", service: "hook", webhook: "ingresses"}, client
}

func secretOf(d data) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "edge", Name: "cert"}, Data: d}
}

func configuration() *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "ingresses"},
		Webhooks:   []admissionv1.ValidatingWebhook{{Name: "validate.example.com"}},
	}
}

func issued(t *testing.T, host string, validFor time.Duration) data {
	t.Helper()
	d, err := issue(host, time.Now().Add(validFor))
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// runJob returns the Secret's data and the webhook's CA bundle after a run.
func runJob(t *testing.T, j *job) (data, []byte) {
	t.Helper()
	if err := j.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	secret, err := j.client.Secrets("edge").Get(t.Context(), "cert", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	hook, err := j.client.Webhooks.Get(t.Context(), "ingresses", metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return secret.Data, hook.Webhooks[0].ClientConfig.CABundle
}

// wantHandshake connects as the API server would to a pod that serves cert and key.
func wantHandshake(t *testing.T, cert, key, bundle []byte) {
	t.Helper()
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.StartTLS()
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: host}}
	conn, err := dialer.DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatalf("the API server would not trust the webhook: %v", err)
	}
	_ = conn.Close()
}

func TestFirstRunIssuesAndSecondKeeps(t *testing.T) {
	j, _ := newJob(configuration())
	first, bundle := runJob(t, j)
	wantHandshake(t, first["cert"], first["key"], bundle)
	if second, _ := runJob(t, j); !bytes.Equal(first["key"], second["key"]) {
		t.Error("the second run replaced the key")
	}
}

func TestKeepsACertificateSignedByASeparateCA(t *testing.T) {
	chain, key, err := certutil.GenerateSelfSignedCertKey(host, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	split := bytes.LastIndex(chain, []byte("-----BEGIN"))
	j, _ := newJob(configuration(), secretOf(data{"cert": chain[:split], "ca": chain[split:], "key": key}))
	got, bundle := runJob(t, j)
	if !bytes.Equal(got["key"], key) {
		t.Error("the key was replaced")
	}
	wantHandshake(t, chain[:split], key, bundle)
}

func TestReplacesAnUnusableCertificate(t *testing.T) {
	good, other := issued(t, host, lifetime), issued(t, host, lifetime)
	for name, d := range map[string]data{
		"empty":        nil,
		"garbage":      {"ca": []byte("x"), "cert": []byte("y"), "key": []byte("z")},
		"another name": issued(t, "other.edge.svc", lifetime),
		"expired":      issued(t, host, -time.Minute),
		"another key":  {"ca": good["ca"], "cert": good["cert"], "key": other["key"]},
		"another CA":   {"ca": other["ca"], "cert": good["cert"], "key": good["key"]},
		"no CA":        {"cert": good["cert"], "key": good["key"]},
	} {
		t.Run(name, func(t *testing.T) {
			j, _ := newJob(configuration(), secretOf(d))
			got, bundle := runJob(t, j)
			wantHandshake(t, got["cert"], got["key"], bundle)
		})
	}
}

func TestRunningPodsStayTrustedAfterARenewal(t *testing.T) {
	old := issued(t, host, 24*time.Hour)
	for name, d := range map[string]data{
		"about to expire":   old,
		"from cert-manager": {"ca.crt": old["ca"], "tls.crt": old["cert"], "tls.key": old["key"]},
	} {
		t.Run(name, func(t *testing.T) {
			j, _ := newJob(configuration(), secretOf(d))
			got, bundle := runJob(t, j)
			if bytes.Equal(got["key"], old["key"]) {
				t.Error("the certificate was not renewed")
			}
			wantHandshake(t, got["cert"], got["key"], bundle)
			wantHandshake(t, old["cert"], old["key"], bundle)
		})
	}
}

func TestAdoptsTheCertificateOfAJobThatWasFaster(t *testing.T) {
	j, client := newJob(configuration())
	winner := issued(t, host, lifetime)
	client.PrependReactor("create", "secrets", func(k8stesting.Action) (bool, runtime.Object, error) {
		return false, nil, client.Tracker().Add(secretOf(winner))
	})
	_, bundle := runJob(t, j)
	wantHandshake(t, winner["cert"], winner["key"], bundle)
}

func TestMissingConfiguration(t *testing.T) {
	j, client := newJob()
	if err := j.run(t.Context()); err != nil {
		t.Errorf("without --wait: %v", err)
	}

	j.wait = true
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := j.run(ctx); err == nil || !strings.Contains(err.Error(), "ValidatingWebhookConfiguration ingresses") {
		t.Errorf("with --wait, out of time: got %v, want an error that names the configuration", err)
	}

	appeared := false
	client.PrependReactor("get", "validatingwebhookconfigurations", func(k8stesting.Action) (bool, runtime.Object, error) {
		if appeared {
			return false, nil, nil
		}
		appeared = true
		missing := apierrors.NewNotFound(admissionv1.Resource("validatingwebhookconfigurations"), "ingresses")
		return true, nil, errors.Join(missing, client.Tracker().Add(configuration()))
	})
	got, bundle := runJob(t, j)
	wantHandshake(t, got["cert"], got["key"], bundle)
}

func TestARefusalNamesTheSecret(t *testing.T) {
	j, client := newJob()
	client.PrependReactor("get", "secrets", func(k8stesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(corev1.Resource("secrets"), "cert", errors.New("no role"))
	})
	if err := j.run(t.Context()); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "edge/cert") {
		t.Errorf("got %v, want the refusal and the Secret's name", err)
	}
}
