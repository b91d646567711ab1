package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/genkan-ingress/genkan/internal/check"
	"github.com/genkan-ingress/genkan/internal/replay"
)

// replayer holds the command line of replay.
type replayer struct {
	replay.Options
	manifests  []string
	complete   bool
	kube       *kubeFlags
	controller *controllerFlags
}

func replayCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "replay LOG...",
		Short: "List the requests of an access log that would now reach another backend or get another answer",
		Long: "Takes an access log of ingress-nginx or Genkan through the real router and filters, in a temporary NGINX that listens\n" +
			"on no port. Lists what would change, by cause, and counts what the log says too little about. Nothing is sent.\n" +
			"A LOG is a file, gzip or - for standard input, in the format of the controller's ConfigMap.\n" +
			"The objects are those of --manifests, or else of your kubeconfig's cluster. With both --manifests and --context or\n" +
			"--kubeconfig, the files are laid over the cluster's objects.\n\n" +
			"The exit status is 1 if a request would change or a log is damaged, and 2 if no request could be judged.",
		Example: "  kubectl -n ingress-nginx logs deploy/ingress-nginx-controller | genkan replay -\n" +
			"  genkan replay access.log.gz -f edited.yaml --context production\n" +
			"  genkan convert deploy/ | genkan replay access.log -f deploy/ -f -",
	}
	r, flags := &replayer{controller: addControllerFlags(command), kube: addKubeFlags(command.Flags())}, command.Flags()
	out := addOutput(command)
	flags.StringArrayVarP(&r.manifests, "manifests", "f", nil, "Use the manifests in `FILE|DIR|-`. May be repeated; an object replaces one of the same name in an earlier --manifests.")
	flags.BoolVar(&r.complete, "complete", false, "Take the manifests to hold every object, so that a host, an upstream or a Secret that is missing is a change.")
	flags.StringVar(&r.Format, "log-format", "", "The `FORMAT` that wrote the log. By default, the ConfigMap's log-format-upstream.")
	flags.StringVar(&r.Scheme, "scheme", "", "The scheme of every request, `http|https`, for a log with no $scheme. By default, both are tried.")
	flags.StringVar(&r.NGINX, "nginx", "", "The NGINX binary. By default, nginx from PATH or /usr/sbin.")
	flags.Lookup("namespace").Usage = "The namespace of objects in files that have none, and the one to read if you may not read the whole cluster."
	command.RunE = func(command *cobra.Command, paths []string) error {
		report, err := r.run(command, paths)
		if err != nil {
			return usageError{err}
		}
		if err := write(command, out, report, describeReplay); err != nil {
			return err
		}
		return statusOf(report)
	}
	return command
}

func describeReplay(report *replay.Report) string {
	var text strings.Builder
	for _, line := range report.Lines() {
		text.WriteString(printable(line) + "\n")
	}
	return text.String()
}

func statusOf(report *replay.Report) error {
	switch {
	case report.Requests == 0 && report.BadLines > 0:
		return usageError{errors.New("no line fits the log's format; give the controller's ConfigMap, or the format with --log-format.\n" +
			"A log has one request on each line, and is no JSON array. Its lines end in LF or CRLF, not in CR alone. It is UTF-8, or UTF-16 with a BOM")}
	case report.Requests == 0:
		return usageError{errors.New("the log has no request")}
	case report.Unjudged == report.Requests:
		return usageError{errors.New("no request could be judged")}
	case report.Changed > 0 || len(report.Faults) > 0:
		return errFindings
	}
	return nil
}

func (r *replayer) run(command *cobra.Command, paths []string) (*replay.Report, error) {
	if len(paths) == 0 && !isTerminal(command.InOrStdin()) {
		paths = []string{"-"}
	}
	options, err := r.controller.options()
	switch {
	case err != nil:
		return nil, err
	case len(paths) == 0:
		return nil, errors.New("name an access log, or - for standard input")
	case slices.Contains(paths, "-") && slices.Contains(r.manifests, "-"):
		return nil, errors.New("standard input can hold the log or the manifests, not both; put one in a file")
	case r.Scheme != "" && r.Scheme != "http" && r.Scheme != "https":
		return nil, fmt.Errorf("--scheme is http or https, not %q", r.Scheme)
	}
	meter := newMeter(command.ErrOrStderr())
	defer meter.erase()
	logs, err := logsAt(paths, command.InOrStdin(), meter)
	if err != nil {
		return nil, err
	}
	inputs, err := r.read(command)
	if err != nil {
		return nil, err
	}
	serving, err := check.Serve(command.Context(), inputs, options, r.complete)
	if err != nil {
		return nil, err
	} else if len(serving.Faults) > 0 { // the requests of an object that was left out would all seem to change
		return nil, joinFaults(serving.Faults)
	}
	ctx, stop := signal.NotifyContext(command.Context(), syscall.SIGINT, syscall.SIGTERM) // so that NGINX and its folder go too
	defer stop()
	r.Progress = meter.show
	return replay.Run(ctx, serving, logs, r.Options)
}

// read returns the cluster, if it is wanted, and then each of the manifests.
func (r *replayer) read(command *cobra.Command) (inputs []*check.Input, err error) {
	namespace := r.kube.overrides.Context.Namespace
	if len(r.manifests) == 0 || r.kube.rules.ExplicitPath != "" || r.kube.overrides.CurrentContext != "" {
		config, err := r.kube.config()
		if clientcmd.IsEmptyConfig(err) {
			return nil, errors.New("there are no objects to replay against; name files with -f, or a cluster with --kubeconfig")
		} else if err != nil {
			return nil, err
		}
		cluster, err := check.ReadCluster(command.Context(), config, namespace)
		if err != nil {
			return nil, err
		} else if err := cluster.ReadPods(command.Context(), config); err != nil && !apierrors.IsForbidden(err) { // they matter only to canaries
			return nil, err
		}
		inputs = append(inputs, cluster)
		if namespace, _, err = r.kube.loader().Namespace(); err != nil { // where kubectl would apply the files
			return nil, err
		}
	}
	for _, path := range r.manifests {
		files, err := check.ReadFiles([]string{path}, command.InOrStdin(), cmp.Or(namespace, "default"))
		if err != nil {
			return nil, err
		} else if files.IsEmpty() { // an edit that failed must not pass for one that changes nothing
			return nil, fmt.Errorf("%s has no object that Genkan reads; did the command that wrote it fail?", path)
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() && inputs == nil && files.ListsPods() {
			r.complete = true // only the folder of a controller with --manifests, or a copy of a cluster, lists pods
		}
		inputs = append(inputs, files)
	}
	return inputs, nil
}

// logsAt fails at once for a file that is missing, and not after an hour with those before it.
func logsAt(paths []string, stdin io.Reader, meter *meter) (logs []replay.Log, err error) {
	for _, path := range paths {
		if path == "-" {
			meter.piped = true
			logs = append(logs, replay.Log{Name: "stdin", Open: func() (io.ReadCloser, error) { return io.NopCloser(stdin), nil }})
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		} else if info.IsDir() {
			return nil, fmt.Errorf("%s is a folder; name the logs in it, and manifests with -f", path)
		}
		meter.size, meter.piped = meter.size+info.Size(), meter.piped || !info.Mode().IsRegular()
		logs = append(logs, replay.Log{Name: path, Open: func() (io.ReadCloser, error) {
			file, err := os.Open(path)
			return metered{file, meter}, err
		}})
	}
	return logs, nil
}
