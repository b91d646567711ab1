package inspect

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/value"
)

// maxGuesses bounds the requests that NGINX is asked about for one route.
const maxGuesses = 12

// Example returns a request that NGINX's router gives to a route from RoutesOf. It is nil if no guess gets there,
// as when another route takes all of them.
func (c *Client) Example(ctx context.Context, r Route) (*Request, error) {
	names, paths := sampleNames(r.Host), r.samplePaths()
	for guesses := 0; len(names) > 0 && len(paths) > 0 && guesses < maxGuesses; guesses++ {
		request := r.request(names[0], paths[0])
		e, err := c.Trace(ctx, request)
		switch _, invalid := errors.AsType[RequestError](err); {
		case invalid && len(paths) > 1:
			paths = paths[1:]
		case invalid:
			names = names[1:]
		case err != nil:
			return nil, err
		case r.Wins(e):
			return &request, nil
		case e.StoredHost != r.host.Name:
			names = names[1:]
		default:
			paths = paths[1:]
		}
	}
	return nil, nil
}

// Wins reports whether a route from RoutesOf gets the request that is explained.
func (r Route) Wins(e *Explanation) bool {
	switch m := e.Route; {
	case r.host == nil || e.StoredHost != r.host.Name:
		return false
	case r.Match == Connection:
		return m != nil && m.Match == Connection || e.Upstream != nil && e.Upstream.Scheme == "passthrough"
	case r.byHost:
		return m == nil && e.Answer != nil && e.Answer.Status == r.Answer.Status
	case m == nil:
		return r.Unmatched && e.Unmatched != nil
	default:
		return m.Path == r.Path && m.Match == r.Match && m.Action == r.Action && m.Owner() == r.Owner() &&
			m.Field == r.Field && slices.Equal(m.Conditions, r.Conditions) && (r.Share > 0 || m.Backend == r.Backend)
	}
}

// sampleNames has further guesses for a pattern, as the first may be another host's name.
func sampleNames(host string) []string {
	switch {
	case host == model.DefaultHost:
		return []string{"unknown.invalid", "192.0.2.1"}
	case strings.HasPrefix(host, model.PatternHost):
		return value.RegexSamples(host[1:])
	case strings.Contains(host, "*"):
		return []string{strings.ReplaceAll(host, "*", "any"), strings.ReplaceAll(host, "*", "any-other"), strings.ReplaceAll(host, "*", "any.other")}
	}
	return []string{host}
}

func (r Route) samplePaths() (paths []string) {
	switch stored := r.stored; {
	case stored == nil:
		return []string{""}
	case stored.Regex != nil && stored.Regex.Pattern != "":
		paths = value.RegexSamples(stored.Regex.Pattern)
	case stored.Regex != nil:
		paths = []string{r.Path, stored.Regex.Literal}
	case stored.Prefix == "":
		return []string{stored.Exact}
	default:
		paths = []string{cmp.Or(stored.Exact, stored.Prefix), stored.Prefix}
	}
	for i, path := range paths {
		paths[i] = "/" + strings.TrimPrefix(path, "/") // a snippet's regex need not start at the root
	}
	for _, path := range slices.Clone(paths) { // a longer path may have taken the shortest that matches
		paths = append(paths, strings.TrimSuffix(path, "/")+"/example", path+"0")
	}
	return slices.Compact(paths)
}

func (r Route) request(name, path string) (request Request) {
	target := url.URL{Scheme: "http", Host: name, Path: path}
	if r.Passthrough || r.host.Passthrough == "" && (r.host.TLS || r.Certificate != "") {
		target.Scheme = "https"
	}
	if l := r.Listener; l != nil {
		target.Scheme = strings.ToLower(l.Protocol)
		if !l.Shared {
			target.Host, request.Gateway = name+":"+strconv.Itoa(l.Port), l.Gateway
		}
	}
	if r.stored != nil && r.stored.When != nil {
		query := url.Values{}
		for _, m := range r.stored.When.Query {
			query.Set(m.Name, sampleValue(m))
		}
		for _, m := range r.stored.When.Headers {
			request.Headers = append(request.Headers, m.Name+": "+sampleValue(m))
		}
		request.Method, target.RawQuery = r.stored.When.Method, query.Encode()
	}
	request.URL = target.String()
	return request
}

func sampleValue(m model.ValueMatch) string {
	if m.Regex == "" {
		return m.Value
	}
	return cmp.Or(value.RegexSamples(m.Regex)...)
}
