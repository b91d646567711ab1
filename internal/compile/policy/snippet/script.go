package snippet

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

func compileBreak(_ Compiler, b *Block, _ nginxconf.Directive, _ Context) error {
	b.Script = append(b.Script, model.Step{Break: true})
	return nil
}

func compileSet(c Compiler, b *Block, d nginxconf.Directive, context Context) error {
	if d.Args[0] == "$args" && context != Auth {
		query, err := c.Scope.Line(d.Args[1])
		b.Script = append(b.Script, model.Step{Set: &model.Assignment{Name: "args", Value: query}})
		return err
	}
	set, err := c.assignment(d)
	b.Script = append(b.Script, model.Step{Set: &set})
	return err
}

func compileKeep(c Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	keep, err := c.assignment(d)
	b.Keep = append(b.Keep, keep)
	return err
}

func (c Compiler) assignment(d nginxconf.Directive) (set model.Assignment, err error) {
	name, isVariable := strings.CutPrefix(strings.ToLower(d.Args[0]), "$")
	switch {
	case isVariable && slices.Contains(c.Scope.Own, name):
		set.Name = "." + name
	case isVariable && d.Name == "auth_request_set" && slices.Contains(c.Scope.Native, name):
		set.Name = name
	default:
		return set, errors.New("compiles only for a variable of the snippet's own")
	}
	set.Value, err = c.Scope.Text(d.Args[1])
	return set, err
}

func isURL(text string) bool {
	return strings.HasPrefix(text, "http://") || strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "$scheme")
}

func compileReturn(c Compiler, b *Block, d nginxconf.Directive, _ Context) (err error) {
	args := d.Args
	if len(args) == 1 && isURL(args[0]) {
		args = []string{"302", args[0]}
	}
	answer := &model.Return{}
	if answer.Code, err = strconv.Atoi(args[0]); err != nil || answer.Code < 200 || answer.Code > 999 {
		return errors.New("needs a status code from 200 to 999, or a URL")
	}
	switch {
	case len(args) == 1 || args[1] == "":
	case slices.Contains([]int{301, 302, 303, 307, 308}, answer.Code):
		answer.Location, err = c.Scope.Line(args[1])
	default:
		answer.Body, err = c.Scope.Text(args[1])
	}
	b.Script = append(b.Script, model.Step{Return: answer})
	return err
}

func compileRewrite(c Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	flag := ""
	if len(d.Args) == 3 {
		flag = d.Args[2]
	}
	if d.Args[0] == "" {
		return errors.New("has an empty regex")
	}
	rewrite, err := Rewrite(c.Scope, d.Args[1], flag)
	if err != nil {
		return err
	}
	rewrite.Regex = d.Args[0]
	b.Script = append(b.Script, model.Step{Rewrite: rewrite})
	return c.regex(rewrite.Regex)
}

// Rewrite compiles the replacement and the flag of a `rewrite`.
func Rewrite(scope value.Scope, replacement, flag string) (rewrite *model.Rewrite, err error) {
	rewrite = &model.Rewrite{}
	switch {
	case replacement == "" || !slices.Contains([]string{"", "last", "break", "redirect", "permanent"}, flag):
		return nil, errors.New("needs a replacement, and as its flag last, break, redirect or permanent")
	case flag == "permanent":
		rewrite.Redirect = 301
	case flag == "redirect" || isURL(replacement):
		rewrite.Redirect = 302
	default:
		rewrite.Flag = flag
	}
	replacement, rewrite.DropQuery = strings.CutSuffix(replacement, "?")
	path, query, hasQuery := strings.Cut(replacement, "?")
	if rewrite.Path, err = scope.Line(path); err == nil && hasQuery {
		rewrite.Query, err = scope.Line(query)
	}
	return rewrite, err
}

func compileIf(c Compiler, b *Block, d nginxconf.Directive, context Context) error {
	test, err := c.condition(d.Args)
	if err != nil {
		return err
	}
	within := map[Context]Context{Server: inServerIf, Location: inIf, Auth: inServerIf}[context]
	inner, err := c.Compile(d.Block, within)
	if err != nil {
		return err
	}
	if context == Auth && slices.ContainsFunc(inner.Script, func(s model.Step) bool { return s.Rewrite != nil || s.Set != nil && s.Set.Name == "args" }) {
		return errors.New("does not compile with a rewrite in this place")
	}
	test.Steps, test.Response, test.Quiet = inner.Script, Inherit(nil, &inner.Response), inner.Quiet
	b.Script = append(b.Script, model.Step{If: test})
	return nil
}

func (c Compiler) condition(args []string) (*model.If, error) {
	words, last := slices.Clone(args), len(args)-1
	if !strings.HasPrefix(words[0], "(") || !strings.HasSuffix(words[last], ")") {
		return nil, errors.New("needs its condition in parentheses")
	}
	if words[last] = strings.TrimSuffix(words[last], ")"); words[last] == "" {
		words = words[:last]
	}
	if words[0] = words[0][1:]; words[0] == "" {
		words = words[1:]
	}
	if len(words) != 1 && len(words) != 3 {
		return nil, errors.New("compiles only when it tests a variable")
	}
	subject, err := c.Scope.Text(words[0])
	if err != nil {
		return nil, err
	}
	if len(subject) != 3 || subject[0]+subject[2] != "" {
		return nil, errors.New("must test a single variable")
	}
	test := &model.If{Subject: subject}
	if len(words) == 1 {
		return test, nil
	}
	var operator string
	switch operator, test.Not = strings.CutPrefix(words[1], "!"); operator {
	case "=":
		test.Equals, err = c.Scope.Text(words[2])
	case "~", "~*":
		test.Regex = map[string]string{"~": "(?-i)", "~*": "(?i)"}[operator] + words[2]
		err = c.regex(test.Regex)
	default:
		err = errors.New("needs one of the operators =, !=, ~, ~*, !~ and !~*")
	}
	return test, err
}
