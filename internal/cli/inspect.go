package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/inspect"
)

// running is a controller on this machine, by its runtime folder.
type running struct{ dir string }

func addRunning(command *cobra.Command) *running {
	r := &running{}
	command.Flags().StringVar(&r.dir, "runtime-dir", nginx.DefaultRuntimeDir(), "The running controller's --runtime-dir, which holds its control socket.")
	_ = command.MarkFlagDirname("runtime-dir") // the flag exists
	return r
}

func (r *running) control() *nginx.Client { return nginx.NewClient(nginx.ControlSocket(r.dir)) }

// advise replaces a failure to reach the control socket by an error that says what to do.
func (r *running) advise(err error) error {
	if failure, is := errors.AsType[*net.OpError](err); !is || failure.Op != "dial" {
		return err
	} else if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%s is only for the controller's own user; run this as that user", nginx.ControlSocket(r.dir))
	}
	return fmt.Errorf("no Genkan runs in %s; run this in the controller's pod with kubectl exec, or give its --runtime-dir", r.dir)
}

// listing is a command that prints a list as a table or as JSON.
type listing[T any] struct {
	use, short string
	fetch      func(*inspect.Client, context.Context) ([]T, error)
	columns    func(items []T) (header string, row func(T) []string)
}

func (l listing[T]) command() *cobra.Command {
	command := &cobra.Command{
		Use: l.use + " [TEXT]", Short: l.short, Long: l.short + ".\nWith TEXT, only rows that contain it are shown.",
		Args: usage(cobra.MaximumNArgs(1)), ValidArgsFunction: cobra.NoFileCompletions,
	}
	out, controller := addOutput(command), addRunning(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		items, err := l.fetch(inspect.New(controller.control()), command.Context())
		if err != nil {
			return controller.advise(err)
		}
		header, row := l.columns(items)
		if len(args) > 0 {
			items = slices.DeleteFunc(items, func(item T) bool { return !strings.Contains(strings.Join(row(item), " "), args[0]) })
		}
		return write(command, out, items, func(items []T) string {
			rows := table{strings.Fields(header)}
			for _, item := range items {
				rows.add(row(item)...)
			}
			return rows.String()
		})
	}
	return command
}

func cell(items ...string) string { return cmp.Or(strings.Join(items, ","), "-") }

func fixedColumns[T any](header string, row func(T) []string) func([]T) (string, func(T) []string) {
	return func([]T) (string, func(T) []string) { return header, row }
}

func routesCommand() *cobra.Command {
	return listing[inspect.Route]{"routes", "List the hosts and paths that the running NGINX serves", (*inspect.Client).Routes, routeColumns}.command()
}

// routeColumns adds those of Gateway API only where it is in use.
func routeColumns(routes []inspect.Route) (string, func(inspect.Route) []string) {
	if !slices.ContainsFunc(routes, func(r inspect.Route) bool { return r.Listener != nil }) {
		return "HOST PATH MATCH INGRESS BACKEND CERTIFICATE FILTERS", routeRow
	}
	return "HOST PATH MATCH NAME BACKEND CERTIFICATE FILTERS KIND GATEWAY CONDITIONS", func(r inspect.Route) []string {
		kind, _, _ := strings.Cut(r.Owner(), " ")
		gateway := ""
		if r.Listener != nil {
			gateway = fmt.Sprintf("%s:%d", r.Listener.Gateway, r.Listener.Port)
		}
		return append(routeRow(r), cell(kind), cell(gateway), cell(strings.Join(r.Conditions, ", ")))
	}
}

func routeRow(r inspect.Route) []string {
	target := r.Backend
	switch {
	case r.Closed != 0:
		target = fmt.Sprintf("(closed: %d)", r.Closed)
	case r.Action == inspect.Native:
		target = "(raw snippet)"
	case r.Action != "":
		target = "(" + string(r.Action) + ")"
	case target == "":
		target = "(none)"
	}
	if r.Share > 0 {
		target += fmt.Sprintf("=%.4g%%", 100*r.Share)
	}
	for _, canary := range r.Canaries {
		r.Filters = append(slices.Clip(r.Filters), "canary="+canary)
	}
	return []string{r.Host, cell(r.Path), r.Match, cell(cmp.Or(r.Ingress, r.Object)), target, cell(r.Certificate), cell(r.Filters...)}
}

func backendsCommand() *cobra.Command {
	return listing[inspect.Backend]{
		"backends", "List the running NGINX's backends and their endpoints", (*inspect.Client).Backends,
		fixedColumns("BACKEND ENDPOINTS DRAINING", func(b inspect.Backend) []string {
			return []string{b.Name, cmp.Or(b.External, cell(b.Endpoints...)), cell(b.Draining...)}
		}),
	}.command()
}

func certsCommand() *cobra.Command {
	return listing[inspect.Certificate]{
		"certs", "List the running NGINX's certificates", (*inspect.Client).Certificates,
		fixedColumns("SECRET EXPIRES ISSUER HOSTS", func(c inspect.Certificate) []string {
			left := "expired"
			if until := time.Until(c.NotAfter); until > 0 {
				left = "in " + duration.ShortHumanDuration(until)
			}
			return []string{c.Name, fmt.Sprintf("%s (%s)", c.NotAfter.Format(time.DateOnly), left), cell(c.Issuer), cell(c.Hosts...)}
		}),
	}.command()
}

func confCommand() *cobra.Command {
	command := &cobra.Command{Use: "conf", Short: "Print the running NGINX's nginx.conf", Args: usage(cobra.NoArgs), ValidArgsFunction: cobra.NoFileCompletions}
	out, controller := addOutput(command), addRunning(command)
	type conf struct {
		File string `json:"file"`
		Text string `json:"text"`
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		if _, err := controller.control().Status(command.Context()); err != nil { // the file outlasts its NGINX
			return controller.advise(err)
		}
		file := nginx.ConfFile(controller.dir)
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		return write(command, out, conf{file, string(text)}, func(c conf) string { return c.Text })
	}
	return command
}
