package compile

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/genkan-ingress/genkan/internal/diagnostic"
	"github.com/genkan-ingress/genkan/internal/model"
	"github.com/genkan-ingress/genkan/internal/store"
	"github.com/genkan-ingress/genkan/internal/value"
)

func (c *Compiler) updateStreams() {
	v := &globalReader{View: c.view(streamsUnit)}
	streams := slices.Concat(v.streams(c.options.TCPServices, false), v.streams(c.options.UDPServices, true))
	if !c.finish(v.View) {
		return
	}
	var backends []store.Key
	for _, stream := range streams {
		backends = append(backends, store.Key{Kind: kindBackend, Name: stream.Backend})
	}
	c.useBackends(c.global.streamBackends, backends)
	c.replaceFindings(&c.global.streamFindings, v.findings)
	c.global.Streams, c.global.streamBackends = streams, backends
}

func (v *globalReader) streams(ref value.Ref, udp bool) (streams []model.Stream) {
	if ref.Name == "" {
		return nil
	}
	configMap, _ := v.Data(store.KindConfigMap, ref)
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
		if problem := v.CheckBackend(backend); problem != nil {
			v.warn(&configMap.Metadata, port, problem.Reason, "%s", problem.Message).Absent = problem.Absent
		}
		streams = append(streams, stream)
	}
	return streams
}

// parseStream reads NAMESPACE/SERVICE:PORT[:PROXY[:PROXY]].
func (v *View) parseStream(port, text string, udp bool) (stream model.Stream, backend BackendRef, err error) {
	number, err := value.IntIn(1, 65535)(port)
	if err != nil {
		return stream, backend, errors.New("is under a key that is not a port from 1 to 65535")
	}
	if !udp && slices.Contains(v.Options().ReservedPorts, number) {
		return stream, backend, errors.New("is for a port that the controller itself uses; choose another")
	}
	if udp && v.Options().EnableHTTP3 && number == v.Options().HTTPSPort {
		return stream, backend, errors.New("is for the port of HTTP/3; choose another, or drop --enable-http3")
	}
	fields := strings.Split(text, ":")
	service, err := value.ParseFullRef(fields[0])
	if err != nil || len(fields) < 2 || len(fields) > 4 || fields[1] == "" {
		return stream, backend, errors.New("does not name a Service; write NAMESPACE/SERVICE:PORT")
	}
	backend = BackendRef{Namespace: service.Namespace, Service: service.Name, Port: fields[1], UDP: udp}
	proxy := func(i int) bool { return !udp && len(fields) > i && strings.EqualFold(fields[i], "PROXY") }
	stream = model.Stream{Port: number, UDP: udp, Backend: backend.Key().Name, AcceptProxy: proxy(2), SendProxy: proxy(3)}
	if err := v.Refusal(model.PortSubject, stream.Address()); err != nil {
		return stream, backend, fmt.Errorf("is for a port that cannot be opened: %w", err)
	}
	return stream, backend, nil
}
