package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// NGINX gives a line of nginx.conf, which the author of a snippet never sees. Its words tell which directive it means.

var (
	namedFirst = regexp.MustCompile(`^(\w+): `)
	namedWord  = regexp.MustCompile(`"([^"]+)"|(\$\w+)`)
)

// Refused returns NGINX's reason for refusing a raw snippet, with the directive and its line. beside is the
// ConfigMap's key that goes into the same block, and shared its text.
func Refused(reason error, snippet, beside, shared string) diagnostic.Text {
	why := strings.TrimPrefix(reason.Error(), "NGINX refuses it: ")
	list, _ := nginxconf.Parse(snippet)
	suspects := suspectsIn(list, why)
	if len(suspects) == 0 {
		return diagnostic.Textf("NGINX refuses it: %s.", why)
	}
	return diagnostic.Textf("NGINX refuses it: %s. %s", why, place(list, suspects, why, beside, shared))
}

// suspectsIn returns the directives that fit a reason best.
func suspectsIn(list []nginxconf.Directive, reason string) (suspects []nginxconf.Directive) {
	reason, _, _ = strings.Cut(reason, "; ") // advice may name other directives
	var words []string
	for _, m := range slices.Concat(namedFirst.FindAllStringSubmatch(reason, 1), namedWord.FindAllStringSubmatch(reason, -1)) {
		words = append(words, strings.TrimPrefix(strings.Join(m[1:], ""), "0.0.0.0:")) // as NGINX writes a bare port
	}
	best := 1
	for d := range nginxconf.All(list) {
		fit := 0
		for _, word := range words {
			mentions := func(text string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(word)) }
			if d.Name == word || slices.Contains(d.Args, word) {
				fit += 2
			} else if mentions(d.Lua) || slices.ContainsFunc(d.Args, mentions) {
				fit++
			}
		}
		if fit > best {
			best, suspects = fit, nil
		}
		if fit == best {
			suspects = append(suspects, d)
		}
	}
	return suspects
}

func place(list, suspects []nginxconf.Directive, why, beside, shared string) diagnostic.Text {
	d := suspects[0]
	if !strings.Contains(why, "duplicate") && !strings.Contains(why, "already") {
		if last := suspects[len(suspects)-1]; last.Line != d.Line && !strings.HasPrefix(why, "unknown ") {
			return diagnostic.Textf("See %s in its line %d, or else up to line %d.", d.Name, d.Line, last.Line)
		}
		return diagnostic.Textf("See %s in its line %d.", d.Name, d.Line)
	}
	if first, second, found := twiceInBlock(list, suspects); found {
		return diagnostic.Textf("Its lines %d and %d both have %s; remove one.", first.Line, second.Line, first.Name)
	}
	if at := slices.IndexFunc(suspects, func(d nginxconf.Directive) bool { return holds(list, d) }); at >= 0 { // a block of its own has no rival
		d = suspects[at]
	}
	administrators, _ := nginxconf.Parse(shared)
	switch instead := annotationFor(d.Name); {
	case slices.ContainsFunc(suspectsIn(administrators, why), func(theirs nginxconf.Directive) bool { return theirs.Name == d.Name }):
		return diagnostic.Textf("Its line %d has %s, and so has the ConfigMap's %s; remove one.", d.Line, d.Name, beside)
	case beside == streamSnippet.Name || !strings.Contains(why, "directive is duplicate") && d.Name != "location":
		return diagnostic.Textf("See %s in its line %d.", d.Name, d.Line)
	case instead != "":
		return diagnostic.Textf("Its line %d has %s, which Genkan sets itself; use the annotation %s.", d.Line, d.Name, instead)
	}
	return diagnostic.Textf("Its line %d has %s, which Genkan sets itself; remove it.", d.Line, d.Name)
}

func holds(list []nginxconf.Directive, wanted nginxconf.Directive) bool {
	return slices.ContainsFunc(list, func(d nginxconf.Directive) bool { return d.Line == wanted.Line && d.Name == wanted.Name })
}

func twiceInBlock(list, suspects []nginxconf.Directive) (first, second nginxconf.Directive, found bool) {
	here := slices.DeleteFunc(slices.Clone(list), func(d nginxconf.Directive) bool { return !holds(suspects, d) })
	if len(here) > 1 && here[0].Name == here[1].Name {
		return here[0], here[1], true
	}
	for _, d := range list {
		if first, second, found = twiceInBlock(d.Block, suspects); found {
			break
		}
	}
	return first, second, found
}

// annotationFor returns the annotation that sets a directive, or "".
func annotationFor(directive string) string {
	others := map[string]string{"client_max_body_size": "proxy-body-size", "proxy_buffers": "proxy-buffers-number"}
	name := cmp.Or(others[directive], strings.ReplaceAll(directive, "_", "-"))
	if slices.ContainsFunc(annotation.All(), func(d *annotation.Declaration) bool { return d.Name == name }) {
		return name
	}
	return ""
}
