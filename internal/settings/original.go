package settings

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/value"
)

// originalSyntax is how ingress-nginx v1.15.1 reads a key.
type originalSyntax struct {
	// pattern matches the values that it understands, as they are written.
	pattern *regexp.Regexp
	// otherwise says what ingress-nginx does with any other value, with %s for the value. If empty, it uses the default.
	otherwise string
}

const failsReload = "writes %s into nginx.conf, where NGINX refuses it, so that no change is applied"

func accepts(pattern, otherwise string) originalSyntax {
	return originalSyntax{regexp.MustCompile(`^(?:` + pattern + `)$`), otherwise}
}

var (
	asBool   = accepts(`[tTfF01]|[tT]rue|TRUE|[fF]alse|FALSE`, "")
	asNumber = accepts(`\+?\d+`, "")
	asList   = `\s*[^\s,]*\s*(?:,\s*[^\s,]+\s*)*,?`
)

// originalSyntaxByType holds for every key that originalSyntaxByName does not list.
var originalSyntaxByType = map[reflect.Type]originalSyntax{
	reflect.TypeFor[bool]():           asBool,
	reflect.TypeFor[int]():            asNumber,
	reflect.TypeFor[float64]():        accepts(`\S+`, ""),
	reflect.TypeFor[value.Duration](): asNumber,
	reflect.TypeFor[value.Size]():     accepts(`\s*\d+[kKmM]?\s*`, failsReload),
	reflect.TypeFor[value.Ranges]():   accepts(asList, failsReload),
	reflect.TypeFor[value.Ref]():      accepts(`\S+`, ""),
	reflect.TypeFor[[]int]():          accepts(asList, ""),
}

var originalSyntaxByName = func() map[string]originalSyntax {
	byName := map[string]originalSyntax{}
	for names, r := range map[string]originalSyntax{
		"gzip-min-length brotli-min-length http-redirect-code": asNumber,
		"proxy-buffering proxy-request-buffering":              accepts(`\s*(?i:on|off)\s*`, failsReload),
		"proxy-body-size proxy-max-temp-file-size":             accepts(`\s*\d+[kKmMgG]?\s*`, ""),
		"hsts-max-age":                  accepts(`\s*\d+`, "sends max-age=%s as it is, which browsers ignore"),
		"proxy-protocol-header-timeout": accepts(`(?:[\d.]+(?:ms|[smh]))+`, ""),
		"ssl-session-timeout worker-shutdown-timeout upstream-keepalive-time":       accepts(`\s*(?:\d+(?:ms|[smhdwMy])?)+\s*`, failsReload),
		"proxy-stream-timeout proxy-stream-next-upstream-timeout":                   accepts(`\s*(?:\d+(?:ms|[smhdw])?)+\s*`, failsReload),
		"proxy-next-upstream ssl-protocols":                                         accepts(`[^,]*`, failsReload),
		"error-log-level":                                                           accepts(`[a-z\s]*`, failsReload),
		"hide-headers":                                                              accepts(asList, failsReload),
		"gzip-types brotli-types":                                                   accepts(`[^,]*`, "takes the commas of %s for parts of the types, which then match nothing"),
		"bind-address global-allowed-response-headers global-auth-response-headers": accepts(`\s*[\w.:-]*\s*(?:,\s*[\w.:-]*\s*)*`, ""),
		"load-balance":                                                              accepts(`[a-z_]+`, ""),
		"annotations-risk-level":                                                    accepts(`\S+`, "reads %s as Low"),
		"global-auth-url global-auth-signin":                                        accepts(`[A-Za-z]+://\S+`, ""),
		"global-auth-method":                                                        accepts(`[A-Z]+`, ""),
		"global-auth-cache-duration":                                                accepts(`(?:[\w\s]*\d(?:ms|[smhdwMy])\b[\w\s]*,?)+`, ""),
		"otel-sampler":                                                              accepts(`AlwaysOn|AlwaysOff|TraceIdRatioBased`, ""),
		"lua-shared-dicts":                                                          accepts(`(?:\s*\w+ *: *\d+[kKmM]?\s*,?)*`, ""),
	} {
		for name := range strings.FieldsSeq(names) {
			byName[name] = r
		}
	}
	return byName
}()

