// Package snippet compiles the NGINX directives that snippets commonly hold into
// the model, so that they run as data, with NGINX's order of phases and inheritance.
package snippet

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Context is the place in nginx.conf that a snippet is written for.
type Context uint8

// The contexts.
const (
	Server Context = 1 << iota
	Location
	Auth
	inIf
	inServerIf
)

// Block is what the directives of one level come to.
type Block struct {
	Script         []model.Step
	Response       model.Response
	InputHeaders   []model.Header
	RequestHeaders []model.Header
	Rules          []model.AddressRule
	Satisfy        string
	// Keep sets variables from an auth service's answer.
	Keep         []model.Assignment
	Quiet        bool
	ServerTokens string
	Locations    []LocationBlock
}

// LocationBlock is a `location` and its content.
type LocationBlock struct {
	Match model.Route
	Block
}

// Error says which directive does not compile, and why.
type Error struct {
	Directive string
	Line      int
	Why       error
}

func (e *Error) Error() string {
	return fmt.Sprintf("the directive %s in its line %d %v", value.Quote(e.Directive), e.Line, e.Why)
}

// Compiler compiles the snippets of one Ingress.
type Compiler struct {
	Scope value.Scope
	// CheckRegex judges each PCRE pattern.
	CheckRegex func(pattern string) error
}

type directive struct {
	contexts Context
	// least and most bound the number of arguments.
	least, most int
	hasBlock    bool
	compile     func(c Compiler, b *Block, d nginxconf.Directive, context Context) error
}

const (
	anyLevel = Server | Location
	anywhere = anyLevel | Auth | inIf | inServerIf
	many     = 1 << 16
)

var directives map[string]directive

func init() { // a literal would refer to itself, through `if` and `location`
	directives = map[string]directive{
		"set":                      {anywhere, 2, 2, false, compileSet},
		"return":                   {anywhere, 1, 2, false, compileReturn},
		"rewrite":                  {anywhere &^ Auth, 2, 3, false, compileRewrite},
		"break":                    {anywhere, 0, 0, false, compileBreak},
		"if":                       {anyLevel | Auth, 1, 5, true, compileIf},
		"location":                 {anyLevel, 1, 2, true, compileLocation},
		"allow":                    {anyLevel, 1, 1, false, compileRule},
		"deny":                     {anyLevel, 1, 1, false, compileRule},
		"satisfy":                  {anyLevel, 1, 1, false, compileSatisfy},
		"auth_request_set":         {Location, 2, 2, false, compileKeep},
		"proxy_set_header":         {anyLevel | Auth, 2, 2, false, compileRequestHeader},
		"proxy_hide_header":        {anyLevel, 1, 1, false, compileHide},
		"add_header":               {anyLevel | inIf, 2, 3, false, compileAdd},
		"more_set_headers":         {anyLevel | inIf, 1, many, false, compileEdit},
		"more_clear_headers":       {anyLevel | inIf, 1, many, false, compileEdit},
		"more_set_input_headers":   {anyLevel, 1, many, false, compileInput},
		"more_clear_input_headers": {anyLevel, 1, many, false, compileInput},
		"expires":                  {anyLevel | inIf, 1, 1, false, compileExpires},
		"default_type":             {anyLevel, 1, 1, false, compileDefaultType},
		"access_log":               {anyLevel | inIf, 1, 1, false, compileAccessLog},
		"log_not_found":            {anyLevel, 1, 1, false, compileLogNotFound},
		"server_tokens":            {anyLevel, 1, 1, false, compileServerTokens},
	}
}

// Directives lists the directives that compile.
func Directives() []string { return slices.Sorted(maps.Keys(directives)) }

// Compile compiles a snippet, or returns an *Error for its first directive that only NGINX can run.
func (c Compiler) Compile(list []nginxconf.Directive, context Context) (*Block, error) {
	block := &Block{}
	for _, d := range list {
		err := c.compileOne(block, d, context)
		if inner, ok := errors.AsType[*Error](err); ok {
			return nil, inner
		} else if err != nil {
			return nil, &Error{d.Name, d.Line, err}
		}
	}
	for i, rule := range block.Rules {
		block.Rules[i].Ranges = model.Share(rule.Ranges.Content)
	}
	return block, nil
}

