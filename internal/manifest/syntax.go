package manifest

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/store"
)

var syntaxLine = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)

// slips are the usual causes of a syntax error, which the parser's own words do not name.
var slips = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile(`^ *\t\s*\S`), "a tab is used for indentation; use spaces"},
	{regexp.MustCompile("^\\s*```"), "this is a Markdown fence; remove it"},
	{regexp.MustCompile(`^\s*//`), "comments start with #, not //"},
	{regexp.MustCompile(`^\s*\x{a0}|:\x{a0}`), "it has a no-break space, as text from a web page does; use a plain one"},
	{regexp.MustCompile(`^(?:<{7}|>{7}) `), "this is a merge conflict's marker; resolve it"},
}

func (f *File) syntaxFault(text []byte, message string) {
	m := syntaxLine.FindStringSubmatch(message)
	line, _ := strconv.Atoi(m[1])
	line, message = max(line, 1), message[len(m[0]):]
	switch at, cause := slipNear(text, line); {
	case strings.HasPrefix(message, "exceeded max depth"):
		f.fault(store.Key{}, line, "", "nests deeper than %d levels.", MaxDepth)
		return
	case cause != "":
		line, message = at, cause
	case strings.Contains(message, "UTF-8") || strings.Contains(message, "control characters"):
		message += "; save it as UTF-8"
	case bytes.Contains(text, []byte("{{")):
		message += "; if this is a Helm template, render it first"
	}
	f.fault(store.Key{}, line, "", "is not valid YAML or JSON: %s.", message)
}

// slipNear looks around a line, as the parser often names one before the cause or after it.
func slipNear(text []byte, near int) (line int, cause string) {
	for content := range bytes.Lines(text) {
		if line++; line < near-2 {
			continue
		} else if line > near+1 {
			break
		}
		for _, slip := range slips {
			if slip.line.Match(content) {
				return line, slip.cause
			}
		}
	}
	return 0, ""
}
