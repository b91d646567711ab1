package nginx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
)

// boot is what Lua must know of the nginx.conf that it runs under. See lua/genkan/boot.lua.
type boot struct {
	// Generation tells the workers of one configuration from those of the last.
	Generation int    `json:"generation"`
	Entry      string `json:"entry,omitempty"`
	// Filters names the files in lua/genkan/filters.
	Filters []string `json:"filters"`
	// Profiles holds the named locations, and Servers those of each host with a server block of its own.
	Profiles map[string]bool            `json:"profiles"`
	Servers  map[string]map[string]bool `json:"servers"`
	// Upgrades holds, by profile, the profile that takes its WebSockets.
	Upgrades map[string]string `json:"upgrades"`
	// Lean holds, by profile, the name of its lean location.
	Lean map[string]string `json:"lean"`
	// Claimed holds the names that the default server takes from a wildcard's own.
	Claimed map[string]bool `json:"claimed"`
	// Pools holds the ports of Gateways that can have HTTP or HTTPS, or is nil.
	Pools *model.Pools `json:"pools,omitempty"`
	// Locations holds the routes' own locations, and whether the template has written each.
	Locations          map[string]bool `json:"locations"`
	HasServerSnippets  bool            `json:"hasServerSnippets"`
	RoutesFirst        bool            `json:"routesFirst"`
	ClientsChooseSuite bool            `json:"clientsChooseSuite"`
	Replays            bool            `json:"replays,omitempty"`
	// RawMirror says that some snippet has the directive mirror.
	RawMirror bool `json:"rawMirror"`
	// ErrorPages holds the statuses of the ConfigMap's custom-http-errors.
	ErrorPages map[int]bool `json:"errorPages"`
	// CatchesInLua says that there are the locations for a route's own list, and Interceptors those for the usual lists.
	CatchesInLua bool          `json:"catchesInLua"`
	Interceptors []interceptor `json:"interceptors,omitempty"`
	// Reads holds the variables that cost something to provide and that nginx.conf does read.
	Reads map[string]bool `json:"reads"`
	// Presets holds the maps that Lua fills in, and FailedProbes the reaches into NGINX that it must do without.
	Presets       []preset        `json:"presets"`
	FailedProbes  map[string]bool `json:"failedProbes"`
	BodyTiers     []int64         `json:"bodyTiers"`
	IdentityPools int             `json:"identityPools"`
	// PoolIdleSeconds is how long such a pool keeps an idle connection, or 0 if the template has changed that.
	PoolIdleSeconds float64 `json:"poolIdleSeconds,omitempty"`
	Connections     int     `json:"connections"`
	// HTTP3 is nil without --enable-http3.
	HTTP3 *model.HTTP3 `json:"http3,omitempty"`
	// OwnAltSvc says that some location sets $genkan_own_alt_svc.
	OwnAltSvc bool `json:"ownAltSvc,omitempty"`
	// OddHeaders says that NGINX may pass on headers with underscores or other odd characters.
	OddHeaders  bool            `json:"oddHeaders"`
	HTTPSPort   int             `json:"httpsPort"`
	Counting    *model.Counting `json:"counting,omitempty"`
	Proxied     bool            `json:"proxied"`
	DefaultType string          `json:"defaultType"`
	Agent       string          `json:"agent"`
	Relay       string          `json:"relay"`
}

// filterFiles lists the filters for Lua, which cannot read a folder.
func filterFiles() (names []string) {
	entries, _ := scripts.ReadDir("lua/genkan/filters") // it is embedded
	for _, entry := range entries {
		if name, isLua := strings.CutSuffix(entry.Name(), ".lua"); isLua && name != "init" {
			names = append(names, name)
		}
	}
	return names
}

func idsOf(profiles []*model.Profile) map[string]bool {
	ids := map[string]bool{}
	for _, profile := range profiles {
		ids[profile.ID] = true
	}
	return ids
}

func upgradesOf(servers []Server) map[string]string {
	upgrades := map[string]string{}
	for _, server := range servers {
		for _, location := range server.Locations {
			if location.forUpgrades != "" {
				upgrades[location.ID] = location.forUpgrades
			}
		}
	}
	return upgrades
}

