package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/genkan-ingress/genkan/internal/model"
)

// maxRecords keeps an answer within what NGINX's resolver reads.
const maxRecords = 100

// Targets tells NGINX's stream module where connections go, with no reload. Each
// port and host has a file, which stream.js reads for each connection.
// NGINX tries another pod only among the addresses of one name, so a backend with
// several is written as a name, which a small DNS server on loopback resolves.
// A TCP backend with several ports, or with TLS, is written as the socket of a [forwarder].
type Targets struct {
	agent  *Agent
	socket net.PacketConn

	mu sync.Mutex
	// groups holds what each name's second label stands for, and labels the labels of each file.
	groups map[string]group
	labels map[string][]string
	// forwarders is by file and backend. One stays as long as its file, for the connections that have just read it.
	forwarders map[string]map[int]*forwarder
	sockets    int
}

// group is the endpoints of one port, or an ExternalName.
type group struct {
	addresses []netip.Addr
	external  string
	trusted   bool
}

// ListenForTargets starts the DNS server, on a port of the system's choice, until ctx ends.
func (a *Agent) ListenForTargets(ctx context.Context) (*Targets, error) {
	socket, err := (&net.ListenConfig{}).ListenPacket(ctx, "udp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	t := &Targets{agent: a, socket: socket, groups: map[string]group{}, labels: map[string][]string{}, forwarders: map[string]map[int]*forwarder{}}
	context.AfterFunc(ctx, t.close)
	go func() {
		for {
			packet := make([]byte, 512)
			n, from, err := socket.ReadFrom(packet)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			go t.answer(ctx, packet[:n], from)
		}
	}()
	return t, nil
}

func (t *Targets) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	_ = t.socket.Close()
	for file := range t.forwarders {
		t.closeForwarders(file)
	}
}

func (t *Targets) closeForwarders(file string) {
	for _, f := range t.forwarders[file] {
		_ = f.listener.Close()
	}
	delete(t.forwarders, file)
}

// Address is that of the DNS server.
func (t *Targets) Address() string { return t.socket.LocalAddr().String() }

// release drops the names that a file's targets resolve by.
func (t *Targets) release(file string) {
	for _, label := range t.labels[file] {
		delete(t.groups, label)
	}
	delete(t.labels, file)
}

// share names one backend of a file by its place there.
type share struct {
	file  string
	index int
}

// targets returns the addresses of a backend, of which stream.js takes one at random.
func (t *Targets) targets(dir string, of share, part Share, udp bool) ([]string, error) {
	backend := part.Backend
	forwards := part.TLS != nil || !udp && slices.ContainsFunc(backend.Endpoints, func(e model.Endpoint) bool { return e.Port != backend.Endpoints[0].Port })
	f := t.forwarders[of.file][of.index]
	if forwards && f == nil {
		var err error
		t.sockets++ // a number keeps the path short enough for a socket
		if f, err = newForwarder(filepath.Join(dir, strconv.Itoa(t.sockets)), t.agent); err != nil {
			return nil, err
		}
		if t.forwarders[of.file] == nil {
			t.forwarders[of.file] = map[int]*forwarder{}
		}
		t.forwarders[of.file][of.index] = f
	}
	if f != nil {
		if err := f.set(part); err != nil {
			return nil, err
		}
	}
	if forwards {
		return []string{"unix:" + f.socket}, nil
	}
	return t.byPort(of, backend), nil
}

func hostPort(address string, port int32) string {
	return net.JoinHostPort(address, strconv.Itoa(int(port)))
}

func (t *Targets) byPort(of share, backend *model.Backend) (lines []string) {
	groups := map[int32]group{}
	if external := backend.External; external != nil {
		groups[external.Port] = group{external: external.Address, trusted: backend.Trusted}
	}
	for _, endpoint := range backend.Endpoints {
		if addr, err := netip.ParseAddr(endpoint.Address); err == nil {
			groups[endpoint.Port] = group{addresses: append(groups[endpoint.Port].addresses, addr)}
		}
	}
	for _, port := range slices.Sorted(maps.Keys(groups)) {
		g, label := groups[port], model.Digest(of.file, fmt.Sprint(of.index, " ", port))
		t.groups[label], t.labels[of.file] = g, append(t.labels[of.file], label)
		// The first label changes with the addresses, so NGINX never uses a cached answer for old ones.
		line := fmt.Sprintf("%s.%s.genkan:%d", model.Digest(fmt.Sprint(g)), label, port)
		if len(g.addresses) == 1 {
			line = hostPort(g.addresses[0].String(), port)
		}
		weight := 1
		if len(groups) > 1 {
			weight = len(g.addresses)
		}
		lines = append(lines, slices.Repeat([]string{line}, weight)...)
	}
	return lines
}

func (t *Targets) answer(ctx context.Context, packet []byte, to net.Addr) {
	var m dnsmessage.Message
	if m.Unpack(packet) != nil || len(m.Questions) != 1 {
		return
	}
	q := m.Questions[0]
	_, label, _ := strings.Cut(strings.TrimSuffix(q.Name.String(), ".genkan."), ".")
	t.mu.Lock()
	g := t.groups[label]
	t.mu.Unlock()
	addresses := slices.Clone(g.addresses)
	if g.external != "" {
		resolved, _ := t.agent.Resolver.Resolve(ctx, g.external, g.trusted)
		addresses = slices.Clone(resolved)
	}
	m.Response, m.Answers, m.Additionals = true, nil, nil
	if len(addresses) == 0 {
		m.RCode = dnsmessage.RCodeNameError
	}
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	for _, addr := range addresses[:min(len(addresses), maxRecords)] {
		record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 5}}
		switch {
		case addr.Is4() && q.Type == dnsmessage.TypeA:
			record.Body = &dnsmessage.AResource{A: addr.As4()}
		case addr.Is6() && q.Type == dnsmessage.TypeAAAA:
			record.Body = &dnsmessage.AAAAResource{AAAA: addr.As16()}
		default:
			continue
		}
		m.Answers = append(m.Answers, record)
	}
	if reply, err := m.Pack(); err == nil {
		_, _ = t.socket.WriteTo(reply, to) // NGINX asks again
	}
}
