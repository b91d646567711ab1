package value_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/value"
)

// FuzzRoundTrip reads back what the parsers' results write into nginx.conf and the model.
func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{"1.5g", "50 MiB", "1h30m", "0.5ms", "10.1.2.3/8, ::ffff:1.2.3.4", "/a$1${host}x${literal_dollar}", "$http_a$uri"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := value.ParseSize(text); err == nil {
			if again, err := value.ParseSize(size.String()); err != nil || again != size || size < 0 {
				t.Errorf("the size %d reads back as %d: %v", size, again, err)
			}
		}
		if time, err := value.ParseDuration(text); err == nil {
			if again, err := value.ParseDuration(time.String()); err != nil || again.String() != time.String() || time < 0 {
				t.Errorf("the time %v reads back as %v: %v", time, again, err)
			}
		}
		if ranges, err := value.ParseRanges(text); err == nil {
			if again, err := value.ParseRanges(strings.Join(ranges, ",")); err != nil || !slices.Equal(again, ranges) {
				t.Errorf("the ranges %v read back as %v: %v", ranges, again, err)
			}
		}
		if template, err := (value.Scope{}).Text(text); err == nil {
			written := writeBack(t, template)
			if again, err := (value.Scope{}).Text(written); err != nil || !slices.Equal(again, template) {
				t.Errorf("the template %q reads back as %q: %v", template, again, err)
			}
		}
	})
}

// FuzzLiteralPrefix checks what lets the router skip a regex: that every match starts with its literal prefix.
func FuzzLiteralPrefix(f *testing.F) {
	for pattern, path := range map[string]string{
		"/a(/|$)(.*)": "/a/b", "/ab?": "/a", "/a|/b": "/b", "/a{0}b": "/b", "/é?x": "/x", "/a[|(]|b": "b", `/a\Q\E?`: "/", "/a(?i)*": "/",
	} {
		f.Add(pattern, path)
	}
	f.Fuzz(func(t *testing.T, pattern, path string) {
		regex, err := regexp.Compile("^" + pattern)
		// Go matches a byte that is not UTF-8 as U+FFFD; PCRE does not.
		if err != nil || value.HasAlternatives(pattern) || strings.ContainsRune(pattern, '\uFFFD') {
			return
		}
		prefix, whole := value.LiteralPrefix(pattern)
		if matches, starts := regex.MatchString(path), strings.HasPrefix(path, prefix); matches && !starts || whole && starts && !matches {
			t.Errorf("%q matches %q: %v, but its prefix is %q, whole: %v", pattern, path, matches, prefix, whole)
		}
	})
}

// writeBack turns a template into text again, and fails the test if it reads a variable that a tenant may not.
func writeBack(t *testing.T, template []string) string {
	t.Helper()
	var written strings.Builder
	for i, part := range template {
		if i%2 == 0 {
			written.WriteString(strings.ReplaceAll(part, "$", "${literal_dollar}"))
			continue
		}
		written.WriteString("${" + part + "}")
		if !value.IsVariable(part) && (len(part) > 1 || part < "1" || part > "9") {
			t.Errorf("a tenant reads $%s", part)
		}
	}
	return written.String()
}
