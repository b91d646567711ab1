package model

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// FixedAnswer is what a policy answers in place of a backend. Location is as its author would write it.
type FixedAnswer struct {
	Status   int
	Location string
}

// FixedAnswer returns what a request gets that passes the policy's checks and meets none of its `if`s.
// It is nil if the request goes on, or if that depends on its path.
func (p *Policy) FixedAnswer() *FixedAnswer {
	if p == nil {
		return nil
	}
	switch answer := scriptAnswer(p.Script); {
	case answer != nil:
		return answer
	case p.Redirect != nil:
		return &FixedAnswer{p.Redirect.Code, p.Redirect.location()}
	case p.NoBackend != 0:
		return &FixedAnswer{Status: p.NoBackend}
	}
	return nil
}

// PathAnswers calls found for each path that the policy answers by itself, as app-root has it do for the root.
func (p *Policy) PathAnswers(found func(path string, answer *FixedAnswer)) {
	for _, step := range cmp.Or(p, &Policy{}).Script {
		if step.If == nil || step.If.Not || step.If.Subject.asWritten() != "$uri" {
			continue
		}
		if path, isConstant := step.If.Equals.Constant(); isConstant && scriptAnswer(step.If.Steps) != nil {
			found(path, scriptAnswer(step.If.Steps))
		}
	}
}

// everyPath holds the usual ways to write a regex that all paths match. The empty one is the route's own.
var everyPath = regexp.MustCompile(`^\^?(/?(\.\*|\(\.\*\))\$?|/)?$`)

// shorthand replaces Genkan's own variables by the ones of NGINX that come closest.
var shorthand = strings.NewReplacer("$pass_access_scheme", "$scheme", "$genkan_port_suffix", "", "$genkan_trimmed_uri", "$request_uri")

func scriptAnswer(steps []Step) *FixedAnswer {
	for _, step := range steps {
		switch rewrite := step.Rewrite; {
		case step.Return != nil:
			return &FixedAnswer{step.Return.Code, shorthand.Replace(step.Return.Location.asWritten())}
		case rewrite != nil && rewrite.Redirect != 0 && everyPath.MatchString(rewrite.Regex):
			return &FixedAnswer{rewrite.Redirect, rewrite.Path.asWritten() + when(rewrite.Query != nil, "?"+rewrite.Query.asWritten())}
		case step.Break, rewrite != nil && rewrite.Redirect == 0 && rewrite.Flag != "":
			return nil
		}
	}
	return nil
}

func (r *Redirect) location() string {
	path := "$request_uri"
	if r.Path != nil {
		path = r.Path.To + when(r.Path.Prefix != nil, "/…")
	}
	return r.Scheme + "://" + cmp.Or(r.Host, "$host") + when(r.Port != 0, fmt.Sprint(":", r.Port)) + path
}
