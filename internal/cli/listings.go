package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/genkan-ingress/genkan/internal/inspect"
)

// listing is a command that prints a list as a table or as JSON.
type listing[T any] struct {
	use, short string
	fetch      func(inspect.Inspector, context.Context) ([]T, error)
	columns    func(items []T) (header string, row func(T) []string)
}

// finder chooses further items for a TEXT, besides those whose rows contain it, and may write a remark.
type finder[T any] func(ctx context.Context, inspector inspect.Inspector, text string, remarks io.Writer) (func(T) bool, error)

func (l listing[T]) command() *cobra.Command { return l.commandWith(nil) }

func (l listing[T]) commandWith(find finder[T]) *cobra.Command {
	command := &cobra.Command{
		Use: l.use + " [TEXT]", Short: l.short, Long: l.short + ".\nWith TEXT, only rows that contain it are shown.",
		Args: usage(cobra.MaximumNArgs(1)), ValidArgsFunction: cobra.NoFileCompletions,
	}
	out, controller := addOutput(command), addTarget(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		var items []T
		also := func(T) bool { return false }
		err := controller.ask(command, func(ctx context.Context, inspector inspect.Inspector) (err error) {
			if items, err = l.fetch(inspector, ctx); err == nil && len(args) > 0 && find != nil {
				also, err = find(ctx, inspector, args[0], command.ErrOrStderr())
			}
			return err
		})
		if err != nil {
			return err
		}
		header, row := l.columns(items)
		if len(args) > 0 {
			items = slices.DeleteFunc(items, func(item T) bool { return !also(item) && !strings.Contains(strings.Join(row(item), " "), args[0]) })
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
	return listing[inspect.Route]{"routes", "List the hosts, paths and ports that the running NGINX serves", inspect.Inspector.Routes, routeColumns}.command()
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
	case r.Answer != nil:
		target = fmt.Sprintf("(answers: %d)", r.Answer.Status)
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
	if r.Passthrough {
		r.Filters = []string{"passthrough"}
	}
	for _, canary := range r.Canaries {
		r.Filters = append(slices.Clip(r.Filters), "canary="+canary)
	}
	return []string{r.Host, cell(cmp.Or(r.Path, r.Port)), r.Match, cell(cmp.Or(r.Ingress, r.Object)), target, cell(r.Certificate), cell(r.Filters...)}
}

func backendsCommand() *cobra.Command {
	return listing[inspect.Backend]{"backends", "List the running NGINX's backends and their endpoints", inspect.Inspector.Backends, backendColumns}.command()
}

// backendColumns adds one for problems only if there are any.
func backendColumns(backends []inspect.Backend) (string, func(inspect.Backend) []string) {
	if !slices.ContainsFunc(backends, func(b inspect.Backend) bool { return b.Unready != "" }) {
		return "BACKEND ENDPOINTS DRAINING", backendRow
	}
	return "BACKEND ENDPOINTS DRAINING PROBLEM", func(b inspect.Backend) []string { return append(backendRow(b), cell(b.Unready)) }
}

func backendRow(b inspect.Backend) []string {
	if b.Terminating {
		return []string{b.Name, cell(), cell(b.Endpoints...)}
	}
	return []string{b.Name, cmp.Or(b.External, cell(b.Endpoints...)), cell(b.Draining...)}
}
