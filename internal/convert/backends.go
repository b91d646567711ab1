package convert

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
)

// The CRD's limits.
const (
	maxWeight   = 1_000_000
	maxBackends = 16
)

func (c *compiled) findPort(ref compile.BackendRef) (port store.ServicePort, found bool) {
	if service := store.Get[*store.Service](c.objects, ref.ServiceKey()); service != nil {
		return ref.FindPort(service)
	}
	return port, false
}

// portOf returns the number of a backend's port. An Ingress may name a port, or give its target; a route may not.
func (c *compiled) portOf(ref compile.BackendRef) (number int32, known bool) {
	if port, found := c.findPort(ref); found {
		return port.Port, true
	}
	written, err := strconv.ParseUint(ref.Port, 10, 16)
	return int32(written), err == nil && written > 0
}

// portsOf says of each port of the path's backends that has a name whether it is called by it. Logs and sessions go by that.
func (c *compiled) portsOf(p *path) (byName map[string]bool) {
	if p.source == nil || p.unmatched {
		return nil
	}
	byName = map[string]bool{}
	backends := []string{p.source.Outcomes()[0].Name}
	for _, canary := range p.source.Canaries {
		backends = append(backends, canary.Backend)
	}
	for _, backend := range slices.Backward(backends) { // so that the path's own decides
		ref := compile.BackendRefOf(backend)
		if port, _ := c.findPort(ref); port.Name != "" {
			byName[port.Name] = port.Name == ref.Port
		}
	}
	return byName
}

// backendRef returns nil for a backend whose port has no known number.
func (c *converter) backendRef(from *store.Ingress, name string) *gatewayv1.BackendRef {
	backend := compile.BackendRefOf(name)
	port, known := c.before.portOf(backend)
	if !known {
		return nil
	}
	ref := &gatewayv1.BackendRef{BackendObjectReference: gatewayv1.BackendObjectReference{Name: gatewayv1.ObjectName(backend.Service), Port: &port}}
	if backend.Namespace != from.Namespace {
		ref.Namespace = new(gatewayv1.Namespace(backend.Namespace))
	}
	return ref
}

func (h *host) failOnPort(about *store.Ingress, field, backend, effect string) {
	ref := compile.BackendRefOf(backend)
	h.fail(about, field, "a route needs the number of the port %q; add %s with that port to the input, or write the number. %s", ref.Port, ref.ServiceKey(), effect)
}

// addBackends writes the path's rules, and reports whether it could.
func (h *host) addBackends(p *path, match gatewayv1.HTTPPathMatch) bool {
	if p.unmatched {
		p.rules = ruleFor(match)
		return true
	}
	primary := h.backendRef(p.owner, p.source.Backends[0].Name)
	if primary == nil {
		h.failOnPort(p.owner, p.field, p.source.Backends[0].Name, "The path answers 503.")
		return false
	}
	s := &split{match: match, refs: []gatewayv1.BackendRef{*primary}}
	for _, canary := range p.source.Canaries {
		switch ref := h.backendRef(p.owner, canary.Backend); {
		case ref == nil:
			h.failOnPort(h.ingressOf(canary.Source), "spec.rules", canary.Backend, "The canary gets no requests.")
		case len(s.refs) == maxBackends:
			h.fail(h.ingressOf(canary.Source), "canary", "a rule has room for %d canaries; remove some. This one gets no requests.", maxBackends-1)
		default:
			s.refs, s.canaries = append(s.refs, *ref), append(s.canaries, canary)
		}
	}
	p.rules = s.rules(h.before.Config.EnableUnderscoresInHeaders)
	if len(s.canaries) > 1 && s.optsOut {
		h.warn(h.ingressOf(s.canaries[0].Source), "canary", "shares the path %s on %s with other canaries. A request that says both always and never, "+
			"or never to two of them, may reach another of their backends than today; check the rules.", p.source.Path, h.label())
	}
	if len(p.rules) > maxRules {
		h.fail(p.owner, p.field, "its canaries need more than the %d rules of a route; remove some. The last ones get requests by weight only.", maxRules)
		p.rules = slices.Delete(p.rules, maxRules-1, len(p.rules)-1)
	}
	return true
}

