package nginxconf_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// outline writes words between angle brackets, so that their ends show.
func outline(list []nginxconf.Directive) (text string) {
	for _, d := range list {
		text += d.Name
		for _, arg := range d.Args {
			text += "<" + arg + ">"
		}
		if d.HasBlock {
			text += "{" + d.Lua + outline(d.Block) + "}"
		} else {
			text += ";"
		}
	}
	return text
}

var wellFormed = map[string]string{
	"":                                      "",
	"# only a comment":                      "",
	"a;b c\r\n\td ;":                        "a;b<c><d>;",
	`a "b; c" 'd"e' "";`:                    `a<b; c><d"e><>;`,
	`a "\"\\\n\d" \.b\;c;`:                  "a<\"\\\n\\d><\\.b\\;c>;",
	"a b#c # d;\n e;":                       "a<b#c><e>;",
	"a ${b}c d}e f\"g `h;":                  "a<${b}c><d}e><f\"g><`h>;",
	`if ($a = "b") {c;}`:                    "if<($a><=><b><)>{c;}",
	"a{}b{c{d;}}":                           "a{}b{c{d;}}",
	`a_by_lua_block { b = {"}"} } c;`:       `a_by_lua_block{ b = {"}"} }c;`,
	"a_by_lua_block { -- }\n [=[ ]] } ]=]}": "a_by_lua_block{ -- }\n [=[ ]] } ]=]}",
	"a_by_lua_block { --[[ }\n } ]] }":      "a_by_lua_block{ --[[ }\n } ]] }",
}

var malformed = map[string]string{
	"a;\nb c":                  `line 2: a ";" is missing`,
	"a { b }":                  `line 1: a ";" is missing`,
	"a {\nb;\n":                `line 3: a "}" is missing`,
	"a;\n} b {":                `line 2: a "}" closes nothing`,
	"a;;":                      `";" follows no directive`,
	"{ a; }":                   `"{" follows no directive`,
	"\na \"b;\nc;":             "line 2: a quote is never closed",
	`a "b"c;`:                  `"c" follows a closing quote`,
	`a b\;`:                    `a ";" is missing`,
	"a;\nb \x00;":              "line 2: a NUL",
	"a_by_lua_block { -- }":    "missing after the Lua code",
	"a_by_lua_block { [[ } ] ": "missing after the Lua code",
	strings.Repeat("a {", nginxconf.MaxDepth+1): "nest deeper",
}

func TestParse(t *testing.T) {
	for text, want := range wellFormed {
		if list, err := nginxconf.Parse(text); err != nil || outline(list) != want {
			t.Errorf("%q gives %q and the error %v, want %q", text, outline(list), err, want)
		}
	}
	for text, want := range malformed {
		if _, err := nginxconf.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives the error %v, want %q", text, err, want)
		}
	}
}

func TestAllVisitsDirectivesInOrderWithTheirLines(t *testing.T) {
	list, _ := nginxconf.Parse("a 'x\ny';\nb {\n  # note\n  c;\n}\nd;")
	var got []string
	for d := range nginxconf.All(list) {
		got = append(got, fmt.Sprint(d.Name, d.Line))
	}
	if want := []string{"a1", "b3", "c5", "d7"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// FuzzFormat checks that what is written means what was read, and stays within the block that it is written into.
func FuzzFormat(f *testing.F) {
	for _, cases := range []map[string]string{wellFormed, malformed} {
		for text := range cases {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "\x00") {
			if list, err := nginxconf.Parse("a " + nginxconf.Quote(text) + ";"); err != nil || len(list) != 1 || !slices.Equal(list[0].Args, []string{text}) {
				t.Fatalf("quoted, it reads back as %q: %v", outline(list), err)
			}
		}
		list, err := nginxconf.Parse(text)
		if err != nil {
			if fault, ok := errors.AsType[*nginxconf.Error](err); !ok || fault.Line < 1 || fault.Line > 1+strings.Count(text, "\n") {
				t.Fatalf("the error names no line of the text: %v", err)
			}
			return
		}
		written := nginxconf.Format(list)
		again, err := nginxconf.Parse(written + "after;")
		list = append(list, nginxconf.Directive{Name: "after"})
		if diff := cmp.Diff(list, again, cmpopts.IgnoreFields(nginxconf.Directive{}, "Line"), cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatalf("%q reads back with the error %v and the difference:\n%s", written, err, diff)
		}
	})
}
