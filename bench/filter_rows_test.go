//go:build bench

package bench

import (
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/test/e2e/harness"
)

var commonFilters = []filter{
	externalAuth(), cachedAuth(), bearerToken(), session(), stickyCookie(), canary(), rateLimit(), connectionLimit(), snippet(), customHeaders(), addHeaders(),
}

var authURL = "http://" + net.JoinHostPort(backendIP, strconv.Itoa(authPort)) + "/check"

// authRequest sends the auth service the headers that Genkan does. Like Genkan by default, it keeps no connection to it.
func authRequest(more string) directives {
	return directives{
		server: `location = /_auth {
    internal;
    proxy_pass_request_body off;
    proxy_set_header Content-Length "";
    proxy_set_header X-Request-ID $request_id;
    proxy_set_header X-Original-URL $scheme://$http_host$request_uri;
    proxy_set_header X-Original-Method $request_method;
    proxy_set_header X-Sent-From nginx-ingress-controller;
    proxy_set_header X-Real-IP $remote_addr;
    proxy_set_header X-Forwarded-For $remote_addr;
    proxy_set_header X-Auth-Request-Redirect $request_uri;
    proxy_pass ` + authURL + ";" + more + "}",
		location: "auth_request /_auth; auth_request_set $user $upstream_http_x_user; proxy_set_header X-User $user;" + toApp,
	}
}

func externalAuth() filter {
	return filter{
		name: "auth", label: "external auth", least: 0.60, // docs/performance.md says where its time goes
		annotations: harness.Map{"auth-url": authURL, "auth-response-headers": "X-User"},
		plain:       authRequest(""),
		tallied:     userHeader,
		judge: func(clients []tally) error {
			if users, answers := sum(clients); len(users) != answers {
				return fmt.Errorf("the auth service was asked about %d of %d requests", len(users), answers)
			}
			return nil
		},
		probe: func(p *proxy) error {
			return (&caller{port: p.port}).wantStatus(newRequest(filterHost, usualPath), http.StatusUnauthorized, 1)
		},
	}
}

func cachedAuth() filter {
	f := externalAuth()
	f.name, f.label, f.least = "auth-cache", "external auth with its cache", leastFilterRatio
	f.annotations["auth-cache-key"] = "$http_authorization"
	f.plain = authRequest("proxy_buffering on; proxy_cache auth; proxy_cache_key $host$http_authorization; proxy_cache_valid 200 202 401 5m;")
	f.plain.http = "proxy_cache_path cache keys_zone=auth:10m use_temp_path=off;"
	f.judge = oneValueEach(loadConnections)
	return f
}

// oneValueEach requires that no client has seen the value change, and that so many differ among the clients.
func oneValueEach(distinct int) func([]tally) error {
	return func(clients []tally) error {
		if i := slices.IndexFunc(clients, func(client tally) bool { return len(client) != 1 }); i >= 0 {
			return fmt.Errorf("one client has seen %d values", len(clients[i]))
		}
		if all, _ := sum(clients); len(all) != distinct {
			return fmt.Errorf("the clients have seen %v, and not %d values", all, distinct)
		}
		return nil
	}
}

func stickyCookie() filter {
	return filter{
		name: "sticky", label: "a sticky cookie",
		annotations: harness.Map{"affinity": "cookie", "session-cookie-name": "route"},
		resources:   []harness.Resource{service("app", backendIP, otherBackendIP)},
		plain: directives{
			http: `map $cookie_route $session { "" $request_id; default $cookie_route; }
map $cookie_route $new_cookie { "" "route=$request_id; Path=/; HttpOnly"; }
` + upstream("sticky", "hash $session consistent;", backendIP, otherBackendIP),
			location: "add_header Set-Cookie $new_cookie; proxy_pass http://sticky;",
		},
		tallied: podHeader, judge: oneValueEach(2),
	}
}

func canary() filter {
	const percent = 20
	return filter{
		name: "canary", label: "a canary by weight",
		resources: []harness.Resource{service("next", otherBackendIP), harness.Ingress{
			Name: "canary", Hosts: []string{filterHost}, Paths: []string{"Prefix / next"},
			Annotations: harness.Map{"canary": "true", "canary-weight": strconv.Itoa(percent)},
		}},
		plain: directives{
			http:     fmt.Sprintf("split_clients $request_id $pool { %d%% next; * app; }\n", percent) + upstream("next", "", otherBackendIP),
			location: "proxy_pass http://$pool;",
		},
		tallied: podHeader,
		judge: func(clients []tally) error {
			const share, mostDeviations = percent / 100.0, 6
			pods, answers := sum(clients)
			expected := share * float64(answers)
			if math.Abs(float64(pods[otherBackendIP])-expected) > mostDeviations*math.Sqrt(expected*(1-share)) {
				return fmt.Errorf("the canary got %d of %d requests", pods[otherBackendIP], answers)
			}
			return nil
		},
	}
}

