package statuspage

import (
	"context"
	"slices"

	"github.com/genkan-ingress/genkan/internal/inspect"
)

// backend is a row of the backends with no ready endpoint.
type backend struct {
	backendEntry
	Users []user
}

// user is an object that sends to a backend on one host.
type user struct {
	inspect.Use
	Host, Owner string
	Paths       sample[string]
}

func (v *visit) unready(ctx context.Context) (any, error) {
	var backends []backend
	for _, entry := range v.overview.Backends {
		b := backend{backendEntry: entry}
		for _, host := range entry.Hosts.First {
			routes, err := v.nginx.RoutesOf(ctx, host)
			if err != nil {
				return nil, err
			}
			b.Users = append(b.Users, usersOf(entry.Name, host, routes)...)
		}
		backends = append(backends, b)
	}
	return backends, nil
}

func usersOf(backend, host string, routes []inspect.Route) (users []user) {
	for _, r := range routes {
		use := roleOf(r, backend)
		if use == nil || r.Answer != nil {
			continue
		}
		u := user{Use: *use, Host: host, Owner: r.Owner()}
		switch {
		case u.Ingress != "":
			u.Owner = "Ingress " + u.Ingress
		case r.Passthrough:
			u.Role = "TLS passthrough"
		case r.Unmatched && u.Role == "":
			u.Owner, u.Role = "", "--default-backend-service"
		case u.Role == "":
			u.Role = inspect.Role(r.Origin)
		}
		at := slices.IndexFunc(users, func(other user) bool { return other.Owner == u.Owner && other.Use == u.Use })
		if at < 0 {
			at, users = len(users), append(users, u)
		}
		if r.Path != "" && !slices.Contains(users[at].Paths.First, r.Path) {
			users[at].Paths.add(r.Path)
		}
	}
	if len(users) == 0 { // NGINX may not have the host's last change yet
		return []user{{Host: host}}
	}
	return users
}
