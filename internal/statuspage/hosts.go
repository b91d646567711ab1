package statuspage

import (
	"context"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/model"
)

// routesPerHost is how many a host shows among others; its own page has them all.
const routesPerHost = 8

type host struct {
	hostEntry
	Routes []route
	// More is the number of routes that are not on show.
	More int
}

// match is one route, with an element for each of its weighted backends.
type match []inspect.Route

func (v *visit) hosts(ctx context.Context) (any, error) {
	var hosts []host
	for _, entry := range v.overview.Hosts {
		all, err := v.matchesOf(ctx, entry.Name)
		if err != nil {
			return nil, err
		}
		found := v.searchRoutes(entry, all)
		if len(found) == 0 { // what matches is its Secret, or an Ingress that lost its path
			found = all
		}
		h := host{hostEntry: entry}
		if h.Routes, err = v.describe(ctx, entry, found[:min(len(found), routesPerHost)]); err != nil {
			return nil, err
		}
		h.More = len(all) - len(h.Routes)
		hosts = append(hosts, h)
	}
	return hosts, nil
}

func (v *visit) host(ctx context.Context) (any, error) {
	h := host{hostEntry: hostEntry{Name: v.question.Host}}
	if len(v.overview.Hosts) > 0 {
		h.hostEntry = v.overview.Hosts[0]
	}
	all, err := v.matchesOf(ctx, h.Name)
	if err != nil {
		return nil, err
	}
	var shown []match
	shown, v.overview.Range = pageOf(v.searchRoutes(h.hostEntry, all), v.question.Page, rowsPerPage)
	if len(shown) == 0 && (len(all) > 0 || len(v.overview.Hosts) == 0) {
		return nil, nil
	}
	h.Routes, err = v.describe(ctx, h.hostEntry, shown)
	return []host{h}, err
}

func (v *visit) matchesOf(ctx context.Context, host string) (matches []match, err error) {
	routes, err := v.nginx.RoutesOf(ctx, host)
	for i, r := range routes {
		if i == 0 || !r.SameMatch(routes[i-1]) {
			matches = append(matches, nil)
		}
		matches[len(matches)-1] = append(matches[len(matches)-1], r)
	}
	return matches, err
}

// searchRoutes keeps, for a URL with a path, the route that gets it.
func (v *visit) searchRoutes(entry hostEntry, all []match) []match {
	s := v.question.Search
	if s.namesHost(entry.Name) {
		winners := without(all, func(m match) bool { return !slices.ContainsFunc(v.traces, m[0].Wins) })
		if len(winners) > 0 && s.url.Path != "" {
			return winners
		}
		return all
	}
	return without(all, func(m match) bool {
		return !slices.ContainsFunc(m, func(r inspect.Route) bool {
			return s.matchesAny(r.Host, r.Path, r.Owner()) || s.matchesAny(r.Canaries...) || s.matchesAny(r.Shadows...) ||
				slices.ContainsFunc(entry.Wanted, func(backend string) bool { return roleOf(r, backend) != nil })
		})
	})
}

// roleOf returns what a route needs a backend for, or nil. The route's own backend has no Role.
func roleOf(r inspect.Route, backend string) *inspect.Use {
	if r.Backend == backend {
		return &inspect.Use{Backend: backend, Share: r.Share}
	}
	if at := slices.IndexFunc(r.Uses, func(use inspect.Use) bool { return use.Backend == backend }); at >= 0 {
		return &r.Uses[at]
	}
	return nil
}

func hostName(stored string) string {
	if _, name := model.SplitHostName(stored); name != model.DefaultHost {
		return name
	}
	return "Any other host"
}

// listenerName is empty for a host of Ingresses.
func listenerName(stored string) string {
	switch name, _ := model.SplitHostName(stored); name {
	case "":
		return ""
	case model.SharedHTTP:
		return "port 80 of the shared address"
	case model.SharedHTTPS:
		return "port 443 of the shared address"
	default:
		gateway, port, _ := strings.Cut(name, ":")
		return "port " + port + " of Gateway " + gateway
	}
}
