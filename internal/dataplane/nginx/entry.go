package nginx

import "github.com/genkan-ingress/genkan/internal/model"

// The locations for requests whose filters run in the entry location. See lua/genkan/phases/dispatch.lua.

// RoutesFirst reports whether Lua may run before NGINX's own `if`, and so switch the header filter on for only the
// requests that need it. The directives of a template or a snippet must run before Lua, as in ingress-nginx.
func (d *Data) RoutesFirst() bool { return d.routesFirst }

// ClientsChooseSuite reports whether TLS 1.3 follows the client's order of cipher suites. All of them are strong,
// and OpenSSL's own first choice is the slowest. Lua puts the server's order back for TLS 1.2.
func (d *Data) ClientsChooseSuite() bool { return d.routesFirst && d.Config.Data["ssl-ciphers"] == "" }

// addsType stands in for the three add_header of the http block, as only external auth needs the other two.
const addsType = "add_header Content-Type $genkan_added_type always;"

func (s *Server) plainLocation(profile *model.Profile) Location {
	l := Location{Profile: new(*profile), Root: s.Root, BesideSnippet: s.HasSnippet(), outer: s.outer}
	l.enlargeBuffer()
	l.Snippet = l.yieldAltSvc() + s.resets(l, "proxy_redirect") // which the template sets there
	return l
}

func (s *Server) entryLocation(profile *model.Profile) Location {
	l := s.plainLocation(profile)
	const headerFilter = "header_filter_by_lua_block { genkan.header_filter() }"
	if !s.Root.RoutesFirst() {
		// Until a route is known, only HSTS needs it. Of two `if` blocks the last one counts, so this one also overrules the first release's.
		l.Snippet += "if ($https) { " + headerFilter + " }\n"
		return l
	}
	filters := headerFilter + " " + addsType
	// The empty add_header keeps those of the http block from being worked out for every response.
	l.Snippet += `add_header Content-Type "";
if ($genkan_only_hsts) { more_set_headers "Strict-Transport-Security: $genkan_only_hsts"; }
if ($genkan_filters_response) { ` + filters + ` }
if ($genkan_defers) { ` + filters + " log_by_lua_block { genkan.log() } }\n"
	return l
}

// leanLocations returns a location for each profile that differs from the entry's only in the size of its buffer.
// Lua has run the route's filters before it sends a request there.
func (s *Server) leanLocations(entry *model.Profile, profiles []*model.Profile) (locations []Location) {
	for _, profile := range profiles {
		resized := *profile
		resized.Buffer, resized.LargeBuffer = entry.Buffer, entry.LargeBuffer
		if profile.ID != entry.ID && resized.WithID().ID == entry.ID {
			l := s.plainLocation(profile)
			l.Snippet += addsType + "\n"
			locations = append(locations, l)
		}
	}
	return locations
}

// LeanName returns the name of a lean location. NGINX tries names one by one, and the dot sorts these first.
func (l Location) LeanName() string { return "@.lean_" + l.ID }
