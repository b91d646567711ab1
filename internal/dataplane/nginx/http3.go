package nginx

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// All that HTTP/3 adds to nginx.conf goes into fields that the first release's template prints too.
// lua/genkan/http3 has the rest.

// http3 returns what can come of --enable-http3 under a plan, or nil without that flag.
func (n *NGINX) http3(plan *Plan) *model.HTTP3 {
	if !n.options.HTTP3 {
		return nil
	}
	_, obstacle := plan.Config.HTTP3Obstacle()
	switch version := n.Install.Version; {
	case !n.Install.hasQUIC:
		obstacle = fmt.Sprintf("NGINX %d.%d.%d at %s lacks ngx_http_v3_module; use Genkan's image or Debian 13's NGINX, or drop --enable-http3",
			version[0], version[1], version[2], n.Install.Binary)
	case n.failedProbes[quicProbe.name]:
		obstacle = fmt.Sprintf("%s fails the probe %q, so a reload would leave requests hanging; use Genkan's image, or drop --enable-http3", n.Install.Binary, quicProbe.name)
	}
	return &model.HTTP3{Obstacle: obstacle}
}

func templateLacksQUIC(template *Template) *model.HTTP3 {
	return &model.HTTP3{Obstacle: fmt.Sprintf("the template %s must print each server's .Listen, and .Config.HTTPSnippet, as `genkan template` does", template.Name)}
}

// HTTP3 returns what has come of --enable-http3 in this configuration, or nil without that flag.
func (c *Conf) HTTP3() *model.HTTP3 { return c.boot.HTTP3 }

// HTTP3 reports whether the servers listen for QUIC.
func (d *Data) HTTP3() bool { return d.http3 != nil && d.http3.Obstacle == "" }

// addQUIC gives every configuration the same key. With it, a worker can tell a client that
// its connection is gone, although a worker from before a reload or a crash had accepted it.
func (n *NGINX) addQUIC(d *Data) {
	d.templateAddsAltSvc = addsAltSvc.MatchString(d.templateText)
	if !nginxconf.Has(d.snippets.http, "quic_host_key") && !hostKey.MatchString(d.templateText) {
		d.Config.HTTPSnippet = "quic_host_key " + d.file(n.quicKey) + ";\n" + d.Config.HTTPSnippet
	}
}

// listenForQUIC disregards reuse-port: only a socket for each worker keeps a connection's packets with one of them.
func (n *NGINX) listenForQUIC(d *Data, isDefault bool) []string {
	if !d.HTTP3() {
		return nil
	}
	return n.listen(d.Config, d.HTTPSPort, " quic"+when(isDefault, " default_server reuseport"))
}

var (
	hostKey    = regexp.MustCompile(`(?m)^[^#\n]*\bquic_host_key\s`)
	addsAltSvc = regexp.MustCompile(`(?im)^[^#\n]*\badd_header\s+["']?alt-svc\b`)
)

// opensQUIC reports whether a rendered text has all that HTTP/3 needs. A server without its `listen` would lose its
// hosts to the default server, which lacks its snippet.
func (d *Data) opensQUIC(text string) bool {
	wanted := map[string]int{}
	for _, server := range d.Servers {
		for _, arguments := range server.Listen {
			if address, _, isQUIC := strings.Cut(arguments, " quic"); isQUIC {
				wanted[address+" quic"]++
			}
		}
	}
	for arguments, count := range wanted {
		if strings.Count(text, arguments) < count {
			return false
		}
	}
	return hostKey.MatchString(text)
}

// yieldAltSvc tells Lua of a raw add_header for Alt-Svc, which runs too late for Lua to see its result.
func (l Location) yieldAltSvc() string {
	isAltSvc := func(d nginxconf.Directive) bool {
		return d.Name == "add_header" && len(d.Args) > 0 && strings.EqualFold(d.Args[0], "Alt-Svc")
	}
	inherited := l.outer
	if nginxconf.Has(l.own, "add_header") { // a level with one of its own inherits none
		inherited = nil
	}
	return when(l.Root.HTTP3() && (slices.ContainsFunc(slices.Concat(l.own, inherited), isAltSvc) || l.Root.templateAddsAltSvc),
		"set $genkan_own_alt_svc 1;\n")
}
