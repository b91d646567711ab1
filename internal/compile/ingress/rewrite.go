package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

var useRegex = annotation.Bool("use-regex", annotation.Low, "Read the Ingress's paths as case-insensitive PCRE regexes.").NotOnRoutes("use a match of the type RegularExpression")

func readRedirects(in *reader) {
	if in.out.isCatchAll() {
		in.shared.IgnoreRedirects("has no effect on an Ingress with only a defaultBackend, as in ingress-nginx; add a rule with the path /.")
		return
	}
	in.shared.ReadRedirects()
}

func readRewrite(in *reader) {
	regex, readable := useRegex.Lookup(in.Reader)
	// Read as plain text, the patterns would match nothing, and their requests would go to another route.
	if !readable && in.Written(useRegex.Name) != "" && slices.ContainsFunc(in.out.rules, rule.hasPattern) {
		regex = true
		in.Close(useRegex.Name, diagnostic.BadValue, "decides what the paths match, and cannot be applied.")
	}
	in.out.useRegex, in.out.rewrite = regex, in.shared.ReadRewrite()
}
