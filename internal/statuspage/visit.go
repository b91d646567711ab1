package statuspage

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/inspect"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

const (
	hostsPerPage, rowsPerPage = 25, 100
	// routesPerHost is how many a host shows among others; its own page has them all.
	routesPerHost = 8
)

// visit is one request for a page.
type visit struct {
	*site
	form   url.Values
	search string
	pager  pager

	overview Overview
	backends map[string]*inspect.Backend
}

// newVisit returns a visit with an empty overview if the source fails.
func (s *site) newVisit(ctx context.Context, form url.Values) (v *visit, err error) {
	v = &visit{site: s, form: form, search: strings.ToLower(strings.TrimSpace(form.Get("q"))), backends: map[string]*inspect.Backend{}}
	v.overview, err = s.source(ctx, v.search)
	return v, err
}

func (v *visit) matches(text string) bool { return matches(text, v.search) }

func (v *visit) matchesAny(texts ...string) bool { return slices.ContainsFunc(texts, v.matches) }

// summary is the figures on the tabs.
type summary struct{ Hosts, Certificates, Expiring, Diagnostics, Grave int }

func (v *visit) summary() summary {
	s := summary{Hosts: v.overview.AllHosts, Certificates: len(v.overview.Certificates), Diagnostics: len(v.overview.Diagnostics)}
	for _, certificate := range v.overview.Certificates {
		if expiryOf(certificate.NotAfter).Tone != good {
			s.Expiring++
		}
	}
	for _, d := range v.overview.Diagnostics {
		if toneOf(d) == bad {
			s.Grave++
		}
	}
	return s
}

// pager says which rows are on show, counting from 1, and links to the others.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// pageOf returns the rows of the page that the visit asks for, or of the nearest one.
func pageOf[T any](v *visit, rows []T, size int) []T {
	pages := max(1, (len(rows)+size-1)/size)
	number, _ := strconv.Atoi(v.form.Get("page"))
	number = min(max(number, 1), pages)
	link := func(to int) string {
		if to < 1 || to > pages {
			return ""
		}
		form := maps.Clone(v.form)
		form.Set("page", strconv.Itoa(to))
		return "?" + form.Encode()
	}
	v.pager = pager{First: (number-1)*size + 1, Last: min(number*size, len(rows)), Total: len(rows), Previous: link(number - 1), Next: link(number + 1)}
	return rows[v.pager.First-1 : v.pager.Last]
}

type host struct {
	Name        string
	Certificate *model.Certificate
	Routes      []route
	// More is the number of routes that are not on show.
	More int
}

type route struct {
	inspect.Route
	Target *inspect.Backend
}

// Example is a URL on the route, to start the explain box with.
func (r route) Example() string {
	scheme, path := "http://", r.Path
	if r.Certificate != "" {
		scheme = "https://"
	}
	if r.Match == "regex" {
		path, _ = value.LiteralPrefix(path)
	}
	name := strings.ReplaceAll(r.Host, "*", "any")
	if r.Host == model.DefaultHost {
		name = "unknown.invalid"
	}
	if l := r.Listener; l != nil {
		if scheme = strings.ToLower(l.Protocol) + "://"; !l.Shared {
			name += ":" + strconv.Itoa(l.Port)
		}
	}
	return scheme + name + path
}

// Gateway is what the explain box needs besides the Example, if the route is not on the shared address.
func (r route) Gateway() string {
	if r.Listener == nil || r.Listener.Shared {
		return ""
	}
	return r.Listener.Gateway
}

func (v *visit) hosts(ctx context.Context) (any, error) {
	var hosts []host
	for _, name := range pageOf(v, v.overview.Hosts, hostsPerPage) {
		all, err := v.nginx.RoutesOf(ctx, name)
		if err != nil {
			return nil, err
		}
		found := v.searchRoutes(all)
		if len(found) == 0 { // what matches is an Ingress that lost its path, or a canary's backend
			found = all
		}
		h, err := v.describe(ctx, name, found[:min(len(found), routesPerHost)])
		if err != nil {
			return nil, err
		}
		h.More = len(all) - len(h.Routes)
		hosts = append(hosts, h)
	}
	return hosts, nil
}

func (v *visit) host(ctx context.Context) (any, error) {
	name := cmp.Or(v.form.Get("name"), model.DefaultHost)
	all, err := v.nginx.RoutesOf(ctx, name)
	if err != nil {
		return nil, err
	}
	shown := pageOf(v, v.searchRoutes(all), rowsPerPage)
	if len(shown) == 0 {
		return nil, nil
	}
	h, err := v.describe(ctx, name, shown)
	return []host{h}, err
}

func (v *visit) searchRoutes(routes []inspect.Route) []inspect.Route {
	return slices.DeleteFunc(slices.Clone(routes), func(r inspect.Route) bool {
		return !v.matchesAny(r.Host, r.Path, r.Ingress, r.Object, r.Backend) && !v.matchesAny(r.Canaries...) && !v.matchesAny(r.Shadows...)
	})
}

// describe adds a host's certificate and endpoints to some of its routes.
func (v *visit) describe(ctx context.Context, name string, routes []inspect.Route) (host, error) {
	h := host{Name: name}
	for _, r := range routes {
		if r.Backend != "" && v.backends[r.Backend] == nil {
			backend, err := v.nginx.Backend(ctx, r.Backend)
			if err != nil {
				return h, err
			}
			v.backends[r.Backend] = &backend
		}
		h.Routes = append(h.Routes, route{r, v.backends[r.Backend]})
	}
	if len(routes) > 0 {
		if at := slices.IndexFunc(v.overview.Certificates, func(c model.Certificate) bool { return c.Name == routes[0].Certificate }); at >= 0 {
			h.Certificate = &v.overview.Certificates[at]
		}
	}
	return h, nil
}

func (v *visit) certificates(context.Context) (any, error) {
	return pageOf(v, slices.DeleteFunc(v.overview.Certificates, func(c model.Certificate) bool {
		return !v.matchesAny(c.Name, c.Subject, c.Issuer) && !v.matchesAny(c.Hosts...)
	}), rowsPerPage), nil
}

func (v *visit) diagnostics(context.Context) (any, error) {
	found := slices.DeleteFunc(v.overview.Diagnostics, func(d diagnostic.Diagnostic) bool {
		return v.search != "" && !v.matchesAny(d.String(), string(d.Severity), string(d.Reason))
	})
	urgency := func(d diagnostic.Diagnostic) int { return slices.Index([]tone{bad, warn, plain}, toneOf(d)) }
	slices.SortStableFunc(found, func(a, b diagnostic.Diagnostic) int { return urgency(a) - urgency(b) })
	return pageOf(v, found, rowsPerPage), nil
}

func (v *visit) explain(ctx context.Context) (any, error) {
	if v.form.Get("url") == "" {
		return nil, nil
	}
	headers := slices.DeleteFunc(strings.Split(v.form.Get("headers"), "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	return v.nginx.Explain(ctx, inspect.Request{
		URL: v.form.Get("url"), Method: strings.TrimSpace(v.form.Get("method")), Client: v.form.Get("client"), Headers: headers,
		Gateway: strings.TrimSpace(v.form.Get("gateway")), Follow: v.form.Get("follow") != "",
	})
}