// costlyVariables, like routeVariables, are set by Lua only if nginx.conf reads them.
var costlyVariables = strings.Fields(`request_id server_name escaped_request_uri auth_cookie subdomain balancer_ewma_score
	genkan_challenge_2 genkan_in_phases genkan_route_kind`)

var (
	confirmCall = regexp.MustCompile(`genkan\.confirm_location\("(\w+)"\)`)
	variableUse = regexp.MustCompile(`(?:\$\{?|\bvar\.|\bvar\[.)(\w+)`)
	oddHeaders  = regexp.MustCompile(`underscores_in_headers\s+["']?(?i:on)|ignore_invalid_headers\s+["']?(?i:off)`)
	// ownUse matches the lines of the built-in template that mention such variables without Lua having to set them first.
	ownUse = regexp.MustCompile(`^\s*(?:map "" \$(?:genkan_\w+|balancer_ewma_score) |set \$\w+ "";|add_header WWW-Authenticate \$\{|proxy_set_header X-(?:Namespace \$namespace|Ingress-Name \$ingress_name|Service-Name \$service_name|Service-Port \$service_port);)`)
)

func newBoot(plan *Plan, data *Data, text string) boot {
	b := boot{
		Profiles: idsOf(plan.Profiles), Servers: map[string]map[string]bool{}, Reads: map[string]bool{}, Presets: data.presets,
		BodyTiers: model.BodyTiers, IdentityPools: identityPools, HTTPSPort: data.HTTPSPort, Proxied: data.Proxied(),
		DefaultType: plan.Config.DefaultType, Agent: data.Paths.Agent, Relay: data.Paths.Relay, Replays: plan.Replays, HTTP3: data.http3,
	}
	b.Upgrades, b.CatchesInLua, b.Interceptors = upgradesOf(data.Servers), data.CatchesInLua(), data.interceptors
	b.Filters, b.RawMirror, b.RoutesFirst = filterFiles(), data.snippets.names["mirror"], data.RoutesFirst()
	b.Lean, b.ClientsChooseSuite = map[string]string{}, data.ClientsChooseSuite()
	for _, location := range data.Servers[0].Lean {
		b.Lean[location.ID] = location.LeanName()
	}
	b.OwnAltSvc = data.HTTP3() && strings.Contains(text, "$genkan_own_alt_svc")
	b.Connections, b.OddHeaders = data.Connections, oddHeaders.MatchString(text)
	if idle := plan.Config.UpstreamKeepaliveTimeout; strings.Contains(text, fmt.Sprintf("keepalive_timeout %s; }", idle)) || plan.Config.UpstreamKeepaliveConnections == 0 {
		b.PoolIdleSeconds = idle.Seconds()
	}
	if data.entry != nil {
		b.Entry = data.entry.ID
	}
	b.Locations, b.ErrorPages, b.HasServerSnippets = map[string]bool{}, map[int]bool{}, data.HasServerSnippets()
	for _, location := range plan.Locations {
		b.Locations[location.ID] = false
	}
	for _, m := range confirmCall.FindAllStringSubmatch(text, -1) {
		b.Locations[m[1]] = true
	}
	for _, code := range plan.Config.CustomHTTPErrors {
		b.ErrorPages[code] = true
	}
	b.Claimed = map[string]bool{}
	for _, name := range plan.claimedNames() {
		b.Claimed[name] = true
	}
	if g := data.GatewayPorts; g != nil {
		_, last := plan.Pools.Range(model.TLSPool)
		b.Pools, b.Connections = &model.Pools{First: plan.Pools.First, Last: last}, b.Connections-g.listened
	}
	for _, own := range plan.Servers {
		b.Servers[own.Host] = idsOf(own.Profiles)
	}
	for line := range strings.Lines(text) {
		if ownUse.MatchString(line) {
			continue
		}
		for _, m := range variableUse.FindAllStringSubmatch(line, -1) {
			switch name := strings.ToLower(m[1]); {
			case slices.Contains(routeVariables, name):
				b.Reads["route"] = true
			case strings.HasPrefix(name, "authheader"):
				b.Reads["authheader"], b.Reads[name] = true, true
			case slices.Contains(costlyVariables, name):
				b.Reads[name] = true
			}
		}
	}
	return b
}
