package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/kube"
	"github.com/genkan-ingress/genkan/internal/remote"
)

// target is the controller that a command asks: one on this machine, or one in a cluster.
type target struct {
	flags *pflag.FlagSet
	local *running
	kube  *kubeFlags
	pod   string
	// These are for a temporary NGINX: its binary, and what the question is about.
	nginx, host string
	onGateway   bool
}

// question is what a command does with a controller.
type question func(context.Context, inspect.Inspector) error

// clusterFlags are those that say which cluster or pod is meant.
var clusterFlags = []string{"kubeconfig", "context", "cluster", "server", "pod"}

func addTarget(command *cobra.Command) *target {
	t := &target{flags: command.Flags(), local: addRunning(command), kube: addKubeFlags(command.Flags())}
	t.flags.Lookup("namespace").Usage = "The namespace of the controller's pods. By default, they are looked for in all."
	t.flags.StringVar(&t.pod, "pod", "", "The `NAME` of the controller's pod to ask. By default, a ready one.")
	return t
}

// named returns a flag with which the user has named a controller, or "".
func (t *target) named() string {
	flags := append(slices.Clone(clusterFlags), "runtime-dir")
	if at := slices.IndexFunc(flags, t.flags.Changed); at >= 0 {
		return flags[at]
	}
	return ""
}

// ask puts a question to the controller that the flags name. With no flags, that is the one on this machine if there is one.
func (t *target) ask(command *cobra.Command, ask question) error {
	ctx := command.Context()
	local, cluster := t.flags.Changed("runtime-dir"), slices.ContainsFunc(clusterFlags, t.flags.Changed) || t.flags.Changed("namespace")
	switch {
	case local && slices.ContainsFunc(clusterFlags, t.flags.Changed):
		return usageError{fmt.Errorf("give --runtime-dir or --%s, not both", t.named())}
	case local, !cluster && command.Root().Name() != pluginName && (t.local.exists(ctx) || !t.hasKubeconfig()):
		return t.local.advise(ask(ctx, t.local.inspector()))
	}
	return t.askPod(command, ask)
}

// hasKubeconfig does not count a pod's own token: in a controller's pod, only that controller is meant.
func (t *target) hasKubeconfig() bool {
	config, err := t.kube.rules.Load()
	return err != nil || len(config.Clusters) > 0
}

func (t *target) askPod(command *cobra.Command, ask question) error {
	config, err := t.kube.config()
	if clientcmd.IsEmptyConfig(err) {
		return errors.New("there is no cluster to ask; name one with --kubeconfig or $KUBECONFIG")
	} else if err != nil {
		return err
	}
	client, err := kube.New(config)
	if err != nil {
		return err
	}
	ctx, disconnect := context.WithCancel(command.Context())
	defer disconnect()
	usual, _, _ := t.kube.loader().Namespace() // the kubeconfig has been read
	pod, err := remote.Find(ctx, client, remote.Wanted{Namespace: t.kube.overrides.Context.Namespace, Name: t.pod, Usual: usual})
	address := ""
	if err == nil {
		address, err = remote.Forward(ctx, config, pod)
	}
	if _, unreachable := errors.AsType[remote.UnreachableError](err); unreachable && t.pod == "" {
		return t.askObjects(command, config, pod, err, ask)
	} else if err != nil {
		return err
	}
	fmt.Fprintf(command.ErrOrStderr(), "Asking the pod %s.\n", pod)
	if err := ask(ctx, inspect.NewRemote("tcp", address)); err != nil {
		return fmt.Errorf("the pod %s: %w", pod, err)
	}
	return nil
}

// askObjects answers from the cluster's objects, for a user who may only read or a cluster that still runs ingress-nginx.
// The pod is the one that could not be asked, if one was found.
func (t *target) askObjects(command *cobra.Command, config *rest.Config, pod remote.Pod, why error, ask question) error {
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM) // so that NGINX and its folder go too
	defer stop()
	input, err := check.ReadClusterWithPods(ctx, config)
	var result *check.Result
	if err == nil {
		result, err = input.Compile(ctx, check.Options{Flags: pod.ClassFlags()})
	}
	answered := false
	if err == nil {
		err = inspectCompiled(ctx, t.nginx, result, t.host, t.onGateway, func(client *inspect.Client) error {
			answered = true
			fmt.Fprintf(command.ErrOrStderr(), "No pod can be asked: %s.\nThis is what Genkan would make of the cluster's objects, and not what NGINX holds.\n", printable(why.Error()))
			return ask(ctx, client)
		})
	}
	if err != nil && !answered {
		return fmt.Errorf("%w\nNor can the cluster's objects be tried on this machine: %w", why, err)
	}
	return err
}
