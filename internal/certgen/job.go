package certgen

import (
	"context"
	"fmt"
	"io"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/genkan-ingress/genkan/internal/kube"
)

// job is one run of the command. Runs can be repeated, and can overlap.
type job struct {
	client                              *kube.Client
	out                                 io.Writer
	namespace, secret, service, webhook string
	wait                                bool
}

func (j *job) run(ctx context.Context) error {
	var ca []byte
	lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultRetry, lostRace, func() (err error) {
		ca, err = j.ensureSecret(ctx)
		return err
	})
	if err != nil {
		return fmt.Errorf("write Secret %s/%s: %w", j.namespace, j.secret, err)
	}

	err = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return j.trust(ctx, ca) })
		if apierrors.IsNotFound(err) {
			j.report("ValidatingWebhookConfiguration %s does not exist yet.", j.webhook)
			return !j.wait, nil
		}
		return true, err
	})
	if err != nil {
		return fmt.Errorf("write the CA into ValidatingWebhookConfiguration %s: %w", j.webhook, err)
	}
	return nil
}

// ensureSecret leaves a usable certificate in the Secret and returns the CAs to trust.
func (j *job) ensureSecret(ctx context.Context) ([]byte, error) {
	secrets := j.client.Secrets(j.namespace)
	host := j.service + "." + j.namespace + ".svc"

	secret, err := secrets.Get(ctx, j.secret, metav1.GetOptions{})
	missing := apierrors.IsNotFound(err)
	switch {
	case missing:
		secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: j.secret}}
	case err != nil:
		return nil, err
	default:
		fault := verify(secret.Data, host)
		if fault == nil {
			j.report("Secret %s/%s has a good certificate for %s.", j.namespace, j.secret, host)
			return secret.Data[caKey], nil
		}
		j.report("Secret %s/%s needs a new certificate: %v.", j.namespace, j.secret, fault)
	}

	issued, err := issue(host, time.Now().Add(lifetime))
	if err != nil {
		return nil, err
	}
	// Running pods go on serving the old certificate until the kubelet updates their volume.
	issued[caKey] = append(issued[caKey], trustedBefore(secret.Data)...)
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	maps.Copy(secret.Data, issued)

	if missing {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	j.report("Secret %s/%s has a new certificate for %s.", j.namespace, j.secret, host)
	return issued[caKey], nil
}

func (j *job) trust(ctx context.Context, ca []byte) error {
	configurations := j.client.Webhooks
	configuration, err := configurations.Get(ctx, j.webhook, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for i := range configuration.Webhooks {
		configuration.Webhooks[i].ClientConfig.CABundle = ca
	}
	if _, err := configurations.Update(ctx, configuration, metav1.UpdateOptions{}); err != nil {
		return err
	}
	j.report("ValidatingWebhookConfiguration %s trusts it.", j.webhook)
	return nil
}

func (j *job) report(format string, args ...any) {
	_, _ = fmt.Fprintf(j.out, format+"\n", args...)
}