// rateLimit counts every client, and refuses none. No probe could exceed such a rate, so /strict has a low one.
func rateLimit() filter {
	const perSecond = 10000
	return filter{
		name: "limit-rps", label: "limit-rps",
		annotations: harness.Map{"limit-rps": strconv.Itoa(perSecond)},
		resources: []harness.Resource{harness.Ingress{
			Name: "strict", Hosts: []string{filterHost}, Paths: []string{"Prefix /strict app"}, Annotations: harness.Map{"limit-rps": "1"},
		}},
		plain: directives{
			http: fmt.Sprintf(`limit_req_zone $binary_remote_addr zone=rate:5m rate=%dr/s;
limit_req_zone $binary_remote_addr zone=strict:5m rate=1r/s;
limit_req_log_level info;`, perSecond),
			server:   "location /strict { limit_req zone=strict burst=5 nodelay; " + toApp + " }",
			location: fmt.Sprintf("limit_req zone=rate burst=%d nodelay; %s", 5*perSecond, toApp),
		},
		probe: func(p *proxy) error {
			return (&caller{port: p.port}).wantStatus(newRequest(filterHost, "/strict"), http.StatusServiceUnavailable, limitTries)
		},
	}
}

const limitTries = 100

func connectionLimit() filter {
	const atOnce = 10
	return filter{
		name: "limit-connections", label: "limit-connections",
		annotations: harness.Map{"limit-connections": strconv.Itoa(atOnce)},
		plain: directives{
			http:     "limit_conn_zone $binary_remote_addr zone=open:5m; limit_conn_log_level info;",
			location: fmt.Sprintf("limit_conn open %d; %s", atOnce, toApp),
		},
		probe: func(p *proxy) error {
			for range atOnce {
				held := caller{port: p.port}
				if err := held.connect(); err != nil {
					return err
				}
				defer held.hangUp()
				_, _ = held.conn.Write(newRequest(filterHost, usualPath, "Content-Length: 1")) // the body never comes
			}
			return (&caller{port: p.port}).wantStatus(newRequest(filterHost, usualPath), http.StatusServiceUnavailable, limitTries)
		},
	}
}

func snippet() filter {
	const rest = `proxy_set_header X-User "guest of $host";
if ($http_user_agent ~* "badbot|scraper") { return 403; }
`
	return filter{
		name: "snippet", label: "a compiled snippet",
		settings: harness.Map{"allow-safe-snippets": "true"}, // which refuses one that does not compile
		annotations: harness.Map{"configuration-snippet": `more_set_headers "X-Frame-Options: DENY";
more_set_headers "X-Content-Type-Options: nosniff";
` + rest},
		plain: directives{location: "add_header X-Frame-Options DENY always; add_header X-Content-Type-Options nosniff always;" + rest + toApp},
		want:  harness.Map{"X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff", userHeader: "guest of " + filterHost},
		probe: func(p *proxy) error {
			bot := strings.Replace(string(newRequest(filterHost, usualPath)), "User-Agent: bench", "User-Agent: BadBot", 1)
			return (&caller{port: p.port}).wantStatus(request(bot), http.StatusForbidden, 1)
		},
	}
}

// withHeaders lacks only what tells Genkan of the ConfigMap "headers".
func withHeaders(name string) filter {
	headers := harness.Map{"X-Frame-Options": "DENY", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}
	f := filter{name: name, label: name, plain: bareRoute, want: headers}
	for name, value := range headers {
		f.plain.location += fmt.Sprintf("add_header %s %s always;", name, value)
	}
	f.resources = []harness.Resource{harness.ConfigMap{Name: "headers", Data: headers}}
	return f
}

func customHeaders() filter {
	f := withHeaders("custom-headers")
	f.annotations = harness.Map{"custom-headers": "{ns}/headers"}
	f.settings = harness.Map{"global-allowed-response-headers": strings.Join(slices.Sorted(maps.Keys(f.want)), ",")}
	return f
}

func addHeaders() filter {
	f := withHeaders("add-headers")
	f.settings = harness.Map{"add-headers": "{ns}/headers"}
	return f
}
