package diagnostic

import (
	"fmt"
	"regexp"
	"strings"
)

// Text is a message that becomes part of a diagnostic later. As an argument of a format, it brings its cause along.
type Text struct{ Message, Cause string }

// Textf formats a message. Its cause is the format, which holds no names and values, and the causes of the clauses in it.
func Textf(format string, args ...any) Text {
	text := Text{fmt.Sprintf(format, args...), format}
	for _, arg := range args {
		if cause := causeOf(arg); cause != "" {
			text.Cause += "\n" + cause
		}
	}
	return text
}

func (t Text) String() string { return t.Message }

// causeOf returns "" for a name or a value.
func causeOf(arg any) string {
	switch arg := arg.(type) {
	case Text:
		return arg.Cause
	case error:
		return Wording(arg.Error())
	case string:
		if isClause(arg) {
			return Wording(arg)
		}
	}
	return ""
}

// isClause tells prose from a name, a value or a list of those.
func isClause(text string) bool {
	const longestName = 3 // words, as in "the default host"
	for item := range strings.SplitSeq(text, ", ") {
		item, _, _ = strings.Cut(item, " and ")
		if spaces := strings.Count(item, " "); spaces >= longestName || spaces > 0 && strings.HasSuffix(item, ".") {
			return true
		}
	}
	return false
}

var (
	quoted    = regexp.MustCompile("\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`")
	plainWord = regexp.MustCompile(`^\(?([A-Za-z']+)[.,;:)]*$`)
)

// Wording stands in for the format of a clause that came as finished text, such as a parser's error.
// It is the plain words, without what is quoted or suggested ("did you mean x?"), and without names, paths and numbers.
func Wording(clause string) string {
	var words []string
	for field := range strings.FieldsSeq(quoted.ReplaceAllString(clause, "")) {
		if m := plainWord.FindStringSubmatch(field); m != nil {
			words = append(words, m[1])
		}
	}
	return strings.Join(words, " ")
}
