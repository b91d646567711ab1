package policy

import (
	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/value"
)

// ShareHostWith is applied by the front ends, where objects meet on a host.
var ShareHostWith = annotation.New(annotation.OwnPrefix+"share-host-with", "namespaces", annotation.Low,
	func(text string) ([]string, error) { return value.Each(value.Fields(text), parseNamespace) },
	"With the ConfigMap's host-ownership, the other namespaces that may use the hosts of this Ingress or route; * means all.")

var parseNamespace = value.Matching(`\*|[a-z0-9-]{1,63}`, "a list of namespaces, or *")

// SharedWith returns the namespaces that may use an object's hosts under host-ownership.
func SharedWith(in *annotation.Reader) []string {
	if !in.Config.HostOwnership {
		return nil
	}
	return ShareHostWith.Get(in)
}
