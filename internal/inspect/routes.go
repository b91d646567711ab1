package inspect

import (
	"cmp"
	"context"
	"slices"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// Route is one path of one host.
type Route struct {
	// Host is "_" for the default host.
	Host string `json:"host"`
	Path string `json:"path"`
	// Match is exact, prefix or regex; or connection, for a TLSRoute, a TCPRoute or a UDPRoute.
	Match string `json:"match"`
	// Ingress is NAMESPACE/NAME, or empty for a route of Gateway API and for what Genkan serves by itself.
	Ingress string `json:"ingress,omitempty"`
	// Backend is a Backend's name. If Backend, Closed and Action are all empty, the route answers 404.
	Backend string `json:"backend,omitempty"`
	Action  Action `json:"action,omitempty"`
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
)

var actions = map[model.Action]Action{model.AddSlash: AddSlash, model.Health: Health, model.Status: Status, model.Native: Native}

// actionOf leaves any other action the name that it has in the model.
func actionOf(action model.Action) Action { return cmp.Or(actions[action], Action(action)) }

// Routes lists the routes by host, and within a host as the router has them.
func (c *Client) Routes(ctx context.Context) ([]Route, error) {
	hosts, err := list[model.Host](ctx, c, nginx.Hosts)
	routes := []Route{}
	for i := range hosts {
		routes = appendRoutes(appendStream(routes, &hosts[i]), &hosts[i], hosts[i].Routes)
	}
	slices.SortStableFunc(routes, func(a, b Route) int { return cmp.Compare(a.Host, b.Host) })
	return routes, err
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
	route := Route{
		Path: cmp.Or(r.Path, r.Prefix, r.Exact), Match: "exact", Backend: to.Name, Action: actionOf(r.Action),
		Closed: cmp.Or(hostPolicy.Closed, policy.Closed), Certificate: host.Certificate, Listener: listenerOf(host.Name, host.Listener),
		Filters: append(filterNames(hostPolicy), filterNames(policy)...),
	}
	_, route.Host = model.SplitHostName(host.Name)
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
