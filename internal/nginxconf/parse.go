// Package nginxconf reads and writes NGINX's configuration syntax.
//
// It follows NGINX's own tokenizer to the letter. The parsers that exist for Go
// disagree with it on backslashes, backticks and braces inside words, and a
// snippet must not mean one thing to Genkan and another to NGINX.
package nginxconf

import (
	"fmt"
	"strings"
)

// MaxDepth is how deep blocks may nest.
const MaxDepth = 16

// Directive is one statement.
type Directive struct {
	Name string
	Args []string
	// Line counts from 1.
	Line     int
	HasBlock bool
	Block    []Directive
	// Lua is the body of a *_by_lua_block, which is not NGINX's syntax.
	Lua string
}

// Error is a syntax error at a line. Its message is worded to follow the name of the text, such as nginx.conf.
type Error struct {
	Line    int
	Problem string
}

func (e *Error) Error() string {
	return fmt.Sprintf("has a fault in its line %d: %s", e.Line, e.Problem)
}

// Parse reads a list of directives.
func Parse(text string) ([]Directive, error) {
	p := parser{text: text, line: 1}
	if at := strings.IndexByte(text, 0); at >= 0 {
		return nil, &Error{1 + strings.Count(text[:at], "\n"), "a NUL character"}
	}
	return p.block(0)
}

type parser struct {
	text     string
	at, line int
}

func (p *parser) fail(format string, args ...any) error {
	return &Error{p.line, fmt.Sprintf(format, args...)}
}

func (p *parser) more() bool { return p.at < len(p.text) }

func (p *parser) take() byte {
	c := p.text[p.at]
	p.at++
	if c == '\n' {
		p.line++
	}
	return c
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func (p *parser) skipSpace() {
	for inComment := false; p.more(); p.take() {
		c := p.text[p.at]
		inComment = c == '#' || inComment && c != '\n'
		if !inComment && !isSpace(c) {
			return
		}
	}
}

func (p *parser) block(depth int) (directives []Directive, err error) {
	if depth > MaxDepth {
		return nil, p.fail("blocks nest deeper than %d", MaxDepth)
	}
	for {
		p.skipSpace()
		switch {
		case !p.more() && depth > 0:
			return nil, p.fail(`a "}" is missing at the end`)
		case !p.more():
			return directives, nil
		case p.text[p.at] == '}' && depth == 0:
			return nil, p.fail(`a "}" closes nothing`)
		case p.text[p.at] == '}':
			p.take()
			return directives, nil
		}
		directive, err := p.directive(depth)
		if err != nil {
			return nil, err
		}
		directives = append(directives, directive)
	}
}

func (p *parser) directive(depth int) (d Directive, err error) {
	d.Line = p.line
	var words []string
	for p.more() && !strings.Contains(";{}", p.text[p.at:p.at+1]) {
		word, err := p.word()
		if err != nil {
			return d, err
		}
		words = append(words, word)
		p.skipSpace()
	}
	if !p.more() || p.text[p.at] == '}' {
		return d, &Error{d.Line, `a ";" is missing`}
	}
	end := p.take()
	if len(words) == 0 {
		return d, p.fail("%q follows no directive", string(end))
	}
	d.Name, d.Args, d.HasBlock = words[0], words[1:], end == '{'
	if d.HasBlock && strings.HasSuffix(d.Name, "_by_lua_block") {
		d.Lua, err = p.lua()
	} else if d.HasBlock {
		d.Block, err = p.block(depth + 1)
	}
	return d, err
}

var unescape = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\r`, "\r", `\n`, "\n")

func (p *parser) word() (string, error) {
	if quote := p.text[p.at]; quote == '"' || quote == '\'' {
		word, err := p.quoted()
		if err == nil && p.more() && !isSpace(p.text[p.at]) && !strings.Contains(";{)", p.text[p.at:p.at+1]) {
			err = p.fail("%q follows a closing quote", p.text[p.at:p.at+1])
		}
		return unescape.Replace(word), err
	}
	start, afterDollar := p.at, false
	for p.more() {
		c := p.text[p.at]
		if isSpace(c) || c == ';' || c == '{' && !afterDollar {
			break
		}
		afterDollar = c == '$' || c == '{'
		p.take()
		if c == '\\' && p.more() {
			p.take()
		}
	}
	return unescape.Replace(p.text[start:p.at]), nil
}

// quoted returns what stands between two quotes, with its escapes.
func (p *parser) quoted() (string, error) {
	line, quote := p.line, p.take()
	for start := p.at; p.more(); {
		if c := p.take(); c == quote {
			return p.text[start : p.at-1], nil
		} else if c == '\\' && p.more() {
			p.take()
		}
	}
	return "", &Error{line, "a quote is never closed"}
}

// lua returns the code up to the brace that closes its block, past strings and comments.
func (p *parser) lua() (string, error) {
	start, depth := p.at, 1
	for p.more() {
		rest := p.text[p.at:]
		if closer, isLong := longBracket(strings.TrimPrefix(rest, "--")); isLong {
			p.skipPast(closer)
			continue
		}
		switch {
		case strings.HasPrefix(rest, "--"):
			p.skipPast("\n")
		case rest[0] == '"' || rest[0] == '\'':
			if _, err := p.quoted(); err != nil {
				return "", err
			}
		case p.take() == '{':
			depth++
		case rest[0] == '}':
			depth--
			if depth == 0 {
				return p.text[start : p.at-1], nil
			}
		}
	}
	return "", p.fail(`a "}" is missing after the Lua code`)
}

func longBracket(text string) (closer string, found bool) {
	rest, found := strings.CutPrefix(text, "[")
	level := len(rest) - len(strings.TrimLeft(rest, "="))
	if !found || !strings.HasPrefix(rest[level:], "[") {
		return "", false
	}
	return "]" + rest[:level] + "]", true
}

func (p *parser) skipPast(end string) {
	for start := p.at; p.more() && !strings.HasSuffix(p.text[start:p.at], end); {
		p.take()
	}
}
