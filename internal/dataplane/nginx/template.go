package nginx

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

const builtinName = "built-in nginx.tmpl"

// Template is a parsed nginx.tmpl.
type Template struct {
	// Name is the user's file, or empty for the built-in one.
	Name string
	set  *template.Template
	// hasAccessPhase says that the user's text may add to NGINX's access phase.
	hasAccessPhase bool
	// text is the user's.
	text string
}

var ownAccessPhase = regexp.MustCompile(`access_by_lua|satisfy`)

// ParseTemplate parses a user's template over the built-in one, so that a file of
// definitions alone replaces just those. With an empty name it returns the built-in one.
func ParseTemplate(name, text string) (*Template, error) {
	set := template.New(builtinName).Option("missingkey=error").Funcs(functions(nil, nil))
	template.Must(set.Parse(BuiltinTemplate))
	sources := map[string]string{builtinName: BuiltinTemplate}
	if name != "" {
		switch {
		case strings.TrimSpace(text) == "":
			return nil, fmt.Errorf("%s:1: the template is empty; start from `genkan template`", name)
		case strings.Contains(text, "$all.Cfg") || strings.Contains(text, ":= .Cfg"):
			return nil, fmt.Errorf("%s is a template of ingress-nginx, whose data Genkan does not have; start from `genkan template`", name)
		}
		own, err := set.New(name).Parse(text)
		if err != nil {
			return nil, errors.New(strings.TrimPrefix(err.Error(), "template: "))
		}
		if sources[name] = text; own.Tree != nil && !parse.IsEmptyTree(own.Root) {
			set = own
		}
	}
	for _, t := range set.Templates() {
		if t.Tree != nil {
			markLines(t.Root, t.ParseName, sources[t.ParseName])
		}
	}
	return &Template{Name: name, set: set, hasAccessPhase: ownAccessPhase.MatchString(text), text: text}, nil
}

// lineMark surrounds the place in the template that a line of output comes from.
const lineMark = "\x00"

func markLines(node parse.Node, name, source string) {
	var branch *parse.BranchNode
	switch n := node.(type) {
	case *parse.ListNode:
		if n != nil {
			for _, child := range n.Nodes {
				markLines(child, name, source)
			}
		}
	case *parse.TextNode:
		lines := strings.SplitAfter(string(n.Text), "\n")
		first := 1 + strings.Count(source[:n.Pos], "\n")
		for i := range lines {
			lines[i] = fmt.Sprint(lineMark, name, ":", first+i, lineMark, lines[i])
		}
		n.Text = []byte(strings.Join(lines, ""))
	case *parse.IfNode:
		branch = &n.BranchNode
	case *parse.RangeNode:
		branch = &n.BranchNode
	case *parse.WithNode:
		branch = &n.BranchNode
	}
	if branch != nil {
		markLines(branch.List, name, source)
		markLines(branch.ElseList, name, source)
	}
}

// Conf is a rendered nginx.conf.
type Conf struct {
	Text string
	// origins holds each line's place in the template.
	origins []string
	// files holds what the text names by digest.
	files map[string]string
	boot  boot
}

func functions(module func(string) (string, error), file func(string) string) template.FuncMap {
	return template.FuncMap{
		"module": module,
		"file":   file,
		"quote":  nginxconf.Quote,
		"size":   func(bytes int64) value.Size { return value.Size(bytes) },
		"onoff":  func(on bool) string { return map[bool]string{true: "on", false: "off"}[on] },
		"list":   func(items ...string) []string { return items },
		"header": func(name string) string { return "$http_" + strings.ReplaceAll(strings.ToLower(name), "-", "_") },
	}
}

var marked = regexp.MustCompile(lineMark + `([^\x00]*)` + lineMark)

// execute runs one of the set's templates; an empty part is the whole. The text still has its line marks.
func (t *Template) execute(part string, data *Data, module func(string) (string, error)) (string, error) {
	set, err := t.set.Clone()
	if err != nil {
		return "", err
	}
	set.Funcs(functions(module, data.file))
	var out strings.Builder
	if part == "" {
		err = set.Execute(&out, data)
	} else {
		err = set.ExecuteTemplate(&out, part, data)
	}
	return out.String(), err
}

// render is execute for an NGINX that is installed. It notes where each line comes from.
func (t *Template) render(part string, data *Data, install *Install) (*Conf, error) {
	out, err := t.execute(part, data, install.Module)
	if err != nil {
		return nil, err
	}
	conf := &Conf{files: data.files}
	var text strings.Builder
	origin := ""
	for line := range strings.Lines(out) {
		m := marked.FindStringSubmatch(line)
		if m != nil {
			origin, line = m[1], marked.ReplaceAllString(line, "")
		}
		if m == nil || strings.TrimSpace(line) != "" { // a snippet's blank lines may be within a string
			text.WriteString(line)
			conf.origins = append(conf.origins, origin)
		}
	}
	conf.Text = text.String()
	return conf, nil
}

// Refusal is a fault in a configuration, as against one of the machine.
type Refusal struct {
	// Reason is NGINX's or the template's own message.
	Reason string
	// Origin is the place in the template, where known.
	Origin string

	directive string
}

func (r *Refusal) Error() string { return strings.TrimPrefix(r.Origin+": "+r.Reason, ": ") }

var (
	nginxFault    = regexp.MustCompile(`\[(?:emerg|alert|crit|error)\] (?:\d+#\d+: )?(.*?)(?: in (?:.*):(\d+))?\n`)
	directiveName = regexp.MustCompile(`^\w+`)
	ownFile       = regexp.MustCompile(`File: \S+/genkan-files/\w+\. `)
	templateFault = regexp.MustCompile(`(?s)^template: (.*?:\d+):\d+: executing .*? at <.*?>: (?:error calling module: )?(.*)`)
)

func (c *Conf) refusal(output string) *Refusal {
	m := nginxFault.FindStringSubmatch(output + "\n")
	if m == nil {
		return &Refusal{Reason: strings.TrimSpace(output)}
	}
	refusal := &Refusal{Reason: ownFile.ReplaceAllString(m[1], "")}
	line, _ := strconv.Atoi(m[2])
	if line > 0 && len(c.origins) > 0 {
		refusal.Origin = c.origins[min(line, len(c.origins))-1]
	}
	refusal.Locate(c.Text, line)
	return refusal
}

// Locate notes the directive at a line of the refused text.
func (r *Refusal) Locate(text string, number int) {
	for line := range strings.Lines(text) {
		if number--; number == 0 {
			r.directive = directiveName.FindString(strings.TrimSpace(line))
			return
		}
	}
}

// WithDirective is the reason for one who never sees nginx.conf. It names the directive where NGINX gives only a line.
func (r *Refusal) WithDirective() string {
	if r.directive == "" || strings.Contains(r.Reason, `"`) {
		return r.Reason
	}
	return r.directive + ": " + r.Reason
}

func renderRefusal(err error) *Refusal {
	if m := templateFault.FindStringSubmatch(err.Error()); m != nil {
		return &Refusal{Origin: m[1], Reason: m[2]}
	}
	return &Refusal{Reason: err.Error()}
}