func (c Compiler) compileOne(block *Block, d nginxconf.Directive, context Context) error {
	known, ok := directives[d.Name]
	switch {
	case !ok:
		return errors.New("is not one that Genkan compiles")
	case known.contexts&context == 0:
		return errors.New("does not compile in this place")
	case len(d.Args) < known.least || len(d.Args) > known.most || d.HasBlock != known.hasBlock:
		return errors.New("does not compile with these arguments")
	}
	return known.compile(c, block, d, context)
}

// Variables lists the variables that directives declare, with set, map, a named capture or the like.
func Variables(list []nginxconf.Directive) (names []string) {
	for d := range nginxconf.All(list) {
		if name := d.Declares(); name != "" {
			names = append(names, name)
		} else if d.Name == "if" || d.Name == "rewrite" || d.Name == "location" {
			names = append(names, nginxconf.NamedCaptures(strings.Join(d.Args, " "))...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return value.IsVariable(name) || strings.HasPrefix(name, "genkan_") || name == "limit_rate" || name == "pass_server_port"
	})
}

func compileLocation(c Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	match, err := Match(d)
	if err != nil {
		return err
	}
	if match.Regex != nil {
		if err := c.regex(match.Regex.Pattern); err != nil {
			return err
		}
	}
	inner, err := c.Compile(d.Block, Location)
	if err != nil {
		return err
	}
	b.Locations = append(b.Locations, LocationBlock{match, *inner})
	return nil
}

var locationSyntax = regexp.MustCompile(`(?s)^(=|\^~|~\*|~|) ?(.+)$`)

// Match reads what a `location` matches.
func Match(d nginxconf.Directive) (model.Route, error) {
	m := locationSyntax.FindStringSubmatch(strings.Join(d.Args, " "))
	if m == nil || len(d.Args) == 2 && m[1] != d.Args[0] || m[1] == "" && m[2][0] == '@' {
		return model.Route{}, errors.New("does not compile with these arguments")
	}
	modifier, path := m[1], m[2]
	switch modifier {
	case "=":
		return model.Route{Path: path, Exact: path}, nil
	case "~", "~*":
		return model.Route{Path: path, Regex: &model.Regex{Pattern: path, CaseSensitive: modifier == "~"}}, nil
	}
	return model.Route{Path: path, Prefix: path, Final: modifier == "^~"}, nil
}

func (c Compiler) regex(pattern string) error {
	if err := c.CheckRegex(pattern); err != nil {
		return fmt.Errorf("has a regex that does not compile: %w", err)
	}
	return nil
}

func compileRule(_ Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	ranges := model.Everyone
	if d.Args[0] != "all" {
		var err error
		if ranges, err = value.ParseRanges(d.Args[0]); err != nil {
			return err
		}
	}
	allow := d.Name == "allow"
	if last := len(b.Rules) - 1; last >= 0 && b.Rules[last].Allow == allow {
		b.Rules[last].Ranges.Content = append(b.Rules[last].Ranges.Content, ranges...)
	} else {
		b.Rules = append(b.Rules, model.AddressRule{Allow: allow, Ranges: model.Ranges{Content: slices.Clone(ranges)}})
	}
	return nil
}

func compileSatisfy(_ Compiler, b *Block, d nginxconf.Directive, _ Context) (err error) {
	b.Satisfy, err = word(d, "any", "all")
	return err
}

func compileAccessLog(_ Compiler, b *Block, d nginxconf.Directive, _ Context) error {
	_, err := word(d, "off")
	b.Quiet = true
	return err
}

// There are no files, so there is nothing to log or not to log.
func compileLogNotFound(_ Compiler, _ *Block, d nginxconf.Directive, _ Context) error {
	_, err := word(d, "on", "off")
	return err
}

func compileServerTokens(_ Compiler, b *Block, d nginxconf.Directive, _ Context) (err error) {
	b.ServerTokens, err = word(d, "on", "off")
	return err
}

func word(d nginxconf.Directive, words ...string) (string, error) {
	found, err := value.OneOf(words...)(d.Args[0])
	if err != nil {
		return "", fmt.Errorf("compiles only with %s", strings.Join(words, " or "))
	}
	return found, nil
}
