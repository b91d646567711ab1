package model

import (
	"cmp"
	"slices"
)

// Route is a match and what serves it. Routes are tried in NGINX's order: exact paths, then regexes, then prefixes
// from the longest. Among regexes, and among routes of one path, they are tried in the order in which the host lists
// them. A route whose path matches and whose conditions do not is passed over.
type Route struct {
	Exact  string `json:"exact,omitempty"`
	Prefix string `json:"prefix,omitempty"`
	// Final keeps regexes from overriding this prefix.
	Final bool        `json:"final,omitempty"`
	Regex *Regex      `json:"regex,omitempty"`
	When  *Conditions `json:"when,omitempty"`
	// Yields lets regexes override Exact too, where that only stands for Prefix without its last slash.
	Yields bool `json:"yields,omitempty"`
	// Tier puts a route behind all those of a lower one, whatever their paths. A host lists its tiers in order.
	Tier int `json:"tier,omitempty"`
	// Nested routes are tried once this one has matched.
	Nested []Route `json:"nested,omitempty"`

	// Path is the path as its author wrote it.
	Path string `json:"path,omitempty"`
	// RewriteFrom is the regex of a Rewrite that has none. If it is empty, that is Path, in any case.
	RewriteFrom string `json:"rewriteFrom,omitempty"`
	// Origin is set if the route comes from another field than a path.
	Origin Origin `json:"origin,omitempty"`
	// Rule counts from 0 into the rules of a route of Gateway API, for explanations.
	Rule int `json:"rule,omitempty"`
	// Policy counts from 1 into the host's policies.
	Policy int    `json:"policy"`
	Action Action `json:"action,omitempty"`
	// Backends share the route's requests.
	Backends []WeightedBackend `json:"backends,omitempty"`
	// Location is the ID of the route's own location in nginx.conf, if it has one.
	Location string   `json:"location,omitempty"`
	Canaries []Canary `json:"canaries,omitempty"`
	// Shadows lists the younger objects that name the same path, for explanations.
	Shadows []Source `json:"shadows,omitempty"`
}

// SurelyEquals is a quick test that two routes are equal but for the number in Policy. It says no for those with conditions, nested routes,
// canaries or backends that have policies.
func (r *Route) SurelyEquals(o *Route) bool {
	simple := func(r *Route) bool { return r.When == nil && r.Nested == nil && r.Canaries == nil }
	return simple(r) && simple(o) && r.Exact == o.Exact && r.Prefix == o.Prefix && r.Final == o.Final && r.Yields == o.Yields && r.Tier == o.Tier &&
		r.Path == o.Path && r.RewriteFrom == o.RewriteFrom && r.Origin == o.Origin && r.Rule == o.Rule && r.Action == o.Action && r.Location == o.Location &&
		(r.Regex == o.Regex || r.Regex != nil && o.Regex != nil && *r.Regex == *o.Regex) && slices.Equal(r.Shadows, o.Shadows) &&
		slices.EqualFunc(r.Backends, o.Backends, func(x, y WeightedBackend) bool { return x == y && x.Policy == 0 })
}

// Origin names a field that gives a host a route for all paths. Users' scripts read these names.
type Origin string

// The origins.
const (
	ByDefaultBackend Origin = "spec.defaultBackend"
	ByWWWRedirect    Origin = "from-to-www-redirect"
)

// Conditions is what a route asks of a request besides its path. All must hold.
type Conditions struct {
	Method string `json:"method,omitempty"`
	// Headers are named in any case. The values of a repeated header are joined with commas.
	Headers []ValueMatch `json:"headers,omitempty"`
	// Query is compared with the decoded parameters. Of a repeated one, the first counts.
	Query []ValueMatch `json:"query,omitempty"`
}

// ValueMatch asks that a header or a query parameter is present, and matches Regex or else equals Value.
type ValueMatch struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Regex string `json:"regex,omitempty"`
}

// WeightedBackend is one of the backends of a route.
type WeightedBackend struct {
	// Name is a Backend's. It is empty if the policy is closed, as for a backend that is invalid.
	Name string `json:"name,omitempty"`
	// Weight is its part in the sum of the route's weights. It is not read if there is only one backend.
	Weight int `json:"weight,omitempty"`
	// Policy, if it is not 0, replaces the route's whole policy, so that the backend has its own protocol, TLS and filters.
	Policy int `json:"policy,omitempty"`
	// Service and Port are for logs and metrics.
	Service string `json:"service,omitempty"`
	Port    string `json:"port,omitempty"`
}

// Outcomes lists where the route's requests may go, each with the policy that applies. A route with no backends has one, with no name.
func (r *Route) Outcomes() []WeightedBackend {
	outcomes := make([]WeightedBackend, max(1, len(r.Backends)))
	copy(outcomes, r.Backends)
	for i := range outcomes {
		outcomes[i].Policy = cmp.Or(outcomes[i].Policy, r.Policy)
	}
	return outcomes
}

// Action is what a route does in place of proxying. With neither an action nor a backend, it answers 404.
type Action string

// The actions.
const (
	AddSlash   Action = "addSlash" // redirect to the same path with a slash
	Health     Action = "health"
	Status     Action = "status" // NGINX's connection counts
	Native     Action = "native" // a location of a raw snippet, which NGINX serves by itself
	SignInPath Action = "signIn" // the callback or the sign-out path, which the policy's SignIns answers
	Nested     Action = "nested" // a location within a configuration-snippet, which has no backend unless it names one
)

// Regex matches a path.
type Regex struct {
	// Pattern is PCRE. When it is empty, Literal alone decides.
	Pattern string `json:"pattern,omitempty"`
	// Literal is a lower-case prefix that every match starts with.
	Literal       string `json:"literal,omitempty"`
	CaseSensitive bool   `json:"caseSensitive,omitempty"`
}

// Canary takes a share of a route's requests.
type Canary struct {
	Backend       string `json:"backend"`
	Source        Source `json:"source"`
	Header        string `json:"header,omitempty"`
	HeaderValue   string `json:"headerValue,omitempty"`
	HeaderPattern string `json:"headerPattern,omitempty"`
	// BrokenPattern keeps every request with the header from the canary.
	BrokenPattern bool       `json:"brokenPattern,omitempty"`
	Cookie        string     `json:"cookie,omitempty"`
	Share         float64    `json:"share,omitempty"`
	Balancing     *Balancing `json:"balancing,omitempty"`
}
