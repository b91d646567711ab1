// Package cli is Genkan's command line. With no subcommand it runs the controller.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/genkan-ingress/genkan/internal/certgen"
	"github.com/genkan-ingress/genkan/internal/controller"
	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/version"
)

// The exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a fault in the command line.
type usageError struct{ error }

// Main runs the command line, and returns the exit status.
func Main() int {
	defer klog.Flush()
	args := os.Args[1:]
	// ingress-nginx's chart and pod hooks call these two names.
	if filepath.Base(os.Args[0]) == "wait-shutdown" {
		args = []string{"wait-shutdown"}
	} else if len(args) > 0 && filepath.Base(args[0]) == "nginx-ingress-controller" {
		args = args[1:]
	}
	root := rootCommand()
	if filepath.Base(os.Args[0]) == pluginName {
		root = pluginCommand()
	}
	root.SetArgs(args)
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if errors.Is(err, errFindings) {
		return exitFailure
	}
	fmt.Fprintf(os.Stderr, "genkan: %v\n", err)
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// usage marks the errors of an argument check as faults in the command line.
func usage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if err := check(command, args); err != nil {
			return usageError{err}
		}
		return nil
	}
}

// isStray reports whether an argument is empty, or a boolean that was separated from its flag. ingress-nginx
// ignores these, and they cannot be mistyped commands.
func isStray(arg string) bool {
	_, err := strconv.ParseBool(arg)
	return err == nil || arg == ""
}

func noCommand(root *cobra.Command, args []string) error {
	if root.Flags().NFlag() > 0 {
		args = slices.DeleteFunc(slices.Clone(args), isStray)
	}
	err := cobra.NoArgs(root, args)
	if err != nil && len(root.SuggestionsFor(args[0])) > 0 {
		return fmt.Errorf("%w; did you mean %s?", err, root.SuggestionsFor(args[0])[0])
	}
	return err
}

func rootCommand() *cobra.Command {
	options := &settings.Options{}
	root := &cobra.Command{
		Use:   "genkan",
		Short: "An Ingress controller that takes the place of ingress-nginx",
		Long: "Genkan serves Kubernetes Ingresses through NGINX, with no reloads.\n" +
			"With no command, genkan runs the controller, which takes the flags of ingress-nginx.",
		Version: version.String(), Args: usage(noCommand), SuggestionsMinimumDistance: 2, SilenceErrors: true, SilenceUsage: true,
		RunE: func(command *cobra.Command, stray []string) error {
			if err := options.Validate(); err != nil {
				return usageError{err}
			}
			slog.SetDefault(slog.New(logr.ToSlogHandler(klog.Background())))
			slog.Info("Genkan starts", "version", version.String())
			for _, idle := range settings.Idle(command.Flags()) {
				slog.Warn("--" + idle.Name + " has no effect. " + idle.Help)
			}
			for _, arg := range stray {
				slog.Warn(fmt.Sprintf("the argument %q has no effect; write the value of a switch as --name=value", arg))
			}
			return runController(command.Context(), options)
		},
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	options.Bind(root.Flags())
	logging := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(logging)
	logging.VisitAll(func(f *flag.Flag) {
		root.Flags().AddGoFlag(f)
		root.Flags().Lookup(f.Name).Hidden = f.Name != "v"
	})
	root.AddCommand(toolCommands()...)
	root.AddCommand(confCommand(), templateCommand(), waitShutdownCommand(), certgen.Command())
	return root
}

// toolCommands lists the commands that work away from a controller's pod too.
func toolCommands() []*cobra.Command {
	return []*cobra.Command{
		checkCommand(),
		convertCommand(),
		explainCommand(),
		replayCommand(),
		routesCommand(), backendsCommand(), certsCommand(), versionCommand(),
	}
}

// pluginName is the name under which kubectl finds the binary.
const pluginName = "kubectl-genkan"

// pluginCommand is `kubectl genkan`, which never runs a controller.
func pluginCommand() *cobra.Command {
	root := &cobra.Command{
		Use: pluginName, Short: "Check Ingresses, and ask the Genkan in a cluster what it serves",
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl genkan"},
		Version:     version.String(), Args: usage(noCommand), SuggestionsMinimumDistance: 2, SilenceErrors: true, SilenceUsage: true,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return usageError{err} })
	root.AddCommand(toolCommands()...)
	return root
}

// runController drains at the first signal. A second Ctrl-C stops it at once; a second
// SIGTERM does not, as the kubelet sends one after wait-shutdown has.
func runController(ctx context.Context, options *settings.Options) error {
	abort, stopNow := context.WithCancel(ctx)
	defer stopNow()
	stop, drain := context.WithCancel(abort)
	defer drain()
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT)
	go func() {
		for received := range signals {
			if stop.Err() != nil && received == syscall.SIGINT {
				stopNow()
			}
			drain()
		}
	}()
	return controller.Run(abort, stop, options)
}

func templateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "template", Short: "Print the built-in template for nginx.conf, as a starting point for --template", Args: usage(cobra.NoArgs),
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(command.OutOrStdout(), nginx.BuiltinTemplate)
			return err
		},
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: usage(cobra.NoArgs),
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintln(command.OutOrStdout(), "genkan version", version.String())
		},
	}
}
