package policy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/compile/policy/snippet"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Rewriting, which lua/genkan/filters/script.lua runs.
var (
	rewriteTarget = annotation.Scoped("rewrite-target", "path or URL with variables", annotation.Medium, parseRewriteTarget,
		"Rewrite the request's path to this one, with $1 and so on from the regex of the path. Also makes an Ingress's paths regexes.").Protects()
	forwardedPrefix = annotation.Template("x-forwarded-prefix", annotation.Medium, "The X-Forwarded-Prefix header that the backend gets. Needs rewrite-target.")
	rewriteLog      = annotation.Bool("enable-rewrite-log", annotation.Low, "Write each rewrite to NGINX's error log.")
)

// Rewrite is an object's rewrite-target. A path that is written just as Target is not rewritten.
type Rewrite struct {
	Target string
	step   *model.Rewrite
	prefix model.Template
}

// parseRewriteTarget returns a rule with no step for a target that is written as a pattern.
func parseRewriteTarget(scope value.Scope, text string) (*Rewrite, error) {
	if path, _, _ := strings.Cut(text, "?"); strings.ContainsAny(path, `()[]*^|\`) {
		return &Rewrite{Target: text}, nil
	}
	step, err := snippet.Rewrite(scope, text, "break")
	return &Rewrite{Target: text, step: step}, err
}

// ReadRewrite returns the object's rewrite-target, or nil.
func (in *Reader) ReadRewrite() *Rewrite {
	in.policy.LogRewrites = rewriteLog.Get(in.Reader)
	switch rule, set := rewriteTarget.Lookup(in.Reader); {
	case set && rule.step == nil:
		in.Warn(rewriteTarget.Name, diagnostic.BadValue, "%s is a pattern, not a path; write for example /$1. It is ignored, as in ingress-nginx.", value.Quote(rule.Target))
	case set:
		rule.prefix = forwardedPrefix.Get(in.Reader)
		return rule
	case in.Closed && in.Written(rewriteTarget.Name) != "":
		// A closed Ingress must still match what it was meant to, even if its target was unreadable or forbidden.
		return &Rewrite{Target: in.Written(rewriteTarget.Name)}
	}
	return nil
}

// ApplyTo adds the rewrite to the policy of an object that is not closed.
func (r *Rewrite) ApplyTo(p *model.Policy) {
	p.Script = append(slices.Clone(p.Script), model.Step{Rewrite: r.step})
	if r.prefix != nil {
		request := *cmp.Or(p.Request, &model.Request{})
		request.Headers = append(slices.Clone(request.Headers), model.Header{Name: "X-Forwarded-Prefix", Value: r.prefix})
		p.Request = &request
	}
}
