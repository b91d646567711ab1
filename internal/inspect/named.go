package inspect

import (
	"context"
	"net/http"
	"net/url"

	"github.com/genkan-ingress/genkan/internal/dataplane/nginx"
	"github.com/genkan-ingress/genkan/internal/model"
)

// named returns one entry or none. Unlike a listing, its cost does not grow with the number of entries.
func named[T any](ctx context.Context, c *Client, kind nginx.Kind, name string) ([]T, error) {
	return decode[[]T](c.control.Call(ctx, http.MethodGet, "/configuration/"+string(kind)+"?name="+url.QueryEscape(name), nil))
}

// RoutesOf is Routes for one host, by its stored name. There are none if NGINX does not hold it.
func (c *Client) RoutesOf(ctx context.Context, host string) ([]Route, error) {
	hosts, err := named[model.Host](ctx, c, nginx.Hosts, host)
	if len(hosts) == 0 {
		return nil, err
	}
	return appendHost(nil, &hosts[0]), err
}

// Backend returns one backend, which has no endpoints if NGINX does not hold it.
func (c *Client) Backend(ctx context.Context, name string) (Backend, error) {
	stored, err := named[model.Backend](ctx, c, nginx.Backends, name)
	if len(stored) == 0 {
		return Backend{Name: name}, err
	}
	return backendOf(stored[0]), err
}
