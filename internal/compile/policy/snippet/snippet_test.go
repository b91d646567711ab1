package snippet_test

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

func compile(list []nginxconf.Directive, context snippet.Context) (*snippet.Block, error) {
	return snippet.Compiler{Scope: value.Scope{Own: snippet.Variables(list)}, CheckRegex: value.GuessRegex}.Compile(list, context)
}

func parse(t *testing.T, text string) []nginxconf.Directive {
	list, err := nginxconf.Parse(text)
	if err != nil {
		t.Fatalf("%q %v", text, err)
	}
	return list
}

// compiled gives a part of each location snippet's block, in JSON.
var compiled = map[string]string{
	"return https://a.test$uri;":                      `{"code":302,"location":["https://a.test","uri",""]}`,
	`return 200 "a\nb";`:                              `{"code":200,"body":["a\nb"]}`,
	"rewrite ^/a(.*) /b$1?c=d? last;":                 `{"regex":"^/a(.*)","path":["/b","1",""],"query":["c=d"],"dropQuery":true,"flag":"last"}`,
	"rewrite ^ https://a.test;":                       `"redirect":302`,
	"set $a 1; if ($a) { break; }":                    `{"when":{"subject":["",".a",""],"steps":[{"stop":true}]}}`,
	"if ( $uri !~* ^/(?<id>a) ) { return 404 $id; }":  `"regex":"(?i)^/(?\u003cid\u003ea)","negate":true`,
	`if ($arg_a = "") { add_header X-A 1 always; }`:   `"equals":[""],"response":{"add":[{"name":"X-A","value":["1"],"always":true}]}`,
	"allow 10.0.0.1; allow ::1; deny all;":            `[{"allow":true,"ranges":["10.0.0.1/32","::1/128"]},{"ranges":["0.0.0.0/0","::/0"]}]`,
	`more_set_headers -s "404 500" "X-A: b" "X-B:";`:  `[{"name":"X-A","value":["b"],"codes":[404,500]},{"name":"X-B","codes":[404,500]}]`,
	"expires -1h;":                                    `"expires":"-3600"`,
	"location ^~ /a { location ~* b$ { deny all; } }": `"prefix":"/a","final":true`,
	"auth_request_set $u $upstream_http_x_user;":      `{"name":".u","value":["","upstream_http_x_user",""]}`,
}

// refused gives a part of the reason why each does not compile.
var refused = map[string]string{
	"expires 1h;\nif ($uri) {\n  root /;\n}":  `"root" in its line 3 is not one`,
	"if ($uri) { proxy_set_header A b; }":     "in this place",
	"if (-f $uri) { break; }":                 "tests a variable",
	"if ($uri < 1) { break; }":                "operators",
	"if () { break; }":                        "tests a variable",
	"if $uri { break; }":                      "parentheses",
	"return;":                                 "these arguments",
	"return 99;":                              "status code",
	`return 302 "/a\r\nX-A: b";`:              "line break",
	"rewrite ( /a;":                           "regex",
	"set $host a;":                            "the snippet's own",
	"set $genkan_scratch a;":                  "the snippet's own",
	"add_header X-A $request_body;":           "not a variable that an Ingress may read",
	"add_header X-A b c;":                     "in quotes",
	"proxy_set_header Transfer-Encoding a;":   "only NGINX may set",
	"more_set_input_headers -r 'X-A: b';":     "without options",
	"access_log /tmp/a;":                      "only with off",
	"location @named { return 204; }":         "these arguments",
	"content_by_lua_block { ngx.say('hi') } ": "is not one",
}

func TestCompile(t *testing.T) {
	for text, want := range compiled {
		block, err := compile(parse(t, text), snippet.Location)
		if got, _ := json.Marshal(block); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%q gives %s and the error %v, want a part %s", text, got, err, want)
		}
	}
	for text, want := range refused {
		if _, err := compile(parse(t, text), snippet.Location); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want %q", text, err, want)
		}
	}
}

func TestOnlyHeadersMoreAccumulatesAcrossLevels(t *testing.T) {
	level := func(text string) *model.Response {
		block, err := compile(parse(t, text), snippet.Location)
		if err != nil {
			t.Fatal(err)
		}
		return &block.Response
	}
	got := snippet.Inherit(level("more_set_headers A:1; add_header B 1; proxy_hide_header C; expires 1h;"), level("more_set_headers D:1; add_header E 1;"))
	if want := level("more_set_headers A:1 D:1; add_header E 1; proxy_hide_header C; expires 1h;"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// FuzzCompile checks that a snippet is either refused by line, or comes to data that stays within a tenant's bounds.
func FuzzCompile(f *testing.F) {
	for _, cases := range []map[string]string{compiled, refused} {
		for text := range cases {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		list, err := nginxconf.Parse(text)
		if err != nil {
			return
		}
		for _, context := range []snippet.Context{snippet.Server, snippet.Location, snippet.Auth} {
			block, err := compile(list, context)
			if err != nil {
				if fault, ok := errors.AsType[*snippet.Error](err); !ok || fault.Line < 1 {
					t.Fatalf("the error names no line: %v", err)
				}
				continue
			}
			if again, err := compile(parse(t, nginxconf.Format(list)), context); !reflect.DeepEqual(block, again) {
				t.Fatalf("written anew, it compiles differently: %v", err)
			}
			checkBounds(t, reflect.ValueOf(block))
		}
	})
}

func checkBounds(t *testing.T, v reflect.Value) {
	switch part := v.Interface().(type) {
	case model.Template:
		for i := 1; i < len(part); i += 2 {
			if name := part[i]; !value.IsVariable(name) && name[0] != '.' && len(name) > 1 {
				t.Fatalf("it reads $%s", name)
			}
		}
	case model.Header:
		framing := []string{"content-length", "transfer-encoding"}
		if part.Name == "" || strings.ContainsAny(part.Name, ": \r\n") || strings.ContainsAny(strings.Join(part.Value, ""), "\r\n") || slices.Contains(framing, strings.ToLower(part.Name)) {
			t.Fatalf("it sets the header %q", part)
		}
	case model.Return:
		if strings.ContainsAny(strings.Join(part.Location, ""), "\r\n") {
			t.Fatalf("it redirects to %q", part.Location)
		}
	case model.Assignment:
		if part.Name != "args" && !strings.HasPrefix(part.Name, ".") {
			t.Fatalf("it sets NGINX's variable $%s", part.Name)
		}
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			checkBounds(t, v.Elem())
		}
	case reflect.Slice:
		for _, item := range v.Seq2() {
			checkBounds(t, item)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			checkBounds(t, field)
		}
	}
}
