package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/inspect"
)

// explainer holds the command line of explain.
type explainer struct {
	request    inspect.Request
	manifests  []string
	nginx      string
	target     *target
	controller *controllerFlags
}

func explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain URL",
		Short: "Show what happens to a request, without sending it",
		Long: "Runs a request through the real router and filters in NGINX. Shows the path that wins and those that lose,\n" +
			"each filter in order, where the request would go, and the cause if it fails. Nothing is counted, and no backend or auth service is called.\n" +
			"By default, explain asks the running controller: the one on this machine, or else the one in the cluster of your kubeconfig.\n" +
			"With --manifests, it starts a temporary NGINX that listens on no port.",
		Example: "  genkan explain https://shop.example.com/cart -H 'Cookie: beta=always' --client 10.1.2.3\n" +
			"  genkan explain https://shop.example.com:8443/ --gateway shop/edge\n" +
			"  genkan explain http://shop.example.com/ -H 'X-Forwarded-Proto: https' --follow\n" +
			"  helm template shop ./chart | genkan explain shop.example.com/api/orders -f -",
		Args: usage(cobra.ExactArgs(1)), ValidArgsFunction: cobra.NoFileCompletions,
	}
	e, flags := &explainer{target: addTarget(command), controller: addControllerFlags(command)}, command.Flags()
	out := addOutput(command)
	flags.StringVarP(&e.request.Method, "method", "X", http.MethodGet, "The request's HTTP method.")
	flags.StringArrayVarP(&e.request.Headers, "header", "H", nil, "A request `header`, such as 'Cookie: a=b'. May be repeated. Use Content-Length to simulate a request body.")
	flags.StringVar(&e.request.Client, "client", inspect.DefaultClient, "The client's IP `address`. Behind a load balancer, give the real client's address.")
	flags.StringVar(&e.request.Gateway, "gateway", "", "Send the request to the Gateway `NAMESPACE/NAME`, which has an address of its own, on the URL's port. The URL may then start with tcp://, udp:// or tls://.")
	flags.BoolVarP(&e.request.Follow, "follow", "L", false, "Follow the proxy's own redirects, as a client that has not signed in, and say whether they loop.")
	flags.StringArrayVarP(&e.manifests, "manifests", "f", nil, "Use the manifests in `FILE|DIR|-`, not a running controller. --set and the controller's flags work only with --manifests.")
	namespace := flags.Lookup("namespace")
	namespace.Usage, namespace.DefValue = "In a cluster, the only namespace in which to look for the controller. With --manifests, the namespace of objects that have none.", "default"
	flags.StringVar(&e.nginx, "nginx", "", "The binary of the temporary NGINX. By default, nginx from PATH or /usr/sbin.")
	command.RunE = func(command *cobra.Command, args []string) error {
		e.request.URL = args[0]
		explanation, err := e.explain(command)
		if _, isUsage := errors.AsType[inspect.RequestError](err); isUsage {
			return usageError{err}
		} else if err != nil {
			return err
		}
		return write(command, out, explanation, describeExplanation)
	}
	return command
}

func (e *explainer) explain(command *cobra.Command) (*inspect.Explanation, error) {
	host, err := e.request.Host()
	if err != nil {
		return nil, err
	}
	options, err := e.controller.options()
	switch {
	case err != nil:
		return nil, usageError{err}
	case len(e.manifests) > 0 && e.target.named() != "":
		return nil, usageError{fmt.Errorf("give --manifests or --%s, not both", e.target.named())}
	case len(e.manifests) > 0:
		return e.explainManifests(command, host, options)
	case len(options.Flags)+len(options.Keys) > 0:
		return nil, usageError{errors.New("a running controller has its own flags and settings; these apply only with --manifests")}
	}
	e.target.nginx, e.target.host, e.target.onGateway = e.nginx, host, e.request.Gateway != ""
	var explanation *inspect.Explanation
	err = e.target.ask(command, func(ctx context.Context, inspector inspect.Inspector) (err error) {
		explanation, err = inspector.Explain(ctx, e.request)
		return err
	})
	return explanation, err
}

func (e *explainer) explainManifests(command *cobra.Command, host string, options check.Options) (explanation *inspect.Explanation, err error) {
	input, err := check.ReadFiles(e.manifests, command.InOrStdin(), cmp.Or(e.target.kube.overrides.Context.Namespace, "default"))
	if err != nil {
		return nil, usageError{err}
	}
	options.Trusted = true
	result, err := input.Compile(command.Context(), options)
	if err != nil {
		return nil, usageError{err}
	}
	// An explanation that left an unreadable object out would mislead. One of Gateway API holds no Ingress back, as with --manifests.
	faults := input.Faults()
	if slices.ContainsFunc(faults, func(fault diagnostic.Diagnostic) bool { return !fault.Object.Kind.IsGatewayAPI() }) {
		return nil, joinFaults(faults)
	}
	err = inspectCompiled(command.Context(), e.nginx, result, host, e.request.Gateway != "", func(client *inspect.Client) (err error) {
		explanation, err = client.Explain(command.Context(), e.request)
		return err
	})
	if len(faults) > 0 && (err != nil || explanation.Route == nil || explanation.Route.Ingress == "") {
		return nil, joinFaults(faults)
	} else if err != nil {
		return nil, err
	}
	for _, d := range faults {
		fmt.Fprintln(command.ErrOrStderr(), d)
	}
	return explanation, nil
}

// inspectCompiled lets use ask a temporary NGINX that holds what the controller for a host, or for the Gateways, would.
func inspectCompiled(ctx context.Context, binary string, result *check.Result, host string, onGateway bool, use func(*inspect.Client) error) error {
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM) // so that NGINX and its folder go too
	defer stop()
	if err := result.CloseRefused(ctx, binary); err != nil {
		return err
	}
	return inspect.WithPrivate(ctx, binary, result.Model(host, onGateway, inspect.Unlisted), func(client *inspect.Client) error {
		client.Compiler = result.Compiler(host, onGateway)
		return use(client)
	})
}

func joinFaults(faults []diagnostic.Diagnostic) error {
	lines := make([]string, len(faults))
	for i, fault := range faults {
		lines[i] = fault.String()
	}
	return errors.New(strings.Join(lines, "\n"))
}
