package cli

import (
	"regexp"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/settings"
)

// leansOnNeighbour matches the commonest signs of a line of help that makes sense only after the line before it.
var leansOnNeighbour = regexp.MustCompile(`(?i)` +
	`^(\S+ ){0,3}(it|its|they|them|their|those|none)\b` + // a pronoun too early to have its noun in the line
	`|^(that|the same|as|do so|another|with neither)\b` +
	`|\binstead[.,;]` +
	`|\b(one such|such an?|of that|in that|before that) \w+[.,;]` +
	`|\b(one|longest|shortest) such\b`)

func TestSignsOfLeaningHelp(t *testing.T) {
	for line, want := range map[string]bool{
		"Their port.": true, "The same for IPv6.": true, "How long it rests.": true, "Write none for HTTP.": true, "As auth-method.": true,
		"Download from a mirror instead.": true, "The size of that cache.": true, "Requests on one such connection.": true,
		"The port for health checks and metrics.": false, "How long the leader keeps its Lease.": false, "A class such as 2xx.": false,
	} {
		if got := leansOnNeighbour.MatchString(line); got != want {
			t.Errorf("%q leans on its neighbour: got %t, want %t", line, got, want)
		}
	}
}

// Help is sorted by name, and readers search for one name, so they never see the line that was declared before.
func TestEveryLineOfHelpStandsAlone(t *testing.T) {
	check := func(name, help string) {
		if sign := leansOnNeighbour.FindString(help); sign != "" {
			t.Errorf("the help of %s needs another line to be understood; say what %q refers to: %s", name, sign, help)
		}
	}
	var walk func(*cobra.Command)
	walk = func(command *cobra.Command) {
		check(command.CommandPath(), command.Short)
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if !flag.Hidden { // those of klog and kubectl are not ours to word
				check(command.CommandPath()+" --"+flag.Name, flag.Usage)
			}
		})
		for _, subcommand := range command.Commands() {
			walk(subcommand)
		}
	}
	walk(rootCommand())
	for _, key := range settings.Keys() {
		if key.State == settings.Works { // the others' help is a reason that follows the name
			check("the key "+key.Name, key.Help)
		}
	}
	for _, a := range annotation.All() {
		if a.State == settings.Works {
			check("the annotation "+a.Name, a.Help)
		}
	}
}
