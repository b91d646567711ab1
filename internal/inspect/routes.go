package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Route is one path of one host, or where the connections of a host or a port go.
type Route struct {
	// Host is "_" for the default host.
	Host string `json:"host"`
	Path string `json:"path"`
	// Match is exact, prefix or regex; or connection, for what takes connections and not requests.
	Match string `json:"match"`
	// Ingress is NAMESPACE/NAME, or empty for a route of Gateway API and for what Genkan serves by itself.
	Ingress string `json:"ingress,omitempty"`
	// Backend is a Backend's name. If Backend, Closed, Action and Answer are all empty, the route answers 404.
	Backend string `json:"backend,omitempty"`
	Action  Action `json:"action,omitempty"`
	// Origin is spec.defaultBackend or from-to-www-redirect, if that and no path has made the route.
	Origin string `json:"origin,omitempty"`
	// Answer is set if the route answers by itself, as a redirect does. Its Backend then gets nothing.
	Answer *Answer `json:"answer,omitempty"`
	// Closed is the status that the route answers because its Ingress is broken.
	Closed int `json:"closed,omitempty"`
	// Certificate is a Certificate's name.
	Certificate string `json:"certificate,omitempty"`
	// Filters names what the route does besides proxying.
	Filters []string `json:"filters,omitempty"`
	// Canaries lists the canary Ingresses. Shadows lists the younger objects that name the same path and are not served.
	Canaries []string `json:"canaries,omitempty"`
	Shadows  []string `json:"shadows,omitempty"`

	Rule
	Listener *Listener `json:"listener,omitempty"`
	// Share is the backend's part, if the rule has several. Each has a Route.
	Share float64 `json:"share,omitempty"`
	// Uses lists the further backends that the route sends to.
	Uses []Use `json:"uses,omitempty"`
	// Port is one of the TCP and UDP ConfigMaps', as in 53/udp.
	Port string `json:"port,omitempty"`
	// Passthrough says that TLS connections reach the backend still encrypted.
	Passthrough bool `json:"passthrough,omitempty"`
	// Unmatched marks the root that no rule names, which gets the requests that match no path.
	Unmatched bool `json:"unmatched,omitempty"`

	// host and stored are what the route is made from, for Example. stored is nil for a connection.
	host   *model.Host
	stored *model.Route
	// byHost says that the Answer comes before a route is chosen.
	byHost bool
}

// Use is a backend that a route needs besides its own.
type Use struct {
	Role    Role   `json:"role"`
	Backend string `json:"backend"`
	// Ingress and Share are a canary's.
	Ingress string  `json:"ingress,omitempty"`
	Share   float64 `json:"share,omitempty"`
}

// Role is what a route needs a backend for.
type Role string

// The roles.
const (
	CanaryRole     Role = "canary"
	FallbackRole   Role = "default backend" // while the route's own has no endpoints
	ErrorPagesRole Role = "error pages"
	AuthRole       Role = "external auth"
	MirrorRole     Role = "mirror"
)

// Connection is the Match of a route that takes connections.
const Connection = "connection"

// SameMatch reports whether two Routes are backends of one match.
func (r Route) SameMatch(other Route) bool {
	return r.host == other.host && r.stored == other.stored && r.Port == other.Port
}

// Owner names the route's object with its kind, or is empty.
func (r Route) Owner() string { return owner(r.Ingress, r.Rule) }

// Action is what a route does in place of proxying.
type Action string

// The actions. Users' scripts read these names, so they stay when the model's change.
const (
	AddSlash Action = "addSlash" // redirect to the same path with a slash
	Health   Action = "health"   // answer the health check
	Status   Action = "status"   // answer with NGINX's connection counts
	Native   Action = "native"   // a location of a raw snippet, which NGINX serves by itself
	SignIn   Action = "signIn"   // end a sign-in or a session
)

var actions = map[model.Action]Action{model.AddSlash: AddSlash, model.Health: Health, model.Status: Status, model.Native: Native, model.SignInPath: SignIn}

// actionOf leaves any other action the name that it has in the model.
func actionOf(action model.Action) Action { return cmp.Or(actions[action], Action(action)) }

// Routes lists the routes by host, and within a host as the router has them.
func (c *Client) Routes(ctx context.Context) ([]Route, error) {
	hosts, err := list[model.Host](ctx, c, nginx.Hosts)
	if err != nil {
		return nil, err
	}
	routes := []Route{}
	for i := range hosts {
		routes = appendHost(routes, &hosts[i])
	}
	slices.SortStableFunc(routes, func(a, b Route) int { return cmp.Compare(a.Host, b.Host) })
	settings, err := list[struct{ Streams []model.Stream }](ctx, c, nginx.Settings)
	for _, s := range settings {
		for _, stream := range s.Streams {
			routes = append(routes, Route{Host: model.DefaultHost, Match: Connection, Backend: stream.Backend, Port: stream.Address()})
		}
	}
	return routes, err
}

