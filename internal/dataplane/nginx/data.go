package nginx

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/settings"
	"github.com/genkan-ingress/genkan/internal/value"
)

// Plan is everything that shapes nginx.conf and can change while Genkan runs.
type Plan struct {
	Template *Template
	Config   *settings.Config
	DHParam  string
	// GeoIP2 holds the databases that the key use-geoip2 switches on.
	GeoIP2   []GeoIP2Database
	DictSize value.Size
	// Replays has Lua route the lines of an access log in place of real requests.
	Replays bool
	// Entry is the profile that the entry location serves by itself.
	Entry *model.Profile
	// AddsHeaders has Lua see every response, so that add-headers reaches those to requests that NGINX cannot parse.
	AddsHeaders bool
	Profiles    []*model.Profile
	Servers     []OwnServer
	// Locations holds the routes' own, each host's in the order in which they match.
	Locations      []*model.Location
	Streams        []model.Stream
	StreamSnippets []model.Raw
	Pools          model.Pools
	// Claims holds, in order, the stored names of the routes' hosts that are under a wildcard with its own server.
	Claims []string
}

// claimedNames returns the hostnames of the Claims.
func (p *Plan) claimedNames() (names []string) {
	for _, host := range p.Claims {
		_, name := model.SplitHostName(host)
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// OwnServer is a host's own server block, with the profiles that the host uses.
type OwnServer struct {
	*model.Server
	Profiles []*model.Profile
}

// Data is what a template gets. docs/template.md lists its fields and methods, which later releases keep.
type Data struct {
	Config  *settings.Config
	Paths   Paths
	Servers []Server
	// Relays are the locations that calls to auth services pass through.
	Relays         []Location
	Streams        []Stream
	StreamSnippets []model.Raw
	// Passthrough holds the addresses of the TLS listener, when it comes before HTTP's.
	Passthrough []string
	// GatewayPorts is nil while no GatewayClass gives Gateways addresses of their own.
	GatewayPorts *GatewayPorts

	User                            string
	Workers, OpenFiles, Connections int
	HTTPPort, HTTPSPort             int
	DictSize                        value.Size
	DHParam                         string
	Nameservers                     []string
	StreamResolver                  string
	GeoIP2                          []GeoIP2Database
	// CountsRequests says that every request needs the log phase.
	CountsRequests bool
	// HTTP2Directive says that this NGINX switches HTTP/2 on by a directive rather than in `listen`.
	HTTP2Directive bool

	// entry is the profile that the entry location serves, or nil.
	entry                  *model.Profile
	snippets               snippets
	templateHasAccessPhase bool
	templateIsBuiltin      bool
	templateText           string
	presets                []preset
	interceptors           []interceptor
	addsHeaders            bool
	routesFirst            bool
	stdoutBuffer           value.Size
	params                 int
	wafs                   []*model.WAF
	// http3 is nil without --enable-http3.
	http3              *model.HTTP3
	templateAddsAltSvc bool
	// files holds what the text names by digest, in filesDir.
	files    map[string]string
	filesDir string
}

// Stream is a TCP or UDP service with its addresses.
type Stream struct {
	model.Stream
	Listen []string
}

// Pool is an upstream block; Idle is the number of connections that it keeps.
type Pool struct {
	Name string
	Idle int
}

// GeoIP2Database is a MaxMind database with the variables that it defines.
type GeoIP2Database struct {
	File      string
	Variables []string
}

// identityPools is the number of TLS identities whose connections a worker can keep.
const identityPools = 64

func (n *NGINX) data(plan *Plan, http3 *model.HTTP3) *Data {
	config, machine := withoutNestedLocations(plan.Config), n.machine
	d := &Data{
		Config: config, Paths: n.folder.Paths, StreamSnippets: plan.StreamSnippets, User: n.folder.user,
		HTTPPort: n.options.HTTPPort, HTTPSPort: n.options.HTTPSPort, DictSize: plan.DictSize, DHParam: plan.DHParam,
		Nameservers: machine.nameservers, StreamResolver: n.options.StreamResolver, CountsRequests: n.options.Counting != nil,
		HTTP2Directive: config.UseHTTP2 && n.Install.atLeast([3]int{1, 25, 1}), stdoutBuffer: machine.stdoutBuffer,
		files: map[string]string{}, filesDir: n.folder.filesDir(), addsHeaders: plan.AddsHeaders, http3: http3,
		Workers: machine.cpus, OpenFiles: min(cmp.Or(config.MaxWorkerOpenFiles, machine.openFiles), machine.openFiles),
	}
	d.snippets, d.templateHasAccessPhase = readSnippets(plan, config), plan.Template.hasAccessPhase
	d.templateIsBuiltin, d.templateText, d.presets = plan.Template.Name == "", plan.Template.text, []preset{}
	config.ServerSnippet = withHeadersRestored(config.ServerSnippet)
	d.routesFirst = d.templateIsBuiltin && !d.HasSnippets() && config.ServerSnippet == "" && len(plan.Servers) == 0
	// Directives that every route runs must not run before the route is known.
	if config.LocationSnippet == "" && !d.snippets.outerReadsProxyHost {
		d.entry = plan.Entry
	}
	if workers, err := strconv.Atoi(config.WorkerProcesses); err == nil {
		d.Workers = workers
	}
	d.Connections = min(cmp.Or(config.MaxWorkerConnections, d.OpenFiles*3/4), d.OpenFiles)
	if config.UseGeoIP2 {
		d.GeoIP2 = plan.GeoIP2
	}
	if common := d.CommonWAF(); common != nil {
		d.wafs = append(d.wafs, common)
	}
	for _, profile := range plan.Profiles {
		if profile.WAF != nil {
			d.wafs = append(d.wafs, profile.WAF)
		}
		if d.params = max(d.params, len(profile.Params)); profile.Protocol == model.Relay {
			d.Relays = append(d.Relays, d.relay(profile))
		}
	}
	if d.HTTP3() {
		n.addQUIC(d)
	}
	d.Servers = []Server{n.server(d, plan, OwnServer{&model.Server{Host: "_"}, plan.Profiles}, nil)}
	d.Servers[0].OtherNames = plan.claimedNames()
	routes := map[string][]*model.Location{}
	for _, location := range plan.Locations {
		routes[location.Host] = append(routes[location.Host], location)
	}
	for _, own := range plan.Servers {
		d.Servers = append(d.Servers, n.server(d, plan, own, routes[own.Host]))
	}
	for _, stream := range plan.Streams {
		parameters := when(stream.UDP, " udp reuseport") + when(stream.AcceptProxy, " proxy_protocol")
		d.Streams = append(d.Streams, Stream{stream, n.listen(config, stream.Port, parameters)})
	}
	if n.options.Passthrough {
		d.Passthrough = n.listen(config, d.HTTPSPort, when(config.UseProxyProtocol, " proxy_protocol")+n.socketOptions(config))
	}
	if plan.Pools != (model.Pools{}) {
		n.addGatewayPorts(d, plan)
	}
	return d
}

// file returns the path, for nginx.conf, of a private file with this content.
func (d *Data) file(content string) string {
	path := d.filesDir + "/" + model.Digest(content)
	d.files[path] = content
	return nginxconf.Quote(path)
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (n *NGINX) socketOptions(config *settings.Config) string {
	return when(config.ReusePort, " reuseport") + fmt.Sprint(" backlog=", n.machine.backlog)
}

func (n *NGINX) listen(config *settings.Config, port int, parameters string) []string {
	return n.listenOn(config, strconv.Itoa(port), parameters)
}

func (n *NGINX) listenOn(config *settings.Config, ports, parameters string) (lines []string) {
	addresses := config.BindAddress
	if addresses == nil {
		addresses = []string{"0.0.0.0", "::"}
	}
	for _, address := range addresses {
		if !strings.Contains(address, ":") || n.machine.ipv6 && !config.DisableIPv6 {
			lines = append(lines, net.JoinHostPort(address, ports)+parameters)
		}
	}
	return lines
}

// HasServerSnippets reports whether any server holds raw directives.
func (d *Data) HasServerSnippets() bool { return slices.ContainsFunc(d.Servers, Server.HasSnippet) }

// AddsHeadersInServer reports whether the server block must have the header filter that snippets otherwise give the http block.
func (d *Data) AddsHeadersInServer() bool { return d.addsHeaders && !d.HasServerSnippets() }

// HasStreams reports whether there is a stream block.
func (d *Data) HasStreams() bool {
	return len(d.Streams)+len(d.StreamSnippets)+len(d.Passthrough) > 0 || d.Config.StreamSnippet != "" || d.GatewayPorts != nil
}

// ClientAddress says how clients' addresses are found.
func (d *Data) ClientAddress() settings.ClientAddress {
	return d.Config.ClientAddress(d.Passthrough != nil)
}

// Proxied reports whether clients' addresses come in PROXY headers.
func (d *Data) Proxied() bool { return d.ClientAddress().Proxied }

// Balancers lists the ranges of proxy-real-ip-cidr.
func (d *Data) Balancers() []string { return d.Config.Balancers() }

// TrustedPeers lists the peers that may say who the client is.
func (d *Data) TrustedPeers() []string { return d.ClientAddress().TrustedPeers }

// BodyTiers lists the limits under which bodies of unknown length are read; the last, 0, is none.
func (d *Data) BodyTiers() []int64 { return append(slices.Clone(model.BodyTiers), 0) }

// routeVariables are set by Lua only if nginx.conf reads one of them.
var routeVariables = []string{"namespace", "ingress_name", "service_name", "service_port", "location_path"}

// BlankVariables lists the variables that are empty until Lua sets them.
func (d *Data) BlankVariables() []string {
	names := slices.Concat(routeVariables, d.snippets.authHeaders, strings.Fields(`proxy_alternative_upstream_name escaped_request_uri auth_cookie subdomain
		opentelemetry_trace_id opentelemetry_span_id opentelemetry_context_traceparent opentelemetry_context_tracestate
		genkan_state genkan_scratch genkan_nothing genkan_unbroken genkan_repeated_headers genkan_added_type
		genkan_ssl_name genkan_ssl_certificate genkan_ssl_key genkan_error_length genkan_error_code genkan_script_name
		genkan_mirror_url genkan_mirror_name genkan_mirror_host genkan_mirror_length genkan_mirror_headers
		genkan_filters_response genkan_defers genkan_only_hsts genkan_skip_snippet genkan_challenge_2 genkan_challenge_3 genkan_route_kind`))
	for i := range d.params {
		names = append(names, fmt.Sprint("genkan_param_", i))
	}
	return names
}

// Pools lists the upstream blocks.
func (d *Data) Pools() []Pool {
	idle := d.Config.UpstreamKeepaliveConnections
	pools := []Pool{{"upstream_balancer", idle}, {"genkan_https", idle}, {"genkan_grpc", idle}, {"genkan_grpcs", idle}, {"genkan_unpooled", 0}}
	for i := range identityPools {
		pools = append(pools, Pool{fmt.Sprint("genkan_identity_", i+1), min(idle, 64)})
	}
	return pools
}

// TicketKey returns the bytes of ssl-session-ticket-key.
func (d *Data) TicketKey() string {
	key, _ := base64.StdEncoding.DecodeString(d.Config.SSLSessionTicketKey)
	return string(key)
}
