package value

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
)

const (
	// maxSample bounds a sample's length, which nested repetitions would multiply.
	maxSample = 1024
	// sampleRunes holds the characters that read best in a URL, the best first.
	sampleRunes = "x1a0X-_./"
)

// unlikeGo matches escapes and classes, so as to pass over them, and then what only PCRE has: lookarounds with
// up to one level of groups inside, possessive quantifiers, and atomic groups.
var unlikeGo = regexp.MustCompile(`\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\(\?<?[=!](?:\\.|[^()\\]|\((?:\\.|[^()\\])*\))*\)|[*+?}]\+|\(\?[>|]`)

// RegexSamples returns a few texts that a PCRE pattern is likely to match. Only PCRE can tell, so have it check them.
func RegexSamples(pattern string) (samples []string) {
	tree, err := syntax.Parse(unlikeGo.ReplaceAllStringFunc(pattern, inGoSyntax), syntax.Perl)
	if err != nil {
		literal, _ := LiteralPrefix(strings.TrimPrefix(pattern, "^"))
		return []string{literal}
	}
	for _, s := range []sampler{{repeats: 1}, {}, {repeats: 1, choice: 1}, {repeats: 3, choice: 2}, {repeats: 2, choice: 3}} {
		if s.write(tree); len(s.text) <= maxSample && !slices.Contains(samples, string(s.text)) {
			samples = append(samples, string(s.text))
		}
	}
	return samples
}

func inGoSyntax(found string) string {
	switch {
	case found == `\Z`:
		return "$"
	case found == `\K`:
		return ""
	case found[0] == '\\' || found[0] == '[':
		return found
	case found == "(?>" || found == "(?|":
		return "(?:"
	case found[0] == '(':
		return ""
	}
	return found[:1]
}

// sampler writes one text that a regex matches.
type sampler struct {
	// repeats is how often to repeat what may be repeated, and choice which of several alternatives to take.
	repeats, choice int
	text            []rune
	// steps bounds the work where repetitions of nothing are nested.
	steps int
}

func (s *sampler) write(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			if re.Flags&syntax.FoldCase != 0 { // the parser keeps the capital
				r = unicode.ToLower(r)
			}
			s.text = append(s.text, r)
		}
	case syntax.OpCharClass:
		s.writeOneOf(re.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		s.writeOneOf([]rune{0, unicode.MaxRune})
	case syntax.OpAlternate:
		s.write(re.Sub[s.choice%len(re.Sub)])
	case syntax.OpStar:
		s.repeat(re, s.repeats)
	case syntax.OpPlus:
		s.repeat(re, max(1, s.repeats))
	case syntax.OpQuest:
		s.repeat(re, min(1, s.repeats))
	case syntax.OpRepeat:
		s.repeat(re, max(re.Min, min(1, s.repeats, re.Max)))
	default:
		s.repeat(re, 1)
	}
}

func (s *sampler) repeat(re *syntax.Regexp, times int) {
	for i := 0; i < times && len(s.text) <= maxSample && s.steps < 10*maxSample; i++ {
		s.steps++
		for _, sub := range re.Sub {
			s.write(sub)
		}
	}
}

// writeOneOf takes the first and last character of each range.
func (s *sampler) writeOneOf(ranges []rune) {
	var liked, others []rune
	for bounds := range slices.Chunk(ranges, 2) {
		others = append(others, bounds[0])
	}
	for _, r := range sampleRunes {
		for bounds := range slices.Chunk(ranges, 2) {
			if bounds[0] <= r && r <= bounds[1] {
				liked = append(liked, r)
			}
		}
	}
	if all := slices.Concat(liked, others); len(all) > 0 {
		s.text = append(s.text, all[s.choice%len(all)])
	}
}
