package nginx

import (
	"fmt"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/nginxconf"
)

// relay returns the location of a relay's profile. What guards the call goes in with the snippet,
// which every template prints: one that was copied from an earlier release must not drop it.
func (d *Data) relay(profile *model.Profile) Location {
	lines := []string{"proxy_pass_header X-Accel-Expires", "proxy_connect_timeout 5s"}
	if tls := profile.TLS; tls != nil {
		lines = append(lines, "proxy_ssl_protocols "+tls.Protocols, "proxy_ssl_ciphers "+tls.Ciphers)
		if tls.CA != "" {
			lines = append(lines, "proxy_ssl_verify on", fmt.Sprint("proxy_ssl_verify_depth ", tls.Depth), "proxy_ssl_trusted_certificate "+d.file(tls.CA))
		}
	}
	own, _ := nginxconf.Parse(profile.Snippet)
	whole := *profile
	for _, line := range lines {
		name, _, _ := strings.Cut(line, " ")
		if name == "proxy_pass_header" || !slices.ContainsFunc(own, func(d nginxconf.Directive) bool { return d.Name == name }) {
			whole.Snippet += line + ";\n"
		}
	}
	return Location{Profile: &whole, Root: d, own: own}
}
