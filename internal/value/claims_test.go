package value_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/genkan-ingress/genkan/internal/value"
)

func TestRequiredClaims(t *testing.T) {
	check(t, value.ParseRequiredClaims, table{
		"groups: admins":                        "[{groups [admins]}]",
		"\ufeffa: [yes, 1.10]\r\nb:\r\n- 'x,y'": "[{a [yes 1.10]} {b [x,y]}]",
		`{"https://a.test/b": true}`:            "[{https://a.test/b [true]}]",
		"# only a comment":                      "!not a YAML map",
		"{}":                                    "!not a YAML map",
		"groups:admins":                         "!not a YAML map",
		"a: b\n---\nc: d":                       "!not a YAML map",
		"a:":                                    "!no value",
		"a: []":                                 "!no value",
		"a: {b: c}":                             "!no value",
		"a: &x b\nc: *x":                        "!no value",
		"a: b\na: c":                            "!twice",
	})
}

func TestClaimHeaders(t *testing.T) {
	check(t, value.ParseClaimHeaders, table{
		"X-User = sub,\r\nX-Tier=https://a.test/tier\n": "[{X-User sub} {X-Tier https://a.test/tier}]",
		"X-User=sub X-Email=email":                      "!not HEADER=CLAIM",
		"X-User: sub":                                   "!not HEADER=CLAIM",
		"=sub":                                          "!not a header's name",
		"X-User=sub, x_user=email":                      "!twice",
		"Host=sub":                                      "!cannot replace",
		"Content-Length=sub":                            "!only NGINX",
		",":                                             "!1 to 32",
	})
}

// What these parsers accept must guard something.
func FuzzClaimSettings(f *testing.F) {
	for _, seed := range []string{"a: [b, c]", "X-User=sub, X-Email=email", "openid email", "https://login.example.com/a", "? [a]\n: b", "---"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		rules, err := value.ParseRequiredClaims(text)
		if err == nil && len(rules) == 0 {
			t.Error("no claim is required")
		}
		for _, rule := range rules {
			if rule.Claim == "" || len(rule.AnyOf) == 0 || slices.Contains(rule.AnyOf, "") {
				t.Errorf("the rule is %+v", rule)
			}
		}
		headers, _ := value.ParseClaimHeaders(text)
		for _, header := range headers {
			if !httpguts.ValidHeaderFieldName(header.Name) || header.Claim == "" {
				t.Errorf("the header is %+v", header)
			}
		}
		if scopes, err := value.ParseScopes(text); err == nil && (len(scopes) == 0 || strings.ContainsAny(strings.Join(scopes, ""), " \"\\\n")) {
			t.Errorf("the scopes are %q", scopes)
		}
		if url, err := value.ParseWebURL(text); err == nil && (url.Hostname() == "" || strings.ContainsAny(text, "\r\n")) {
			t.Errorf("the URL is %q", url)
		}
	})
}
