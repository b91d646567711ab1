package policy

import "github.com/genkan-ingress/genkan/internal/compile/policy/annotation"

var canaryAffinity = annotation.Enum("affinity-canary-behavior", annotation.Low, []string{"sticky", "legacy"}, "With sticky, a session that reached the canary stays on the canary. With legacy, each request is decided again.").Default("sticky")

// CanaryKeepsSessions reports whether a canary has the affinity of the route whose requests it takes.
func CanaryKeepsSessions(in *annotation.Reader) bool { return canaryAffinity.Get(in) == "sticky" }
