package ingress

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

// Regex paths and rewriting. lua/genkan/filters/script.lua runs the rewrite.
var (
	useRegex      = annotation.Bool("use-regex", annotation.Low, "Read the Ingress's paths as case-insensitive PCRE regexes.").NotOnRoutes("use a match of the type RegularExpression")
	rewriteTarget = annotation.Scoped("rewrite-target", "path or URL with variables", annotation.Medium, parseRewriteTarget,
		"Rewrite the request's path to this one, with $1 and so on from the Ingress's path. Also makes the Ingress's paths regexes.").Protects().NotOnRoutes("use a URLRewrite filter")
	forwardedPrefix = annotation.Template("x-forwarded-prefix", annotation.Medium, "The X-Forwarded-Prefix header that the backend gets. Needs rewrite-target.").NotOnRoutes("use a RequestHeaderModifier filter")
	rewriteLog      = annotation.Bool("enable-rewrite-log", annotation.Low, "Write each rewrite to NGINX's error log.")
)

type rewriteRule struct {
	target string
	step   *model.Rewrite
	prefix model.Template
}

// parseRewriteTarget returns a rule with no step for a target that is written as a pattern.
func parseRewriteTarget(scope value.Scope, text string) (*rewriteRule, error) {
	if path, _, _ := strings.Cut(text, "?"); strings.ContainsAny(path, `()[]*^|\`) {
		return &rewriteRule{target: text}, nil
	}
	step, err := snippet.Rewrite(scope, text, "break")
	return &rewriteRule{target: text, step: step}, err
}

func readRewrite(in *reader) {
	regex, readable := useRegex.Lookup(in.Reader)
	// Read as plain text, the patterns would match nothing, and their requests would go to another route.
	if !readable && in.Written(useRegex.Name) != "" && slices.ContainsFunc(in.out.rules, rule.hasPattern) {
		regex = true
		in.Close(useRegex.Name, diagnostic.BadValue, "decides what the paths match, and cannot be applied.")
	}
	in.out.useRegex, in.out.Policy.LogRewrites = regex, rewriteLog.Get(in.Reader)
	if rule, set := rewriteTarget.Lookup(in.Reader); set && rule.step == nil {
		in.Warn(rewriteTarget.Name, diagnostic.BadValue, "%s is a pattern, not a path; write for example /$1. It is ignored, as in ingress-nginx.", value.Quote(rule.target))
	} else if set {
		rule.prefix = forwardedPrefix.Get(in.Reader)
		in.out.rewrite = rule
	} else if in.Closed {
		// A closed Ingress must still match what it was meant to, even if its target was unreadable or forbidden.
		if target := in.Written(rewriteTarget.Name); target != "" {
			in.out.rewrite = &rewriteRule{target: target}
		}
	}
}

func (r *rewriteRule) apply(p *model.Policy) {
	p.Script = append(slices.Clone(p.Script), model.Step{Rewrite: r.step})
	if r.prefix != nil {
		request := *cmp.Or(p.Request, &model.Request{})
		request.Headers = append(slices.Clone(request.Headers), model.Header{Name: "X-Forwarded-Prefix", Value: r.prefix})
		p.Request = &request
	}
}
