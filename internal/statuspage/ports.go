package statuspage

import (
	"context"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile"
	"github.com/genkan-ingress/genkan/internal/inspect"
)

type port struct {
	compile.Port
	// Route is nil if the port is closed, or no route is attached to it.
	Route *route
}

func portName(p compile.Port) string { return p.Number + "/" + strings.ToLower(p.Protocol) }

func (v *visit) ports(ctx context.Context) (any, error) {
	var ports []port
	for _, p := range v.overview.Ports {
		r, err := v.routeOfPort(ctx, p)
		if err != nil {
			return nil, err
		}
		ports = append(ports, port{p, r})
	}
	return ports, nil
}

func (v *visit) routeOfPort(ctx context.Context, p compile.Port) (*route, error) {
	if p.Backend != "" {
		r := &route{Targets: []target{{Use: inspect.Use{Backend: p.Backend}}}}
		return r, v.addEndpoints(ctx, r.Targets)
	}
	if p.Host == "" {
		return nil, nil
	}
	matches, err := v.matchesOf(ctx, p.Host)
	if len(matches) == 0 || matches[0][0].Match != inspect.Connection {
		return nil, err
	}
	rows, err := v.describe(ctx, hostEntry{}, matches[:1])
	if err != nil {
		return nil, err
	}
	return &rows[0], nil
}
