// Package certgen gives the admission webhook its certificate: it keeps a serving
// certificate in a Secret and has the API server trust it. The chart runs it as a Job,
// so that the serving pods need no right to write Secrets or webhook configurations.
package certgen

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/genkan-ingress/genkan/internal/kube"
)

// Command returns `genkan certgen`.
func Command() *cobra.Command {
	var (
		j       job
		timeout time.Duration
		rules   = clientcmd.NewDefaultClientConfigLoadingRules()
	)
	cmd := &cobra.Command{
		Use:   "certgen --namespace NAME --secret NAME --service NAME --webhook NAME",
		Short: "Issue the admission webhook's certificate",
		Long: `Keeps a certificate for the webhook's Service in a Secret, under the keys ca, cert and key,
and writes the CA into the ValidatingWebhookConfiguration. A certificate that is still valid,
such as one from ingress-nginx, is kept. The Helm chart runs this command for you.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
			if err != nil {
				return fmt.Errorf("find the cluster (run in a pod, or pass --kubeconfig): %w", err)
			}
			if j.client, err = kube.New(config); err != nil {
				return err
			}
			j.out = cmd.OutOrStdout()
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			return j.run(ctx)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&j.namespace, "namespace", "", "The namespace of the admission webhook's Secret and Service.")
	flags.StringVar(&j.secret, "secret", "", "The name of the Secret that holds the admission webhook's certificate.")
	flags.StringVar(&j.service, "service", "", "The name of the Service through which the API server calls the admission webhook.")
	flags.StringVar(&j.webhook, "webhook", "", "The name of the ValidatingWebhookConfiguration that gets the certificate's CA.")
	flags.BoolVar(&j.wait, "wait", false, "Wait until the ValidatingWebhookConfiguration exists. Without --wait, a missing one is skipped.")
	flags.DurationVar(&timeout, "timeout", 2*time.Minute, "How long certgen may run before it fails.")
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "The kubeconfig file. By default, $KUBECONFIG, ~/.kube/config or the pod's service account.")
	for _, name := range []string{"namespace", "secret", "service", "webhook"} {
		cobra.CheckErr(cmd.MarkFlagRequired(name))
	}
	return cmd
}
