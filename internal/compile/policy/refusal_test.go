package policy_test

import (
	"errors"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile/policy"
)

// The reasons are those of NGINX 1.22, and of genkan check.
func TestRefusedFindsTheDirective(t *testing.T) {
	for _, c := range []struct{ snippet, reason, want string }{
		{"root /a;\nif ($arg_a) {\n  root /c;\n}\nroot /b;", `"root" directive is duplicate`, " Its lines 1 and 5 both have root; remove one."},
		{"root /a;\nlocation /b {\n  root /c;\n  root /d;\n}", `"root" directive is duplicate`, " Its lines 3 and 4 both have root; remove one."},
		{"root /a;\ncharset koi8-r;", `"charset" directive is duplicate`, " Its line 2 has charset, and so has the ConfigMap's location-snippet; remove one."},
		{"client_max_body_size 1m;", `"client_max_body_size" directive is duplicate`, " Its line 1 has client_max_body_size, which Genkan sets itself; use the annotation proxy-body-size."},
		{"\nlog_by_lua_block { }", `"log_by_lua_block" directive is duplicate`, " Its line 2 has log_by_lua_block, which Genkan sets itself; remove it."},
		{"location /a { }\nlocation /ab { }\nlocation /a { }", `duplicate location "/a"`, " Its lines 1 and 3 both have location; remove one."},
		{"sub_filter a b;\nsub_filter_once maybe;", `invalid value "maybe"`, " See sub_filter_once in its line 2."},
		{"root /a;\nproxy_pass nowhere;", "proxy_pass: invalid URL prefix", " See proxy_pass in its line 2."},
		{"root /a;\nadd_header A x$no_such;", `unknown "no_such" variable`, " See add_header in its line 2."},
		{"proxy_buffering on;\nproxy_bufering on;", `unknown directive "proxy_bufering"; did you mean "proxy_buffering"`, " See proxy_bufering in its line 2."},
		{"root /a;", `unknown directive "theirs"`, ""},
	} {
		want := "NGINX refuses it: " + c.reason + "." + c.want
		if got := policy.Refused(errors.New(c.reason), c.snippet, "location-snippet", "charset utf-8;").Message; got != want {
			t.Errorf("%q:\n got %s\nwant %s", c.snippet, got, want)
		}
	}
}
