package nginx

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
	"github.com/genkan-ingress/genkan/internal/value"
)

// GatewayPorts is what the stream block needs to open its pools of --gateway-ports. The HTTP and HTTPS pools are among the servers' addresses.
type GatewayPorts struct {
	// TLS, TCP, UDP and DNS hold the arguments of `listen`. DNS is the end of the UDP pool, and may be empty.
	TLS, TCP, UDP, DNS []string
	// Hop is where the TLS pool sends HTTPS.
	Hop string
	// UDPSessions bounds the sessions of the whole UDP pool, and UDPSessionsPerPort those of each port.
	UDPSessions, UDPSessionsPerPort int
	// UDPIdle is how long a session lasts after its last datagram.
	UDPIdle value.Duration

	// addresses holds every pool's; sockets is how many NGINX opens for them, and listened how many of those each worker listens on.
	addresses         []string
	sockets, listened int
}

// hopSocket takes HTTPS from one port of the TLS pool. During a handshake Lua cannot read a PROXY
// header, and so only the socket's name can tell the port. See lua/genkan/routing/ports.lua.
func (p Paths) hopSocket(port string) string { return filepath.Join(p.Work, "tls-"+port+".sock") }

// addGatewayPorts opens the pools. Their sockets come on top of the connections and files that the ConfigMap allows.
func (n *NGINX) addGatewayPorts(d *Data, plan *Plan) {
	config, pools := plan.Config, plan.Pools
	g := &GatewayPorts{Hop: "unix:" + d.Paths.hopSocket("$server_port"), UDPIdle: min(config.ProxyStreamTimeout, longestUDPIdle)}
	listenOn := func(first, last int, parameters string) []string {
		if first > last {
			return nil
		}
		lines := n.listenOn(config, fmt.Sprint(first, when(last > first, fmt.Sprint("-", last))), parameters)
		g.addresses = append(g.addresses, lines...)
		return lines
	}
	listen := func(pool model.Pool, parameters string) []string {
		first, last := pools.Range(pool)
		return listenOn(first, last, parameters)
	}
	// With reuseport each worker would have a socket for each port. Only UDP needs that, to keep a session with one worker.
	tcp := when(config.UseProxyProtocol, " proxy_protocol") + fmt.Sprint(" backlog=", n.machine.backlog)
	g.TLS, g.TCP = listen(model.TLSPool, tcp), listen(model.TCPPool, tcp)
	first, last := pools.RangeFor(model.UDPPool, 0)
	_, lastForDNS := pools.RangeFor(model.UDPPool, model.DNSPort)
	g.UDP, g.DNS = listenOn(first, last, " udp reuseport"), listenOn(last+1, lastForDNS, " udp reuseport")
	d.Servers[0].Listen = slices.Concat(d.Servers[0].Listen, listen(model.HTTPPool, tcp), listen(model.HTTPSPool, d.secure()+tcp))
	d.Servers = append(d.Servers, d.serverBehindHop(pools))

	// A session takes two connections, so UDP can have half of them, and one port half of that.
	g.UDPSessions = min(max(d.Workers*d.Connections/4, 2), maxLimitConn)
	g.UDPSessionsPerPort = g.UDPSessions / 2
	g.listened = pools.Size() * (len(model.AllPools)*len(g.TCP) + 1)
	g.sockets = g.listened + pools.Size()*len(g.UDP)*(d.Workers-1)
	d.OpenFiles = min(d.OpenFiles+g.sockets, n.machine.openFiles)
	d.Connections = min(d.Connections+g.listened, d.OpenFiles)
	d.GatewayPorts = g
}

// serverBehindHop copies the default server. Only a server of its own can take the client's address from the hop, whatever the other ports trust.
func (d *Data) serverBehindHop(pools model.Pools) Server {
	s := d.Servers[0]
	s.Listen, s.BehindHop, s.OtherNames = nil, true, nil
	for port, last := pools.Range(model.TLSPool); port <= last; port++ {
		s.Listen = append(s.Listen, nginxconf.Quote("unix:"+d.Paths.hopSocket(fmt.Sprint(port)))+d.secure()+" proxy_protocol")
	}
	return s
}

const (
	// maxLimitConn is the most that NGINX's limit_conn takes.
	maxLimitConn = 65535
	// longestUDPIdle is as long as Linux tracks a short exchange, so protocols that cross a NAT send more often.
	longestUDPIdle = value.Duration(30 * time.Second)
)

// checkGatewayPorts returns why a rendered configuration could not serve the pools, or nil.
func (n *NGINX) checkGatewayPorts(d *Data, plan *Plan, text string) *Refusal {
	g := d.GatewayPorts
	switch {
	case g == nil:
		return nil
	case g.sockets > n.machine.openFiles/2:
		return &Refusal{Reason: fmt.Sprintf("their %d sockets would take more than half of the %d files that NGINX may open; "+
			"narrow --gateway-ports, lower worker-processes, or raise the container's limit of open files", g.sockets, n.machine.openFiles)}
	case !behindHop.MatchString(text) || slices.ContainsFunc(g.addresses, func(address string) bool { return !strings.Contains(text, address) }):
		return &Refusal{Reason: fmt.Sprintf("the template %s does not open them; copy what `genkan template` does with .GatewayPorts and .BehindHop", plan.Template.Name)}
	}
	return nil
}

// behindHop is how the template has the server behind the TLS pool learn the client's address.
var behindHop = regexp.MustCompile(`real_ip_header\s+proxy_protocol;\s+set_real_ip_from\s+unix:;`)
