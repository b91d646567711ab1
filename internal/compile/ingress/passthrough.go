package ingress

import (
	"slices"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
)

var sslPassthrough = annotation.Bool("ssl-passthrough", annotation.Low,
	"Pass the host's TLS connections, still encrypted, to the backend of the path /. Needs --enable-ssl-passthrough.").NotOnRoutes("use a TLSRoute")

func readPassthrough(in *reader) {
	switch {
	case !sslPassthrough.Get(in.Reader):
	case !in.view.Options().EnableSSLPassthrough:
		in.Warn(sslPassthrough.Name, diagnostic.NoEffect, "has no effect without the controller's flag --enable-ssl-passthrough. TLS ends at NGINX.")
	default:
		in.hostWide().passthrough = true
		if in.out.Policy.Access != nil || in.out.ClientAuth != nil {
			in.Warn(sslPassthrough.Name, diagnostic.NoEffect, "leaves TLS connections unread, so the Ingress's allowlist and authentication guard plain HTTP only.")
		}
	}
}

func (b *hostBuilder) addPassthrough(entries []*entry) {
	at := slices.IndexFunc(b.members, func(ing *ingress) bool { return ing.hostWide.passthrough && !ing.Closed() })
	if at < 0 {
		return
	}
	root := slices.IndexFunc(entries, func(e *entry) bool { return e.text == "/" && !e.unmatched && b.variantOf(e).closed == 0 })
	if root < 0 || !isHostName(b.host.Name) || b.host.Name[0] == '*' {
		b.report(b.members[at], sslPassthrough.Name, diagnostic.Warning, diagnostic.NoEffect, "needs a rule with the path / and a host that is no wildcard. On %s, TLS ends at NGINX.", b.label())
		return
	}
	b.host.Passthrough = b.use(entries[root].backend)
	if b.Options().EnableHTTP3 {
		b.report(b.members[at], sslPassthrough.Name, diagnostic.Note, diagnostic.NoEffect, "passes only TCP through, so %s has no HTTP/3. Its clients stay on TCP.", b.label())
	}
}
