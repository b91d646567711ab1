package snippet

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

func (c Compiler) header(name, text string) (header model.Header, err error) {
	if header.Name, err = value.ParseHeaderName(name); err == nil && text != "" {
		header.Value, err = c.Scope.Line(text)
	}
	return header, err
}

func compileRequestHeader(c Compiler, b *Block, d nginxconf.Directive, context Context) error {
	if context == Auth && strings.EqualFold(d.Args[0], "Content-Length") && d.Args[1] == "" {
		return nil // an auth request never has one
	}
	header, err := c.header(d.Args[0], d.Args[1])
	b.RequestHeaders = append(b.RequestHeaders, header)
	return err
}

func compileHide(_ Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	name, err := value.ParseHeaderName(d.Args[0])
	b.Response.Hide = append(b.Response.Hide, name)
	return err
}

func compileAdd(c Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	always := len(d.Args) == 3
	if always && d.Args[2] != "always" {
		return errors.New("takes a name, a value and perhaps always; put a value with spaces in quotes")
	}
	if strings.EqualFold(d.Args[0], "Content-Length") && d.Args[1] == "0" {
		return nil // the idiom for an empty answer, which gets its length anyway
	}
	header, err := c.header(d.Args[0], d.Args[1])
	b.Response.Add = append(b.Response.Add, model.AddedHeader{Header: header, Always: always})
	return err
}

// moreHeader reads an argument of headers-more: "Name: value", or a name to clear.
func (c Compiler) moreHeader(d nginxconf.Directive, arg string) (model.Header, error) {
	name, text, _ := strings.Cut(arg, ":")
	if strings.Contains(d.Name, "clear") {
		text = ""
	}
	return c.header(name, strings.TrimLeft(text, " \t"))
}

func compileEdit(c Compiler, b *Block, d nginxconf.Directive, _ Context) (err error) {
	var edit model.HeaderEdit
	var headers []model.Header
	for args := d.Args; len(args) > 0 && err == nil; args = args[1:] {
		switch {
		case args[0] == "-s" && len(args) > 1:
			args = args[1:]
			edit.Codes, err = value.Each(strings.Fields(args[0]), value.IntIn(100, 999))
		case args[0] == "-t" && len(args) > 1:
			args = args[1:]
			edit.Types = strings.Fields(args[0])
		case strings.HasPrefix(args[0], "-"):
			err = errors.New("compiles only with the options -s and -t")
		case args[0] == "Content-Length: 0":
		default:
			var header model.Header
			header, err = c.moreHeader(d, args[0])
			headers = append(headers, header)
		}
	}
	for _, edit.Header = range headers {
		b.Response.Set = append(b.Response.Set, edit)
	}
	return err
}

func compileInput(c Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	for _, arg := range d.Args {
		header, err := c.moreHeader(d, arg)
		if err != nil {
			return err
		}
		if strings.HasPrefix(arg, "-") || strings.HasSuffix(header.Name, "*") {
			return errors.New("compiles only without options and wildcards")
		}
		b.InputHeaders = append(b.InputHeaders, header)
	}
	return nil
}

func compileExpires(_ Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	text := d.Args[0]
	if text == "off" || text == "epoch" || text == "max" {
		b.Response.Expires = text
		return nil
	}
	text, past := strings.CutPrefix(strings.TrimPrefix(text, "+"), "-")
	duration, err := value.ParseDuration(text)
	if err != nil {
		return errors.New("compiles only with a time, epoch, max or off")
	}
	seconds := int64(duration.Seconds())
	if past {
		seconds = -seconds
	}
	b.Response.Expires = strconv.FormatInt(seconds, 10)
	return nil
}

func compileDefaultType(_ Compiler, b *Block, d nginxconf.Directive, _ Context) (err error) {
	b.Response.DefaultType, err = value.ParseLine(d.Args[0])
	return err
}

// Inherit merges a level's header directives with those of the level above, as
// NGINX does: headers-more accumulates, and each of the others is inherited only
// by a level that has none of its own. It returns nil if nothing is left to do.
func Inherit(outer, inner *model.Response) *model.Response {
	merged := *cmp.Or(inner, &model.Response{})
	if outer != nil {
		merged.Set = slices.Concat(outer.Set, merged.Set)
		merged.Expires = cmp.Or(merged.Expires, outer.Expires)
		merged.DefaultType = cmp.Or(merged.DefaultType, outer.DefaultType)
		if merged.Hide == nil {
			merged.Hide = outer.Hide
		}
		if merged.Add == nil {
			merged.Add = outer.Add
		}
	}
	if len(merged.Set)+len(merged.Hide)+len(merged.Add) == 0 && merged.Expires+merged.DefaultType == "" {
		return nil
	}
	return &merged
}

// Within returns the script with each `if` inheriting from the level's headers.
func Within(level *model.Response, script []model.Step) []model.Step {
	script = slices.Clone(script)
	for i, step := range script {
		if step.If != nil && step.If.Response != nil {
			test := *step.If
			test.Response = Inherit(level, test.Response)
			script[i].If = &test
		}
	}
	return script
}
