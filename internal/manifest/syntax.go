package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/store"
)

// An escaped backslash is matched too, so that what follows it is not taken for an escape.
var foreignEscape = regexp.MustCompile(`\\\\|\\/|\\u(?i:d[89ab][0-9a-f]{2})\\u(?i:d[c-f][0-9a-f]{2})`)

// jsonAsYAML mends the things in JSON that the YAML parser cannot read: one object after
// another, as jq writes them, and escaped slashes and emoji. It keeps the lines, and leaves other text alone.
func jsonAsYAML(text []byte) []byte {
	var documents []byte
	for decoder, end := json.NewDecoder(bytes.NewReader(text)), 0; ; {
		var object json.RawMessage
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return documents
		} else if err != nil {
			return text
		}
		gap := text[end : int(decoder.InputOffset())-len(object)]
		if documents = append(documents, gap...); end > 0 && bytes.HasSuffix(gap, []byte("\n")) {
			documents = append(documents, "--- "...)
		}
		documents = append(documents, foreignEscape.ReplaceAllFunc(object, func(escape []byte) []byte {
			var character string
			if string(escape) == `\\` || json.Unmarshal([]byte(`"`+string(escape)+`"`), &character) != nil {
				return escape
			}
			return []byte(character)
		})...)
		end = int(decoder.InputOffset())
	}
}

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
