package gateway

import (
	"math"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
)

const maxHostBytes = int(compile.MaxHostSize)

// cost is what a route adds to each of its hosts. It is measured once, so that merging many routes walks none of their policies.
type cost struct {
	// paths counts its matches, and the long ones several times. bytes is the size of all that it adds.
	paths, bytes int
	policies     int
	values       map[string]*model.Value
}

func measure(r *rules) cost {
	var c cost
	policies, seen := model.Meter{Limit: math.MaxInt}, map[*handling]bool{}
	for _, rule := range r.list {
		backends := model.Route{Canaries: rule.canaries}
		for _, t := range rule.targets {
			if backends.Backends = append(backends.Backends, t.backend); !seen[t.handling] {
				seen[t.handling] = true
				model.Measure(&policies, &t.policy)
			}
		}
		for _, m := range rule.matches {
			meter := model.Meter{Limit: math.MaxInt}
			model.Measure(&meter, &m.Route)
			c.paths += 1 + meter.Bytes/(2*compile.PathUnit) // a path is there as it is matched, and as it was written
			model.Measure(&meter, &backends)
			c.bytes += meter.Bytes + r.measureLocations(&policies, rule)
		}
	}
	c.bytes, c.policies, c.values = c.bytes+policies.Bytes, len(seen), policies.Values
	return c
}

// measureLocations returns the size of the snippet's locations under one of a rule's matches, and notes their values.
func (r *rules) measureLocations(policies *model.Meter, rule *rule) int {
	if r.locations == nil {
		return 0
	}
	meter := model.Meter{Limit: maxHostBytes, Values: policies.Values}
	nested := r.nestedRoutes(&rule.targets[0].policy, func(p *model.Policy) int {
		model.Measure(&meter, p)
		return 1
	})
	model.Measure(&meter, &model.Route{Nested: nested})
	policies.Values = meter.Values
	return meter.Bytes
}

// fate is what becomes of a route on a host that has too much.
type fate int

const (
	served fate = iota
	// refused routes answer 503. Those that are left out have no place on the host at all.
	refused
	leftOut
)

// fitMembers returns the members that are not served. The newest of the namespaces that have most give way.
// Each policy grows by the inherited bytes on this host.
func (b *hostBuilder) fitMembers(members []member, inherited int) map[*route]fate {
	size := func(m member) int { return m.cost.bytes + m.cost.policies*inherited }
	part := func(m member) int { return int(compile.MaxObjectSize) / max(1, len(m.hosts)) }
	paths, bytes, oversize := 0, 0, false
	for _, m := range members {
		paths, bytes, oversize = paths+m.cost.paths, bytes+size(m), oversize || m.cost.bytes > part(m)
	}
	if paths <= compile.MaxPathsPerHost && bytes <= maxHostBytes && !oversize {
		return nil
	}
	fates := map[*route]fate{}
	paths, bytes = 0, 0
	const bytesPerPath = maxHostBytes / compile.MaxPathsPerHost
	for _, m := range compile.InFairOrder(members, func(m member) (string, int) { return m.Namespace, max(m.cost.paths*bytesPerPath, size(m)) }) {
		refuse := func(format string, args ...any) {
			if fates[m.route] = refused; paths > 2*compile.MaxPathsPerHost {
				fates[m.route] = leftOut
			}
			b.report(m.route, "spec.rules", diagnostic.Error, diagnostic.Forbidden, format+" The route is not served on %s.", append(args, b.label())...).Closes = true
		}
		switch paths += m.cost.paths; {
		case paths > compile.MaxPathsPerHost:
			refuse("the host's routes have more than %d matches; spread them over more hosts.", compile.MaxPathsPerHost)
		case m.cost.bytes > part(m):
			refuse("its rules and annotations, repeated for its %d hosts, take more than %s; shorten them, or name fewer hosts.", len(m.hosts), compile.MaxObjectSize)
		case bytes+size(m) > maxHostBytes:
			refuse("the rules and annotations of the host's routes take more than %s; shorten them, or spread them over more hosts.", compile.MaxHostSize)
		default:
			bytes += size(m)
		}
	}
	return fates
}
