package gateway

import (
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/store"
)

// rules is the rules and annotations of an HTTPRoute or a GRPCRoute, before the route meets others on a host.
type rules struct {
	// unresolved is the first reference that cannot be followed.
	unresolved *problem
	// dropped is why the first rule that is not served as written is not; closed is why none is.
	dropped, closed *problem
	// services holds the Services that requests are sent to.
	services []store.Key
	// sharedWith holds the namespaces that may use the route's hosts under host-ownership.
	sharedWith []string
}

// readRules compiles a route by itself. Its diagnostics include its problems.
func readRules(_ *view, _ *store.Route) (rules, []diagnostic.Diagnostic) { return rules{}, nil }

// hasPath reports whether one of the paths matches, for searches.
func (r *rules) hasPath(func(string) bool) bool { return false }
