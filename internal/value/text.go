package value

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/agnivade/levenshtein"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// List splits at commas, and drops spaces and empty items.
func List(text string) (items []string) {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Fields splits at commas and white space.
func Fields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Each parses every item, up to the first error.
func Each[T any](items []string, parse func(string) (T, error)) (parsed []T, err error) {
	for _, item := range items {
		v, err := parse(item)
		if err != nil {
			return nil, err
		}
		parsed = append(parsed, v)
	}
	return parsed, nil
}

// OneOf returns a parser of these words, which ignores case.
func OneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if i := slices.IndexFunc(words, func(w string) bool { return strings.EqualFold(w, text) }); i >= 0 {
			return words[i], nil
		}
		if len(words) == 1 {
			return "", fmt.Errorf("is not %s, its only value", words[0])
		}
		return "", fmt.Errorf("is not one of %s", strings.Join(words, ", "))
	}
}

// WordsOf returns a parser of lists of these words. It puts them in the order given here.
func WordsOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		given, err := Each(Fields(text), OneOf(words...))
		if err != nil || len(given) == 0 {
			return "", fmt.Errorf("is not a list of the words %s", strings.Join(words, ", "))
		}
		absent := func(w string) bool { return !slices.Contains(given, w) }
		return strings.Join(slices.DeleteFunc(slices.Clone(words), absent), " "), nil
	}
}

