package value

import (
	"slices"
	"testing"
)

func TestRegexSamples(t *testing.T) {
	for pattern, want := range map[string]string{
		`^/users/[0-9]+/orders$`:          "/users/1/orders",
		`^/api(/|$)(.*)`:                  "/api/x",
		`^/(?!admin|(a|b))(en|de)/\d{4}`:  "/en/1111",
		`(?i)^/Files/[^/]++\.(?>png|jpg)`: "/files/x.png",
		`^(?s:/a[*+]\++)\z`:               "/a*+",
		`^/(a|b)/(?<name>\w+)/\1`:         "/", // Go reads no back reference
	} {
		if got := RegexSamples(pattern); !slices.Contains(got, want) {
			t.Errorf("%s: got %q, want %q among them", pattern, got, want)
		}
	}
	if got := RegexSamples(`a{1000}b{1000}`); got != nil {
		t.Errorf("got %d samples that are too long for a link", len(got))
	}
}
