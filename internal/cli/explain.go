package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// explainer holds the command line of explain.
type explainer struct {
	request          inspect.Request
	manifests        []string
	nginx, namespace string
	running          *running
	controller       *controllerFlags
}

func explainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain URL",
		Short: "Show what happens to a request, without sending it",
		Long: "Runs a request through the real router and filters in NGINX. Shows the path that wins and those that lose,\n" +
			"each filter in order, and where the request would go. Nothing is counted, and no backend or auth service is called.\n" +
			"By default, explain asks the running controller. With --manifests, it starts a temporary NGINX that listens on no port.",
		Example: "  genkan explain https://shop.example.com/cart -H 'Cookie: beta=always' --client 10.1.2.3\n" +
			"  helm template shop ./chart | genkan explain shop.example.com/api/orders -f -",
		Args: usage(cobra.ExactArgs(1)), ValidArgsFunction: cobra.NoFileCompletions,
	}
	e, flags := &explainer{running: addRunning(command), controller: addControllerFlags(command)}, command.Flags()
	out := addOutput(command)
	flags.StringVarP(&e.request.Method, "method", "X", http.MethodGet, "The request's HTTP method.")
	flags.StringArrayVarP(&e.request.Headers, "header", "H", nil, "A request `header`, such as 'Cookie: a=b'. May be repeated. Use Content-Length to simulate a request body.")
	flags.StringVar(&e.request.Client, "client", inspect.DefaultClient, "The client's IP `address`. Behind a load balancer, give the real client's address.")
	flags.StringArrayVarP(&e.manifests, "manifests", "f", nil, "Use the manifests in `FILE|DIR|-`, not a running controller. --set and the controller's flags work only with --manifests.")
	flags.StringVarP(&e.namespace, "namespace", "n", "default", "With --manifests, the namespace of objects that have none.")
	flags.StringVar(&e.nginx, "nginx", "", "With --manifests, the NGINX binary. By default, nginx from PATH or /usr/sbin.")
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
	case len(e.manifests) > 0 && command.Flags().Changed("runtime-dir"):
		return nil, usageError{errors.New("give --manifests or --runtime-dir, not both")}
	case len(e.manifests) > 0:
		return e.explainManifests(command, host, options)
	case len(options.Flags)+len(options.Keys) > 0:
		return nil, usageError{errors.New("a running controller has its own flags and settings; these apply only with --manifests")}
	}
	explanation, err := inspect.New(e.running.control()).Explain(command.Context(), e.request)
	return explanation, e.running.advise(err)
}

func (e *explainer) explainManifests(command *cobra.Command, host string, options check.Options) (explanation *inspect.Explanation, err error) {
	input, err := check.ReadFiles(e.manifests, command.InOrStdin(), e.namespace)
	if err != nil {
		return nil, usageError{err}
	}
	options.Trusted = true
	result, err := input.Compile(command.Context(), options)
	if err != nil {
		return nil, usageError{err}
	}
	// An explanation that left an unreadable file out would mislead.
	if faults := input.Faults(); len(faults) > 0 {
		lines := make([]string, len(faults))
		for i, fault := range faults {
			lines[i] = fault.String()
		}
		return nil, errors.New(strings.Join(lines, "\n"))
	}
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM) // so that NGINX and its folder go too
	defer stop()
	err = inspect.WithPrivate(ctx, e.nginx, result.Model(host, false, inspect.Unlisted), func(client *inspect.Client) (err error) {
		explanation, err = client.Explain(ctx, e.request)
		return err
	})
	if err == nil {
		for _, d := range result.Concerning(host, ingressKey(explanation.Ingress())) {
			fmt.Fprintln(command.ErrOrStderr(), d)
		}
	}
	return explanation, err
}

func ingressKey(path string) store.Key {
	namespace, name, _ := strings.Cut(path, "/")
	return store.Key{Kind: store.KindIngress, Namespace: namespace, Name: name}
}

func describeExplanation(e *inspect.Explanation) string {
	var rows table
	rows.add("Host", e.Host)
	if e.Host == model.DefaultHost {
		rows[0][1] = "the default host, as no Ingress names this one"
	}
	for _, note := range e.Notes {
		rows.add("Note", note)
	}
	if e.Certificate != "" {
		rows.add("Certificate", "Secret "+e.Certificate)
	}
	if e.Route != nil {
		rows.add("Route", describeMatch(*e.Route))
	}
	for _, lost := range e.Lost {
		rows.add("Lost", describeMatch(lost)+": "+lost.Why)
	}
	var steps table
	for _, step := range e.Steps {
		detail := step.Detail
		if step.URI != "" {
			detail += ", giving " + step.URI
		}
		steps.add(step.Filter, strings.Replace(string(step.Outcome), string(inspect.Skipped), "not run", 1), detail)
	}
	label := "Filters"
	for line := range strings.Lines(steps.String()) {
		rows.add(label, strings.TrimSuffix(line, "\n"))
		label = ""
	}
	for _, canary := range e.Canaries {
		rows.add("Canary", describeCanary(canary))
	}
	if e.Answer != nil {
		rows.add("Answer", describeAnswer(e))
	} else {
		addUpstream(&rows, e.Upstream)
	}
	return rows.String()
}

func describeMatch(m inspect.Match) string {
	if m.Ingress == "" {
		return fmt.Sprintf("%s (%s), Genkan's own", m.Path, m.Match)
	}
	return fmt.Sprintf("%s (%s) of Ingress %s", m.Path, m.Match, m.Ingress)
}

func describeCanary(c inspect.Canary) string {
	var takes []string
	switch {
	case c.HeaderPattern != "":
		takes = append(takes, fmt.Sprintf("the header %s matching %s", c.Header, c.HeaderPattern))
	case c.Header != "":
		takes = append(takes, fmt.Sprintf("the header %s: %s", c.Header, cmp.Or(c.HeaderValue, "always")))
	}
	if c.Cookie != "" {
		takes = append(takes, fmt.Sprintf("the cookie %s=always", c.Cookie))
	}
	if c.Share > 0 || len(takes) == 0 {
		takes = append(takes, fmt.Sprintf("%.4g%% of requests by weight", 100*c.Share))
	}
	text := fmt.Sprintf("Ingress %s takes %s, to %s", c.Ingress, strings.Join(takes, ", "), c.Backend)
	switch {
	case c.Chosen:
		return text + "; it gets this one"
	case c.Idle:
		return text + "; it has no endpoints"
	}
	return text
}

func describeAnswer(e *inspect.Explanation) string {
	text := strings.TrimSpace(fmt.Sprint(e.Answer.Status, " ", http.StatusText(e.Answer.Status)))
	switch {
	case e.Answer.Location != "":
		return text + ", to " + e.Answer.Location
	case e.Answer.Body != "":
		return fmt.Sprintf("%s, with the body %.200q", text, e.Answer.Body)
	case e.Answer.Status == 0:
		return "whatever the raw snippet's location makes of it"
	}
	return text
}

func addUpstream(rows *table, u *inspect.Upstream) {
	if u.Scheme == "passthrough" {
		rows.add("Backend", u.Backend+", which gets the TLS connection unopened")
	} else {
		rows.add("Backend", u.Backend+", by "+u.Balancing)
		rows.add("Sent as", u.Scheme+"://"+u.Host+u.URI)
	}
	endpoints := cmp.Or(strings.Join(u.Endpoints, ", "), "none are listed")
	if u.External != "" {
		endpoints += ", the addresses of " + u.External
	}
	rows.add("Endpoints", endpoints)
}