// originalSyntax returns false if ingress-nginx accepts every value of the key that Genkan does, or does not have the key.
func (d Declaration) originalSyntax() (originalSyntax, bool) {
	if d.Own {
		return originalSyntax{}, false
	}
	if r, listed := originalSyntaxByName[d.Name]; listed {
		return r, true
	}
	r, listed := originalSyntaxByType[d.kind()]
	return r, listed
}

// difference says how Genkan and ingress-nginx differ on a value that Genkan has accepted. It returns "" if they agree.
func (d Declaration) difference(config *Config, written string) string {
	r, strict := d.originalSyntax()
	if !strict || r.pattern.MatchString(written) {
		return ""
	}
	effect := func(c *Config, text string) string {
		return Effect(d.Name, reflect.ValueOf(c).Elem().FieldByIndex(d.index).Interface(), text)
	}
	theirs := "ignores " + value.Quote(written)
	if r.otherwise != "" {
		theirs = fmt.Sprintf(r.otherwise, value.Quote(written))
	} else if d.Default != "" {
		original := Defaults()
		_ = d.set(original, d.Default) // Genkan's own may be raised
		theirs += " and " + effect(original, d.Default)
	}
	return fmt.Sprintf("ingress-nginx %s. Genkan %s.", theirs, effect(config, config.Data[d.Name]))
}

// blankIsZero reports whether ingress-nginx reads an empty value as false or 0, where the default is neither.
func (d Declaration) blankIsZero() bool {
	r, _ := d.originalSyntax()
	return (r == asBool || r == asNumber) && d.kind().Kind() != reflect.String && !slices.Contains([]string{"", "0", "false"}, d.Default)
}

// AsOriginalReads returns the text of a key if ingress-nginx takes it too, and else its default.
func (c *Config) AsOriginalReads(name string) string {
	key, text := keyByName()[name], c.Data[name]
	if r, strict := key.originalSyntax(); strict && !r.pattern.MatchString(text) {
		return key.Default
	}
	return cmp.Or(text, key.Default)
}

// OriginalIgnores reports whether ingress-nginx keeps a key's default under this value.
func OriginalIgnores(name, written string) bool {
	r, strict := keyByName()[name].originalSyntax()
	return strict && r.otherwise == "" && !r.pattern.MatchString(written)
}

// ShapesAnswers reports whether a client or a backend can notice the effect of a key. Keys for logs or workers have no such effect.
func ShapesAnswers(name string) bool {
	index := keyByName()[name].index
	return index != nil && !slices.Contains([]reflect.Type{
		reflect.TypeFor[Tenancy](), reflect.TypeFor[Tracing](), reflect.TypeFor[Logs](), reflect.TypeFor[Streams](), reflect.TypeFor[Process](),
	}, reflect.TypeFor[Config]().Field(index[0]).Type)
}

// Effect says what a controller does under the value of a key or an annotation, as in "waits 60 s". text is how it was written.
func Effect[T any](name string, parsed T, text string) string {
	switch v := any(parsed).(type) {
	case value.Duration:
		text = strconv.FormatFloat(v.Seconds(), 'f', -1, 64) + " s"
	case value.Size:
		text = v.String()
	case int:
		text = strconv.Itoa(v)
	case bool:
		text = strconv.FormatBool(v)
	case string:
		text = value.Quote(v)
	default:
		text = value.Quote(text)
	}
	switch {
	case strings.HasSuffix(name, "-timeout"):
		return "waits " + text
	case name == "proxy-body-size" && text == "0":
		return "accepts bodies of any size"
	case name == "proxy-body-size":
		return "accepts bodies up to " + text
	}
	return "uses " + text
}