// split shares a path among its backend and its canaries. Every rule lists them all, so that sessions hold and an empty canary gives way.
type split struct {
	match    gatewayv1.HTTPPathMatch
	refs     []gatewayv1.BackendRef
	canaries []model.Canary
	// optsOut says that some rule keeps requests from a canary.
	optsOut bool
}

// rules each have one header match, so that their order decides, but for the last, which goes by weight.
func (s *split) rules(underscores bool) (rules []gatewayv1.HTTPRouteRule) {
	var optOuts []gatewayv1.HTTPRouteRule
	for i, canary := range s.canaries {
		tests := testsOf(canary, underscores)
		for j, test := range tests {
			switch {
			case test.chooses:
				weights := make([]int32, len(s.refs))
				weights[i+1] = 1
				rules = append(rules, s.rule(weights, test.HTTPHeaderMatch))
			case canary.Share == 0 && !slices.ContainsFunc(tests[j:], func(t canaryTest) bool { return t.chooses }):
			case i == len(s.canaries)-1:
				rules, s.optsOut = append(rules, s.rule(s.weights(i), test.HTTPHeaderMatch)), true
			default: // a later canary may still be asked for
				optOuts, s.optsOut = append(optOuts, s.rule(s.weights(i), test.HTTPHeaderMatch)), true
			}
		}
	}
	return append(append(rules, optOuts...), s.rule(s.weights(-1)))
}

func (s *split) rule(weights []int32, headers ...gatewayv1.HTTPHeaderMatch) gatewayv1.HTTPRouteRule {
	rule := gatewayv1.HTTPRouteRule{Matches: []gatewayv1.HTTPRouteMatch{{Path: &s.match, Headers: headers}}}
	for i, ref := range s.refs {
		if len(s.refs) > 1 {
			ref.Weight = &weights[i]
		}
		rule.BackendRefs = append(rule.BackendRefs, gatewayv1.HTTPBackendRef{BackendRef: ref})
	}
	return rule
}

// weights are out of 100, or of a higher power of ten if the shares need it. The share of one canary may go to the primary.
func (s *split) weights(without int) []int32 {
	total := 100.0
	inexact := func(c model.Canary) bool { return math.Abs(c.Share*total-math.Round(c.Share*total)) > 1e-6 }
	for total < maxWeight && slices.ContainsFunc(s.canaries, inexact) {
		total *= 10
	}
	weights, left := []int32{int32(total)}, int32(total)
	for i, canary := range s.canaries {
		weight := min(left, int32(math.Round(canary.Share*total)))
		if left -= weight; i == without {
			weight = 0
		}
		weights[0] -= weight
		weights = append(weights, weight)
	}
	return weights
}

// canaryTest sends a request to a canary, or keeps it away.
type canaryTest struct {
	gatewayv1.HTTPHeaderMatch
	chooses bool
}

// testsOf lists a canary's tests, of which the first that matches decides.
func testsOf(canary model.Canary, underscores bool) (tests []canaryTest) {
	header := canary.Header
	if !underscores { // NGINX then finds the header with hyphens under this name
		header = strings.ReplaceAll(header, "_", "-")
	}
	exact := func(text string, chooses bool) canaryTest {
		return canaryTest{gatewayv1.HTTPHeaderMatch{Name: gatewayv1.HTTPHeaderName(header), Value: text}, chooses}
	}
	regex := func(name, pattern string, chooses bool) canaryTest {
		return canaryTest{gatewayv1.HTTPHeaderMatch{Type: new(gatewayv1.HeaderMatchRegularExpression), Name: gatewayv1.HTTPHeaderName(name), Value: pattern}, chooses}
	}
	switch {
	case header == "":
	case canary.HeaderValue != "":
		tests = append(tests, exact(canary.HeaderValue, true))
	case canary.BrokenPattern:
		tests = append(tests, regex(header, ".*", false))
	case canary.HeaderPattern != "":
		tests = append(tests, regex(header, ".*(?:"+canary.HeaderPattern+").*", true))
	default:
		tests = append(tests, exact("always", true), exact("never", false))
	}
	if canary.Cookie != "" {
		cookie := "(?:.*[;,] *)?(?i:" + regexp.QuoteMeta(canary.Cookie) + ") *= *"
		tests = append(tests, regex("Cookie", cookie+"always(?:[;,].*)?", true), regex("Cookie", cookie+"never(?:[;,].*)?", false))
	}
	return tests
}
