package cli

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/genkan-ingress/genkan/internal/convert"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/value"
)

func convertCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "convert [FILE|DIR|-]...",
		Short: "Print Gateway API objects that serve what the Ingresses in files or in a cluster do",
		Long: "Reads Ingresses as check does, and prints Gateways, routes and ReferenceGrants for the class genkan. It uses standard\n" +
			"fields where they mean the same, and keeps the rest as annotations. With no FILE, it reads the cluster of your\n" +
			"kubeconfig, and changes nothing. Give it all the Ingresses of a namespace at once, with their Services.\n\n" +
			"What cannot be kept is named on standard error and left out. A path that would be guarded less answers an error.\n" +
			"The exit status is 1 if something that traffic depends on is left out, and 2 if the input cannot be read.",
		Example: "  genkan convert -n shop > routes.yaml\n  genkan convert deploy/ --set allow-safe-snippets=true\n" +
			"  helm template shop ./chart | genkan convert - --gateway ingress-nginx/edge",
		ValidArgsFunction: completeManifests,
	}
	controller, kube := addControllerFlags(command), addKubeFlags(command.Flags())
	gateway := command.Flags().String("gateway", convert.DefaultGateway, "The Gateway's `[NAMESPACE/]NAME`. With no namespace, each namespace gets its own, and no Secret needs a grant.")
	command.RunE = func(command *cobra.Command, paths []string) error {
		ref, err := parseGateway(*gateway)
		if err != nil {
			return usageError{err}
		}
		result, err := compileInput(command, controller, kube, paths)
		if err != nil {
			return usageError{err}
		}
		output, err := convert.Convert(result, convert.Options{Gateway: ref})
		errorCount := writeFindings(command.ErrOrStderr(), output.Findings)
		if err != nil {
			return usageError{err}
		}
		if _, err := command.OutOrStdout().Write(output.YAML); err != nil {
			return usageError{err}
		}
		if len(output.Findings) > 0 || output.Ingresses == 0 {
			fmt.Fprintln(command.ErrOrStderr(), conversionSummary(output, errorCount))
		}
		if errorCount > 0 {
			return errFindings
		}
		return nil
	}
	return command
}

func parseGateway(text string) (value.Ref, error) {
	namespace, name, hasNamespace := strings.Cut(text, "/")
	if !hasNamespace {
		namespace, name = "", text
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 || hasNamespace && len(validation.IsDNS1123Label(namespace)) > 0 {
		return value.Ref{}, errors.New("--gateway " + value.Quote(text) + " is not the name of an object; write for example edge or ingress-nginx/edge")
	}
	return value.Ref{Namespace: namespace, Name: name}, nil
}

func writeFindings(out io.Writer, findings []diagnostic.Diagnostic) (errorCount int) {
	for _, d := range findings {
		if d.Severity == diagnostic.Error {
			errorCount++
		}
		place := diagnostic.Place(d.File, d.Line)
		fmt.Fprintln(out, printable(place+string(d.Severity)+": "+strings.TrimPrefix(d.String(), place)))
	}
	return errorCount
}

func conversionSummary(output *convert.Output, errorCount int) string {
	if output.Ingresses == 0 {
		return "There is no Ingress to convert."
	}
	count := func(number int, noun, ending string) string {
		if number == 1 {
			ending = ""
		}
		return fmt.Sprintf("%d %s%s", number, noun, ending)
	}
	var made []string
	for _, kind := range slices.Sorted(maps.Keys(output.Objects)) {
		made = append(made, count(output.Objects[kind], string(kind), "s"))
	}
	if made == nil {
		made = []string{"nothing"}
	}
	return fmt.Sprintf("Converted %s to %s, with %s.", count(output.Ingresses, "Ingress", "es"), strings.Join(made, ", "), count(errorCount, "error", "s"))
}