// Parsers of NGINX's fixed lists.
var (
	ParseRetryConditions = WordsOf("error", "timeout", "invalid_header", "http_500", "http_502", "http_503",
		"http_504", "http_403", "http_404", "http_429", "non_idempotent", "off")
	ParseTLSVersions = WordsOf("SSLv2", "SSLv3", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3")
	ParseMethod      = OneOf("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE")
	ParseAlgorithm   = OneOf("round_robin", "ewma")
	ParseCiphers     = Matching(`[A-Za-z0-9!:+@=_., -]+`, "a list of OpenSSL ciphers, such as HIGH:!aNULL")
	ParseToken       = Matching("[A-Za-z0-9!#%&'*+.^_`|~-]+", "a name of letters, digits and hyphens")
)

// Matching returns a parser of text that matches the whole expression; what describes such text in the error.
func Matching(expression, what string) func(string) (string, error) {
	// Counted repeats compile to large programs, and most controllers never need most of them.
	syntax := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(?:` + expression + `)$`) })
	return func(text string) (string, error) {
		if !syntax().MatchString(text) {
			return "", errors.New("is not " + what)
		}
		return text, nil
	}
}

// ParsePair reads the old and the new text of a replacement, either of which may be in quotes. It returns nil for off.
func ParsePair(text string) ([]string, error) {
	if text == "off" {
		return nil, nil
	}
	list, err := nginxconf.Parse("pair " + text + ";")
	if err != nil || len(list) != 1 || len(list[0].Args) != 2 {
		return nil, errors.New("is not off or two words, the old text and the new")
	}
	return list[0].Args, nil
}

// ParseLine accepts text that cannot break out of a header.
func ParseLine(text string) (string, error) {
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return "", errors.New("has a line break or a control character; keep it on one line")
	}
	return text, nil
}

// ParseHeaderName accepts the name of a header that a user may set. Those that
// frame a message are refused, as backends' connections are shared between tenants.
func ParseHeaderName(name string) (string, error) {
	if _, err := ParseToken(name); err != nil {
		return "", fmt.Errorf("has %s, which is not a header's name", Quote(name))
	}
	if lower := strings.ToLower(name); lower == "content-length" || lower == "transfer-encoding" {
		return "", fmt.Errorf("sets %s, which only NGINX may set; leave it out", name)
	}
	return name, nil
}

// ParseHeaderNames reads a list of header names that a user may set.
func ParseHeaderNames(text string) ([]string, error) { return Each(Fields(text), ParseHeaderName) }

// Ranges are address ranges in CIDR notation.
type Ranges []string

// ParseRanges reads a list of addresses and ranges.
func ParseRanges(text string) (Ranges, error) {
	if len(Fields(text)) == 0 {
		return nil, errors.New("names no address; write for example 10.0.0.0/8")
	}
	return Each(Fields(text), func(item string) (string, error) {
		if addr, err := netip.ParseAddr(item); err == nil && addr.Zone() == "" {
			return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()).String(), nil
		}
		prefix, err := netip.ParsePrefix(item)
		if err != nil {
			return "", fmt.Errorf("has %s, which is not an address or a range; write for example 10.0.0.0/8", Quote(item))
		}
		if addr := prefix.Addr(); addr.Is4In6() && prefix.Bits() >= 96 { // clients are matched in the short form
			prefix = netip.PrefixFrom(addr.Unmap(), prefix.Bits()-96)
		}
		return prefix.Masked().String(), nil
	})
}

// IsLocal reports whether an address leads to this machine or to its link, where
// the controller's own ports and the cloud's metadata service are.
func IsLocal(addr netip.Addr) bool {
	addr = addr.Unmap()
	return addr.IsLoopback() || addr.IsUnspecified() || addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast()
}

// IsLocalName reports whether a host is local for certain, with no need to resolve it.
func IsLocalName(host string) bool {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	if addr, err := netip.ParseAddr(host); err == nil {
		return IsLocal(addr)
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Ref names an object. Namespace is empty if the text left it out.
type Ref struct{ Namespace, Name string }

var refSyntax = regexp.MustCompile(`^(?:([a-z0-9][a-z0-9-]*)/)?([a-z0-9][a-z0-9.-]*)$`)

// ParseRef reads NAME or NAMESPACE/NAME.
func ParseRef(text string) (Ref, error) {
	m := refSyntax.FindStringSubmatch(text)
	if m == nil {
		return Ref{}, errors.New("does not name an object; write NAME or NAMESPACE/NAME")
	}
	return Ref{m[1], m[2]}, nil
}

// ParseFullRef reads NAMESPACE/NAME.
func ParseFullRef(text string) (Ref, error) {
	ref, err := ParseRef(text)
	if err != nil || ref.Namespace == "" {
		return Ref{}, errors.New("does not name an object; write NAMESPACE/NAME")
	}
	return ref, nil
}

func (r Ref) String() string { return strings.TrimPrefix(r.Namespace+"/"+r.Name, "/") }

// Quote shows a user's text in a message: escaped, and cut if long.
func Quote(text string) string {
	const most = 80
	if len(text) > most {
		return strconv.Quote(strings.ToValidUTF8(text[:most], "") + "…")
	}
	return strconv.Quote(text)
}

// Explain joins a value and its parser's error into a sentence. A list of one bad item is named once, not twice.
func Explain(text string, err error) string {
	return Quote(text) + " " + strings.TrimPrefix(err.Error(), "has "+Quote(text)+", which ")
}

// Nearest returns the known name that is most like name: by the words that they
// share, as in client-max-body-size and proxy-body-size, and by spelling.
func Nearest(name string, known []string) (nearest string) {
	name = strings.ReplaceAll(strings.ToLower(name[:min(len(name), 100)]), "_", "-")
	words := strings.Split(name, "-")
	best := -1.0
	for _, written := range known {
		candidate := strings.ReplaceAll(written, "_", "-")
		score := 1 - float64(levenshtein.ComputeDistance(name, candidate))/float64(max(len(name), len(candidate)))
		if score < 0.8 { // too different to be a typo
			theirs := strings.Split(candidate, "-")
			count := len(theirs)
			shared := count - len(slices.DeleteFunc(theirs, func(w string) bool { return slices.Contains(words, w) }))
			score = 0.3*score + 0.5*float64(shared)/float64(max(count, len(words)))
		}
		if score > best {
			nearest, best = written, score
		}
	}
	return nearest
}
