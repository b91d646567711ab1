package compile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/compile/policy/annotation"
	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

var sslPassthrough = annotation.Bool("ssl-passthrough", annotation.Low,
	"Hand the host's TLS connections unopened to the backend of its path /. Needs --enable-ssl-passthrough.")

func readPassthrough(in *reader) {
	switch {
	case !sslPassthrough.Get(in.Reader):
	case !in.view.options.EnableSSLPassthrough:
		in.Warn(sslPassthrough.Name, diagnostic.NoEffect, "has no effect without the controller's flag --enable-ssl-passthrough. TLS ends at NGINX.")
	default:
		in.hostWide().passthrough = true
		if in.policy.Access != nil || in.out.hostWide.clientAuth != nil {
			in.Warn(sslPassthrough.Name, diagnostic.NoEffect, "leaves TLS connections unread, so the Ingress's allowlist and authentication guard plain HTTP only.")
		}
	}
}

func (b *hostBuilder) addPassthrough(entries []*entry) {
	at := slices.IndexFunc(b.members, func(ing *ingress) bool { return ing.hostWide.passthrough && !ing.closed() })
	if at < 0 {
		return
	}
	root := slices.IndexFunc(entries, func(e *entry) bool { return e.text == "/" && !e.unmatched && b.variantOf(e).closed == 0 })
	if root < 0 || !isHostName(b.host.Name) || b.host.Name[0] == '*' {
		b.report(b.members[at], sslPassthrough.Name, diagnostic.Warning, diagnostic.NoEffect, "needs a rule with the path / and a host that is no wildcard. On %s, TLS ends at NGINX.", b.label())
		return
	}
	b.host.Passthrough = b.use(entries[root].backend)
}

func (c *Compiler) noteStreamSnippet(key store.Key, ing *ingress) {
	_, had := c.global.streamSnippets[key]
	has := ing != nil && ing.snippets != nil && ing.snippets.stream != nil
	if delete(c.global.streamSnippets, key); has {
		if c.global.streamSnippets == nil {
			c.global.streamSnippets = map[store.Key]*ingress{}
		}
		c.global.streamSnippets[key] = ing
	}
	if had || has {
		c.dirty.add(streamsUnit)
	}
}

func (c *Compiler) updateStreams() {
	v := &globalReader{view: &view{Compiler: c}}
	streams := slices.Concat(v.streams(c.options.TCPServices, false), v.streams(c.options.UDPServices, true))
	if !c.finish(streamsUnit, v.view) {
		return
	}
	var backends []store.Key
	for _, stream := range streams {
		backends = append(backends, store.Key{Kind: kindBackend, Name: stream.Backend})
	}
	c.useBackends(c.global.streamBackends, backends)
	c.replaceFindings(&c.global.streamFindings, v.findings)
	c.global.Streams, c.global.streamBackends, c.global.StreamSnippets = streams, backends, nil
	for _, ing := range slices.SortedFunc(maps.Values(c.global.streamSnippets), byAge) {
		c.global.StreamSnippets = append(c.global.StreamSnippets, *ing.snippets.stream)
	}
}

func (v *globalReader) streams(ref value.Ref, udp bool) (streams []model.Stream) {
	if ref.Name == "" {
		return nil
	}
	configMap := v.data(store.KindConfigMap, ref)
	if configMap == nil {
		return nil
	}
	for _, port := range slices.Sorted(maps.Keys(configMap.Values)) {
		text := strings.TrimSpace(configMap.Values[port])
		stream, backend, err := v.parseStream(port, text, udp)
		if err == nil && slices.ContainsFunc(streams, func(other model.Stream) bool { return other.Port == stream.Port }) {
			err = errors.New("is for a port that another key names")
		}
		if err != nil {
			v.warn(&configMap.Metadata, port, diagnostic.BadValue, "%s %v. The port stays closed.", value.Quote(text), err)
			continue
		}
		if problem := v.checkBackend(backend); problem != nil {
			v.warn(&configMap.Metadata, port, problem.reason, "%s", problem.message).Absent = problem.absent
		}
		streams = append(streams, stream)
	}
	return streams
}

// parseStream reads NAMESPACE/SERVICE:PORT[:PROXY[:PROXY]].
func (v *view) parseStream(port, text string, udp bool) (stream model.Stream, backend backendRef, err error) {
	number, err := value.IntIn(1, 65535)(port)
	if err != nil {
		return stream, backend, errors.New("is under a key that is not a port from 1 to 65535")
	}
	if !udp && slices.Contains(v.options.ReservedPorts, number) {
		return stream, backend, errors.New("is for a port that the controller itself uses; choose another")
	}
	fields := strings.Split(text, ":")
	service, err := value.ParseFullRef(fields[0])
	if err != nil || len(fields) < 2 || len(fields) > 4 || fields[1] == "" {
		return stream, backend, errors.New("does not name a Service; write NAMESPACE/SERVICE:PORT")
	}
	backend = backendRef{namespace: service.Namespace, service: service.Name, port: fields[1], udp: udp}
	proxy := func(i int) bool { return !udp && len(fields) > i && strings.EqualFold(fields[i], "PROXY") }
	stream = model.Stream{Port: number, UDP: udp, Backend: backend.key().Name, AcceptProxy: proxy(2), SendProxy: proxy(3)}
	if err := v.verdict(model.PortSubject, stream.Address()); err != nil {
		return stream, backend, fmt.Errorf("is for a port that cannot be opened: %w", err)
	}
	return stream, backend, nil
}
