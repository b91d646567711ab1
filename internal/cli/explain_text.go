package cli

import (
	"strings"

	"github.com/genkan-ingress/genkan/internal/inspect"
)

func describeExplanation(e *inspect.Explanation) string {
	all := e.Rows()
	var steps, rows table
	for _, row := range all {
		if row.Filter != "" {
			steps.add(row.Filter, row.Outcome, row.Text)
		}
	}
	aligned, step := strings.Split(steps.String(), "\n"), 0
	for _, row := range all {
		if row.Filter != "" {
			if row.Text = aligned[step]; step > 0 {
				row.Label = ""
			}
			step++
		}
		if row.Place != "" {
			row.Text += " (" + row.Place + ")"
		}
		rows.add(row.Label, row.Text)
	}
	return rows.String()
}