func appendHost(routes []Route, host *model.Host) []Route {
	routes = appendPassthrough(appendStream(routes, host), host)
	host.Policy.PathAnswers(func(path string, answer *model.FixedAnswer) {
		route := routeOn(host)
		route.Path, route.Match, route.Answer, route.Closed = path, "exact", answerOf(answer), host.Policy.Closed
		route.stored, route.byHost = &model.Route{Exact: path}, true
		route.Ingress, route.Rule = ruleOf(host.Policy.Source, 0, nil)
		routes = append(routes, route)
	})
	return appendRoutes(routes, host, host.Routes)
}

// routeOn returns what all routes of a host have in common.
func routeOn(host *model.Host) Route {
	_, name := model.SplitHostName(host.Name)
	return Route{Host: name, Certificate: host.Certificate, Listener: listenerOf(host.Name, host.Listener), host: host}
}

// appendStream adds a row for each backend of a host that takes connections.
func appendStream(routes []Route, host *model.Host) []Route {
	if host.Stream == nil || host.Stream.Source.Name == "" {
		return routes
	}
	route := routeOn(host)
	route.Match, route.Passthrough = Connection, route.Listener != nil && route.Listener.Protocol == "TLS" && !host.TLS
	_, route.Rule = ruleOf(host.Stream.Source, 0, nil)
	shares := sharesOf(host.Stream.Backends)
	for i, to := range (&model.Route{Backends: host.Stream.Backends}).Outcomes() {
		if route.Backend = to.Name; shares != nil {
			route.Share = shares[i].Share
		}
		routes = append(routes, route)
	}
	return routes
}

// appendPassthrough adds a row for ssl-passthrough, which takes the backend of the host's root.
func appendPassthrough(routes []Route, host *model.Host) []Route {
	if host.Passthrough == "" {
		return routes
	}
	route := routeOn(host)
	route.Match, route.Backend, route.Passthrough, route.Certificate = Connection, host.Passthrough, true, ""
	if at := slices.IndexFunc(host.Routes, func(r model.Route) bool { return r.Path == "/" && r.Outcomes()[0].Name == host.Passthrough }); at >= 0 {
		route.Ingress = host.Policies[host.Routes[at].Policy-1].Source.Path()
	}
	return append(routes, route)
}

func appendRoutes(routes []Route, host *model.Host, from []model.Route) []Route {
	for _, r := range from {
		if r.Action == model.AddSlash { // it belongs to the path with the slash
			continue
		}
		shares := sharesOf(r.Backends)
		for i, to := range r.Outcomes() {
			route := routeOf(host, &r, to)
			if shares != nil {
				route.Share = shares[i].Share
			}
			routes = append(routes, route)
		}
		routes = appendRoutes(routes, host, r.Nested)
	}
	return routes
}

func routeOf(host *model.Host, r *model.Route, to model.WeightedBackend) Route {
	policy, hostPolicy := host.Policies[to.Policy-1], cmp.Or(host.Policy, &model.Policy{})
	route := routeOn(host)
	route.Path, route.Match, route.Backend, route.Action, route.stored = cmp.Or(r.Path, r.Prefix, r.Exact), "exact", to.Name, actionOf(r.Action), r
	route.Closed, route.Filters = cmp.Or(hostPolicy.Closed, policy.Closed), append(filterNames(hostPolicy), filterNames(policy)...)
	route.Origin = string(r.Origin)
	route.Unmatched = r.Path == "/" && r.Exact == "" && host.Listener == nil && to.Service == "" && r.Action == "" && r.Origin == ""
	if route.Closed == 0 {
		route.Answer, route.Uses = answerOf(cmp.Or(hostPolicy.FixedAnswer(), policy.FixedAnswer())), usesOf(r, policy)
		route.byHost = hostPolicy.FixedAnswer() != nil
	}
	route.Ingress, route.Rule = ruleOf(policy.Source, r.Rule, r.When)
	if r.Regex != nil {
		route.Match = "regex"
	} else if r.Prefix != "" {
		route.Match = "prefix"
	}
	for _, shadowed := range r.Shadows {
		route.Shadows = append(route.Shadows, shadowed.Path())
	}
	for _, canary := range r.Canaries {
		route.Canaries = append(route.Canaries, canary.Source.Path())
	}
	return route
}

func answerOf(fixed *model.FixedAnswer) *Answer {
	if fixed == nil {
		return nil
	}
	return &Answer{Status: fixed.Status, Location: urlPassword.ReplaceAllString(fixed.Location, "$1:xxxxx@")}
}

func usesOf(r *model.Route, policy *model.Policy) (uses []Use) {
	for _, canary := range r.Canaries {
		uses = append(uses, Use{CanaryRole, canary.Backend, canary.Source.Path(), canary.Share})
	}
	add := func(role Role, backend string) {
		if backend != "" {
			uses = append(uses, Use{Role: role, Backend: backend})
		}
	}
	add(FallbackRole, policy.Fallback)
	add(ErrorPagesRole, cmp.Or(policy.Errors, &model.Errors{}).Backend)
	add(AuthRole, cmp.Or(policy.ForwardAuth, &model.ForwardAuth{}).Backend)
	for _, mirror := range policy.Copies {
		add(MirrorRole, mirror.Backend)
	}
	return uses
}
