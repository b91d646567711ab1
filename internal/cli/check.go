package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/version"
)

// errFindings ends a command that has already said what is wrong.
var errFindings = errors.New("there are errors")

// controllerFlags lets a command be told how the controller is set up.
type controllerFlags struct {
	scope *pflag.FlagSet
	keys  []string
}

func addControllerFlags(command *cobra.Command) *controllerFlags {
	f := &controllerFlags{scope: pflag.NewFlagSet("", pflag.ContinueOnError)}
	(&settings.Scope{}).Bind(f.scope)
	command.Flags().AddFlagSet(f.scope)
	command.Flags().StringArrayVar(&f.keys, "set", nil, "Override one key of the controller's ConfigMap, as `KEY=VALUE`. May be repeated.")
	return f
}

func (f *controllerFlags) options() (check.Options, error) {
	options := check.Options{Flags: map[string]string{}, Keys: map[string]string{}}
	f.scope.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			options.Flags[flag.Name] = flag.Value.String()
		}
	})
	for _, pair := range f.keys {
		key, content, found := strings.Cut(pair, "=")
		if !found {
			return options, fmt.Errorf("--set %s has no value; write KEY=VALUE", pair)
		}
		options.Keys[key] = content
	}
	return options, nil
}

// kubeFlags are kubectl's flags for connecting to a cluster.
type kubeFlags struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	all       bool
}

func addKubeFlags(flags *pflag.FlagSet) *kubeFlags {
	k, rare := &kubeFlags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}, pflag.NewFlagSet("", pflag.ContinueOnError)
	clientcmd.BindOverrideFlags(&k.overrides, rare, clientcmd.RecommendedConfigOverrideFlags(""))
	rare.BoolVarP(&k.all, "all-namespaces", "A", false, "Report on every namespace, which is the default.")
	rare.VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "context" && flag.Name != "namespace" })
	rare.Lookup("context").Usage = "The kubeconfig context to use. kubectl's other connection flags, such as --server, work too."
	rare.Lookup("namespace").Usage = "For a cluster, the only namespace to report on. For files, the namespace of objects that have none."
	flags.AddFlagSet(rare)
	flags.StringVar(&k.rules.ExplicitPath, "kubeconfig", "", "The kubeconfig file. By default, $KUBECONFIG or ~/.kube/config.")
	return k
}

func (k *kubeFlags) loader() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.rules, &k.overrides)
}

func (k *kubeFlags) config() (*rest.Config, error) {
	config, err := k.loader().ClientConfig()
	if err == nil {
		config.UserAgent, config.Timeout, config.WarningHandler = "genkan/"+version.String(), cmp.Or(config.Timeout, time.Minute), rest.NoWarnings{}
	}
	return config, err
}

func (k *kubeFlags) read(command *cobra.Command, paths []string) (*check.Input, error) {
	namespace := k.overrides.Context.Namespace
	if len(paths) > 0 {
		if k.rules.ExplicitPath != "" || k.overrides.CurrentContext != "" {
			return nil, fmt.Errorf("%s reads files or a cluster, not both; drop --kubeconfig and --context, or the files", command.Name())
		}
		return check.ReadFiles(paths, command.InOrStdin(), cmp.Or(namespace, "default"))
	}
	config, err := k.config()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("there is nothing to %s; name files, a folder or - for standard input, or a cluster with --kubeconfig", command.Name())
	} else if err != nil {
		return nil, err
	}
	if k.all {
		namespace = ""
	}
	return check.ReadCluster(command.Context(), config, namespace)
}

// compileInput reads files, or with none a cluster, and compiles that as the flags say.
func compileInput(command *cobra.Command, controller *controllerFlags, kube *kubeFlags, paths []string) (*check.Result, error) {
	options, err := controller.options()
	if err != nil {
		return nil, err
	}
	input, err := kube.read(command, paths)
	if err != nil {
		return nil, err
	}
	result, err := input.Compile(command.Context(), options)
	if err != nil {
		return nil, errors.New(printable(err.Error())) // it may quote the controller's manifest
	}
	return result, nil
}

func completeManifests(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return []string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt
}

// lined is a report whose lines hold text from manifests.
type lined interface{ Lines() []string }

func printableLines(report lined) string {
	var text strings.Builder
	for _, line := range report.Lines() {
		text.WriteString(printable(line) + "\n")
	}
	return text.String()
}

func checkCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check [FILE|DIR|-]...",
		Short: "Report how Genkan would serve the Ingresses and routes in files or in a cluster",
		Long: "Reports for each Ingress whether it works as is, differs from ingress-nginx, is refused or cannot be verified,\n" +
			"and why. It does the same for Gateways and their routes, which must also meet the schemas of Gateway API.\n" +
			"If NGINX is installed, raw snippets are tested with nginx -t, on a copy that can reach no file or host.\n" +
			"With no FILE, check reads the cluster of your kubeconfig, and changes nothing. If the input includes the\n" +
			"controller's Deployment or DaemonSet, check uses that controller's flags and ConfigMap.\n\n" +
			"The exit status is 1 if there are errors, and 2 if the check could not be made. An unverified Ingress is not an error.",
		Example:           "  genkan check --summary\n  genkan check deploy/ --set allow-safe-snippets=true\n  helm template shop ./chart | genkan check -",
		ValidArgsFunction: completeManifests,
	}
	out, controller, kube := addOutput(command), addControllerFlags(command), addKubeFlags(command.Flags())
	binary := command.Flags().String("nginx", "", "The NGINX `BINARY` that tests raw snippets, or off to run none. By default, the installed NGINX.")
	summary := command.Flags().Bool("summary", false, "Show only the problems, grouped by cause and by namespace.")
	command.RunE = func(command *cobra.Command, paths []string) error {
		result, err := compileInput(command, controller, kube, paths)
		if err != nil {
			return usageError{err}
		}
		ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM) // so that NGINX's folder goes too
		defer stop()
		if err := result.Verify(ctx, *binary); err != nil {
			return usageError{err}
		}
		stop()
		report := result.Report(time.Now())
		var shown lined = report
		if *summary {
			shown = report.Summary()
		}
		if err := write(command, out, shown, printableLines); err != nil || report.Errors == 0 {
			return err
		}
		return errFindings
	}
	return command
}
