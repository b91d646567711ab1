package cli

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/spf13/cobra"
)

// format is the value of --output.
type format string

const textFormat, jsonFormat format = "text", "json"

func (f *format) String() string { return string(*f) }
func (f *format) Type() string   { return "text|json" }

func (f *format) Set(name string) error {
	*f = format(name)
	if *f != textFormat && *f != jsonFormat {
		return errors.New("write text or json")
	}
	return nil
}

func addOutput(command *cobra.Command) *format {
	f := textFormat
	command.Flags().VarP(&f, "output", "o", "The output format.")
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return &f
}

func write[T any](command *cobra.Command, f *format, content T, text func(T) string) error {
	if *f == textFormat {
		_, err := io.WriteString(command.OutOrStdout(), text(content))
		return err
	}
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(content)
}

// table lines cells up in columns.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) String() string {
	var aligned, text strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for _, cell := range row {
			_, _ = io.WriteString(w, printable(cell)+"\t") // a Builder cannot fail
		}
		_, _ = io.WriteString(w, "\n")
	}
	_ = w.Flush()
	for line := range strings.Lines(aligned.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// printable keeps a tenant's text from sending control codes to the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}
