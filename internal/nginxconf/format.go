package nginxconf

import (
	"iter"
	"strings"
)

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// Quote writes text so that NGINX reads it as one word.
func Quote(text string) string {
	if text != "" && !strings.ContainsAny(text, " \t\r\n;{}#\"'\\") {
		return text
	}
	return `"` + escape.Replace(text) + `"`
}

// Format writes directives so that Parse, and NGINX, read the same ones back.
func Format(directives []Directive) string {
	var out strings.Builder
	format(&out, directives, "")
	return out.String()
}

func format(out *strings.Builder, directives []Directive, indent string) {
	for _, d := range directives {
		out.WriteString(indent + Quote(d.Name))
		for _, arg := range d.Args {
			out.WriteString(" " + Quote(arg))
		}
		switch {
		case !d.HasBlock:
			out.WriteString(";\n")
		case d.Block == nil:
			out.WriteString(" {" + d.Lua + "}\n")
		default:
			out.WriteString(" {\n")
			format(out, d.Block, indent+"    ")
			out.WriteString(indent + "}\n")
		}
	}
}

// All visits the directives and those in their blocks.
func All(directives []Directive) iter.Seq[Directive] {
	return func(yield func(Directive) bool) { walk(directives, yield) }
}

func walk(directives []Directive, yield func(Directive) bool) bool {
	for _, d := range directives {
		if !yield(d) || !walk(d.Block, yield) {
			return false
		}
	}
	return true
}
